"""An analyst's week on synthetic calls, through the real commands."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import qindex
from qindex import Call, Turn
from qindex.reports.results_files import read_results
from qindex.sample import sample_calls


def export(calls, path):
    """A row for each turn, as a telephone system gives them."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Call ID", "Date", "Speaker", "Text", "Topic"])
        for call in calls:
            day = call.metadata["date"]
            writer.writerows([call.id, day, t.speaker, t.text, call.label] for t in call.turns)


def scooter_call(id_, day, text):
    return Call(id_, "scooters", [Turn("customer", text)], {"date": day})


def test_a_week(run, tmp_path, monkeypatch, training, plainly_lost):
    monkeypatch.chdir(tmp_path)
    lost = plainly_lost
    export([replace(c, label="fares") if c is lost else c for c in training], "export.csv")
    run("build", "export.csv", "-o", "calls.h5")

    # Monday night brings a theme that the index has never heard of.
    monday = [replace(call, metadata={"date": "2025-05-05"}) for call in sample_calls(60, seed=2)]
    monday += [
        scooter_call("007", "2025-05-05", "scooter battery flat"),
        scooter_call("=1+1", "2025-05-05", "scooter helmet zanzibar"),
        scooter_call("1e5", "2025-05-05", "scooter battery"),
    ]
    export([replace(call, label=None) for call in monday], "monday.csv")
    run("query", "calls.h5", "monday.csv", "-o", "monday.jsonl", "--review", "review.csv")
    results = list(map(json.loads, Path("monday.jsonl").read_text().splitlines()))
    assert [result["id"] for result in results] == [call.id for call in monday]
    doubtful = [c for c, r in zip(monday, results, strict=True) if r["status"] != "accepted"]
    assert "a prediction is not a label" in run("add", "calls.h5", "monday.jsonl", code=1).err

    # The generator's labels stand in for the reviewer's. The first row is left for later.
    with Path("review.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    for row, call in zip(rows[1:], doubtful[1:], strict=True):
        row[header.index("label")] = call.label
    with Path("review.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    run("add", "calls.h5", "review.csv")
    index = qindex.load("calls.h5")
    assert len(index) == len(training) + len(doubtful) - 1
    added = [(call.label, call.metadata) for call in index.calls(["007", "=1+1", "1e5"])]
    assert added == [("scooters", {"Date": "2025-05-05"})] * 3

    worst = json.loads(run("audit", "calls.h5", "--json").out)["suspects"][0]
    assert (worst["id"], worst["suggested"]) == (lost.id, lost.label)

    assert b"zanzibar" in Path("calls.h5").read_bytes()
    run("remove", "calls.h5", "--id", "=1+1")
    assert b"zanzibar" not in Path("calls.h5").read_bytes()

    export([scooter_call("008", "2025-05-06", "scooter battery flat")], "tuesday.csv")
    run("query", "calls.h5", "tuesday.csv", "-o", "tuesday-results.csv")
    assert [result.label for result in read_results("tuesday-results.csv")] == ["scooters"]
    done = run("report", "monday.jsonl", "tuesday-results.csv", "-o", "week.html", "--json")
    week = json.loads(done.out)
    days = week["periods"]
    assert {day: days[day]["calls"] for day in days} == {"2025-05-05": 63, "2025-05-06": 1}
    assert days["2025-05-05"]["doubtful"]["calls"] + week["total"]["unmatched"]["calls"] == len(
        rows
    )
    assert "scooter" in week["unmatched_words"]
    assert "<bdi>scooter</bdi>" in Path("week.html").read_text("utf-8")


def test_audit_and_report_print_tables(folder, run):
    assert "neighbours say" in run("audit", "calls.h5").out
    run("query", "calls.h5", "night.jsonl", "-o", "results.csv")
    printed = run("report", "results.csv").out
    assert "40 calls" in printed
    assert "By week" in printed
