"""Exact search over one set of calls, and the parts that approximate search is made of."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qindex.errors import InputError
from qindex.quaternions.counts import Quaternions
from qindex.quaternions.distance import AGREE, UNION, Measure, distance_of, sizes_of
from qindex.quaternions.feature_map import lift, sparse_basis
from qindex.quaternions.quantisation import Quantiser
from qindex.quaternions.vectors import MOST_NUMBERS, Vectors, Weighing, weigh
from qindex.runtime.arrays import F64, I64
from qindex.runtime.threads import in_parallel, spans
from qindex.search.inverted_index import invert
from qindex.search.projection import Lifted
from qindex.search.rerank import NO_NEIGHBOUR, unpack
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.topk import EVERY_TERM, Reach, Work, pursue
from qindex.settings import Settings
from qindex.text.vocabulary import Vocabulary

# Gives a shortlist for each of some queries.
Hints = Callable[[I64], I64]
# Fills some queries' lines in a table of heaps.
Filler = Callable[[I64, I64], Work]


class TopK(NamedTuple):
    """A line for each query, nearest first. Short lines end in row -1, at similarity 0."""

    rows: I64
    similarities: F64

    def first(self, count: int) -> "TopK":
        return TopK(self.rows[:, :count].copy(), self.similarities[:, :count].copy())

    def within(self, distance: float | None) -> "TopK":
        if distance is None:
            return self
        near = distance_of(self.similarities) <= distance
        return TopK(np.where(near, self.rows, -1), self.similarities * near)


class Searcher:
    """Calls weighed by a vocabulary. `order` lists their rows by id, which is how ties go."""

    def __init__(
        self, calls: Quaternions, vocabulary: Vocabulary, settings: Settings, order: I64
    ) -> None:
        if max(len(calls), len(vocabulary.terms)) > MOST_NUMBERS:
            raise InputError(f"one index file holds {MOST_NUMBERS:,} calls or words; use shards")
        self.vocabulary, self.settings, self._order = vocabulary, settings, order
        self.measure = Measure.of(settings, vocabulary.size)
        self.grades = Quantiser.of(calls, sizes_of(calls, settings), self.measure)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        self.space = invert(self.weigh(calls), vocabulary.weights, self.grades, self.measure, ranks)

    def __len__(self) -> int:
        return len(self._order)

    def weigh(self, calls: Quaternions) -> Vectors:
        numbers, weights = self.vocabulary.look_up(calls.terms)
        sizes, grades = sizes_of(calls, self.settings), self.grades.grade(calls)
        return weigh(calls, Weighing(numbers, weights, sizes, grades), self.measure)

    def lifted(self, calls: Vectors) -> Lifted:
        basis, inverse = sparse_basis(self.settings.segments, self.measure)
        lifts = (lift(calls.units, self.settings.segments, self.measure) @ inverse).round(5)
        lifts *= calls.sizes[:, None]
        scales = calls.scales
        if self.measure.finish in (UNION, AGREE):
            # Both hold a call's length against it, much as a cosine does.
            scales = 1 / np.sqrt(np.maximum(calls.term_counts, 1), dtype=np.float64)
        return Lifted(calls, lifts.astype(np.float32), basis, scales)

    def exact(self, queries: Vectors, k: int, limits: RowFilter = NO_FILTER) -> TopK:
        return self.search(queries, k, limits, EVERY_TERM)[0]

    def search(
        self, queries: Vectors, k: int, limits: RowFilter, reach: Reach, hints: Hints | None = None
    ) -> tuple[TopK, Work]:
        """The nearest calls, and the work that a query took on average."""

        def fill(asked: I64, heaps: I64) -> Work:
            hinted = hints(asked) if hints else np.empty((len(asked), 0), np.int64)
            return pursue(self.space, queries, asked, limits, reach, hinted, heaps)

        return self.gather(len(queries.scales), k, fill, together=8)

    def gather(self, count: int, k: int, fill: Filler, together: int) -> tuple[TopK, Work]:
        """Fill a heap for each of `count` queries, on all cores, at least so many `together`."""
        heaps = np.full((count, min(k, len(self))), NO_NEIGHBOUR)
        pieces = spans(count, together, 1024)
        done = zip(*in_parallel(lambda span: fill(np.arange(*span), heaps), pieces), strict=True)
        work = Work(*(sum(amounts) / max(len(heaps), 1) for amounts in done))
        neighbours = np.sort(heaps)[:, ::-1]
        ranks, similarities = unpack(neighbours)
        rows = np.where(neighbours == NO_NEIGHBOUR, -1, self._order[ranks])
        return TopK(rows, similarities), work
