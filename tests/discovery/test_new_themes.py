from dataclasses import replace

import pytest

import qindex
from qindex import Turn

KNOWN = dict.fromkeys(["train", "hotel", "refund", "bill", "sim", "lost", "move", "fault"], 60)
WEEK = dict.fromkeys(KNOWN, 30)


@pytest.fixture(scope="module")
def index(make_calls):
    return qindex.build(make_calls(KNOWN))


def new_themes(calls, index):
    groups = qindex.discover(calls, against=index).groups
    return [({id_.split("-")[0] for id_ in group.ids}, group.size) for group in groups]


def test_each_new_theme_is_one_group(make_calls, index):
    batch = make_calls(WEEK | {"taxi": 40, "parcel": 20}, seed=1)
    assert new_themes(batch, index) == [({"taxi"}, 40), ({"parcel"}, 20)]


def test_a_close_relative_is_taken_from_the_theme_that_would_accept_it(make_calls, index):
    cabs = make_calls({"train": 25}, seed=2, extra="cab driver")
    calls = make_calls(WEEK, seed=1) + cabs
    before = index.query(calls)
    assert {result.label for result in before[-25:]} == {"train"}
    after = qindex.flag_new_themes(calls, before, index)
    assert after[:-25] == before[:-25]
    assert {(r.status, r.reason, r.new_group.name) for r in after[-25:]} == {
        ("review", "new-theme", after[-1].new_group.name)
    }
    assert set(after[-1].new_group.words[:2]) == {"cab", "driver"}


@pytest.mark.parametrize("sizes", [WEEK, WEEK | {"fault": 400}, {"fault": 100}, {"taxi": 1}])
def test_a_surge_of_a_known_theme_is_not_new(make_calls, index, sizes):
    assert new_themes(make_calls(sizes, seed=1), index) == []


def test_a_new_greeting_is_no_theme_and_hides_none(make_calls, index):
    batch = make_calls(WEEK | {"taxi": 30}, seed=1, extra="welcome to zenith")
    assert new_themes(batch, index) == [({"taxi"}, 30)]


def test_one_customer_who_keeps_calling_is_no_theme(make_calls, index):
    pest = [replace(call, metadata={"customer": 7}) for call in make_calls({"ufo": 20})]
    assert new_themes(make_calls(WEEK, seed=1) + pest, index) == []


def test_a_team_that_takes_all_of_a_new_themes_calls_is_not_one_caller(make_calls, index):
    batch = make_calls(WEEK | {"taxi": 30}, seed=1)
    batch[20:] = [replace(call, group=f"{call.label} team") for call in batch[20:]]
    assert new_themes(batch, index) == [({"taxi"}, 30)]


def test_a_known_theme_too_rare_for_the_sample_is_not_new(make_calls):
    stored = make_calls(dict.fromkeys(KNOWN, 2000) | {"rare": 6})
    batch = make_calls(WEEK | {"rare": 30, "taxi": 30}, seed=1)
    assert new_themes(batch, qindex.build(stored, "weighted")) == [({"taxi"}, 30)]


def test_a_query_may_repeat_ids_and_hold_empty_calls(make_calls, index):
    calls = [replace(call, id="1") for call in make_calls(WEEK | {"taxi": 20}, seed=1)]
    calls.insert(0, replace(calls[0], turns=[Turn("", "")]))
    results = qindex.flag_new_themes(calls, index.query(calls), index)
    assert [bool(result.new_group) for result in results] == [c.label == "taxi" for c in calls]
