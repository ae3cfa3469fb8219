"""Slips that people make. Each is refused or named, and none loses data."""

import csv
import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

import qindex
from qindex.errors import InputError
from qindex.sample import write_calls


@pytest.mark.parametrize(
    "command",
    [
        ("query", "calls.h5", "--text=bag", "-o", "labels.csv"),
        ("query", "calls.h5", "--text=bag", "-o", "night.jsonl"),
        ("query", "calls.h5", "--text=bag", "-o", "call.txt"),
        ("report", "results.jsonl", "-o", "labels.csv"),
        ("evaluate", "calls.h5", "--report", "results.jsonl"),
    ],
)
def test_an_output_never_replaces_a_users_file(folder, run, command):
    Path("labels.csv").write_text("id,label\n1,fares\n")
    Path("call.txt").write_text("Agent: it is under review\n")
    run("query", "calls.h5", "night.jsonl", "-o", "results.jsonl")
    before = Path(command[-1]).read_bytes()
    assert "exists and is not" in run(*command, code=2).err
    assert Path(command[-1]).read_bytes() == before


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.txt"])
def test_an_output_replaces_an_earlier_one(folder, run, name):
    for text, status in (("zzz", "no-match"), ("I lost my bag", "lost"), ("zzz", "no-match")):
        run("query", "calls.h5", "--text", text, "-o", name)
        assert status in Path(name).read_text("utf-8")


def test_a_report_replaces_an_earlier_one(folder, run):
    run("query", "calls.h5", "night.jsonl", "-o", "results.jsonl")
    for by in ("day", "week"):
        run("report", "results.jsonl", "--by", by, "-o", "page.html")
        assert f"by {by}" in Path("page.html").read_text("utf-8").lower()


@pytest.mark.parametrize("sharded", [False, True])
def test_a_misspelt_value_to_spare_erases_nothing(training, tmp_path, sharded):
    path = tmp_path / "calls.h5"
    index = (
        qindex.build_sharded(training, path, shard_calls=200) if sharded else qindex.build(training)
    )
    with pytest.raises(InputError, match="theme=Itinerary"):
        index.remove(where="theme!=fares,Itinerary")
    assert len(index) == len(training)
    index.remove(where="theme!=fares,itinerary")
    assert index.themes == ["fares", "itinerary"]


def fill(sheet, label, without=()):
    with Path(sheet).open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": label} for row in csv.DictReader(file)]
    with Path(sheet).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(
            file, [n for n in rows[0] if n not in without], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(rows)


def test_a_sheet_without_its_last_columns_keeps_its_ids(folder, run):
    write_calls([qindex.Call("007", None, [qindex.Turn("", "zzz")])], Path("odd.jsonl"))
    run("query", "calls.h5", "odd.jsonl", "--review", "sheet.csv")
    fill("sheet.csv", "fares", without=("group", "metadata"))
    assert [(call.id, call.metadata) for call in qindex.read("sheet.csv")] == [("007", {})]


def test_texts_reviewed_on_two_days_are_two_calls(folder, run, index):
    for text in ("zzz", "yyy"):
        run("query", "calls.h5", "--text", text, "--review", f"{text}.csv")
        fill(f"{text}.csv", "fares")
        run("add", "calls.h5", f"{text}.csv")
    assert len(qindex.load("calls.h5")) == len(index) + 2


def test_a_build_names_what_is_amiss(folder, run, training):
    calls = [replace(call, group="Support") for call in training]
    calls[:2] = replace(calls[0], label="fares."), replace(calls[1], label=None)
    write_calls(calls, Path("odd.jsonl"))
    said = run("build", "odd.jsonl", "-o", "odd.h5").err
    assert all(words in said for words in ("'fares', 'fares.'", "vote: 1"))
    for command in ("evaluate", "audit"):
        run(command, "odd.h5")  # a column with one team in it hinders neither
    empty = "--set", "min_coverage=1", "--set", "min_purity=1"
    assert "vocabulary is empty" in run("build", "night.jsonl", "-o", "no.h5", *empty).err
    assert "--system" in run("build", "night.jsonl", "-o", "x.h5", "--set=system=ssq", code=2).err


def test_themes_that_the_index_lacks_are_named(folder, run, night, training):
    write_calls([replace(night[0], label="Refunds")], Path("odd.jsonl"))
    assert "lacks, so scored as wrong: Refunds" in run("evaluate", "calls.h5", "odd.jsonl").err
    assert "No stored call has" in run("query", "calls.h5", "--text=a", "--where=theme=Fares").err
    Path("table.csv").write_text(f"file,label\naudio/{training[0].id}.wav,parking\n")
    assert "New themes: parking" in run("relabel", "calls.h5", "table.csv").err


def test_an_id_pasted_in_another_normal_form_is_erased(folder, run, night):
    write_calls([replace(night[0], id="\u00e91")], Path("odd.jsonl"))
    run("add", "calls.h5", "odd.jsonl")
    run("remove", "calls.h5", "--id", "e\u03011")
    assert "\u00e91" not in qindex.load("calls.h5")


def test_output_in_a_narrow_encoding_is_escaped_and_json_stays_utf_8(folder, cli, index):
    renamed = qindex.build(index.calls())
    renamed.relabel(themes={"fares": "tarifé"})
    renamed.save("calls.h5", overwrite=True)
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "tarif\\xe9" in cli("info", "calls.h5", env=narrow).stdout
    assert "tarifé" in json.loads(cli("info", "calls.h5", "--json", env=narrow).stdout)["themes"]
