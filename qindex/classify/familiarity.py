"""Out-of-distribution detection: is a call like the stored calls at all?

Every held-out call has one of the index's themes, so the logistic model never learns to doubt a
call about something else. This model compares a call with held-out queries of the same length.
"""

from dataclasses import dataclass

import numpy as np

from qindex.classify.confidence_features import ConfidenceFeatures
from qindex.classify.logistic import sigmoid
from qindex.runtime.arrays import F64

_SIGNALS = 4
_KNOT_QUANTILES = (0.04, 0.15, 0.3, 0.5, 0.8)
_MIN_SPREAD = 0.1
# A call is an even bet when its signals average this many deviations below the usual.
_EVEN_BET = 2.2
_STEEPNESS = 4.0


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The usual value and the spread of each signal, at several lengths of call.

    `centres` and `spreads` have shape (signals, lengths), and are interpolated over `log_words`.
    """

    log_words: F64
    centres: F64
    spreads: F64

    @classmethod
    def fit(cls, features: ConfidenceFeatures) -> "Familiarity":
        log_words, signals = np.log(features.words), _signals(features)
        knots = np.unique(np.quantile(log_words, _KNOT_QUANTILES))
        distances = np.abs(log_words - knots[:, None])
        near = distances <= np.quantile(distances, 1 / 8, axis=1, keepdims=True)
        low, centres = np.stack(
            [np.quantile(signals[:, at], [0.05, 0.5], axis=1) for at in near], 2
        )
        # Only the lower tail matters. It is measured as if it were a normal distribution's.
        return cls(knots, centres, np.maximum((centres - low) / 1.645, _MIN_SPREAD))

    def predict(self, features: ConfidenceFeatures) -> F64:
        """The probability that each call is about one of the index's themes."""
        log_words = np.log(np.maximum(features.words, 1))
        centres, spreads = (
            np.array([np.interp(log_words, self.log_words, row) for row in table])
            for table in (self.centres, self.spreads)
        )
        # The clip keeps one signal from deciding alone, as an unseen name's rarity might.
        deviations = np.clip((_signals(features) - centres) / spreads, -6, 1).mean(axis=0)
        return sigmoid(_STEEPNESS * (deviations + _EVEN_BET))

    def is_valid(self) -> bool:
        shape = _SIGNALS, len(self.log_words)
        return len(self.log_words) > 0 and self.centres.shape == self.spreads.shape == shape


def _signals(features: ConfidenceFeatures) -> F64:
    """Higher is more familiar: a near call, shared terms, a theme that stands out, common words."""
    positive = features.overlap + 0.001, features.support + 0.05, features.height.clip(0) + 0.05
    return np.vstack([np.log(positive), -features.rarity])
