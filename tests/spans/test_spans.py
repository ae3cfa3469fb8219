import json
from dataclasses import replace

import msgspec
import pytest

import qindex
from qindex import Call, Turn
from qindex.settings import system_names

TWO = (None, "lost", "lost", "lost", "lost", None, "fares", "fares", "fares", None)


def places(result):
    return {
        theme.label: [(span.first_turn, span.last_turn) for span in theme.spans]
        for theme in result.themes
    }


def test_each_theme_has_its_turns_and_times(index, make):
    (result,) = index.query(make.call(*TWO), spans=True)
    assert places(result) == {"lost": [(0, 5)], "fares": [(6, 9)]}
    assert [theme.label for theme in result.themes] == [result.label, result.second]
    times = {theme.label: (theme.spans[0].start, theme.spans[0].end) for theme in result.themes}
    assert times == {"lost": (0, 29), "fares": (30, 49)}


def test_a_theme_can_come_back_and_a_batch_changes_no_answer(index, make):
    calls = [
        make.call(*["lost"] * 3, *["works"] * 3, *["lost"] * 3),
        make.call(None, "routes", "routes"),
        Call("empty", None, []),
        Call("unknown", None, [Turn("", "zebra")]),
        make.call(*["fares"] * 3, *["routes"] * 3, *["works"] * 3),
    ]
    results = index.query(calls, spans=True)
    assert list(map(places, results)) == [
        {"lost": [(0, 2), (6, 8)], "works": [(3, 5)]},
        {"routes": [(0, 2)]},
        {},
        {},
        {"fares": [(0, 2)], "routes": [(3, 5)], "works": [(6, 8)]},
    ]
    assert [index.query(call, spans=True)[0].themes for call in calls] == [
        result.themes for result in results
    ]


def test_spans_change_nothing_else(index, make):
    call = make.call(*TWO)
    (with_spans,) = index.query(call, spans=True)
    assert [msgspec.structs.replace(with_spans, themes=None)] == index.query(call)


def test_turns_without_words_keep_their_numbers(index, make):
    call = make.call(*TWO)
    turns = [Turn("", "…"), *call.turns, Turn("", "")]
    (result,) = index.query(replace(call, turns=turns), spans=True)
    assert places(result) == {"lost": [(0, 6)], "fares": [(7, 11)]}


def test_a_transcript_without_turns_is_cut_into_windows(index, make):
    text = make.call(*["lost"] * 6, *["fares"] * 4).text
    (result,) = index.query(Call("a", None, [Turn("", text, 0, 160)]), spans=True, explain=True)
    lost, fares = (theme.spans[0] for theme in result.themes)
    assert (lost.first_word, lost.last_word, fares.first_word, fares.last_word) == (0, 47, 48, 79)
    assert (lost.start, lost.end, fares.start, fares.end) == (0, 96, 96, 160)
    assert "lost" in lost.quote
    assert "fares" in fares.quote
    assert "lost" not in fares.quote


def test_a_close_vote_is_not_a_second_theme(index):
    turns = [Turn("", f"lost{letter} fares{letter} wa wb") for letter in "abcdefgh"]
    for spans in (False, True):
        (result,) = index.query(Call("close", None, turns), spans=spans)
        assert min(result.votes["lost"], result.votes["fares"]) > 0.2
        assert result.second is None


def test_a_quote_is_masked(index, make):
    turns = [Turn("", f"{make.line('lost')} card 4111 1111 1111 1111")] * 2
    (result,) = index.query(Call("card", None, turns), spans=True, explain=True)
    assert "card" in result.themes[0].spans[0].quote
    assert "4111" not in result.themes[0].spans[0].quote


@pytest.mark.parametrize("system", sorted(set(system_names()) - {"semantic"}))
def test_every_system_has_spans(system, train, make):
    index = qindex.build(train, system)
    two, one = index.query([make.call(*TWO), make.call(None, *["works"] * 6)], spans=True)
    assert places(two) == {"lost": [(0, 5)], "fares": [(6, 9)]}
    assert places(one) == {"works": [(0, 6)]}


def test_shards_give_the_spans_of_one_file(index, train, make, tmp_path):
    sharded = qindex.build_sharded(train, tmp_path / "sharded.h5", shard_calls=50)
    call = make.call(*TWO)
    assert sharded.query(call, spans=True)[0].themes == index.query(call, spans=True)[0].themes


def test_a_filter_limits_the_themes(index, make):
    (result,) = index.query(make.call(*TWO), spans=True, where="label=fares")
    assert places(result) == {"fares": [(0, 9)]}


def test_an_index_without_labels_gives_no_themes(train):
    index = qindex.build([replace(call, label=None) for call in train[:20]])
    assert index.query(train[0], spans=True)[0].themes == []


def test_the_command_draws_a_timeline_and_writes_json(path, run, make, tmp_path):
    calls = tmp_path / "new.jsonl"
    calls.write_bytes(msgspec.json.encode({"id": "a", "turns": make.call(*TWO).turns}))
    lines = run("query", path, calls, "--spans", "--explain").out.splitlines()
    at = lines.index("  fares  ··············██████████  turns 6–9  0:30–0:49")
    assert "fares" in lines[at + 1].split("“")[1]
    themes = json.loads(run("query", path, calls, "--spans", "--format", "jsonl").out)["themes"]
    (span,) = next(theme["spans"] for theme in themes if theme["label"] == "fares")
    assert span.items() >= {"first_turn": 6, "last_turn": 9, "start": 30, "end": 49}.items()


@pytest.mark.parametrize("system", ["weighted", "fused"])
def test_a_stored_call_does_not_vote_on_its_own_parts(train, make, system):
    mislabelled = replace(make.call(*TWO), label="works", other_labels=())
    index = qindex.build([*train, mislabelled], system, k=1)
    (result,) = index.query_stored(mislabelled.id, spans=True)
    assert places(result) == {"lost": [(0, 5)], "fares": [(6, 9)]}
