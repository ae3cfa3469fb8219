"""The Gram matrix of a query's neighbours, which the ridge vote needs.

The neighbours' entries are sorted by term, so that only pairs that share a term are visited.
"""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import AGREE, UNION, Measure, closeness, similarity
from qindex.quaternions.forward import code_at, span_of, term_of
from qindex.quaternions.quantisation import EXACT_LEVELS, closeness_table
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, U32
from qindex.runtime.kernels import inline, kernel
from qindex.search.rerank import prefetch_row
from qindex.settings import Settings
from qindex.text.vocabulary import Vocabulary


class WeightedCalls(NamedTuple):
    """Calls in the vocabulary's numbering, with all that is needed to compare them."""

    calls: Vectors
    weights: F64
    measure: Measure
    closeness: F64

    @classmethod
    def under(cls, calls: Vectors, vocabulary: Vocabulary, settings: Settings) -> "WeightedCalls":
        measure = Measure.of(settings, vocabulary.size)
        table = closeness_table(settings.segments, measure.spread, measure.by_inner_product)
        return cls(calls, vocabulary.weights, measure, table)


def gram_matrices(stored: WeightedCalls, rows: I64) -> F64:
    """For each query's k rows, the k × k similarities among them. They are 0 for a row of -1."""
    offsets, k = stored.calls.forward.offsets, rows.shape[1]
    most = int(((offsets[rows + 1] - offsets[rows]) * (rows >= 0)).sum(axis=1).max(initial=0))
    terms, positions, codes = np.empty((3, most + 1), np.uint32)
    cursors = np.zeros(len(stored.weights), np.uint32)
    lists = _Lists(terms, cursors, positions, codes, np.empty(most))
    matrices = np.zeros((len(rows), k, k))
    _fill_matrices(stored, rows, lists, np.zeros((k, k)), matrices)
    return matrices


class _Lists(NamedTuple):
    """Posting lists for one query's neighbours, in the order of `terms`. Each ends at its cursor.

    A posting is the neighbour's position, its code, and its value in that vector.
    `cursors` has an item for every term, and is all 0 between uses.
    """

    terms: U32
    cursors: U32
    positions: U32
    codes: U32
    values: F64


@kernel
def _fill_matrices(
    stored: WeightedCalls, neighbours: I64, lists: _Lists, shared: F64, matrices: F64
) -> None:
    term_counts, measure = stored.calls.term_counts, stored.measure
    for query in range(len(neighbours)):
        rows, totals, count = neighbours[query], matrices[query], 0
        for row in rows:
            count += row >= 0
        start = np.uint64(0)
        for term in lists.terms[: _invert(stored, rows[:count], lists)]:
            stop, lists.cursors[term] = np.uint64(lists.cursors[term]), 0
            _add_pairs(stored, lists, start, stop, totals)
            if measure.normalisation in (UNION, AGREE):
                for one in range(start, stop):
                    for other in range(start, one + np.uint64(1)):
                        shared[lists.positions[one], lists.positions[other]] += 1
            start = stop
        for one in range(count):
            for other in range(one + 1):
                terms = float(term_counts[rows[one]]) + term_counts[rows[other]]
                total, both, size = totals[one, other], shared[one, other], measure.vocabulary_size
                value = similarity(measure.normalisation, total, both, terms, size)
                totals[one, other] = totals[other, one] = value
                shared[one, other] = 0


@inline
def _invert(stored: WeightedCalls, rows: I64, lists: _Lists) -> int:
    """Sort the rows' weighted entries by term, with a counting sort. Returns how many terms."""
    calls, cursors, terms = stored.calls, lists.cursors, 0
    forward = calls.forward
    for row in rows:
        prefetch_row(forward, row)
    for row in rows:
        for entry in forward.entries[forward.offsets[row] : forward.offsets[row + 1]]:
            lists.terms[np.uint64(terms)] = term = term_of(entry)
            has_weight = stored.weights[term] > 0
            terms += (cursors[term] == 0) & has_weight
            cursors[term] += has_weight
    start = 0
    for term in lists.terms[:terms]:
        cursors[term], start = start, start + cursors[term]
    for position, row in enumerate(rows):
        scale = calls.scales[row]
        for at in range(*span_of(forward, row)):
            term, code = term_of(forward.entries[at]), code_at(forward, row, at)
            if stored.weights[term] > 0:
                posting = cursors[term]
                cursors[term] += 1
                lists.positions[posting], lists.codes[posting] = position, code
                lists.values[posting] = stored.weights[term] * calls.sizes[code] * scale
    return terms


@inline
def _add_pairs(
    stored: WeightedCalls, lists: _Lists, start: np.uint64, stop: np.uint64, totals: F64
) -> None:
    """Add one term's products to the lower triangle of `totals`."""
    positions, codes, values = lists.positions, lists.codes, lists.values
    units = stored.calls.forward.codebook.units
    for one in range(start, stop):
        sums, value = totals[positions[one]], values[one]
        sums[positions[one]] += value * value
        in_table = EXACT_LEVELS if codes[one] < EXACT_LEVELS else 0
        by_level = stored.closeness[codes[one] if in_table else 0]
        for other in range(start, one):
            if codes[other] < in_table:
                close = by_level[codes[other]]
            else:
                close = closeness(stored.measure, units[codes[one]], units[codes[other]])
            sums[positions[other]] += value * values[other] * close
