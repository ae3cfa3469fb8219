"""A training call teaches all of its labels."""

from itertools import permutations

import pytest

import qindex


@pytest.fixture
def calls(make):
    """`works` is never a call's first label, and no call has just one."""
    plans = [*permutations(("fares", "lost", "routes"), 2)]
    plans += [(first, "works") for first in ("fares", "lost", "routes")]
    return [
        make.call(*[first] * 3, *[second] * 3, id_=f"{first}-{second}-{number}")
        for first, second in plans
        for number in range(8)
    ]


@pytest.mark.parametrize("system", ["fused", "weighted", "chunks"])
def test_a_theme_that_is_only_ever_a_second_label_is_learnt(system, calls, make):
    index = qindex.build(calls, system)
    alone, both = index.query(
        [make.call(*["works"] * 4), make.call(*["works"] * 4, *["lost"] * 4)],
        spans=True,
        explain=True,
    )
    assert alone.label == "works"
    assert {theme.label for theme in both.themes} == {"works", "lost"}
    why = alone.explanation
    total = sum(word.share for word in why.words) + why.other_words + why.baseline
    assert total == pytest.approx(why.score, abs=1e-3)
    assert why.words[0].word.startswith("works")
    assert index.query(make.call("works", "works"), partial=True)[0].label == "works"


def test_a_call_counts_once_and_under_each_label(calls, tmp_path):
    for index in (
        qindex.build(calls),
        qindex.build_sharded(calls, tmp_path / "s.h5", shard_calls=30),
    ):
        info = index.info()
        assert (info.calls, info.labelled) == (72, 72)
        sizes = {name: theme.calls for name, theme in info.themes.items()}
        assert sizes == {"fares": 40, "lost": 40, "routes": 40, "works": 24}
        assert info.held_out_accuracy > 0.9  # either label is a right answer


def test_an_audit_doubts_no_call_for_its_second_label(calls):
    assert qindex.audit(qindex.build(calls)).suspects == []


def test_a_relabel_teaches_the_new_list(calls, make):
    index = qindex.build(calls)
    index.relabel({call.id: [call.label] for call in calls if "works" in call.labels})
    assert index.themes == ["fares", "lost", "routes"]
