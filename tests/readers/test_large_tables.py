"""The faster ways that large tables are read give what the plain way gives, faults included."""

import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qindex.calls import Turn
from qindex.errors import InputError
from qindex.readers import read, streams
from qindex.readers.tables import arrow, delimited

REGULAR_CELLS = ["hi", "é☃", "", "007", '"a{s} b"', '"a\nb"', '"a\r\n\r\nb"', '""""', '" x"', "NA"]
ODD_CELLS = [" a", ' "a{s}b"', '5" wide', '"open', '"a"b', "a{s}b", "\ufeffa", "a\0b", "a\\"]
ODD_ROWS = ["", " ", "{s}{s}", "Total{s}3{s}", "id{s}{second}{s}text", "1", "\ufeff1{s}a{s}b"]


def outcome(path):
    faults = []
    reading = read(path, on_skip=lambda fault: faults.append(str(fault)))
    return [(call, call.place) for call in reading], sorted(faults), sorted(reading.remarks())


def random_table(rng):
    rows = ["id{s}{second}{s}text"]
    for number in range(60):
        cells = rng.choices(ODD_CELLS if rng.random() < 0.02 else REGULAR_CELLS, k=2)
        rows.append("{s}".join([str(number // 4), *cells]))
        if rng.random() < 0.05:
            rows.append(rng.choice(ODD_ROWS))
    table = rng.choice(["\n", "\r\n", "{s}\n"]).join(rows) + rng.choice(["", "\n"])
    return table.format(s=rng.choice(",;\t|"), second=rng.choice(["label", "speaker"]))


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Call it to have even a small CSV file cut into many blocks, and offered to Arrow."""

    def shrink():
        monkeypatch.setattr(streams, "_CHUNK_BYTES", 7)
        monkeypatch.setattr(delimited, "_SMALL_FILE_CHARACTERS", 0)

    return shrink


def test_both_csv_parsers_agree(write, tiny_blocks):
    paths = [write(f"{seed}.csv", random_table(random.Random(seed))) for seed in range(150)]
    expected = list(map(outcome, paths))
    tiny_blocks()
    assert list(map(outcome, paths)) == expected


def test_arrow_takes_regular_blocks_only():
    columns = arrow.parse_regular_csv('1,"a,\n""b"""\n2,\n', ",", 2, repetitive=[0])
    assert list(map(arrow.values, columns)) == [["1", "2"], ['a,\n"b"', ""]]
    for block in ('1,"a\n', '1,"a"b\n', "1, a\n", "1,a,b\n"):
        assert arrow.parse_regular_csv(block, ",", 2, repetitive=[]) is None


def test_an_unclosed_quote_far_down_is_refused_with_its_row(write, tiny_blocks):
    tiny_blocks()
    rows = '1,"a\nb"\n' * 100
    with pytest.raises(InputError, match="row 102: has a quote that is not closed"):
        list(read(write("a.csv", f'id,text\n{rows}2,"open\n{rows}')))


def test_a_small_csv_file_does_not_import_pyarrow(write):
    path = write("a.csv", "id,text\n" + "1,hello\n" * 1000 + "2,bye")
    script = f"import sys, qindex; list(qindex.read('{path}')); sys.exit('pyarrow' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_parquet_in_the_types_that_data_frames_write(tmp_path):
    turn = pa.struct([("speaker", pa.large_string()), ("text", pa.large_string())])
    turns = pa.array([[{"speaker": "a", "text": "hi"}]] * 2, pa.large_list(turn))
    labels = pa.array(["fare", None]).dictionary_encode()
    pq.write_table(pa.table({"label": labels, "turns": turns}), tmp_path / "a.parquet")
    assert [(call.label, call.turns) for call in read(tmp_path / "a.parquet")] == [
        ("fare", [Turn("a", "hi")]),
        (None, [Turn("a", "hi")]),
    ]
