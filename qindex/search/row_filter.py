"""Restrict which stored calls a query may return."""

from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U64, Bools
from qindex.runtime.kernels import inline


class RowFilter(NamedTuple):
    """The rows that queries may return. An empty array means no restriction.

    Attributes:
        allowed: a flag for each call.
        keys, excluded: query i may not find a row whose key equals excluded[i].
    """

    allowed: Bools = np.zeros(0, np.bool_)
    keys: U64 = np.zeros(0, np.uint64)
    excluded: U64 = np.zeros(0, np.uint64)

    def within(self, allowed: Bools | None) -> "RowFilter":
        """This filter, further restricted to the `allowed` rows."""
        if allowed is None:
            return self
        return self._replace(allowed=allowed & self.allowed if len(self.allowed) else allowed)

    def for_queries(self, query_ids: I64) -> "RowFilter":
        return self._replace(excluded=self.excluded[query_ids]) if len(self.keys) else self

    def for_rows(self, rows: I64 | slice) -> "RowFilter":
        allowed = self.allowed[rows] if len(self.allowed) else self.allowed
        return RowFilter(allowed, self.keys[rows] if len(self.keys) else self.keys, self.excluded)


NO_FILTER = RowFilter()


@inline
def passes(row_filter: RowFilter, query: int, row: int) -> bool:
    if len(row_filter.allowed) and not row_filter.allowed[row]:
        return False
    return not len(row_filter.keys) or bool(row_filter.keys[row] != row_filter.excluded[query])
