"""Kernels check no bounds, so a file whose checksums are right must still be refused if wrong."""

import json

import numpy as np
import pytest
from support.indexes import arrays_of, call, small_calls, write_arrays

import qindex
from qindex.errors import IndexFileError

POSITIONS = [
    "shards/0/calls/id_order",
    "shards/0/calls/labels/codes",
    "shards/0/calls/metadata/codes",
    "shards/0/text/offsets",
    "shards/0/text/row_offsets",
    "shards/0/forward/offsets",
    "shards/0/forward/entries",
    "shards/0/forward/code_offsets",
    "shards/0/forward/codes",
    "shards/0/postings/offsets",
    "shards/0/postings/entries",
    "shards/0/postings/dense_rows",
    "shards/0/sketches/ivfpq/lists",
    "weights/0/term_numbers",
]
NUMBERED_LISTS = [
    "shards/0/calls/ids",
    "shards/0/calls/labels/values",
    "shards/0/calls/metadata/values",
    "shards/0/terms",
    "shards/0/sketches/projection/terms",
    "model/themes",
    "model/vocabulary/terms",
]


@pytest.fixture(scope="module")
def arrays():
    calls = [*small_calls(45), call("long", "bag " * 20 + "rare words", "lost")]
    return arrays_of(qindex.build(calls, "fused"))


def is_refused(arrays, path):
    write_arrays(path, arrays)
    try:
        index = qindex.load(path)
        for search in ("exact", "approx"):
            index.query("my rare bag", search=search, explain=True)
        index.info()
    except IndexFileError as error:
        return "checksum" not in str(error)
    return False


def as_json(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def test_the_arrays_as_they_are_load(arrays, path):
    assert not is_refused(arrays, path)


@pytest.mark.parametrize("name", POSITIONS)
def test_a_position_out_of_range(arrays, path, name):
    doctored = arrays[name].copy()
    doctored.flat[doctored.size // 2] = 1 << 30
    assert is_refused({**arrays, name: doctored}, path)


@pytest.mark.parametrize("name", NUMBERED_LISTS)
def test_a_list_that_is_one_short(arrays, path, name):
    assert is_refused({**arrays, name: as_json(json.loads(arrays[name].tobytes())[:-1])}, path)


@pytest.mark.parametrize("setting", [{"k": 0}, {"only_segment": 9}, {"segments": "left-right"}])
def test_settings_that_do_not_fit(arrays, path, setting):
    settings = json.loads(arrays["model/settings"].tobytes()) | setting
    assert is_refused({**arrays, "model/settings": as_json(settings)}, path)


@pytest.mark.parametrize(
    "doctor",
    [lambda a: a[:-1], lambda a: a[..., None], lambda a: a.astype(np.longdouble)],
    ids=["short", "another axis", "another type"],
)
def test_every_array_of_numbers_must_keep_its_shape_and_type(arrays, path, doctor):
    numbers = [name for name, array in arrays.items() if array.dtype != np.uint8 or array.ndim > 1]
    assert len(numbers) > 20
    accepted = [n for n in numbers if not is_refused({**arrays, n: doctor(arrays[n])}, path)]
    assert accepted == []
