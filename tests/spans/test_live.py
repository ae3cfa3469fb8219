"""Calls that arrive on standard input a turn at a time."""

import io
import json

import pytest

import qindex


@pytest.fixture
def hear(monkeypatch):
    def read(*lines, **options):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return list(qindex.read("-", partial=True, **options))

    return read


def texts(calls):
    return [(call.id, [turn.text for turn in call.turns]) for call in calls]


def test_lines_of_text_are_turns_until_a_blank_line(hear):
    calls = hear("Agent: hello", "Customer: my bag", "", "next caller")
    assert texts(calls) == [
        ("call-1", ["hello"]),
        ("call-1", ["hello", "my bag"]),
        ("call-2", ["next caller"]),
    ]
    assert [turn.speaker.lower() for turn in calls[1].turns] == ["agent", "customer"]


def test_turns_in_json_go_by_id_and_a_list_replaces_them(hear):
    calls = hear(
        {"id": "a", "speaker": "agent", "text": "one", "team": "north"},
        {"id": "b", "text": "other"},
        {"id": "a", "speaker": "customer", "text": "two", "start": 4, "end": 6.5},
        {"id": "a", "turns": [{"speaker": "agent", "text": "anew"}]},
    )
    assert texts(calls) == [
        ("a", ["one"]),
        ("b", ["other"]),
        ("a", ["one", "two"]),
        ("a", ["anew"]),
    ]
    assert calls[2].turns[1] == qindex.Turn("customer", "two", 4, 6.5)
    assert calls[2].metadata == {"team": "north"}


def test_a_bad_line_costs_only_itself(hear):
    errors = []
    calls = hear(
        {"id": "a", "text": "one"}, '{"id": ', {"id": "a", "text": "two"}, on_skip=errors.append
    )
    assert texts(calls)[-1] == ("a", ["one", "two"])
    assert ["line 2" in str(error) for error in errors] == [True]


def test_a_table_is_still_read_as_a_table(hear):
    assert texts(hear("id,text", "a,one", "b,two")) == [("a", ["one"]), ("b", ["two"])]
