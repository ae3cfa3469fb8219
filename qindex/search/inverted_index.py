"""The stored calls, laid out for search: by call for reranking, and by term for scanning."""

from functools import partial
from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import UNIT_LENGTH, Measure
from qindex.quaternions.quantisation import GRADE_BITS, GRADES, Quantiser
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, U8, U32, aligned_floats, offsets_of
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import in_parallel, spans

# Adding a byte for every call, with SIMD, costs as much as reading postings for this share of them.
COMMON_SHARE = 0.07
_LARGEST_BYTE_SIZE = 16


class Postings(NamedTuple):
    """Which calls have each term. `frequencies` counts them.

    A rare term t has entries[offsets[t]:offsets[t + 1]], each a row, shifted left, plus a grade.
    A common term has no entries, but line lines[t] of `common`: each call's size for the term,
    rounded up to a multiple of `step`. That leaves out the angle, so it gives a looser ceiling.
    `scales` repeats the calls' own in single precision.
    """

    frequencies: I64
    offsets: I64
    entries: U32
    lines: I64
    common: U8
    step: float
    scales: F32


class InvertedIndex(NamedTuple):
    """Everything that the search kernels read. Of two tied calls, the lower `ranks` wins."""

    measure: Measure
    weights: F64
    closeness: F64
    ceilings: F32
    calls: Vectors
    postings: Postings
    ranks: I64


def invert(
    calls: Vectors, weights: F64, grades: Quantiser, measure: Measure, ranks: I64
) -> InvertedIndex:
    size = len(ranks)
    pieces = spans(size, least=4096, most=size)

    def count(span: tuple[int, int]) -> I64:
        counts = np.zeros(len(weights), np.int64)
        _count_terms(calls.entries[calls.offsets[span[0]] : calls.offsets[span[1]]], counts)
        return counts

    counts = np.array(list(in_parallel(count, pieces)))
    frequencies, largest = counts.sum(axis=0), float(calls.sizes.max(initial=1))
    # Bytes do where weights make common terms count for little, and sizes are small.
    bytes_do = measure.finish == UNIT_LENGTH and largest <= _LARGEST_BYTE_SIZE
    is_common = (frequencies > COMMON_SHARE * size) & bytes_do
    offsets = offsets_of(frequencies * ~is_common)
    postings = Postings(
        frequencies,
        offsets,
        entries=np.empty(offsets[-1], np.uint32),
        lines=np.where(is_common, np.cumsum(is_common) - 1, -1),
        common=np.zeros((is_common.sum(), size), np.uint8),
        step=largest / 254,
        scales=aligned_floats(size),
    )
    postings.scales[:] = calls.scales
    # Each piece of the calls writes its own stretch of every term's postings.
    cursors = np.where(
        is_common, ~postings.lines, offsets[:-1] + np.cumsum(counts, axis=0) - counts
    )
    invert = partial(
        _invert, calls, np.ceil(calls.sizes / postings.step).astype(np.uint8), postings
    )
    list(in_parallel(lambda piece: invert(cursors[piece], *pieces[piece]), range(len(pieces))))
    return InvertedIndex(
        measure, weights, grades.closeness, grades.ceilings, calls, postings, ranks
    )


@kernel
def _count_terms(entries: U32, counts: I64) -> None:
    for entry in entries:
        counts[np.uint64(entry >> GRADE_BITS)] += 1


@kernel
def _invert(
    calls: Vectors, steps: U8, postings: Postings, cursors: I64, start: int, stop: int
) -> None:
    """A rare term's cursor is where its next posting goes; a common one's is ~its line."""
    for row in range(start, stop):
        for at in range(np.uint64(calls.offsets[row]), np.uint64(calls.offsets[row + 1])):
            term, grade = np.uint64(calls.entries[at] >> GRADE_BITS), calls.entries[at] % GRADES
            if cursors[term] < 0:
                postings.common[np.uint64(~cursors[term]), np.uint64(row)] = steps[calls.codes[at]]
            else:
                postings.entries[np.uint64(cursors[term])] = row << GRADE_BITS | grade
                cursors[term] += 1
