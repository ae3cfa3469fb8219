"""The probability that a theme is right, calibrated on answers to held-out calls."""

from dataclasses import dataclass, replace

import numpy as np

from qindex.classify.confidence_features import ConfidenceFeatures
from qindex.classify.familiarity import Familiarity
from qindex.classify.logistic import Noise, estimate_noise, fit_logistic, sigmoid
from qindex.classify.vote import Vote
from qindex.errors import UsageError
from qindex.results import ReviewReason
from qindex.runtime.arrays import F64, I64, Bools

MIN_ANSWERS = 30
DEFAULT_THRESHOLD = 0.5
# Typical values of the inputs. Centring on them keeps their products with shortness independent.
_CENTRES = np.array([0.6, 0.5, 0.6, 0.5, 0, 0.5, -1])
_INPUTS = len(_CENTRES)
# A target counts as reached only if it accepts this share of the held-out calls.
_MIN_ACCEPTED = 0.02
# A call is too short if it has less than this share of a typical call's words.
_TOO_SHORT = 0.25
# An answer whose lead over a rare theme is below this is capped just under the default threshold.
_SAFE_LEAD_OVER_RARE, _CAP = 0.95, 0.45


@dataclass(frozen=True, eq=False)
class Confidence:
    """A logistic model of the confidence features, and the answers that it was fitted on.

    Attributes:
        typical_words: the median length of a held-out call.
        label_noise: the estimated share of wrong labels.
        held_out: the held-out answers' confidences, in falling order.
        correct: for each of those, 1 if it is right and 0 if not. With label noise these are
            unbiased estimates, which lie outside 0 to 1.
    """

    typical_words: float
    coefficients: F64
    intercept: float
    familiarity: Familiarity
    label_noise: float
    held_out: F64
    correct: F64

    @classmethod
    def fit(cls, table: F64, agrees: Bools, whole: Bools, sizes: I64) -> "Confidence | None":
        """Fit on held-out answers. Returns None if there are too few.

        Args:
            table: each answer's confidence features.
            agrees: whether the answer is the call's label.
            whole: whether the query was a whole call, and not an excerpt.
            sizes: each theme's number of labelled calls.
        """
        if np.count_nonzero(whole) < MIN_ANSWERS:
            return None
        features = ConfidenceFeatures(*table.T)
        typical_words = float(np.median(features.words[whole]))
        inputs = _inputs(features, typical_words)
        # A query as long as a whole call is taken to be one. Excerpts would make it look worse.
        used = whole | (features.words < np.quantile(features.words[whole], 0.15))
        noise = estimate_noise(inputs[whole, :_INPUTS], agrees[whole], sizes)
        model = cls(
            typical_words,
            *fit_logistic(inputs[used], agrees[used], noise),
            Familiarity.fit(features),
            noise.rate,
            held_out=np.zeros(0),
            correct=np.zeros(0),
        )
        held_out = model.predict(table[whole])
        order = np.argsort(-held_out, kind="stable")
        return replace(
            model, held_out=held_out[order], correct=_denoised(agrees[whole][order], noise)
        )

    def predict(self, table: F64) -> F64:
        """The probability that each answer is right, from its row of confidence features."""
        features = ConfidenceFeatures(*table.T)
        right = sigmoid(_inputs(features, self.typical_words) @ self.coefficients + self.intercept)
        # Held-out calls say little about a rare theme's calls, and nothing about off-topic ones.
        cap = sigmoid(12 * (features.lead_over_rare - _SAFE_LEAD_OVER_RARE))
        confidences: F64 = np.minimum(right, np.maximum(cap, _CAP))
        return confidences * self.familiarity.predict(features)

    def reasons(self, table: F64) -> list[ReviewReason]:
        """For each answer, the main cause of doubt."""
        features = ConfidenceFeatures(*table.T)
        unfamiliar = self.familiarity.predict(features) < 0.5
        short = features.words < _TOO_SHORT * self.typical_words
        causes = np.select([unfamiliar, short], ["unfamiliar", "too-short"], "ambiguous")
        return list(causes.tolist())

    @property
    def accuracy(self) -> float:
        """The share of held-out calls that got their true theme, allowing for wrong labels."""
        return float(np.clip(self.correct.mean(), 0, 1))

    def threshold(self, target_accuracy: float | None, review_rate: float | None) -> float:
        """The least confidence that is accepted. It is infinite if the target is out of reach."""
        if review_rate is not None:
            accepted = round((1 - review_rate) * len(self.held_out))
            return 0.0 if accepted == len(self.held_out) else self._to_accept(accepted)
        if target_accuracy is None:
            return DEFAULT_THRESHOLD
        reaching = np.flatnonzero(self._assured_accuracy() >= target_accuracy)
        # A lower threshold would let in off-topic calls, which no held-out call stands for.
        floor = min(target_accuracy, DEFAULT_THRESHOLD)
        return max(self._to_accept(int(reaching.max(initial=-1)) + 1), floor)

    def _assured_accuracy(self) -> F64:
        """Item i is the accuracy to expect if the i + 1 most confident answers are accepted.

        It is the lower of the predicted and the observed accuracy, less one standard error.
        """
        counts = np.arange(1, len(self.held_out) + 1)
        right = np.minimum(np.cumsum(self.held_out), np.cumsum(self.correct))
        error = np.sqrt(np.cumsum(self.held_out * (1 - self.held_out)))
        return np.where(counts >= _MIN_ACCEPTED * len(counts), (right - error) / counts, 0)

    def _to_accept(self, count: int) -> float:
        return float(self.held_out[count - 1]) if count else np.inf

    def is_valid(self) -> bool:
        return (
            self.coefficients.shape == (2 * _INPUTS + 2,)
            and self.held_out.shape == self.correct.shape
            and len(self.held_out) > 0
        )


def check_target(confidence: Confidence | None, target_accuracy: float | None) -> None:
    """Raise UsageError, naming the cause, if no call could be accepted at this accuracy."""
    if target_accuracy is None:
        return
    if confidence is None:
        cause = f"confidence needs at least {MIN_ANSWERS} labelled calls; label more calls"
    elif confidence.threshold(target_accuracy, None) < np.inf:
        return
    else:
        cause = _why_unreachable(confidence)
    raise UsageError(f"a target accuracy of {100 * target_accuracy:g}% cannot be reached: {cause}")


def _why_unreachable(confidence: Confidence) -> str:
    best = np.floor(1000 * max(confidence._assured_accuracy().max(), 0)) / 1000
    answers = len(confidence.held_out)
    if confidence.label_noise:
        cause = f"about {confidence.label_noise:.0%} of the labels seem wrong"
        advice = "correct the labels that an audit lists"
    elif confidence.correct[: answers // 4].all():
        cause, advice = f"{answers:,} held-out calls are too few to show it", "label more calls"
    else:
        cause = f"the themes are hard to tell apart ({confidence.accuracy:.0%} of calls are right)"
        advice = "merge themes that overlap, label more calls"
    return f"{cause}; {advice}, or choose a target of at most {best:.1%}"


def carried_over(confidences: F64, calibrated: Vote, other: Vote) -> F64:
    """The confidence in another vote's winners, given that in the `calibrated` vote's.

    A different winner gets a part of the remaining probability, in proportion to its share.
    """
    if other is calibrated or not calibrated.shares.size:
        return confidences
    rows = np.arange(len(confidences))
    rivals = np.maximum(1 - calibrated.shares[rows, calibrated.winners], 1e-9)
    doubt = np.minimum(1 - confidences, confidences)  # an unfamiliar call leaves no rival likely
    shared = doubt * np.minimum(calibrated.shares[rows, other.winners] / rivals, 1)
    return np.where(other.winners == calibrated.winners, confidences, shared)


def _inputs(features: ConfidenceFeatures, typical_words: float) -> F64:
    """The logistic model's inputs, followed by their products with the call's shortness."""
    base = np.column_stack(
        [
            features.share,
            np.minimum(features.lead, 2),
            np.sqrt(np.clip(features.lead, 0, 2)),
            features.neighbour_share,
            features.boost,
            np.sqrt(features.overlap),
            np.log(features.support + 0.05),
        ]
    )
    shortness = np.log(np.maximum(typical_words / np.maximum(features.words, 1), 1))[:, None]
    return np.hstack([base, shortness * (base - _CENTRES), shortness, np.sqrt(shortness)])


def _denoised(agrees: Bools, noise: Noise) -> F64:
    return (agrees - noise.floor) / noise.slope
