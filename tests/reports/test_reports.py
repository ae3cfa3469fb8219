import base64
import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy.stats import binomtest

import qindex
from qindex import Result
from qindex.errors import InputError
from qindex.reports.pages import write_evaluation_report, write_trends_report
from qindex.reports.trends import trends

HOSTILE = "<script>$\\x$\x01&"


def result(label, status="accepted", day=None, words=(), id_="a"):
    return Result(id_, label, 0.9, status, {}, [], {"Date": day}, None, list(words))


def plotted_texts(path):
    """The text of each plot, after checking that the page runs and fetches nothing."""
    page = Path(path).read_text("utf-8")
    assert not re.search(r'<script|<link|https?:|url\(|src="(?!data:)', page)
    plots = map(base64.b64decode, re.findall(r'base64,([^"]+)', page))
    return ["".join(ElementTree.fromstring(plot).itertext()) for plot in plots]


def test_doubtful_unmatched_and_undated_calls_stay_in_the_total():
    found = trends(
        [
            result("fares", day="2025-03-03"),
            result("fares", day="2025-03-09T23:30:00-05:00"),
            result("fares", "review", "2025-03-10"),
            result(None, "no-match", "2025-03-10", id_="b"),
            result("lost"),
        ],
        by="week",
    )
    shares = {name: part.share for name, part in found.total.parts()}
    assert shares == {"fares": 0.4, "lost": 0.2, "(doubtful)": 0.2, "(unmatched)": 0.2}
    wilson = binomtest(2, 5).proportion_ci(method="wilson")
    assert found.total.themes["fares"].interval == pytest.approx(tuple(wilson))
    weeks = {start: week.themes["fares"].share for start, week in found.periods.items()}
    assert weeks == {date(2025, 3, 3): 1, date(2025, 3, 10): 0}
    assert (found.undated, found.repeated) == (1, 0)


def test_dates_are_never_guessed():
    results = [result("fares", day="03/04/2025")]
    with pytest.raises(InputError, match="date_format="):
        trends(results)
    assert list(trends(results, date_format="%d/%m/%Y").periods) == [date(2025, 4, 3)]
    with pytest.raises(InputError, match="no result has the metadata 'when'"):
        trends(results, date_column="when")


def test_a_new_theme_shows_in_the_words(index, night):
    unmatched = ["scooter battery", "scooter helmet 55501", "scooter battery rust 55501"]
    doubtful = [f"the scooter {part} is flat" for part in ("tyre", "battery")]
    found = trends(index.query([*night, *unmatched, *doubtful]))
    assert found.unmatched_words == {"scooter": 3, "battery": 2}
    assert found.doubtful_words["scooter"] == 2
    assert "the" not in found.doubtful_words


def test_the_trends_page_keeps_text_as_text(tmp_path):
    results = [result(HOSTILE, day="2025-03-03"), result("b", day="2025-03-05")]
    results += [result(None, "no-match", words=["<script>"], id_=id_) for id_ in "bcd"]
    write_trends_report(trends(results), tmp_path / "page.html")
    shares, over_time = plotted_texts(tmp_path / "page.html")
    assert "<script>$\\x$ &" in shares
    assert "05 Mar" in over_time
    assert "<bdi>&lt;script&gt;</bdi>" in (tmp_path / "page.html").read_text("utf-8")


def test_evaluate_writes_its_three_plots(folder, run):
    run("evaluate", "calls.h5", "night.jsonl", "--report", "page.html")
    recall, confusion, rejection = plotted_texts("page.html")
    assert "FAISS alone" in recall
    assert "lost and found" in confusion
    assert "sent to review" in rejection
    run("evaluate", "calls.h5", "night.jsonl", "--report", "night.jsonl", code=2)


def test_an_index_too_small_for_confidence_has_no_rejection_curve(tmp_path, training, night):
    index = qindex.build([replace(call, label=HOSTILE) for call in training[:5]])
    write_evaluation_report(qindex.evaluate(index, night[:5]), tmp_path / "page.html")
    assert len(plotted_texts(tmp_path / "page.html")) == 2
