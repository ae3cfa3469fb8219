"""Select the largest of many scores without sorting them."""

from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import CACHE_LINE, F32, I64
from qindex.runtime.kernels import inline, simd_inline

BLOCK_SIZE = 32
_SMALLEST = np.float32(1e-30)


class Scores(NamedTuple):
    """Row i scores values[i] × scales[i]. Blocks whose maximum is low can be skipped.

    Block b holds the rows b, b + n, b + 2n and so on, where n is the number of blocks. That stride
    lets SIMD compute many maxima at once.
    """

    values: F32
    scales: F32
    block_max: F32


def padded_size(rows: int) -> int:
    """The length of `Scores.values`."""
    # The stride is an odd number of cache lines, so a block's scores use different cache sets.
    return BLOCK_SIZE * CACHE_LINE * (rows // (BLOCK_SIZE * CACHE_LINE) + 1 | 1)


@inline
def score_of(scores: Scores, row: int | np.uint64) -> np.float32:
    return np.float32(scores.values[row] * scores.scales[row])


@simd_inline
def update_block_max(scores: Scores) -> None:
    # Scores are not negative, so their bits sort as they do, and an integer maximum is faster.
    block_max, n = scores.block_max.view(np.int32), np.uint64(len(scores.block_max))
    block_max[:] = 0
    for member in range(0, BLOCK_SIZE, 2):
        first = np.uint64(member) * n
        for block in range(n):
            one = np.float32(score_of(scores, first + block)).view(np.int32)
            other = np.float32(score_of(scores, first + n + block)).view(np.int32)
            block_max[block] = max(block_max[block], one, other)


@simd_inline
def cutoff(scores: F32, costs: F32 | None, budget: float) -> np.float32:
    """The highest value such that the scores at or above it cost at least `budget`, or else 0.

    Without `costs`, each score costs 1. Scores are not negative, so their bits sort as they do.
    This bisects on the bits, in a few passes that use SIMD.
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
def count_at_least(scores: F32, threshold: float | np.float32) -> int:
    least, count = max(np.float32(threshold), _SMALLEST), np.int32(0)
    for at in range(len(scores)):
        count = np.int32(count + (scores[at] >= least))
    return int(count)


@inline
def collect(scores: Scores, threshold: float | np.float32, rows: I64) -> int:
    """List the rows whose score is positive and at least `threshold`. Returns how many."""
    least, count = max(np.float32(threshold), _SMALLEST), 0
    for block in range(len(scores.block_max)):
        if scores.block_max[block] >= least:
            for member in range(BLOCK_SIZE):
                row = np.uint64(member * len(scores.block_max) + block)
                rows[np.uint64(count)] = row
                count += 1 if score_of(scores, row) >= least else 0
    return count


@inline
def replace_smallest(heap: I64, key: int) -> None:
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
