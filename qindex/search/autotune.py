"""Measure the recall of each search effort, with stored calls as the queries."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import I64
from qindex.search.approximate import LEAST_DEPTH, ApproximateSearcher, Effort, ListScan, Shortlist
from qindex.search.ivfpq import list_count
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import TopK
from qindex.search.topk import EXACT

Method = Literal["shortlist", "list-scan"]

MARGINS = (0.8, 1.2, 1.8, 2.4, 3.2, 4.5, 7.0, 12.0)
_LIST_SHARES = (0.03, 0.06, 0.12, 0.24)
_DEPTHS = (LEAST_DEPTH, 32)
_HIGH_ENOUGH = 0.994
# New calls are often harder than stored ones, which can have near copies. So a list scan probes
# more lists than were needed, and the margin is at least this multiple of −ln(1 − recall).
_SPARE_PROBES, _LEAST_MARGIN = 1.3, 0.4
# A list scan needs a second copy of the calls, and pays only for many calls with few terms.
_FEWEST_CALLS_FOR_LISTS, _MOST_TERMS_FOR_LISTS = 250_000, 10_000
# A query is hard if its neighbours are farther than those of all but this share of stored calls.
_HARD_SHARE = 0.04
# What FAISS costs a query, in postings read: a fixed part, and a part for each term.
_FAISS_COST, _FAISS_TERM_COST = 8000, 50


class Trial(NamedTuple):
    """One effort at one depth.

    Attributes:
        amount: the margin of a shortlist, or the probes of a list scan.
        recall: as measured, less one standard error.
        cost: as a share of that of exact search.
        hard_below: as in `ScanParams`.
    """

    depth: int
    method: Method
    amount: float
    recall: float
    cost: float
    hard_below: float


class Choice(NamedTuple):
    effort: Effort
    cost: float


def choose_effort(trials: tuple[Trial, ...], k: int, recall: float) -> Choice | None:
    """The cheapest effort that reaches this recall at depth k, or None if no trial did."""
    depth = next((depth for depth in _DEPTHS if depth >= k), _DEPTHS[-1])
    # Deeper neighbours lie in more lists, so a list scan holds only as deep as it was tried.
    methods: list[Method] = ["shortlist", "list-scan"] if k <= depth else ["shortlist"]
    choices = []
    for method in methods:
        own = [trial[2:] for trial in trials if trial[:2] == (depth, method)]
        amounts, recalls, costs, hard_below = np.reshape(own, (-1, 4)).T
        if recall <= recalls.max(initial=0):
            # Misses fall by about the same factor with each step of effort.
            wanted = -math.log(1 - recall)
            amount = float(np.interp(wanted, -np.log(1 - recalls), amounts))
            if method == "shortlist":
                amount = max(amount, _LEAST_MARGIN * wanted)
            else:
                amount *= _SPARE_PROBES
            cost = float(np.interp(amount, amounts, costs))
            choices.append(Choice(_effort(method, amount, k, hard_below[0]), cost))
    return min(choices, key=lambda choice: choice.cost, default=None)


def autotune(
    approximate: ApproximateSearcher,
    queries: Vectors,
    row_filter: RowFilter,
    methods: Sequence[Method] | None = None,
) -> tuple[Trial, ...]:
    """Try rising efforts of each method, by default of those that suit the calls."""
    searcher, trials = approximate.searcher, list[Trial]()
    truth, exact_work = searcher.search(queries, _DEPTHS[-1], row_filter, EXACT)
    faiss_cost = _FAISS_COST + _FAISS_TERM_COST * queries.term_counts.mean()
    lists = list_count(len(searcher))
    amounts = {"shortlist": MARGINS, "list-scan": [share * lists for share in _LIST_SHARES]}
    for depth, method in product(_DEPTHS, methods or _suitable_methods(approximate)):
        wanted, best = truth.first(depth), 0.0
        hard_below = float(np.quantile(wanted.similarities[:, -1], _HARD_SHARE))
        for amount in amounts[method]:
            effort = _effort(method, amount, depth, hard_below)
            found, work = approximate.search(queries, depth, effort, row_filter)
            best = max(best, _recall_less_error(found, wanted))
            uses = work.hard if method == "shortlist" else len(queries.scales)
            cost = (work.cost(searcher.index) + uses * faiss_cost) / exact_work.cost(searcher.index)
            trials.append(Trial(depth, method, amount, best, float(cost), hard_below))
            if best >= _HIGH_ENOUGH:
                break
    return tuple(trials)


def count_hits(found: TopK, truth: TopK) -> tuple[I64, I64]:
    """How many true neighbours each query found, and how many it has. Ties count as found."""
    wanted = (truth.rows >= 0).sum(axis=1)
    as_near = (found.rows >= 0) & (found.similarities >= truth.similarities[:, -1:])
    return as_near.sum(axis=1), wanted


def _suitable_methods(approximate: ApproximateSearcher) -> list[Method]:
    searcher = approximate.searcher
    is_small = searcher.settings.selects_terms and searcher.vocabulary.size <= _MOST_TERMS_FOR_LISTS
    if is_small and len(searcher) >= _FEWEST_CALLS_FOR_LISTS:
        return ["shortlist", "list-scan"]
    return ["shortlist"]


def _effort(method: Method, amount: float, k: int, hard_below: float) -> Effort:
    if method == "shortlist":
        return Shortlist.for_depth(k, amount, hard_below)
    return ListScan(math.ceil(amount))


def _recall_less_error(found: TopK, truth: TopK) -> float:
    hits, wanted = count_hits(found, truth)
    missed = wanted - hits
    # One miss is added to the variance, because a small sample without any proves little.
    error = np.sqrt(len(missed) * missed.var() + 1)
    return float(1 - (missed.sum() + error) / max(wanted.sum(), 1))
