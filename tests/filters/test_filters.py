"""Conditions, radii, and stored calls as queries."""

from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support.indexes import call

import qindex
from qindex.errors import InputError, UsageError
from qindex.evaluation.metrics import recall
from qindex.sample import sample_calls

FACTS = {
    "a": {"line": 4, "minutes": 2.5, "date": "2026-03-01", "name": "Smith, John", "code": "007"},
    "b": {"line": "4", "minutes": 10, "date": "2026-03-31T23:30:00", "name": "Smith", "code": 7},
    "c": {"line": 7, "minutes": "9", "date": "2026-04-01T01:00:00+02:00", "name": "John"},
    "d": {"line": "N1", "minutes": None, "vip": True, "tags": ["rude", "repeat"]},
    "e": {"vip": False, "tags": []},
}
LABELS = {"a": "fares", "b": "lost", "c": "lost", "d": "times", "e": None}


@pytest.fixture(scope="module")
def five():
    return qindex.build(call(id_, f"hello {id_}", LABELS[id_], **FACTS[id_]) for id_ in FACTS)


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("line=4", "ab"),
        ("line == 4", "ab"),
        ("line=7, N1", "cd"),
        ("line!=4,7", "de"),
        ("line=5", ""),
        ("code=7", "b"),
        ("minutes>9", "b"),
        ("minutes>=9", "bc"),
        ("minutes<9", "a"),
        ("minutes=2.5..9", "ac"),
        ("minutes!=2.5..9", "bde"),
        ("date=2026-03-31", "b"),
        ("date=2026-03-01..2026-03-31", "ab"),
        ("date>2026-03-31", "c"),
        ("date=2026-03-31T23:00:00Z", "c"),
        ("date<2026-03-31T23:15:00Z", "ac"),
        ("name=Smith, John", "a"),
        ("name=John,Smith", "bc"),
        ('name="Smith, John",John', "ac"),
        ("vip=true", "d"),
        ("tags=rude", "d"),
        ("tags!=rude", "abce"),
        ("theme=lost,times", "bcd"),
        ("label!=lost", "ade"),
        ("id=a,e", "ae"),
        (["theme=lost", "line=4"], "b"),
        (["line!=N1", "line>5"], "c"),
        ({"line": 4, "theme": ["lost", "times"]}, "b"),
        ({"line": np.arange(5, 9)}, "c"),
        ({"theme": None}, "e"),
        ({"theme": []}, ""),
        ({"date": date(2026, 3, 1)}, "a"),
        ({"date": datetime(2026, 3, 31, 23, 30, tzinfo=UTC)}, "b"),
    ],
    ids=str,
)
def test_a_condition_chooses_these_calls(five, where, ids):
    [result] = five.query("hello", where=where)
    assert "".join(sorted(neighbor.id for neighbor in result.neighbors)) == ids


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("line", "not a condition"),
        ("line=", "not a condition"),
        ("lime=4", "there are: code, date"),
        ("minutes>long", "neither a number nor a date"),
        ("date!=2026-03-01..2026-13-01", "neither a number nor a date"),
        ("line>5", "the stored 'N1' cannot be compared"),
        ("date>5", "cannot be compared"),
    ],
)
def test_a_bad_condition_is_refused(five, where, message):
    with pytest.raises(UsageError, match=message):
        five.query("hello", where=where)


CUSTOMERS = {
    "a": {"customer_id": 77},
    "b": {"Customer ID": "77"},
    "c": {"customer_id": "77 "},
    "d": {"customer_id": "77.0"},
    "e": {"CUSTOMER-ID": 77.0},
    "f": {"customer_id": "7.7E+1"},
    "g": {"customer_id": "077"},
    "h": {"customer_id": "77e0"},
    "i": {"customer_id": "1,077"},
    "j": {"customer_id": 123456789012345671},
    "k": {"customer_id": "123456789012345672"},
    "l": {"customer_id": "1.1"},
    "m": {"customer_id": "1.10"},
    "n": {"customer_id": 1.1},
}


@pytest.mark.parametrize(
    ("where", "erased"),
    [
        ("customer_id=77", "abcdef"),
        ("customer id=77.0", "abcdef"),
        ({"Customer ID": 77}, "abcdef"),
        ("customer_id=077", "g"),
        ("customer_id=1.1", "ln"),
        ("customer_id=1.10", "mn"),
        ({"customer_id": 1.1}, "lmn"),
        ("customer_id=1000..2000", "i"),
        ("customer_id=1077", "i"),
        ("customer_id=1,077", "i"),
        ("customer_id=123456789012345671", "j"),
    ],
    ids=str,
)
def test_erasure_finds_a_customer_however_the_export_wrote_them(where, erased):
    index = qindex.build(call(id_, "hello", **facts) for id_, facts in CUSTOMERS.items())
    index.remove(where=where)
    assert "".join(id_ for id_ in CUSTOMERS if id_ not in index) == erased


@pytest.mark.parametrize(
    "where",
    [
        *({"line": gap} for gap in (None, "", " ", np.nan, np.float32("nan"), pd.NA, pd.NaT)),
        {"line": [4, None]},
        {"theme": None},
        'line=""',
    ],
    ids=str,
)
def test_erasure_refuses_a_missing_value(five, where):
    with pytest.raises(UsageError, match="cannot erase by the missing value"):
        five.remove(where=where)
    assert len(five) == 5


SIZE = 1000


@pytest.fixture(scope="module", params=["weighted", "ssq"])
def numbered(request):
    calls = (replace(c, metadata={"number": n}) for n, c in enumerate(sample_calls(SIZE)))
    return qindex.build(calls, request.param)


@pytest.mark.parametrize(
    ("kept", "search"), [*product([0, 1, 10, 30, 100, 500], ["exact", "approx"]), (SIZE, "auto")]
)
def test_a_filter_gives_the_nearest_that_pass_at_any_selectivity(numbered, kept, search):
    queries = numbered.encode(sample_calls(20, seed=1))
    passing = {stored.id for stored in sample_calls(kept)}
    everything = numbered.search(queries, SIZE, "exact").ids
    expected = [[id_ for id_ in row if id_ in passing][:10] for row in everything]
    assert max(map(len, expected)) == min(kept, 10)
    assert numbered.search(queries, 10, search, where=f"number<{kept}").ids == expected


def test_approximate_search_takes_a_filter_that_most_calls_pass(numbered):
    queries = numbered.encode(sample_calls(200, seed=1))
    found = numbered.search(queries, 10, "approx", where="number<600")
    assert found.search == "approx"
    assert {id_ for row in found.ids for id_ in row} <= {stored.id for stored in sample_calls(600)}
    assert recall(found, numbered.search(queries, 10, "exact", where="number<600")) >= 0.97


def test_only_calls_that_pass_vote(numbered):
    theme = numbered.themes[0]
    results = numbered.query(sample_calls(20, seed=1), where={"theme": theme})
    assert {name for result in results for name in result.votes} == {theme}


def test_the_radius_takes_in_its_edge_and_nothing_farther(numbered):
    queries = numbered.encode(sample_calls(1, seed=1))
    [distances] = numbered.search(queries, 10, "exact").distances
    [near] = numbered.search(queries, 10, "exact", max_distance=distances[3]).distances
    assert near == [distance for distance in distances if distance <= distances[3]]
    assert len(near) < 10


@pytest.mark.parametrize("system", ["weighted", "words", "fused"])
def test_no_call_within_reach_is_no_match(system):
    index = qindex.build([call("a", "my bag", "lost"), call("b", "my card", "fares")], system)
    for limit in ({"max_distance": 0.01}, {"where": "id=c"}):
        [result] = index.query("my bag is gone", **limit)
        assert (result.status, result.label, result.neighbors) == ("no-match", None, [])


def test_a_stored_call_finds_what_its_text_does_but_not_itself(numbered):
    calls = list(sample_calls(5))
    by_text = numbered.query(calls, top=6, search="exact")
    by_id = numbered.query_stored([stored.id for stored in calls], top=5, search="exact")
    for text, stored in zip(by_text, by_id, strict=True):
        assert stored.neighbors == [found for found in text.neighbors if found.id != stored.id]
    with pytest.raises(InputError, match="no call with the id 'nobody'"):
        numbered.query_stored("nobody")
