"""How much a query has in common with stored calls, for the confidence."""

from typing import NamedTuple

import numpy as np

from qindex.quaternions.distance import UNION, UNIT_LENGTH, similarity
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, U8, U32
from qindex.runtime.kernels import kernel
from qindex.search.inverted_index import InvertedIndex
from qindex.search.rerank import Probe, exact_sum, load, make_probe, unload


class Listed(NamedTuple):
    """Call i has terms numbers[term[offsets[i]:offsets[i + 1]]], each once; -1 is unknown."""

    offsets: I64
    term: U32
    numbers: I64


def overlaps(space: InvertedIndex, queries: Vectors, rows: I64) -> F64:
    """How much each query has in common with its row, from 0 to 1.

    This is the similarity, except that `far` and `agree` are read as `union`: under them a text
    with hardly a known word is not far from anything.
    """
    found = np.zeros(len(rows))
    _overlap_each(space, queries, make_probe(space, queries), rows, found)
    return found


def witnesses(queries: Listed, calls: Listed, rows: I64, vocabulary_size: int) -> U8:
    """For each term of each query, how many calls in the query's line of `rows` have it too."""
    found = np.zeros(len(queries.term), np.uint8)
    _witness_each(queries, calls, rows, np.zeros(vocabulary_size + 1, np.uint8), found)
    return found


@kernel
def _witness_each(queries: Listed, calls: Listed, rows: I64, tally: U8, found: U8) -> None:
    """`tally` is shifted by one for unknown terms. Only a query's own items are zeroed and read."""
    for query in range(len(rows)):
        entries = range(queries.offsets[query], queries.offsets[query + 1])
        for at in entries:
            tally[queries.numbers[queries.term[at]] + 1] = 0
        for row in rows[query]:
            if row >= 0:
                for term in calls.term[calls.offsets[row] : calls.offsets[row + 1]]:
                    tally[np.uint64(calls.numbers[term] + 1)] += 1
        tally[0] = 0
        for at in entries:
            found[at] = tally[queries.numbers[queries.term[at]] + 1]


@kernel
def _overlap_each(
    space: InvertedIndex, queries: Vectors, probe: Probe, rows: I64, found: F64
) -> None:
    finish = UNIT_LENGTH if space.measure.finish == UNIT_LENGTH else UNION
    for query, row in enumerate(rows):
        if row >= 0:
            load(probe, space, queries, query)
            total, shared = exact_sum(space, queries, probe, row)
            terms = float(queries.term_counts[query]) + space.calls.term_counts[row]
            found[query] = similarity(finish, total, shared, terms, 1)
            unload(probe, queries, query)
