"""Pick the largest of many scores without sorting them."""

from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F32, I64, LINE, aligned_floats
from qindex.runtime.kernels import inline, simd_inline

FOLDS = 32  # so many scores share a peak, and are passed over together if it is low
_LEAST = np.float32(1e-30)


class Scores(NamedTuple):
    """A score for each row, folded into FOLDS lines, and the largest in each column."""

    of_rows: F32
    peaks: F32


def make_scores(rows: int) -> Scores:
    # An odd number of cache lines, or a column's scores would share a cache set.
    width = LINE * (rows // (FOLDS * LINE) + 1 | 1)
    return Scores(aligned_floats(width * FOLDS), aligned_floats(width))


@simd_inline
def cutoff(scores: F32, costs: F32 | None, budget: float) -> np.float32:
    """The highest score such that those from it up cost at least `budget`, or 0 if none does.

    Without `costs`, each costs 1. Scores are not negative, so their bits sort as they do, and
    this bisects on the bits: a few passes that the processor can do eight scores at a time.
    """
    bits = scores.view(np.int32)
    low, high = np.int32(0), np.int32(0x7F800000)
    while high - low > 1 << 16:  # to one part in 128
        middle = np.int32(low + (high - low) // 2)
        spent = np.float32(0)
        for at in range(len(bits)):
            cost = np.float32(1) if costs is None else costs[at]
            spent += cost if bits[at] >= middle else np.float32(0)
        if spent < budget:
            high = middle
        else:
            low = middle
            if spent == budget:
                break
    return np.int32(low).view(np.float32)


@simd_inline
def count_from(scores: F32, floor: float | np.float32) -> int:
    least, count = max(np.float32(floor), _LEAST), np.int32(0)
    for at in range(len(scores)):
        count = np.int32(count + (scores[at] >= least))
    return int(count)


@inline
def collect(scores: Scores, floor: float | np.float32, rows: I64) -> int:
    """Write out the rows whose score is positive and at least `floor`. Returns how many."""
    least, count = max(np.float32(floor), _LEAST), 0
    for column in range(len(scores.peaks)):
        if scores.peaks[column] >= least:
            for fold in range(FOLDS):
                row = np.uint64(fold * len(scores.peaks) + column)
                rows[np.uint64(count)] = row
                count += scores.of_rows[row] >= least
    return count


@inline
def replace_least(heap: I64, key: int) -> None:
    """Put `key` in place of the root of a binary min-heap."""
    at = 0
    while at < len(heap) // 2:
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key
