"""`qindex search` and `search_text` on systems that match by words."""

import csv
import json

import pytest

import qindex
from qindex import Call, Turn
from qindex.errors import UsageError
from qindex.passages import split_passages

FILLER = "well as i was saying the weather has been fine and the family is doing well too"
CALLS = [
    Call(
        "scarf",
        "lost",
        [Turn("agent", "good morning"), Turn("caller", "i left my red scarf on the bus", 4.0, 7.0)],
        {"line": 4, "turn": "late"},
    ),
    Call("long", None, [Turn("", f"{FILLER} " * 5 + "my scarf is gone " + f"{FILLER} " * 5)]),
    Call("=1+1", "fares", [Turn("caller", "how much is the bus fare")], {"line": 7}),
    Call("hours", "times", [Turn("caller", "when does the office open")], {"line": 7}),
    Call("silent", None, []),
]


@pytest.fixture(scope="module")
def index():
    return qindex.build(CALLS)


@pytest.fixture(scope="module")
def path(index, tmp_path_factory):
    path = tmp_path_factory.mktemp("search") / "calls.h5"
    index.save(path)
    return path


@pytest.mark.parametrize("system", ["weighted", "tfidf"])
def test_each_call_is_listed_once_with_its_matching_passage(system):
    short, long = qindex.search_text(qindex.build(CALLS, system), "red scarf")
    assert (short.id, short.label, long.id, long.label) == ("scarf", "lost", "long", None)
    assert short.distance < long.distance
    assert (short.passage.turn, short.passage.speaker) == (1, "caller")
    assert short.passage.text == "i left my red scarf on the bus"
    assert "scarf" in long.passage.text
    assert len(long.passage.text.split()) == 30


def test_top_and_filters(index):
    assert len(qindex.search_text(index, "the bus", top=1)) == 1
    assert [match.id for match in qindex.search_text(index, "bus", where="line=7")] == ["=1+1"]
    assert qindex.search_text(index, "zeppelin") == []


def test_a_blank_text_is_refused(index):
    with pytest.raises(UsageError, match="words to search for"):
        qindex.search_text(index, "  ")


@pytest.mark.parametrize("secret", ["646 555 0777", "alice@other.org"])
def test_masked_data_does_not_find_other_peoples_calls(secret):
    other = Call("bob", None, [Turn("", "ring 212 555 0199 or write to bob@example.com")])
    index = qindex.build([*CALLS, other], "weighted")
    with pytest.raises(UsageError, match="cannot be searched for"):
        qindex.search_text(index, f"({secret})")
    assert qindex.search_text(index, f"scarf {secret}") == qindex.search_text(index, "scarf")
    assert [match.id for match in qindex.search_text(index, "MASKED_EMAIL")] == ["bob"]


def test_an_unmasked_index_finds_a_number():
    calls = [Call(number, None, [Turn("", f"ring {number}")]) for number in ("2125550199", "64655")]
    (match,) = qindex.search_text(qindex.build(calls, "weighted", mask=False), "2125550199")
    assert match.id == "2125550199"


@pytest.mark.parametrize("length", [1, 9, 10, 11, 15, 16, 47])
def test_every_short_phrase_is_whole_in_a_passage(length):
    words = [f"w{number}." for number in range(length)]
    passages = split_passages([Turn("", " "), Turn("", "  ".join(words))], 10)
    assert {passage.turn for passage in passages} == {1}
    for start in range(length):
        assert any(" ".join(words[start : start + 5]) in passage.text for passage in passages)


def test_the_command_prints_a_table_or_json(run, path):
    assert "caller: i left my red scarf" in run("search", path, "red scarf").out
    lines = run("search", path, "bus", "--where", "line=4", "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["scarf"]
    assert "No stored call matches" in run("search", path, "zeppelin").err


def test_csv_has_metadata_columns_and_no_formula(run, path, tmp_path):
    run("search", path, "bus fare", "-o", tmp_path / "found.csv")
    with (tmp_path / "found.csv").open(newline="") as file:
        fare, scarf = csv.DictReader(file)
    assert (fare["id"], fare["line"]) == ("'=1+1", "7")
    assert (scarf["turn"], scarf["metadata.turn"]) == ("1", "late")


@pytest.mark.parametrize("name", ["found.csv", "found.jsonl", "found.txt"])
def test_only_earlier_matches_are_overwritten(run, path, tmp_path, name):
    output = tmp_path / name
    run("search", path, "bus", "-o", output)
    run("search", path, "office", "-o", output)
    assert "hours" in output.read_text()
    output.write_text("id,label,text\n")
    run("search", path, "bus", "-o", output, code=2)
    assert output.read_text() == "id,label,text\n"
