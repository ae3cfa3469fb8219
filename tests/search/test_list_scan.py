"""Exhaustive search of IVF lists. A build tries it only at a size that no test can afford."""

from dataclasses import replace

import numpy as np
import pytest

import qindex
from qindex.sample import sample_calls
from qindex.search.approximate import ListScan
from qindex.search.autotune import autotune, choose_effort, count_hits
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.shard_search import OpenShard


def open_shard(index):
    return OpenShard(index.commit.shards[0], index.model.vocabulary, index.settings)


@pytest.mark.parametrize("system", ["ssq", "tfidf", "weighted"])
def test_all_the_lists_give_the_exact_answer_under_any_filter(system):
    calls = list(sample_calls(400))
    calls += [replace(call, id=f"copy-{call.id}") for call in calls[:50]]
    index = qindex.build(calls, system)
    shard, queries = open_shard(index), index.encode(calls[:300]).vectors
    every_list = ListScan(len(shard.approximate.ivfpq.centroids) + 1)
    narrow = RowFilter(np.arange(450) % 3 > 0, shard.digests, shard.digests[:300])
    for row_filter in (NO_FILTER, narrow):
        found, _ = shard.approximate.search(queries, 12, every_list, row_filter)
        exact = shard.searcher.exact(queries, 12, row_filter)
        assert np.array_equal(found.rows, exact.rows)
        assert np.array_equal(found.similarities, exact.similarities)


def test_the_tuned_number_of_lists_reaches_its_recall():
    index = qindex.build(sample_calls(4000), "ssq")
    shard, rows = open_shard(index), np.arange(400)
    without_itself = RowFilter(keys=shard.digests, excluded=shard.digests[rows])
    trials = autotune(
        shard.approximate, shard.searcher.vectors(rows), without_itself, ["list-scan"]
    )
    effort = choose_effort(trials, 10, 0.9).effort
    assert isinstance(effort, ListScan)
    queries = index.encode(sample_calls(300, seed=1)).vectors
    found, _ = shard.approximate.search(queries, 10, effort)
    hits, wanted = count_hits(found, shard.searcher.exact(queries, 10))
    assert 0.89 < hits.sum() / wanted.sum() < 1
    assert shard.approximate.search(index.encode([]).vectors, 10, effort)[0].rows.size == 0
