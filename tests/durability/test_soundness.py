"""Kernels check no bounds, so a file whose checksums are right must still be refused if wrong."""

import json
from dataclasses import dataclass, field

import numpy as np
import pytest
from durability.support import small_calls

import qindex
from qindex.errors import IndexFileError
from qindex.runtime.arrays import I64
from qindex.store.files import load_record, save_record
from qindex.store.hdf5 import write_arrays
from qindex.store.records import assemble, flatten

POSITIONS = [
    "calls/transcripts/tokens",
    "calls/transcripts/offsets",
    "calls/transcripts/turn_speakers",
    "calls/transcripts/turn_lengths",
    "calls/transcripts/turn_offsets",
    "quaternions/offsets",
    "quaternions/term",
    "quaternions/code",
    "sketches/cells/cell",
]
NUMBERED_LISTS = [
    "calls/ids",
    "calls/labels",
    "calls/groups",
    "calls/metadata",
    "calls/transcripts/lexicon",
    "calls/transcripts/speakers",
    "quaternions/terms",
    "model/themes",
    "model/vocabulary/terms",
    "sketches/projection/terms",
]


@pytest.fixture(scope="module")
def snapshot():
    return qindex.build(small_calls(45), "fused").snapshot


@pytest.fixture(scope="module")
def arrays(snapshot):
    return dict(flatten(snapshot))


def is_refused(arrays, path):
    with path.open("w+b") as file:
        write_arrays(file, arrays)
    try:
        qindex.load(path)
    except IndexFileError as error:
        return "checksum" not in str(error)
    return False


def as_json(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def test_the_arrays_as_they_are_load(arrays, path):
    assert not is_refused(arrays, path)


@pytest.mark.parametrize("name", POSITIONS)
def test_a_position_out_of_range(arrays, path, name):
    for position in (int(arrays[name].max()) + 1, -1):
        doctored = arrays[name].copy()
        doctored[len(doctored) // 2] = np.array(position).astype(doctored.dtype)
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
    [lambda a: a[:-1], lambda a: a[:0], lambda a: a[..., None], lambda a: a.astype(np.int8)],
    ids=["short", "empty", "another axis", "another type"],
)
def test_every_array_of_numbers_must_keep_its_shape_and_type(snapshot, arrays, doctor):
    def assembles(name):
        try:
            assemble(type(snapshot), {**arrays, name: doctor(arrays[name])})
        except ValueError:
            return False
        return True

    numbers = [name for name, array in arrays.items() if array.dtype != np.uint8 or array.ndim > 1]
    assert len(numbers) > 20
    assert [name for name in numbers if assembles(name)] == []


@dataclass
class Older:
    rows: I64


@dataclass
class Newer:
    rows: I64
    limit: int | None = 5
    more_rows: I64 | None = None
    notes: list[str] = field(default_factory=list)


def test_fields_that_are_none_or_came_with_a_later_release(path):
    save_record(Newer(np.arange(2), None, np.arange(3)), path, overwrite=True)
    newer, _ = load_record(Newer, path)
    assert (newer.limit, newer.more_rows.tolist()) == (None, [0, 1, 2])

    save_record(Older(np.arange(2)), path, overwrite=True)
    newer, _ = load_record(Newer, path)
    assert (newer.rows.tolist(), newer.more_rows, newer.notes) == ([0, 1], None, [])
    with pytest.raises(IndexFileError, match="/calls is missing"):
        qindex.load(path)
