"""What `report` and `evaluate` make of calls with several themes."""

import csv
from dataclasses import replace

import pytest
from msgspec import structs
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import qindex
from qindex import Turn
from qindex.reports.results_files import write_results


@pytest.fixture
def results(index, make):
    two = ["lost"] * 4 + ["fares"] * 3
    calls = [make.call(*two, id_="a"), make.call(*two, id_="b"), make.call("lost", "lost", id_="c")]
    calls[1] = replace(calls[1], turns=[Turn(turn.speaker, turn.text) for turn in calls[1].turns])
    a, b, c = index.query(calls, spans=True)
    return [
        structs.replace(a, status="accepted", reason=None),
        structs.replace(b, status="review", reason="ambiguous"),
        structs.replace(c, status="accepted", reason=None),
        structs.replace(a, id="d", status="review", reason="unfamiliar"),
    ]


def test_a_report_counts_every_theme_with_pairs_and_talk_time(results):
    every = qindex.report(results).every_theme
    assert (every.calls, every.several, every.timed) == (3, 2, 2)
    assert [(pair.themes, pair.calls) for pair in every.pairs] == [(("fares", "lost"), 2)]
    talk = {name: (t.calls, t.word_share, t.seconds) for name, t in every.themes.items()}
    assert talk == {"lost": (3, 10 / 16, 19 + 9), "fares": (2, 6 / 16, 14)}


def test_a_correction_replaces_spans_that_lack_it(results):
    every = qindex.report(results, corrections={"a": "works", "d": "fares"}).every_theme
    assert {name: talk.calls for name, talk in every.themes.items()} == {
        "lost": 3,
        "fares": 2,
        "works": 1,
    }


def test_results_without_spans_have_no_such_count(index, make):
    assert qindex.report(index.query(make.call("lost", "lost"))).every_theme is None


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_the_report_command_shows_and_writes_them(results, run, tmp_path, suffix):
    written, table, page = (tmp_path / name for name in (f"r.{suffix}", "t.csv", "p.html"))
    write_results(results, written)
    printed = run("report", written, "-o", table, "-o", page).out
    for text in (printed, page.read_text("utf-8")):
        assert "fares + lost" in text
        assert "0:00:28" in text
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    seconds = {row["theme"]: row["seconds"] for row in rows if row["by"] == "every theme"}
    assert seconds == {"lost": "28.0", "fares": "14.0"}


def test_evaluate_scores_whole_sets_as_scikit_learn_does(index, make):
    calls = [make.call(*["lost"] * 3, *["fares"] * 5) for _ in range(3)]
    calls += [make.call("works", "works") for _ in range(2)]
    calls.append(replace(make.call("routes", "routes"), other_labels=("works",)))
    found = [[theme.label for theme in r.themes] for r in index.query(calls, spans=True)]
    binarizer = MultiLabelBinarizer().fit([index.themes])
    true, found = binarizer.transform([call.labels for call in calls]), binarizer.transform(found)
    figures = qindex.evaluate(index, calls).exact
    assert figures.accuracy == 1  # the longer theme is not the first label, and is right too
    assert figures.theme_sets.exact_set_rate == accuracy_score(true, found) == 5 / 6
    assert figures.theme_sets.micro_f1 == pytest.approx(f1_score(true, found, average="micro"))
    assert figures.theme_sets.macro_f1 == pytest.approx(f1_score(true, found, average="macro"))
    assert qindex.evaluate(index, calls[3:5]).exact.theme_sets is None
