"""Chunks: runs of words that tell a theme better than any one of them (Maza et al. 2011).

Both learning and finding work on speech with its disfluencies taken out, and within turns.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U32, U64, Numbering, offsets_of, rows_of
from qindex.runtime.kernels import kernel
from qindex.settings import Settings
from qindex.text.terms import BLANK, Terms
from qindex.text.transcripts import Transcripts, hash_texts

LONGEST = 5
GAP = -1  # between turns
_FREE, _MISHEARD = -1, -2  # marks, where a word has no chunk's rank


def words_in(term: str) -> int:
    return term.count(" ") + 1


class Speech(NamedTuple):
    """Fluent terms with gaps around each turn, and for each its token's position (or -1)."""

    terms: I64
    positions: I64

    @classmethod
    def of(cls, transcripts: Transcripts, terms: Terms, settings: Settings) -> "Speech":
        skipped = {BLANK, *map(str.casefold, settings.disfluencies)}
        fluent = np.array([text not in skipped for text in terms.texts], bool)
        positions = np.flatnonzero(fluent[terms.layers[0]])
        turns = rows_of(offsets_of(transcripts.turn_lengths))[positions]
        places = np.arange(len(positions)) + turns + LONGEST
        size = len(positions) + len(transcripts.turn_lengths) + 2 * LONGEST
        speech = cls(np.full(size, GAP), np.full(size, -1))
        speech.terms[places], speech.positions[places] = terms.layers[0][positions], positions
        return speech


class ChunkFinder:
    """Finds chunks in speech. They are given best first, as `learn_chunks` lists them.

    A chunk of three or more words is also heard with one inner word wrong, and then counts for
    the words that are right. Of overlapping chunks the one with most words heard wins, then the
    earliest in `chunks`, then the leftmost.
    """

    def __init__(self, chunks: Sequence[str]) -> None:
        self._chunks = chunks
        lengths = np.array([words_in(chunk) for chunk in chunks], np.int64)
        words, starts = hash_texts(" ".join(chunks).split()), offsets_of(lengths)
        keys, ranks = [], []
        for shape in _SHAPES:
            ranks.append(np.flatnonzero(lengths == shape.length))
            keys.append(shape.keys(words, starts[ranks[-1]]))
        self._keys, firsts = np.unique(np.concatenate(keys), return_index=True)
        self._ranks = np.concatenate(ranks)[firsts]
        # Rules out nearly all of what is no chunk, far quicker than searching the keys would.
        self._sieve = np.zeros(16 * len(self._keys) + 1, np.bool_)
        self._sieve[self._keys % np.uint64(len(self._sieve))] = True

    def mark(self, transcripts: Transcripts, terms: Terms, settings: Settings) -> Terms:
        """Add a layer that marks each heard word of each chunk with the chunk."""
        speech = Speech.of(transcripts, terms, settings)
        matches = self._matches(speech, hash_texts(terms.texts))
        marks = np.full(len(speech.terms), _FREE)
        _take_best(matches, marks)
        marked, texts = np.flatnonzero(marks >= 0), Numbering[str]()
        texts.of(terms.texts)
        heard = np.flatnonzero(np.bincount(marks[marked]))
        numbers = texts.of([self._chunks[rank] for rank in heard.tolist()])
        layer: U32 = np.full_like(terms.layers[0], texts[BLANK])
        layer[speech.positions[marked]] = numbers[np.searchsorted(heard, marks[marked])]
        return Terms(list(texts), np.stack([terms.layers[0], layer]))

    def _matches(self, speech: Speech, hashes: U64) -> I64:
        """A line for each, best first: the chunk's rank, its start, and its shape's two numbers."""
        words, found = np.append(hashes, np.uint64(0))[speech.terms], []
        starts = np.flatnonzero(speech.terms != GAP)
        for shape in _SHAPES:
            starts = starts[speech.terms[starts + shape.length - 1] != GAP]
            keys = shape.keys(words, starts)
            likely = np.flatnonzero(self._sieve[keys % np.uint64(len(self._sieve))])
            places = np.minimum(np.searchsorted(self._keys, keys[likely]), len(self._keys) - 1)
            hits = self._keys[places] == keys[likely]
            columns = self._ranks[places[hits]], starts[likely[hits]], *shape
            found.append(np.column_stack(np.broadcast_arrays(*columns)))
        matches = np.concatenate(found)
        ranks, starts, lengths, wrong = matches.T
        unheard = LONGEST - lengths + (wrong > 0)
        return matches[np.argsort((unheard * len(self._chunks) + ranks) * len(words) + starts)]


class _Shape(NamedTuple):
    """A way to hear a chunk: with the word at place `wrong` wrong, or whole if that is 0."""

    length: int
    wrong: int

    def keys(self, words: U64, starts: I64) -> U64:
        heard = (place for place in range(self.length) if not 0 < place == self.wrong)
        return keys_of(words[starts + place] for place in heard) + np.uint64(self.wrong)


_SHAPES = [_Shape(length, wrong) for length in range(2, LONGEST + 1) for wrong in range(length - 1)]


def keys_of(columns: Iterable[U64]) -> U64:
    """A 64-bit hash of each line of a table."""
    keys = np.zeros(1, np.uint64)
    for column in columns:
        keys = (keys ^ keys >> 29 ^ column) * 0x9E3779B97F4A7C15 + 1
    return keys


@kernel
def _take_best(matches: I64, marks: I64) -> None:
    """Mark each match's heard words with its rank, unless a better match has any of its words."""
    for match in matches:
        rank, start, length, wrong = match[0], match[1], match[2], match[3]
        free = 0
        for mark in marks[start : start + length]:
            free += mark == _FREE
        if free == length:
            for place in range(length):
                marks[start + place] = _MISHEARD if 0 < place == wrong else rank
