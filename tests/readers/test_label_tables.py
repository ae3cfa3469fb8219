"""Labels in cells, and the join of a table of labels to the calls."""

import pytest

from qindex.errors import InputError
from qindex.readers import read, read_label_lists, read_labels
from qindex.readers.labels import by_stored_id


def labels_of(calls):
    return {call.id: call.label for call in calls}


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        *[(cell, ()) for cell in ("NULL", "#N/A", "nan", "NaN", "\\N", "<NA>", "[]")],
        ("1.0", ("1",)),
        ("1.10", ("1.10",)),
        ("['fare', 'lost bag']", ("fare", "lost bag")),
        ("['fare' 'lost']", ("fare", "lost")),
        ('["caf\\u00e9", "FARE", "fare"]', ("café", "FARE")),
        ("[fare, lost]", ("fare", "lost")),
        ("[1, 2.0]", ("1", "2")),
        ("fares, passes", ("fares, passes",)),
        ("[VIP] fares", ("[VIP] fares",)),
    ],
)
def test_a_label_cell(write, cell, labels):
    assert next(read(write("a.csv", [{"label": cell, "text": "hi"}]))).labels == labels


def test_an_ambiguous_label_gets_a_message(write):
    reading = read(write("a.csv", "id,label,text\n1,NA,hi\n"))
    assert labels_of(reading) == {"1": None}
    assert "'NA' is read as no label" in "".join(reading.remarks())


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_a_list_of_labels(write, extension):
    rows = [{"labels": labels, "text": "hi"} for labels in (["a", "b"], [])]
    calls = read(write(f"a.{extension}", rows))
    assert [(call.label, call.other_labels) for call in calls] == [("a", ("b",)), (None, ())]


def test_a_call_may_spell_its_label_differently_on_each_row(write):
    path = write("a.csv", "id,turn,label,text\n1,1,Fares,a\n1,2,NULL,b\n1,3,FARES,c\n")
    assert labels_of(read(path)) == {"1": "Fares"}


def test_labels_join_by_id_or_file_name(write):
    for name in ("a.txt", "b.txt", "c.txt"):
        write(f"calls/monday/{name}", "hi")
    write("calls/t.csv", "id,label,text\n007,old,hi\n")
    table = write("calls/labels.csv", "Ref;Why\naudio\\a.WAV;x\nb;y\n007;z\n7;w\nc;\n")
    reading = read("calls", labels=table, columns={"id": "Ref", "label": "Why"})
    assert labels_of(reading) == {"a": "x", "b": "y", "c": None, "007": "z"}
    join = reading.join
    assert (join.matched, join.replaced) == (3, 1)
    assert (join.calls_without_row, join.rows_without_call) == (["c"], ["7"])


def test_a_name_that_two_files_share_labels_neither(write):
    write("calls/mon/1.txt", "a")
    write("calls/tue/1.txt", "b")
    reading = read("calls", labels=write("labels.json", {"1": "x", "tue/1.wav": "y"}))
    assert labels_of(reading) == {"mon/1": None, "tue/1": "y"}


@pytest.mark.parametrize(
    ("key", "file", "given"),
    [
        ("2026-02/1.wav", "calls/2026-02/1.txt", "calls"),
        ("C:\\Recordings\\2026-02\\1.wav", "text/2026-02/1.txt", "text"),
        ("s3://bucket/audio/1.wav", "calls/1.txt", "calls"),
        ("march_wav/1.wav", "march_txt/1.wav.txt", "march_txt"),
        ("2026-02/1", "2026-02/1.txt", "2026-02/1.txt"),
        ("1.0", "fares/1.txt", "fares"),
    ],
)
def test_a_row_finds_its_file(write, key, file, given):
    write(file, "hi")
    assert next(read(given, labels=write("l.csv", [{"file": key, "label": "x"}]))).label == "x"


@pytest.mark.parametrize(
    ("key", "file", "given"),
    [
        ("2026-01/1.wav", "calls/2026-02/1.txt", "calls"),
        ("2026-01/1.wav", "2026-02/1.txt", "2026-02"),
        ("2026-01/1.wav", "2026-02/1.txt", "2026-02/1.txt"),
        ("2026-01/audio/1.wav", "2026-02/text/1.txt", "2026-02/text"),
        ("2025/01/1.wav", "2026/01/1.txt", "2026/01"),
        ("lyon/mon/1.wav", "calls/paris/mon/1.txt", "calls"),
    ],
)
def test_a_row_never_labels_another_folders_file(write, key, file, given):
    write(file, "hi")
    with pytest.raises(InputError, match=r"labels no call, because .* in different folders"):
        list(read(given, labels=write("l.csv", [{"file": key, "label": "x"}])))


def test_relabelling_keeps_to_the_folder_too():
    stored = {"1": "/calls/2026-02/1", "2": "/calls/2026-01/2"}
    labels = {"2026-01/1.wav": "x", "2026-01/2.wav": "y"}
    assert by_stored_id(labels, stored.__contains__, stored.get) == {"2026-01/1.wav": "x", "2": "y"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("412,x", "leading zeros"), ("9,x", "its ids are 9, .* are 0412"), ("0412,", "no row with")],
)
def test_a_table_that_matches_no_call_is_refused(write, row, cause):
    with pytest.raises(InputError, match=f"l.csv: labels no call, because .*{cause}"):
        list(read(write("0412.txt", "hi"), labels=write("l.csv", f"id,label\n{row}\n")))


def test_the_other_columns_become_metadata(write):
    calls = write("a.csv", "id,text,site\n1,hi,N\n2,ho,S\n")
    table = write("l.csv", "id,label,customer,text,group\n1,x,77,hi,g\n2,,78,ho,\n")
    assert [(call.metadata, call.group) for call in read(calls, labels=table)] == [
        ({"site": "N", "customer": "77"}, "g"),
        ({"site": "S", "customer": "78"}, None),
    ]
    assert next(read(calls, labels=table, metadata=["customer"])).metadata == {"customer": "77"}


def test_several_rows_give_several_labels_in_their_commonest_spelling(write):
    table = write("l.csv", "id,label\n1,FARES\n1,lost\n2,Fares\n3,Fares\n")
    assert next(read(write("1.txt", "hi"), labels=table)).labels == ("Fares", "lost")


def test_a_correction_cannot_give_an_id_two_labels(write):
    with pytest.raises(InputError, match="row 4: labels '1' as 'b', and an earlier row as 'a'"):
        read_labels(write("labels.csv", "id,label\n1,a\n1,a\n1,b\n"))


def test_a_correction_may_list_labels_in_one_cell(write):
    table = write("labels.csv", [{"id": 1, "label": "['a', 'b']"}])
    assert read_label_lists(table) == {"1": ("a", "b")}
    with pytest.raises(InputError, match="the labels a, b; keep one"):
        read_labels(table)
