"""Score candidates exactly and keep the nearest. Every search ends here, so all report alike.

A candidate is first given a ceiling from the grades alone, with no branch in the loop. Only one
whose ceiling reaches the nearest calls found so far is then scored in full.
"""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import UNIT_LENGTH, closeness, similarity
from qindex.quaternions.quantisation import GRADE_BITS, GRADES, OWN_GRADES
from qindex.quaternions.vectors import FIXED_ONE, Vectors
from qindex.runtime.arrays import F32, F64, I64, LINE, U32
from qindex.runtime.kernels import inline, prefetch
from qindex.search.inverted_index import InvertedIndex
from qindex.search.select import cutoff, replace_least

# A neighbour is one integer that sorts as neighbours do: its similarity, then its rank reversed.
# Rounding the similarity to 2⁻³⁰ lets sums that are equal on paper tie in fact.
NO_NEIGHBOUR = -1
_STEPS = float(1 << 30)
_RANKS = 1 << 32

_TRACE = 1e-30
_AHEAD = 4  # candidates being fetched while one is scored


class Probe(NamedTuple):
    """One query, spread out for look-up: slots[term] is 0, or its place in the other arrays.

    Place 0 has no weight, so a term that the query lacks adds nothing to a sum. `matches` is
    room to list the entries that a call shares with it.
    """

    slots: U32
    terms: U32
    weights: F64
    rough_weights: F32
    grades: U32
    codes: U32
    matches: I64


def make_probe(space: InvertedIndex, queries: Vectors) -> Probe:
    places = int(queries.term_counts.max(initial=0)) + 1
    return Probe(
        np.zeros(len(space.weights), np.uint32),
        np.zeros(places, np.uint32),
        np.zeros(places),
        np.zeros(places, np.float32),
        np.zeros(places, np.uint32),
        np.zeros(places, np.uint32),
        np.zeros(places, np.int64),
    )


def unpack(neighbours: I64) -> tuple[I64, F64]:
    """The ranks and similarities of neighbours. Those of NO_NEIGHBOUR are 0 and 0."""
    return ~neighbours & _RANKS - 1, np.maximum(neighbours >> 32, 0) / _STEPS


@inline
def load(probe: Probe, space: InvertedIndex, queries: Vectors, query: int) -> int:
    """Spread a query out at places 1 and up. Returns how many terms it has there.

    A weight is the query's side of a term's product, times the stored calls' weight for the term.
    """
    start, stop = queries.offsets[query], queries.offsets[query + 1]
    for place, at in enumerate(range(start, stop), 1):
        term, code = queries.entries[at] >> GRADE_BITS, queries.codes[at]
        weight = space.weights[term] ** 2 * queries.sizes[code] * queries.scales[query]
        probe.slots[term], probe.terms[place], probe.codes[place] = place, term, code
        probe.weights[place] = probe.rough_weights[place] = weight
        probe.grades[place] = queries.entries[at] % GRADES
    return int(stop - start)


@inline
def unload(probe: Probe, queries: Vectors, query: int) -> None:
    for entry in queries.entries[queries.offsets[query] : queries.offsets[query + 1]]:
        probe.slots[entry >> GRADE_BITS] = 0


@inline
def exact_sum(space: InvertedIndex, queries: Vectors, probe: Probe, row: int) -> tuple[float, int]:
    """The sum over the terms that the loaded query shares with a call, and their number."""
    calls, shared = space.calls, np.uint64(0)
    for at in range(np.uint64(calls.offsets[row]), np.uint64(calls.offsets[row + 1])):
        probe.matches[shared] = at
        shared += np.uint64(probe.slots[np.uint64(calls.entries[at] >> GRADE_BITS)] != 0)
    to_fixed, total = calls.scales[row] * FIXED_ONE, 0
    for match in probe.matches[:shared]:
        entry, code = calls.entries[np.uint64(match)], calls.codes[np.uint64(match)]
        place, grade = probe.slots[np.uint64(entry >> GRADE_BITS)], np.uint64(entry % GRADES)
        if grade < OWN_GRADES and probe.grades[place] < OWN_GRADES:
            close = space.closeness[probe.grades[place], grade]
        else:
            close = closeness(space.measure, queries.units[probe.codes[place]], calls.units[code])
        total += int(probe.weights[place] * calls.sizes[code] * close * to_fixed)
    return total / FIXED_ONE, int(np.int64(shared))


@inline
def _ceiling(space: InvertedIndex, probe: Probe, row: int, query_terms: float) -> float:
    calls, total, shared = space.calls, np.float32(0), 0
    entries = calls.entries[calls.offsets[row] : calls.offsets[row + 1]]
    for entry in entries:
        place = probe.slots[np.uint64(entry >> GRADE_BITS)]
        ceiling = space.ceilings[probe.grades[place], np.uint64(entry % GRADES)]
        total += probe.rough_weights[place] * ceiling
    if space.measure.finish != UNIT_LENGTH:
        for entry in entries:
            shared += probe.slots[np.uint64(entry >> GRADE_BITS)] != 0
    terms, measure = query_terms + len(entries), space.measure
    scaled = total * space.postings.scales[row]
    return similarity(measure.finish, scaled, shared, terms, measure.vocabulary_size)


@inline
def floor_of(heap: I64, query_terms: float) -> float:
    """The ceiling below which a call cannot enter the heap, with room for single precision."""
    return float((heap[0] >> 32) / _STEPS * (1 - 1e-5 - 2e-7 * query_terms) - 2 / _STEPS)


@inline
def _fill_ceilings(
    space: InvertedIndex, probe: Probe, query_terms: float, rows: I64, ceilings: F32
) -> None:
    calls = space.calls
    for row in rows:
        prefetch(calls.offsets, row)
        prefetch(space.postings.scales, row)
    for at in range(-_AHEAD, len(rows)):
        if at + _AHEAD < len(rows):
            fetch(calls.entries, calls.offsets, rows[at + _AHEAD])
        if at >= 0:
            ceilings[at] = max(_ceiling(space, probe, rows[at], query_terms), _TRACE)


@inline
def rerank(
    space: InvertedIndex,
    queries: Vectors,
    query: int,
    probe: Probe,
    rows: I64,
    ceilings: F32,
    heap: I64,
) -> None:
    """Offer distinct rows to a min-heap of the loaded query's neighbours.

    Writes each row's ceiling, a positive number, to `ceilings`.
    """
    calls, measure, query_terms = space.calls, space.measure, float(queries.term_counts[query])
    _fill_ceilings(space, probe, query_terms, rows, ceilings)
    # The likeliest go first, which raises the floor so far that few others need scoring.
    likely = max(cutoff(ceilings, None, len(heap)), floor_of(heap, query_terms))
    for at, row in enumerate(rows):
        if ceilings[at] >= likely:
            fetch(calls.codes, calls.offsets, row)
            prefetch(calls.scales, row)
            prefetch(calls.term_counts, row)
            prefetch(space.ranks, row)
    for first in (True, False):
        for at, row in enumerate(rows):
            if (ceilings[at] >= likely) != first or ceilings[at] < floor_of(heap, query_terms):
                continue
            total, shared = exact_sum(space, queries, probe, row)
            terms = query_terms + calls.term_counts[row]
            score = similarity(measure.finish, total, shared, terms, measure.vocabulary_size)
            key = int(min(score, 1.0) * _STEPS + 0.5) * _RANKS + _RANKS - 1 - space.ranks[row]
            if shared and key > heap[0]:
                replace_least(heap, key)


@inline
def fetch(values: U32, offsets: I64, row: int) -> None:
    """Start loading a row into the cache."""
    for at in range(offsets[row], offsets[row + 1] + LINE - 1, LINE):
        prefetch(values, at)
