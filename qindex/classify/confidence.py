"""The probability that a theme is right, learnt from answers on held-out calls."""

from dataclasses import dataclass, replace

import numpy as np

from qindex.classify.confidence_features import ConfidenceFeatures
from qindex.classify.vote import Vote
from qindex.results import ReviewReason
from qindex.runtime.arrays import F64, Bools

FEWEST_ANSWERS = 30
DEFAULT_THRESHOLD = 0.5
_FEATURES = 5
# A call is short if it has fewer terms than all but this share of the held-out calls,
_SHORT = 0.25
# and unfamiliar if it shows a sign of familiarity less than all but this share of them.
_UNFAMILIAR = 0.02
_SIGNS = 3
_MOST_STRETCH = 2.2


@dataclass(frozen=True)
class Usual:
    """What the held-out calls are like: a short one's terms, and how rare their words are."""

    terms: float
    rarity: float
    rarity_deviation: float

    @classmethod
    def of(cls, seen: ConfidenceFeatures) -> "Usual":
        terms = float(np.quantile(seen.terms, _SHORT))
        return cls(terms, float(seen.rarity.mean()), max(float(seen.rarity.std()), 0.1))

    def stretch(self, seen: ConfidenceFeatures) -> F64:
        """What makes up for being short: a share f of a call has √f of the call's cosines."""
        return np.clip(np.sqrt(self.terms / np.maximum(seen.terms, 1)), 1, _MOST_STRETCH)

    def features(self, seen: ConfidenceFeatures) -> F64:
        stretch, support = self.stretch(seen), np.log(seen.support + 0.01)
        columns = seen.share, seen.odds, seen.total * stretch, seen.lead * stretch, support
        return np.array(columns).T

    def signs(self, seen: ConfidenceFeatures) -> F64:
        """Signs of familiarity: a near call, a near theme, and words that are common here."""
        stretch = self.stretch(seen)
        overlap = seen.overlap * stretch
        strangeness = (seen.rarity - self.rarity) / (self.rarity_deviation * stretch)
        return np.array([overlap, overlap * seen.share, np.exp(-strangeness / 4)]).T


@dataclass(frozen=True, eq=False)
class Confidence:
    """A logistic model of the evidence, and the held-out answers, most confident first."""

    usual: Usual
    coefficients: F64
    intercept: float
    familiar_signs: F64
    held_out: F64
    correct: Bools

    @classmethod
    def fit(cls, evidence: F64, correct: Bools) -> "Confidence | None":
        if len(correct) < FEWEST_ANSWERS:
            return None
        seen = ConfidenceFeatures(*evidence.T)
        usual = Usual.of(seen)
        familiar = np.maximum(np.quantile(usual.signs(seen), _UNFAMILIAR, axis=0), 1e-9)
        logistic = _logistic(usual.features(seen), correct)
        model = cls(usual, *logistic, familiar, np.zeros(0), correct)
        held_out = model.of(evidence)
        order = np.argsort(-held_out, kind="stable")
        return replace(model, held_out=held_out[order], correct=correct[order])

    def of(self, evidence: F64) -> F64:
        seen = ConfidenceFeatures(*evidence.T)
        forecast = _sigmoid(self.usual.features(seen) @ self.coefficients + self.intercept)
        # No held-out call is off the subject, so the model cannot have learnt to doubt one.
        familiarity = (self.usual.signs(seen) / self.familiar_signs).min(axis=1, initial=1)
        confidence: F64 = forecast * familiarity**4
        return confidence

    def reasons(self, evidence: F64) -> list[ReviewReason]:
        """For each answer, the main cause of doubt."""
        seen = ConfidenceFeatures(*evidence.T)
        unfamiliar = (self.usual.signs(seen) < self.familiar_signs).any(axis=1)
        short = seen.terms < self.usual.terms / 4
        causes = np.select([short, unfamiliar], ["too-short", "unfamiliar"], "ambiguous")
        return list(causes.tolist())

    def threshold(self, target_accuracy: float | None, review_rate: float | None) -> float:
        """The least confidence that is accepted."""
        answers = len(self.held_out)
        if review_rate is not None:
            accepted = round((1 - review_rate) * answers)
            return 0.0 if accepted == answers else self._to_accept(accepted)
        if target_accuracy is None:
            return DEFAULT_THRESHOLD
        # The accepted answers must reach the target both as forecast and in fact.
        reached = np.minimum(np.cumsum(self.held_out), np.cumsum(self.correct))
        enough = np.flatnonzero(reached >= target_accuracy * np.arange(1, answers + 1))
        # Held-out calls say little of the rare ones below them all, or of those off the subject.
        floor = min(target_accuracy, DEFAULT_THRESHOLD)
        return max(self._to_accept(int(enough.max(initial=-1)) + 1), floor)

    def _to_accept(self, count: int) -> float:
        return float(self.held_out[count - 1]) if count else np.inf

    def is_valid(self) -> bool:
        return (
            self.coefficients.shape == (_FEATURES,)
            and self.familiar_signs.shape == (_SIGNS,)
            and self.held_out.shape == self.correct.shape
        )


def carried_over(confidences: F64, judged: Vote, other: Vote) -> F64:
    """The confidence in another poll's winners. One that differs gets its share of the doubt."""
    if other is judged or not judged.shares.size:
        return confidences
    lines = np.arange(len(confidences))
    rivals = np.maximum(1 - judged.shares[lines, judged.winners], 1e-9)
    doubt = np.minimum(1 - confidences, confidences)  # an unfamiliar call leaves no rival likely
    shared = doubt * np.minimum(judged.shares[lines, other.winners] / rivals, 1)
    return np.where(other.winners == judged.winners, confidences, shared)


def _sigmoid(logits: F64) -> F64:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _logistic(features: F64, correct: Bools) -> tuple[F64, float]:
    """Newton's method, with a light penalty and Platt's targets, so that all-correct is finite.

    Importing scikit-learn for these few lines would double the time of a small build.
    """
    right, wrong = correct.sum(), (~correct).sum()
    targets = np.where(correct, (right + 1) / (right + 2), 1 / (wrong + 2))
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - centre) / scale, np.ones(len(features))])
    penalty = np.diag([1.0] * len(centre) + [1e-6])
    weights = np.zeros(inputs.shape[1])
    for _ in range(25):
        forecast = _sigmoid(inputs @ weights)
        curvature = inputs.T * (forecast * (1 - forecast)) @ inputs + penalty
        weights -= np.linalg.solve(curvature, inputs.T @ (forecast - targets) + penalty @ weights)
    coefficients = weights[:-1] / scale
    return coefficients, float(weights[-1] - coefficients @ centre)
