"""The interface of a scorer: a model that scores every theme, to be blended with the vote."""

from typing import NamedTuple, Protocol, Self

from qindex.quaternions.counts import Quaternions
from qindex.runtime.arrays import F64, I64
from qindex.settings import Settings
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts
from qindex.text.vocabulary import TermStats, Vocabulary


class TrainingSet(NamedTuple):
    """What a scorer is fitted on.

    Attributes:
        stats, vocabulary: cover every call of the index.
        transcripts, terms: a sample of the labelled calls, in an order that the input's order
            does not affect.
        themes: each sampled call's theme, as a position in `sorted(stats.themes)`.
    """

    settings: Settings
    stats: TermStats
    vocabulary: Vocabulary
    transcripts: Transcripts
    terms: Terms
    themes: I64


class Batch(NamedTuple):
    """Calls to score, in each form that a scorer may need, and the model's shared parts."""

    settings: Settings
    vocabulary: Vocabulary
    transcripts: Transcripts
    terms: Terms
    quaternions: Quaternions


class Contributions(NamedTuple):
    """What each term of one call adds to some themes' scores.

    `values` has shape (terms, themes). A term may be listed more than once. None stands for
    whatever is due to no term, such as an intercept.
    """

    terms: list[str | None]
    values: F64


class Scorer(Protocol):
    """Implementations are frozen dataclasses of arrays, which the index file stores."""

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        """Fit the scorer. The same training set always gives the same scorer."""

    def score(self, batch: Batch) -> F64:
        """Scores of shape (calls, themes), on the scale of vote shares: about 0 to 1."""

    def explain(self, batch: Batch, themes: I64) -> Contributions:
        """Split the scores of the batch's only call for these themes among its terms.

        Each column is proportional to the theme's score. The caller rescales it.
        """

    def has_shape(self, terms: int, themes: int) -> bool:
        """Whether a loaded scorer matches a model with so many terms and themes."""
