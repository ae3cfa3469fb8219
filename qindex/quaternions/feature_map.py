"""The inner-product form of the angle, which is what FAISS can search."""

import math
from functools import lru_cache

import numpy as np

from qindex.quaternions.distance import Measure
from qindex.quaternions.segments import SEGMENTS_OF_PART
from qindex.runtime.arrays import F32, F64
from qindex.settings import Segments

# Symmetric counts have Q0 + Q2 = Q1 + Q3, so they span only these three orthonormal axes.
_SYMMETRIC_AXES = np.array([[1, 1, 1, 1], [1, 0, -1, 0], [0, 1, 0, -1]]) / np.sqrt([[4], [2], [2]])
_UPPER = {axes: np.triu_indices(axes) for axes in (3, 4)}


def feature_map(units: F64, segments: Segments, measure: Measure) -> F32:
    """A row for each unit quaternion, such that inner products of rows follow `closeness`.

    φ(q), the distinct entries of qqᵀ, has ⟨φ(q),φ(q′)⟩ = ⟨q,q′⟩², which rises as θ falls. The
    angle decides the fraction `spread` of a shared word's score, and the rest is a constant. That
    needs no coordinate of its own, since the diagonal of qqᵀ always sums to 1.
    """
    if measure.by_inner_product:
        return units.astype(np.float32)
    if not measure.spread:
        return np.ones((len(units), 1), np.float32)
    q = units @ _SYMMETRIC_AXES.T if segments == "symmetric" else units
    axes = q.shape[1]
    rows, columns = _UPPER[axes]
    diagonal = rows == columns
    phi = q[:, rows] * q[:, columns] * np.where(diagonal, 1, math.sqrt(2))
    # Solves ⟨√s·φ + cI, √s·φ′ + cI⟩ = s⟨q,q′⟩² + 1 − s for c.
    root = math.sqrt(measure.spread)
    shift = (math.sqrt(measure.spread + axes * (1 - measure.spread)) - root) / axes
    return np.ascontiguousarray(root * phi + shift * diagonal, np.float32)


@lru_cache
def sparse_basis(segments: Segments, measure: Measure) -> tuple[F32, F64]:
    """A basis for the feature map, a vector in each row, and its inverse.

    Its first vectors are the features of a word said once, as most words are. Such a word has one
    non-zero coordinate in this basis, so sketching it adds one vector instead of six or ten.
    """
    parts = SEGMENTS_OF_PART[segments]
    once = feature_map(parts / np.linalg.norm(parts, axis=1, keepdims=True), segments, measure)
    basis = once[:0]
    for vector in (*once, *np.eye(once.shape[1], dtype=np.float32)):
        if np.linalg.matrix_rank(longer := np.vstack([basis, vector]), tol=1e-3) > len(basis):
            basis = longer
    return basis, np.linalg.inv(basis.astype(np.float64))
