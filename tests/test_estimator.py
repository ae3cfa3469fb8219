import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from qindex.estimator import QuaternionClassifier


@pytest.fixture(scope="module")
def fitted(training):
    return QuaternionClassifier().fit(training, [call.label for call in training])


def test_it_answers_as_the_index_does(fitted, index, training, night):
    results = index.query(night, top=3)
    assert fitted.predict(night).tolist() == [result.label for result in results]
    votes = [[result.votes.get(theme, 0) for theme in fitted.classes_] for result in results]
    np.testing.assert_allclose(fitted.predict_proba(night), votes, atol=1e-9)
    distances, positions = fitted.kneighbors(night, 3)
    assert [training[at].id for at in positions[0]] == [n.id for n in results[0].neighbors]
    assert distances[0].tolist() == [n.distance for n in results[0].neighbors]


def test_it_is_tuned_in_a_pipeline(training):
    texts, labels = [call.text for call in training], [call.label for call in training]
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), QuaternionClassifier("weighted"))
    grid = {"quaternionclassifier__k": np.array([1, 15])}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(texts, labels)
    assert search.best_estimator_[-1].index_.settings.k == 15
    assert search.best_score_ > 0.7


def test_pickle_keeps_what_was_learnt_and_clone_does_not(fitted, night):
    unpickled = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(unpickled.predict_proba(night), fitted.predict_proba(night))
    with pytest.raises(NotFittedError):
        clone(fitted).predict(night)


def test_numbers_ties_and_texts_without_a_neighbour():
    model = QuaternionClassifier("ssq").fit(["red bag", "bag", "fare", "pass"], [2, 10, 2, 2])
    assert model.predict(["bag", "unheard"]).tolist() == [10, 2]
    np.testing.assert_allclose(model.predict_proba(["bag", "unheard"]), [[0.5, 0.5], [0.75, 0.25]])
    distances, positions = model.kneighbors(["fare"], 2)
    assert (distances.tolist(), positions.tolist()) == ([[0, np.inf]], [[2, 4]])
    assert model.kneighbors(n_neighbors=1, return_distance=False).tolist() == [[1], [0], [4], [4]]


@pytest.mark.parametrize("texts", ["one text", np.array([["a"], ["b"]]), [1.5]])
def test_anything_but_a_column_of_texts_is_refused(fitted, texts):
    with pytest.raises(ValueError, match="text"):
        fitted.predict(texts)


def test_only_y_gives_the_labels(fitted, training, night):
    calls = [replace(call, other_labels=("other",)) for call in training]
    model = QuaternionClassifier().fit(calls, [call.label for call in calls])
    np.testing.assert_array_equal(model.predict_proba(night), fitted.predict_proba(night))
