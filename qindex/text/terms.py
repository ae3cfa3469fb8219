"""Map words to terms. A term is a folded word, a word class such as "<station>", or a chunk."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qindex.errors import UsageError
from qindex.runtime.arrays import U32, Numbering, offsets_of
from qindex.settings import Settings
from qindex.text.folding import fold_word
from qindex.text.tokenizer import words_of
from qindex.text.transcripts import Transcripts

BLANK = ""  # an excluded word: it keeps its position, but is never in a vocabulary


class Terms(NamedTuple):
    """The terms said at each token of some transcripts, as positions in `texts`.

    `layers` has shape (layers, tokens): words and classes first, then chunks if there are any.
    """

    texts: list[str]
    layers: U32


def word_terms(transcripts: Transcripts, settings: Settings) -> Terms:
    """Fold words, replace the members of classes with their class, and blank excluded words."""
    folded_texts, tokens = transcripts.folded_tokens
    if not settings.classes and not settings.exclude:
        return Terms(folded_texts, tokens[np.newaxis])
    phrases = _phrases(settings.classes, settings.exclude)
    words = {word: number for number, word in enumerate(folded_texts)}
    texts = Numbering[str]()
    layer = texts.of([phrases.get((word,), word) for word in words])[tokens]

    longer = {
        tuple(words[word] for word in phrase): term
        for phrase, term in phrases.items()
        if len(phrase) > 1 and all(word in words for word in phrase)
    }
    for start, size, term in _occurrences(tokens, transcripts.turn_lengths, longer):
        layer[start] = texts[term]
        layer[start + 1 : start + size] = texts[BLANK]
    return Terms(list(texts), layer[np.newaxis])


def _phrases(
    classes: Mapping[str, Sequence[str]], exclude: Sequence[str]
) -> dict[tuple[str, ...], str]:
    """The term that replaces each listed phrase."""
    phrases: dict[tuple[str, ...], str] = {}
    for name, members in classes.items():
        term = f"<{'_'.join(name.split())}>"
        for member in members:
            if (other := phrases.setdefault(_words_of(member), term)) != term:
                raise UsageError(f"{member!r} is in classes {other} and {term}; keep it in one")
    return phrases | dict.fromkeys(map(_words_of, exclude), BLANK)


@lru_cache(maxsize=1 << 16)
def _words_of(phrase: str) -> tuple[str, ...]:
    return tuple(map(fold_word, words_of(phrase)))


def _occurrences(
    tokens: U32, turn_lengths: U32, phrases: Mapping[tuple[int, ...], str]
) -> Iterator[tuple[int, int, str]]:
    """The start, length and term of each leftmost-longest match. None crosses a turn."""
    turn_offsets = offsets_of(turn_lengths)
    opens = np.isin(tokens[:-1], [phrase[0] for phrase in phrases])
    starts = np.flatnonzero(opens & np.isin(tokens[1:], [phrase[1] for phrase in phrases]))
    turn_ends = turn_offsets[np.searchsorted(turn_offsets, starts, side="right")]
    longest, free = max(map(len, phrases), default=0), 0
    for start, turn_end in zip(starts.tolist(), turn_ends.tolist(), strict=True):
        said = tuple(tokens[start : min(start + longest, turn_end)].tolist())
        size = next((size for size in range(len(said), 1, -1) if said[:size] in phrases), 0)
        if size and start >= free:
            yield start, size, phrases[said[:size]]
            free = start + size
