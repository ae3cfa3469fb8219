"""The real command, in a process of its own."""

import json
import subprocess
import sys

import pytest

from qindex.sample import sample_calls, write_calls


@pytest.fixture(scope="module")
def built(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    write_calls(sample_calls(400), folder / "train.jsonl")
    write_calls(sample_calls(60, seed=1), folder / "test.jsonl")
    assert cli("build", "train.jsonl", "-o", "calls.h5", "--set", "k=7", cwd=folder).stdout == ""
    return folder


def test_query_gives_a_json_line_for_each_call_in_order(cli, built):
    done = cli("query", "calls.h5", "test.jsonl", "--format", "jsonl", "--top", 3, cwd=built)
    results, calls = list(map(json.loads, done.stdout.splitlines())), list(sample_calls(60, seed=1))
    assert [result["id"] for result in results] == [call.id for call in calls]
    assert sum(r["label"] == c.label for r, c in zip(results, calls, strict=True)) > 40
    first = results[0]
    assert first.keys() >= {"id", "label", "confidence", "status", "votes", "neighbors", "metadata"}
    assert [n.keys() >= {"id", "label", "distance"} for n in first["neighbors"]] == [True] * 3
    assert first["metadata"] == calls[0].metadata
    assert done.stderr == ""


def test_info_and_evaluate(cli, built):
    info = json.loads(cli("info", "calls.h5", "--json", cwd=built).stdout)
    assert (info["calls"], info["settings"]["k"], len(info["themes"])) == (400, 7, 8)
    assert "lost and found" in cli("info", "calls.h5", cwd=built).stdout

    report = json.loads(
        cli("evaluate", "calls.h5", "test.jsonl", "--json", "--sweep", cwd=built).stdout
    )
    assert report["exact"]["recall"] == 1
    assert report["approx"]["recall"] > 0.95
    assert 0 < report["approx"]["p50_ms"] <= report["approx"]["p95_ms"]
    assert {point["shortlists"] for point in report["sweep"]} == {"faiss", "words", "both"}
    printed = cli("evaluate", "calls.h5", "--sweep", cwd=built).stdout
    assert "80 calls scored against 320" in printed


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("build train.jsonl -o calls.h5", 1, "--force"),
        ("build train.jsonl -o train.jsonl --force", 2, "is an input"),
        ("build train.jsonl", 2, "-o calls.h5"),
        ("build train.jsonl -o nowhere/calls.h5", 1, "nowhere"),
        ("build train.jsonl -o calls.h5 --force --set spread=2", 2, "spread"),
        ("build train.jsonl again.jsonl -o calls.h5 --force", 1, "again.jsonl line 1"),
        ("build bad.jsonl -o calls.h5 --force", 1, "bad.jsonl line 2"),
        ("build missing.jsonl -o calls.h5 --force", 1, "missing.jsonl"),
        ("query missing.h5 --text hello", 1, "missing.h5"),
        ("info train.jsonl", 1, "not a qindex index"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(cli, built, arguments, code, message):
    (built / "bad.jsonl").write_text('{"id": "1", "label": "a", "text": "hello"}\n{"id": \n')
    (built / "again.jsonl").write_text(json.dumps({"id": next(sample_calls(1)).id, "text": "hi"}))
    before = {path: path.read_bytes() for path in built.iterdir()}
    (line,) = cli(*arguments.split(), code=code, cwd=built).stderr.splitlines()
    assert message in line
    assert before == {path: path.read_bytes() for path in built.iterdir()}


def test_a_folder_for_each_theme_and_users_text_stays_text(cli, tmp_path):
    for theme, text in {"[bold]lost": "I left my bag", "fares\x1b[2J": "how much is it"}.items():
        (tmp_path / "calls" / theme).mkdir(parents=True)
        (tmp_path / "calls" / theme / "1.txt").write_text(text)
    cli("build", "calls", "-o", "calls.h5", cwd=tmp_path)
    for command in (["query", "calls.h5", "--text", "my bag is [/noise]"], ["info", "calls.h5"]):
        shown = cli(*command, cwd=tmp_path).stdout
        assert "[bold]lost" in shown
        assert "\x1b" not in shown


def test_demo(cli, tmp_path):
    shown = cli("demo", cwd=tmp_path).stdout
    assert all(
        part in shown for part in ("synthetic", "lost and found", "ssq", "qindex build calls/")
    )
    assert (tmp_path / "indexes" / "synthetic.h5").exists()
    assert shown.splitlines()[-1].split() == ["qindex", "serve", "indexes/synthetic.h5"]


def test_help_imports_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "qindex", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr
