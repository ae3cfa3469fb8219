"""Calls with term weights: the form in which queries and stored calls are compared."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qindex.quaternions.counts import Quaternions
from qindex.quaternions.distance import is_normalised, sizes_of
from qindex.quaternions.forward import ForwardIndex, code_at, span_of, term_of
from qindex.quaternions.quantisation import EXACT_LEVELS, LEVEL_BITS
from qindex.runtime.arrays import F32, F64, I64
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import over_ranges
from qindex.settings import Settings
from qindex.text.vocabulary import Vocabulary


class Norms(NamedTuple):
    """The numbers of each call that depend on the term weights, and so on the labels.

    Attributes:
        scales: brings the call to unit length, or is 1 if the measure does not normalise.
        term_counts: how many of its terms have a non-zero weight.
    """

    scales: F64
    term_counts: F32

    @classmethod
    def compute(cls, forward: ForwardIndex, weights: F64, settings: Settings) -> "Norms":
        """`weights` has an item for each term number in `forward`."""
        norms = cls(np.ones(forward.size), np.empty(forward.size, np.float32))
        sizes = sizes_of(forward.codebook, settings)
        fill = partial(_fill_norms, forward, weights, sizes, is_normalised(settings), norms)
        over_ranges(fill, forward.size, least=2048, most=65536)
        return norms


class Vectors(NamedTuple):
    """An entry's value is its term's weight × sizes[its code] × scales[its row]."""

    forward: ForwardIndex
    sizes: F64
    scales: F64
    term_counts: F32

    @classmethod
    def with_norms(cls, forward: ForwardIndex, norms: Norms, settings: Settings) -> "Vectors":
        return cls(forward, sizes_of(forward.codebook, settings), *norms)

    @classmethod
    def encode(cls, calls: Quaternions, vocabulary: Vocabulary, settings: Settings) -> "Vectors":
        """Calls in the vocabulary's numbering. Unknown terms count only in the norms."""
        numbers, weights = vocabulary.look_up(calls.terms)
        forward = ForwardIndex.pack(calls, settings.segments)
        norms = Norms.compute(forward, weights, settings)
        return cls.with_norms(forward.take(np.arange(forward.size), numbers), norms, settings)

    @classmethod
    def concatenate(cls, parts: Sequence["Vectors"]) -> "Vectors":
        if len(parts) == 1:
            return parts[0]
        forwards, *columns = zip(*parts, strict=True)
        return cls(ForwardIndex.concatenate(forwards), *map(np.concatenate, columns))

    def take(self, rows: I64, numbers: I64) -> "Vectors":
        """Some calls, with their terms renumbered as in `ForwardIndex.take`."""
        forward = self.forward.take(rows, numbers)
        return Vectors(forward, self.sizes, self.scales[rows], self.term_counts[rows])

    def with_small_codebook(self) -> "Vectors":
        """The same calls, with the codebook cut down to what they use. It may hold duplicates."""
        forward = self.forward
        if len(self.sizes) <= EXACT_LEVELS + len(forward.codes):
            return self
        positions = np.arange(EXACT_LEVELS + len(forward.codes), dtype=np.uint32)
        used = np.concatenate([positions[:EXACT_LEVELS], forward.codes])
        small = forward._replace(
            codes=positions[EXACT_LEVELS:], codebook=forward.codebook.take(used)
        )
        return self._replace(forward=small, sizes=self.sizes[used])

    def to_matrix(self, weights: F64) -> Any:
        """The values as a SciPy sparse matrix, with a column for each term."""
        from scipy.sparse import csr_array

        forward = self.forward
        values = np.empty(len(forward.entries), np.float32)
        _fill_values(self, weights, values)
        offsets = forward.offsets.astype(np.int32 if len(values) < 1 << 31 else np.int64)
        columns = (forward.entries >> LEVEL_BITS).view(np.int32)
        matrix = csr_array((values, columns, offsets), shape=(forward.size, len(weights)))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix


@kernel
def _fill_norms(
    forward: ForwardIndex,
    weights: F64,
    sizes: F64,
    normalise: bool,
    norms: Norms,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        terms, squares = 0, 0.0
        for at in range(*span_of(forward, row)):
            value = weights[term_of(forward.entries[at])] * sizes[code_at(forward, row, at)]
            terms += value > 0
            squares += value * value
        norms.term_counts[row] = terms
        if normalise and terms:
            norms.scales[row] = 1 / math.sqrt(squares)


@kernel
def _fill_values(calls: Vectors, weights: F64, values: F32) -> None:
    forward = calls.forward
    for row, scale in enumerate(calls.scales):
        for at in range(*span_of(forward, row)):
            size = calls.sizes[code_at(forward, row, at)]
            values[at] = weights[term_of(forward.entries[at])] * size * scale
