"""Folders, ids, labels, skipping and standard input."""

import gzip
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from qindex.calls import Call, Turn
from qindex.errors import InputError
from qindex.readers import calls_from_json, read, read_labels

RESULT = {"id": "1", "label": "fare", "confidence": 0.9, "status": "accepted"}


def labels_of(calls):
    return {call.id: call.label for call in calls}


def test_theme_folders_of_mixed_formats(write):
    write("calls/fare/1.txt", "a")
    write("calls/lost/1.txt.gz", gzip.compress(b"b"))
    write("calls/lost/2024/v1.2.json", {"segments": [{"start": 0, "text": "c"}]})
    write("calls/more/table.csv", "id,text\nt,d\n")
    for other in ("README.txt", "lost/1.wav", "lost/.DS_Store"):
        write(f"calls/{other}", "x")
    reading = read("calls")
    assert labels_of(reading) == {"fare/1": "fare", "lost/1": "lost", "v1.2": "lost", "t": None}
    assert reading.findings.formats == {"text": 2, "Whisper": 1, "CSV": 1}
    assert len(reading.findings.passed_over) == 3
    assert labels_of(read(["calls/fare"])) == {"1": None}


def test_a_file_has_one_source_however_it_is_reached(write, tmp_path):
    path = write("calls/fare/0412.txt.gz", gzip.compress(b"a"))
    write("calls/named.json", {"id": "n", "text": "b"})
    source = (tmp_path.resolve() / "calls/fare/0412").as_posix()
    assert [call.source for call in read("calls")] == [source, ""]
    assert [(call.id, call.source) for call in read(path, "calls/../calls/fare")] == [
        ("0412", source)
    ]


def test_ids_grow_by_folders_until_they_differ(write):
    paths = [write(f"{day}/fare/1.txt", day) for day in ("d1", "d2")]
    assert list(labels_of(read(paths))) == ["d1/fare/1", "d2/fare/1"]


@pytest.mark.parametrize(
    "name", ["2026-03-01", "20260301", "7", "batch_3", "Week 12", "March 2026", "2026-W09", "Q1"]
)
def test_a_dated_or_numbered_folder_is_no_theme(write, name):
    write(f"inbox/{name}/a.txt", "hi")
    write(f"inbox/{name}/fare/b.txt", "hi")
    reading = read("inbox")
    assert labels_of(reading) == {"a": None, "b": "fare"}
    assert "is no theme" in "".join(reading.remarks())


@pytest.mark.parametrize("name", ["2FA", "line 4", "marketing", "01_billing", "4G", "day pass"])
def test_a_theme_may_hold_a_number_or_start_like_a_month(write, name):
    write(f"calls/{name}/a.txt", "hi")
    assert labels_of(read("calls")) == {"a": name}


def test_the_formats_of_one_recording_are_one_call(write):
    write("out/a.json", {"segments": [{"start": 1, "end": 3, "text": " My bag."}]})
    write("out/a.txt", "My bag.\n")
    write("out/a.tsv", "start\tend\ttext\n1000\t3000\tMy bag.\n")
    write("out/a.srt", "1\n00:00:01,000 --> 00:00:03,000\nMy bag.\n")
    write("out/b.json", {"text": "one caller"})
    write("out/b.txt", "someone else")
    calls = list(read("out"))
    assert [call.id for call in calls] == ["a", "b", "b.txt"]
    assert calls[0].turns == [Turn("", "My bag.", 1, 3)]
    assert len({call.source for call in calls}) == 3


def test_equal_texts_of_different_customers_have_their_own_ids(write):
    rows = [{"text": "hello", "Customer": number} for number in (77, 78)]
    together = list(labels_of(read(write("both.csv", rows))))
    apart = [next(read(write("one.jsonl", [row]), metadata=[])).id for row in rows]
    assert together == apart
    assert not any("~" in id_ for id_ in together)


def test_metadata_columns_can_be_chosen(write):
    path = write("a.csv", "text,Customer ID,phone,day\nhi,7,555,Mon\n")
    assert next(read(path, metadata=["customer_id", "day"])).metadata == {
        "Customer ID": "7",
        "day": "Mon",
    }
    assert next(read(path, metadata=[])).metadata == {}
    with pytest.raises(InputError, match="'custmer': no table has that column"):
        list(read(path, metadata=["custmer"]))


def test_a_record_is_one_whole_call():
    record = msgspec.Raw(b'{"id": 7, "speaker": "A", "text": "<b>hi</b>", "start": 5}')
    first, call = calls_from_json({"first": record, "here": record})
    assert first == call
    assert (call, call.place) == (Call("7", None, [Turn("A", "hi")], {"start": 5}), "here")
    with pytest.raises(InputError, match=r"^calls\[3\]: is JSON of an unknown shape"):
        list(calls_from_json({"calls[2]": record, "calls[3]": msgspec.Raw(b'{"txt": 1}')}))


def test_derived_ids_are_unique_and_ignore_order_label_and_format(write):
    first, copy, other = (call.id for call in read(write("a.csv", "text,label\nx,a\nx,a\ny,b\n")))
    assert len({first, copy, other}) == 3
    assert list(labels_of(read(write("a.jsonl", [{"text": "y"}, {"text": "x"}])))) == [other, first]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx"])
def test_predictions_never_become_labels(write, extension):
    path = write(f"results.{extension}", [RESULT | {"text": "hi"}])
    with pytest.raises(InputError, match="a prediction is not a label"):
        read_labels(path)
    with pytest.raises(InputError, match="a prediction is not a label"):
        list(read(path))


def test_a_review_sheet_gives_only_what_a_person_filled_in(write):
    path = write("review.csv", "id,predicted,confidence,status,label,text\n1,a,,,,hi\n2,a,,,b,ho\n")
    assert read_labels(path) == {"2": "b"}
    assert labels_of(read(path)) == {"1": None, "2": "b"}


def test_skipping_reports_each_fault_and_goes_on(write):
    write("night/a.json", "{")
    write("night/b.jsonl", '{"id": 1, "text": "a"}\nnonsense\n{"id": 2, "text": ""}\n')
    write("night/c.csv", 'id,text\n3,a\n4\n5,b\n6,"c\n')
    errors = []
    reading = read("night", "missing.txt", on_skip=errors.append)
    assert list(labels_of(reading)) == ["1", "2", "3", "5"]
    places = [str(error).partition(":")[0].replace("\\", "/") for error in errors]
    assert places == [
        "night/a.json",
        "night/b.jsonl line 2",
        "night/c.csv row 3",
        "night/c.csv row 5",
        "missing.txt",
    ]
    assert "the rest of the file is skipped" in str(errors[3])
    assert reading.findings.skipped == 5


def test_a_folder_without_transcripts_is_refused(write):
    write("calls/a.wav", "x")
    with pytest.raises(InputError, match="holds no transcripts"):
        list(read("calls"))


ECHO = """
import sys, qindex
for call in qindex.read("-"):
    print(call.text, flush=True)
assert not {"numpy", "pyarrow", "openpyxl"} & sys.modules.keys()
"""


def test_standard_input_yields_each_line_as_it_arrives():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([sys.executable, "-c", ECHO], **pipes) as echo,
    ):
        for word in ("one", "two", "three"):
            print(f'{{"text": "{word}"}}', file=echo.stdin, flush=True)
            answer = pool.submit(echo.stdout.readline)
            try:
                assert answer.result(timeout=20) == f"{word}\n"
            except TimeoutError:
                echo.kill()
                raise
    assert echo.returncode == 0


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"id,text\n1,a\n2,b\n", ["a", "b"]),
        (b'[\n{"text": "a"}]', ["a"]),
        (gzip.compress(b'{"text": "a"}\n'), ["a"]),
        (b"Agent: well, a\n", ["well, a"]),
        (b"", []),
    ],
)
def test_standard_input_is_recognised_by_its_opening(write, monkeypatch, content, expected):
    with write("piped", content).open() as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert [call.text for call in read("-")] == expected


def test_a_transcript_may_be_named_after_its_audio_file(write):
    for stem, text in (("a", "my bag"), ("b", "someone else")):
        write(f"out/{stem}.wav.json", {"segments": [{"start": 1, "text": "my bag"}]})
        write(f"out/{stem}.txt", text)
    assert [call.id for call in read("out")] == ["a.wav", "b.wav", "b"]
