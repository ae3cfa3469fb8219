"""Score candidates exactly and keep the top k. Exact and approximate search both end here.

Each candidate first gets an upper bound from the levels alone, in a loop without branches. It is
scored in full only if that bound reaches the k-th best score so far.
"""

import numpy as np

from qindex.quaternions.distance import UNIT_LENGTH, similarity
from qindex.quaternions.forward import ForwardIndex, level_of, term_of
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import CACHE_LINE, F32, F64, I64
from qindex.runtime.kernels import inline, prefetch
from qindex.search.inverted_index import InvertedIndex
from qindex.search.query_table import QueryTable, exact_sum
from qindex.search.select import cutoff, replace_smallest

# A heap item is one integer that sorts as neighbours do: by similarity, then by rank reversed.
# The similarity is rounded to 2⁻³⁰, so that sums which are mathematically equal do tie.
EMPTY = -1
SCORE_STEPS = float(1 << 30)
_RANKS = 1 << 32

_SMALLEST_BOUND = 1e-30
_PREFETCH_DISTANCE = 4  # in candidates


@inline
def rerank(
    index: InvertedIndex,
    queries: Vectors,
    query: int,
    table: QueryTable,
    rows: I64,
    bounds: F32,
    heap: I64,
) -> None:
    """Offer distinct rows to the loaded query's min-heap.

    Also writes each row's upper bound, which is positive, to `bounds`.
    """
    calls, measure, query_terms = index.calls, index.measure, float(queries.term_counts[query])
    _fill_upper_bounds(index, table, query_terms, rows, bounds)
    # The k highest bounds go first. That raises the threshold so far that few others are scored.
    likely = max(cutoff(bounds, None, len(heap)), threshold_of(heap, query_terms))
    for at, row in enumerate(rows):
        if bounds[at] >= likely:
            prefetch(calls.forward.code_offsets, row)
            prefetch(calls.scales, row)
            prefetch(calls.term_counts, row)
            prefetch(index.ranks, row)
    for first in (True, False):
        for at, row in enumerate(rows):
            if (bounds[at] >= likely) != first or bounds[at] < threshold_of(heap, query_terms):
                continue
            total, shared = exact_sum(table, queries, calls, row, measure, index.closeness)
            terms = query_terms + calls.term_counts[row]
            score = similarity(measure.normalisation, total, shared, terms, measure.vocabulary_size)
            key = int(min(score, 1.0) * SCORE_STEPS + 0.5) * _RANKS + _RANKS - 1 - index.ranks[row]
            if shared and key > heap[0]:
                replace_smallest(heap, key)


@inline
def threshold_of(heap: I64, query_terms: float) -> float:
    """The k-th best score, lowered to allow for float32 error in the upper bounds."""
    return float((heap[0] >> 32) / SCORE_STEPS * (1 - 1e-5 - 2e-7 * query_terms) - 2 / SCORE_STEPS)


@inline
def drain(heap: I64, order: I64, rows: I64, similarities: F64) -> None:
    """Empty a heap into `rows` and `similarities`, best first. `order` gives each rank's row."""
    for size in range(len(heap) - 1, -1, -1):
        key = heap[0]
        replace_smallest(heap[: max(size, 1)], heap[size])
        rows[size] = -1 if key == EMPTY else order[~key & _RANKS - 1]
        similarities[size] = max(key >> 32, 0) / SCORE_STEPS


@inline
def prefetch_row(forward: ForwardIndex, row: int) -> None:
    for at in range(forward.offsets[row], forward.offsets[row + 1] + CACHE_LINE - 1, CACHE_LINE):
        prefetch(forward.entries, at)


@inline
def _fill_upper_bounds(
    index: InvertedIndex, table: QueryTable, query_terms: float, rows: I64, bounds: F32
) -> None:
    forward = index.calls.forward
    for row in rows:
        prefetch(forward.offsets, row)
        prefetch(index.scales, row)
    for at in range(-_PREFETCH_DISTANCE, len(rows)):
        if at + _PREFETCH_DISTANCE < len(rows):
            prefetch_row(forward, rows[at + _PREFETCH_DISTANCE])
        if at >= 0:
            bounds[at] = max(_upper_bound(index, table, rows[at], query_terms), _SMALLEST_BOUND)


@inline
def _upper_bound(index: InvertedIndex, table: QueryTable, row: int, query_terms: float) -> float:
    forward, measure = index.calls.forward, index.measure
    entries = forward.entries[forward.offsets[row] : forward.offsets[row + 1]]
    # Two sums, so that each addition need not wait for the one before it.
    even = _entry_bound(index, table, entries[-1]) if len(entries) % 2 else np.float32(0)
    odd = np.float32(0)
    for pair in range(len(entries) // 2):
        even += _entry_bound(index, table, entries[2 * pair])
        odd += _entry_bound(index, table, entries[2 * pair + 1])
    total = even + odd
    if measure.normalisation == UNIT_LENGTH:
        return float(total * index.scales[row])
    shared, terms = 0, query_terms + index.calls.term_counts[row]
    for entry in entries:
        shared += table.slots[term_of(entry)] != 0
    return similarity(measure.normalisation, float(total), shared, terms, measure.vocabulary_size)


@inline
def _entry_bound(index: InvertedIndex, table: QueryTable, entry: np.uint32) -> np.float32:
    packed = table.packed[term_of(entry)]
    bound = index.upper_bounds[level_of(packed), level_of(entry)]
    return np.float32(np.uint32(packed).view(np.float32) * bound)
