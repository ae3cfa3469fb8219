"""Search only the cells that FAISS picks, each through postings of its own.

A small vocabulary has no rare words to shortlist by, and in a large index its calls are too alike
for a sketch to rank. But a query's neighbours do lie in a few of the cells.
"""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.quantisation import GRADE_BITS, GRADES
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import I64, U32, offsets_of
from qindex.runtime.threads import in_parallel
from qindex.search.inverted_index import InvertedIndex, invert
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import Searcher
from qindex.search.topk import EVERY_TERM, Work, pursue


class _District(NamedTuple):
    rows: I64
    space: InvertedIndex


class Districts:
    """A second copy of a searcher's calls, cell by cell, with only the vocabulary's terms."""

    def __init__(self, searcher: Searcher, cell_of_row: U32) -> None:
        whole, kept = searcher.space, searcher.space.weights > 0
        self._numbers = (np.cumsum(kept) - 1).astype(np.uint32)
        self._cell_of_row, weights = cell_of_row, whole.weights[kept]

        def lay_out(cell: int) -> tuple[int, _District]:
            rows = np.flatnonzero(cell_of_row == cell)
            calls = self._renumbered(whole.calls.take(rows))
            # Ranks stay those of the whole, so that one heap serves every district.
            space = invert(calls, weights, searcher.grades, whole.measure, whole.ranks[rows])
            return cell, _District(rows, space)

        cells = np.flatnonzero(np.bincount(cell_of_row)).tolist()
        self._districts = dict(in_parallel(lay_out, cells))

    def pursue(
        self, queries: Vectors, asked: I64, limits: RowFilter, cells: I64, heaps: I64
    ) -> Work:
        """Fill the heap of each query that is `asked`, from its line of `cells`."""
        queries, limits = self._renumbered(queries.take(asked)), limits.of_queries(asked)
        own_heaps, work = heaps[asked], np.zeros(3)
        for cell in self._districts.keys() & set(cells.ravel().tolist()):
            rows, space = self._districts[cell]
            visitors = np.flatnonzero((cells == cell).any(axis=1))
            no_hints = np.empty((len(visitors), 0), np.int64)
            within = self._limits_in(cell, limits)
            done = pursue(space, queries, visitors, within, EVERY_TERM, no_hints, own_heaps)
            work += done._replace(passes=done.passes * len(rows) / len(self._cell_of_row))
        heaps[asked] = own_heaps
        return Work(*work.tolist())

    def _renumbered(self, calls: Vectors) -> Vectors:
        terms = self._numbers[calls.entries >> GRADE_BITS]
        return calls._replace(entries=terms << GRADE_BITS | calls.entries % GRADES)

    def _limits_in(self, cell: int, limits: RowFilter) -> RowFilter:
        inside = self._cell_of_row[limits.hidden] == cell
        return RowFilter(
            excluded_offsets=offsets_of(inside)[limits.excluded_offsets],
            hidden=np.searchsorted(self._districts[cell].rows, limits.hidden[inside]),
        )
