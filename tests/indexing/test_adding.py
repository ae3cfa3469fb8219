"""Added calls are found as well as built ones, and a refused change changes nothing."""

import random
from dataclasses import replace

import numpy as np
import pytest
from support.indexes import SMALL_TALK, call, exact_answers, small_calls

import qindex
from qindex import Call, Turn
from qindex.errors import InputError, UsageError
from qindex.sample import sample_calls


def scooter_calls(count, seed):
    """A new theme, in words that no other call has."""
    rng, words = random.Random(seed), [f"scooter{number}" for number in range(60)] + SMALL_TALK
    texts = (" ".join(rng.choices(words, k=25)) for _ in range(count))
    return [call(f"scooter-{seed}-{n}", text, "scooters") for n, text in enumerate(texts)]


@pytest.mark.parametrize("system", ["weighted", "ssq", "words", "chunks", "fused"])
def test_a_new_theme_of_unseen_words_is_found_as_after_a_build(path, system):
    old, new, queries = small_calls(90), scooter_calls(20, seed=1), scooter_calls(20, seed=2)
    qindex.build(old, system).save(path, overwrite=True)
    with qindex.editing(path) as index:
        index.add(new)
    index = qindex.load(path)
    assert exact_answers(index, queries) == exact_answers(qindex.build(old + new, system), queries)
    assert {result.label for result in index.query(queries, search="approx")} == {"scooters"}


@pytest.fixture(scope="module")
def built():
    return qindex.build(sample_calls(1500)).commit


def recall_of(index, calls):
    queries = index.encode(calls)
    exact, approx = (index.search(queries, 10, search) for search in ("exact", "approx"))
    assert approx.search == "approx"
    found = sum(len({*a} & {*b}) for a, b in zip(exact.ids, approx.ids, strict=True))
    return found / sum(map(len, exact.ids))


@pytest.mark.parametrize("added", [14, 300], ids=["not recalibrated", "recalibrated"])
def test_recall_on_a_new_theme_is_near_that_of_a_fresh_fit(built, added):
    index, queries = qindex.Index(built), scooter_calls(300, seed=2)
    index.add(scooter_calls(added, seed=1))
    after_adding = recall_of(index, queries)
    index.refit()
    assert after_adding >= max(recall_of(index, queries) - 0.05, 0.9)


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (lambda: scooter_calls(1, seed=1), None),
        (lambda: sample_calls(150, seed=1), None),
        (lambda: sample_calls(500, seed=1), "has grown"),
        (lambda: scooter_calls(100, seed=1), "words are new"),
        (lambda: (replace(c, label="vip") for c in sample_calls(20, seed=1)), "'vip' is new"),
    ],
    ids=["one odd call", "a tenth more", "a third more", "new words", "a new theme"],
)
def test_a_refit_is_due_only_after_drift(built, new, reason):
    due = qindex.Index(built).add(new()).refit_due
    assert (due is None) if reason is None else (reason in due)


def test_drift_adds_up_over_small_additions():
    index = qindex.build(small_calls(60))
    reasons = [index.add([new]).refit_due for new in scooter_calls(10, seed=1)]
    assert reasons[:9] == [None] * 9
    assert "words are new" in reasons[9]


def test_a_refit_starts_the_count_again():
    index = qindex.build(small_calls(30))
    assert index.add(small_calls(30, seed=1)).refit_due
    index.refit()
    assert index.info().added_since_fit == 0
    assert index.add(small_calls(3, seed=2)).refit_due is None


def test_queries_encoded_before_a_change_are_not_stale(path):
    index = qindex.load(path)
    queries = index.encode("scooter")
    index.add([call("new", "scooter")])
    assert index.search(queries).ids == [["new"]]


GOOD = call("good", "my bag")
REFUSALS = {
    "already has the id 'call-0-0'": lambda index: index.add([GOOD, *small_calls(2)]),
    "is also at": lambda index: index.add([GOOD, GOOD], replace=True),
    "expected a qindex.Call": lambda index: index.add([GOOD, "my bag"]),
    "the metadata JSON": lambda index: index.add([GOOD, call("bad", "bag", when=object())]),
    "must be text": lambda index: index.add([GOOD, call(7, "bag")]),
    "'flat': the turns": lambda index: index.add([GOOD, Call("flat", None, "my bag")]),
    "'bad': the turns": lambda index: index.add([GOOD, Call("bad", None, [Turn(7, "my bag")])]),
    r"the id 'x' \(and 1 more": lambda index: index.remove(["call-0-0", "x", "y"]),
    "every call": lambda index: index.remove(where="line>=0"),
    "no stored call has the column": lambda index: index.remove(where="lime!=4"),
    "no call with the id 'z'": lambda index: index.relabel({"call-0-0": "lost", "z": "lost"}),
    "no theme 'fare'": lambda index: index.relabel(themes={"lost": "found", "fare": "prices"}),
    "some text, not ''": lambda index: index.relabel({"call-0-0": ""}),
    "some text, not 'caf": lambda index: index.relabel(themes={"lost": "caf\udce9"}),
    "no setting": lambda index: index.refit(kk=3),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_change_changes_nothing(path, message):
    index = qindex.load(path)
    before = index.commit
    with pytest.raises((InputError, UsageError), match=message):
        REFUSALS[message](index)
    assert index.commit is before


def test_an_edit_that_fails_halfway_saves_nothing(path, small_file):
    def edit():
        with qindex.editing(path) as index:
            index.add([GOOD])
            index.remove("unknown")

    with pytest.raises(InputError):
        edit()
    assert path.read_bytes() == small_file


def test_labels_from_numpy_can_be_saved(path):
    with qindex.editing(path) as index:
        index.relabel({"call-0-0": np.array(["strikes"])[0]})
    assert "strikes" in qindex.load(path).themes
