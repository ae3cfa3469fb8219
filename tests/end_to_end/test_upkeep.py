"""An index's life, through the real command."""

import json

import pytest
from support.indexes import call, contents, files_with_content, small_calls

import qindex
from qindex.sample import write_calls


def test_a_life_of_changes_under_a_path_outside_ascii(cli, tmp_path):
    folder = tmp_path / "données 通話"
    folder.mkdir()
    path, new, table = folder / "appels é.h5", tmp_path / "été.jsonl", tmp_path / "thèmes.csv"
    qindex.build(small_calls(45)).save(path)
    write_calls([call(f"é{n}", "grève demain", "grèves", line=9) for n in range(15)], new)

    said = cli("add", path, new).stderr
    assert "Added 15 calls" in said
    assert f"Run: qindex refit '{path}'" in said
    assert "Added 0 calls and replaced 15" in cli("add", path, new, "--replace").stderr

    options = "--id", "é0", "--where", "id=é1,é2,call-0-0", "--max-distance", 1, "--format", "jsonl"
    result = json.loads(cli("query", path, *options).stdout)
    assert [neighbor["id"] for neighbor in result["neighbors"]] == ["é1", "é2"]

    table.write_text("id,label\ncall-0-0,times\n", "utf-8")
    assert "Relabelled 16 calls" in cli("relabel", path, table, "--rename", "lost=times").stderr
    assert "Erased 2 calls" in cli("remove", path, "--id", "call-0-1", "é0").stderr
    assert "Erased 14 calls" in cli("remove", path, "--where", "line>5").stderr
    cli("refit", path, "--system", "ssq", "--set", "k=3")

    index = qindex.load(path)
    assert (len(index), index.themes) == (44, ["fares", "times"])
    assert (index.settings.system, index.settings.k) == ("ssq", 3)
    assert "grève".encode() not in contents(path)
    assert files_with_content(folder) == [path.name]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["add", "repeated.jsonl"], 1, "--replace"),
        (["add", "broken.jsonl"], 1, "broken.jsonl"),
        (["remove"], 2, "either --id or --where"),
        (["remove", "--where", "line=9"], 1, "nothing was erased"),
        (["relabel", "labels.csv"], 1, "no call with the id 'gone'"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_refusal_is_one_line_and_changes_nothing(
    cli, path, small_file, tmp_path, arguments, code, message
):
    write_calls([call("new", "my bag"), *small_calls(1)], tmp_path / "repeated.jsonl")
    (tmp_path / "broken.jsonl").write_text('{"id": "new", "text": "my bag"}\n{"id": \n')
    (tmp_path / "labels.csv").write_text("id,label\ncall-0-0,times\ngone,times\n")
    [line] = cli(arguments[0], path, *arguments[1:], code=code, cwd=tmp_path).stderr.splitlines()
    assert message in line
    assert path.read_bytes() == small_file


def test_relabel_goes_past_unknown_ids_when_asked(cli, path, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("id,label\ncall-0-0,times\ngone,times\n")
    said = cli("relabel", path, table, "--skip-unknown", code=3).stderr
    assert "'gone'" in said
    assert "Relabelled 1 call;" in said
    assert next(qindex.load(path).calls("call-0-0")).label == "times"
