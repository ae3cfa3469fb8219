"""The decoder against trying every path."""

from itertools import pairwise, product

import numpy as np
import pytest

from qindex.runtime.arrays import offsets_of
from qindex.spans.viterbi import SWITCH_COST, Emissions, best_paths, state_gains


def brute_force(scores, themes):
    """The best score, and a path that reaches it."""

    def value(path):
        switches = sum(a != b for a, b in pairwise(path))
        return scores[np.arange(len(path)), path].sum() - SWITCH_COST * switches

    paths = product(themes, repeat=len(scores))
    return max(((value(path), path) for path in paths), default=(-np.inf, ()))


def runs(path):
    return [theme for before, theme in pairwise([None, *path]) if theme != before]


@pytest.mark.parametrize("seed", range(5))
def test_gains_and_the_order_of_themes_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    offsets = offsets_of([1, 6, 4, 5])
    emissions = Emissions(offsets, rng.exponential(3, (offsets[-1], 5)).astype(np.float32))
    states = np.array([[0, 1, 2], [4, 0, 2], [-1, 3, -1], [1, -1, 0]])
    gains, paths = state_gains(emissions, states), best_paths(emissions, states)
    for call, (start, stop) in enumerate(pairwise(offsets)):
        scores, themes = emissions.scores[start:stop], set(states[call].tolist()) - {-1}
        best, path = brute_force(scores, themes)
        expected = [
            best - brute_force(scores, themes - {theme})[0] if theme >= 0 else np.inf
            for theme in states[call]
        ]
        assert gains[call] == pytest.approx(expected, abs=1e-4)
        assert runs(states[call][paths[start:stop]]) == runs(path)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_neutral_windows_stay_with_the_earlier_theme(order):
    scores = np.array([[9, 0], [0, 0.1], [0, 0.1], [0, 0.1], [0, 9], [0, 0]], np.float32)
    states = np.array([order])
    path = best_paths(Emissions(np.array([0, 6]), scores), states)
    assert states[0][path].tolist() == [0, 0, 0, 0, 1, 1]
