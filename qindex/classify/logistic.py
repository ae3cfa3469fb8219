"""Logistic regression on outcomes that wrong labels have partly hidden.

With a share ρ of wrong labels, a right answer agrees with its label with probability 1 - ρ. So the
agreement of the most confident answers levels off below 1, and that ceiling gives ρ away.

This is written out because scikit-learn has no such link function.
"""

from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F64, I64, Bools

# Lower rates cannot be told from the classifier's own confident mistakes.
_MIN_NOISE, _MAX_NOISE = 0.04, 0.4
_CONFIDENT_SHARE = 0.3
_MULTIPLES = np.linspace(0.5, 1.4, 10)  # of the rate among confident answers
_LEVEL = 0.65  # the confident answers' disagreement, as a share of all the answers'
_MIN_LOG_LIKELIHOOD_GAIN = 3.0
_MAX_STEPS = 30


class Noise(NamedTuple):
    """A share `rate` of the labels name another of so many `themes`, at random."""

    rate: float
    themes: int

    @property
    def floor(self) -> float:
        """How often a wrong answer agrees with its label."""
        return self.rate / max(self.themes - 1, 1)

    @property
    def slope(self) -> float:
        """The agreement with the labels is `floor + slope × accuracy`."""
        return 1 - self.rate - self.floor


def sigmoid(logits: F64) -> F64:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fit_logistic(features: F64, agrees: Bools, noise: Noise) -> tuple[F64, float]:
    """The coefficients and intercept of the probability that an answer is truly right.

    This is Fisher scoring. A light penalty and Platt's targets keep the result finite when every
    answer agrees with its label.
    """
    agreeing, others = agrees.sum(), (~agrees).sum()
    targets = np.where(agrees, (agreeing + 1) / (agreeing + 2), 1 / (others + 2))
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - centre) / scale, np.ones(len(features))])
    penalty = np.diag([1.0] * len(centre) + [0.01])
    weights = np.zeros(inputs.shape[1])
    for _ in range(_MAX_STEPS):
        right = sigmoid(inputs @ weights).clip(1e-9, 1 - 1e-9)
        expected, derivative = noise.floor + noise.slope * right, noise.slope * right * (1 - right)
        ratio = derivative / (expected * (1 - expected))
        information = inputs.T * (ratio * derivative) @ inputs + penalty
        gradient = inputs.T @ (ratio * (expected - targets)) + penalty @ weights
        step = np.linalg.solve(information, gradient)
        length = np.linalg.norm(step)
        weights -= step / max(length / 2, 1)  # a long step can overshoot onto the ceiling
        if length < 1e-3:
            break
    coefficients = weights[:-1] / scale
    return coefficients, float(weights[-1] - coefficients @ centre)


def estimate_noise(features: F64, agrees: Bools, sizes: I64) -> Noise:
    """The share of wrong labels, or 0 unless the evidence for them is clear.

    The most confident answers are taken to be right, so those that disagree with their labels bound
    the rate. Themes that are hard to tell apart cause disagreement too, but less and less of it as
    confidence rises. So the disagreement must either level off, or be level throughout.

    Args:
        sizes: each theme's number of labelled calls.
    """

    def fitted(noise: Noise) -> tuple[float, F64]:
        coefficients, intercept = fit_logistic(features, agrees, noise)
        logits = features @ coefficients + intercept
        expected = noise.floor + noise.slope * sigmoid(logits)
        return float(np.log(np.where(agrees, expected, 1 - expected) + 1e-12).sum()), logits

    themes = len(sizes)
    clean = Noise(0.0, themes)
    clean_likelihood, logits = fitted(clean)
    confident = logits >= np.quantile(logits, 1 - _CONFIDENT_SHARE)
    bound = float((~agrees[confident]).mean())
    if not _MIN_NOISE / 2 <= bound <= _MAX_NOISE:
        return clean
    candidates = [Noise(min(float(rate), _MAX_NOISE), themes) for rate in bound * _MULTIPLES]
    likelihood, best = max((fitted(noise)[0], noise) for noise in candidates)
    if likelihood < clean_likelihood + _MIN_LOG_LIKELIHOOD_GAIN:
        # Answers that do little better than naming the largest theme are level without being right.
        overall, guessing = (~agrees).mean(), 1 - sizes.max() / sizes.sum()
        if bound < _LEVEL * overall or overall > 0.7 * guessing:
            return clean
        best = Noise(float((~agrees[logits >= np.quantile(logits, 0.3)]).mean()), themes)
    return best if best.rate >= _MIN_NOISE else clean
