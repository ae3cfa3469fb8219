"""`compare` against separate builds, scikit-learn and SciPy."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import typer
from qindex.cli.compare import compare as command
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import qindex
from qindex import Call, Turn
from qindex.corpus import Corpus
from qindex.errors import InputError, UsageError
from qindex.evaluation.comparison import SYSTEMS, compare, shuffled
from qindex.evaluation.significance import mcnemar
from qindex.sample import write_calls
from qindex.settings import system_names

SPLITS = "train", "dev", "test"


def misheard(calls):
    def hear(text):
        return " ".join("w9" if n % 3 == 0 else word for n, word in enumerate(text.split()))

    return [replace(c, turns=[Turn(t.speaker, hear(t.text)) for t in c.turns]) for c in calls]


def correct(row, train, calls):
    if row.system == "knn":
        model = KNeighborsClassifier(row.changes["k"], weights="distance", metric="cosine")
    elif row.system == "svm":
        model = LinearSVC(C=row.changes["cost"])
    else:
        results = qindex.build(train, row.system, **row.changes).query(calls, search="exact")
        return np.array([r.label == call.label for r, call in zip(results, calls, strict=True)])
    pipeline = make_pipeline(TfidfVectorizer(sublinear_tf=True), model)
    pipeline.fit([call.text for call in train], [call.label for call in train])
    return pipeline.predict([call.text for call in calls]) == [call.label for call in calls]


def test_the_default_is_every_system():
    assert sorted(SYSTEMS) == sorted([*system_names(extras=False), "adaboost", "strong-svm"])


def test_rows_agree_with_separate_runs(train, dev, test):
    systems = ["ssq", "words", "fused"]
    (condition,) = compare(train, dev, test, systems=systems).conditions
    assert [row.system for row in condition.systems] == [*systems, "knn", "svm"]
    right = {row.system: correct(row, train, test) for row in condition.systems}
    best = right[condition.best]
    assert best.sum() == max(map(sum, right.values()))
    for row in condition.systems:
        own = right[row.system]
        assert row.dev.accuracy == correct(row, train, dev).mean()
        assert row.test.accuracy == own.mean()
        interval = binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
        assert row.test.interval == pytest.approx(tuple(interval))
        if row.system != condition.best:
            assert row.p_against_best == mcnemar(own, best)


def test_the_strong_svm_reproduces_its_reference_figure(corpora):
    splits = (qindex.read(corpora / "natcs-banking" / f"{name}.jsonl.gz") for name in SPLITS)
    (condition,) = compare(*splits, ["strong-svm"]).conditions
    expected = json.loads((corpora / "strong-svm.json").read_text())["natcs-banking"]["accuracy"]
    assert 100 * condition.systems[0].test.accuracy == pytest.approx(expected, abs=0.5)


def test_what_crosses_a_split_is_set_aside_and_counted(train, dev, test):
    copies = [replace(call, id=f"copy of {call.id}") for call in test[:5]]
    (clean,) = compare(train, dev, test, ["words"], tune=False).conditions
    (leaky,) = compare(
        train + copies, dev + copies, test + copies, ["words"], tune=False
    ).conditions
    assert leaky == replace(clean, set_aside=10)


@pytest.mark.parametrize(
    ("won", "lost", "expected"), [(9, 2, 134 / 2048), (3, 3, 1), (0, 7, 2 / 128), (0, 0, 1)]
)
def test_mcnemar_is_a_sign_test_on_the_disagreements(won, lost, expected):
    first = np.array([True] * won + [False] * lost + [True, False])
    second = np.array([False] * won + [True] * lost + [True, False])
    assert mcnemar(first, second) == pytest.approx(expected)


def test_the_four_conditions(train, dev, test):
    heard_train, heard_dev, heard_test = map(misheard, (train, dev, test))
    asr = heard_train, heard_dev, heard_test
    compared = compare(train, dev, test, ["words"], asr=asr, tune=False)
    both = train + [replace(call, id=f"{call.id}-asr") for call in heard_train]
    expected = {
        "manual/manual": (train, test),
        "ASR/manual": (train, heard_test),
        "ASR/ASR": (heard_train, heard_test),
        "ASR/both": (both, heard_test),
    }
    assert [condition.name for condition in compared.conditions] == list(expected)
    for condition in compared.conditions:
        for row in condition.systems:
            assert row.test.accuracy == correct(row, *expected[condition.name]).mean()


def test_shuffling_keeps_each_calls_words(train):
    calls = Corpus.to_store(train)
    before, after = (
        [each.transcripts.words(row) for row in range(len(calls))]
        for each in (calls, shuffled(calls))
    )
    assert before != after
    assert list(map(sorted, before)) == list(map(sorted, after))


def test_the_control_falls_to_chance_where_only_position_tells(train, dev, test):
    def placed(calls):
        forms = {"early": "key key {} lock lock", "late": "lock lock {} key key"}
        return [
            Call(call.id, label, [Turn("", forms[label].format(call.turns[0].text))])
            for call, label in zip(calls, list(forms) * len(calls), strict=False)
        ]

    splits = map(placed, (train, dev, test))
    ssq, tfidf, *_ = compare(*splits, systems=["ssq", "tfidf"]).conditions[0].systems
    assert ssq.test.accuracy > 0.9
    assert max(ssq.shuffled.accuracy, tfidf.test.accuracy) < 0.7
    assert ssq.p_against_shuffled < 0.01
    assert tfidf.shuffled is None


def test_what_cannot_be_compared_is_refused(train, dev, test):
    with pytest.raises(UsageError, match="there is no system 'sqq'"):
        compare(train, dev, test, systems=["sqq"])
    with pytest.raises(InputError, match="apart from the test calls"):
        compare(train, dev, train)
    with pytest.raises(InputError, match="one theme"):
        compare([replace(call, label="a") for call in train], dev, test)


def test_masking_follows_the_systems(tmp_path):
    """Only the account number tells the themes apart."""
    splits = [
        [
            Call(f"{split}{n}", f"theme {n % 2}", [Turn("", f"{split}{n}x is {55501230 + n % 2}")])
            for n in range(40)
        ]
        for split in SPLITS
    ]
    (unmasked := tmp_path / "unmasked.toml").write_text("mask = false")
    for system, accuracy in ((unmasked, 1.0), ("weighted", 0.5)):
        (condition,) = compare(*splits, systems=[system], tune=False).conditions
        assert condition.systems[0].test.accuracy == accuracy
    with pytest.raises(UsageError, match="differ in `mask`"):
        compare(*splits, systems=[unmasked, "weighted"])


def test_the_command(train, dev, test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, calls in {"a": train[:70], "b": train[70:], "dev": dev, "test": test}.items():
        write_calls(calls, f"{name}.jsonl")
    app = typer.Typer()
    app.command()(command)
    options = "--train a.jsonl b.jsonl --dev dev.jsonl --test test.jsonl --no-tune --system"

    (condition,) = json.loads(CliRunner().invoke(app, f"{options} adaboost --json").stdout)[
        "conditions"
    ]
    assert condition["train_calls"] == len(train)
    assert [row["system"] for row in condition["systems"]] == ["adaboost", "knn", "svm"]
    assert condition["systems"][0]["test"]["accuracy"] > 0.5

    shown = CliRunner().invoke(app, f"{options} ssq").stdout
    assert all(part in shown for part in ("ssq", "svm", "95% interval", "shuffled"))
    refused = CliRunner().invoke(app, f"{options} ssq --asr-test test.jsonl").exception
    assert "together" in str(refused)


def test_the_spelling_of_labels_changes_no_score(train, dev, test):
    def shouted(calls, step):
        return [c if n % step else replace(c, label=c.label.upper()) for n, c in enumerate(calls)]

    run = partial(compare, systems=["weighted"], tune=False)
    assert run(shouted(train, 5), shouted(dev, 1), shouted(test, 2)) == run(train, dev, test)


def test_any_of_a_calls_labels_is_right_for_the_baselines_too(train, dev, test):
    def second(calls):
        return [replace(call, label="unheard of", other_labels=call.labels) for call in calls]

    run = partial(compare, systems=["weighted"], tune=False)
    assert run(train, second(dev), second(test)) == run(train, dev, test)
