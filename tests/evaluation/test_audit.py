import csv
import random
from dataclasses import replace

import pytest

import qindex
from qindex import Call, Turn
from qindex.sample import sample_calls


def with_wrong_labels(calls, share, seed):
    rng, themes = random.Random(seed), sorted({call.label for call in calls})
    wrong = {
        call.id: rng.choice([theme for theme in themes if theme != call.label])
        for call in rng.sample(calls, round(share * len(calls)))
    }
    return [replace(call, label=wrong.get(call.id, call.label)) for call in calls], set(wrong)


def test_changed_labels_of_real_calls_rank_first(corpora):
    calls = list(qindex.read(corpora / "sgd" / "train.jsonl.gz"))
    calls, changed = with_wrong_labels(calls, 0.05, seed=7)
    top = qindex.audit(qindex.build(calls)).suspects[: len(changed)]
    assert sum(suspect.id in changed for suspect in top) >= 0.95 * len(changed)


@pytest.mark.parametrize("system", ["weighted", "ssq", "words"])
def test_copies_are_listed_and_cannot_vouch_for_each_other(training, plainly_lost, system):
    source = plainly_lost
    twin = training[-1]
    planted = [
        *(Call(f"copy-{number}", "fares", source.turns) for number in range(3)),
        Call("near", None, [*twin.turns, Turn("agent", "one more thing")]),
        *(Call(f"empty-{number}", None, []) for number in range(2)),
    ]
    found = qindex.audit(qindex.build(training + planted, system))
    suggested = {suspect.id: suspect.suggested for suspect in found.suspects}
    assert suggested["copy-0"] == "lost and found"
    assert source.id not in suggested
    copies, near = found.duplicates
    assert (copies.ids, copies.labels_clash) == (["copy-0", "copy-1", "copy-2", source.id], True)
    assert (near.ids, near.labels_clash) == (["near", twin.id], False)
    assert 0.8 < near.overlap < copies.overlap == 1


def test_one_call_without_a_label_has_nothing_amiss():
    found = qindex.audit(qindex.build([Call("a", None, [Turn("", "hello")])]))
    assert (found.calls, found.labelled, found.suspects, found.duplicates) == (1, 0, [], [])


def test_a_theme_under_two_names_is_merged_and_two_under_one_are_split():
    calls = [
        replace(call, label="misc") if call.label in ("fares", "lost and found") else call
        for call in sample_calls(1000)
    ]
    calls[::2] = [replace(c, label="route") if c.label == "itinerary" else c for c in calls[::2]]
    found = qindex.audit(qindex.build(calls))
    assert [{merge.theme, merge.into} for merge in found.merges] == [{"itinerary", "route"}]
    assert [split.theme for split in found.splits] == ["misc"]


def test_the_sheet_has_the_text_and_goes_back_to_relabel(training, plainly_lost, run, tmp_path):
    wrong = replace(plainly_lost, id="007", label="fares")
    index, sheet = tmp_path / "calls.h5", tmp_path / "suspects.csv"
    qindex.build([wrong if call is plainly_lost else call for call in training]).save(index)
    run("audit", index, "-o", sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    [row] = (row for row in rows if row["id"] == "'007")
    assert wrong.turns[1].text in row["text"]
    row["label"] = row["suggested"]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([row.keys(), *(each.values() for each in rows)])
    assert "Relabelled 1 call;" in run("relabel", index, sheet).err
    assert next(qindex.load(index).calls(["007"])).label == "lost and found"
    assert "someone's work" in run("audit", index, "-o", sheet, code=1).err
