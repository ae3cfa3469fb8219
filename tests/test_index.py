"""The Python API at its edges."""

import math
from itertools import product

import numpy as np
import pytest
from reference import theta

import qindex
from qindex import Call, Turn
from qindex.errors import InputError, UsageError
from qindex.evaluation.metrics import recall
from qindex.quaternions.distance import Measure
from qindex.quaternions.feature_map import feature_map
from qindex.sample import sample_calls
from qindex.settings import system_names


def call(id_, label, text, **more):
    return Call(id_, label, [Turn("", text)], **more)


@pytest.fixture(scope="module")
def sample():
    return qindex.build(sample_calls(3000))


@pytest.mark.parametrize("system", system_names(extras=False))
def test_every_system_builds_saves_loads_and_answers(system, tmp_path):
    index, asked = qindex.build(sample_calls(200), system), list(sample_calls(40, seed=1))
    index.save(tmp_path / "calls.h5")
    loaded = qindex.load(tmp_path / "calls.h5")
    for search in ("exact", "approx"):
        results = loaded.query(asked, search=search)
        assert results == index.query(asked, search=search)
        assert sum(r.label == c.label for r, c in zip(results, asked, strict=True)) > 40 / 8


@pytest.mark.parametrize(
    ("size", "system"), list(product([1, 2, 3, 15, 17], ["weighted", "ssq", "fused"]))
)
def test_every_size_works_and_k_may_exceed_it(size, system, capfd):
    calls = list(sample_calls(size))
    index = qindex.build(calls, system)
    for search in ("exact", "approx", "auto"):
        (result,) = index.query(calls[:1], top=50, k=50, search=search)
        assert (result.neighbors[0].id, result.neighbors[0].distance) == (calls[0].id, 0)
        assert len(result.neighbors) == size
        assert (result.confidence, result.status) == (None, "review")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("system", ["weighted", "ssq", "fused", "chunks"])
@pytest.mark.parametrize("label", ["fares", None])
def test_an_index_of_empty_calls_matches_nothing(system, label):
    index = qindex.build([call("a", label, ""), Call("b", label, [])], system)
    assert [result.status for result in index.query(["hello", ""], search="approx")] == [
        "no-match"
    ] * 2


@pytest.mark.parametrize("search", ["exact", "approx"])
def test_empty_and_unknown_text_match_nothing(sample, search):
    for result in sample.query(["", "[noise]", "zzz qqq"], search=search):
        assert (result.label, result.confidence, result.status) == (None, None, "no-match")
        assert (result.votes, result.neighbors) == ({}, [])
    assert sample.query([], search=search) == []
    assert sample.search(sample.encode([]), search=search).ids == []


def test_unknown_words_push_every_call_away_and_keep_their_order(sample):
    known, padded = sample.query(
        ["lost bag lost bag", "lost zzz bag qqq lost zzz bag qqq"], search="exact"
    )
    assert [n.id for n in known.neighbors] == [n.id for n in padded.neighbors]
    assert known.neighbors[0].distance < padded.neighbors[0].distance


def test_the_angles_of_a_word_said_once():
    calls = [
        call(str(at), "x", " ".join("bus" if i == at else f"[]_{at}{i}" for i in range(4)))
        for at in range(4)
    ]
    index = qindex.build(calls, "ssq", words_per_theme=0, absent="far")
    (result,) = index.query("bus a b c", search="exact")
    angles = [math.pi - (math.pi - n.distance) * index.info().vocabulary for n in result.neighbors]
    assert [n.id for n in result.neighbors] == ["0", "1", "3", "2"]
    assert angles == pytest.approx([0, 2 * math.pi / 3, 2 * math.pi / 3, math.pi], abs=1e-6)


@pytest.mark.parametrize("segments", ["symmetric", "left-right"])
@pytest.mark.parametrize("spread", [1.0, 0.5])
def test_inner_products_of_the_lifted_form_follow_the_angle(segments, spread):
    parts = np.random.default_rng(0).integers(1, 9, (20, 4))
    counts = parts + np.roll(parts, -1, axis=1) if segments == "symmetric" else parts
    units = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    lifted = feature_map(units, segments, Measure.of(qindex.Settings(spread=spread), 1))
    squared_products = [[(1 + math.cos(theta(a, b))) / 2 for a in counts] for b in counts]
    assert lifted @ lifted.T == pytest.approx(
        1 - spread + spread * np.array(squared_products), abs=1e-5
    )


def test_a_tied_vote_goes_to_the_nearer_neighbour():
    for near, far in (("a", "z"), ("z", "a")):
        index = qindex.build([call("2", near, "bus fare"), call("1", far, "bus stop")], "ssq")
        assert index.query("bus fare")[0].label == near


def test_calls_without_a_label_are_found_but_do_not_vote():
    index = qindex.build([call("1", None, "bus fare"), call("2", "fares", "fare please")], k=1)
    found, voted = index.query(["bus", "bus fare"])
    assert (found.label, found.status, found.neighbors[0].id) == (None, "review", "1")
    assert (voted.label, voted.neighbors[0].id) == ("fares", "1")


def test_bad_calls_are_refused():
    with pytest.raises(InputError, match=r"b.jsonl line 2: the id '7' is also at a.jsonl line 1"):
        qindex.build(
            [
                call("7", "x", "a", place="a.jsonl line 1"),
                call("7", "x", "b", place="b.jsonl line 2"),
            ]
        )
    with pytest.raises(InputError, match="no calls"):
        qindex.build([])
    with pytest.raises(InputError, match="must be text"):
        qindex.build([call(7, "x", "a")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sprad": 1}, "try spread"),
        ({"k": 0}, "setting k"),
        ({"spread": float("nan")}, "setting spread"),
        ({"absent": "near"}, "choose from .*union"),
        ({"system": "nope"}, "no system 'nope'.*weighted"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UsageError, match=message):
        qindex.build(sample_calls(1), **settings)


@pytest.mark.parametrize("k", [1, 10, 32, 70])
def test_the_recall_target_holds_at_each_depth(sample, k):
    queries = sample.encode(sample_calls(1000, seed=1))
    found = sample.search(queries, k, "approx")
    assert found.search == "approx"
    assert recall(found, sample.search(queries, k, "exact")) >= 0.97


def test_the_recall_target_holds_for_queries_of_five_words(sample):
    queries = sample.encode(" ".join(c.text.split()[20:25]) for c in sample_calls(500, seed=1))
    found = sample.search(queries, 10, "approx")
    assert found.search == "approx"
    assert recall(found, sample.search(queries, 10, "exact")) >= 0.97


def test_a_small_index_is_a_small_file(tmp_path):
    qindex.build(sample_calls(400), "weighted").save(tmp_path / "calls.h5")
    assert (tmp_path / "calls.h5").stat().st_size < 1_000_000


def test_copies_do_not_flatter_the_calibration():
    calls = [
        Call(f"{c.id}/{copy}", c.label, c.turns) for c in sample_calls(700) for copy in range(3)
    ]
    index = qindex.build(calls)
    queries = index.encode(sample_calls(500, seed=1))
    assert recall(index.search(queries, 1, "approx"), index.search(queries, 1, "exact")) >= 0.96


def test_auto_searches_a_small_index_exactly():
    index = qindex.build(sample_calls(100))
    assert index.search(index.encode("bus")).search == "exact"


def test_threads_change_no_answer(sample):
    asked = list(sample_calls(600, seed=2))
    one, three = (sample.query(asked, search="approx", threads=threads) for threads in (1, 3))
    assert [(r.label, r.neighbors) for r in one] == [(r.label, r.neighbors) for r in three]
