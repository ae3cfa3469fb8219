"""Sketches: short dense vectors whose inner products approximate the calls' similarity.

The feature maps of a call's weighted quaternions, concatenated, make a long sparse vector. Its
sketch is its projection on the leading singular vectors of a sample of calls.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from qindex.quaternions.distance import AGREE, UNION, Measure
from qindex.quaternions.feature_map import feature_map, sparse_basis
from qindex.quaternions.forward import code_at, span_of, term_of
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, U32
from qindex.runtime.kernels import add_multiple, inline, kernel, simd_inline
from qindex.runtime.threads import in_parallel, over_ranges, thread_count
from qindex.settings import Segments
from qindex.text.vocabulary import Vocabulary

DIMENSIONS = 128
_MOST_TERMS = 4096
# A term takes more bytes in the matrix than a call does in the index, so few calls get few terms.
_CALLS_PER_TERM, _FEWEST_TERMS = 4, 32
_POWER_ITERATIONS = 2
_ROWS_PER_PASS = 4


class MappedCalls(NamedTuple):
    """Calls in inner-product form.

    The feature map of code c, times its size, is coordinates[c] @ basis. Each call is also
    multiplied by its item of `scales`.
    """

    calls: Vectors
    coordinates: F32
    basis: F32
    scales: F64

    @classmethod
    def from_vectors(cls, calls: Vectors, segments: Segments, measure: Measure) -> "MappedCalls":
        basis, inverse = sparse_basis(segments, measure)
        mapped = feature_map(calls.forward.codebook.units, segments, measure)
        coordinates = (mapped @ inverse).round(5) * calls.sizes[:, None]
        scales = calls.scales
        if measure.normalisation in (UNION, AGREE):
            # Both penalise a long call, much as a cosine does.
            scales = 1 / np.sqrt(np.maximum(calls.term_counts, 1), dtype=np.float64)
        return cls(calls, coordinates.astype(np.float32), basis, scales)


@dataclass(frozen=True, eq=False)
class Projection:
    """terms[i] adds its coordinates @ matrix[i] to a sketch. That includes the term's weight."""

    terms: list[str]
    matrix: F32

    @classmethod
    def fit(
        cls, sample: MappedCalls, vocabulary: Vocabulary, frequencies: I64, calls: int
    ) -> "Projection":
        """Find the leading singular vectors of a sample of `calls` calls, by subspace iteration.

        The sample and the document frequencies are in the vocabulary's numbering.
        """
        # Rank terms by weight² × (df − 1), their total part in the similarities among the calls.
        importance = vocabulary.weights**2 * np.maximum(frequencies - 1, 0)
        most = min(_MOST_TERMS, max(calls // _CALLS_PER_TERM, _FEWEST_TERMS))
        terms = np.argsort(-importance, kind="stable")[: min(most, np.count_nonzero(importance))]
        weights = vocabulary.weights[terms, None, None].astype(np.float32)
        matrix = np.empty((len(terms), sample.coordinates.shape[1], DIMENSIONS), np.float32)
        projection = cls([vocabulary.terms[term] for term in terms], matrix)
        positions, rows = projection.positions(vocabulary), np.arange(len(sample.scales))

        sketches = np.random.default_rng(0).standard_normal((len(rows), DIMENSIONS), np.float32)
        for iteration in range(_POWER_ITERATIONS + 1):
            if iteration:
                sketches = projection.sketch(sample, rows, positions)
            projection._multiply_transposed(sample, rows, positions, sketches)
            matrix[:] = sample.basis @ _orthonormal(sample.basis.T @ matrix * weights) * weights
        matrix[:] = matrix.astype(np.float16)  # as it is stored
        return projection

    def positions(self, vocabulary: Vocabulary) -> I64:
        """Each vocabulary term's position in `terms`, or -1.

        A final -1 serves the term number -1.
        """
        positions = np.full(len(vocabulary.terms) + 1, -1)
        positions[vocabulary.look_up(self.terms)[0]] = np.arange(len(self.terms))
        positions[-1] = -1
        return positions

    def sketch(self, mapped: MappedCalls, rows: I64, positions: I64) -> F32:
        """`positions` is indexed by the term numbers that the calls have."""
        sketches = np.zeros((len(rows), DIMENSIONS), np.float32)
        matrix = self.matrix.reshape(-1, DIMENSIONS)

        def project(start: int, stop: int) -> None:
            calls = _SparseRows.of(mapped, rows[start:stop], positions, len(matrix))
            _project(calls, matrix, sketches[start:stop])

        over_ranges(project, len(rows), least=1024, most=8192)
        return sketches

    def is_valid(self) -> bool:
        return len(self.matrix) == len(self.terms) and self.matrix.shape[2] == DIMENSIONS

    def _multiply_transposed(
        self, mapped: MappedCalls, rows: I64, positions: I64, sketches: F32
    ) -> None:
        """Set the matrix to (the calls' sparse vectors)ᵀ @ sketches."""
        self.matrix[:], matrix, threads = 0, self.matrix.reshape(-1, DIMENSIONS), thread_count()

        def add_terms(thread: int) -> None:
            # Each thread has its own terms, so no two write to the same row.
            own = np.where(positions % threads == thread, positions, -1)
            _project_transposed(_SparseRows.of(mapped, rows, own, len(matrix)), sketches, matrix)

        list(in_parallel(add_terms, range(threads)))


def _orthonormal(matrix: F32) -> F32:
    """An orthonormal basis along the last axis, with zeros in the matrix's null space."""
    columns = matrix.reshape(-1, DIMENSIONS).astype(np.float64)
    # Idle BLAS threads keep spinning, which would slow down our own.
    with threadpool_limits(1):
        energies, axes = np.linalg.eigh(columns.T @ columns)
        energies[energies <= 1e-10 * energies[-1]] = np.inf
        basis: F64 = columns @ (axes / np.sqrt(energies) @ axes.T)
    return basis.astype(np.float32).reshape(matrix.shape)


class _SparseRows(NamedTuple):
    """Some calls, and buffers for one call's sparse vector: its indices and its values."""

    mapped: MappedCalls
    rows: I64
    positions: I64
    indices: U32
    values: F32

    @classmethod
    def of(cls, mapped: MappedCalls, rows: I64, positions: I64, width: int) -> "_SparseRows":
        size = width + _ROWS_PER_PASS
        return cls(mapped, rows, positions, np.empty(size, np.uint32), np.empty(size, np.float32))


@inline
def _list_nonzeros(sparse: _SparseRows, row: int) -> int:
    """Fill the buffers with a call's non-zero coordinates, without a branch. Returns how many."""
    (calls, coordinates, _, scales), count = sparse.mapped, np.uint64(0)
    scale, axes = np.float32(scales[row]), np.uint64(coordinates.shape[1])
    most = np.uint64(len(sparse.indices) - _ROWS_PER_PASS)
    for at in range(*span_of(calls.forward, row)):
        position = sparse.positions[term_of(calls.forward.entries[at])]
        code = code_at(calls.forward, row, at)
        for axis in range(axes):
            sparse.indices[count] = np.uint64(position) * axes + axis
            sparse.values[count] = coordinates[code, axis] * scale
            count += np.uint64((position >= 0) & (coordinates[code, axis] != 0) & (count < most))
    return int(np.int64(count))


@kernel
def _project(sparse: _SparseRows, matrix: F32, sketches: F32) -> None:
    indices, values = sparse.indices, sparse.values
    for at, row in enumerate(sparse.rows):
        count = _list_nonzeros(sparse, row)
        indices[count : count + _ROWS_PER_PASS] = values[count : count + _ROWS_PER_PASS] = 0
        for first in range(0, count, _ROWS_PER_PASS):
            _add_four(sketches[at], matrix, indices[first:], values[first:])


@simd_inline
def _add_four(total: F32, matrix: F32, indices: U32, values: F32) -> None:
    a, b, c, d = matrix[indices[0]], matrix[indices[1]], matrix[indices[2]], matrix[indices[3]]
    p, q, r, s = values[0], values[1], values[2], values[3]
    for at in range(DIMENSIONS):
        total[at] += p * a[at] + q * b[at] + r * c[at] + s * d[at]


@kernel
def _project_transposed(sparse: _SparseRows, sketches: F32, matrix: F32) -> None:
    for at, row in enumerate(sparse.rows):
        for item in range(_list_nonzeros(sparse, row)):
            add_multiple(matrix[sparse.indices[item]], sparse.values[item], sketches[at])
