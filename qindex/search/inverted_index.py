"""The stored calls as the search kernels read them: postings to scan, and rows to rerank."""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import Measure, is_normalised, sizes_of
from qindex.quaternions.forward import ForwardIndex, code_at, level_of, span_of, term_of
from qindex.quaternions.quantisation import LEVEL_BITS
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, U8, U32, is_ragged, offsets_of
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import in_parallel, spans
from qindex.settings import Settings

# Adding a dense row with SIMD costs as much as reading postings for this share of the calls.
DENSE_SHARE = 0.07
_LARGEST_DENSE_SIZE = 16

# Rows are verified in groups of 2**ROW_GROUP_BITS. A group is in one of three states.
ROW_GROUP_BITS = 6
VERIFIED, UNVERIFIED, NEEDED = range(3)


class Postings(NamedTuple):
    """Which calls have each term. Nothing here depends on labels or weights.

    A rare term t has entries[offsets[t]:offsets[t + 1]], each a row, shifted left, plus a level.
    A frequent term has the row dense[dense_rows[t]] instead, and dense_rows[t] is otherwise -1.
    That row holds the term's size in every call, rounded up to a multiple of `step`. It leaves out
    the angle, so it gives a looser upper bound.
    """

    frequencies: I64
    offsets: I64
    entries: U32
    dense_rows: I64
    dense: U8
    step: float

    @classmethod
    def invert(cls, forward: ForwardIndex, terms: int, settings: Settings) -> "Postings":
        pieces = spans(forward.size, least=4096, most=forward.size)
        counts = np.array(
            list(in_parallel(lambda piece: count_terms_in(forward, terms, *piece), pieces))
        )
        sizes, frequencies = sizes_of(forward.codebook, settings), counts.sum(axis=0)
        # The loose bound is good enough where frequent terms weigh little and sizes fit a byte.
        allows_dense = is_normalised(settings) and sizes.max() <= _LARGEST_DENSE_SIZE
        is_dense = (frequencies > DENSE_SHARE * forward.size) & allows_dense
        offsets = offsets_of(frequencies * ~is_dense)
        postings = cls(
            frequencies,
            offsets,
            entries=np.empty(offsets[-1], np.uint32),
            dense_rows=np.where(is_dense, np.cumsum(is_dense) - 1, -1),
            dense=np.zeros((is_dense.sum(), forward.size), np.uint8),
            step=float(sizes.max()) / 254,
        )
        steps = np.ceil(sizes / postings.step).astype(np.uint8)
        # Each piece of the calls writes its own part of every posting list.
        starts = offsets[:-1] + np.cumsum(counts, axis=0) - counts
        cursors = np.where(is_dense, ~postings.dense_rows, starts)

        def invert_piece(at: int) -> None:
            _invert(forward, steps, postings, cursors[at], *pieces[at])

        list(in_parallel(invert_piece, range(len(pieces))))
        return postings

    def has_valid_layout(self, terms: int, calls: int) -> bool:
        """Whether the arrays fit together. `has_valid_entries` checks the entries themselves."""
        return (
            self.frequencies.shape == self.dense_rows.shape == (terms,)
            and is_ragged(self.offsets, terms, len(self.entries))
            and self.dense.shape[1] == calls
            and self.dense_rows.max(initial=-1) < len(self.dense)
            and self.frequencies.min(initial=0) >= 0
        )

    def has_valid_entries(self, start: int, stop: int) -> bool:
        return bool(self.entries[start:stop].max(initial=0) >> LEVEL_BITS < self.dense.shape[1])


class InvertedIndex(NamedTuple):
    """Everything that the search kernels read about one shard.

    Attributes:
        weights: for each term of the vocabulary, which is how queries number their terms.
        local_terms: for each term of the vocabulary, its number in this shard, or -1.
        closeness, upper_bounds: a row for the query's level, and a column for the call's.
        scales: `calls.scales` in single precision.
        ranks: each call's position in the order of ids. Of two tied calls, the lower rank wins.
        row_states: for each group of rows, whether its entries have passed their checksum.
    """

    measure: Measure
    weights: F64
    local_terms: I64
    closeness: F64
    upper_bounds: F32
    calls: Vectors
    scales: F32
    postings: Postings
    ranks: U32
    row_states: U8


def count_terms_in(forward: ForwardIndex, terms: int, start: int, stop: int) -> I64:
    """The document frequency of each term in rows start:stop."""
    counts = np.zeros(terms, np.int64)
    _count(forward.entries[forward.offsets[start] : forward.offsets[stop]], counts)
    return counts


@kernel
def _count(entries: U32, counts: I64) -> None:
    for entry in entries:
        counts[term_of(entry)] += 1


@kernel
def _invert(
    forward: ForwardIndex, steps: U8, postings: Postings, cursors: I64, start: int, stop: int
) -> None:
    """A rare term's cursor is where its next posting goes. A dense term's is ~(its dense row)."""
    for row in range(start, stop):
        for at in range(*span_of(forward, row)):
            term, level = term_of(forward.entries[at]), level_of(forward.entries[at])
            if cursors[term] < 0:
                size = steps[code_at(forward, row, at)]
                postings.dense[np.uint64(~cursors[term]), np.uint64(row)] = size
            else:
                postings.entries[np.uint64(cursors[term])] = np.uint64(row << LEVEL_BITS) | level
                cursors[term] += 1
