"""scikit-learn's classifiers, on the same words as the systems that they are compared with."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.evaluation.trials import Split
from qindex.runtime.arrays import Bools

_Candidates = Iterator[tuple[dict[str, Any], Any]]  # settings, and a classifier that has them

_STUMPS, _STUMP_WORDS = 60, 100


def _knn(calls: int) -> _Candidates:
    for k in (1, 3, 5, 9, 15, 25, 45):
        if k <= calls:
            yield {"k": k}, KNeighborsClassifier(k, weights="distance", metric="cosine")


def _svm(calls: int) -> _Candidates:
    for cost in (0.3, 1.0, 3.0, 10.0):
        yield {"cost": cost}, LinearSVC(C=cost, random_state=0)


def _adaboost(calls: int) -> _Candidates:
    """Stumps for each theme against the rest: one shared series could not serve many themes."""
    stumps = AdaBoostClassifier(n_estimators=_STUMPS, random_state=0)
    yield {}, OneVsRestClassifier(make_pipeline(SelectKBest(chi2, k=_STUMP_WORDS), stumps))


_BASELINES: dict[str, Callable[[int], _Candidates]] = {
    "knn": _knn,
    "svm": _svm,
    "adaboost": _adaboost,
}


def run_baseline(name: str, dev: Split, test: Split) -> tuple[dict[str, Any], Bools, Bools]:
    """The settings that are best on dev, and which dev and test calls they get right.

    The two splits have the same training calls.
    """
    training = dev.training.take(np.flatnonzero(dev.training.labelled))
    if name == "adaboost":
        vectorizer = CountVectorizer(analyzer=list, binary=True)
    else:
        vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    try:
        # Small corpora draw warnings about convergence, and about having few words to select.
        with warnings.catch_warnings(action="ignore"):
            vectors = vectorizer.fit_transform(_words(training))
            dev_vectors = vectorizer.transform(_words(dev.held))
            outcomes = [
                (
                    settings,
                    model,
                    model.fit(vectors, training.labels).predict(dev_vectors) == dev.held.labels,
                )
                for settings, model in _BASELINES[name](len(training))
            ]
            settings, model, on_dev = max(outcomes, key=lambda outcome: outcome[2].sum())
            on_test = model.predict(vectorizer.transform(_words(test.held))) == test.held.labels
    except ValueError as error:
        raise InputError(f"{name} cannot learn from these calls: {error}") from None
    return settings, on_dev, on_test


def _words(calls: Corpus) -> Iterator[list[str]]:
    return map(calls.transcripts.words, range(len(calls)))
