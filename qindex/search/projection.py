"""A short dense vector for each call, whose inner products follow the calls' similarity.

A call's lifted quaternions, weighted and side by side, make a long sparse vector. The sketch is
its projection on the leading singular vectors of a sample of calls.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from qindex.quaternions.quantisation import GRADE_BITS
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, U32
from qindex.runtime.kernels import add_multiple, inline, kernel, simd_inline
from qindex.runtime.threads import in_parallel, over_spans, thread_count
from qindex.text.vocabulary import Vocabulary

DIMENSIONS = 128
MOST_TERMS = 4096
POWER_ITERATIONS = 2
_TOGETHER = 4  # lines of the matrix added in one pass over a sketch


class Lifted(NamedTuple):
    """Calls in inner-product form: a row of `lifts` for each code, and a factor for each call.

    A code's lifted quaternion, times its size, is lifts[code] @ basis.
    """

    calls: Vectors
    lifts: F32
    basis: F32
    scales: F64


@dataclass(frozen=True, eq=False)
class Projection:
    """terms[i] adds its row of `lifts` times matrix[i], which includes the term's weight."""

    terms: list[str]
    matrix: F32

    @classmethod
    def fit(
        cls, lifted: Lifted, sample: I64, vocabulary: Vocabulary, frequencies: I64
    ) -> "Projection":
        """Find the leading singular vectors of a sample of rows, by subspace iteration."""
        # A term matters by the other calls that it joins one to, times what it adds to each.
        merit = vocabulary.weights**2 * np.maximum(frequencies - 1, 0)
        terms = np.argsort(-merit, kind="stable")[: min(MOST_TERMS, np.count_nonzero(merit))]
        weights = vocabulary.weights[terms, None, None].astype(np.float32)
        matrix = np.empty((len(terms), lifted.lifts.shape[1], DIMENSIONS), np.float32)
        projection = cls([vocabulary.terms[term] for term in terms], matrix)
        places = projection.places(vocabulary)

        sketches = np.random.default_rng(0).standard_normal((len(sample), DIMENSIONS), np.float32)
        for iteration in range(POWER_ITERATIONS + 1):
            if iteration:
                sketches = projection.sketch(lifted, sample, places)
            projection._gather(lifted, sample, places, sketches)
            matrix[:] = lifted.basis @ _orthonormal(lifted.basis.T @ matrix * weights) * weights
        return projection

    def places(self, vocabulary: Vocabulary) -> I64:
        """For each of the vocabulary's terms, its position in `terms`, or -1."""
        places = np.full(len(vocabulary.terms) + 1, -1)
        places[vocabulary.look_up(self.terms)[0]] = np.arange(len(self.terms))
        return places[:-1]

    def sketch(self, lifted: Lifted, rows: I64, places: I64) -> F32:
        sketches = np.zeros((len(rows), DIMENSIONS), np.float32)

        def project(start: int, stop: int) -> None:
            lines = self.matrix.reshape(-1, DIMENSIONS)
            _project(_Listing.of(lifted, rows[start:stop], places), lines, sketches[start:stop])

        over_spans(project, len(rows), 1024, 8192)
        return sketches

    def _gather(self, lifted: Lifted, rows: I64, places: I64, sketches: F32) -> None:
        """Make the matrix the transpose of `sketch`, applied to these sketches."""
        self.matrix[:], lines = 0, self.matrix.reshape(-1, DIMENSIONS)

        def gather(part: int) -> None:
            # Each thread has its own terms, so that none meets another.
            own = np.where(places % thread_parts == part, places, -1)
            _project_back(_Listing.of(lifted, rows, own), sketches, lines)

        thread_parts = thread_count()
        list(in_parallel(gather, range(thread_parts)))


def _orthonormal(matrix: F32) -> F32:
    """An orthonormal basis along the last axis, with zeros where the matrix has no rank."""
    columns = matrix.reshape(-1, DIMENSIONS).astype(np.float64)
    # BLAS's own threads would spin on, in the way of ours.
    with threadpool_limits(1):
        energies, axes = np.linalg.eigh(columns.T @ columns)
        energies[energies <= 1e-10 * energies[-1]] = np.inf
        basis: F64 = columns @ (axes / np.sqrt(energies) @ axes.T)
    return basis.astype(np.float32).reshape(matrix.shape)


class _Listing(NamedTuple):
    """Some calls, and room to list one as a sparse vector: lines of the matrix, and factors."""

    lifted: Lifted
    rows: I64
    places: I64
    lines: U32
    factors: F32

    @classmethod
    def of(cls, lifted: Lifted, rows: I64, places: I64) -> "_Listing":
        most_terms = int(lifted.calls.term_counts[rows].max(initial=0))
        room = most_terms * lifted.lifts.shape[1] + _TOGETHER
        return cls(lifted, rows, places, np.empty(room, np.uint32), np.empty(room, np.float32))


@inline
def _list(listing: _Listing, row: int) -> int:
    """List a call's coordinates that are not 0, with no branch. Returns how many there are."""
    (calls, lifts, _, scales), count = listing.lifted, np.uint64(0)
    scale, axes = np.float32(scales[row]), np.uint64(lifts.shape[1])
    for at in range(np.uint64(calls.offsets[row]), np.uint64(calls.offsets[row + 1])):
        place, code = listing.places[np.uint64(calls.entries[at] >> GRADE_BITS)], calls.codes[at]
        for axis in range(axes):
            listing.lines[count] = np.uint64(place) * axes + axis
            listing.factors[count] = lifts[code, axis] * scale
            count += np.uint64((place >= 0) & (lifts[code, axis] != 0))
    return int(np.int64(count))


@kernel
def _project(listing: _Listing, matrix: F32, sketches: F32) -> None:
    lines, factors = listing.lines, listing.factors
    for at, row in enumerate(listing.rows):
        count = _list(listing, row)
        lines[count : count + _TOGETHER] = factors[count : count + _TOGETHER] = 0
        for first in range(0, count, _TOGETHER):
            _add_four(sketches[at], matrix, lines[first:], factors[first:])


@simd_inline
def _add_four(total: F32, matrix: F32, lines: U32, factors: F32) -> None:
    a, b, c, d = matrix[lines[0]], matrix[lines[1]], matrix[lines[2]], matrix[lines[3]]
    p, q, r, s = factors[0], factors[1], factors[2], factors[3]
    for at in range(DIMENSIONS):
        total[at] += p * a[at] + q * b[at] + r * c[at] + s * d[at]


@kernel
def _project_back(listing: _Listing, sketches: F32, matrix: F32) -> None:
    """The transpose of `_project`."""
    for at, row in enumerate(listing.rows):
        for item in range(_list(listing, row)):
            add_multiple(matrix[listing.lines[item]], listing.factors[item], sketches[at])
