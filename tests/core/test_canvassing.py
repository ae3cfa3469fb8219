"""Searching FAISS's cells whole, which a build tries only from a size that no test could afford."""

from dataclasses import replace

import numpy as np
import pytest

import qindex
from qindex.evaluation.metrics import recall
from qindex.sample import sample_calls
from qindex.search import autotune
from qindex.search.approximate import Canvassing
from qindex.search.row_filter import NO_FILTER


@pytest.mark.parametrize("system", ["ssq", "tfidf", "weighted"])
def test_all_the_cells_give_the_exact_answer_and_hide_what_is_hidden(system):
    calls = list(sample_calls(400))
    calls += [replace(call, id=f"copy-{call.id}") for call in calls[:50]]
    index = qindex.build(calls, system)
    snapshot, queries = index.snapshot, index.encode(calls[:300]).vectors
    every_cell = Canvassing(len(snapshot.sketches.cells.centroids) + 1)
    for limits in (NO_FILTER, NO_FILTER.hiding(snapshot.calls.rows_sharing_key(np.arange(300)))):
        found = snapshot.shortlister.search(queries, 12, every_cell, limits)
        exact = snapshot.searcher.exact(queries, 12, limits)
        assert np.array_equal(found.rows, exact.rows)
        assert np.array_equal(found.similarities, exact.similarities)


def test_a_saved_index_canvasses_to_its_recall_target(monkeypatch, tmp_path):
    monkeypatch.setattr(autotune, "FEWEST_TO_CANVASS", 0)
    monkeypatch.setattr(autotune, "CAUTIONS", ())
    qindex.build(sample_calls(4000), "ssq", recall=0.9).save(tmp_path / "calls.h5")
    index = qindex.load(tmp_path / "calls.h5")
    assert isinstance(index.snapshot.plan(10, "approx"), Canvassing)
    queries = index.encode(sample_calls(300, seed=1))
    found, exact = (index.search(queries, 10, search) for search in ("approx", "exact"))
    assert 0.89 < recall(found, exact) < 1
    assert index.query("", search="approx")[0].status == "no-match"
    assert index.search(index.encode([]), 10, "approx").ids == []
