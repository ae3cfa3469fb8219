"""Recall against speed for each source of candidates alone, and for both together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from qindex.classify.classifier import Queries
from qindex.evaluation.timing import timed
from qindex.index import Index
from qindex.runtime.progress import track
from qindex.runtime.threads import using_threads
from qindex.search.approximate import Shortlist
from qindex.search.autotune import MARGINS, count_hits
from qindex.search.ivfpq import list_count
from qindex.search.searcher import TopK
from qindex.search.topk import ScanParams
from qindex.shard_search import ShardQuery
from qindex.store.commit import ShardRef

Shortlists = Literal["faiss", "words", "both"]

_FAISS_CANDIDATES = (30, 100, 300, 1000)
_CODES_PER_CANDIDATE = 12  # scanned by FAISS when it is the only source
_NO_SCAN = ScanParams(share=0.0, margin=0.0, hard_below=math.inf)


@dataclass(frozen=True)
class Point:
    """One effort. A query reranks `candidates`, reads `postings`, and probes some IVF lists.

    `from_faiss` is the share of the neighbours found that took FAISS to find.
    """

    shortlists: Shortlists
    candidates: int
    postings: int
    probes: int
    recall: float
    queries_per_second: float
    from_faiss: float


def sweep(index: Index, queries: Queries, k: int = 10, threads: int | None = None) -> list[Point]:
    """Search for the queries at a range of efforts. Every shard gets the same effort."""
    searcher, count, points = index.searcher(), max(len(queries), 1), []
    sizes, query = (
        [shard.size for shard in searcher.reader.shards],
        ShardQuery(queries.vectors, k, 0),
    )
    efforts = list(_efforts(searcher.commit.shards[sizes.index(max(sizes))], k))
    with using_threads(threads):
        exact = TopK(*searcher.search(query, [None] * len(sizes)).nearest[:2])
        searcher.search(query, [efforts[0][1]] * len(sizes))  # loads FAISS and the kernels
        for source, effort in track(efforts, "Sweeping", len(efforts)):
            (found, _, work), seconds = timed(searcher.search, query, [effort] * len(sizes))
            hits, wanted = count_hits(TopK(*found[:2]), exact)
            reranked = round(work.candidates / count)
            point = Point(
                shortlists=source,
                candidates=effort.faiss_candidates * len(sizes) if source == "faiss" else reranked,
                postings=round(work.postings / count),
                probes=effort.probes,
                recall=float(hits.sum() / wanted.sum()) if wanted.any() else 1.0,
                queries_per_second=len(queries) / seconds,
                from_faiss=work.from_faiss / max(int((found.rows >= 0).sum()), 1),
            )
            points.append(point)
    return points


def _efforts(largest: ShardRef, k: int) -> Iterator[tuple[Shortlists, Shortlist]]:
    calls, lists = largest.shard.size, list_count(largest.shard.size)
    for candidates in _FAISS_CANDIDATES:
        probes = max(_CODES_PER_CANDIDATE * candidates * lists // calls, 8)
        yield "faiss", Shortlist(_NO_SCAN, min(probes, lists), candidates)
    hard_below = min(largest.trials, key=lambda trial: abs(trial.depth - k)).hard_below
    efforts = [Shortlist.for_depth(k, margin, hard_below) for margin in (0.0, *MARGINS[:4])]
    yield from (("words", effort._replace(probes=0, faiss_candidates=0)) for effort in efforts)
    yield from (("both", effort) for effort in efforts)
