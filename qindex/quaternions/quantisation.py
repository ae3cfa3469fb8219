"""A byte for each quaternion, so that the angle between two is a table look-up.

The quaternions of words said only a few times are nearly all that calls hold, and each gets a
grade of its own. The rest share grades by size; for them the tables give only a ceiling.
"""

from dataclasses import dataclass

import numpy as np

from qindex.quaternions.counts import Quaternions
from qindex.quaternions.distance import Measure, closeness
from qindex.runtime.arrays import F32, F64, I64, U32
from qindex.runtime.kernels import kernel

GRADE_BITS = 8
GRADES = 1 << GRADE_BITS
OWN_GRADES = 208  # symmetric segments have 203 quaternions of up to seven words

# Added to every ceiling, so that sharing a word at angle π still differs from sharing none.
_TRACE = 1e-6
_FEW = 16
_LEAST_SHARED_NORM, _GRADES_PER_DOUBLING = 5, 7


@dataclass(frozen=True, eq=False)
class Quantiser:
    """Tables with a row for the query's grade and a column for the stored call's.

    `closeness` is exact where both grades are their own. `ceilings` is never below the stored
    quaternion's size times the closeness.
    """

    keys: I64
    closeness: F64
    ceilings: F32

    @classmethod
    def of(cls, stored: Quaternions, sizes: F64, measure: Measure) -> "Quantiser":
        keys = _keys(stored.patterns)
        own = np.argsort(keys)[: min(OWN_GRADES, np.count_nonzero(stored.occurrences < _FEW))]
        table = np.ones((GRADES, GRADES))
        _tabulate(measure, stored.units[own], table)
        grades = cls(np.append(keys[own], -1), table, np.empty((GRADES, GRADES), np.float32))
        largest = np.zeros(GRADES)
        np.maximum.at(largest, grades.grade(stored), sizes)
        grades.ceilings[:] = table * largest + _TRACE
        return grades

    def grade(self, quaternions: Quaternions) -> U32:
        """The grade of each of their codes."""
        keys = _keys(quaternions.patterns)
        own = np.searchsorted(self.keys[:-1], keys)
        by_size = _GRADES_PER_DOUBLING * np.log2(quaternions.norms / _LEAST_SHARED_NORM)
        shared = np.clip(OWN_GRADES + by_size, OWN_GRADES, GRADES - 1)
        return np.where(self.keys[own] == keys, own, shared).astype(np.uint32)


def _keys(patterns: I64) -> I64:
    """Numbers that sort patterns by their occurrences, and tell apart those with few."""
    keys: I64 = patterns @ _PLACE_VALUES
    return keys


_PLACE_VALUES = _FEW ** np.arange(5)


@kernel
def _tabulate(measure: Measure, units: F64, table: F64) -> None:
    for row in range(len(units)):
        for column in range(row + 1):
            table[row, column] = table[column, row] = closeness(measure, units[row], units[column])
