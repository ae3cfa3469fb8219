"""Under default settings, the commands leak no card number and store no slip as a theme."""

import gzip
import json
from pathlib import Path

import pytest

import qindex

CARD = "5500005555555559"


def test_a_card_number_is_never_stored_shown_or_written(folder, run):
    texts = [f"zebra card {CARD} mail a.b@example.com", "zebra card, my PIN is 7402"]
    lines = [json.dumps({"id": f"z{n}", "label": "zoo", "text": t}) for n, t in enumerate(texts)]
    Path("zoo.jsonl").write_text("\n".join(lines))
    built = run("build", "zoo.jsonl", "-o", "zoo.h5")
    assert "Masked 1 number, 1 e-mail address, 1 PIN or security code." in built.err
    asked = run(
        "query", "zoo.h5", "zoo.jsonl", "--explain", "--review-rate", 1, "--review", "s.csv"
    )
    seen = [
        asked.out,
        run("build", "zoo.jsonl", "--dry-run").out,
        Path("s.csv").read_text("utf-8"),
        "".join(call.text for call in qindex.load("zoo.h5").calls(["z0", "z1"])),
    ]
    assert all("MASKED_NUMBER" in text and CARD not in text for text in seen)
    assert CARD.encode() not in Path("zoo.h5").read_bytes()


def test_an_index_without_masking_keeps_the_text_on_its_sheets_too(folder, run):
    run("build", "night.jsonl", "-o", "raw.h5", "--set", "mask=false")
    run("query", "raw.h5", "--text", f"zebra {CARD}", "--review-rate", 1, "--review", "s.csv")
    assert CARD in Path("s.csv").read_text("utf-8")


def test_a_slip_becomes_a_theme_only_when_confirmed(folder, run):
    before = Path("calls.h5").read_bytes()
    Path("new.csv").write_text("id,label,text\na,lost and fuond,my bag\nb,?,my hat\n")
    Path("fix.csv").write_text(f"id,label\n{next(iter(qindex.load('calls.h5').calls())).id},ok\n")
    refusal = run("add", "calls.h5", "new.csv", code=1).err
    assert "resembles 'lost and found'" in " ".join(refusal.split())
    assert "--new-themes" in refusal
    assert "--new-themes" in run("relabel", "calls.h5", "fix.csv", code=1).err
    assert Path("calls.h5").read_bytes() == before
    run("add", "calls.h5", "new.csv", "--new-themes")
    run("relabel", "calls.h5", "fix.csv", "--new-themes")
    assert {"lost and fuond", "?", "ok"} <= set(qindex.load("calls.h5").themes)


def test_notes_and_quoted_spans_are_masked(folder, run):
    text = f"I lost my bag and my card {CARD} on the bus"
    Path("notes.csv").write_text(f"id,label,text,summary\na,lost and found,{text},{text}\n")
    asked = run("query", "calls.h5", "notes.csv", "--spans", "--explain", "--format", "jsonl")
    assert CARD not in asked.out
    assert "MASKED_NUMBER" in json.loads(asked.out)["metadata"]["summary"]
    run("add", "calls.h5", "notes.csv")
    assert "MASKED_NUMBER" in next(qindex.load("calls.h5").calls("a")).metadata["summary"]


@pytest.mark.parametrize("lost", ["missing.jsonl", "cut.jsonl.gz"])
def test_a_night_with_a_lost_file_replaces_nothing(folder, run, lost):
    Path("cut.jsonl.gz").write_bytes(gzip.compress(Path("night.jsonl").read_bytes() * 9)[:-99])
    run("query", "calls.h5", "--text", "bag", "-o", "out.jsonl")
    earlier = Path("out.jsonl").read_bytes()
    failed = run("query", "calls.h5", "night.jsonl", lost, "-o", "out.jsonl", code=1)
    assert f"{lost} could not be read to its end" in failed.err
    assert Path("out.jsonl").read_bytes() == earlier
