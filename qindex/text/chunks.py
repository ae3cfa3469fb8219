"""Chunks: n-grams that identify a theme better than their single words (Maza et al. 2011).

Chunks are learnt and matched within turns, after disfluencies have been removed.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U32, U64, Numbering, offsets_of, rows_of
from qindex.runtime.kernels import kernel
from qindex.settings import Settings
from qindex.text.folding import fold_word
from qindex.text.terms import BLANK, Terms
from qindex.text.transcripts import Transcripts, hash_texts

MAX_WORDS = 5
GAP = -1  # between turns
_FREE, _WRONG = -1, -2  # marks for a word in no chunk, and for a chunk's one wrong word


def words_in(term: str) -> int:
    return term.count(" ") + 1


class FluentTerms(NamedTuple):
    """The terms without disfluencies, and with GAP around each turn.

    `positions` gives each term's position among the tokens, or -1 for a gap.
    """

    terms: I64
    positions: I64

    @classmethod
    def from_terms(
        cls, transcripts: Transcripts, terms: Terms, settings: Settings
    ) -> "FluentTerms":
        skipped = {BLANK, *map(fold_word, settings.disfluencies)}
        is_fluent = np.array([text not in skipped for text in terms.texts], bool)
        positions = np.flatnonzero(is_fluent[terms.layers[0]])
        turns = rows_of(offsets_of(transcripts.turn_lengths))[positions]
        places = np.arange(len(positions)) + turns + MAX_WORDS
        size = len(positions) + len(transcripts.turn_lengths) + 2 * MAX_WORDS
        fluent = cls(np.full(size, GAP), np.full(size, -1))
        fluent.terms[places], fluent.positions[places] = terms.layers[0][positions], positions
        return fluent


class ChunkFinder:
    """Matches chunks in calls. The chunks are given best first, as `learn_chunks` lists them.

    A chunk of three or more words also matches with one inner word wrong, and then counts only for
    the words that are right. Where matches overlap, the one with most right words wins, then the
    earliest in `chunks`, then the leftmost.
    """

    def __init__(self, chunks: Sequence[str]) -> None:
        self._chunks = chunks
        lengths = np.array([words_in(chunk) for chunk in chunks], np.int64)
        words, starts = hash_texts(" ".join(chunks).split()), offsets_of(lengths)
        keys, ranks = [], []
        for pattern in _PATTERNS:
            ranks.append(np.flatnonzero(lengths == pattern.length))
            keys.append(pattern.keys(words, starts[ranks[-1]]))
        self._keys, firsts = np.unique(np.concatenate(keys), return_index=True)
        self._ranks = np.concatenate(ranks)[firsts]
        # A one-hash Bloom filter. It rejects most n-grams much faster than a binary search.
        self._filter = np.zeros(16 * len(self._keys) + 1, np.bool_)
        self._filter[self._keys % np.uint64(len(self._filter))] = True

    def mark(self, transcripts: Transcripts, terms: Terms, settings: Settings) -> Terms:
        """Add a layer that marks each matched word of each chunk with the chunk."""
        fluent = FluentTerms.from_terms(transcripts, terms, settings)
        matches = self._matches(fluent, hash_texts(terms.texts))
        marks = np.full(len(fluent.terms), _FREE)
        _take_best(matches, marks)
        marked, texts = np.flatnonzero(marks >= 0), Numbering[str]()
        texts.of(terms.texts)
        matched = np.flatnonzero(np.bincount(marks[marked]))
        numbers = texts.of([self._chunks[rank] for rank in matched.tolist()])
        layer: U32 = np.full_like(terms.layers[0], texts[BLANK])
        layer[fluent.positions[marked]] = numbers[np.searchsorted(matched, marks[marked])]
        return Terms(list(texts), np.stack([terms.layers[0], layer]))

    def _matches(self, fluent: FluentTerms, hashes: U64) -> I64:
        """A row for each match, best first: the chunk's rank, its start, and its `_Pattern`."""
        words, found = np.append(hashes, np.uint64(0))[fluent.terms], []
        starts = np.flatnonzero(fluent.terms != GAP)
        for pattern in _PATTERNS:
            starts = starts[fluent.terms[starts + pattern.length - 1] != GAP]
            keys = pattern.keys(words, starts)
            likely = np.flatnonzero(self._filter[keys % np.uint64(len(self._filter))])
            places = np.minimum(np.searchsorted(self._keys, keys[likely]), len(self._keys) - 1)
            hits = self._keys[places] == keys[likely]
            columns = self._ranks[places[hits]], starts[likely[hits]], *pattern
            found.append(np.column_stack(np.broadcast_arrays(*columns)))
        matches = np.concatenate(found)
        ranks, starts, lengths, wrong = matches.T
        missing = MAX_WORDS - lengths + (wrong > 0)
        return matches[np.argsort((missing * len(self._chunks) + ranks) * len(words) + starts)]


class _Pattern(NamedTuple):
    """A way to match a chunk: ignoring the word at position `wrong`, or whole if that is 0."""

    length: int
    wrong: int

    def keys(self, words: U64, starts: I64) -> U64:
        matched = (place for place in range(self.length) if not 0 < place == self.wrong)
        return hash_rows(words[starts + place] for place in matched) + np.uint64(self.wrong)


_PATTERNS = [
    _Pattern(length, wrong) for length in range(2, MAX_WORDS + 1) for wrong in range(length - 1)
]


def hash_rows(columns: Iterable[U64]) -> U64:
    """A 64-bit hash of each row of a table."""
    keys = np.zeros(1, np.uint64)
    for column in columns:
        keys = (keys ^ keys >> 29 ^ column) * 0x9E3779B97F4A7C15 + 1
    return keys


@kernel
def _take_best(matches: I64, marks: I64) -> None:
    """Mark each match's words with its rank, unless it overlaps a better match."""
    for match in matches:
        rank, start, length, wrong = match[0], match[1], match[2], match[3]
        free = 0
        for mark in marks[start : start + length]:
            free += mark == _FREE
        if free == length:
            for place in range(length):
                marks[start + place] = _WRONG if 0 < place == wrong else rank
