"""Quantise each quaternion to one byte, its level, so that most angles are table look-ups.

Nearly every word is said only a few times in a call. Each such small quaternion has a level of its
own, and for two of them the table is exact. Larger quaternions share the remaining levels by norm.
For those the table gives only an upper bound.
"""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from qindex.quaternions.counts import Codebook
from qindex.quaternions.distance import Measure, closeness
from qindex.quaternions.segments import SEGMENTS_OF_PART
from qindex.runtime.arrays import F32, F64, I64, U32
from qindex.runtime.kernels import kernel
from qindex.settings import Segments

LEVEL_BITS = 8
LEVELS = 1 << LEVEL_BITS
EXACT_LEVELS = 208  # symmetric segments have 203 quaternions of up to seven words

_MOST_WORDS = 8  # enough to fill the exact levels under any segments
_PLACE_VALUES = 16 ** np.arange(5)
_SMALLEST_SHARED_NORM, _LEVELS_PER_DOUBLING = 5, 7
# Added to every upper bound, so that a call which shares a word only at angle π is still found.
_EPSILON = 1e-6


@cache
def small_quaternions(segments: Segments) -> Codebook:
    """The quaternion of each exact level, from the fewest words to the most."""
    return Codebook.from_counts(_small_counts(segments))


def levels_of(codebook: Codebook, segments: Segments) -> U32:
    """The level of each quaternion."""
    small, keys = _small_keys(segments), codebook.counts() @ _PLACE_VALUES
    exact = np.searchsorted(small[:-1], keys)
    return np.where(small[exact] == keys, exact, _shared_levels(codebook.norms)).astype(np.uint32)


@cache
def closeness_table(segments: Segments, spread: float, by_inner_product: bool) -> F64:
    """The closeness of each pair of levels. It is 1 where either level is shared."""
    table = np.ones((LEVELS, LEVELS))
    _tabulate(Measure(0, spread, by_inner_product, 1), small_quaternions(segments).units, table)
    return table


def upper_bound_table(table: F64, norms: F64, sizes: F64) -> F32:
    """For each query level and stored level, an upper bound on closeness × stored size.

    `norms` and `sizes` are those of a codebook that starts with the small quaternions.
    """
    largest = np.zeros(LEVELS)
    largest[:EXACT_LEVELS] = sizes[:EXACT_LEVELS]
    np.maximum.at(largest, _shared_levels(norms[EXACT_LEVELS:]), sizes[EXACT_LEVELS:])
    return (table * largest + _EPSILON).astype(np.float32)


def _shared_levels(norms: F64) -> I64:
    levels: F64 = EXACT_LEVELS + _LEVELS_PER_DOUBLING * np.log2(norms / _SMALLEST_SHARED_NORM)
    return np.minimum(np.maximum(levels, EXACT_LEVELS), LEVELS - 1).astype(np.int64)


@cache
def _small_counts(segments: Segments) -> I64:
    one_word = [(*part, 1) for part in SEGMENTS_OF_PART[segments].tolist()]
    sums = {
        tuple(map(sum, zip(*words, strict=True)))
        for count in range(1, _MOST_WORDS + 1)
        for words in combinations_with_replacement(one_word, count)
    }
    return np.array(sorted(sums, key=lambda counts: counts[::-1])[:EXACT_LEVELS])


@cache
def _small_keys(segments: Segments) -> I64:
    """The small quaternions as ascending numbers, then a sentinel that matches nothing."""
    return np.append(_small_counts(segments) @ _PLACE_VALUES, -1)


@kernel
def _tabulate(measure: Measure, units: F64, table: F64) -> None:
    for row in range(len(units)):
        for column in range(row + 1):
            table[row, column] = table[column, row] = closeness(measure, units[row], units[column])
