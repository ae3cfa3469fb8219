"""Stored calls under a model: all that the vote, confidence and explanations read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from qindex.calls import Turn
from qindex.classify.model import Model, learn
from qindex.classify.multilabel import theme_table
from qindex.classify.vote import Vote, decide, voter_weights
from qindex.corpus import CallLabels, Corpus
from qindex.quaternions.counts import Quaternions
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F16, F64, I64, U8
from qindex.search.gram import WeightedCalls, gram_matrices
from qindex.search.hybrid import (
    DenseQueries,
    HybridSearcher,
    dense_gram_matrices,
    dense_similarities,
)
from qindex.search.overlap import overlaps, shared_term_counts
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import Searcher, TopK
from qindex.settings import Settings
from qindex.text.transcripts import Transcripts


@dataclass(frozen=True, eq=False)
class Queries:
    """Calls that are ready to search with. They fit only the `model` that encoded them."""

    transcripts: Transcripts
    quaternions: Quaternions
    vectors: Vectors
    model: Model
    dense: DenseQueries | None = None

    @classmethod
    def encode(
        cls, transcripts: Transcripts, model: Model, embeddings: F16 | None = None
    ) -> "Queries":
        """Without `embeddings`, the calls are matched by their words alone."""
        quaternions = model.count(transcripts)
        vectors = Vectors.encode(quaternions, model.vocabulary, model.settings)
        dense = None
        if model.settings.encoder and embeddings is not None:
            dense = DenseQueries(embeddings, model.settings.dense_weight)
        return cls(transcripts, quaternions, vectors, model, dense)

    def take(self, rows: I64) -> "Queries":
        embeddings = self.dense.embeddings[rows] if self.dense else None
        return Queries.encode(self.transcripts.take(rows), self.model, embeddings)

    def vote_settings(self, settings: Settings) -> Settings:
        """The settings under which voters compare with each other as they do with these queries."""
        if not settings.encoder:
            return settings
        return settings.changed(dense_weight=self.dense.weight if self.dense else 0.0)

    def scores(self) -> F64 | None:
        """Each query's score for each theme, or None if the system has no scorer."""
        by_words = self.model.scores(self.transcripts, self.quaternions)
        return self.model.with_dense_scores(by_words, self.dense)

    def __len__(self) -> int:
        return len(self.transcripts)


class Neighbourhood:
    """Some stored calls, such as the neighbours of a batch of queries from every shard.

    Args:
        vectors: the calls, in the vocabulary's numbering.
        read_turns: gives the text of the call in a row. Only explanations need it.
    """

    def __init__(
        self,
        model: Model,
        calls: CallLabels,
        vectors: Vectors,
        read_turns: Callable[[int], Sequence[Turn]],
    ) -> None:
        self.model, self.calls, self.read_turns = model, calls, read_turns
        self.weighted = WeightedCalls.under(vectors, model.vocabulary, model.settings)

    @cached_property
    def themes(self) -> I64:
        """Each call's theme number, or -1. A last item of -1 serves row -1."""
        return self.theme_table[:, 0]

    @cached_property
    def theme_table(self) -> I64:
        """Like `themes`, with further columns for the calls that have several labels."""
        table = theme_table(self.calls, self.model.themes)
        return np.vstack([table, np.full(table.shape[1], -1)])

    def encode(self, transcripts: Transcripts, embeddings: F16 | None = None) -> Queries:
        return Queries.encode(transcripts, self.model, embeddings)

    def vote(self, voters: TopK, scores: F64 | None, settings: Settings | None = None) -> Vote:
        """Let the voters choose a theme, together with the model's `scores` if it has any."""
        settings = settings or self.model.settings
        return self.decide(voters, self.voter_weights(voters, settings), scores, settings.blend)

    def voter_weights(self, voters: TopK, settings: Settings) -> F64:
        return voter_weights(voters, settings, partial(self._gram_matrices, settings))

    def _gram_matrices(self, settings: Settings, rows: I64) -> F64:
        by_words, weight = gram_matrices(self.weighted, rows), settings.dense_weight
        if not settings.encoder or self.calls.embeddings is None:
            return by_words
        return (1 - weight) * by_words + weight * dense_gram_matrices(self.calls.embeddings, rows)

    def decide(self, voters: TopK, weights: F64, scores: F64 | None, blend: float) -> Vote:
        labels = self.theme_table[voters.rows]
        return decide(voters, labels, weights, scores, blend, len(self.model.themes))

    def overlaps(self, queries: Queries, rows: I64) -> F64:
        """How much each query has in common with its row, from 0 to 1. Row -1 gives 0."""
        by_words = overlaps(self.weighted, queries.vectors, rows)
        if queries.dense is None:
            return by_words
        return (1 - queries.dense.weight) * by_words + self.meaning(queries, rows[:, None])[:, 0]

    def meaning(self, queries: Queries, rows: I64) -> F64:
        """The embeddings' part of each query's similarity to the calls in its row of `rows`."""
        if queries.dense is None or self.calls.embeddings is None:
            return np.zeros(rows.shape)
        embeddings, weight = queries.dense
        return weight * dense_similarities(self.calls.embeddings, embeddings, rows)

    def shared_term_counts(self, queries: Queries, rows: I64) -> U8:
        """For each entry of the queries' quaternions, how many of its query's `rows` have the term.

        `rows` has shape (queries, n), and may hold -1.
        """
        asked = queries.quaternions
        terms = self.model.vocabulary.look_up(asked.terms)[0][asked.term]
        return shared_term_counts(self.weighted, asked.offsets, terms, rows)

    def labels(self, vote: Vote) -> list[str | None]:
        names = [*self.model.themes, None]
        return [names[winner] for winner in vote.winners.tolist()]


class Classifier(Neighbourhood):
    """Calls in memory, with exact search. Each cross-validation fold and tuning trial makes one."""

    calls: Corpus

    def __init__(self, calls: Corpus, quaternions: Quaternions, model: Model) -> None:
        self.model, self.calls, self.quaternions = model, calls, quaternions
        self.read_turns = calls.transcripts.turns

    @staticmethod
    def fit(calls: Corpus, settings: Settings, counted: Quaternions | None = None) -> "Classifier":
        model, quaternions = learn(calls, settings, counted)
        return Classifier(calls, quaternions, model)

    @cached_property
    def weighted(self) -> WeightedCalls:  # type: ignore[override]
        vocabulary, settings = self.model.vocabulary, self.model.settings
        vectors = Vectors.encode(self.quaternions, vocabulary, settings)
        return WeightedCalls.under(vectors, vocabulary, settings)

    @cached_property
    def searcher(self) -> Searcher:
        model, calls = self.model, self.weighted.calls
        return Searcher.in_memory(calls, self.calls.by_id, model.vocabulary, model.settings)

    def voters(self, queries: Queries, k: int, row_filter: RowFilter = NO_FILTER) -> TopK:
        """The k nearest labelled calls."""
        labelled = self.calls.labelled
        only_labelled = row_filter.within(None if np.all(labelled) else labelled)
        return self.nearest(queries, k, only_labelled)

    def nearest(self, queries: Queries, k: int, row_filter: RowFilter = NO_FILTER) -> TopK:
        """The k nearest calls, labelled or not."""
        if queries.dense is None:
            return self.searcher.exact(queries.vectors, k, row_filter)
        assert self.calls.embeddings is not None
        hybrid = HybridSearcher(self.searcher, self.calls.embeddings)
        return hybrid.search(queries.vectors, queries.dense, k, row_filter)[0]

    def classify(self, queries: Queries, voters: TopK | None = None) -> Vote:
        voters = voters or self.voters(queries, self.model.settings.k)
        return self.vote(voters, queries.scores(), queries.vote_settings(self.model.settings))
