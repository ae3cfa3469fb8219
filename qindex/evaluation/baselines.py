"""scikit-learn's classifiers, on the same words as the systems that they are compared with."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from qindex.classify.multilabel import has_label, one_row_per_label, theme_table
from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.evaluation.trials import Split, themes_of
from qindex.runtime.arrays import Bools

_STUMPS, _STUMP_WORDS = 60, 100


class Outcome(NamedTuple):
    """The settings that were chosen on dev, and which dev and test calls they get right."""

    changes: dict[str, Any]
    dev: Bools
    test: Bools


class _Candidate(NamedTuple):
    settings: dict[str, Any]
    classifier: Any


class _Baseline(NamedTuple):
    """A vectoriser, and the classifiers to try for a given number of training calls."""

    vectorizer: Callable[[], Any]
    candidates: Callable[[int], Iterator[_Candidate]]


def _word_tfidf() -> Any:
    return TfidfVectorizer(analyzer=str.split, sublinear_tf=True)


def _word_presence() -> Any:
    return CountVectorizer(analyzer=str.split, binary=True)


def _word_and_character_tfidf() -> Any:
    return make_union(
        TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True),
    )


def _knn(calls: int) -> Iterator[_Candidate]:
    for k in (1, 3, 5, 9, 15, 25, 45):
        if k <= calls:
            yield _Candidate({"k": k}, KNeighborsClassifier(k, weights="distance", metric="cosine"))


def _svm(calls: int) -> Iterator[_Candidate]:
    for cost in (0.3, 1.0, 3.0, 10.0):
        yield _Candidate({"cost": cost}, LinearSVC(C=cost, random_state=0))


def _balanced_svm(calls: int) -> Iterator[_Candidate]:
    yield _Candidate({}, LinearSVC(class_weight="balanced", random_state=0))


def _adaboost(calls: int) -> Iterator[_Candidate]:
    """One-vs-rest, because a single series of stumps cannot tell many themes apart."""
    stumps = AdaBoostClassifier(n_estimators=_STUMPS, random_state=0)
    selected = make_pipeline(SelectKBest(chi2, k=_STUMP_WORDS), stumps)
    yield _Candidate({}, OneVsRestClassifier(selected))


BASELINES = {
    "knn": _Baseline(_word_tfidf, _knn),
    "svm": _Baseline(_word_tfidf, _svm),
    "strong-svm": _Baseline(_word_and_character_tfidf, _balanced_svm),
    "adaboost": _Baseline(_word_presence, _adaboost),
}


def run_baseline(name: str, dev: Split, test: Split) -> Outcome:
    """Choose a baseline's settings on dev and score them. The splits share their training calls."""
    # As for the other systems, a call teaches each of its labels, and any is a right answer.
    themes = themes_of(dev.training)
    rows, targets = one_row_per_label(dev.training, themes)
    training = dev.training.take(rows)
    dev_labels, test_labels = (theme_table(split.held_out, themes) for split in (dev, test))
    vectorizer = BASELINES[name].vectorizer()
    try:
        # Small corpora draw warnings about convergence, and about having few words to select.
        with warnings.catch_warnings(action="ignore"):
            vectors = vectorizer.fit_transform(_texts(training))
            dev_vectors = vectorizer.transform(_texts(dev.held_out))
            candidates = list(BASELINES[name].candidates(len(training)))
            on_dev = [
                has_label(dev_labels, each.classifier.fit(vectors, targets).predict(dev_vectors))
                for each in candidates
            ]
            best = int(np.argmax(np.sum(on_dev, axis=1)))
            test_vectors = vectorizer.transform(_texts(test.held_out))
            on_test = has_label(test_labels, candidates[best].classifier.predict(test_vectors))
    except ValueError as error:
        raise InputError(f"{name} cannot learn from these calls: {error}") from None
    return Outcome(candidates[best].settings, on_dev[best], on_test)


def _texts(calls: Corpus) -> list[str]:
    return [" ".join(calls.transcripts.words(row)) for row in range(len(calls))]
