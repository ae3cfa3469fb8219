"""Find the effort that reaches each recall, with stored calls as the queries."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import product
from operator import itemgetter

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, Bools
from qindex.search.approximate import LEAST_DEPTH, Canvassing, Effort, Shortlister, Shortlisting
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import TopK
from qindex.search.topk import EVERY_TERM

CAUTIONS = (0.7, 1.4, 2.1, 3.0, 4.5, 7.0, 12.0)
_CELL_SHARES = (0.03, 0.06, 0.12, 0.24)
# New calls are often harder than stored ones, which can have near copies. So cells are given a
# margin, and caution is at least this much for each factor of e by which misses are to fall.
_SPARE_CELLS, _CAUTION = 1.3, 0.28
# Canvassing takes a second copy of the calls, and pays only for many calls of few terms.
FEWEST_TO_CANVASS, _FEW_TERMS = 250_000, 10_000
_DEPTHS = (LEAST_DEPTH, 32)
_HIGH_ENOUGH = 0.994
# Recall is promised this many standard errors below what the sample shows.
_ERRORS = 1.0
# What FAISS costs a query, in postings read: a fixed part, and a part for each of its terms.
_FAISS_QUERY, _FAISS_TERM = 8000, 50

Trial = tuple[int, bool, float, float, float]


@dataclass(frozen=True, eq=False)
class Calibration:
    """A line for each trial. Those of one depth and kind go by rising amount and recall.

    An amount is a caution, or where `canvasses` is true, a number of cells.
    """

    depths: I64
    canvasses: Bools
    amounts: F64
    recalls: F64
    work_against_exact: F64

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Calibration":
        return cls(*map(np.array, zip(*trials, strict=True)))

    @property
    def trials(self) -> list[Trial]:
        return list(zip(*(column.tolist() for column in astuple(self)), strict=True))

    def choose(self, k: int, recall: float) -> tuple[Effort, float] | None:
        """The least effort for this recall at depth k, and its work as a share of exact's."""
        at_depth = self.depths == next((depth for depth in _DEPTHS if depth >= k), _DEPTHS[-1])
        choices = []
        # Deeper neighbours lie in more cells, so canvassing holds only as deep as it was tried.
        for canvasses in (False, True) if k <= _DEPTHS[-1] else (False,):
            lines = at_depth & (self.canvasses == canvasses)
            if recall <= self.recalls[lines].max(initial=0):
                # Misses fall by about the same factor for each step of effort.
                reached, wanted = -np.log(1 - self.recalls[lines]), -math.log(1 - recall)
                amount = float(np.interp(wanted, reached, self.amounts[lines]))
                amount = _SPARE_CELLS * amount if canvasses else max(amount, _CAUTION * wanted)
                work = float(np.interp(amount, self.amounts[lines], self.work_against_exact[lines]))
                choices.append((_effort(canvasses, amount, k), work))
        return min(choices, key=itemgetter(1), default=None)

    def is_valid(self) -> bool:
        return all(column.shape == (self.depths.size,) for column in astuple(self))


def calibrate(shortlister: Shortlister, queries: Vectors, limits: RowFilter) -> Calibration:
    searcher, trials = shortlister.searcher, list[Trial]()
    truth, exact = searcher.search(queries, _DEPTHS[-1], limits, EVERY_TERM)
    in_faiss = _FAISS_QUERY + _FAISS_TERM * len(queries.entries) / len(queries.scales)
    kinds: dict[bool, Sequence[float]] = {False: CAUTIONS}
    is_selective = searcher.settings.selects_terms and searcher.vocabulary.size <= _FEW_TERMS
    if is_selective and len(searcher) >= FEWEST_TO_CANVASS:
        kinds[True] = tuple(share * len(shortlister.cells.centroids) for share in _CELL_SHARES)
    for depth, (canvasses, amounts) in product(_DEPTHS, kinds.items()):
        best = 0.0
        for amount in amounts:
            effort = _effort(canvasses, amount, depth)
            found, work = shortlister.search_counting(queries, depth, effort, limits)
            best = max(best, _promised_recall(found, truth.first(depth)))
            share = (work.price(searcher.space) + in_faiss) / exact.price(searcher.space)
            trials.append((depth, canvasses, amount, best, share))
            if best >= _HIGH_ENOUGH:
                break
    return Calibration.of(trials)


def _effort(canvasses: bool, amount: float, k: int) -> Effort:
    return Canvassing(math.ceil(amount)) if canvasses else Shortlisting.at(amount, k)


def hits_of(found: TopK, truth: TopK) -> tuple[I64, I64]:
    """The true neighbours that each query found, ties with the last counted, and that it has."""
    wanted = (truth.rows >= 0).sum(axis=1)
    as_near = (found.rows >= 0) & (found.similarities >= truth.similarities[:, -1:])
    return as_near.sum(axis=1), wanted


def _promised_recall(found: TopK, truth: TopK) -> float:
    hits, wanted = hits_of(found, truth)
    missed = wanted - hits
    # One miss is added, since a small sample that shows none proves little.
    error = np.sqrt(len(missed) * missed.var() + 1)
    return float(1 - (missed.sum() + _ERRORS * error) / max(wanted.sum(), 1))
