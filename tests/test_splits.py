import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qindex
from qindex import Call, Turn
from qindex.corpus import Corpus
from qindex.sample import sample_calls
from qindex.splits import SplitColumns, folds, leaking, split_keys

CALLS = list(sample_calls(400))
THEMES = sorted({call.label for call in CALLS})
TEAMS = {
    "three teams": lambda n, call: f"team {n % 3}",
    "twenty teams": lambda n, call: f"team {n % 20}",
    "a team for each theme": lambda n, call: call.label,
    "two teams for each theme": lambda n, call: f"{call.label} {n % 2}",
    "one team": lambda n, call: "support",
}


def keys_of(digests, groups, themes):
    return split_keys(np.array(digests, np.uint64), np.array(groups, np.uint64), np.array(themes))


def with_teams(calls, team):
    return [replace(call, group=TEAMS[team](n, call)) for n, call in enumerate(calls)]


def greetings(count, text):
    return [Call(f"greeting {n}", THEMES[0], [Turn("", text)]) for n in range(count)]


def test_groups_and_copies_are_connected_transitively():
    # Groups 101 and 102 share text 2, and the fifth call copies text 3 without a group.
    digests = [1, 2, 2, 3, 3, *range(10, 60)]
    keys = keys_of(digests, [101, 101, 102, 102, 0, *[0] * 50], [0] * 55)
    assert keys.tolist() == [101] * 5 + digests[5:]


def test_a_greeting_does_not_join_the_customers_who_left_it():
    customers = [1000 + n // 3 for n in range(150)]
    digests = [1 if n % 3 == 0 else 10 + n for n in range(150)]
    keys = keys_of(digests, customers, [0] * 150)
    assert keys.tolist() == [1 if n % 3 == 0 else customers[n] for n in range(150)]


def test_a_chain_of_groups_too_large_to_hold_out_is_broken():
    digests, groups = [1 + n // 2 for n in range(200)], [1000 + (n + 1) // 2 for n in range(200)]
    assert keys_of(digests, groups, [0] * 200).tolist() == digests


def test_the_only_customer_of_a_rare_theme_is_still_a_group():
    groups = [1000 + n // 2 for n in range(100)]
    assert keys_of(range(1, 101), groups, [1, 1] + [0] * 98).tolist() == groups


@settings(deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(100, 160), st.integers(0, 25), st.integers(-1, 2)), min_size=1),
    st.randoms(),
)
def test_keys_ignore_the_order_of_calls_and_never_part_copies(rows, rng):
    shuffled = rng.sample(rows, len(rows))
    keys, again = (
        set(zip((row[0] for row in each), keys_of(*zip(*each, strict=True)), strict=True))
        for each in (rows, shuffled)
    )
    assert keys == again
    assert len(keys) == len({digest for digest, _, _ in rows})


def test_a_test_call_sets_aside_its_copies_its_group_and_its_copies_groups():
    digests = np.arange(1, 51, dtype=np.uint64)
    groups = np.array([101, 101, 102, 102, 103, 103] + [0] * 44, np.uint64)
    stored = SplitColumns(digests, groups, keys_of(digests, groups, [0] * 50))
    leaks = leaking(stored, np.array([1, 99, 7], np.uint64), np.array([0, 102, 0], np.uint64))
    assert np.flatnonzero(leaks).tolist() == [0, 1, 2, 3, 6]


def test_folds_hold_out_each_distinct_text_once_and_split_no_group():
    calls = [replace(call, group=str(n // 4)) for n, call in enumerate(CALLS)]
    calls += [replace(call, id=f"copy of {call.id}") for call in calls[:40]]
    made = list(folds(Corpus.to_store(calls + greetings(200, "leave a message")), 0, 999, 999))
    assert sorted(np.concatenate([fold.held_out for fold in made]) % 400) == list(range(400))
    for training, held_out in made:
        assert not {calls[row].group for row in training if row < 440} & {
            calls[row].group for row in held_out
        }
        assert np.mean(training >= 440) == pytest.approx(200 / 640, abs=0.05)


@pytest.mark.parametrize("team", TEAMS)
def test_a_column_of_teams_changes_no_confidence_and_no_figure(team):
    plain, teams = qindex.build(CALLS), qindex.build(with_teams(CALLS, team))
    test = [replace(call, label="nonsense") for call in with_teams(sample_calls(30, seed=1), team)]
    assert teams.query(test) == plain.query(test)
    evaluation = qindex.evaluate(teams, test)
    assert (evaluation.calls, evaluation.held_out, evaluation.exact.accuracy) == (30, 0, 0)


def test_small_teams_are_recognised_when_each_has_its_own_theme():
    themes = [n // 4 for n in range(200)]
    keys = keys_of(range(1, 201), [1000 + theme for theme in themes], themes)
    assert keys.tolist() == list(range(1, 201))


@pytest.mark.parametrize("text", ["please leave a message", "you have reached the voicemail"])
def test_identical_greetings_count_once(text):
    index = qindex.build(CALLS + greetings(170, text), review_rate=0.1)
    test = list(sample_calls(300, seed=1))
    assert 0.05 < np.mean([result.status == "review" for result in index.query(test)]) < 0.18
    evaluation = qindex.evaluate(index, test[:50] + greetings(20, text))
    assert (evaluation.calls, evaluation.repeated, evaluation.held_out) == (51, 19, 170)
    assert qindex.evaluate(index).calls == 80


@pytest.mark.parametrize("copied", [150, 400])
def test_copies_under_other_ids_score_as_chance(copied):
    rng = random.Random(0)
    calls = [replace(call, label=rng.choice("ab")) for call in CALLS]
    copies = [replace(call, id=f"copy of {call.id}") for call in calls[:copied]]
    evaluation = qindex.evaluate(qindex.build(calls, k=1), copies)
    assert evaluation.held_out == evaluation.calls == copied - evaluation.left_in_index
    assert evaluation.exact.accuracy < 0.65


def test_only_the_test_calls_are_scored_even_when_the_index_holds_them_all():
    test = [replace(call, label="nonsense") for call in CALLS]
    assert qindex.evaluate(qindex.build(CALLS), test).exact.accuracy == 0


def test_the_rule_is_applied_to_the_whole_index_and_not_to_each_shard(tmp_path):
    calls = [replace(call, group=f"customer {n % 100}") for n, call in enumerate(CALLS)]
    index = qindex.build_sharded(calls, tmp_path / "calls.h5", shard_calls=150)
    evaluation = qindex.evaluate(index, [replace(CALLS[0], id="a copy without its group")])
    assert (evaluation.calls, evaluation.held_out) == (1, 4)


def test_a_copy_is_recognised_although_its_card_number_was_masked():
    call = Call("stored", THEMES[0], [Turn("", "my card is 5500 0055 5555 5559, please block it")])
    index = qindex.build([*CALLS[:50], call])
    assert qindex.evaluate(index, [replace(call, id="test")]).held_out == 1
