"""Approximate search: FAISS and the rare words each shortlist, and the exact distance reranks."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import I64, U8, U32
from qindex.runtime.progress import track
from qindex.runtime.threads import in_parallel, spans
from qindex.search.ivfpq import IvfPq
from qindex.search.list_scan import Districts
from qindex.search.projection import Projection
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import Searcher, TopK
from qindex.search.topk import Reach, Work

# Fewer neighbours than this would say too little about how near the nearest are.
LEAST_DEPTH = 10
_FIRST_SCAN = 0.02  # of a query's postings, times the root of the depth


class Shortlisting(NamedTuple):
    """How hard to look: the words' reach, and the cells that FAISS probes and calls it lists."""

    share: float
    caution: float
    probes: int
    by_faiss: int

    @classmethod
    def at(cls, caution: float, k: int) -> "Shortlisting":
        """Caution is the one thing calibrated: the search mends a poor start by itself."""
        depth = max(k, LEAST_DEPTH)
        return cls(_FIRST_SCAN * math.sqrt(depth), caution, 1 + depth // 16, depth)


class Canvassing(NamedTuple):
    """Search every call in this many of FAISS's cells."""

    probes: int


Effort = Shortlisting | Canvassing


@dataclass(frozen=True, eq=False)
class Sketches:
    """How calls are sketched, and the stored calls' sketches."""

    projection: Projection
    cells: IvfPq

    @classmethod
    def fit(cls, searcher: Searcher, sample: I64) -> "Sketches":
        lifted, vocabulary = searcher.lifted(searcher.space.calls), searcher.vocabulary
        frequencies = searcher.space.postings.frequencies
        projection = Projection.fit(lifted, sample, vocabulary, frequencies)
        sketched = projection.sketch(lifted, sample, projection.places(vocabulary))
        empty = cls(projection, IvfPq.fit(sketched, len(searcher)))
        return empty.with_calls(searcher, searcher.space.calls)

    def with_calls(self, searcher: Searcher, calls: Vectors) -> "Sketches":
        lifted, places = searcher.lifted(calls), self.projection.places(searcher.vocabulary)

        def encode(span: tuple[int, int]) -> tuple[U32, U8]:
            return self.cells.encode(self.projection.sketch(lifted, np.arange(*span), places))

        pieces = spans(len(calls.scales), least=1024, most=4096)
        encoded = track(in_parallel(encode, pieces), "Sketching", len(pieces))
        return Sketches(self.projection, self.cells.with_calls(encoded))


class Shortlister:
    """Approximate search over a searcher's calls."""

    def __init__(self, searcher: Searcher, sketches: Sketches) -> None:
        self.searcher, self.cells, self._projection = searcher, sketches.cells, sketches.projection
        self._places = sketches.projection.places(searcher.vocabulary)

    def search(
        self, queries: Vectors, k: int, effort: Effort, limits: RowFilter = NO_FILTER
    ) -> TopK:
        """The nearest of the shortlisted calls. `limits` may hide calls, but not filter them."""
        return self.search_counting(queries, k, effort, limits)[0]

    def search_counting(
        self, queries: Vectors, k: int, effort: Effort, limits: RowFilter
    ) -> tuple[TopK, Work]:
        lifted, depth = self.searcher.lifted(queries), max(k, LEAST_DEPTH)
        sketch = partial(self._projection.sketch, lifted, places=self._places)

        def canvass(asked: I64, heaps: I64) -> Work:
            cells = self.cells.nearest(sketch(asked), effort.probes)
            return self._districts.pursue(queries, asked, limits, cells, heaps)

        def by_faiss(size: int, asked: I64) -> I64:
            return self.cells.shortlist(sketch(asked), effort.probes, min(size, len(self.searcher)))

        if isinstance(effort, Canvassing):
            _ = self._districts  # laid out once, on all cores
            nearest, work = self.searcher.gather(len(queries.scales), depth, canvass, together=256)
        else:
            reach = Reach(float(effort.share), float(effort.caution))
            hints = partial(by_faiss, effort.by_faiss) if effort.by_faiss else None
            nearest, work = self.searcher.search(queries, depth, limits, reach, hints)
        return nearest.first(k), work

    @cached_property
    def _districts(self) -> Districts:
        return Districts(self.searcher, self.cells.cell)
