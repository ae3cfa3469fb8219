"""Term-at-a-time scoring: add each query term's upper bound to every call that has the term."""

from typing import Any, NamedTuple

import numpy as np

from qindex.quaternions.distance import AGREE, UNION, UNIT_LENGTH, similarity
from qindex.quaternions.forward import level_of
from qindex.quaternions.quantisation import LEVEL_BITS
from qindex.runtime.arrays import CACHE_LINE, F32, I64, aligned_floats
from qindex.runtime.kernels import inline, prefetch, simd_inline
from qindex.search.dense_scan import DenseTerms, add_dense
from qindex.search.inverted_index import InvertedIndex
from qindex.search.query_table import QueryTable
from qindex.search.row_filter import RowFilter
from qindex.search.select import BLOCK_SIZE, Scores, update_block_max

_PREFETCHED_LINES = 8  # of the next posting list; the processor fetches the rest by itself
_DENSE_COST = 0.025  # of a dense row, in postings for each call


class Accumulator(NamedTuple):
    """Each call's sum so far and, if the measure needs it, its number of shared terms.

    Both are padded with zeros like `scores`.
    """

    sums: F32
    shared: F32
    dense_terms: DenseTerms
    scores: Scores

    @classmethod
    def for_index(cls, index: InvertedIndex) -> "Accumulator":
        size, normalisation = len(index.scales), index.measure.normalisation
        sums = aligned_floats(size)
        # With unit length a score is just sum × scale, so it needs no array of its own.
        values = sums if normalisation == UNIT_LENGTH else aligned_floats(size)
        return cls(
            sums,
            aligned_floats(size if normalisation in (UNION, AGREE) else 0),
            DenseTerms.for_postings(index.postings),
            Scores(values, index.scales, aligned_floats(size // BLOCK_SIZE)),
        )


@inline
def scan_cost(index: InvertedIndex, term: int) -> float:
    """The work of scanning a term, in postings."""
    if index.postings.dense_rows[term] >= 0:
        return _DENSE_COST * len(index.ranks)
    return float(index.postings.frequencies[term])


@simd_inline
def scan(
    index: InvertedIndex, table: QueryTable, slots: I64, accumulator: Accumulator, is_first: bool
) -> None:
    """Add the loaded query's terms in these slots. A query's first scan starts the sums from 0."""
    offsets, entries = index.postings.offsets, index.postings.entries
    dense_terms, dense_count = accumulator.dense_terms, 0
    for slot in slots:
        prefetch(entries, offsets[table.terms[slot]])
        row = index.postings.dense_rows[table.terms[slot]]
        if row >= 0 and dense_count < len(index.postings.steps):
            dense_terms.rows[dense_count] = row
            dense_terms.weights[dense_count] = table.weights32[slot] * index.postings.steps[row]
            dense_count += 1
    if is_first:
        _clear(accumulator.shared)
        if not dense_count:
            _clear(accumulator.sums)
    add_dense(index.postings.dense, dense_terms, dense_count, accumulator.sums, is_first)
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
def normalise(index: InvertedIndex, query_terms: float, accumulator: Accumulator) -> None:
    """Bring the scores up to date with the sums. A call that was not reached scores 0."""
    measure, sums, shared = index.measure, accumulator.sums, accumulator.shared
    if measure.normalisation != UNIT_LENGTH:
        vocabulary: Any = np.float32(measure.vocabulary_size)
        for row in range(len(index.ranks)):
            both: Any = shared[row] if len(shared) else np.float32(0)
            terms = np.float32(query_terms) + index.calls.term_counts[row]
            value = similarity(measure.normalisation, sums[row], both, terms, vocabulary)
            accumulator.scores.values[row] = np.float32(value if sums[row] > 0 else 0)
    update_block_max(accumulator.scores)


@simd_inline
def _clear(sums: F32) -> None:
    for row in range(len(sums)):
        sums[row] = 0
