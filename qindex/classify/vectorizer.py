"""Turn calls into sparse TF-IDF vectors over the features of `features.py`."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qindex.classify import features
from qindex.classify.features import KIND_MASK, Extracted, extract
from qindex.runtime.arrays import F32, F64, I64, U8, U32, Bools, offsets_of
from qindex.runtime.kernels import inline, kernel, prefetch
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts

MAX_FEATURES = 1 << 19
# Calls of fewer words than this, on average, need even the features that occur only once.
_SHORT_CALL = 40
_PREFETCH_AHEAD = 12
_IDF_STEPS = 16  # IDF is stored in a byte, in sixteenths

# Features are normalised in blocks, so that the many n-grams cannot drown out the words.
_WORDS, _CHARACTERS, _LENGTHS = range(3)
_BLOCK_NORMS = np.array([0.66, 0.73, 0.17], np.float32)


class _Weighting(NamedTuple):
    block: int
    weight: float
    idf_power: float


# Chosen on the development splits.
_WEIGHTINGS = {
    features.TERM: _Weighting(_WORDS, 0.6, 0.7),
    features.NGRAM: _Weighting(_CHARACTERS, 1.0, 1.0),
    features.JUNCTION: _Weighting(_CHARACTERS, 1.0, 1.0),
    features.PAIR: _Weighting(_WORDS, 0.6, 0.7),
    features.SKIP_PAIR: _Weighting(_WORDS, 0.4, 0.7),
    features.TURN_EDGE: _Weighting(_WORDS, 0.6, 0.7),
    features.QUARTER: _Weighting(_WORDS, 0.3, 0.7),
    features.OPENING: _Weighting(_WORDS, 0.5, 0.7),
    features.LENGTH: _Weighting(_LENGTHS, 1.0, 0.0),
}
_SUBLINEAR = (1 + np.log(np.maximum(np.arange(256), 1))).astype(np.float32)


class SparseRows(NamedTuple):
    """A CSR matrix: row i has columns[offsets[i]:offsets[i + 1]], each once, and their values."""

    offsets: I64
    columns: U32
    values: F32


@dataclass(frozen=True, eq=False)
class Vectorizer:
    """The known features' sorted `keys`, and their quantised `idf`. A column is a position here."""

    keys: U32
    idf: U8

    @classmethod
    def fit_transform(
        cls, transcripts: Transcripts, terms: Terms, length_shares: F64 | float = 1.0
    ) -> tuple["Vectorizer", SparseRows]:
        """`length_shares` scales each call's length, as in `extract`."""
        extracted = extract(transcripts, terms, length_shares)
        keys = _select(extracted, terms)
        unweighted = cls(keys, np.zeros(len(keys), np.uint8))
        rows = unweighted._term_frequencies(extracted, transcripts, terms)
        frequencies = np.zeros(len(keys), np.uint32)
        _count_columns(rows.columns, frequencies)
        idf = 1 + np.log((len(transcripts) + 1) / (frequencies + 1))
        fitted = cls(keys, np.rint(idf * _IDF_STEPS).clip(max=255).astype(np.uint8))
        _normalise(rows, *fitted._weights, _BLOCK_NORMS, np.empty_like(_BLOCK_NORMS))
        return fitted, rows

    def transform(self, transcripts: Transcripts, terms: Terms) -> SparseRows:
        """Unknown features are left out, also from the norms."""
        rows = self._term_frequencies(extract(transcripts, terms), transcripts, terms)
        _normalise(rows, *self._weights, _BLOCK_NORMS, np.empty_like(_BLOCK_NORMS))
        return rows

    def columns(self, keys: U32) -> U32:
        """Each key's column, or `len(self.keys)` if it is unknown."""
        columns = np.empty(keys.size, np.uint32)
        _look_up(self.keys, *self._directory, keys.ravel(), columns)
        return columns.reshape(keys.shape)

    def take(self, kept: Bools) -> "Vectorizer":
        return Vectorizer(self.keys[kept], self.idf[kept])

    def is_valid(self) -> bool:
        kinds = self.keys & KIND_MASK
        return (
            self.keys.ndim == 1
            and self.keys.shape == self.idf.shape
            and int(kinds.max(initial=0)) < len(_WEIGHTINGS)
        )

    @cached_property
    def _directory(self) -> tuple[U32, int]:
        """Where the keys with each prefix start, and the shift that leaves a key's prefix."""
        bits = max(len(self.keys).bit_length(), 1)
        sizes = np.bincount(self.keys >> 32 - bits, minlength=1 << bits)
        return offsets_of(sizes).astype(np.uint32), 32 - bits

    @cached_property
    def _weights(self) -> tuple[F32, U8]:
        """Each column's weight, and its block."""
        blocks, weights, powers = np.array([_WEIGHTINGS[kind] for kind in sorted(_WEIGHTINGS)]).T
        table = weights[:, None] * (np.arange(256) / _IDF_STEPS) ** powers[:, None]
        kinds = self.keys & KIND_MASK
        weighted = table.astype(np.float32).ravel().take(kinds << 8 | self.idf)
        return weighted, blocks.astype(np.uint8).take(kinds)

    def _term_frequencies(
        self, extracted: Extracted, transcripts: Transcripts, terms: Terms
    ) -> SparseRows:
        of_terms, of_tokens, of_calls = extracted
        known = Extracted(
            of_terms._replace(keys=self.columns(of_terms.keys)),
            of_tokens._replace(keys=self.columns(of_tokens.keys)),
            self.columns(of_calls),
        )
        capacity = int(_times_said(terms) @ np.diff(of_terms.offsets))
        capacity += len(of_tokens.keys) + of_calls.size + 1
        offsets = np.zeros(len(transcripts) + 1, np.int64)
        rows = SparseRows(offsets, np.empty(capacity, np.uint32), np.empty(capacity, np.float32))
        counts = np.zeros(len(self.keys) + 1, np.uint32)
        _count(known, np.ascontiguousarray(terms.layers), transcripts.offsets, counts, rows)
        return SparseRows(offsets, rows.columns[: offsets[-1]], rows.values[: offsets[-1]])


def _times_said(terms: Terms) -> I64:
    return np.bincount(terms.layers.ravel(), minlength=len(terms.texts))


def _select(extracted: Extracted, terms: Terms) -> U32:
    """Every term, and the other features that occur often enough. The commonest, if too many."""
    min_count = 1 if len(terms.layers[0]) < _SHORT_CALL * len(extracted.of_calls) else 2
    of_terms = extracted.of_terms
    term_keys, inverse = np.unique_inverse(of_terms.keys)
    term_counts = np.bincount(inverse, _times_said(terms).repeat(np.diff(of_terms.offsets)))
    term_counts *= np.where(term_keys & KIND_MASK == features.TERM, 2, 1)
    others = np.unique_counts(np.append(extracted.of_tokens.keys, extracted.of_calls))
    keys, counts = np.append(term_keys, others.values), np.append(term_counts, others.counts)
    kept = np.flatnonzero(counts >= min_count)
    if len(kept) > MAX_FEATURES:
        kept = kept[np.lexsort((keys[kept], -counts[kept]))[:MAX_FEATURES]]
    return np.sort(keys[kept])


@kernel
def _look_up(known: U32, starts: U32, shift: int, keys: U32, columns: U32) -> None:
    last = len(keys) - 1
    for at, key in enumerate(keys):
        prefetch(starts, keys[min(at + 2 * _PREFETCH_AHEAD, last)] >> shift)
        prefetch(known, starts[keys[min(at + _PREFETCH_AHEAD, last)] >> shift])
        prefix, found = np.uint64(key >> shift), np.uint32(len(known))
        for column in range(starts[prefix], starts[prefix + np.uint64(1)]):
            if known[np.uint64(column)] == key:
                found = np.uint32(column)
        columns[at] = found


@kernel
def _count(known: Extracted, layers: U32, offsets: I64, counts: U32, rows: SparseRows) -> None:
    """Fill `rows` with 1 + ln(count). `known` holds columns in place of keys.

    `counts` is all 0 between calls, except for its last item. That one stands for unknown
    features, and is never 0, so that they are never listed.
    """
    of_terms, of_tokens = known.of_terms, known.of_tokens
    size = 0
    for call in range(len(offsets) - 1):
        start, stop = offsets[call], offsets[call + 1]
        counts[-1] = 1
        for layer in range(len(layers)):
            for term in layers[layer][start:stop]:
                columns = of_terms.keys[of_terms.offsets[term] : of_terms.offsets[term + 1]]
                size = _add(columns, counts, rows, size)
        columns = of_tokens.keys[of_tokens.offsets[start] : of_tokens.offsets[stop]]
        size = _add(columns, counts, rows, size)
        size = _add(known.of_calls[call], counts, rows, size)
        for at in range(np.uint64(rows.offsets[call]), np.uint64(size)):
            column = rows.columns[at]
            rows.values[at] = _SUBLINEAR[min(counts[column], np.uint32(255))]
            counts[column] = 0
        rows.offsets[call + 1] = size


@inline
def _add(columns: U32, counts: U32, rows: SparseRows, size: int) -> int:
    for column in columns:
        # Written always and kept if new: a branch here would often be mispredicted.
        rows.columns[np.uint64(size)] = column
        size += counts[column] == 0
        counts[column] += 1
    return size


@kernel
def _count_columns(columns: U32, counts: U32) -> None:
    for column in columns:
        counts[column] += 1


@kernel
def _normalise(rows: SparseRows, weights: F32, blocks: U8, norms: F32, scales: F32) -> None:
    """Weight the values in place, and scale each row's blocks to their `norms`."""
    for row in range(len(rows.offsets) - 1):
        entries = range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1]))
        scales[:] = 1e-12
        for at in entries:
            rows.values[at] *= weights[rows.columns[at]]
            scales[blocks[rows.columns[at]]] += rows.values[at] ** 2
        for block, norm in enumerate(norms):
            scales[block] = norm / np.sqrt(scales[block])
        for at in entries:
            rows.values[at] *= scales[blocks[rows.columns[at]]]
