"""What a query has in common with given stored calls, for confidence and explanations."""

import numpy as np

from qindex.quaternions.distance import UNION, UNIT_LENGTH, similarity
from qindex.quaternions.forward import ForwardIndex, span_of, term_of
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, U8
from qindex.runtime.kernels import kernel
from qindex.search.gram import WeightedCalls
from qindex.search.query_table import QueryTable, exact_sum, load, product_at, unload

_SAME_NUMBERING = np.zeros(0, np.int64)


def overlaps(stored: WeightedCalls, queries: Vectors, rows: I64) -> F64:
    """How much each query has in common with its row, from 0 to 1.

    This is the similarity, except that `far` and `agree` are read as `union`. Under those two, a
    text with hardly a known word is not far from anything.
    """
    found = np.zeros(len(rows))
    _fill_overlaps(stored, queries, _table_for(stored, queries), _SAME_NUMBERING, rows, found)
    return found


def term_products(stored: WeightedCalls, query: Vectors, rows: I64) -> tuple[I64, F64]:
    """One query's weighted terms, and what each adds to its sum with each row: (terms, rows)."""
    table = _table_for(stored, query)
    products = np.zeros((len(table.terms), len(rows)))
    slots = _fill_products(stored, query, table, _SAME_NUMBERING, rows, products)
    return table.terms[1:slots].astype(np.int64), products[1:slots]


def shared_term_counts(stored: WeightedCalls, offsets: I64, terms: I64, rows: I64) -> U8:
    """For each term of each query, how many calls in the query's row of `rows` have it too.

    Query i has terms[offsets[i]:offsets[i + 1]], where -1 is an unknown one.
    """
    found, counts = np.zeros(len(terms), np.uint8), np.zeros(len(stored.weights) + 1, np.uint8)
    _count_shared_terms(stored.calls.forward, offsets, terms, rows, counts, found)
    return found


def _table_for(stored: WeightedCalls, queries: Vectors) -> QueryTable:
    return QueryTable.empty(len(stored.weights), int(queries.term_counts.max(initial=0)))


@kernel
def _fill_overlaps(
    stored: WeightedCalls, queries: Vectors, table: QueryTable, terms: I64, rows: I64, found: F64
) -> None:
    calls, measure = stored.calls, stored.measure
    normalisation = UNIT_LENGTH if measure.normalisation == UNIT_LENGTH else UNION
    for query, row in enumerate(rows):
        if row >= 0:
            slots = load(table, queries, query, stored.weights, terms)
            total, shared = exact_sum(table, queries, calls, row, measure, stored.closeness)
            both = float(queries.term_counts[query]) + calls.term_counts[row]
            found[query] = similarity(normalisation, total, shared, both, 1)
            unload(table, slots)


@kernel
def _fill_products(
    stored: WeightedCalls, query: Vectors, table: QueryTable, terms: I64, rows: I64, products: F64
) -> int:
    slots, calls = load(table, query, 0, stored.weights, terms), stored.calls
    for column, row in enumerate(rows):
        for at in range(*span_of(calls.forward, row)):
            slot = table.slots[term_of(calls.forward.entries[at])]
            if slot != 0:
                product, _ = product_at(
                    table, query, calls, row, at, stored.measure, stored.closeness
                )
                # A call whose shared terms all score 0 still votes. 1e-15 credits them equally.
                products[slot, column] = product * calls.scales[row] + 1e-15
    return slots


@kernel
def _count_shared_terms(
    calls: ForwardIndex, offsets: I64, terms: I64, rows: I64, counts: U8, found: U8
) -> None:
    """Only the counts of a query's own terms are zeroed and read. The last is for unknown terms."""
    for query in range(len(rows)):
        own = terms[offsets[query] : offsets[query + 1]]
        for term in own:
            counts[term] = 0
        for row in rows[query]:
            if row >= 0:
                for entry in calls.entries[calls.offsets[row] : calls.offsets[row + 1]]:
                    counts[term_of(entry)] += 1
        for at, term in enumerate(own):
            found[offsets[query] + at] = counts[term]
