"""Recall against speed for each shortlist alone, and for both together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from qindex.classify.classifier import Queries
from qindex.evaluation.timing import timed
from qindex.index import Index
from qindex.runtime.progress import track
from qindex.runtime.threads import using_threads
from qindex.search.approximate import Shortlisting
from qindex.search.autotune import CAUTIONS, hits_of
from qindex.search.row_filter import NO_FILTER

Shortlists = Literal["faiss", "words", "both"]

_FAISS_CANDIDATES = (30, 100, 300, 1000)
_CODES_PER_CANDIDATE = 12  # scanned by FAISS when it shortlists alone


@dataclass(frozen=True)
class Point:
    """One effort: a query's `candidates` reranked, from `postings` read and `probes` cells."""

    shortlists: Shortlists
    candidates: int
    postings: int
    probes: int
    recall: float
    queries_per_second: float


def sweep(index: Index, queries: Queries, k: int = 10, threads: int | None = None) -> list[Point]:
    shortlister, efforts, points = index.snapshot.shortlister, list(_efforts(index, k)), []
    search = partial(shortlister.search_counting, queries.vectors, k, limits=NO_FILTER)
    with using_threads(threads):
        exact = shortlister.searcher.exact(queries.vectors, k)
        search(efforts[0][1])  # loads FAISS and the kernels
        for shortlists, effort in track(efforts, "Sweeping", len(efforts)):
            (found, work), seconds = timed(search, effort)
            hits, wanted = hits_of(found, exact)
            recall = float(hits.sum() / wanted.sum()) if wanted.any() else 1.0
            candidates = effort.by_faiss if shortlists == "faiss" else round(work.candidates)
            amounts = candidates, round(work.postings), effort.probes
            points.append(Point(shortlists, *amounts, recall, len(queries) / seconds))
    return points


def _efforts(index: Index, k: int) -> Iterator[tuple[Shortlists, Shortlisting]]:
    cells = len(index.snapshot.sketches.cells.centroids)
    for candidates in _FAISS_CANDIDATES:
        probes = max(_CODES_PER_CANDIDATE * candidates * cells // len(index), 8)
        yield "faiss", Shortlisting(0, 0, min(probes, cells), candidates)
    efforts = [Shortlisting.at(caution, k) for caution in (0.0, *CAUTIONS[:4])]
    yield from (("words", effort._replace(probes=0, by_faiss=0)) for effort in efforts)
    yield from (("both", effort) for effort in efforts)
