"""Approximate search: FAISS and the rare terms each give candidates, which are reranked exactly."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from qindex.quaternions.feature_map import sparse_basis
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, I64, U8, U32
from qindex.runtime.progress import track
from qindex.runtime.threads import in_parallel, split_range
from qindex.search.ivfpq import IvfPq
from qindex.search.list_scan import ListSearchers
from qindex.search.projection import MappedCalls, Projection
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import Searcher, TopK
from qindex.search.topk import ScanParams, Work

# With fewer neighbours than this, the margin would be estimated from too few calls.
LEAST_DEPTH = 10
_FIRST_SCAN = 0.045  # of a query's postings, times the square root of the depth


class Shortlist(NamedTuple):
    """Scan the rare terms. For a hard query, add `faiss_candidates` from `probes` IVF lists."""

    scan: ScanParams
    probes: int
    faiss_candidates: int
    faiss_for_all: bool = False  # and not only for the hard queries

    @classmethod
    def for_depth(cls, k: int, margin: float, hard_below: float) -> "Shortlist":
        """The first scan is not tuned, because the search scans more by itself if it needs to."""
        depth = max(k, LEAST_DEPTH)
        scan = ScanParams(_FIRST_SCAN * math.sqrt(depth), float(margin), float(hard_below))
        return cls(scan, 1 + depth // 16, depth)


class ListScan(NamedTuple):
    """Search the `probes` best IVF lists exhaustively."""

    probes: int


Effort = Shortlist | ListScan


@dataclass(frozen=True, eq=False)
class Sketches:
    """The projection, and the stored calls' quantised sketches."""

    projection: Projection
    ivfpq: IvfPq

    @classmethod
    def fit(cls, searcher: Searcher, sample: I64) -> "Sketches":
        """Train on some of the searcher's rows. The result holds no calls yet."""
        vocabulary, mapped = searcher.vocabulary, _mapped(searcher, searcher.vectors(sample))
        frequencies = np.append(searcher.index.postings.frequencies, 0)[searcher.index.local_terms]
        projection = Projection.fit(mapped, vocabulary, frequencies, len(searcher))
        sketches = projection.sketch(
            mapped, np.arange(len(sample)), projection.positions(vocabulary)
        )
        return cls(projection, IvfPq.fit(sketches, len(searcher)))

    def __len__(self) -> int:
        return len(self.ivfpq.lists)

    def fits(self, searcher: Searcher) -> bool:
        """Whether these sketches can be those of the searcher's calls."""
        axes = len(sparse_basis(searcher.settings.segments, searcher.index.measure)[0])
        return len(self) == len(searcher) and self.projection.matrix.shape[1] == axes

    def completed(self, searcher: Searcher) -> "Sketches":
        """These sketches, which are those of the searcher's first rows, and those of the rest."""
        first, mapped = len(self), _mapped(searcher, searcher.index.calls)
        positions = self.projection.positions(searcher.vocabulary)[searcher.term_numbers]

        def encode(span: tuple[int, int]) -> tuple[U32, U8]:
            rows = first + np.arange(*span)
            return self.ivfpq.encode(self.projection.sketch(mapped, rows, positions))

        pieces = split_range(len(searcher) - first, least=1024, most=4096)
        encoded = track(in_parallel(encode, pieces), "Sketching", len(pieces))
        return Sketches(self.projection, self.ivfpq.with_calls(encoded))


class ApproximateSearcher:
    """`read_sketches` is called when FAISS is first needed, which many queries never do."""

    def __init__(self, searcher: Searcher, read_sketches: Callable[[], Sketches]) -> None:
        self.searcher, self._read_sketches = searcher, read_sketches

    def search(
        self, queries: Vectors, k: int, effort: Effort, row_filter: RowFilter = NO_FILTER
    ) -> tuple[TopK, Work]:
        """The k nearest candidates of each query, and the work that all the queries took."""
        searcher, depth = self.searcher, max(k, LEAST_DEPTH)
        sketch = partial(self._sketch, queries)
        if isinstance(effort, ListScan):
            list_searchers = self._list_searchers

            def scan_lists(query_ids: I64, heaps: I64) -> Work:
                lists = self.ivfpq.nearest_lists(sketch(query_ids), effort.probes)
                return list_searchers.search(queries, query_ids, row_filter, lists, heaps)

            top, work = searcher.collect(len(queries.scales), depth, scan_lists, least=256)
        else:
            count = min(effort.faiss_candidates, len(searcher))

            def shortlist(query_ids: I64) -> I64:
                return self.ivfpq.search(sketch(query_ids), effort.probes, count)

            shortlister = shortlist if count else None
            top, work = searcher.search(
                queries,
                depth,
                row_filter,
                effort.scan,
                shortlister,
                shortlist_all=effort.faiss_for_all,
            )
        return top.first(k) if k < depth else top, work

    @property
    def ivfpq(self) -> IvfPq:
        return self._sketches.ivfpq

    def _sketch(self, queries: Vectors, query_ids: I64) -> F32:
        mapped = _mapped(self.searcher, queries)
        return self._sketches.projection.sketch(mapped, query_ids, self._positions)

    @cached_property
    def _sketches(self) -> Sketches:
        return self._read_sketches()

    @cached_property
    def _positions(self) -> I64:
        return self._sketches.projection.positions(self.searcher.vocabulary)

    @cached_property
    def _list_searchers(self) -> ListSearchers:
        return ListSearchers(self.searcher, self.ivfpq.lists)


def _mapped(searcher: Searcher, calls: Vectors) -> MappedCalls:
    return MappedCalls.from_vectors(calls, searcher.settings.segments, searcher.index.measure)
