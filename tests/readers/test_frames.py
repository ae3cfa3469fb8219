"""Data frames, and Parquet as pandas and Spark write it."""

import datetime as dt
import subprocess
import sys
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qindex.calls import Call, Turn
from qindex.errors import InputError, UsageError
from qindex.readers import read

TURNS = [{"speaker": "a", "text": "hi"}]
COLUMNS = {"Call ID": [7, 8], "theme": ["fare", None], "turns": [TURNS] * 2, "line": [4.5, None]}
CALLS = [Call("7", "fare", [Turn("a", "hi")], {"line": 4.5}), Call("8", None, [Turn("a", "hi")])]


@pytest.fixture(params=["pandas", "polars"])
def library(request):
    return pytest.importorskip(request.param)


def test_an_arrow_table():
    assert list(read(pa.table(COLUMNS))) == CALLS


def test_a_data_frame(library):
    assert list(read(library.DataFrame(COLUMNS))) == CALLS


def test_a_series_holds_texts(library):
    assert [call.text for call in read(library.Series(["a", "b"]))] == ["a", "b"]


def test_categories_and_labels_in_frames(library):
    kind = library.Categorical if library.__name__ == "polars" else "category"
    labels = library.DataFrame({"id": [1, 2], "label": library.Series(["x", None], dtype=kind)})
    calls = library.DataFrame({"id": [1, 2], "text": ["a", "b"]})
    assert [call.label for call in read(calls, labels=labels)] == ["x", None]


def test_a_pandas_index(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"id": range(101, 401), "text": "hi"})
    frame.set_index("id").to_parquet(tmp_path / "a.parquet")
    for given in (tmp_path / "a.parquet", frame.set_index("id")):
        assert [int(call.id) for call in read(given)] == list(range(101, 401))
    assert [call.metadata for call in read(frame.iloc[[5, 2, 9]])] == [{}] * 3
    with pytest.raises(InputError, match="the data frame: cannot be read as a table"):
        list(read(pandas.DataFrame({"id": [1, "a"], "text": "hi"})))


def test_what_is_no_table_is_refused():
    with pytest.raises(UsageError, match="cannot read a dict"):
        read([{"text": "hi"}])


def test_decimal_and_uuid_ids():
    key = uuid.UUID(int=2**127 + 5)
    for ids, expected in [
        (pa.array([Decimal("123456789012345671")]), "123456789012345671"),
        (pa.array([key.bytes], pa.binary(16)), str(key)),
        (pa.array([key.bytes], pa.uuid()), str(key)),
    ]:
        assert next(read(pa.table({"id": ids, "text": ["hi"]}))).id == expected


def test_a_partitioned_data_set(tmp_path):
    table = pa.table({"id": [1, 2], "text": ["a", "b"], "label": ["a/b", None], "day": [3, 4]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["day", "label"])
    pq.write_to_dataset(table, tmp_path / "_temporary" / "0")
    found = [(call.id, call.label, call.metadata) for call in read(tmp_path)]
    assert found == [("1", "a/b", {"day": "3"}), ("2", None, {"day": "4"})]
    assert next(read(tmp_path / "day=3")).metadata == {"day": "3"}
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        list(read(tmp_path))


def test_nanoseconds_need_no_pandas(tmp_path):
    turn = pa.struct([("text", pa.string()), ("start", pa.duration("ns"))])
    columns = {
        "turns": pa.array([[{"text": "hi", "start": 3_333_333_333}]], pa.list_(turn)),
        "at": pa.array([10**9 + 1], pa.time64("ns")),
        "day": pa.array([dt.datetime(2026, 3, 1)], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    script = (
        "import sys, qindex; sys.modules['pandas'] = None; (call,) = qindex.read(sys.argv[1]);"
        "print(call.turns[0].start, *call.metadata.values())"
    )
    command = [sys.executable, "-c", script, tmp_path / "a.parquet"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.split() == ["3.333333", "00:00:01", "2026-03-01T00:00:00"]
