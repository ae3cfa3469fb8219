"""Add the dense rows of a query's frequent terms, in 16-bit integer SIMD.

A 16-bit lane of a row holds four calls, in nibbles n0 to n3. Masking each nibble out would double
the work, so the lane is only shifted: lane >> 4m equals n_m + 16 × (lane >> 4(m + 1)). Weighted
sums of the four shifts are kept modulo 2¹⁶, and each nibble's sum is recovered from two of them at
the end. The integer weights are scaled so that a nibble's sum fits 16 bits.
"""

import math
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F32, I64, U16
from qindex.runtime.kernels import inline, simd_inline
from qindex.search.inverted_index import CALLS_PER_LANE, LANES_PER_GROUP, LARGEST_NIBBLE, Postings

_TILE = 2048  # lanes at a time, so that their sums stay in the L1 cache
_ROWS_PER_PASS = 4
_WEIGHT_TOTAL = 0xFFFF // LARGEST_NIBBLE
_MOST_ROWS = 256  # rows that share one scale; more would make the integer weights too coarse


class DenseTerms(NamedTuple):
    """Scratch space: the dense rows to add, their weights, and the sums of one tile."""

    rows: I64
    weights: F32
    integer_weights: U16
    shifted_sums: U16

    @classmethod
    def for_postings(cls, postings: Postings) -> "DenseTerms":
        size = len(postings.dense) + _ROWS_PER_PASS
        return cls(
            np.zeros(size, np.int64),
            np.zeros(size, np.float32),
            np.zeros(_MOST_ROWS + _ROWS_PER_PASS, np.uint16),
            np.zeros(CALLS_PER_LANE * _TILE, np.uint16),
        )


@inline
def add_dense(dense: U16, terms: DenseTerms, count: int, sums: F32, overwrite: bool) -> None:
    """Add the first `count` of the terms to `sums`. Weights are rounded up, to keep the bound.

    With `overwrite`, the sums count as 0 beforehand. That saves a pass to clear them.
    """
    for first in range(0, count, _MOST_ROWS):
        size = min(count - first, _MOST_ROWS)
        unit = _quantise(terms.weights[first : first + size], terms.integer_weights)
        kept = np.float32(first > 0 or not overwrite)
        for start in range(0, dense.shape[1], _TILE):
            stop = min(start + _TILE, dense.shape[1])
            for at in range(0, size, _ROWS_PER_PASS):
                rows, weights = terms.rows[first + at :], terms.integer_weights[at:]
                _add_four(dense, rows, weights, slice(start, stop), terms.shifted_sums)
            tile = sums[CALLS_PER_LANE * start : CALLS_PER_LANE * stop]
            _unpack(terms.shifted_sums, unit, kept, tile)


@inline
def _quantise(weights: F32, integers: U16) -> np.float32:
    """Round the weights up to `integers`, padded with zeros. Returns the quantisation step."""
    total = 1e-30
    for weight in weights:
        total += weight
    unit = total / (_WEIGHT_TOTAL - len(weights) - 1)
    for at, weight in enumerate(weights):
        integers[at] = math.ceil(weight / unit)
    integers[len(weights) : len(weights) + _ROWS_PER_PASS] = 0
    return np.float32(unit)


@simd_inline
def _add_four(dense: U16, rows: I64, weights: U16, lanes: slice, sums: U16) -> None:
    a, b, c, d = (
        dense[rows[0]][lanes],
        dense[rows[1]][lanes],
        dense[rows[2]][lanes],
        dense[rows[3]][lanes],
    )
    p, q, r, s = weights[0], weights[1], weights[2], weights[3]
    for lane in range(min(len(a), _TILE)):
        w, x, y, z = a[lane], b[lane], c[lane], d[lane]
        sums[lane] += p * w + q * x + r * y + s * z
        sums[_TILE + lane] += p * (w >> 4) + q * (x >> 4) + r * (y >> 4) + s * (z >> 4)
        sums[2 * _TILE + lane] += p * (w >> 8) + q * (x >> 8) + r * (y >> 8) + s * (z >> 8)
        sums[3 * _TILE + lane] += p * (w >> 12) + q * (x >> 12) + r * (y >> 12) + s * (z >> 12)


@simd_inline
def _unpack(shifted: U16, unit: np.float32, kept: np.float32, sums: F32) -> None:
    """Set one tile's sums to `kept` times themselves plus its nibble sums, and zero the tile."""
    lanes, n = len(sums) // CALLS_PER_LANE, LANES_PER_GROUP
    for first in range(0, lanes, n):
        own, out = shifted[first:], sums[CALLS_PER_LANE * first :]
        for lane in range(n):
            s0, s1 = own[lane], own[_TILE + lane]
            s2, s3 = own[2 * _TILE + lane], own[3 * _TILE + lane]
            out[lane] = kept * out[lane] + unit * _nibble_sum(s0, s1)
            out[n + lane] = kept * out[n + lane] + unit * _nibble_sum(s1, s2)
            out[2 * n + lane] = kept * out[2 * n + lane] + unit * _nibble_sum(s2, s3)
            out[3 * n + lane] = kept * out[3 * n + lane] + unit * np.float32(s3)
    for nibble in range(CALLS_PER_LANE):
        used = shifted[nibble * _TILE :][:lanes]
        for lane in range(len(used)):
            used[lane] = 0


@inline
def _nibble_sum(shifted_sum: np.uint16, next_shifted_sum: np.uint16) -> np.float32:
    return np.float32(np.uint16(shifted_sum - 16 * next_shifted_sum))
