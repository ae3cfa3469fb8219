"""A sharded index answers as the same calls do in one file."""

import os
from dataclasses import replace
from itertools import pairwise

import psutil
import pytest

import qindex
from qindex.evaluation.metrics import recall
from qindex.evaluation.tuning import tuner
from qindex.sample import sample_calls


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "top": 50, "vote": "count"},
        {"top": 1000, "vote": "similarity"},
        {"max_distance": 2.4, "review_rate": 0.5},
        {"where": "id=synthetic-0-00100,synthetic-0-00300"},
        {"explain": True, "top": 2},
    ],
    ids=str,
)
def test_exact_answers_equal_the_single_files(sharded, single, assert_same_answers, options):
    assert sharded.info().shards == 4
    assert_same_answers(sharded, single, **options)


def test_ties_across_shards_go_by_id(sharded, calls):
    for found in sharded.query([calls[0], calls[-1]], top=2, search="exact"):
        first, second = found.neighbors
        assert first.distance == second.distance
        assert first.id < second.id


def test_no_cluster_is_needed_to_query(sharded, single, assert_same_answers):
    assert_same_answers(qindex.load(sharded.path), single)


@pytest.mark.parametrize(
    ("system", "settings"),
    [
        ("ssq", {}),
        ("lrq", {"absent": "agree"}),
        ("ts2", {}),
        ("weighted", {"exclude": ["bus"]}),
        ("fused", {}),
        ("chunks", {}),
        ("words", {}),
    ],
)
def test_other_systems(system, settings, calls, calls_file, cluster, assert_same_answers, tmp_path):
    reading, path = qindex.read(calls_file), tmp_path / "calls.h5"
    index = qindex.build_sharded(reading, path, system, cluster=cluster, **settings)
    assert_same_answers(index, qindex.build(calls, system, **settings))


def test_the_other_verbs(sharded, single, calls, queries):
    ids = [calls[0].id, calls[200].id, calls[-1].id]
    assert (len(sharded), sharded.themes) == (len(single), single.themes)
    assert ids[1] in sharded
    assert "nobody" not in sharded
    assert list(sharded.calls(ids)) == list(single.calls(ids))
    assert list(sharded.calls()) == list(single.calls())
    assert sharded.query_stored(ids, search="exact") == single.query_stored(ids, search="exact")
    found = [index.search(index.encode(queries), 10, "exact") for index in (sharded, single)]
    assert found[0] == found[1]
    assert replace(sharded.info(), shards=0, search="") == replace(single.info(), search="")
    assert sharded.query("xylophone")[0].status == "no-match"


@pytest.mark.parametrize("system", ["weighted", "ssq"])
def test_approximate_recall_holds_when_each_shard_has_its_own_themes(system, cluster, tmp_path):
    """No shard's own statistics are then anything like the merged ones."""
    by_theme = sorted(sample_calls(3000, seed=2), key=lambda call: call.label)
    path = tmp_path / "calls.h5"
    index = qindex.build_sharded(by_theme[:2000], path, system, cluster=cluster, shard_calls=1000)
    index.add(by_theme[2000:])
    queries = index.encode(sample_calls(300, seed=3))
    found = index.search(queries, 10, "approx")
    assert found.search == "approx"
    assert recall(found, index.search(queries, 10, "exact")) >= index.settings.recall
    assert all(a <= b for line in found.distances for a, b in pairwise(line))


@pytest.mark.parametrize("overlap", [None, 0, 10], ids=["held out", "apart", "overlapping"])
def test_evaluation_equals_the_single_files(sharded, single, calls, overlap):
    test = None if overlap is None else [*sample_calls(10, seed=1), *calls[100 : 100 + overlap]]
    ours, theirs = qindex.evaluate(qindex.load(sharded.path), test), qindex.evaluate(single, test)
    assert (ours.calls, ours.held_out) == (theirs.calls, theirs.held_out)
    assert (ours.held_out == 0) == (overlap == 0)
    assert ours.exact.themes == theirs.exact.themes
    assert ours.exact.rejection == theirs.exact.rejection


def test_shards_stay_on_the_workers_for_the_next_client(sharded, cluster):
    def holders():
        return {key: who for key, who in cluster.who_has().items() if key.startswith("OpenShard")}

    sharded.query("bus")
    before = holders()
    qindex.load(sharded.path, cluster=cluster).query("bus")
    assert holders().keys() <= before.keys()
    assert len({worker for who in before.values() for worker in who}) == 2


def test_a_local_cluster_listens_on_loopback_only(cluster):
    processes = [psutil.Process(), *map(psutil.Process, cluster.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_audit_and_tuning_equal_the_single_files(sharded, single, calls, tmp_path):
    assert qindex.audit(sharded, search="exact") == qindex.audit(single, search="exact")
    tuned = qindex.build_sharded(
        calls, tmp_path / "calls.h5", shard_calls=150, tuner=tuner(None, "ssq")
    )
    assert tuned.info().trials == qindex.tune(calls, system="ssq").info().trials != []


def test_the_sweep_covers_every_shard(sharded, queries):
    points = qindex.evaluate(sharded, queries[:40], with_sweep=True).sweep
    best = {point.shortlists: point.recall for point in sorted(points, key=lambda p: p.recall)}
    assert min(best["words"], best["both"]) > 0.99
    # A shard this small sketches only 32 terms, and some queries have none of them.
    assert best["faiss"] > 0.6  # which no single shard could give
