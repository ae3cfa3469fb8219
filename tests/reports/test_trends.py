import csv
import json
import random
from collections import Counter
from datetime import date
from itertools import count
from pathlib import Path

import pytest
from scipy.stats import fisher_exact

import qindex
from qindex import Call, Result, Turn
from qindex.errors import InputError
from qindex.reports.pages import render_trends_report
from qindex.reports.results_files import write_results
from qindex.reports.review import write_review_sheet
from qindex.reports.significance import changed_rows
from qindex.reports.trends_table import write_trends_table
from qindex.results import NewGroup

NUMBERS = count()


def results(sizes, status="accepted", words=(), group=None, **metadata):
    more = {"new_group": group}
    return [
        Result(f"{next(NUMBERS)}", label, 0.9, status, {}, [], metadata, None, words, **more)
        for label, size in sizes.items()
        for _ in range(size)
    ]


def test_a_rerun_counts_once_and_its_answer_stands():
    first = results({"fares": 3}, date="2025-03-03")
    rerun = [Result(r.id, "lost", 0.9, "accepted", {}, [], r.metadata, None) for r in first[:2]]
    next_day = Result(first[0].id, "fares", 0.9, "accepted", {}, [], {"date": "2025-03-04"}, None)
    found = qindex.report([*first, *rerun, next_day])
    assert {name: part.calls for name, part in found.total.themes.items()} == {
        "fares": 2,
        "lost": 2,
    }
    assert found.repeated == 2


def test_a_surge_is_the_only_change_and_opens_the_page():
    steady = {"fares": 200, "lost": 200, "cards": 100}
    found = qindex.report(
        results(steady | {"outage": 10}, date="2025-03-03")
        + results(steady | {"outage": 500}, date="2025-03-04")
    )
    assert [(c.name, c.before.calls, c.after.calls) for c in found.changes] == [("outage", 10, 500)]
    page = render_trends_report(found)
    assert page.index("“outage” rose from 2.0% to 50.0%") < page.index("Shares of all calls")
    assert not any(empty in page for empty in ("New reasons", "Unfamiliar", "(unmatched)"))


def changes_in_table(found, path):
    write_trends_table(found, path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {(r["value"], r["theme"]): r["change"] for r in csv.DictReader(file) if r["change"]}


def test_a_rise_beside_a_larger_surge_is_a_rise(tmp_path):
    steady = {"billing": 450, "other": 440}
    found = qindex.report(
        results(steady | {"outage": 10, "refund": 100}, date="2025-03-03")
        + results(steady | {"outage": 1500, "refund": 200}, date="2025-03-04")
    )
    assert (
        '"up">Calls about “refund” rose from 10.1% to 18.3% of the calls not listed above '
        "(100 to 200)."
    ) in render_trends_report(found)
    changes = changes_in_table(found, tmp_path / "table.csv")
    assert changes == {("2025-03-04", "outage"): "up", ("2025-03-04", "refund"): "up"}


@pytest.mark.parametrize("strays", [[8], [8, 9, 10], [4]])
def test_a_period_of_stray_calls_hides_no_change(tmp_path, strays):
    calls = results({"billing": 450, "outage": 10}, date="2025-03-03")
    calls += results({"billing": 450, "outage": 400}, date="2025-03-07")
    for day in strays:
        calls += results({"billing": 1}, date=f"2025-03-{day:02}T00:01")
    found = qindex.report(calls)
    assert found.compared == (date(2025, 3, 3), date(2025, 3, 7))
    assert changes_in_table(found, tmp_path / "table.csv") == {("2025-03-07", "outage"): "up"}
    assert f"too few calls to compare: {strays[0]} March 2025" in render_trends_report(found)


@pytest.mark.parametrize("sizes", [(500, 20), (20, 20, 500)])
def test_the_only_two_periods_and_a_surge_are_still_compared(sizes):
    days = [results({"a": size}, date=f"2025-03-0{day}") for day, size in enumerate(sizes, 1)]
    found = qindex.report(call for day in days for call in day)
    assert found.compared == tuple(found.periods)[-2:]


def test_chance_is_seldom_reported_as_change():
    rng, themes = random.Random(0), range(40)
    draws = [Counter(rng.choices(themes, k=1000)) for _ in range(101)]
    counts = [[draw[theme] for theme in themes] for draw in draws]
    assert sum(bool(changed_rows(*counts[at : at + 2])) for at in range(100)) <= 8


@pytest.mark.parametrize("after", range(12, 36, 3))
def test_the_test_is_fishers(after):
    p_value = 2 * fisher_exact([[10, 200], [after, 200]], alternative="less").pvalue
    assert changed_rows([10, 200], [after, 200]) == [0] * bool(2 * p_value < 0.05)


def test_one_new_theme_in_two_nights_is_shown_once():
    nights = NewGroup("taxi cab", ["taxi", "cab", "fare"]), NewGroup("cab", ["cab", "ride", "taxi"])
    found = qindex.report(
        results({"train": 9}, "review", group=nights[0])
        + results({"train": 5}, "review", group=nights[1])
        + results({"train": 4}, "review", group=NewGroup("parcel", ["parcel", "box"]))
    )
    assert [(new.name, new.calls) for new in found.new_themes] == [("taxi cab", 14), ("parcel", 4)]
    assert (found.total.themes, found.total.doubtful.calls) == ({}, 0)


def test_a_word_of_one_caller_is_no_sign():
    calls = results({None: 6}, "no-match", ["kowalczyk", "scooter"], customer_id=7)
    calls += results({None: 1}, "no-match", ["scooter"], customer_id=8)
    assert qindex.report(calls).unmatched_words == {"scooter": 7}


def test_corrections_take_a_known_themes_spelling_and_must_match():
    calls = results({"Fares": 1}) + results({"lost": 2}, "review")
    found = qindex.report(calls, corrections={calls[1].id: "fares"})
    assert (found.total.themes["Fares"].calls, found.total.doubtful.calls) == (2, 1)
    with pytest.raises(InputError, match="no correction matches"):
        qindex.report(calls, corrections={"other": "fares"})


def test_a_correction_changes_one_call_of_an_id(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = [{"date": f"2025-03-0{day}T09:30"} for day in (3, 4, 5)]
    calls = [Result("1", "lost", 0.4, "review", {}, [], day, None) for day in days]
    accepted = Result("1", "lost", 0.9, "accepted", {}, [], {"date": "2025-03-06"}, None)
    undated = qindex.report([*calls, accepted], corrections={"1": "fares"})
    assert [day.themes["fares"].calls for day in undated.periods.values()] == [0, 0, 1, 0]

    write_results(calls, "results.jsonl")
    write_review_sheet([Call("1", None, [Turn("", "hello")], days[0])], calls[:1], "monday.csv")
    sheet = Path("monday.csv")
    sheet.write_bytes(sheet.read_bytes().replace(b'"","lost"', b'"fares","lost"'))
    Path("tuesday.csv").write_text("id,label,Date\n1,cards,2025-03-04\n")
    sheets = "--corrections", "monday.csv", "--corrections", "tuesday.csv"
    periods = json.loads(run("report", "results.jsonl", *sheets, "--json").out)["periods"]
    themes = [
        [name for name, part in p["themes"].items() if part["calls"]] for p in periods.values()
    ]
    assert themes == [["fares"], ["cards"], []]


def test_a_breakdown_goes_to_csv_and_to_the_page(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = results({"=fares": 3, "lost": 1}, Team="north") + results({"lost": 2}, Team="south")
    write_results(calls, "results.jsonl")
    for _ in range(2):  # a report replaces an earlier report
        run("report", "results.jsonl", "--by", "team", "-o", "week.csv", "-o", "week.html")
    with Path("week.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(r["value"], r["theme"], r["calls"]) for r in csv.DictReader(file)][2:]
    assert rows == [("north", "'=fares", "3"), ("north", "lost", "1"), ("south", "lost", "2")]
    assert "Shares by team" in Path("week.html").read_text("utf-8")
    assert "they have: Team" in run("report", "results.jsonl", "--by", "site", code=1).err
    Path("mine.csv").write_text("a,b\n")
    run("report", "results.jsonl", "-o", "mine.csv", code=2)


def test_thousands_of_themes_make_a_small_page():
    sizes = {f"theme {number}": 1 for number in range(3000)} | {"largest": 50}
    days = results(sizes, date="2025-03-03") + results(sizes, date="2025-03-04")
    page = render_trends_report(qindex.report(days))
    assert "the 30 largest themes" in page
    assert len(page) < 1_000_000
