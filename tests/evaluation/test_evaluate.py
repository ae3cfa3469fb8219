import json
import random
from dataclasses import replace

import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score

import qindex
from qindex import Call, Turn
from qindex.errors import InputError
from qindex.evaluation.metrics import calibration_error, recall, wilson_interval
from qindex.evaluation.sweep import sweep
from qindex.results import Found
from qindex.sample import sample_calls


def test_figures_agree_with_scikit_learn_and_scipy():
    index, test = qindex.build(sample_calls(300)), list(sample_calls(150, seed=1))
    labels = [call.label for call in test]
    predicted = [result.label for result in index.query(test, search="exact")]
    exact = qindex.evaluate(index, test).exact
    assert exact.accuracy == pytest.approx(accuracy_score(labels, predicted))
    assert exact.macro_f1 == pytest.approx(f1_score(labels, predicted, average="macro"))
    assert sum(mistake.calls for mistake in exact.confusions) == round(150 * (1 - exact.accuracy))
    for hits in (0, 7, 20):
        expected = binomtest(hits, 20).proportion_ci(method="wilson")
        assert wilson_interval(hits, 20) == pytest.approx(tuple(expected), abs=1e-6)


def test_recall_counts_ties_and_only_the_neighbours_that_exist():
    exact = Found([["a", "b"], ["c"], []], [[1.0, 2.0], [1.0], []], "exact")
    assert recall(Found([["a", "tied"], ["c"], []], [[1.0, 2.0], [1.0], []], "approx"), exact) == 1
    assert recall(Found([["a", "far"], [], []], [[1.0, 2.1], [], []], "approx"), exact) == 1 / 3


def test_calibration_error_is_the_mean_gap_by_bin():
    error = calibration_error([0.95, 0.95, 0.15, 1.0], [True, False, False, True])
    assert error == pytest.approx((0.9 + 0.15) / 4)


@pytest.mark.parametrize("given", ["nothing", "all stored calls", "some stored calls"])
def test_random_labels_score_as_chance_so_no_label_leaks(given):
    rng = random.Random(0)
    calls = [
        Call(
            f"{n}",
            rng.choice("ab"),
            [Turn("", " ".join(f"w{rng.randrange(3000)}" for _ in range(30)))],
        )
        for n in range(400)
    ]
    calls += (
        [replace(call, id=f"copy of {call.id}") for call in calls]
        if given != "some stored calls"
        else []
    )
    test = {"nothing": None, "all stored calls": calls, "some stored calls": calls[:150]}[given]
    evaluation = qindex.evaluate(qindex.build(calls), test)
    assert (evaluation.held_out, evaluation.calls) == (
        (150, 150) if len(calls) == 400 else (160, 80)
    )
    assert evaluation.exact.accuracy < 0.65


def test_one_call_is_too_few_to_hold_out():
    with pytest.raises(InputError, match="too few"):
        qindex.evaluate(qindex.build(sample_calls(1)))


@pytest.mark.parametrize("corpus", ["sgd", "selfdialogue", "multidogo"])
@pytest.mark.parametrize(
    ("system", "least_recall"), [("weighted", 0.97), ("ssq", 0.95), ("lrq", 0.95)]
)
def test_real_conversations(corpora, corpus, system, least_recall):
    index = qindex.build(qindex.read(corpora / corpus / "train.jsonl.gz"), system)
    test = list(qindex.read(corpora / corpus / "test.jsonl.gz"))
    evaluation = qindex.evaluate(index, test)
    assert evaluation.approx.search == "approx"
    assert evaluation.approx.recall >= least_recall
    if system == "weighted":
        baseline = json.loads((corpora / "baselines.json").read_text())[corpus]["knn"] / 100
        assert min(evaluation.exact.accuracy, evaluation.approx.accuracy) > baseline
        assert evaluation.approx.accuracy == pytest.approx(evaluation.exact.accuracy, abs=0.005)
    if corpus == "selfdialogue" and system != "lrq":
        points = sweep(index, index.encode(test[:1000]))
        (alone,) = [p for p in points if (p.shortlists, p.candidates) == ("faiss", 1000)]
        assert alone.recall >= 0.85


def test_the_command_leads_with_accuracy_for_both_searches(run, tmp_path):
    index = qindex.build(sample_calls(150))
    index.save(tmp_path / "calls.h5")
    evaluation = qindex.evaluate(index)
    _, headings, _, first, *_ = run("evaluate", tmp_path / "calls.h5").out.splitlines()
    assert headings.split() == ["exact", "approx"]
    accuracies = [f"{each.accuracy:.1%}" for each in (evaluation.exact, evaluation.approx)]
    assert first.split() == ["accuracy", *accuracies]


def test_a_test_file_that_is_nearly_the_whole_index_is_not_scored_against_the_remainder():
    calls = list(sample_calls(150))
    evaluation = qindex.evaluate(qindex.build(calls), calls[:145])
    assert (evaluation.calls, evaluation.left_in_index, evaluation.indexed_calls) == (29, 116, 121)


def test_test_labels_are_spelled_as_the_index_spells_them():
    index, test = qindex.build(sample_calls(150)), list(sample_calls(40, seed=1))
    shouted = qindex.evaluate(index, [replace(call, label=call.label.upper()) for call in test])
    assert shouted.exact.themes == qindex.evaluate(index, test).exact.themes
    assert shouted.unknown_themes == []


def test_a_report_is_not_written_under_a_tables_name(run, tmp_path):
    qindex.build(sample_calls(20)).save(tmp_path / "calls.h5")
    printed = run("evaluate", tmp_path / "calls.h5", "--report", tmp_path / "a.csv", code=2)
    assert "end the name in .html" in printed.err
