"""Answers on calls whose labels the model has not seen."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from qindex.classify.classifier import Classifier
from qindex.classify.confidence import Confidence
from qindex.classify.confidence_features import confidence_features
from qindex.corpus import Corpus
from qindex.runtime.arrays import I64, Bools
from qindex.runtime.progress import listening, step
from qindex.text.transcripts import Transcripts

FOLDS = 5
CONFIDENCE_SEED = 1
_MOST_TRAINING_CALLS = 16_000
_ENOUGH_ANSWERS = 2_000
# Confidence is learnt from the first so many calls in its order, with room for a large family.
CONFIDENCE_SAMPLE = _MOST_TRAINING_CALLS + 2 * _ENOUGH_ANSWERS


def folds(
    calls: Corpus, seed: int, most_training: int, most_held: int, backwards: bool = False
) -> Iterator[tuple[I64, I64]]:
    """Split labelled calls into (training, held-out) rows, in turn, until enough were held out.

    A family is never split.
    """
    rows = calls.sample(len(calls), seed, among=calls.labelled)
    draws = calls.draw(seed)[rows]
    if backwards:
        rows, draws = rows[::-1], -draws[::-1]
    size = min(-(-len(rows) // FOLDS), most_held)
    start = 0
    while start < min(len(rows), most_held):
        stop = int(np.searchsorted(draws, draws[min(start + size, len(rows)) - 1], side="right"))
        training = np.concatenate([rows[stop:], rows[:start]])[:most_training]
        if len(training):
            yield training, rows[start:stop][:most_held]
        start = stop


class Giveaways(NamedTuple):
    """What would give some calls' answers away: the same id and words, or the same group."""

    calls: set[tuple[str, int]]
    groups: set[str | None]

    @classmethod
    def of(cls, ids: Iterable[str], groups: Iterable[str | None], said: Transcripts) -> "Giveaways":
        return cls(set(zip(ids, said.digests.tolist(), strict=True)), set(groups) - {None})

    def among(self, stored: Corpus) -> Bools:
        calls = zip(stored.ids, stored.transcripts.digests.tolist(), strict=True)
        pairs = zip(calls, stored.groups, strict=True)
        return np.array([call in self.calls or group in self.groups for call, group in pairs], bool)


def tuning_folds(calls: Corpus) -> Iterator[tuple[I64, I64]]:
    """Folds from the far end of confidence's order, so that the two meet only in a small corpus."""
    return folds(calls, CONFIDENCE_SEED, _MOST_TRAINING_CALLS, _ENOUGH_ANSWERS, backwards=True)


def fit_confidence(classifier: Classifier) -> Confidence | None:
    """Fit the system again without some calls, and learn from its answers on them."""
    calls, evidence, correct = classifier.calls, [], []
    with step("Calibrating confidence"), listening(None):
        for training, held in folds(calls, CONFIDENCE_SEED, _MOST_TRAINING_CALLS, _ENOUGH_ANSWERS):
            counted = classifier.quaternions.take(training)
            second = Classifier.fit(calls.take(training), classifier.model.settings, counted)
            queries = second.encode(calls.transcripts.take(held))
            poll = second.classify(queries)
            answered = poll.winners >= 0
            right = np.array(second.labels(poll), object) == [calls.labels[row] for row in held]
            evidence.append(confidence_features(second, queries, poll)[answered])
            correct.append(right[answered])
    return Confidence.fit(np.concatenate(evidence), np.concatenate(correct)) if correct else None
