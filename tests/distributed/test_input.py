"""Input that is divided among workers is read as one reader would read it."""

import gzip
import json

import pytest

import qindex
from qindex.errors import InputError
from qindex.readers.parts import PartReading, divide, reunite


def write_lines(path, records):
    lines = (each if isinstance(each, str) else json.dumps(each) for each in records)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def numbered(count):
    return [{"id": f"c{at}", "label": "ab"[at % 2], "text": f"bus é {at}"} for at in range(count)]


def read_in_parts(reading, shares):
    parts = divide(reading, shares, map)
    readings = [PartReading(part, reading.join and reading.join.labels) for part in parts]
    calls = [call for each in readings for call in each]
    reunite(reading, [each.report() for each in readings])
    return calls, len(parts)


@pytest.mark.parametrize("shares", [1, 2, 7, 500])
def test_parts_give_the_same_calls_places_and_remarks(shares, tmp_path):
    records = numbered(50)
    lines = write_lines(tmp_path / "calls.jsonl", [*records[:30], "", "{oops", *records[30:]])
    lines.write_bytes(b"\xef\xbb\xbf" + lines.read_bytes().replace(b"\n", b"\r\n").rstrip())
    (tmp_path / "one.txt").write_text("a call of its own")
    table = tmp_path / "labels.csv"
    table.write_text("id,label\nc3,z\nc44,z\none,y\nnobody,z\n")
    skipped, expected_skips = [], []
    whole = qindex.read(tmp_path, labels=table, on_skip=expected_skips.append)
    divided = qindex.read(tmp_path, labels=table, on_skip=skipped.append)

    calls, parts = read_in_parts(divided, shares)
    assert parts >= min(shares, 50)
    assert [(call, call.place) for call in calls] == [(call, call.place) for call in whole]
    assert list(map(str, skipped)) == list(map(str, expected_skips))
    assert "line 32" in str(*skipped)
    assert (divided.findings, list(divided.remarks())) == (whole.findings, list(whole.remarks()))


def test_files_that_a_cut_would_harm_stay_whole(tmp_path):
    turns = [{"id": f"c{at // 5}", "speaker": "ab"[at % 2], "text": "hello"} for at in range(50)]
    text = write_lines(tmp_path / "calls.jsonl", numbered(50)).read_text()
    (tmp_path / "packed.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "wide.jsonl").write_text(text, "utf-16")
    (tmp_path / "list.json").write_text(json.dumps({"calls": numbered(50)}, indent=1))
    write_lines(tmp_path / "turns.jsonl", turns)
    for name in ("packed.jsonl.gz", "wide.jsonl", "list.json", "turns.jsonl"):
        path = tmp_path / name
        assert read_in_parts(qindex.read(path), 4) == (list(qindex.read(path)), 1)


def test_one_file_is_read_by_both_workers(cluster, tmp_path):
    path = write_lines(tmp_path / "calls.jsonl", numbered(40))
    index = qindex.build_sharded(qindex.read(path), tmp_path / "calls.h5", cluster=cluster)
    assert (len(index), index.info().shards) == (40, 2)


def test_equal_calls_without_ids_are_numbered_across_workers(cluster, tmp_path):
    path = write_lines(tmp_path / "calls.jsonl", [{"text": f"bus {at % 3}"} for at in range(30)])
    reading = qindex.read(path)
    index = qindex.build_sharded(reading, tmp_path / "calls.h5", cluster=cluster, shard_calls=8)
    assert [call.id for call in index.calls()] == [call.id for call in qindex.read(path)]


@pytest.mark.parametrize(
    ("last", "columns", "message"),
    [
        (numbered(2)[1], None, r"line 41: the id 'c1' is also at .*line 2;"),
        ("{oops", None, "line 41"),
        ({"text": "bus"}, {"group": "team"}, "no table has that column"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(last, columns, message, cluster, tmp_path):
    reading = qindex.read(
        write_lines(tmp_path / "in.jsonl", [*numbered(40), last]), columns=columns
    )
    with pytest.raises(InputError, match=message):
        qindex.build_sharded(reading, tmp_path / "calls.h5", cluster=cluster)
    assert not list(tmp_path.glob("calls*"))
