"""Find one query's neighbours: scan its most telling terms, and rerank the calls that stand out.

Exact search scans every term. A call's score is then a ceiling on its similarity, so reranking
each call whose score reaches the nearest found misses none.

Approximate search scans only the terms that tell most for their postings: the rare words. The
best calls by those, and FAISS's, which it chose by the common words, show how much the unscanned
terms can add. Each call that would reach the nearest with that much more is shortlisted. If those
are too many, the scan goes further first. So a hard query gets more work than an easy one, and
recall holds for queries that are unlike the stored calls.
"""

import math
from typing import NamedTuple

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64
from qindex.runtime.kernels import inline, kernel
from qindex.search.inverted_index import InvertedIndex
from qindex.search.rerank import Probe, floor_of, load, make_probe, rerank, unload
from qindex.search.row_filter import RowFilter
from qindex.search.scan import Tally, clear, cost_of, finish, make_tally, scan
from qindex.search.select import Scores, collect, count_from, cutoff, make_scores

_SEEDS = 2  # calls reranked first, for each neighbour wanted
_GROWTH = 3  # of the scan, each time that it proves too short
_HIDDEN = -1.0

# What work costs, in postings read. These were fitted to timings; only their rough size matters.
_CALL_PASSED = 0.2
_CANDIDATE, _CANDIDATE_ENTRY = 150, 2.0


class Reach(NamedTuple):
    """How far to scan at first, and the standard deviations to allow for the other terms.

    `share` is of the postings that all the query's terms have.
    """

    share: float
    caution: float


EVERY_TERM = Reach(math.inf, 0.0)


class Work(NamedTuple):
    """Postings read (or their worth), passes over all calls, and calls reranked."""

    postings: float
    passes: float
    candidates: float

    def price(self, space: InvertedIndex) -> float:
        calls = len(space.ranks)
        return (
            self.postings
            + self.passes * _CALL_PASSED * calls
            + self.candidates * _candidate_price(space)
        )


def _candidate_price(space: InvertedIndex) -> float:
    return _CANDIDATE + _CANDIDATE_ENTRY * len(space.calls.entries) / len(space.ranks)


class _Scratch(NamedTuple):
    """One thread's memory. `merits`, `costs` and `chosen` go by the probe's places.

    For each call, `ceilings` is positive if it was reranked for this query, _HIDDEN if the query
    may not find it, and else 0. `met` lists those that were reranked.
    """

    probe: Probe
    tally: Tally
    scores: Scores
    merits: F32
    costs: F32
    chosen: I64
    ceilings: F32
    met: I64
    met_ceilings: F32
    collected: I64


class _Task(NamedTuple):
    space: InvertedIndex
    queries: Vectors
    limits: RowFilter
    reach: Reach
    candidate_price: float


def pursue(
    space: InvertedIndex,
    queries: Vectors,
    asked: I64,
    limits: RowFilter,
    reach: Reach,
    hints: I64,
    heaps: I64,
) -> Work:
    """Offer neighbours to the heap of each query that is `asked`.

    `hints` is FAISS's shortlist for each: a line of rows, padded with -1.
    """
    probe, calls = make_probe(space, queries), len(space.ranks)
    places = len(probe.terms)
    scratch = _Scratch(
        probe,
        make_tally(space),
        make_scores(calls),
        merits=np.zeros(places, np.float32),
        costs=np.zeros(places, np.float32),
        chosen=np.empty(places, np.int64),
        ceilings=np.zeros(calls, np.float32),
        met=np.empty(calls, np.int64),
        met_ceilings=np.empty(calls, np.float32),
        collected=np.empty(calls + 1 + hints.shape[1], np.int64),
    )
    task, work = _Task(space, queries, limits, reach, _candidate_price(space)), np.zeros(3)
    _pursue_each(task, asked, hints, scratch, heaps, work)
    return Work(*work.tolist())


@kernel
def _pursue_each(
    task: _Task, asked: I64, hints: I64, scratch: _Scratch, heaps: I64, work: F64
) -> None:
    space, queries, limits = task.space, task.queries, task.limits
    for line, query in enumerate(asked):
        hidden = limits.hidden[:0]
        if len(limits.excluded_offsets):
            hidden = limits.hidden[
                limits.excluded_offsets[query] : limits.excluded_offsets[query + 1]
            ]
        for row in hidden:
            scratch.ceilings[row] = _HIDDEN
        places = load(scratch.probe, space, queries, query) + 1
        heap, seeds = heaps[query], _SEEDS * heaps.shape[1] + len(hidden)
        met = _pursue(task, query, places, seeds, hints[line], scratch, heap, work)

        work[2] += met
        for rows in (scratch.met[:met], hidden):
            for row in rows:
                scratch.ceilings[row] = 0
        clear(scratch.tally)
        unload(scratch.probe, queries, query)


@inline
def _appraise(space: InvertedIndex, scratch: _Scratch, places: int) -> float:
    """A term's merit is its weight over the root of its frequency. Returns what all terms cost."""
    total = 1.0
    for place in range(1, places):
        term = scratch.probe.terms[place]
        root = math.sqrt(space.postings.frequencies[term] + 1)
        scratch.merits[place] = scratch.probe.rough_weights[place] / root
        scratch.costs[place] = cost_of(space, term)
        total += scratch.costs[place]
    return total


@inline
def _pursue(
    task: _Task,
    query: int,
    places: int,
    seeds: int,
    hints: I64,
    scratch: _Scratch,
    heap: I64,
    work: F64,
) -> int:
    """Fill the loaded query's heap. Returns how many calls were reranked."""
    space, scores, rows = task.space, scratch.scores, scratch.collected
    query_terms = float(task.queries.term_counts[query])
    met, scanned_from = 0, np.float32(np.inf)
    budget = task.reach.share * _appraise(space, scratch, places)
    while True:
        count = 0
        if budget:
            scanned_from = _scan_further(space, scratch, places, scanned_from, budget, work)
            finish(space, query_terms, scratch.tally, task.limits.allowed, scores)
            count = collect(scores, cutoff(scores.peaks, None, seeds), rows)
        for row in hints:
            rows[count] = row
            count += row >= 0
        met = _rerank_new(task, query, rows[:count], met, scratch, heap)
        if not budget:
            return met

        floor = floor_of(heap, query_terms)
        if scanned_from:
            floor -= _margin(rows[:count], scratch, task.reach.caution)
        further = budget + _GROWTH * _CALL_PASSED * len(space.ranks)
        shortlisting = (count_from(scores.peaks, floor) - count) * task.candidate_price
        if not scanned_from or (floor > 0 and shortlisting <= further):
            return _rerank_new(
                task, query, rows[: collect(scores, floor, rows)], met, scratch, heap
            )
        budget *= _GROWTH


@inline
def _scan_further(
    space: InvertedIndex,
    scratch: _Scratch,
    places: int,
    scanned_from: np.float32,
    budget: float,
    work: F64,
) -> np.float32:
    """Scan terms of less merit than `scanned_from`, until all those scanned cost the budget.

    Returns the least merit now scanned, or 0 if no term is left.
    """
    merits, costs = scratch.merits[:places], scratch.costs[:places]
    least, count, left = cutoff(merits, costs, budget), 0, 0
    for place in range(1, places):
        is_new = (least <= merits[place]) & (merits[place] < scanned_from)
        scratch.chosen[count] = place
        count += is_new
        left += merits[place] < least
        work[0] += costs[place] * is_new
    scan(space, scratch.probe, scratch.chosen[:count], scratch.tally)
    work[1] += 1
    return least if left else np.float32(0)


@inline
def _rerank_new(task: _Task, query: int, rows: I64, met: int, scratch: _Scratch, heap: I64) -> int:
    """Rerank those of the rows that are not hidden or among the `met`. Returns the new `met`."""
    space, queries, count = task.space, task.queries, met
    for row in rows:
        if scratch.ceilings[row] == 0:
            scratch.ceilings[row], scratch.met[count] = 1, row
            count += 1
    new, ceilings = scratch.met[met:count], scratch.met_ceilings[met:count]
    rerank(space, queries, query, scratch.probe, new, ceilings, heap)
    for at, row in enumerate(new):
        scratch.ceilings[row] = ceilings[at]
    return count


@inline
def _margin(rows: I64, scratch: _Scratch, caution: float) -> float:
    """What the unscanned terms added to these reranked rows: the mean plus `caution` deviations."""
    count, total, squares = 0, 0.0, 0.0
    for row in rows:
        if scratch.ceilings[row] > 0:
            added = scratch.ceilings[row] - scratch.scores.of_rows[row]
            count, total, squares = count + 1, total + added, squares + added * added
    mean = total / max(count, 1)
    return max(mean + caution * math.sqrt(max(squares / max(count, 1) - mean * mean, 0.0)), 0.0)
