"""Answers on calls whose labels the model has not seen."""

from collections.abc import Iterator

import numpy as np

from qindex.classify.classifier import Classifier
from qindex.classify.confidence import Confidence
from qindex.classify.confidence_features import confidence_features
from qindex.corpus import Corpus
from qindex.runtime.progress import listening, step
from qindex.splits import Fold, folds

CONFIDENCE_SEED = 1
_MOST_TRAINING_CALLS = 16_000
_ENOUGH_ANSWERS = 2_000
# Confidence is learnt from the first so many calls in its order, with room for a large family.
CONFIDENCE_SAMPLE = _MOST_TRAINING_CALLS + 2 * _ENOUGH_ANSWERS


def tuning_folds(calls: Corpus) -> Iterator[Fold]:
    """Folds from the far end of confidence's order, so that the two meet only in a small corpus."""
    return folds(calls, CONFIDENCE_SEED, _MOST_TRAINING_CALLS, _ENOUGH_ANSWERS, reverse=True)


def fit_confidence(classifier: Classifier) -> Confidence | None:
    """Fit the system again without some calls, and learn from its answers on them."""
    calls, evidence, correct = classifier.calls, [], []
    with step("Calibrating confidence"), listening(None):
        for training, held in folds(calls, CONFIDENCE_SEED, _MOST_TRAINING_CALLS, _ENOUGH_ANSWERS):
            counted = classifier.quaternions.take(training)
            second = Classifier.fit(calls.take(training), classifier.model.settings, counted)
            held_out = calls.take(held)
            queries = second.encode(held_out.transcripts, held_out.embeddings)
            poll = second.classify(queries)
            answered = poll.winners >= 0
            right = np.array(second.labels(poll), object) == [calls.labels[row] for row in held]
            evidence.append(confidence_features(second, queries, poll)[answered])
            correct.append(right[answered])
    return Confidence.fit(np.concatenate(evidence), np.concatenate(correct)) if correct else None
