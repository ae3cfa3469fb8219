"""One query as a look-up table by term, and its exact score against one call."""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import Measure, closeness
from qindex.quaternions.forward import code_at, level_of, span_of, term_of
from qindex.quaternions.quantisation import EXACT_LEVELS, LEVEL_BITS, LEVELS
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F32, F64, I64, U32, U64
from qindex.runtime.kernels import inline

# Products are summed as integer multiples of 2⁻⁴⁰, so their order cannot change the sum.
_FIXED_ONE = float(1 << 40)


class QueryTable(NamedTuple):
    """slots[term] is the term's slot in the other arrays, or 0 if the query lacks the term.

    Slot 0 has no weight, so a missing term adds nothing to a sum and needs no branch. A weight is
    the query's value for the term, times the term's weight on the stored side. `matches` is scratch
    space for the entries that a call shares with the query.

    packed[term] gives an upper bound in one look-up. It has the bits of the term's float32 weight,
    rounded up, with its level in the lowest byte. It is 0 if the query lacks the term.
    """

    slots: U32
    packed: U32
    terms: U32
    weights: F64
    weights32: F32
    levels: U32
    codes: U32
    matches: U64

    @classmethod
    def empty(cls, terms: int, most_slots: int) -> "QueryTable":
        size = most_slots + 1
        return cls(
            slots=np.zeros(terms, np.uint32),
            packed=np.zeros(terms, np.uint32),
            terms=np.zeros(size, np.uint32),
            weights=np.zeros(size),
            weights32=np.zeros(size, np.float32),
            levels=np.zeros(size, np.uint32),
            codes=np.zeros(size, np.uint32),
            matches=np.zeros(size, np.uint64),
        )


@inline
def load(table: QueryTable, queries: Vectors, query: int, weights: F64, local_terms: I64) -> int:
    """Put a query's terms in slots 1 and up. Returns the first free slot.

    `local_terms` turns the query's term numbers into the calls', or is empty if they are the same.
    """
    forward, slot = queries.forward, 1
    for at in range(*span_of(forward, query)):
        entry, code = forward.entries[at], code_at(forward, query, at)
        term = local_terms[term_of(entry)] if len(local_terms) else np.int64(term_of(entry))
        weight = weights[term_of(entry)] ** 2 * queries.sizes[code] * queries.scales[query]
        if term >= 0 and weight > 0:
            table.slots[term], table.terms[slot] = slot, term
            table.levels[slot], table.codes[slot] = level_of(entry), code
            table.weights[slot] = table.weights32[slot] = weight
            rounded_up = (np.float32(weight).view(np.uint32) >> LEVEL_BITS) + 1
            table.packed[term] = rounded_up << LEVEL_BITS | entry % LEVELS
            slot += 1
    return slot


@inline
def unload(table: QueryTable, slots: int) -> None:
    for term in table.terms[1:slots]:
        table.slots[term] = table.packed[term] = 0


@inline
def exact_sum(
    table: QueryTable, queries: Vectors, calls: Vectors, row: int, measure: Measure, by_level: F64
) -> tuple[float, int]:
    """The sum over the terms that the loaded query shares with a call, and their number.

    `by_level` is the closeness of each pair of levels.
    """
    forward, matches = calls.forward, np.uint64(0)
    for at in range(*span_of(forward, row)):
        table.matches[matches] = at
        matches += np.uint64(table.slots[term_of(forward.entries[at])] != 0)
    to_fixed, total, shared = calls.scales[row] * _FIXED_ONE, 0, 0
    for at in table.matches[:matches]:
        product, size = product_at(table, queries, calls, row, at, measure, by_level)
        total += int(product * to_fixed)
        shared += size > 0  # 0 if the measure reads one segment, and the term is not in it
    return total / _FIXED_ONE, shared


@inline
def product_at(
    table: QueryTable,
    queries: Vectors,
    calls: Vectors,
    row: int,
    at: int,
    measure: Measure,
    by_level: F64,
) -> tuple[float, float]:
    """What a shared entry adds to the sum, before the call's scale, and the entry's size."""
    slot, code = table.slots[term_of(calls.forward.entries[at])], code_at(calls.forward, row, at)
    if code < EXACT_LEVELS and table.levels[slot] < EXACT_LEVELS:
        close = by_level[table.levels[slot], code]
    else:
        unit = queries.forward.codebook.units[table.codes[slot]]
        close = closeness(measure, unit, calls.forward.codebook.units[code])
    return table.weights[slot] * calls.sizes[code] * close, calls.sizes[code]
