"""Answers for calls in progress."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

import qindex
from qindex import Call, Turn


def test_confidence_rises_when_the_reason_is_given(index, make):
    calls = [make.call(None, "lost", "lost") for _ in range(20)]
    greetings = index.query([replace(c, turns=c.turns[:1]) for c in calls], partial=True)
    openings = index.query(calls, partial=True)
    assert {(r.label, r.status, r.turns) for r in openings} == {("lost", "accepted", 3)}
    assert sum(result.confidence for result in greetings) / 20 < 0.5  # a guess among four themes


def test_the_openings_decide_and_not_what_is_said_later(make):
    """A caller who opens with the words of `fares` is in the end always a `lost` call."""
    calls = [make.call("fares", "fares", *["lost"] * 8, id_=f"l{n}") for n in range(40)]
    calls = [replace(call, label="lost", other_labels=()) for call in calls]
    calls += [make.call(None, None, *["fares"] * 8, id_=f"f{n}") for n in range(40)]
    index, opening = qindex.build(calls, "weighted"), make.call("fares", "fares")
    assert index.query(opening)[0].label == "fares"
    assert index.query(opening, partial=True)[0].label == "lost"


@pytest.mark.parametrize(
    ("system", "settings"),
    [("lrq", {}), ("chunks", {}), ("weighted", {"segments": "speaker", "exclude": ["wa"]})],
)
def test_other_systems_and_the_other_options(system, settings, train, make):
    index = qindex.build(train[:60], system, **settings)
    calls = [make.call(None, "works", "works"), Call("silent", None, []), "faresa faresb"]
    results = index.query(calls, partial=True, spans=True, explain=True)
    assert [result.label for result in results] == ["works", None, "fares"]
    assert [theme.label for theme in results[0].themes] == ["works"]
    assert "works" in results[0].explanation.words[0].word


def test_calls_without_turns_or_labels(train):
    texts = [replace(call, turns=[Turn("", call.text)]) for call in train[:60]]
    assert qindex.build(texts).query("wa lostb losta", partial=True)[0].label == "lost"
    unlabelled = qindex.build([replace(call, label=None) for call in train[:10]])
    assert unlabelled.query(train[0], partial=True)[0].label is None


def test_shards_answer_as_one_file_does(index, train, make, tmp_path):
    sharded = qindex.build_sharded(train[::-1], tmp_path / "sharded.h5", shard_calls=50)
    call = make.call(None, "routes")
    (one,), (many,) = (each.query(call, partial=True, search="exact") for each in (index, sharded))
    assert many.label == one.label
    assert many.confidence == pytest.approx(one.confidence)


def test_the_model_follows_changes(train, make):
    index, call = qindex.build(train[:60]), make.call(None, "works")
    assert index.query(call, partial=True)[0].label == "works"
    index.remove(where="label=works")
    assert "works" not in index.query(call, partial=True)[0].votes


def test_standard_input_is_answered_after_each_turn(path, make):
    command = [sys.executable, "-m", "qindex", "query", path, "-", "--partial", "--format", "jsonl"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:

        def say(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        first = say(f"Agent: {make.line(None)}")
        second = say(f"Customer: {make.line('fares')}")
        process.stdin.close()
    assert (first["id"], first["turns"]) == ("call-1", 1)
    assert (second["id"], second["turns"], second["label"]) == ("call-1", 2, "fares")
    assert process.returncode == 0
