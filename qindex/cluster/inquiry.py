"""A query of every shard: search each, merge, and vote among the calls that are left."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qindex.calls import Call
from qindex.classify.answers import listed
from qindex.classify.classifier import Classifier, Queries
from qindex.classify.model import Model
from qindex.cluster import shards
from qindex.cluster.choosing import choice_of
from qindex.cluster.edition import Edition
from qindex.cluster.merging import merge
from qindex.cluster.shards import Batch, Hits, LoadedShard, Plan, Request
from qindex.cluster.workers import Kept, Workers
from qindex.corpus import Corpus
from qindex.engine.inquiry import BaseInquiry, tokenize
from qindex.engine.options import Options
from qindex.results import Found, Result
from qindex.text.transcripts import Transcripts


@dataclass(frozen=True, eq=False)
class Loaded:
    """An edition whose shards are in memory, here or on the workers."""

    edition: Edition
    shards: list[Kept[LoadedShard]]
    workers: Workers

    def find(self, ids: Sequence[str]) -> Corpus:
        """Those of these calls that are stored."""
        return Corpus.join(*self.workers.map(LoadedShard.named, self.shards, dict.fromkeys(ids)))

    def calls(self, ids: Sequence[str]) -> list[Call]:
        found = self.find(ids)
        return list(found.calls(found.rows_of(ids)))


@dataclass(frozen=True, eq=False)
class ShardedInquiry(BaseInquiry):
    loaded: Loaded
    plans: list[Plan]

    @classmethod
    def of(cls, loaded: Loaded, options: Options) -> "ShardedInquiry":
        where, recall = options.where, options.settings.recall
        choice = choice_of(where, loaded.shards, loaded.workers) if where else None
        request = Request(options.depth, options.voters, options.search, recall, choice)
        plans = list(loaded.workers.map(shards.plan, loaded.shards, request))
        return cls(options, loaded.edition.confidence, loaded, plans)

    @property
    def excludes_all(self) -> bool:
        return all(plan.allowed is not None and not plan.allowed.any() for plan in self.plans)

    @property
    def search(self) -> Literal["exact", "approx"]:
        """Exact only if it is so in every shard."""
        return "approx" if any(plan.effort for plan in self.plans) else "exact"

    def find(self, queries: Queries) -> Found:
        hits, _ = self._search(Batch(queries.transcripts, votes=False))
        ids = np.array([*hits.ids, ""], object)  # the last is what row -1 points at
        return Found(*listed(hits.nearest.within(self.options.max_distance), ids), self.search)

    def answer_batch(self, calls: Sequence[Call], hidden: Sequence[str] = ()) -> list[Result]:
        loaded, transcripts = self.loaded, tokenize(calls)
        hits, ids_by_shard = self._search(Batch(transcripts, votes=True, hidden=hidden))
        wanted = [pair for pair in zip(loaded.shards, ids_by_shard, strict=True) if pair[1]]
        near = neighbourhood(
            loaded.edition.model, loaded.workers.starmap(LoadedShard.named, wanted)
        )
        return self._conclude(near, calls, near.encode(transcripts), hits.nearest, hits.voters)

    def _stored(self, ids: Sequence[str]) -> list[Call]:
        return self.loaded.calls(ids)

    def _search(self, batch: Batch) -> tuple[Hits, list[list[str]]]:
        workers = self.loaded.workers
        sent = workers.share(batch)
        tasks = ((*pair, sent) for pair in zip(self.loaded.shards, self.plans, strict=True))
        hits = list(workers.starmap(shards.search, tasks))
        return merge(hits, self.options.depth, self.options.voters)


def neighbourhood(model: Model, parts: Iterable[Corpus] = ()) -> Classifier:
    """A few calls under the merged model. They vote among themselves as they would among all."""
    # A silent call comes last, since a searcher needs one and there may be no other.
    calls = Corpus.join(*parts, Corpus([""], [None], [None], [{}], Transcripts.from_turns([[]])))
    return Classifier(calls, model.count(calls.transcripts), model)
