"""Describe a group of calls by its discriminative words and phrases, and its typical calls."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qindex.callers import likely_names, without_names, without_possessive
from qindex.calls import Call
from qindex.discovery.graph import CallGraph
from qindex.runtime.arrays import F64, I64, rows_of
from qindex.splits import distinct_rows
from qindex.text.folding import fold_word
from qindex.text.masking import PLACEHOLDERS

_WORDS, _PHRASES, _EXAMPLES = 10, 5, 3
_CANDIDATE_WORDS = 40
_READ_CALLS = 100  # of each group, for its phrases and for the names in it
_MIN_SHARE = 0.05  # of the group's calls, that must say a word or phrase
_MIN_LIFT = 2.0
_NAME_SHARE = 0.25  # a word is a name if it is introduced as one in this share of its calls
_EXAMPLE_CHARACTERS = 260
_POOR_NAME = re.compile(r"^[a-z]{1,2}$|'")  # mostly function words, such as "or" and "you'll"
_EXCLUDED_TERM = re.compile("|".join([r"\d", r"^[a-z]$", *PLACEHOLDERS.values()]), re.IGNORECASE)


class Description(NamedTuple):
    words: list[str]
    phrases: list[str]
    examples: list[str]
    example_ids: list[str]


class Describer:
    """Describes some rows of a graph by contrast with its other rows.

    Args:
        calls: the masked calls of the graph's first rows. Only those rows can be described.
        callers: a number for each of `calls`, which is equal for one caller's calls.
    """

    def __init__(self, graph: CallGraph, calls: Sequence[Call], callers: I64) -> None:
        self._graph, self._calls, self._callers = graph, calls, callers
        self._presence = (graph.vectors > 0).astype(np.float64)
        self._frequencies = self._presence.sum(axis=0)
        self._transcripts = graph.classifier.calls.transcripts
        self._terms = graph.classifier.model.vocabulary.terms

    def describe(self, rows: I64) -> Description:
        names = Counter(
            fold_word(name)
            for row in rows[:_READ_CALLS]
            for name in likely_names(self._calls[row].text)
        )
        scores = self._word_scores(rows, names)
        words = list(scores)[:_WORDS]
        spell = self._transcripts.spellings.spell
        typical = [self._calls[row] for row in self._typical(rows)]
        return Description(
            words=[spell(word) for word in words],
            phrases=self._phrases(rows[:_READ_CALLS], scores, names),
            examples=[excerpt(call, words) for call in typical],
            example_ids=[call.id for call in typical],
        )

    def _word_scores(self, rows: I64, names: Counter[str]) -> dict[str, float]:
        """The best terms by p·log(p/q), for a share p of the group's calls and q of the others."""
        presence = self._presence[rows]
        inside = presence.sum(axis=0)
        share = inside / len(rows)
        lift = share * (len(self._graph) - len(rows) + 1) / (self._frequencies - inside + 0.5)
        eligible = np.flatnonzero((inside >= 2) & (share >= _MIN_SHARE) & (lift >= _MIN_LIFT))
        scores: F64 = share[eligible] * np.log(lift[eligible])
        by_term, best = presence.tocsc(), {}
        for at in np.argsort(-scores, kind="stable")[:_CANDIDATE_WORDS]:
            term, saying = self._terms[eligible[at]], by_term[:, [eligible[at]]].indices
            introductions = names[without_possessive(term)]
            is_name = introductions >= max(_NAME_SHARE * (saying < _READ_CALLS).sum(), 1)
            has_one_caller = len(np.unique(self._callers[rows[saying]])) == 1
            if not (is_name or has_one_caller or _EXCLUDED_TERM.search(term)):
                best[term] = float(scores[at])
        return best

    def _phrases(self, rows: I64, scores: dict[str, float], names: Counter[str]) -> list[str]:
        """The commonest runs of two or three words that start and end with one of the best."""
        said = self._transcripts.take(rows)
        is_best = np.array([term in scores for term in said.folded], np.bool_)[said.tokens]
        turn = np.repeat(np.arange(len(said.turn_lengths)), said.turn_lengths)
        callers = self._callers[rows][rows_of(said.offsets)]
        uses: set[tuple[str, int]] = set()
        for gap in (1, 2):
            is_phrase = is_best[:-gap] & is_best[gap:] & (turn[:-gap] == turn[gap:])
            for start in np.flatnonzero(is_phrase).tolist():
                words = [said.lexicon[token] for token in said.tokens[start : start + gap + 1]]
                if gap == 1 or _may_be_inside_phrase(fold_word(words[1]), names):
                    uses.add((" ".join(words), int(callers[start])))
        counts = Counter(phrase for phrase, _ in uses)
        chosen: list[str] = []
        for phrase in sorted(counts, key=lambda phrase: (-counts[phrase], -len(phrase), phrase)):
            if counts[phrase] < max(_MIN_SHARE * len(rows), 2) or len(chosen) == _PHRASES:
                break
            if not any(phrase in other or other in phrase for other in chosen):
                chosen.append(phrase)
        return chosen

    def _typical(self, rows: I64) -> I64:
        """The distinct calls that are nearest to the group's centroid."""
        vectors = self._graph.vectors[rows]
        nearest = rows[np.argsort(-(vectors @ vectors.sum(axis=0)), kind="stable")]
        typical: I64 = nearest[distinct_rows(self._transcripts.digests[nearest])[:_EXAMPLES]]
        return typical


def _may_be_inside_phrase(term: str, names: Counter[str]) -> bool:
    return term == "a" or not (_EXCLUDED_TERM.search(term) or without_possessive(term) in names)


def excerpt(call: Call, terms: Sequence[str] = ()) -> str:
    """A short passage without names, from where the call first says one of `terms`."""
    lines = "\n".join(" ".join(turn.text.split()) for turn in call.turns)
    text = without_names(lines).replace("\n", " / ")
    found = (word.start() for word in re.finditer(r"\w+", text) if fold_word(word[0]) in terms)
    first = min(next(found, 0), max(len(text) - _EXAMPLE_CHARACTERS // 2, 0))
    start = text.rfind(" / ", 0, first) + 3 if " / " in text[:first] else 0
    opening = ""
    if first - start > _EXAMPLE_CHARACTERS // 2:
        start, opening = text.rfind(" ", 0, first - _EXAMPLE_CHARACTERS // 4) + 1, "… "
    first_line, *rest = textwrap.wrap(text[start:], _EXAMPLE_CHARACTERS) or [""]
    return opening + first_line + (" …" if rest else "")


def suggest_names(descriptions: Sequence[Description]) -> list[str]:
    """A different name for each group, made of its first two words, or more if those are taken."""
    names: dict[str, None] = {}
    for number, description in enumerate(descriptions, 1):
        # One word for each stem, to avoid a name such as "hotel hotels".
        words: list[str] = []
        for word in sorted(description.words, key=lambda word: bool(_POOR_NAME.search(word))):
            if not any(word.startswith(old[:5]) or old.startswith(word) for old in words):
                words.append(word)
        choices = [" ".join(words[:count]) for count in range(2, len(words) + 2)]
        free = (name for name in choices if name not in names)
        names[next(free, f"group {number}")] = None
    return list(names)
