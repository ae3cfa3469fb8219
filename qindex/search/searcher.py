"""Search one set of calls through its inverted index."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from qindex.quaternions.distance import Measure, distance_of
from qindex.quaternions.quantisation import closeness_table, upper_bound_table
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, Bools
from qindex.runtime.threads import in_parallel, split_range
from qindex.search.inverted_index import (
    ROW_GROUP_BITS,
    VERIFIED,
    InvertedIndex,
    Postings,
    padded_scales,
)
from qindex.search.rerank import EMPTY
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.topk import EXACT, Request, ScanParams, Scratch, Work, drain_heaps, search_topk
from qindex.settings import Settings
from qindex.text.vocabulary import Vocabulary

# Takes query ids, and gives a row of candidates for each.
Shortlister = Callable[[I64], I64]
# Takes query ids and the heaps of the whole batch, and fills the heaps of those queries.
HeapFiller = Callable[[I64, I64], Work]


class TopK(NamedTuple):
    """A row for each query, nearest first. A short row is padded with -1, at similarity 0."""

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
    """Exact search, and the shared part of approximate search. Threads may share one.

    Args:
        calls, postings: in the calls' own term numbering.
        term_numbers: for each of those terms, its number in the vocabulary, or -1.
        order: the rows in the order of their ids, which breaks ties.
    """

    def __init__(
        self,
        calls: Vectors,
        postings: Postings,
        term_numbers: I64,
        order: I64,
        vocabulary: Vocabulary,
        settings: Settings,
    ) -> None:
        self.term_numbers, self.vocabulary, self.settings = term_numbers, vocabulary, settings
        self._order, self._idle_scratch = order, list[Scratch]()
        measure = Measure.of(settings, vocabulary.size)
        closeness = closeness_table(settings.segments, measure.spread, measure.by_inner_product)
        # Terms numbered -1 are written to an extra last item, which is then dropped.
        local_terms = np.full(len(vocabulary.terms) + 1, -1)
        local_terms[term_numbers] = np.arange(len(term_numbers))
        ranks = np.zeros(len(order), np.uint32)
        ranks[order] = np.arange(len(order), dtype=np.uint32)
        self.index = InvertedIndex(
            measure,
            vocabulary.weights,
            local_terms[:-1],
            closeness,
            upper_bound_table(closeness, calls.forward.codebook.norms, calls.sizes),
            calls,
            padded_scales(calls),
            postings,
            ranks,
            row_states=np.full((len(order) >> ROW_GROUP_BITS) + 1, VERIFIED, np.uint8),
        )

    @classmethod
    def in_memory(
        cls, calls: Vectors, order: I64, vocabulary: Vocabulary, settings: Settings
    ) -> Self:
        """Invert calls that are in the vocabulary's numbering."""
        terms = len(vocabulary.terms)
        postings = Postings.invert(calls.forward, terms, settings)
        return cls(calls, postings, np.arange(terms), order, vocabulary, settings)

    def __len__(self) -> int:
        return len(self._order)

    def vectors(self, rows: I64) -> Vectors:
        """Some of the calls, in the vocabulary's numbering."""
        self.verify_rows(rows)
        return self.index.calls.take(rows, self.term_numbers)

    def verify_rows(self, rows: I64) -> None:
        """Make these rows safe to read. Calls that were built in memory need nothing."""

    def exact(self, queries: Vectors, k: int, row_filter: RowFilter = NO_FILTER) -> TopK:
        return self.search(queries, k, row_filter, EXACT)[0]

    def search(
        self,
        queries: Vectors,
        k: int,
        row_filter: RowFilter,
        params: ScanParams,
        shortlister: Shortlister | None = None,
        *,
        shortlist_all: bool = False,
    ) -> tuple[TopK, Work]:
        """The k nearest calls of each query, and the work that all the queries took.

        `shortlister` gives further candidates for the queries that turn out to be hard, which are
        then searched again. With `shortlist_all`, it gives them for every query from the start.
        """

        def fill(query_ids: I64, heaps: I64) -> Work:
            request = Request(
                queries,
                query_ids,
                row_filter,
                params,
                np.empty((len(query_ids), 0), np.int64),
                heaps,
            )
            if shortlist_all and shortlister:
                return self.run(request._replace(shortlists=shortlister(query_ids)))[0]
            work, is_hard = self.run(request)
            if not (work.hard and shortlister):
                return work
            hard = query_ids[is_hard]
            before, heaps[hard] = heaps[hard], EMPTY
            again, _ = self.run(request._replace(query_ids=hard, shortlists=shortlister(hard)))
            pairs = zip(heaps[hard].tolist(), before.tolist(), strict=True)
            gained = sum(len({*new} - {*old, EMPTY}) for new, old in pairs)
            return Work.total([work, again])._replace(hard=len(hard), from_faiss=gained)

        return self.collect(len(queries.scales), k, fill, least=8)

    def run(self, request: Request) -> tuple[Work, Bools]:
        """`search_topk` on this thread."""
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = Scratch.for_index(self.index)
        outcome = search_topk(self.index, request, scratch)
        self._idle_scratch.append(scratch)
        return outcome

    def collect(self, count: int, k: int, fill: HeapFiller, least: int) -> tuple[TopK, Work]:
        """Fill a heap for each of `count` queries, with at least `least` queries to a thread."""
        heaps = np.empty((count, min(k, len(self._order))), np.int64)
        heaps.fill(EMPTY)
        if count <= least:
            work = fill(np.arange(count), heaps)
        else:
            pieces = split_range(count, least, most=1024)
            done = in_parallel(lambda span: fill(np.arange(*span), heaps), pieces)
            work = Work.total(done)
        top = TopK(np.empty(heaps.shape, np.int64), np.empty(heaps.shape))
        drain_heaps(heaps, self._order, *top)
        return top, work
