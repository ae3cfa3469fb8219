"""Tables with a row for each call or each turn, in every format and as people save them."""

import datetime as dt
import gzip
import re
import zipfile

import openpyxl
import pytest

from qindex.calls import Call, Turn
from qindex.errors import InputError, UsageError
from qindex.readers import read
from qindex.readers.tables.turn_rows import HELD_CALLS

FORMATS = ["csv", "tsv", "xlsx", "parquet", "json", "jsonl"]
CALLS = [
    Call("007", "lost", [Turn("agent", 'Café, "hello"'), Turn("caller", "my bag")], {"site": "N"}),
    Call("8", None, [Turn("caller", f"word {n}") for n in range(12)], {"site": "S"}),
]
CSV = "id,label,text\n007,lost,my café bag\n8,fare,how much\n"


def facts(call):
    return {"Call ID": call.id, "THEME": call.label, "site": call.metadata["site"]}


def summary(calls):
    return [(call.id, call.label, call.text) for call in calls]


@pytest.mark.parametrize("extension", FORMATS)
def test_a_row_for_each_call(write, extension):
    rows = [
        facts(call) | {"Transcript": "\n".join(f"{t.speaker}: {t.text}" for t in call.turns)}
        for call in CALLS
    ]
    assert list(read(write(f"calls.{extension}", rows))) == CALLS


@pytest.mark.parametrize("extension", FORMATS)
def test_shuffled_turns_with_the_label_on_one_row(write, extension):
    rows = [
        facts(call) | {"turn": n, "speaker": turn.speaker, "text": turn.text, "score": n}
        for call in CALLS
        for n, turn in enumerate(call.turns)
    ]
    rows[1]["THEME"] = None
    rows.sort(key=lambda row: -row["turn"])
    reading = read(write(f"turns.{extension}", rows))
    assert sorted(reading, key=lambda call: call.id) == CALLS
    assert "'score' changes from turn to turn" in "".join(reading.remarks())


@pytest.mark.parametrize("extension", ["parquet", "json", "jsonl"])
def test_a_list_of_turns_in_each_row(write, extension):
    rows = [
        facts(call) | {"turns": [{"speaker": t.speaker, "text": t.text} for t in call.turns]}
        for call in CALLS
    ]
    assert list(read(write(f"calls.{extension}", rows))) == CALLS


def test_json_lines_may_each_have_a_shape_of_their_own(write):
    plain = [{"speaker": "a", "text": "one"}]
    rows = [
        {"id": 1, "turns": plain},
        {"id": 2.0, "turns": [{"speaker": " a ", "text": "two"}]},
        {"id": 3, "turns": plain, "group": 9, "metadata": {"day": "Mon"}, "line": 4},
        {"id": 4, "turns": [{"role": 0, "content": "b", "start": 9}, {"text": "a", "start": 1}]},
        {"id": 5, "text": None, "label": float("nan")},
        {"id": 6, "text": "six", "turns": 1},
    ]
    assert list(read(write("calls.jsonl", rows))) == [
        Call("1", None, [Turn("a", "one")]),
        Call("2", None, [Turn("a", "two")]),
        Call("3", None, [Turn("a", "one")], {"day": "Mon", "line": 4}, group="9"),
        Call("4", None, [Turn("", "a", 1), Turn("0", "b", 9)]),
        Call("5", None, []),
        Call("6", None, [Turn("", "six")], {"turns": 1}),
    ]


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        ("\ufeff" + CSV).encode("utf-16-be"),
        gzip.compress(CSV.encode()),
        CSV.replace(",", ";"),
        CSV.replace(",", ", "),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",\n"),
        CSV.replace("\n", "\n\n  \n,,\n"),
        CSV.replace("\n8", "\nid,label,text\n8"),
        "Transcript\nExported,today\n\n" + CSV,
        CSV.replace("\n8", "\n\ufeffid,label,text\n8"),
        "sep=,\n" + CSV,
        CSV + "Total,2,\n",
    ],
)
def test_csv_as_people_save_it(write, content):
    expected = [("007", "lost", "my café bag"), ("8", "fare", "how much")]
    assert summary(read(write("calls.CSV", content))) == expected


def test_a_cell_may_be_long_and_hold_unicode_line_separators(write):
    text = "word\u2028\x85 " * 30_000 + "end"
    assert next(read(write("calls.csv", [{"text": text}]))).text == text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "ref,kind,said\n1,text,hi\n",
            "no text column among ref, kind, said; .*columns=.*text",
        ),
        ("a.csv", "id,text\n1,hi\n2,so, then\n", "a.csv row 3: has a cell count of 3"),
        ("a.csv", 'id,text\n1,ok\n2,"open\n3,"next"\n', "a.csv row 3: has a quote"),
        ("a.csv", "id,text,text\n1,a,b\n", "two text columns"),
        ("a.csv", "id,label,text\n1,#REF!,hi\n", "row 2: its label is the spreadsheet error"),
        ("a.csv", "id,turn,label,text\n1,1,x,a\n1,2,y,b\n", "two labels, 'x' and 'y'"),
        ("a.csv", "id,turn,text\n1,1,a\n,2,b\n", "row 3: is a turn with no id"),
        ("a.csv", "id,start,text\n1,2/1/24,a\n1,1/2/24,b\n", "cannot put turns in order"),
        ("a.csv", "id,text\n1,\"[{'text': 'hi'}]\"\n", "row 2: is not valid JSON"),
        ("a.csv", "id,text\n1,\"['hi', 'bye']\"\n", "row 2: is not valid JSON"),
        ("a.csv", "id,text\n1.23457E+15,hi\n", "row 2: its id .* has lost digits"),
        ("a.csv", "id,text\n1,hi\ntext,id\nbye,2\n", "row 3: is a second header"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "a.jsonl line 3: is not valid JSON"),
        ("a.jsonl", '{"text": "\\ud83d"}', "surrogate"),
        ("a.jsonl", '{"text": "a", "id": ["x", "y"]}', "id is a list"),
        ("a.jsonl", '{"turns": [{"speaker": "a"}]}', "turn with no text"),
        ("a.json", '{\n"text": "a",\n}', "a.json line 3: is not valid JSON"),
        ("a.json", '{"monologues": []}', "unknown shape"),
        ("a.json", '{"text": {"body": "hi"}}', "unknown shape"),
        ("a.txt", '{"monologues": []}', "unknown shape"),
        ("a.xlsx", "id,text", "cannot be read as XLSX"),
        ("a.parquet", "id,text", "cannot be read as Parquet"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n')[:-9], "damaged gzip"),
        ("a.docx", "PK", r"\.docx files are not read"),
    ],
)
def test_what_is_wrong_is_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        list(read(write(name, content)))


def test_chosen_columns(write):
    path = write("a.jsonl", [{"Ref": 1, "said": "hi", "text": "x", "crm": {"why": "fare"}}])
    (call,) = read(path, columns={"id": "ref", "text": "said", "label": "crm.why"})
    assert summary([call]) == [("1", "fare", "hi")]
    with pytest.raises(InputError, match=r"reasn.*: no table has that column"):
        list(read(path, columns={"label": "reasn"}))
    with pytest.raises(UsageError, match="the roles are"):
        read(path, columns={"colour": "x"})


def test_a_bare_id_names_a_call_but_yields_to_the_call_id_of_a_turn(write):
    assert next(read(write("calls.csv", "call_id,id,text\nc,1,a\n"))).id == "1"
    turns = write("turns.csv", "id,call_id,speaker,text\n1,c,x,a\n2,c,y,b\n")
    assert summary(read(turns)) == [("c", None, "a\nb")]


def test_a_time_column_alone_does_not_merge_calls(write):
    path = write("a.csv", "id,timestamp,channel,text\n1,5,phone,a\n1,6,phone,b\n")
    assert [call.metadata["timestamp"] for call in read(path)] == ["5", "6"]


def test_turns_without_an_id_are_one_call_in_clock_order(write):
    path = write("0412.csv", "time;speaker;text\n10:00;A;last\n9:59,5;B;first\n")
    assert summary(read(path)) == [("0412", None, "first\nlast")]


def test_turn_rows_stream_and_a_stray_one_is_refused(write):
    rows = "".join(f"{n},a,hi\n{n},b,bye\n" for n in range(2 * HELD_CALLS))
    reading = read(write("a.csv", f"id,speaker,text\n{rows}0,a,again\n"))
    assert next(reading).text == "hi\nbye"
    with pytest.raises(InputError, match="sort the table by id"):
        list(reading)


def test_a_workbook_is_read_as_its_author_saw_it(write):
    book = openpyxl.Workbook()
    book.active.append(["Transcript"])
    book.active.append(["of the spring calls"])
    for month, number in (("March", 7), ("April", 3592.0)):
        sheet = book.create_sheet(month)
        for row in (["Calls"], [], ["id", "text", "day"], [number, "hi", dt.date(2024, 3, 1)]):
            sheet.append(row)
        sheet["A4"].number_format = "000"
    book.save("a.xlsx")
    reading = read("a.xlsx")
    assert [(call.id, call.metadata, call.place) for call in reading] == [
        ("007", {"day": "2024-03-01"}, "a.xlsx sheet 'March' row 4"),
        ("3592", {"day": "2024-03-01"}, "a.xlsx sheet 'April' row 4"),
    ]
    assert "sheet 'Sheet' is hidden or has no table" in "".join(reading.remarks())


def test_rows_that_share_no_id_keep_their_start_and_role(write):
    header = "Call ID,Start,Role,Transcript\n"
    rows = (f'{n},2025-03-0{n},Inbound,"Agent: hello\nCaller: my bag"\n' for n in (1, 2))
    first, _ = read(write("t.csv", header + "".join(rows)))
    assert first.metadata == {"Start": "2025-03-01", "Role": "Inbound"}
    assert [turn.speaker for turn in first.turns] == ["Agent", "Caller"]


def test_many_calls_under_an_unusual_id_are_not_read_as_one(write):
    table = write("t.csv", "Ticket,Speaker,Text\n1,agent,hello\n1,caller,my bag\n2,agent,hi\n")
    with pytest.raises(InputError, match='"id": "Ticket"'):
        list(read(table))
    assert len(list(read(table, columns={"id": "Ticket"}))) == 2
    assert len(list(read(table, columns={"id": ""}))) == 1


def test_a_call_that_runs_past_midnight_keeps_its_order(write):
    times = {"b": "23:59:55", "a": "23:59:50", "d": "00:00:09", "c": "00:00:05"}
    rows = "".join(f"1,{time},agent,{text}\n" for text, time in times.items())
    (call,) = read(write("t.csv", "id,time,speaker,text\n" + rows))
    assert call.text.split() == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    "texts",
    [
        ['"I said hello', "two", 'the screen is 15"'],
        ['"Declined," it said', "two", '"never closed'],
    ],
)
def test_a_quote_in_an_unquoted_tsv_swallows_no_row(write, texts):
    rows = "".join(f"{at}\t{text}\n" for at, text in enumerate(texts))
    assert [call.text for call in read(write("a.tsv", "id\ttext\n" + rows))] == texts


@pytest.mark.parametrize("names", ["id text label", "id label text", "text id label"])
def test_a_quoted_tsv_cell_may_span_lines(write, names):
    cells = {"id": "1", "label": "x", "text": 'one "a"\ntwo\tb\nthree'}
    rows = [{name: cells[name] for name in names.split()}] * 2
    assert summary(read(write("a.tsv", rows))) == [("1", "x", cells["text"])] * 2


def test_a_blank_text_yields_to_another_text_column(write):
    (call,) = read(write("a.csv", "id,transcript,text\n1,,day ticket\n"))
    assert (call.text, call.metadata) == ("day ticket", {})


def test_merged_cells_and_escapes_in_a_workbook(write):
    book = openpyxl.Workbook()
    for row in (["label", "text"], ["lost", "my_x000D_bag"], [None, "b"], [None, "c"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save("a.xlsx")
    found = [(call.label, call.text) for call in read("a.xlsx")]
    assert found == [("lost", "my\nbag"), ("lost", "b"), (None, "c")]


def test_an_uncalculated_formula_is_refused_by_name(write):
    with pytest.raises(InputError, match="row 2: cell B2 has a formula that was never calculated"):
        list(read(write("a.xlsx", [{"text": "hi", "label": "=LOWER(C2)", "code": "LOST"}])))


def test_a_formula_whose_result_is_zero_is_read(write):
    path = write("a.xlsx", [{"text": "hi", "holds": "=1-1"}])
    with zipfile.ZipFile(path) as archive:
        parts = {
            name: re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", archive.read(name))
            for name in archive.namelist()
        }

    def saved(flag):
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content.replace(b'fullCalcOnLoad="1"', flag))
        return path

    assert next(read(saved(b""))).metadata == {"holds": 0}
    with pytest.raises(InputError, match="never calculated"):  # the 0 is then a placeholder
        next(read(saved(b'fullCalcOnLoad="1"')))


def test_calls_with_a_start_and_an_end_are_not_sentences(write):
    rows = "00:10:00,00:14:00,my bag\n00:40:00,00:42:00,my fare\n"
    assert len(list(read(write("a.csv", "start_time,end_time,text\n" + rows)))) == 2
    sentences = write("b.csv", "id,start,end,text\n1,0,3,my bag\n2,3,5,is red\n")
    assert len(list(read(sentences))) == 1
    assert len(list(read(sentences, columns={"order": ""}))) == 2


def test_an_error_quotes_no_digits(write):
    with pytest.raises(InputError, match="near '#########") as caught:
        list(read(write("a.jsonl", '{"text": "my card is 5500005555555559" oops}')))
    assert "5559" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "a1,card 5500005555555559,ann@example.org\n"),
        ("a.json", '{"a1": 1, "5500005555555559": "my bag", "ann@example.org": 2}'),
    ],
)
def test_a_row_that_is_taken_for_a_header_is_not_quoted(write, name, content):
    with pytest.raises(InputError, match="a1, …, …;") as caught:
        list(read(write(name, content)))
    assert "5559" not in str(caught.value)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("n,ticket_id,speaker", {"id": "ticket_id"}),
        ("id,ticket_id,speaker", {"id": "ticket_id"}),
        ("turn,CallSid,side", {"id": "CallSid"}),
        ("n,ticket_id,sender", {"id": "ticket_id", "speaker": "sender"}),
    ],
)
def test_labelled_turns_under_an_unusual_id_are_not_each_a_call(write, header, columns):
    rows = "1,T1,agent,a,x\n2,T1,caller,b,x\n3,T2,agent,c,y\n4,T2,caller,d,y\n"
    path = write("a.csv", f"{header},text,label\n{rows}")
    advice = ".*".join(f'"{role}": "{name}"' for role, name in columns.items())
    with pytest.raises(InputError, match=advice):
        list(read(path))
    assert summary(read(path, columns=columns)) == [("T1", "x", "a\nb"), ("T2", "y", "c\nd")]
    assert len(list(read(path, columns={"id": "id" if header.startswith("id") else ""}))) == 4


@pytest.mark.parametrize(
    "content",
    [
        "ticket_id,speaker,text,label\nT1,agent,a,greeting\nT1,caller,b,complaint\n",
        "ticket_id,channel,text,label\nT1,phone,a,x\nT1,chat,b,x\n",
        "call_type,role,text,label\nin,agent,a,x\nin,caller,b,x\n",
        "ID,Time,Duration,Transcript\n1,09:00,120,a\n2,09:01,60,b\n",
        "ID,Date,Time,Duration,Transcript\n1,2026-03-01,00:10,120,a\n2,2026-03-01,00:20,60,b\n",
    ],
)
def test_rows_that_only_resemble_turns_are_calls(write, content):
    assert [call.text for call in read(write("a.csv", content))] == ["a", "b"]


@pytest.mark.parametrize(
    ("times", "starts"),
    [
        ("23:58 23:59 00:01", {"a": 0, "b": 60, "c": 180}),
        ("12:58 12:59 1:01", {"a": 0, "b": 60, "c": 180}),
        ("12:59:58 1:00:04 12:59:59", {"a": 0, "c": 1, "b": 6}),
        ("12:58 6:00 1:01", {"c": 61, "b": 360, "a": 778}),
    ],
)
def test_a_clock_may_turn_over_within_a_call(write, times, starts):
    pairs = zip(times.split(), "abc", strict=True)
    rows = [{"id": 1, "speaker": "x", "time": time, "text": text} for time, text in pairs]
    (call,) = read(write("a.csv", rows))
    assert [(turn.text, turn.start) for turn in call.turns] == list(starts.items())


@pytest.mark.parametrize(
    ("title", "header", "texts"),
    [
        ("Codebook", ["label", "text"], ["a"]),
        ("Sheet2", ["Category", "Text"], ["a"]),
        ("April", ["label", "text"], ["a", "b"]),
    ],
)
def test_a_sheet_of_codes_holds_no_calls(write, title, header, texts):
    book = openpyxl.Workbook()
    for row in (["id", "label", "text"], [1, "x", "a"]):
        book.active.append(row)
    second = book.create_sheet(title)
    for row in (header, ["x", "b"]):
        second.append(row)
    book.save("a.xlsx")
    assert [call.text for call in read("a.xlsx")] == texts


def test_null_is_no_id_speaker_or_speech(write):
    first, second = read(write("a.csv", "id,text\n1,NULL\nNULL,hi\n"))
    assert (first.text, second.id) == ("", next(read(write("b.csv", "text\nhi\n"))).id)
    (call,) = read(write("c.csv", "id,speaker,text\n1,Nan,NULL\n1,NULL,hi\n"))
    assert call.turns == [Turn("Nan", ""), Turn("", "hi")]
    with pytest.raises(InputError, match="row 2: its text is the spreadsheet error #NAME"):
        list(read(write("a.xlsx", [{"id": 1, "text": "#NAME?"}])))


@pytest.mark.parametrize(
    "cell", ["['a', None, 'b c']", "['a' nan 'b c']", '["a", null, "b c"]', '{a,NULL,"b c"}']
)
def test_a_list_of_labels_may_have_gaps(write, cell):
    assert next(read(write("a.csv", [{"text": "hi", "label": cell}]))).labels == ("a", "b c")
