"""Calls weighed by a vocabulary: the form in which queries and stored calls are compared."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qindex.quaternions.counts import Quaternions
from qindex.quaternions.distance import UNIT_LENGTH, Measure
from qindex.quaternions.quantisation import GRADE_BITS
from qindex.runtime.arrays import F32, F64, I64, U32, offsets_of, take_rows
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import over_spans

# A term's or a call's number shares 32 bits with a grade.
MOST_NUMBERS = 1 << 32 - GRADE_BITS
# Sums are made of whole multiples of 1/FIXED_ONE, so the order of their terms cannot matter.
FIXED_ONE = float(1 << 40)


class Vectors(NamedTuple):
    """Call i has entries offsets[i]:offsets[i + 1], one for each of its terms that the index has.

    An entry is the term's number, shifted left, plus its grade; `codes` points into `sizes` and
    `units`. `scales` brings each call to unit length (or is 1), and `term_counts` is the A or B
    of the formulas. Both include the terms that the index does not have.
    """

    offsets: I64
    entries: U32
    codes: U32
    sizes: F64
    units: F64
    scales: F64
    term_counts: F32

    def take(self, rows: I64) -> "Vectors":
        return self._replace(
            offsets=offsets_of(self.offsets[rows + 1] - self.offsets[rows]),
            entries=take_rows(self.entries, self.offsets, rows),
            codes=take_rows(self.codes, self.offsets, rows),
            scales=self.scales[rows],
            term_counts=self.term_counts[rows],
        )


class Weighing(NamedTuple):
    """For each term, its number in the index (or -1) and weight; for each code, size and grade."""

    numbers: I64
    weights: F64
    sizes: F64
    grades: U32


def weigh(quaternions: Quaternions, weighing: Weighing, measure: Measure) -> Vectors:
    calls, table = len(quaternions), (quaternions.offsets, quaternions.term, quaternions.code)
    offsets, largest = np.zeros(calls + 1, np.int64), np.empty(calls)
    over_spans(partial(_survey, table, weighing, offsets[1:], largest), calls, 2048, 65536)
    np.cumsum(offsets, out=offsets)
    vectors = Vectors(
        offsets,
        entries=np.empty(offsets[-1], np.uint32),
        codes=np.empty(offsets[-1], np.uint32),
        sizes=weighing.sizes,
        units=quaternions.units,
        scales=np.ones(calls),
        term_counts=np.empty(calls, np.float32),
    )
    to_unit = measure.finish == UNIT_LENGTH
    over_spans(partial(_fill, table, weighing, largest, to_unit, vectors), calls, 2048, 65536)
    return vectors


def as_matrix(vectors: Vectors, weights: F64) -> Any:
    from scipy.sparse import csr_array

    terms = (vectors.entries >> GRADE_BITS).view(np.int32)
    values = weights.astype(np.float32)[terms]
    values *= vectors.sizes.astype(np.float32)[vectors.codes]
    values *= np.repeat(vectors.scales.astype(np.float32), np.diff(vectors.offsets))
    offsets = vectors.offsets.astype(np.int32 if len(terms) < 1 << 31 else np.int64)
    return csr_array(
        (values, terms, offsets), shape=(len(vectors.scales), len(weights))
    ).sorted_indices()


@kernel
def _survey(
    table: tuple[I64, U32, U32],
    weighing: Weighing,
    lengths: I64,
    largest: F64,
    start: int,
    stop: int,
) -> None:
    """Count each call's entries, and find its largest value, which sets its fixed point."""
    offsets, term, code = table
    for call in range(start, stop):
        length, top = 0, 0.0
        for at in range(np.uint64(offsets[call]), np.uint64(offsets[call + 1])):
            value = weighing.weights[term[at]] * weighing.sizes[code[at]]
            length += (value > 0) & (weighing.numbers[term[at]] >= 0)
            top = max(top, value)
        lengths[call], largest[call] = length, top


@kernel
def _fill(
    table: tuple[I64, U32, U32],
    weighing: Weighing,
    largest: F64,
    to_unit: bool,
    vectors: Vectors,
    start: int,
    stop: int,
) -> None:
    offsets, term, code = table
    for call in range(start, stop):
        entry, terms, squares = np.uint64(vectors.offsets[call]), 0, 0
        to_fixed = FIXED_ONE / largest[call] ** 2
        for at in range(np.uint64(offsets[call]), np.uint64(offsets[call + 1])):
            value = weighing.weights[term[at]] * weighing.sizes[code[at]]
            if value > 0:
                terms += 1
                squares += int(value * value * to_fixed)
                number = weighing.numbers[term[at]]
                if number >= 0:
                    vectors.entries[entry] = number << GRADE_BITS | weighing.grades[code[at]]
                    vectors.codes[entry] = code[at]
                    entry += np.uint64(1)
        vectors.term_counts[call] = terms
        if to_unit and terms:
            vectors.scales[call] = math.sqrt(to_fixed / squares)
