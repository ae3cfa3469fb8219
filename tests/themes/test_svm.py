import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from qindex.classify import svm
from qindex.runtime.threads import using_threads


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    themes = rng.choice(4, 300, p=[0.5, 0.3, 0.15, 0.05])
    counts = rng.poisson(rng.gamma(0.3, 0.5, (4, 200))[themes] + 0.1)
    return sparse.csr_array(normalize(counts).astype(np.float32)), themes


@pytest.mark.parametrize("cost", [0.3, 1.0])
def test_the_scores_are_scikit_learns(problem, cost):
    table, themes = problem
    coefficients, intercepts = svm.train(table, themes, 4, cost)
    reference = LinearSVC(C=cost, class_weight="balanced", dual=True, tol=1e-6).fit(table, themes)
    assert table @ coefficients + intercepts == pytest.approx(
        reference.decision_function(table), abs=0.03
    )


def test_neither_threads_nor_the_themes_order_change_a_bit(problem):
    table, themes = problem
    with using_threads(1):
        coefficients, _ = svm.train(table, themes, 4, 1.0)
    with using_threads(3):
        reversed_, _ = svm.train(table, 3 - themes, 4, 1.0)
    assert np.array_equal(coefficients, reversed_[:, ::-1])
