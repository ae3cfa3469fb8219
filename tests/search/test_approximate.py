"""FAISS's candidates, whether it is asked for every query or only for the hard ones."""

import math

import qindex
from qindex.sample import sample_calls
from qindex.search.approximate import Shortlist
from qindex.search.topk import ScanParams
from qindex.shard_search import ShardQuery


def test_asking_faiss_first_gives_the_same_neighbours_as_asking_after_a_scan():
    index = qindex.build(sample_calls(1000), "weighted")
    query = ShardQuery(index.encode(sample_calls(50, seed=1)).vectors, 10, 0)
    # Nothing is scanned and every query is hard, so all the neighbours come from FAISS.
    after = Shortlist(ScanParams(0.0, 0.0, hard_below=math.inf), probes=4, faiss_candidates=30)
    first = Shortlist(ScanParams(0.0, 0.0), probes=4, faiss_candidates=30, faiss_for_all=True)
    expected, found = (index.searcher().search(query, [e]).nearest.rows for e in (after, first))
    assert (found >= 0).mean() > 0.9
    assert found.tolist() == expected.tolist()
