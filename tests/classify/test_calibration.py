"""Confidence allows for wrong labels and short queries, and says why it is low."""

import random
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import qindex
from qindex import Call, Turn
from qindex.classify.excerpts import random_excerpts
from qindex.classify.logistic import Noise, estimate_noise, fit_logistic, sigmoid
from qindex.errors import UsageError
from qindex.evaluation.metrics import calibration_error
from qindex.text.transcripts import Transcripts

THEMES = ("billing", "delivery", "password", "warranty")
FILLERS = [a + b + c for a in "fjmnt" for b in "aeiou" for c in "cgkx"]


def make_call(rng, theme, length=40, on_theme=0.25):
    words = [
        f"{theme}{'abcdefgh'[rng.randrange(8)]}" if rng.random() < on_theme else rng.choice(FILLERS)
        for _ in range(length)
    ]
    turns = [Turn("", " ".join(words[start : start + 5])) for start in range(0, length, 5)]
    return Call(str(rng.random()), theme, turns)


def make_calls(count, seed, **shape):
    rng = random.Random(seed)
    return [make_call(rng, rng.choice(THEMES), **shape) for _ in range(count)]


def right(results, calls):
    return np.array([r.label == call.label for r, call in zip(results, calls, strict=True)])


@pytest.fixture(scope="module")
def index():
    return qindex.build(make_calls(600, seed=0))


def simulate(slope, noise):
    """Features of answers among five themes, and whether each agrees with a noisy label."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 2))
    is_right = rng.random(4000) < sigmoid(slope * (features[:, 0] + 1))
    return features, rng.random(4000) < np.where(is_right, 1 - noise, noise / 4)


def test_without_noise_it_is_logistic_regression():
    features, agrees = simulate(slope=1, noise=0)
    reference = LogisticRegression().fit(features, agrees)
    coefficients, intercept = fit_logistic(features, agrees, Noise(0, 5))
    assert coefficients == pytest.approx(reference.coef_[0], abs=0.02)
    assert intercept == pytest.approx(reference.intercept_[0], abs=0.02)


@pytest.mark.parametrize(("slope", "noise"), [(4, 0), (0.8, 0), (4, 0.08), (4, 0.25)])
def test_wrong_labels_are_told_from_hard_themes(slope, noise):
    estimate = estimate_noise(*simulate(slope, noise), sizes=np.full(5, 800))
    assert estimate.rate == pytest.approx(noise, abs=0.025)


def test_wrong_labels_are_reported_and_do_not_lower_confidence(index):
    rng = random.Random(0)
    calls = [
        replace(call, label=rng.choice(sorted(set(THEMES) - {call.label}))) if n % 7 == 0 else call
        for n, call in enumerate(make_calls(1000, seed=0))
    ]
    noisy, clean = qindex.build(calls), make_calls(300, seed=1)
    assert index.info().label_noise == 0
    assert noisy.info().label_noise == pytest.approx(1 / 7, abs=0.03)
    assert noisy.info().held_out_accuracy > 0.95
    results = noisy.query(clean, target_accuracy=0.95)
    accepted = np.array([result.status == "accepted" for result in results])
    assert accepted.mean() > 0.9
    assert right(results, clean)[accepted].mean() > 0.95
    with pytest.raises(UsageError, match=r"cannot be reached: about 1\d% of the labels"):
        noisy.query(clean, target_accuracy=0.9999)


@pytest.mark.parametrize(
    ("count", "on_theme", "cause"),
    [(20, 0.25, "at least 30 labelled"), (60, 0.5, "too few to show"), (200, 0.0, "hard to tell")],
)
def test_a_target_out_of_reach_is_an_error_that_names_the_cause(count, on_theme, cause):
    with pytest.raises(UsageError, match=cause):
        qindex.build(make_calls(count, seed=0, on_theme=on_theme), target_accuracy=0.999)


def test_refit_refuses_a_new_target_that_is_out_of_reach():
    index = qindex.build(make_calls(60, seed=0, on_theme=0.5))
    with pytest.raises(UsageError, match="too few to show"):
        index.refit(target_accuracy=0.999)


def test_an_erasure_that_puts_the_stored_target_out_of_reach_sends_calls_to_review():
    calls = make_calls(400, seed=0, on_theme=0.5)
    index = qindex.build(calls, target_accuracy=0.9)
    index.remove([call.id for call in calls[20:]])
    assert {result.status for result in index.query(make_calls(10, seed=1))} == {"review"}


@pytest.mark.parametrize("length", [3, 5, 12])
def test_confidence_is_calibrated_on_short_queries(index, length):
    calls = make_calls(1500, seed=1, length=length)
    results = index.query(calls)
    assert calibration_error([r.confidence for r in results], right(results, calls)) < 0.05


def test_a_review_says_why(index):
    rng = random.Random(0)
    between = [*make_call(rng, "billing", 20).turns, *make_call(rng, "delivery", 20).turns]
    foreign = " ".join(f"{letter}uqz{letter}" for letter in "bdhlprsvwy" * 4) + " fac"
    calls = ["fac jeg", foreign, Call("two", None, between), make_call(rng, "billing")]
    results = index.query(calls, target_accuracy=0.99)
    assert [result.reason for result in results[:2]] == ["too-short", "unfamiliar"]
    assert (results[3].status, results[3].reason) == ("accepted", None)
    assert index.query(calls[2], review_rate=0.5)[0].reason == "ambiguous"


def test_an_unseen_name_before_each_turn_changes_little(index):
    calls = [
        replace(call, turns=[Turn("", f"Zorblat {turn.text}") for turn in call.turns])
        for call in make_calls(200, seed=1)
    ]
    assert np.mean([result.status == "accepted" for result in index.query(calls)]) > 0.9


def test_an_excerpt_is_a_run_of_its_calls_words():
    calls = Transcripts.from_turns([[], *(call.turns for call in make_calls(30, seed=0))])
    excerpts = random_excerpts(calls, np.arange(31), 2, np.random.default_rng(0)).transcripts
    assert len(set(np.diff(excerpts.offsets))) > 8
    for row in range(31):
        text = " ".join(turn.text for turn in excerpts.turns(row))
        assert text == " ".join(excerpts.words(row))
        assert text in " ".join(calls.words(row))
