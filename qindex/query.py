"""Answer queries: encode them, search every shard, merge the hits, and let the neighbours vote."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs

from qindex.calls import Call, Turn
from qindex.classify.answers import answer, listed
from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.confidence import check_target
from qindex.classify.model import Model
from qindex.classify.vote import among_voters
from qindex.corpus import CallLabels, prepare_calls
from qindex.distributed.executor import Executor, Tag
from qindex.filters.conditions import Where
from qindex.inputs import Calls, as_calls
from qindex.options import QueryOptions, Search
from qindex.quaternions.vectors import Vectors
from qindex.reader import IndexReader
from qindex.results import Found, Result
from qindex.runtime.arrays import F64, I64, U64, batches
from qindex.runtime.progress import step
from qindex.runtime.threads import in_parallel
from qindex.search.approximate import Effort, Shortlist
from qindex.search.autotune import choose_effort
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import TopK
from qindex.search.topk import Work
from qindex.shard_search import Hits, OpenShard, ShardQuery, ShardResults
from qindex.spans.openings import Openings, fit_openings
from qindex.spans.segmentation import TopThemes
from qindex.spans.timeline import with_second_theme, with_spans
from qindex.store.commit import Commit, ShardRef
from qindex.text.transcripts import Transcripts

_BATCH = 256
# "auto" uses approximate search only if it costs at most this fraction of exact search.
_WORTH_APPROXIMATING = 0.8
_FEWEST_CALLS_TO_APPROXIMATE = 1_000  # below this, it would save only microseconds
# From this size, asking FAISS for every query costs less than scanning twice for the hard ones.
_FEWEST_CALLS_FOR_FAISS_FIRST = 75_000


class Neighbours(NamedTuple):
    """The neighbours of a batch of queries.

    `nearest` holds the neighbours to list, and `voters` the labelled neighbours that vote. Both
    hold positions in `calls`. `rows` maps those positions to rows of the index.
    """

    calls: Neighbourhood
    nearest: TopK
    voters: TopK
    rows: I64


class IndexSearcher:
    """One commit with its shards open. Threads may share it.

    Args:
        tag: lets a cluster keep the shards open for its next client.
    """

    def __init__(self, commit: Commit, executor: Executor, tag: Tag | None = None) -> None:
        self.commit, self.model = commit, commit.model
        self._efforts: dict[tuple[int, Search, float | None], list[Effort | None]] = {}
        with step("Opening shards"):
            shared = executor.share(self.model.vocabulary), self.model.settings
            handles = executor.keep(OpenShard, commit.shards, *shared, tag=tag)
        self.reader = IndexReader([ref.shard for ref in commit.shards], executor, handles)
        self._openings: Openings | None = None
        self._fitting = threading.Lock()

    def openings(self) -> Openings:
        """The model for calls in progress. The first caller fits it, and any others wait."""
        with self._fitting:
            if self._openings is None:
                sample = self.reader.corpus(self.reader.training_rows())
                self._openings = fit_openings(self.model, sample)
            return self._openings

    def encode(self, calls: Sequence[Call]) -> Queries:
        return self.encode_masked(*prepare_calls(calls, mask=self.model.settings.mask))

    def encode_masked(self, calls: Sequence[Call], transcripts: Transcripts) -> Queries:
        embedder = self.model.embedder
        embeddings = embedder.embed(calls, transcripts) if embedder else None
        return Queries.encode(transcripts, self.model, embeddings)

    def encode_again(self, queries: Queries) -> Queries:
        """Re-encode queries from another model, reusing embeddings if the encoder is the same."""
        embedder, other, embeddings = self.model.embedder, queries.model.embedder, None
        if embedder and other and queries.dense and embedder.is_same(other):
            embeddings = queries.dense.embeddings
        elif embedder:
            embeddings = embedder.embed_words(queries.transcripts)
        return Queries.encode(queries.transcripts, self.model, embeddings)

    def all_vectors(self) -> Vectors:
        parts = self.reader.map_rows(OpenShard.neighbours, self.reader.live_rows)
        return Vectors.concatenate([vectors for _, vectors in parts])

    def efforts(self, k: int, search: Search, recall: float | None) -> list[Effort | None]:
        """For each shard, the effort of approximate search, or None to search it exactly.

        A `recall` of None stands for the index's own. Any other is validated when first seen.
        """
        if (key := (k, search, recall)) not in self._efforts:
            valid = QueryOptions(recall=recall).settings(self.model.settings).recall
            self._efforts[key] = [effort_for(ref, k, search, valid) for ref in self.commit.shards]
        return self._efforts[key]

    def search(
        self, query: ShardQuery, efforts: Sequence[Effort | None], row_filter: RowFilter = NO_FILTER
    ) -> ShardResults:
        """Search every shard and merge the results. The rows returned are index-wide."""
        reader, offsets = self.reader, self.reader.offsets
        if len(efforts) == 1:
            return reader.on_first(OpenShard.search, efforts[0], row_filter, query)
        filters = [row_filter.for_rows(slice(*span)) for span in pairwise(offsets)]
        shared = (reader.executor.share(query),)
        nearest, voters, work = zip(
            *reader.map(OpenShard.search, efforts, filters, shared=shared), strict=True
        )
        merged = _merge(nearest, offsets, query.depth)
        are_same = all(one is other for one, other in zip(nearest, voters, strict=True))
        merged_voters = merged if are_same else _merge(voters, offsets, query.voters)
        return ShardResults(merged, merged_voters, Work.total(work))

    def neighbours(
        self, results: ShardResults, top: int, voters: int, model: Model | None = None
    ) -> Neighbours:
        """Fetch the first `top` calls and the first `voters` labelled calls of each query.

        They vote under `model`, which must have the index's vocabulary and themes.
        """
        kept = [
            TopK(hits.rows, hits.similarities).first(count)
            for hits, count in ((results.nearest, top), (results.voters, voters))
        ]
        rows = np.unique(np.concatenate([kept[0].rows, kept[1].rows], axis=None))
        rows = rows[rows >= 0]
        labels, vectors = zip(*self.reader.map_rows(OpenShard.neighbours, rows), strict=True)

        def read_turns(position: int) -> Sequence[Turn]:
            return next(self.reader.calls(rows[position : position + 1])).turns

        calls = Neighbourhood(
            model or self.model, CallLabels.join(*labels), Vectors.concatenate(vectors), read_turns
        )
        nearest, labelled = (
            each._replace(rows=np.where(each.rows < 0, -1, rows.searchsorted(each.rows)))
            for each in kept
        )
        return Neighbours(calls, nearest, labelled, rows)


class PreparedQuery:
    """A query with fixed options, for answering a stream of calls. Make one with `Index.ask`.

    It reads the commit that was current when it was made, and does not see later changes.

    Attributes:
        settings: the index's settings, with the changes for these queries.
        search: "exact" only if every shard is searched exactly.
    """

    def __init__(self, searcher: IndexSearcher, options: QueryOptions) -> None:
        self._searcher, self.partial = searcher, options.partial
        self._model, self._confidence = (
            searcher.openings() if self.partial else (searcher.model, searcher.commit.confidence)
        )
        stored = self._model.settings
        self.settings = options.settings(stored)
        # A change can put the index's own target out of reach. Every call then goes to review.
        if self.settings.target_accuracy != stored.target_accuracy:
            check_target(self._confidence, self.settings.target_accuracy)
        self.top, self.max_distance, self.explain = (
            options.top,
            options.max_distance,
            options.explain,
        )
        self.spans = options.spans
        # Confidence was calibrated with the stored k, so fetch at least that many voters.
        self._voters = max(self.settings.k, stored.k)
        self._depth = max(self._voters, self.top)
        self._filter, kind = filter_and_search(searcher, options.where, options.search)
        self._efforts = searcher.efforts(self._depth, kind, self.settings.recall)
        self.search: Literal["exact", "approx"] = "approx" if any(self._efforts) else "exact"

    @property
    def is_filtered(self) -> bool:
        """Whether there are conditions on the stored calls."""
        return len(self._filter.allowed) > 0

    @property
    def excludes_all(self) -> bool:
        """Whether no stored call meets the conditions."""
        return self.is_filtered and not self._filter.allowed.any()

    @cached_property
    def threshold(self) -> float:
        """The lowest confidence at which an answer is accepted."""
        confidence, settings = self._confidence, self.settings
        if confidence is None:
            return inf
        return confidence.threshold(settings.target_accuracy, settings.review_rate)

    def answer(self, calls: Calls) -> Iterator[Result]:
        """Results in input order. The calls stream through in batches, one on each core.

        If reading the calls fails, those read so far are answered before the error is raised.
        """
        failures: list[Exception] = []

        def until_failure() -> Iterator[Call]:
            try:
                yield from as_calls(calls)
            except Exception as failure:
                failures.append(failure)

        for results in in_parallel(self.answer_batch, batches(until_failure(), _BATCH)):
            yield from results
        if failures:
            raise failures.pop()

    def answer_batch(self, calls: Sequence[Call]) -> list[Result]:
        """Answer these calls together, without waiting for more."""
        return self._answer(calls, self._filter)

    def answer_stored(self, ids: Iterable[str]) -> Iterator[Result]:
        """Answer stored calls. Each is excluded from its own results."""
        reader = self._searcher.reader
        for batch in batches(ids, _BATCH):
            rows = reader.rows_of(batch)
            keys: U64 = np.arange(reader.offsets[-1], dtype=np.uint64)
            without_itself = self._filter._replace(keys=keys, excluded=keys[rows])
            yield from self._answer(list(reader.calls(rows)), without_itself, stored=True)

    def _answer(
        self, calls: Sequence[Call], row_filter: RowFilter, stored: bool = False
    ) -> list[Result]:
        model, confidence = self._model, self._confidence
        calls, transcripts = prepare_calls(calls, mask=model.settings.mask)
        if self.partial:
            queries = Queries.encode(transcripts, model)
        else:
            queries = self._searcher.encode_masked(calls, transcripts)
        near = self._neighbours(queries, row_filter)
        results, vote = answer(
            near.calls, calls, queries, near.nearest, near.voters, confidence, self, stored=stored
        )
        if self.partial:
            heard = zip(results, calls, strict=True)
            results = [structs.replace(result, turns=len(call.turns)) for result, call in heard]
        # With a filter, use `shares`, because `totals` includes themes that the filter excludes.
        top_themes = TopThemes.of_vote(
            vote.shares if self.is_filtered else vote.totals, vote.winners
        )
        if not self.spans:
            return with_second_theme(results, model, transcripts, top_themes)
        return with_spans(
            results,
            calls,
            model,
            transcripts,
            top_themes,
            classify=lambda parts, of: self._score_parts(parts, row_filter.for_queries(of)),
            quote=self.explain,
        )

    def _neighbours(self, queries: Queries, row_filter: RowFilter) -> Neighbours:
        query = ShardQuery(queries.vectors, self._depth, self._voters, queries.dense)
        found = self._searcher.search(query, self._efforts, row_filter)
        return self._searcher.neighbours(found, self.top, self._voters, self._model)

    def _score_parts(self, parts: Transcripts, row_filter: RowFilter) -> F64:
        """Theme scores for parts of calls.

        With a linear model and no filter, the search is skipped, because that model alone is as
        accurate. It is not used for a stored call, because it has learnt that call's label.
        """
        model = self._model
        is_stored = len(row_filter.keys) > 0
        scores = None if is_stored else model.scores(parts, model.count(parts))
        if model.linear and scores is not None and not self.is_filtered:
            return scores
        queries = Queries.encode(parts, model)
        near = self._neighbours(queries, row_filter)
        settings = queries.vote_settings(self.settings)
        vote = near.calls.vote(near.voters.first(settings.k), scores, settings)
        return among_voters(vote).shares if self.is_filtered else vote.totals


def find(searcher: IndexSearcher, queries: Queries, options: QueryOptions) -> Found:
    """The `options.top` nearest calls of each query, without a vote."""
    if queries.model is not searcher.model:  # encoded by another index, or before a change
        queries = searcher.encode_again(queries)
    row_filter, kind = filter_and_search(searcher, options.where, options.search)
    efforts = searcher.efforts(options.top, kind, options.recall)
    query = ShardQuery(queries.vectors, options.top, 0, queries.dense)
    hits = searcher.search(query, efforts, row_filter).nearest
    near = TopK(hits.rows, hits.similarities).within(options.max_distance)
    return Found(*listed(near, hits.ids), "approx" if any(efforts) else "exact")


def filter_and_search(
    searcher: IndexSearcher, where: Where | None, search: Search
) -> tuple[RowFilter, Search]:
    """The row filter for `where`, and the kind of search to run.

    A filtered search is exact, so that it finds the true neighbours at any selectivity. The one
    exception is "approx" with a filter that most calls pass, where the measured recall still holds.
    """
    if not where:
        return NO_FILTER, search
    allowed = searcher.reader.matching(where)
    is_broad = 2 * np.count_nonzero(allowed) > len(allowed)
    return RowFilter(allowed), "approx" if search == "approx" and is_broad else "exact"


def effort_for(ref: ShardRef, k: int, search: Search, recall: float) -> Effort | None:
    """The approximate-search parameters for one shard, or None for exact search.

    Even "approx" falls back to exact search if no measured effort reaches the recall.
    """
    if search == "exact" or (search == "auto" and ref.shard.size < _FEWEST_CALLS_TO_APPROXIMATE):
        return None
    choice = choose_effort(ref.trials, k, recall)
    if choice is None or (search == "auto" and choice.cost > _WORTH_APPROXIMATING):
        return None
    if isinstance(choice.effort, Shortlist) and ref.shard.size >= _FEWEST_CALLS_FOR_FAISS_FIRST:
        return choice.effort._replace(faiss_for_all=True)
    return choice.effort


def _merge(parts: Sequence[Hits], offsets: I64, k: int) -> Hits:
    """The best k of all the shards' hits. Ties go by id, just as they do within a shard."""
    shifted = zip(parts, offsets, strict=False)
    rows = np.hstack([np.where(part.rows < 0, -1, part.rows + first) for part, first in shifted])
    similarities, ids = (np.hstack(column) for column in list(zip(*parts, strict=True))[1:])
    keys = np.where(rows < 0, 1, -similarities)
    order = np.argsort(keys, axis=1, kind="stable")
    best = np.take_along_axis(keys, order[:, : k + 1], axis=1)
    for query in np.flatnonzero(((best[:, 1:] == best[:, :-1]) & (best[:, 1:] <= 0)).any(axis=1)):
        pairs = list(zip(keys[query].tolist(), ids[query], strict=True))
        order[query] = sorted(range(len(pairs)), key=pairs.__getitem__)
    return Hits._make(
        np.take_along_axis(each, order[:, :k], 1) for each in (rows, similarities, ids)
    )
