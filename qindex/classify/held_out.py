"""Cross-validation for the confidence model: answer calls with a model that has not seen them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qindex.classify.classifier import Classifier
from qindex.classify.confidence import Confidence
from qindex.classify.confidence_features import confidence_features
from qindex.classify.excerpts import random_excerpts
from qindex.classify.multilabel import has_label, theme_table
from qindex.classify.sampling import TRAINING_SEED
from qindex.corpus import Corpus
from qindex.runtime.arrays import F64, Bools
from qindex.runtime.progress import listening, step
from qindex.splits import Fold, folds

_MAX_TRAINING_CALLS = 16_000
_ENOUGH_ANSWERS = 2_000
_MAX_EXCERPTS_PER_CALL = 4
_MIN_EXCERPT_WORDS = 2


class _Answers(NamedTuple):
    """The arguments of `Confidence.fit`."""

    table: F64
    agrees: Bools
    whole: Bools


def tuning_folds(calls: Corpus) -> Iterator[Fold]:
    """Folds for tuning. On a large corpus they hold out other calls than calibration does."""
    return folds(calls, TRAINING_SEED, _MAX_TRAINING_CALLS, _ENOUGH_ANSWERS, reverse=True)


def fit_confidence(classifier: Classifier) -> Confidence | None:
    """Fit the system again without some calls, and calibrate on its answers to them.

    The folds follow the order of the training sample. So the held-out calls come from its uniform
    part, and have the themes in their true proportions.
    """
    with step("Calibrating confidence"), listening(None):
        splits = folds(classifier.calls, TRAINING_SEED, _MAX_TRAINING_CALLS, _ENOUGH_ANSWERS)
        parts = [answers for fold in splits for answers in _answer_fold(classifier, fold)]
        if not parts:
            return None
        table, agrees, whole = map(np.concatenate, zip(*parts, strict=True))
        sizes = np.bincount(classifier.themes + 1)[1:]
        return Confidence.fit(table, agrees, whole, sizes)


def _answer_fold(classifier: Classifier, fold: Fold) -> Iterator[_Answers]:
    """Answers to the held-out calls, and then to excerpts of them."""
    calls, settings = classifier.calls, classifier.model.settings
    counted = classifier.quaternions.take(fold.training)
    refitted = Classifier.fit(calls.take(fold.training), settings, counted)
    held_out = calls.take(fold.held_out)
    labels = theme_table(held_out, refitted.model.themes)

    rng = np.random.default_rng(fold.held_out.size)
    rounds = min(max(2 * _ENOUGH_ANSWERS // len(calls), 2), _MAX_EXCERPTS_PER_CALL)
    rows = np.arange(len(held_out))
    excerpts = [
        random_excerpts(held_out.transcripts, rows, _MIN_EXCERPT_WORDS, rng).transcripts
        for _ in range(rounds)
    ]
    for transcripts in (held_out.transcripts, *excerpts):
        is_whole = transcripts is held_out.transcripts
        queries = refitted.encode(transcripts, held_out.embeddings if is_whole else None)
        vote = refitted.classify(queries)
        answered = vote.winners >= 0
        yield _Answers(
            confidence_features(refitted, queries, vote)[answered],
            agrees=has_label(labels, vote.winners)[answered],
            whole=np.full(np.count_nonzero(answered), is_whole),
        )
