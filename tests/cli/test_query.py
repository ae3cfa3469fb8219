import csv
import io
import json
import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from qindex.errors import InputError
from qindex.reports.results_files import read_results
from qindex.sample import write_calls

QUERY = ("query", "calls.h5", "night.jsonl")
LINE = json.dumps({"id": "a", "text": "I left my bag on the bus"}) + "\n"


@pytest.fixture
def live(folder):
    command = [sys.executable, "-m", "qindex", "query", "calls.h5", "-", "--format", "jsonl"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command,
        **pipes,
        text=True,
        bufsize=1,
        # A background job's children ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        yield process
        process.kill()


def ask(process):
    process.stdin.write(LINE)
    return json.loads(process.stdout.readline())


def test_each_line_is_answered_as_it_arrives_until_ctrl_c(live):
    assert ask(live)["label"] == "lost and found"
    live.stdin.write('not JSON\n{"id": "s", "speaker": "caller", "text": "my bag"}\n')
    live.stdin.flush()
    bad, spoken = (json.loads(live.stdout.readline()) for _ in range(2))
    assert (bad["id"], bad["status"], spoken["id"]) == (None, "error", "s")
    assert "line 2: is not valid JSON" in bad["error"]
    assert ask(live)["id"] == "a"
    live.send_signal(signal.SIGINT)
    assert live.wait() == 130
    assert [line.split()[0] for line in live.stderr] == ["Skipped"]


def test_a_closed_pipe_ends_it_quietly(live):
    ask(live)
    live.stdout.close()
    live.stdin.write(LINE)
    live.wait()
    assert [line.split()[0] for line in live.stderr] == []


def test_one_query_imports_nothing_heavy(folder):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "qindex",
        "query",
        "calls.h5",
        "--text=bag",
    ]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "qindex.query" in imports
    assert not [
        name for name in ("matplotlib", "jinja2", "sklearn", "qindex.readers") if name in imports
    ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.CSV"])
def test_the_suffix_gives_the_format_and_results_read_back(folder, run, index, night, name):
    assert run(*QUERY, "-o", name).out == ""
    assert Path(name).read_text().startswith("{" if name == "out.jsonl" else "id,label,")
    for back, result in zip(read_results(name), index.query(night), strict=True):
        for field in ("id", "label", "confidence", "status", "reason", "votes", "neighbors"):
            assert getattr(back, field) == getattr(result, field)
        assert back.unusual_words == result.unusual_words
        assert back.metadata["date"] == result.metadata["date"]


def test_a_table_goes_to_a_text_file(folder, run):
    run(*QUERY, "--explain", "-o", "out.txt")
    assert Path("out.txt").read_text("utf-8") == run(*QUERY, "--explain").out
    assert "give --format" in run(*QUERY, "-o", "out.xlsx", code=2).err


@pytest.mark.parametrize("target", ["calls.h5", "night.jsonl", "link", "other.h5", "in/a.jsonl"])
def test_output_never_clobbers_an_index_or_an_input(folder, run, target):
    Path("link").hardlink_to("night.jsonl")
    Path("other.h5").write_bytes(Path("calls.h5").read_bytes())
    Path("in").mkdir()
    Path("in/a.jsonl").write_text(LINE)
    before = Path(target).read_bytes()
    run(*QUERY, "in", "--format", "jsonl", "-o", target, code=2)
    assert Path(target).read_bytes() == before


def test_output_never_clobbers_a_filled_sheet(folder, run):
    run(*QUERY, "--review-rate", 1, "--review", "sheet.csv")
    sheet = Path("sheet.csv")
    sheet.write_bytes(work := sheet.read_bytes().replace(b',"",', b',"fares",', 1))
    assert "someone" in run(*QUERY, "--review", sheet, code=1).err
    assert "is not results" in run(*QUERY, "-o", sheet, code=2).err
    assert sheet.read_bytes() == work


def test_a_bad_line_is_skipped_and_the_night_goes_on(folder, run):
    Path("night.jsonl").write_text(LINE + "{broken\n" + LINE)
    printed = run(*QUERY, "--format", "jsonl", code=3)
    assert len(printed.out.splitlines()) == 2
    assert "night.jsonl line 2" in printed.err


def test_earlier_results_stay_when_nothing_can_be_read(folder, run):
    run(*QUERY, "-o", "out.jsonl")
    earlier = Path("out.jsonl").read_bytes()
    run("query", "calls.h5", "mistyped.jsonl", "-o", "out.jsonl", code=1)
    assert Path("out.jsonl").read_bytes() == earlier


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.txt"])
def test_a_run_that_fails_late_replaces_nothing(folder, run, training, name):
    options = "-o", name, "--review", "sheet.csv", "--review-rate", 1
    run(*QUERY, *options)
    write_calls(training * 2, "night.jsonl")
    before = contents()
    assert "no table has" in run(*QUERY, "--column", "group=nowhere", *options, code=1).err
    assert contents() == before


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_a_full_disk_replaces_nothing(folder, run, cli):
    options = "-o", "out.jsonl", "--review", "sheet.csv", "--review-rate", 1
    run(*QUERY, *options)
    before = contents()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, 4096))
    assert "out.jsonl: File too large" in cli(*QUERY, *options, code=1, preexec_fn=limit).stderr
    assert contents() == before


def test_sigterm_replaces_nothing_and_leaves_nothing(folder, run):
    options = "-o", "out.jsonl"
    run(*QUERY, *options)
    before = contents()
    command = [sys.executable, "-m", "qindex", "query", "calls.h5", "-", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write(LINE)
        deadline = time.monotonic() + 300
        while not list(Path().glob(".*.partial")):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
        process.terminate()
        assert process.wait() == 143
    assert contents() == before


def test_a_csv_that_was_cut_short_is_not_results(folder, run):
    run(*QUERY, "--top", 0, "-o", "out.csv")
    text = Path("out.csv").read_text()
    Path("out.csv").write_text(text[: text.rindex(",[],")])
    with pytest.raises(InputError, match="fewer cells"):
        list(read_results("out.csv"))


def test_a_review_sheet_is_masked(folder, run):
    text = "zebra 5500 0055 5555 5559"
    run("query", "calls.h5", "--text", text, "--review", "sheet.csv", "--review-rate", 0.9)
    assert '"zebra MASKED_NUMBER"' in Path("sheet.csv").read_text("utf-8")


@pytest.mark.parametrize("form", ["table", "jsonl", "csv"])
def test_text_stays_text(folder, run, form):
    hostile = {"id": "=1+1[/b]\x1b[2J\x9b", "text": "my bag", "@note": "-2+3"}
    Path("night.jsonl").write_text(json.dumps(hostile))
    printed = run(*QUERY, "--format", form).out
    assert "[/b]" in printed
    assert printed.replace("\n", "").isprintable()
    if form == "jsonl":
        assert json.loads(printed)["id"] == hostile["id"]
    if form == "csv":
        cells = [cell for row in csv.reader(io.StringIO(printed)) for cell in row]
        assert {"'@note", "'-2+3"} <= set(cells)
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize("content", [LINE, "id,label\na,b\n", "{broken", "a,b\n1,2,3\n", "\udcff"])
def test_other_files_are_not_results(tmp_path, content):
    (tmp_path / "file").write_text(content, errors="surrogateescape")
    with pytest.raises(InputError, match="record 1: is not a result"):
        list(read_results(tmp_path / "file"))


def test_a_stored_call_that_needs_review_goes_on_the_sheet(folder, run, index):
    id_ = next(index.calls()).id
    printed = run("query", "calls.h5", "--id", id_, "--review-rate", 1, "--review", "sheet.csv")
    assert "1 call to review" in printed.err
    assert id_ in Path("sheet.csv").read_text("utf-8")
