"""Search alone, on queries that are already encoded."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import qindex
from benchmarks.isolation import Report
from benchmarks.results import Point
from benchmarks.timing import SEARCH_QUERIES, K, fastest, spread
from benchmarks.workloads import Work
from qindex.calls import Call

if TYPE_CHECKING:
    from qindex.index import Index

RECALLS = (0.8, 0.9, 0.95, 0.97, 0.98, 0.985, 0.99, 0.995)
SSQ_RECALLS = (0.9, 0.95, 0.97, 0.98)
SINGLE_RECALLS = (0.95, 0.97, 0.98, 0.99)
SLOW_QUERIES = 250  # for the jobs in which every query is searched many times, and slowly


def search_queries(work: Work, most: int = SEARCH_QUERIES) -> list[Call]:
    """The queries that qindex and the peers are all timed on."""
    calls = list(qindex.read(work.queries))
    return [calls[row] for row in spread(len(calls), most)]


def search(work: Work, threads: int) -> Iterator[Report]:
    """Exact and approximate search: in a batch, and then a query at a time."""
    from qindex.evaluation.metrics import recall

    index = qindex.load(work.index)
    yield from _batches(index, search_queries(work), RECALLS, threads)
    calls = search_queries(work)
    singles, batch = [index.encode([call]) for call in calls], index.encode(calls)
    ask = partial(index.search, k=K, threads=threads)
    exact = ask(batch, search="exact")
    for target in SINGLE_RECALLS:
        approx = partial(ask, search="approx", recall=target)
        seconds, _ = fastest(lambda approx=approx: [approx(query) for query in singles])
        reached = float(recall(approx(batch), exact))
        yield Point("single", f"recall={target}", reached, len(singles) / seconds)


def filtered(work: Work, threads: int) -> Iterator[Report]:
    """Text to theme, one query at a time, with and without a filter that keeps half the themes."""
    index, calls = qindex.load(work.index), search_queries(work, SLOW_QUERIES)
    for name, where in (("without", None), ("with", {"theme": index.themes[::2]})):
        ask = partial(index.query, where=where, threads=threads)
        yield {f"{name}_seconds": fastest(lambda ask=ask: [ask(call) for call in calls])[0]}


def shortlists(work: Work, threads: int) -> Iterator[Report]:
    """Each shortlist alone and both together, to show what FAISS adds."""
    from qindex.evaluation.sweep import sweep

    index = qindex.load(work.index)
    queries = index.encode(search_queries(work, SLOW_QUERIES))
    for step in sweep(index, queries, k=K, threads=threads):
        setting = f"candidates={step.candidates}"
        yield Point(step.shortlists, setting, float(step.recall), step.queries_per_second)


def ssq(work: Work, threads: int) -> Iterator[Report]:
    """The paper's own system, whose small vocabulary has no rare words to shortlist by."""
    index = qindex.build(qindex.read(work.calls), system="ssq", threads=threads)
    yield from _batches(index, search_queries(work, SLOW_QUERIES), SSQ_RECALLS, threads)


def _batches(
    index: "Index", calls: Sequence[Call], recalls: Sequence[float], threads: int
) -> Iterator[Point]:
    from qindex.evaluation.metrics import recall

    ask = partial(index.search, k=K, threads=threads)
    for kind in ("exact", "approx"):  # The first search loads kernels and reads the file.
        ask(index.encode(calls[:2]), search=kind)
    queries = index.encode(calls)
    seconds, exact = fastest(partial(ask, queries, search="exact"))
    yield Point("exact", "exact", 1.0, len(queries) / seconds)
    for target in recalls:
        seconds, found = fastest(partial(ask, queries, search="approx", recall=target))
        reached = float(recall(found, exact))
        yield Point("approx", f"recall={target}", reached, len(queries) / seconds)
