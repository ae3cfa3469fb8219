"""Tuning's shared work gives what separate builds give, and its choice is kept."""

from dataclasses import replace

import numpy as np
import pytest

import qindex
from qindex.classify import held_out
from qindex.classify.classifier import Classifier
from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.evaluation import trials
from qindex.evaluation.significance import clearly_better
from qindex.evaluation.tuning import tune
from qindex.sample import write_calls
from qindex.settings import load_settings


@pytest.fixture(scope="module")
def tuned(train, dev):
    return tune(train, dev)


def check_trials(index, train, dev):
    """Fit each trial's settings from nothing."""
    train, dev = Corpus.to_store(train), Corpus.to_store(dev)
    for trial in index.info().trials:
        fitted = Classifier.fit(train, load_settings(trial["system"], **trial["changes"]))
        labels = fitted.labels(fitted.classify(fitted.encode(dev.transcripts)))
        assert trial["accuracy"] == np.mean(np.array(labels) == dev.labels), trial


def test_each_trial_scores_as_a_fit_of_its_own(tuned, train, dev):
    assert {"fused", "weighted", "ssq", "chunks"} <= {t["system"] for t in tuned.info().trials}
    check_trials(tuned, train, dev)


@pytest.mark.parametrize("system", ["ssq", "chunks"])
def test_a_given_system_is_tuned_alone(system, train, dev):
    index = tune(train, dev, system)
    assert {trial["system"] for trial in index.info().trials} == {system}
    check_trials(index, train, dev)


def test_the_choice_and_the_trials_are_saved(tuned, train, tmp_path):
    tuned.save(tmp_path / "calls.h5")
    loaded = qindex.load(tmp_path / "calls.h5")
    (chosen,) = (trial for trial in loaded.info().trials if trial["chosen"])
    assert loaded.settings == load_settings(chosen["system"], **chosen["changes"])
    assert loaded.info().trials == tuned.info().trials
    assert len(loaded) == len(train)


def test_a_poor_setting_is_mended_unless_it_was_given(train, make_calls):
    poor, dev = load_settings("tfidf", k=1), make_calls(400, seed=5)
    assert tune(train, dev, poor).settings.k > 1
    assert tune(train, dev, poor, k=1).settings.k == 1


def test_trials_that_differ_in_their_vote_share_one_fit(train, dev, monkeypatch):
    fits, fit = [], Classifier.fit
    monkeypatch.setattr(Classifier, "fit", lambda *given: fits.append(1) or fit(*given))
    runner = trials.TrialRunner(trials.Split(Corpus.to_store(train), Corpus.to_store(dev)))
    outcomes = [runner.correct(qindex.Settings(k=k, vote="count")) for k in (1, 9, 100)]
    assert len(fits) == 1
    assert len({outcome.tobytes() for outcome in outcomes}) == 3


def test_only_a_gain_beyond_its_standard_error_counts():
    def outcomes(won, lost):
        first = np.array([True] * won + [False] * lost)
        return first, ~first

    assert clearly_better(*outcomes(12, 4))
    assert not clearly_better(*outcomes(10, 6))


def test_cross_validation_answers_each_call_once_and_splits_no_group(train):
    calls = Corpus.to_store(replace(c, group=str(n // 3)) for n, c in enumerate(train))
    folds = list(held_out.tuning_folds(calls))
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(calls)))
    for training, held in folds:
        assert not set(training // 3) & set(held // 3)
    assert {trial["calls"] for trial in tune(train, None, "words").info().trials} == {len(train)}


def test_tuning_leaves_the_confidence_sample_alone(train, monkeypatch):
    monkeypatch.setattr(held_out, "_ENOUGH_ANSWERS", 50)
    folds, used = held_out.folds, []

    def recorded(*given, **options):
        made = list(folds(*given, **options))
        used.append({row for _, held in made for row in held})
        return iter(made)

    monkeypatch.setattr(held_out, "folds", recorded)
    tune(train, None, "words")
    for_tuning, for_confidence = used
    assert min(map(len, used)) >= 50
    assert for_tuning.isdisjoint(for_confidence)


def test_dev_calls_that_are_also_training_calls_are_not_learnt_from(train, dev):
    leaky, clean = (tune(calls, dev, "words").info().trials for calls in (train + dev, train))
    assert leaky == [{**trial, "set_aside": len(dev)} for trial in clean]


def test_what_cannot_be_tuned_on_is_refused(train):
    unlabelled = [replace(call, label=None) for call in train]
    with pytest.raises(InputError, match="too few labelled calls"):
        tune(unlabelled)
    with pytest.raises(InputError, match="no dev call has a label"):
        tune(train, unlabelled)
    with pytest.raises(InputError, match="apart from the dev calls"):
        tune(train, train)


def test_the_command_prints_what_it_tried(cli, train, dev, tmp_path):
    write_calls(train, tmp_path / "train.jsonl")
    write_calls(dev, tmp_path / "dev.jsonl")
    build = "build", "train.jsonl", "-o", "calls.h5", "--dev", "dev.jsonl"
    assert "add --tune" in cli(*build, code=2, cwd=tmp_path).stderr
    shown = cli(*build, "--tune", "--system", "ssq", cwd=tmp_path).stdout
    assert "absent=far" in shown
    assert shown.count("chosen") == 1
    assert len(qindex.load(tmp_path / "calls.h5").info().trials) == shown.count("ssq")


def test_dev_labels_are_spelled_as_the_index_spells_them(train, dev):
    shouted = [replace(call, label=call.label.upper()) for call in dev]
    check_trials(tune(train, shouted, "ssq"), train, dev)
