"""Everything that is fitted on the stored calls' words and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from qindex.classify.centroids import Centroids
from qindex.classify.dense_scorer import DenseScorer
from qindex.classify.linear import LinearModel
from qindex.classify.multilabel import one_row_per_label
from qindex.classify.naive_bayes import NaiveBayes
from qindex.classify.sampling import TRAINING_SEED, training_rows
from qindex.classify.scorers import Batch, Scorer, TrainingSet
from qindex.corpus import Corpus
from qindex.quaternions.counts import Quaternions, count_terms
from qindex.quaternions.term_stats import count_term_stats
from qindex.runtime.arrays import F64, I64
from qindex.runtime.progress import step
from qindex.search.hybrid import DenseQueries
from qindex.semantic.embedder import Embedder
from qindex.settings import Settings
from qindex.text.chunk_learning import learn_chunks
from qindex.text.chunks import ChunkFinder
from qindex.text.terms import Terms, word_terms
from qindex.text.transcripts import Transcripts
from qindex.text.vocabulary import TermStats, Vocabulary

# For each value of the setting `scores`, the field of `Model` that holds the scorer, and its class.
SCORERS: dict[str, tuple[str, type[Scorer]]] = {
    "centroid": ("centroids", Centroids),
    "linear": ("linear", LinearModel),
}


@dataclass(frozen=True, eq=False)
class Model:
    """`themes` is sorted, and gives the order of every array that has a column for each theme."""

    settings: Settings
    themes: list[str]
    chunks: list[str]
    vocabulary: Vocabulary
    naive_bayes: NaiveBayes
    centroids: Centroids | None = None
    linear: LinearModel | None = None
    dense: DenseScorer | None = None
    embedder: Embedder | None = None

    @classmethod
    def fit(
        cls, settings: Settings, stats: TermStats, sample: Corpus, chunks: list[str]
    ) -> "Model":
        """Fit the term weights and the scorer.

        Args:
            stats: of every call, counted by `count_quaternions` with the same chunks.
            sample: the labelled calls that `training_rows` chose, in any order.
            chunks: what `fit_chunks` returned for that sample.
        """
        vocabulary = Vocabulary.fit(stats, settings)
        model = cls(settings, sorted(stats.themes), chunks, vocabulary, NaiveBayes.fit(stats))
        if not model.themes or settings.scores not in SCORERS:
            return model
        field, scorer = SCORERS[settings.scores]
        with step("Training the theme scorer"):
            sample = _in_draw_order(sample)
            rows, themes = one_row_per_label(sample, model.themes)
            sample = sample if len(rows) == len(sample) else sample.take(rows)
            terms = model.terms(sample.transcripts)
            training = TrainingSet(
                settings, stats, model.vocabulary, sample.transcripts, terms, themes
            )
            fitted: dict[str, Any] = {field: scorer.fit(training)}
            if settings.encoder and sample.embeddings is not None:
                fitted["dense"] = DenseScorer.fit(sample.embeddings, themes, len(model.themes))
        return replace(model, **fitted)

    @property
    def scorer(self) -> Scorer | None:
        return self.centroids or self.linear

    @property
    def boosts(self) -> F64:
        """What the scorer adds to each theme's score for having few examples."""
        return self.linear.boosts.astype(np.float64) if self.linear else np.zeros(len(self.themes))

    def terms(self, transcripts: Transcripts) -> Terms:
        return _terms(transcripts, self._finder, self.settings)

    @cached_property
    def _finder(self) -> ChunkFinder | None:
        return _finder_of(self.chunks)

    def count(self, transcripts: Transcripts) -> Quaternions:
        return count_terms(transcripts, self.terms(transcripts), self.settings.segments)

    def batch(self, transcripts: Transcripts, quaternions: Quaternions) -> Batch:
        """Some calls in the form that the scorer takes."""
        terms = self.terms(transcripts)
        return Batch(self.settings, self.vocabulary, transcripts, terms, quaternions)

    def scores(self, transcripts: Transcripts, quaternions: Quaternions) -> F64 | None:
        """Each call's score for each theme, or None if the system has no scorer."""
        return self.scorer.score(self.batch(transcripts, quaternions)) if self.scorer else None

    def with_dense_scores(self, scores: F64 | None, queries: DenseQueries | None) -> F64 | None:
        """Blend the scores of the words with those of the embeddings, if the system has both."""
        if scores is None or queries is None or self.dense is None:
            return scores
        return (1 - queries.weight) * scores + queries.weight * self.dense.score(queries.embeddings)

    def is_valid(self) -> bool:
        shape = len(self.vocabulary.terms), len(self.themes)
        width = len(self.embedder.probe) if self.embedder else 0
        if bool(self.settings.encoder) != bool(width):
            return False
        if self.dense and self.dense.coefficients.shape != (width, len(self.themes)):
            return False
        return all(part.has_shape(*shape) for part in (self.naive_bayes, self.scorer) if part)


def fit_chunks(sample: Corpus, settings: Settings) -> list[str]:
    """The phrases that count as terms, from the labelled calls that `training_rows` chose."""
    if not settings.chunks or not len(sample):
        return []
    with step("Learning chunks"):
        sample = _in_draw_order(sample)
        terms = word_terms(sample.transcripts, settings)
        stats = count_term_stats(count_terms(sample.transcripts, terms, "symmetric"), sample.labels)
        themes = number_themes(sample.labels, sorted(stats.themes))
        return learn_chunks(sample.transcripts, terms, stats.keywords(settings), themes, settings)


def count_quaternions(
    transcripts: Transcripts, settings: Settings, chunks: list[str]
) -> Quaternions:
    """What `Model.count` gives, for use before the model is fitted."""
    terms = _terms(transcripts, _finder_of(chunks), settings)
    return count_terms(transcripts, terms, settings.segments)


def learn(
    corpus: Corpus, settings: Settings, counted: Quaternions | None = None
) -> tuple[Model, Quaternions]:
    """Fit a model on calls in memory, and count their quaternions.

    `counted` is the calls' quaternions under the same terms and segments, if they are at hand.
    Chunks depend on the labels, so a system with chunks counts them again.
    """
    rows = sample_rows(corpus) if needs_sample(settings) else np.zeros(0, np.int64)
    sample = corpus.take(rows)
    chunks = fit_chunks(sample, settings)
    with step("Counting words"):
        if counted is None or settings.chunks:
            counted = count_quaternions(corpus.transcripts, settings, chunks)
        stats = count_term_stats(counted, corpus.labels, corpus.other_labels)
    return Model.fit(settings, stats, sample, chunks), counted


def needs_sample(settings: Settings) -> bool:
    """Whether `fit_chunks` or `Model.fit` reads its sample. If not, the sample may be empty."""
    return settings.chunks or settings.scores != "none" or bool(settings.encoder)


def sample_rows(corpus: Corpus) -> I64:
    """`training_rows` for calls in memory."""
    by_id = corpus.by_id
    themes = number_themes(corpus.labels, sorted(filter(None, set(corpus.labels))))
    lengths, draws = np.diff(corpus.transcripts.offsets), corpus.draws(TRAINING_SEED)
    return by_id[training_rows(themes[by_id], lengths[by_id], draws[by_id])]


def number_themes(labels: Sequence[str | None], themes: Sequence[str]) -> I64:
    """Each label's position in `themes`, or -1."""
    numbers: dict[str | None, int] = {theme: number for number, theme in enumerate(themes)}
    return np.fromiter(map(numbers.get, labels, repeat(-1)), np.int64, len(labels))


def _in_draw_order(sample: Corpus) -> Corpus:
    rows = sample.sample(len(sample), TRAINING_SEED)
    return sample if (rows == np.arange(len(rows))).all() else sample.take(rows)


def _finder_of(chunks: list[str]) -> ChunkFinder | None:
    return ChunkFinder(chunks) if chunks else None


def _terms(transcripts: Transcripts, finder: ChunkFinder | None, settings: Settings) -> Terms:
    terms = word_terms(transcripts, settings)
    return finder.mark(transcripts, terms, settings) if finder else terms
