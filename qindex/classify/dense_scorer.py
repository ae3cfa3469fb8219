"""Theme scores that are linear in a call's sentence embedding."""

from dataclasses import dataclass

import numpy as np

from qindex.classify.linear import sparsemax_thresholds
from qindex.runtime.arrays import F16, F32, F64, I64

# Added to the covariance's diagonal, as a multiple of its mean variance.
_SHRINKAGE = 2.0
# How far an average call of a theme scores above a call at the centre of all themes.
_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class DenseScorer:
    """Linear discriminant analysis with shrinkage and equal priors.

    It has a closed form, so it takes no longer with thousands of themes, and it needs only one
    example of a theme.

    Attributes:
        coefficients: of shape (dimensions, themes).
    """

    coefficients: F32
    intercepts: F32

    @classmethod
    def fit(cls, embeddings: F16, themes: I64, theme_count: int) -> "DenseScorer":
        """Calls whose theme is -1 are ignored."""
        vectors, themes = embeddings[themes >= 0].astype(np.float64), themes[themes >= 0]
        sizes = np.bincount(themes, minlength=theme_count)
        means = np.zeros((theme_count, vectors.shape[1]))
        np.add.at(means, themes, vectors)
        means /= np.maximum(sizes, 1)[:, None]
        residuals = vectors - means[themes]
        covariance = residuals.T @ residuals / max(len(vectors), 1)
        covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))

        centre = sizes @ means / max(len(vectors), 1)
        offsets = (means - centre) * (sizes > 0)[:, None]
        coefficients = np.linalg.solve(covariance, offsets.T)
        squared_distances = np.vecdot(offsets, coefficients.T)
        intercepts = -centre @ coefficients - squared_distances / 2
        scale = _GAIN / max(squared_distances.mean(), 1e-9)
        return cls(
            (scale * coefficients).astype(np.float32), (scale * intercepts).astype(np.float32)
        )

    def score(self, embeddings: F16) -> F64:
        """Scores of shape (calls, themes), shifted as the linear model's are."""
        scores = embeddings.astype(np.float64) @ self.coefficients + self.intercepts
        return np.asarray(scores - sparsemax_thresholds(scores))

    def is_valid(self) -> bool:
        return self.coefficients.shape[1:] == self.intercepts.shape
