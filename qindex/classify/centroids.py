"""The 2011 paper's rule: one pooled vector for each theme, and the highest cosine wins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qindex.classify.scorers import Batch, Contributions, TrainingSet
from qindex.classify.vote import relative_cubes, shares_of
from qindex.quaternions.counts import Quaternions
from qindex.runtime.arrays import F32, F64, I64, offsets_of, rows_of
from qindex.settings import Settings
from qindex.text.chunks import words_in
from qindex.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Centroids:
    """A term scores TF^a × Gini^b. `factors` is all of that but the count; `vectors` has a row
    for each of the vocabulary's terms and a unit column for each theme.
    """

    factors: F64
    vectors: F32

    @classmethod
    def fit(cls, training: TrainingSet) -> "Centroids":
        stats, vocabulary, settings = training.stats, training.vocabulary, training.settings
        # A chunk is counted once for each of its words that was found. This scales it back to 1.
        per_word = np.array([words_in(term) for term in stats.terms]) ** -settings.tf_power
        factors = stats.gini() ** settings.gini_power * per_word * (vocabulary.weights > 0)
        vectors = np.zeros((len(factors), len(stats.themes)), np.float32)
        for column, (_, theme) in enumerate(sorted(stats.themes.items())):
            scores = theme.occurrences**settings.tf_power * factors[theme.terms]
            vectors[theme.terms, column] = scores / (np.linalg.norm(scores) or 1)
        return cls(factors, vectors)

    def score(self, batch: Batch) -> F64:
        features = self.features(batch.quaternions, batch.vocabulary, batch.settings)
        cosines: F64 = features @ self.vectors
        return cosines if batch.settings.blend == 1 else shares_of(relative_cubes(cosines))

    def explain(self, batch: Batch, themes: I64) -> Contributions:
        features = self.features(batch.quaternions, batch.vocabulary, batch.settings)
        values = features.data[:, None] * self.vectors[features.indices][:, themes]
        terms = batch.vocabulary.terms
        return Contributions([terms[term] for term in features.indices], values.astype(np.float64))

    def has_shape(self, terms: int, themes: int) -> bool:
        return (self.factors.shape, self.vectors.shape) == ((terms,), (terms, themes))

    def features(self, calls: Quaternions, vocabulary: Vocabulary, settings: Settings) -> Any:
        """The calls' unit vectors, as a sparse matrix with their entries in order."""
        from scipy.sparse import csr_array

        terms = vocabulary.look_up(calls.terms)[0][calls.term]
        known = terms >= 0
        terms, rows = terms[known], rows_of(calls.offsets)[known]
        scores = calls.occurrences[calls.code[known]] ** settings.tf_power * self.factors[terms]
        scores /= np.sqrt(np.bincount(rows, scores**2) + 1e-300)[rows]
        table = (
            scores.astype(np.float32),
            terms,
            offsets_of(np.bincount(rows, minlength=len(calls))),
        )
        return csr_array(table, shape=(len(calls), len(self.factors)))
