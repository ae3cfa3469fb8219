"""A shard in memory, and what a worker does with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qindex.classify.model import Model
from qindex.cluster.choosing import Choice
from qindex.cluster.pieces import Piece
from qindex.corpus import Corpus
from qindex.engine.snapshot import Search, Snapshot
from qindex.runtime.arrays import I64, U8
from qindex.search.approximate import Effort
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import TopK
from qindex.text.transcripts import Transcripts


@dataclass(frozen=True, eq=False)
class LoadedShard:
    snapshot: Snapshot
    file_bytes: int

    def __sizeof__(self) -> int:
        """Tells a scheduler that queries are cheaper to move than this is."""
        return 2 * self.file_bytes

    def calls(self) -> Corpus:
        return self.snapshot.calls

    def named(self, ids: Collection[str]) -> Corpus:
        """Those of these calls that it has."""
        calls = self.snapshot.calls
        return calls.take(calls.rows_of(id_ for id_ in ids if id_ in calls.rows))


def load_shard(piece: Piece, model: Model) -> LoadedShard:
    return LoadedShard(piece.snapshot(model), piece.path.stat().st_size)


class Request(NamedTuple):
    """What every shard is asked for: `depth` calls, and `k` labelled ones."""

    depth: int
    k: int
    search: Search
    recall: float
    choice: Choice | None


class Batch(NamedTuple):
    """Some queries, whether they are for a vote, and for stored calls, the id each may not find."""

    transcripts: Transcripts
    votes: bool
    hidden: Sequence[str] = ()


class Hits(NamedTuple):
    """A shard's nearest calls, and its nearest labelled ones. Their rows point into `ids`."""

    ids: list[str]
    nearest: TopK
    voters: TopK

    @classmethod
    def among(cls, ids: Sequence[str], nearest: TopK, voters: TopK) -> tuple["Hits", I64]:
        """Hits with only the ids that they use, and the rows that those had."""
        rows = np.setdiff1d(np.concatenate([nearest.rows, voters.rows], axis=None), [-1])
        used = [ids[row] for row in rows.tolist()]
        return cls(used, _renumbered(nearest, rows), _renumbered(voters, rows)), rows


class Plan(NamedTuple):
    """How one shard meets a request. `allowed` is its filter's outcome, a bit for each call."""

    request: Request
    effort: Effort | None
    allowed: U8 | None


def plan(shard: LoadedShard, request: Request) -> Plan:
    depth, _, search, recall, choice = request
    effort = shard.snapshot.plan(depth, search, recall, filtered=choice is not None)
    allowed = np.packbits(choice(shard.calls())) if choice else None
    return Plan(request._replace(choice=None), effort, allowed)


def search(shard: LoadedShard, plan: Plan, batch: Batch) -> Hits:
    snapshot, limits = shard.snapshot, _limits(shard.calls(), plan, batch)
    queries = snapshot.encode(batch.transcripts)
    nearest = snapshot.nearest(queries, plan.request.depth, plan.effort, limits)
    voters = snapshot.voters(queries, plan.request.k, nearest, limits) if batch.votes else nearest
    return Hits.among(snapshot.calls.ids, nearest, voters)[0]


def _renumbered(nearest: TopK, rows: I64) -> TopK:
    places = np.where(nearest.rows < 0, -1, np.searchsorted(rows, nearest.rows))
    return TopK(places, nearest.similarities)


def _limits(calls: Corpus, plan: Plan, batch: Batch) -> RowFilter:
    limits = NO_FILTER
    if plan.allowed is not None:
        limits = limits.within(np.unpackbits(plan.allowed, count=len(calls)).view(np.bool_))
    if batch.hidden:
        limits = limits.hiding([calls.rows_of({id_} & calls.rows.keys()) for id_ in batch.hidden])
    return limits
