"""From transcripts to a working index, and from a new theme to the report, by the real commands."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest

import qindex
from qindex import Call, Turn
from qindex.sample import write_calls

KNOWN = {"train": 70, "hotel": 60, "refund": 50, "bill": 40}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_sheet(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def test_three_commands_lead_from_a_folder_to_an_answer(make_calls, run):
    Path("calls").mkdir()
    for number, call in enumerate(make_calls(KNOWN, extra="<script> card 5500005555555559")):
        Path("calls", f"{number:04}.txt").write_text(call.text)
    done = run("discover", "calls", "-o", "groups.csv", "--json")
    assert [group["size"] for group in json.loads(done.out)["groups"]] == [70, 60, 50, 40]
    page = Path("groups.html").read_text("utf-8")
    assert "A map of the calls" in page
    assert "<script>" not in page
    assert "5559" not in done.out + page + Path("groups.csv").read_text("utf-8")

    build = "build", "calls", "--labels", "groups.csv", "-o", "calls.h5"
    assert "names no group" in run(*build, code=1).err
    rows = read_sheet("groups.csv")
    for row, name in zip(rows, ["travel", "travel", "refunds", ""], strict=True):
        row["label"] = name
    save_sheet("groups.csv", rows)
    assert "someone's work" in run("discover", "calls", "-o", "groups.csv", code=1).err
    run(*build)
    labels = [call.label for call in sorted(qindex.load("calls.h5").calls(), key=lambda c: c.id)]
    assert labels == ["travel"] * 130 + ["refunds"] * 50 + [None] * 40
    assert "refunds" in run("query", "calls.h5", "--text", "refund refunda", "--top", 0).out


def test_the_sheet_replaces_unusable_labels_also_where_it_gives_none(make_calls, run):
    calls = [*make_calls({"train": 40, "hotel": 30}), Call("odd", None, [Turn("", "xyzzy")])]
    write_calls([replace(call, label="other") for call in calls], "calls.jsonl")
    run("discover", "calls.jsonl", "-o", "groups.csv")
    train, hotel = read_sheet("groups.csv")
    save_sheet("groups.csv", [train | {"label": "train"}, hotel])
    labels = [call.label for call in qindex.read("calls.jsonl", labels="groups.csv")]
    assert labels == ["train"] * 40 + [None] * 31


def test_relabel_keeps_the_labels_of_a_blank_group(make_calls, run):
    qindex.build(make_calls({"train": 40, "hotel": 30})).save("calls.h5")
    assert "will keep any label" in run("discover", "calls.h5", "-o", "groups.csv").err
    train, hotel = read_sheet("groups.csv")
    save_sheet("groups.csv", [train | {"label": "rail"}, hotel])
    run("relabel", "calls.h5", "groups.csv")
    assert sorted(qindex.load("calls.h5").themes) == ["hotel", "rail"]


@pytest.mark.parametrize("results", ["results.csv", "results.jsonl"])
def test_the_group_column_reaches_the_report(make_calls, run, results):
    qindex.build(make_calls(KNOWN)).save("calls.h5")
    said = [("ann", "okafor scooter")] * 3 + [("bob", "scooter")]
    save_sheet("week.csv", [{"Group": group, "text": text} for group, text in said])
    run("query", "calls.h5", "week.csv", "-o", results)
    report = json.loads(run("report", results, "--by", "Group", "--json").out)
    calls = {group: each["calls"] for group, each in report["columns"]["Group"].items()}
    assert (calls, report["unmatched_words"]) == ({"ann": 3, "bob": 1}, {"scooter": 4})


def test_a_group_too_large_for_one_cell_comes_back_whole(make_calls, run):
    calls = [replace(c, id=f"={c.id:_<400}", label=None) for c in make_calls({"taxi": 100})]
    qindex.build(calls).save("calls.h5")
    run("discover", "calls.h5", "--groups", 1, "-o", "groups.csv")
    [row] = read_sheet("groups.csv")
    assert max(map(len, row.values())) < 32_767
    save_sheet("groups.csv", [row | {"label": "taxi"}])
    run("relabel", "calls.h5", "groups.csv")
    assert {call.label for call in qindex.load("calls.h5").calls()} == {"taxi"}


@pytest.mark.parametrize("results", ["results.csv", "results.jsonl"])
def test_one_name_labels_a_new_theme_and_the_report_counts_it_apart(make_calls, run, results):
    qindex.build(make_calls(KNOWN)).save("calls.h5")
    batch = make_calls(dict.fromkeys(KNOWN, 20), seed=1)
    write_calls(batch, "quiet.jsonl")
    quiet = run("discover", "quiet.jsonl", "--against", "calls.h5", "--json")
    assert json.loads(quiet.out)["groups"] == []

    write_calls(batch + make_calls({"train": 25}, seed=2, extra="cab driver"), "week.jsonl")
    run("query", "calls.h5", "week.jsonl", "-o", results, "--review", "review.csv")
    report = json.loads(run("report", results, "--json", "-o", "week.html").out)
    assert report["total"]["themes"]["train"]["calls"] <= 20
    [new] = report["new_themes"]
    assert (new["calls"], len(new["examples"])) == (25, 3)
    assert "<bdi>cab</bdi>" in Path("week.html").read_text("utf-8")

    rows = read_sheet("review.csv")
    flagged = [row for row in rows if row["review_reason"] == "new-theme"]
    flagged[3]["label"], flagged[0]["label"] = "taxi", flagged[0]["predicted"]
    save_sheet("review.csv", rows)
    report = json.loads(run("report", results, "--corrections", "review.csv", "--json").out)
    assert (report["total"]["themes"]["taxi"]["calls"], report["new_themes"]) == (24, [])
    run("add", "calls.h5", "review.csv")
    assert [call.label for call in qindex.load("calls.h5").calls()].count("taxi") == 24
