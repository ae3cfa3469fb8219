"""The stored calls as the search kernels read them: postings to scan, and rows to rerank."""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import Measure, is_normalised, sizes_of
from qindex.quaternions.forward import ForwardIndex, code_at, level_of, span_of, term_of
from qindex.quaternions.quantisation import LEVEL_BITS
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, U8, U16, U32, aligned_floats, is_ragged, offsets_of
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import in_parallel, split_range
from qindex.search.select import padded_size
from qindex.settings import Settings

# A term in more than this share of the calls gets a dense row, which is then hardly larger than its
# postings would be, and four times as fast to scan.
_DENSE_SHARE = 0.1
CALLS_PER_LANE, LARGEST_NIBBLE = 4, 15
# A dense row stores 256 calls in 64 lanes of 16 bits: the first 64 calls in the lowest nibbles, the
# next 64 in the nibbles above, and so on. SIMD can then unpack them in order, without shuffles.
LANES_PER_GROUP = 64
CALLS_PER_GROUP = CALLS_PER_LANE * LANES_PER_GROUP

# Rows are verified in groups of 2**ROW_GROUP_BITS. A group is in one of three states.
ROW_GROUP_BITS = 6
VERIFIED, UNVERIFIED, NEEDED = range(3)


class Postings(NamedTuple):
    """Which calls have each term. Nothing here depends on labels or weights.

    A rare term t has entries[offsets[t]:offsets[t + 1]], each `row << LEVEL_BITS | level`.
    A frequent term has the row dense[dense_rows[t]] instead, and dense_rows[t] is otherwise -1.
    That row has four bits for every call: the term's size there, rounded up to a multiple of the
    row's item of `steps`. It leaves out the angle, so it gives a looser upper bound.
    """

    frequencies: I64
    offsets: I64
    entries: U32
    dense_rows: I64
    dense: U16
    steps: F32

    @classmethod
    def invert(cls, forward: ForwardIndex, terms: int, settings: Settings) -> "Postings":
        lanes = lane_count(forward.size)
        groups = lanes // LANES_PER_GROUP
        pieces = [
            (CALLS_PER_GROUP * start, min(CALLS_PER_GROUP * stop, forward.size))
            for start, stop in split_range(groups, least=16, most=groups)
        ]
        sizes = sizes_of(forward.codebook, settings).astype(np.float32)
        counts, largest = (
            np.zeros((len(pieces), terms), np.int64),
            np.zeros((len(pieces), terms), "f"),
        )

        def count_piece(at: int) -> None:
            _count(forward, sizes, counts[at], largest[at], *pieces[at])

        list(in_parallel(count_piece, range(len(pieces))))
        frequencies, largest = counts.sum(axis=0), largest.max(axis=0)
        # The loose bound is good enough where frequent terms weigh little and sizes are small.
        is_dense = (frequencies > _DENSE_SHARE * forward.size) & (largest <= LARGEST_NIBBLE)
        is_dense &= is_normalised(settings)
        offsets = offsets_of(frequencies * ~is_dense)
        postings = cls(
            frequencies,
            offsets,
            entries=np.empty(offsets[-1], np.uint32),
            dense_rows=np.where(is_dense, np.cumsum(is_dense) - 1, -1),
            dense=np.zeros((is_dense.sum(), lanes), np.uint16),
            # A step divides 1, because that is the size of a word said once, the commonest case.
            steps=1 / (LARGEST_NIBBLE // np.maximum(largest[is_dense], 1)),
        )
        # Each piece of the calls writes its own part of every posting list.
        starts = offsets[:-1] + np.cumsum(counts, axis=0) - counts
        cursors = np.where(is_dense, ~postings.dense_rows, starts)

        def invert_piece(at: int) -> None:
            _invert(forward, sizes, postings, cursors[at], *pieces[at])

        list(in_parallel(invert_piece, range(len(pieces))))
        return postings

    def has_valid_layout(self, terms: int, calls: int) -> bool:
        """Whether the arrays fit together. `has_valid_entries` checks the entries themselves."""
        return bool(
            self.frequencies.shape == self.dense_rows.shape == (terms,)
            and is_ragged(self.offsets, terms, len(self.entries))
            and self.dense.shape == (len(self.steps), lane_count(calls))
            and self.dense_rows.max(initial=-1) < len(self.dense)
            and self.frequencies.min(initial=0) >= 0
        )

    def has_valid_entries(self, start: int, stop: int, calls: int) -> bool:
        return bool(self.entries[start:stop].max(initial=0) >> LEVEL_BITS < calls)


class InvertedIndex(NamedTuple):
    """Everything that the search kernels read about one shard.

    Attributes:
        weights: for each term of the vocabulary, which is how queries number their terms.
        local_terms: for each term of the vocabulary, its number in this shard, or -1.
        closeness, upper_bounds: a row for the query's level, and a column for the call's.
        scales: `calls.scales` in single precision, padded with zeros like the scores.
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


def padded_scales(calls: Vectors) -> F32:
    scales = aligned_floats(padded_size(len(calls.scales)))
    scales[: len(calls.scales)] = calls.scales
    return scales


def lane_count(calls: int) -> int:
    """The 16-bit items in a dense row."""
    return -(-calls // CALLS_PER_GROUP) * LANES_PER_GROUP


@kernel
def _count(
    forward: ForwardIndex, sizes: F32, counts: I64, largest: F32, start: int, stop: int
) -> None:
    """Each term's document frequency and largest size, in rows start:stop."""
    for row in range(start, stop):
        for at in range(*span_of(forward, row)):
            term = term_of(forward.entries[at])
            counts[term] += 1
            largest[term] = max(largest[term], sizes[code_at(forward, row, at)])


@kernel
def _invert(
    forward: ForwardIndex, sizes: F32, postings: Postings, cursors: I64, start: int, stop: int
) -> None:
    """A rare term's cursor is where its next posting goes. A dense term's is ~(its dense row)."""
    for row in range(start, stop):
        lane = np.uint64(row // CALLS_PER_GROUP * LANES_PER_GROUP + row % LANES_PER_GROUP)
        shift = 4 * (row % CALLS_PER_GROUP // LANES_PER_GROUP)
        for at in range(*span_of(forward, row)):
            term, level = term_of(forward.entries[at]), level_of(forward.entries[at])
            if cursors[term] < 0:
                dense_row = np.uint64(~cursors[term])
                steps = sizes[code_at(forward, row, at)] / postings.steps[dense_row]
                # Round up. Adding just under 1 keeps float error from adding a whole step.
                postings.dense[dense_row, lane] |= int(steps + np.float32(0.999998)) << shift
            else:
                postings.entries[np.uint64(cursors[term])] = np.uint64(row << LEVEL_BITS) | level
                cursors[term] += 1
