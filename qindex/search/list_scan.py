"""Exhaustive search of the IVF lists that FAISS picks. Each list has its own inverted index.

A small vocabulary has no rare terms to shortlist by, and in a large index its calls are too alike
for a sketch to rank them. But a query's neighbours do lie in a few of the lists.
"""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import I64, U32, group_rows
from qindex.runtime.threads import in_parallel
from qindex.search.inverted_index import VERIFIED, InvertedIndex, Postings, padded_scales
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import Searcher
from qindex.search.topk import EXACT, Request, Scratch, Work, search_topk


class _List(NamedTuple):
    rows: I64
    inverted: InvertedIndex


class ListSearchers:
    """An in-memory inverted index for each IVF list, holding only terms of non-zero weight."""

    def __init__(self, searcher: Searcher, list_of_row: U32) -> None:
        whole, self._calls = searcher.index, len(searcher)
        kept = whole.weights > 0
        local_terms = np.where(kept, np.cumsum(kept) - 1, -1)
        numbers = np.append(local_terms, -1)[searcher.term_numbers]

        def invert(rows: I64) -> _List | None:
            if not len(rows):
                return None
            searcher.verify_rows(rows)
            calls = whole.calls.take(rows, numbers)
            # The ranks stay those of the whole shard, so that one heap serves every list.
            inverted = whole._replace(
                local_terms=local_terms,
                calls=calls,
                scales=padded_scales(calls),
                postings=Postings.invert(calls.forward, int(kept.sum()), searcher.settings),
                ranks=whole.ranks[rows],
                row_states=np.full_like(whole.row_states, VERIFIED),
            )
            return _List(rows, inverted)

        inverted = enumerate(in_parallel(invert, group_rows(list_of_row)))
        self._lists = {number: each for number, each in inverted if each}

    def search(
        self, queries: Vectors, query_ids: I64, row_filter: RowFilter, lists: I64, heaps: I64
    ) -> Work:
        """Fill the heap of each of these queries from its row of `lists`."""
        works = []
        for number in self._lists.keys() & set(lists.ravel().tolist()):
            rows, inverted = self._lists[number]
            probing = query_ids[(lists == number).any(axis=1)]
            nothing = np.empty((len(probing), 0), np.int64)
            request = Request(queries, probing, row_filter.for_rows(rows), EXACT, nothing, heaps)
            work, _ = search_topk(inverted, request, Scratch.for_index(inverted))
            works.append(work._replace(passes=work.passes * len(rows) / self._calls))
        return Work.total(works)
