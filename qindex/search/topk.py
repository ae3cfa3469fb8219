"""The top-k algorithm: scan the postings for scores, then rerank the calls that score highest.

Exact search scans every query term. Each score is then an upper bound on the call's similarity,
so reranking every call whose score reaches the k-th best similarity misses nothing.

Approximate search scans only the terms with the most weight for their cost, which are mainly the
rare ones. It reranks the best calls so far, and measures how much the unscanned terms added to
them. It then reranks every call that could reach the top k with that margin. If those are too many,
it scans more terms first. A query with few terms is scanned whole, because that costs little.

A query whose neighbours turn out to be unusually far is marked as hard. Its rare terms say little,
so the caller searches again with FAISS's candidates, which are chosen by the frequent terms.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, Bools
from qindex.runtime.kernels import fixed_types_kernel, inline, kernel
from qindex.search.inverted_index import NEEDED, ROW_GROUP_BITS, VERIFIED, InvertedIndex
from qindex.search.query_table import QueryTable, load, unload
from qindex.search.rerank import drain, rerank, threshold_of
from qindex.search.row_filter import RowFilter, passes
from qindex.search.scan import Accumulator, apply_filter, normalise, scan, scan_cost
from qindex.search.select import collect, count_at_least, cutoff, score_of

_SEEDS = 3  # calls reranked first, for each neighbour wanted
_GROWTH = 3  # of the scan's budget, each time that it proves too small

# Costs, in postings read. They were fitted to timings, and only their rough size matters.
_PASS_COST = 0.2  # for each call, in a pass over all the sums
_CANDIDATE_COST, _ENTRY_COST = 150, 2.0

# The positions of a `Work`'s fields in an array.
_POSTINGS, _PASSES, _CANDIDATES, _UNVERIFIED, _HARD = range(5)


class ScanParams(NamedTuple):
    """How approximate a search is.

    Attributes:
        share: of all the postings of the query's terms, how much to scan at first.
        margin: how many standard deviations to allow for the unscanned terms.
        hard_below: a query is hard if its k-th best similarity is lower than this.
    """

    share: float
    margin: float
    hard_below: float = 0.0


EXACT = ScanParams(math.inf, 0.0)


class Work(NamedTuple):
    """Postings read, passes over all the sums, and calls reranked.

    Attributes:
        unverified: rows that could not be read yet. The results are complete only if it is 0.
        hard: queries that were marked as hard.
        from_faiss: neighbours that were found only by searching those again.
    """

    postings: float = 0
    passes: float = 0
    candidates: float = 0
    unverified: float = 0
    hard: float = 0
    from_faiss: float = 0

    @classmethod
    def total(cls, parts: Iterable["Work"]) -> "Work":
        return cls(*map(sum, zip(*parts, strict=True)))

    def cost(self, index: InvertedIndex) -> float:
        """All of it, in postings."""
        passing = self.passes * _PASS_COST * len(index.ranks)
        return self.postings + passing + self.candidates * _candidate_cost(index)


class Scratch(NamedTuple):
    """One thread's working memory, which can be reused for any query of the same index.

    Attributes:
        priorities, costs, selected: by the query table's slots.
        bounds: for each call, its upper bound if it has been reranked for this query, or else 0.
        reranked, new_bounds: those calls in the order of reranking, and their bounds.
    """

    table: QueryTable
    accumulator: Accumulator
    priorities: F32
    costs: F32
    selected: I64
    bounds: F32
    reranked: I64
    new_bounds: F32
    candidates: I64
    candidate_cost: float

    @classmethod
    def for_index(cls, index: InvertedIndex) -> "Scratch":
        calls, terms = len(index.ranks), len(index.postings.frequencies)
        return cls(
            QueryTable.empty(terms, most_slots=terms),
            Accumulator.for_index(index),
            priorities=np.zeros(terms + 1, np.float32),
            costs=np.zeros(terms + 1, np.float32),
            selected=np.empty(terms + 1, np.int64),
            bounds=np.zeros(calls, np.float32),
            reranked=np.empty(calls, np.int64),
            new_bounds=np.empty(calls, np.float32),
            candidates=np.empty(2 * calls + 1, np.int64),
            candidate_cost=_candidate_cost(index),
        )


class Request(NamedTuple):
    """Some queries of a batch, and how to search for them.

    `shortlists` has a row of FAISS's candidates for each of the `query_ids`, padded with -1.
    `heaps` has a row for each query of the batch, to which its neighbours are offered.
    """

    queries: Vectors
    query_ids: I64
    row_filter: RowFilter
    params: ScanParams
    shortlists: I64
    heaps: I64


def search_topk(index: InvertedIndex, request: Request, scratch: Scratch) -> tuple[Work, Bools]:
    """Fill the heaps. Returns the work done, and which of the `query_ids` are hard."""
    work, is_hard = np.zeros(len(Work._fields)), np.zeros(len(request.query_ids), np.bool_)
    _search_each(_Task(index, request, scratch, work), is_hard)
    return Work._make(work.tolist()), is_hard


@kernel
def drain_heaps(heaps: I64, order: I64, rows: I64, similarities: F64) -> None:
    for query in range(len(heaps)):
        drain(heaps[query], order, rows[query], similarities[query])


def _candidate_cost(index: InvertedIndex) -> float:
    return _CANDIDATE_COST + _ENTRY_COST * len(index.calls.forward.entries) / len(index.ranks)


class _Task(NamedTuple):
    shard: InvertedIndex
    request: Request
    scratch: Scratch
    work: F64


@fixed_types_kernel
def _search_each(task: _Task, is_hard: Bools) -> None:
    index, request, scratch = task.shard, task.request, task.scratch
    for position, query in enumerate(request.query_ids):
        slots = load(scratch.table, request.queries, query, index.weights, index.local_terms)
        reranked, is_exact = _search(task, query, slots, request.shortlists[position])
        kth_best = threshold_of(request.heaps[query], 0.0)
        is_hard[position] = not is_exact and max(kth_best, 0.0) < request.params.hard_below
        task.work[_HARD] += is_hard[position]
        task.work[_CANDIDATES] += reranked
        for row in scratch.reranked[:reranked]:
            scratch.bounds[row] = 0
        unload(scratch.table, slots)


@inline
def _search(task: _Task, query: int, slots: int, shortlist: I64) -> tuple[int, bool]:
    """Fill the loaded query's heap. Returns the calls reranked, and whether it scanned all."""
    index, request, scratch = task.shard, task.request, task.scratch
    scores, rows, heap = scratch.accumulator.scores, scratch.candidates, request.heaps[query]
    query_terms = float(request.queries.term_counts[query])
    reranked, scanned_from = 0, np.float32(np.inf)
    budget = request.params.share * _prioritise(index, scratch, slots)
    if budget:  # a pass over the sums follows every scan, so a shorter scan would save little
        budget = max(budget, _PASS_COST * len(index.ranks))
    while True:
        count, seed_score = 0, np.float32(0)
        if budget:
            scanned_from = _scan_more(task, slots, scanned_from, budget)
            apply_filter(request.row_filter, query, scratch.accumulator.sums)
            normalise(index, query_terms, scratch.accumulator)
            seed_score = cutoff(scores.block_max, None, _SEEDS * len(heap))
            count = collect(scores, seed_score, rows)
        for row in shortlist:
            rows[count] = row
            count += row >= 0 and passes(request.row_filter, query, row)
        reranked = _rerank_new(task, query, rows[:count], reranked)
        if not budget or task.work[_UNVERIFIED]:
            return reranked, False

        threshold = threshold_of(heap, query_terms)
        if scanned_from:
            threshold -= _margin(rows[:count], scratch, request.params.margin)
        if threshold >= seed_score > 0:  # every call that can reach the top k has been reranked
            return reranked, not scanned_from
        cost_of_scanning = budget + _GROWTH * _PASS_COST * len(index.ranks)
        more_candidates = count_at_least(scores.block_max, threshold) - count
        is_cheaper = more_candidates * scratch.candidate_cost <= cost_of_scanning
        if not scanned_from or (threshold > 0 and is_cheaper):
            count = collect(scores, threshold, rows)
            return _rerank_new(task, query, rows[:count], reranked), not scanned_from
        budget *= _GROWTH


@inline
def _prioritise(index: InvertedIndex, scratch: Scratch, slots: int) -> float:
    """Give each query term its priority and its cost. Returns the cost of scanning them all.

    The priority is weight × df^¼ / √cost, which measured best. For a posting list the cost is df,
    so rare terms come first. A dense row is cheap for its df, and so comes earlier.
    """
    total = 1.0
    for slot in range(1, slots):
        term = scratch.table.terms[slot]
        scratch.costs[slot] = scan_cost(index, term)
        root = math.sqrt(np.float32(index.postings.frequencies[term] + 1))
        factor = math.sqrt(root / (scratch.costs[slot] + np.float32(1)))
        scratch.priorities[slot] = scratch.table.weights32[slot] * factor
        total += scratch.costs[slot]
    return total


@inline
def _scan_more(task: _Task, slots: int, scanned_from: np.float32, budget: float) -> np.float32:
    """Scan terms with a priority below `scanned_from`, until all the scanned ones cost `budget`.

    Returns the lowest priority now scanned, or 0 if no term is left.
    """
    scratch = task.scratch
    priorities, costs = scratch.priorities[:slots], scratch.costs[:slots]
    lowest, count, left = cutoff(priorities, costs, budget), 0, 0
    for slot in range(1, slots):
        is_new = (lowest <= priorities[slot]) & (priorities[slot] < scanned_from)
        scratch.selected[count] = slot
        count += is_new
        left += priorities[slot] < lowest
        task.work[_POSTINGS] += costs[slot] * is_new
    is_first = bool(scanned_from == np.inf)
    scan(task.shard, scratch.table, scratch.selected[:count], scratch.accumulator, is_first)
    task.work[_PASSES] += 1
    return lowest if left else np.float32(0)


@inline
def _rerank_new(task: _Task, query: int, rows: I64, reranked: int) -> int:
    """Rerank those of the rows that have not been yet. Returns the new total."""
    index, request, scratch, count = task.shard, task.request, task.scratch, reranked
    for row in rows:
        if index.row_states[row >> ROW_GROUP_BITS] != VERIFIED:
            index.row_states[row >> ROW_GROUP_BITS] = NEEDED
            task.work[_UNVERIFIED] += 1
        elif scratch.bounds[row] == 0:
            scratch.bounds[row], scratch.reranked[count] = 1, row
            count += 1
    new, bounds = scratch.reranked[reranked:count], scratch.new_bounds[reranked:count]
    rerank(index, request.queries, query, scratch.table, new, bounds, request.heaps[query])
    for at, row in enumerate(new):
        scratch.bounds[row] = bounds[at]
    return count


@inline
def _margin(rows: I64, scratch: Scratch, deviations: float) -> float:
    """What the unscanned terms added to these reranked rows: the mean, plus some deviations."""
    total, squares, count = 0.0, 0.0, max(len(rows), 1)
    for row in rows:
        added = scratch.bounds[row] - score_of(scratch.accumulator.scores, row)
        total, squares = total + added, squares + added * added
    mean = total / count
    return max(mean + deviations * math.sqrt(max(squares / count - mean * mean, 0.0)), 0.0)
