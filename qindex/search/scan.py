"""Term-at-a-time scoring: add each query term's upper bound to every call that has the term."""

from typing import Any, NamedTuple

import numpy as np

from qindex.quaternions.distance import AGREE, UNION, UNIT_LENGTH, similarity
from qindex.quaternions.forward import level_of
from qindex.quaternions.quantisation import LEVEL_BITS
from qindex.runtime.arrays import CACHE_LINE, F32, I64, U8, aligned_floats
from qindex.runtime.kernels import inline, prefetch, simd_inline
from qindex.search.inverted_index import DENSE_SHARE, InvertedIndex
from qindex.search.query_table import QueryTable
from qindex.search.row_filter import RowFilter
from qindex.search.select import BLOCK_SIZE, Scores

_DENSE_PER_PASS = 4
_PREFETCHED_LINES = 8  # of the next posting list; the processor fetches the rest by itself


class Accumulator(NamedTuple):
    """Each call's sum so far and, if the measure needs it, its number of shared terms.

    Both are all 0 between queries.
    """

    sums: F32
    shared: F32

    @classmethod
    def for_index(cls, index: InvertedIndex) -> "Accumulator":
        calls, counts_shared = len(index.ranks), index.measure.normalisation in (UNION, AGREE)
        return cls(aligned_floats(calls), aligned_floats(calls * counts_shared))


@inline
def scan_cost(index: InvertedIndex, term: int) -> float:
    """The work of scanning a term, in postings."""
    if index.postings.dense_rows[term] >= 0:
        return DENSE_SHARE * len(index.ranks)
    return float(index.postings.frequencies[term])


@simd_inline
def scan(index: InvertedIndex, table: QueryTable, slots: I64, accumulator: Accumulator) -> None:
    """Add the loaded query's terms in these slots. Overwrites `slots`."""
    offsets, entries, dense = index.postings.offsets, index.postings.entries, 0
    for slot in slots:
        prefetch(entries, offsets[table.terms[slot]])
    for at, slot in enumerate(slots):
        following = offsets[table.terms[slots[min(at + 1, len(slots) - 1)]]]
        for line in range(1, _PREFETCHED_LINES):
            prefetch(entries, following + CACHE_LINE * line)
        term, weight = table.terms[slot], table.weights32[slot]
        bounds = index.upper_bounds[table.levels[slot]]
        postings = entries[offsets[term] : offsets[term + 1]]
        for posting in postings:
            accumulator.sums[np.uint64(posting >> LEVEL_BITS)] += weight * bounds[level_of(posting)]
        if len(accumulator.shared):
            for posting in postings:
                accumulator.shared[np.uint64(posting >> LEVEL_BITS)] += np.float32(1)
        slots[dense] = slot
        dense += index.postings.dense_rows[term] >= 0
    for first in range(0, dense, _DENSE_PER_PASS):
        _add_dense(index, table, slots[first:dense], accumulator.sums)


@simd_inline
def _add_dense(index: InvertedIndex, table: QueryTable, slots: I64, sums: F32) -> None:
    a, a_sizes = _dense_row(index, table, slots, 0)
    b, b_sizes = _dense_row(index, table, slots, 1)
    c, c_sizes = _dense_row(index, table, slots, 2)
    d, d_sizes = _dense_row(index, table, slots, 3)
    for row in range(len(sums)):
        sums[row] += a * a_sizes[row] + b * b_sizes[row] + c * c_sizes[row] + d * d_sizes[row]


@inline
def _dense_row(
    index: InvertedIndex, table: QueryTable, slots: I64, at: int
) -> tuple[np.float32, U8]:
    """A term's weight for each step of size, and its sizes. Past the last slot the weight is 0."""
    slot, postings = slots[min(at, len(slots) - 1)], index.postings
    weight = table.weights32[slot] * postings.step * (at < len(slots))
    return np.float32(weight), postings.dense[postings.dense_rows[table.terms[slot]]]


@simd_inline
def apply_filter(row_filter: RowFilter, query: int, sums: F32) -> None:
    """Zero the sums of the calls that the query may not find."""
    for row in range(len(row_filter.allowed)):
        sums[row] *= np.float32(row_filter.allowed[row])
    if len(row_filter.keys):
        excluded = row_filter.excluded[query]
        for row in range(len(row_filter.keys)):
            sums[row] *= np.float32(row_filter.keys[row] != excluded)


@simd_inline
def normalise(
    index: InvertedIndex, query_terms: float, accumulator: Accumulator, scores: Scores
) -> None:
    """Turn the sums into scores, 0 for a call that was not reached, and find the block maxima."""
    measure, blocks = index.measure, len(scores.block_max)
    # Scores are not negative, so their bits sort as they do, and an integer maximum is faster.
    block_max = scores.block_max.view(np.int32)
    block_max[:] = 0
    vocabulary: Any = np.float32(measure.vocabulary_size)
    for member in range(BLOCK_SIZE):
        rows = slice(member * blocks, member * blocks + blocks)
        sums, scales = accumulator.sums[rows], index.scales[rows]
        bits = scores.values[rows].view(np.int32)
        if measure.normalisation == UNIT_LENGTH:
            for at in range(len(sums)):
                bits[at] = score = np.float32(sums[at] * scales[at]).view(np.int32)
                block_max[at] = max(block_max[at], score)
            continue
        terms, shared = index.calls.term_counts[rows], accumulator.shared[rows]
        for at in range(len(sums)):
            both: Any = shared[at] if len(shared) else np.float32(0)
            all_terms = np.float32(query_terms) + terms[at]
            value = similarity(measure.normalisation, sums[at], both, all_terms, vocabulary)
            bits[at] = score = np.float32(value if sums[at] > 0 else 0).view(np.int32)
            block_max[at] = max(block_max[at], score)


@simd_inline
def clear(accumulator: Accumulator) -> None:
    for sums in accumulator:
        for row in range(len(sums)):
            sums[row] = 0
