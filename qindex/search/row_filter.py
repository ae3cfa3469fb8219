"""Which calls a query may find."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, Bools, offsets_of


class RowFilter(NamedTuple):
    """Which calls a query may find.

    `allowed` has a flag for each call, or is empty to allow all. Query i may also not find
    hidden[excluded_offsets[i]:excluded_offsets[i + 1]]; empty offsets hide nothing.
    """

    allowed: Bools = np.zeros(0, np.bool_)
    excluded_offsets: I64 = np.zeros(0, np.int64)
    hidden: I64 = np.zeros(0, np.int64)

    def within(self, allowed: Bools) -> "RowFilter":
        return self._replace(allowed=allowed & self.allowed if len(self.allowed) else allowed)

    def of_queries(self, queries: I64) -> "RowFilter":
        """The limits of some of the queries."""
        if not len(self.excluded_offsets):
            return self
        each = np.split(self.hidden, self.excluded_offsets[1:-1])
        return self.hiding([each[query] for query in queries])

    def hiding(self, hidden: Sequence[I64]) -> "RowFilter":
        """These limits, with some rows hidden from each query."""
        offsets = offsets_of([len(rows) for rows in hidden])
        return RowFilter(self.allowed, offsets, np.concatenate([self.hidden[:0], *hidden]))


NO_FILTER = RowFilter()
