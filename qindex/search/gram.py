"""The similarities among a query's neighbours, for the ridge vote.

The neighbours' entries are sorted by term, so that only pairs which share a term are visited.
"""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import AGREE, UNION, closeness, similarity
from qindex.quaternions.quantisation import GRADE_BITS, GRADES, OWN_GRADES
from qindex.runtime.arrays import F64, I64, U32
from qindex.runtime.kernels import inline, kernel
from qindex.search.inverted_index import InvertedIndex
from qindex.search.rerank import fetch


def gram_matrix(space: InvertedIndex, rows: I64) -> F64:
    """For each line of k rows, the k × k similarities among them; 0 for a row of -1."""
    offsets, k = space.calls.offsets, rows.shape[1]
    most = int(((offsets[rows + 1] - offsets[rows]) * (rows >= 0)).sum(axis=1).max(initial=0))
    terms, holders, grades, codes = np.empty((4, most + 1), np.uint32)
    cursors = np.zeros(len(space.weights), np.uint32)
    lists = _Lists(terms, cursors, holders, grades, codes, np.empty(most))
    matrices = np.zeros((len(rows), k, k))
    _among_each(space, rows, lists, np.zeros((k, k)), matrices)
    return matrices


class _Lists(NamedTuple):
    """Postings for a few calls. The list of each of `terms` in turn ends at its cursor.

    A posting is the call's position among the few, its grade and code, and its value in the
    call's unit vector. `cursors` has a place for every term, and is all 0 between uses.
    """

    terms: U32
    cursors: U32
    holders: U32
    grades: U32
    codes: U32
    values: F64


@kernel
def _among_each(
    space: InvertedIndex, lines: I64, lists: _Lists, shared: F64, matrices: F64
) -> None:
    calls, measure = space.calls, space.measure
    for line in range(len(lines)):
        rows, totals, count = lines[line], matrices[line], 0
        for row in rows:
            count += row >= 0
        start = np.uint64(0)
        for term in lists.terms[: _post(space, rows[:count], lists)]:
            stop, lists.cursors[term] = np.uint64(lists.cursors[term]), 0
            _add_pairs(space, lists, start, stop, totals)
            if measure.finish in (UNION, AGREE):
                for one in range(start, stop):
                    for other in range(start, one + np.uint64(1)):
                        shared[lists.holders[one], lists.holders[other]] += 1
            start = stop
        for one in range(count):
            for other in range(one + 1):
                terms = float(calls.term_counts[rows[one]]) + calls.term_counts[rows[other]]
                total, both = totals[one, other], shared[one, other]
                alike = similarity(measure.finish, total, both, terms, measure.vocabulary_size)
                totals[one, other] = totals[other, one] = alike
                shared[one, other] = 0


@inline
def _post(space: InvertedIndex, rows: I64, lists: _Lists) -> int:
    """Sort the rows' entries by term, by counting. Returns how many terms there are."""
    calls, cursors, terms = space.calls, lists.cursors, 0
    for row in rows:
        fetch(calls.codes, calls.offsets, row)
        for entry in calls.entries[calls.offsets[row] : calls.offsets[row + 1]]:
            lists.terms[np.uint64(terms)] = term = np.uint64(entry >> GRADE_BITS)
            terms += cursors[term] == 0
            cursors[term] += 1
    start = 0
    for term in lists.terms[:terms]:
        cursors[term], start = start, start + cursors[term]
    for holder, row in enumerate(rows):
        scale = calls.scales[row]
        for at in range(np.uint64(calls.offsets[row]), np.uint64(calls.offsets[row + 1])):
            term, code = np.uint64(calls.entries[at] >> GRADE_BITS), calls.codes[at]
            posting = cursors[term]
            cursors[term] += 1
            lists.holders[posting], lists.codes[posting] = holder, code
            lists.grades[posting] = calls.entries[at] % GRADES
            lists.values[posting] = space.weights[term] * calls.sizes[code] * scale
    return terms


@inline
def _add_pairs(
    space: InvertedIndex, lists: _Lists, start: np.uint64, stop: np.uint64, totals: F64
) -> None:
    """Add one term's part to the lower triangle of `totals`."""
    holders, grades, values, units = lists.holders, lists.grades, lists.values, space.calls.units
    for one in range(start, stop):
        line, value, table = totals[holders[one]], values[one], space.closeness[grades[one]]
        line[holders[one]] += value * value
        own = OWN_GRADES if grades[one] < OWN_GRADES else 0
        for other in range(start, one):
            if grades[other] < own:
                close = table[grades[other]]
            else:
                close = closeness(space.measure, units[lists.codes[one]], units[lists.codes[other]])
            line[holders[other]] += value * values[other] * close
