import csv
from dataclasses import replace

import openpyxl
import pytest
from msgspec import structs

import qindex
from qindex import Call, Turn
from qindex.errors import InputError
from qindex.readers import read_labels
from qindex.reports.results_files import write_results
from qindex.reports.review import write_review_sheet

IDS = ["007", "7", "=1+1", "1e5", "-3", "@a", "'x", "MAR-1", "true", "12345678901234567890", 'é,"']
TURNS = [
    [Turn("agent", "Hello"), Turn("customer", 'my "bag",\nplease')],
    [Turn("0", "=cmd()"), Turn("1", "Problem: none")],
    [Turn("", "=1+1")],
    [Turn("", "one"), Turn("", "two\x1b[2J")],
    [Turn("", '["not", "json"]')],
    [Turn("agent", "a long call =x " * 3000 + "end")],
    [],
]
METADATA = {"date": "2025-03-04", "line": "04", "minutes": 2.5, "label": "=x", "crm": {"a": [1]}}
CALLS = [
    Call(id_, None, TURNS[at % len(TURNS)], METADATA if at % 2 else {}, "01" if at % 3 else None)
    for at, id_ in enumerate(IDS)
]


@pytest.fixture
def sheet(tmp_path, index):
    path = tmp_path / "review.csv"
    # Equally doubtful calls keep their order on the sheet.
    doubt = {"reason": "ambiguous", "confidence": 0.4}
    results = [structs.replace(result, **doubt) for result in index.query(CALLS, review_rate=1)]
    assert write_review_sheet(CALLS, results, path) == len(CALLS)
    return path


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def filled(path, count):
    header, *rows = rows_in(path)
    for row in rows[:count]:
        row[header.index("label")] = "checked"
    return [header, *rows]


def save(rows, path, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def test_no_cell_is_a_formula_a_number_or_too_long(sheet):
    header, *rows = rows_in(sheet)
    assert [row[0] for row in rows[:4]] == ["'007", "'7", "'=1+1", "'1e5"]
    assert not any(row[header.index("label")] for row in rows)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r"))]
    assert max(len(cell) for row in rows for cell in row) < 32_767


@pytest.mark.parametrize("separator", ",;\t")
def test_calls_come_back_as_they_went(sheet, separator):
    save(filled(sheet, len(CALLS)), sheet, delimiter=separator)
    assert list(qindex.read(sheet)) == [replace(call, label="checked") for call in CALLS]
    assert list(read_labels(sheet)) == IDS


def test_calls_come_back_from_a_workbook(sheet):
    book = openpyxl.Workbook()
    for row in filled(sheet, len(CALLS)):
        book.active.append([cell or None for cell in row])
    book.save(sheet.with_suffix(".xlsx"))
    back = list(qindex.read(sheet.with_suffix(".xlsx")))
    assert back == [replace(call, label="checked") for call in CALLS]


def test_rows_without_a_label_are_left_out_and_never_take_the_prediction(sheet):
    save(filled(sheet, 2), sheet)
    reading = qindex.read(sheet)
    assert [call.id for call in reading] == IDS[:2]
    assert "no label yet" in " ".join(reading.remarks())


def test_the_calls_most_worth_labelling_come_first(tmp_path):
    doubts = {
        "e": ("no-match", None, None),
        "d": ("review", "too-short", 0.1),
        "b": ("review", "ambiguous", 0.4),
        "c": ("review", "unfamiliar", 0.0),
        "a": ("review", "ambiguous", 0.3),
    }
    results = [
        qindex.Result(id_, None, confidence, status, {}, [], {}, None, reason=reason)
        for id_, (status, reason, confidence) in doubts.items()
    ]
    calls = [Call(id_, None, [Turn("", "hello")]) for id_ in doubts]
    write_review_sheet(calls, results, tmp_path / "review.csv")
    assert [row[0] for row in rows_in(tmp_path / "review.csv")[1:]] == sorted(doubts)


def test_only_an_untouched_sheet_is_replaced(sheet):
    rows = filled(sheet, 1)
    assert write_review_sheet([], [], sheet) == 0
    for work in (rows, [[*rows[0], "notes"]], [["something", "else"]]):
        save(work, sheet)
        with pytest.raises(InputError, match="someone's work"):
            write_review_sheet([], [], sheet)
        assert rows_in(sheet) == work


@pytest.mark.parametrize("name", ["results.csv", "results.jsonl"])
def test_results_are_refused_as_labels(tmp_path, index, night, name):
    calls = [replace(call, metadata={"predicted": "x", "text": "y"}) for call in night]
    write_results(index.query(calls), tmp_path / name)
    with pytest.raises(InputError, match="a prediction is not a label"):
        read_labels(tmp_path / name)
    with pytest.raises(InputError, match="a prediction is not a label"):
        list(qindex.read(tmp_path / name))
