import random
from dataclasses import replace
from itertools import product

import pytest

import qindex
from qindex import Call, Turn
from qindex.errors import InputError, UsageError

THREE = {"taxi": 70, "hotel": 50, "refund": 30}


def themes_of(found):
    return [{id_.split("-")[0] for id_ in group.ids} for group in found.groups]


@pytest.mark.parametrize(("themes", "size"), [(6, 300), (60, 15)])
def test_the_count_is_found_for_few_large_themes_and_many_small_ones(make_calls, themes, size):
    names = ["".join(letters) + "z" for letters in product("abcdefgh", repeat=2)][:themes]
    found = qindex.discover(make_calls(dict.fromkeys(names, size)))
    assert sorted(map(sorted, themes_of(found))) == [[name] for name in names]


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_a_given_count_is_kept(make_calls, count):
    groups = qindex.discover(make_calls(THREE), groups=count).groups
    assert len(groups) == count
    assert [group.size for group in groups] == sorted((len(g.ids) for g in groups), reverse=True)


def test_groups_do_not_depend_on_labels_or_order(make_calls):
    calls = make_calls(THREE)
    shuffled = [replace(call, label="x") for call in random.Random(0).sample(calls, len(calls))]
    one, other = (qindex.discover(each, groups=7) for each in (calls, shuffled))
    assert one.labels() == other.labels()


def test_every_call_with_a_word_is_grouped_and_a_stray_gets_no_label(make_calls):
    calls = [*make_calls(THREE), Call("odd", None, [Turn("", "xyzzy")]), Call("mute", None, [])]
    found = qindex.discover(calls)
    assert sorted(id_ for g in found.groups for id_ in g.ids) == sorted(c.id for c in calls[:-1])
    assert found.empty == ["mute"]
    assert [group.words[0] for group in found.groups] == list(THREE)
    labels = found.labels({1: "Travel", 2: "travel ", 3: ""})
    assert labels == {call.id: "Travel" for call in calls[:120]}


def test_calls_beyond_the_sample_join_their_neighbours(make_calls):
    found = qindex.discover(make_calls({"taxi": 4000, "hotel": 3000, "refund": 1500}))
    assert themes_of(found) == [{"taxi"}, {"hotel"}, {"refund"}]


def test_identical_greetings_are_one_group(make_calls):
    greeting = [Turn("", "please leave a message after the tone thea")]
    calls = make_calls(THREE) + [Call(f"voicemail-{n}", None, greeting) for n in range(100)]
    assert themes_of(qindex.discover(calls)) == [{"voicemail"}, {"taxi"}, {"hotel"}, {"refund"}]


@pytest.mark.parametrize(
    ("said", "metadata"),
    [
        ("this is mr kowalczyk", {}),
        ("This is Mrs. Kowalczyk calling on Kowalczyk's card", {}),
        ("kowalczyk", {"Customer ID": 7}),
    ],
)
def test_no_surname_or_card_number_describes_a_group(make_calls, said, metadata):
    calls = make_calls({"taxi": 60, "hotel": 40})
    calls += make_calls({"refund": 8}, extra="my card is 5500 0055 5555 5559")
    calls += [replace(c, metadata=metadata) for c in make_calls({"refund": 12}, 1, extra=said)]
    refunds = qindex.discover(calls).groups[2]
    assert refunds.words[0] == "refund"
    assert "kowalczyk" not in " ".join([refunds.name, *refunds.words, *refunds.phrases])
    assert "5559" not in repr(refunds)


def test_a_name_given_on_request_is_in_no_example_or_phrase(make_calls):
    asked = [Turn("agent", "Your name, please?"), Turn("customer", "Kowalczyk")]
    calls = [replace(call, turns=[*call.turns, *asked]) for call in make_calls({"refund": 20})]
    refunds = qindex.discover(make_calls({"taxi": 60, "hotel": 40}) + calls).groups[2]
    assert refunds.examples[0].endswith(" / Your name, please? / [name]")
    assert "kowalczyk" not in repr(refunds).lower()


def test_an_unlabelled_index_is_grouped_and_labelled(make_calls):
    index = qindex.build([replace(call, label=None) for call in make_calls(THREE)])
    index.relabel(qindex.discover(index).labels({1: "taxi", 2: "hotel", 3: "refund"}))
    assert index.query("hotel hotela hotelb")[0].label == "hotel"


def test_impossible_requests_are_refused():
    with pytest.raises(UsageError, match="3 groups of 2 different calls"):
        qindex.discover(["a bus", "a bus", "a tram"], groups=3)
    with pytest.raises(InputError, match="no call has a word"):
        qindex.discover(["", "..."])
    with pytest.raises(InputError, match="no call has a word"):
        qindex.discover([])
    with pytest.raises(UsageError, match="no group 2"):
        qindex.discover(["a bus"]).labels({2: "bus"})
