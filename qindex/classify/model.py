"""What is learnt from labelled calls, apart from the calls encoded with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from qindex.classify.centroids import Centroids
from qindex.classify.linear import LinearModel
from qindex.classify.vote import relative_cubes, shares_of
from qindex.corpus import Corpus
from qindex.quaternions.counts import Quaternions, count_terms
from qindex.quaternions.term_stats import count_term_stats
from qindex.runtime.arrays import F64, I64
from qindex.runtime.progress import step
from qindex.settings import Settings
from qindex.text.chunk_learning import learn_chunks
from qindex.text.chunks import ChunkFinder
from qindex.text.terms import Terms, word_terms
from qindex.text.transcripts import Transcripts
from qindex.text.vocabulary import Vocabulary

# Chunks and the linear model learn from a sample of at most so many words.
_MOST_WORDS = 12_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """`themes` is sorted, and gives the order of every array that has a column for each."""

    settings: Settings
    themes: list[str]
    chunks: list[str]
    vocabulary: Vocabulary
    centroids: Centroids | None = None
    linear: LinearModel | None = None

    def terms(self, transcripts: Transcripts) -> Terms:
        return _terms(transcripts, self._finder, self.settings)

    @cached_property
    def _finder(self) -> ChunkFinder | None:
        return _finder_of(self.chunks)

    def count(self, transcripts: Transcripts) -> Quaternions:
        return count_terms(transcripts, self.terms(transcripts), self.settings.segments)

    def scores(self, transcripts: Transcripts, quaternions: Quaternions) -> F64 | None:
        """Each call's score for each theme, on the scale of vote shares, if the system has any."""
        if self.centroids:
            cosines = self.centroids.cosines(quaternions, self.vocabulary, self.settings)
            return cosines if self.settings.blend == 1 else shares_of(relative_cubes(cosines))
        return self.linear.scores(transcripts, self.terms(transcripts)) if self.linear else None

    def is_valid(self) -> bool:
        terms, themes = len(self.vocabulary.terms), len(self.themes)
        centroids, linear = self.centroids, self.linear
        shapes = centroids and (centroids.factors.shape, centroids.vectors.shape)
        centroids_fit = shapes in (None, ((terms,), (terms, themes)))
        return centroids_fit and (not linear or linear.intercepts.shape == (themes,))


def learn(
    corpus: Corpus, settings: Settings, counted: Quaternions | None = None
) -> tuple[Model, Quaternions]:
    """Learn a model, and count the calls' terms with it.

    `counted` is the calls' quaternions under the same terms and segments, if they are at hand.
    Chunks depend on the labels, so a system with chunks counts afresh.
    """
    themes = sorted({label for label in corpus.labels if label is not None})
    chunks = _learn_chunks(corpus, themes, settings) if settings.chunks and themes else []
    with step("Counting words"):
        if counted is None or settings.chunks:
            terms = _terms(corpus.transcripts, _finder_of(chunks), settings)
            counted = count_terms(corpus.transcripts, terms, settings.segments)
        usage = count_term_stats(counted, corpus.labels)
    model = Model(settings, themes, chunks, Vocabulary.fit(usage, settings))
    if themes and settings.scores == "centroid":
        model = replace(model, centroids=Centroids.fit(usage, model.vocabulary, settings))
    if themes and settings.scores == "linear":
        with step("Training the linear model"):
            sample = _labelled_sample(corpus)
            terms, numbers = model.terms(sample.transcripts), number_themes(sample.labels, themes)
            linear = LinearModel.fit(sample.transcripts, terms, numbers, len(themes), settings.cost)
        model = replace(model, linear=linear)
    return model, counted


def number_themes(labels: Sequence[str | None], themes: Sequence[str]) -> I64:
    """Each label's position in `themes`, or -1."""
    numbers: dict[str | None, int] = {theme: number for number, theme in enumerate(themes)}
    return np.fromiter(map(numbers.get, labels, repeat(-1)), np.int64, len(labels))


def _finder_of(chunks: list[str]) -> ChunkFinder | None:
    return ChunkFinder(chunks) if chunks else None


def _terms(transcripts: Transcripts, finder: ChunkFinder | None, settings: Settings) -> Terms:
    terms = word_terms(transcripts, settings)
    return finder.mark(transcripts, terms, settings) if finder else terms


def _labelled_sample(corpus: Corpus) -> Corpus:
    rows = corpus.sample(len(corpus), seed=0, among=corpus.labelled)
    words = np.cumsum(np.diff(corpus.transcripts.offsets)[rows])
    return corpus.take(rows[: np.searchsorted(words, _MOST_WORDS) + 1])


def _learn_chunks(corpus: Corpus, themes: list[str], settings: Settings) -> list[str]:
    with step("Learning chunks"):
        sample = _labelled_sample(corpus)
        terms = word_terms(sample.transcripts, settings)
        usage = count_term_stats(count_terms(sample.transcripts, terms, "symmetric"), sample.labels)
        numbers = number_themes(sample.labels, themes)
        return learn_chunks(sample.transcripts, terms, usage.keywords(settings), numbers, settings)
