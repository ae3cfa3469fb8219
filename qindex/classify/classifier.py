"""Calls and a model: enough for exact search and a vote. Each fold and trial makes one."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from qindex.classify.model import Model, learn, number_themes
from qindex.classify.vote import Vote, decide, voter_weights
from qindex.corpus import Corpus
from qindex.quaternions.counts import Quaternions
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, U8
from qindex.search.gram import gram_matrix
from qindex.search.overlap import Listed, overlaps, witnesses
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import Searcher, TopK
from qindex.settings import Settings
from qindex.text.transcripts import Transcripts


@dataclass(frozen=True, eq=False)
class Queries:
    """Calls made ready to search with. They fit only the `model` that encoded them."""

    transcripts: Transcripts
    quaternions: Quaternions
    vectors: Vectors
    model: Model

    def __len__(self) -> int:
        return len(self.transcripts)


@dataclass(frozen=True, eq=False)
class Classifier:
    calls: Corpus
    quaternions: Quaternions
    model: Model

    @staticmethod
    def fit(calls: Corpus, settings: Settings, counted: Quaternions | None = None) -> "Classifier":
        model, quaternions = learn(calls, settings, counted)
        return Classifier(calls, quaternions, model)

    @cached_property
    def searcher(self) -> Searcher:
        model = self.model
        return Searcher(self.quaternions, model.vocabulary, model.settings, self.calls.by_id)

    @cached_property
    def themes(self) -> I64:
        """Each call's theme number, or -1. The last is -1 too: it is what row -1 points at."""
        return number_themes([*self.calls.labels, None], self.model.themes)

    def encode(self, transcripts: Transcripts) -> Queries:
        quaternions = self.model.count(transcripts)
        return Queries(transcripts, quaternions, self.searcher.weigh(quaternions), self.model)

    def voters(
        self, queries: Queries, k: int, nearest: TopK | None = None, limits: RowFilter = NO_FILTER
    ) -> TopK:
        """The k nearest labelled calls, taken from `nearest` wherever those all have labels."""
        labelled = self.calls.labelled
        if nearest is None:
            return self.searcher.exact(queries.vectors, k, limits.within(labelled))
        voters = nearest.first(k)
        again = np.flatnonzero(((voters.rows >= 0) & ~labelled[voters.rows]).any(axis=1))
        if len(again):
            vectors = queries.vectors.take(again)
            found = self.searcher.exact(vectors, k, limits.within(labelled).of_queries(again))
            voters.rows[again], voters.similarities[again] = found
        return voters

    def poll(self, voters: TopK, scores: F64 | None, settings: Settings | None = None) -> Vote:
        """Have the voters name a theme, along with the model's `scores` if it has any."""
        settings = settings or self.model.settings
        return self.decide(voters, self.says(voters, settings), scores, settings.blend)

    def says(self, voters: TopK, settings: Settings) -> F64:
        return voter_weights(voters, settings, partial(gram_matrix, self.searcher.space))

    def decide(self, voters: TopK, says: F64, scores: F64 | None, blend: float) -> Vote:
        return decide(voters, self.themes[voters.rows], says, scores, blend, len(self.model.themes))

    def classify(self, queries: Queries, voters: TopK | None = None) -> Vote:
        voters = voters or self.voters(queries, self.model.settings.k)
        return self.poll(voters, self.model.scores(queries.transcripts, queries.quaternions))

    def overlaps(self, queries: Queries, rows: I64) -> F64:
        """How much each query has in common with its row, from 0 to 1. Row -1 gives 0."""
        return overlaps(self.searcher.space, queries.vectors, rows)

    def witnesses(self, queries: Queries, rows: I64) -> U8:
        """For each entry of the queries' quaternions, how many of its query's `rows` have the term.

        `rows` has shape (queries, n), and may hold -1.
        """
        asked = self._list(queries.quaternions)
        return witnesses(asked, self._listed, rows, len(self.model.vocabulary.terms))

    @cached_property
    def _listed(self) -> Listed:
        return self._list(self.quaternions)

    def _list(self, calls: Quaternions) -> Listed:
        return Listed(calls.offsets, calls.term, self.model.vocabulary.look_up(calls.terms)[0])

    def labels(self, poll: Vote) -> list[str | None]:
        names = [*self.model.themes, None]
        return [names[winner] for winner in poll.winners.tolist()]

    def is_valid(self) -> bool:
        return len(self.quaternions) == len(self.calls)
