"""The nearest calls overall, from each shard's nearest."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from qindex.cluster.shards import Hits
from qindex.runtime.arrays import I64, offsets_of
from qindex.search.searcher import TopK


def merge(hits: Sequence[Hits], depth: int, k: int) -> tuple[Hits, list[list[str]]]:
    """The merged hits, and their ids again in a list for each shard, in the same order."""
    ids = [id_ for each in hits for id_ in each.ids]
    starts = offsets_of([len(each.ids) for each in hits])
    ranks = np.full(len(ids) + 1, len(ids))  # the last is for row -1, which so loses every tie
    ranks[sorted(range(len(ids)), key=ids.__getitem__)] = np.arange(len(ids))
    nearest = _best([each.nearest for each in hits], starts, ranks, depth)
    voters = _best([each.voters for each in hits], starts, ranks, k)
    merged, rows = Hits.among(ids, nearest, voters)
    bounds = pairwise(np.searchsorted(rows, starts))
    return merged, [merged.ids[start:stop] for start, stop in bounds]


def _best(parts: Sequence[TopK], starts: I64, ranks: I64, count: int) -> TopK:
    """Similarities are rounded alike in every shard, so ties go by id just as in one file."""
    shifted = zip(parts, starts, strict=False)
    rows = np.hstack([np.where(part.rows < 0, -1, part.rows + start) for part, start in shifted])
    similarities = np.hstack([part.similarities for part in parts])
    order = np.lexsort((ranks[rows], -similarities))[:, :count]
    return TopK._make(np.take_along_axis(each, order, axis=1) for each in (rows, similarities))
