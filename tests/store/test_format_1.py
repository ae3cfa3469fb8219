"""Every release opens indexes of format 1 whole.

The files in format_1/ were written by version 0.1.0, each beside the calls and answers that this
version gave. They stand for the files that users have, so they are never made again.
"""

import shutil
from pathlib import Path

import h5py
import pytest
from support.indexes import call
from support.saved_formats import all_bytes, kept_with

import qindex
from qindex.errors import IndexFileError

FOLDER = Path(__file__).with_name("format_1")
SETTINGS = {
    "fused": {"system": "fused", "classes": {"vehicle": ("bus", "night tram")}, "exclude": ("uh",)},
    "chunks": {"system": "chunks", "chunk_calls": 2},
    "lrq": {"system": "lrq", "words_per_theme": 4},
    "unlabelled": {"system": "weighted"},
    "sharded": {"system": "weighted", "k": 5},
}
each_index = pytest.mark.parametrize("name", SETTINGS)


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FOLDER, tmp_path / "copy"))


@each_index
def test_it_opens_whole_and_is_not_rewritten(name, folder):
    before, index = all_bytes(folder), qindex.load(folder / f"{name}.h5")
    assert list(index.calls()) == kept_with(FOLDER, name).calls
    assert {key: getattr(index.settings, key) for key in SETTINGS[name]} == SETTINGS[name]
    assert (index.info().format_version, index.settings.mask) == (1, False)
    assert all_bytes(folder) == before


@each_index
def test_it_finds_the_same_neighbours(name):
    kept = kept_with(FOLDER, name)
    results = qindex.load(FOLDER / f"{name}.h5").query(kept.queries, search="exact")
    assert any(result.neighbors for result in results)
    for result, expected in zip(results, kept.exact, strict=True):
        ours, theirs = ({n.id: n.distance for n in each.neighbors} for each in (result, expected))
        assert list(ours) == list(theirs)
        assert ours == pytest.approx(theirs, abs=1e-5)
        if name != "fused":  # whose linear model has changed
            assert result.votes == pytest.approx(expected.votes, abs=1e-5)


@each_index
def test_a_change_writes_it_in_the_present_format(name, folder):
    path = folder / f"{name}.h5"
    with qindex.editing(path) as index:
        index.add([call("new", "my bag", "lost")], new_themes=True)
        index.remove("appel-é")
    kept_ids = [stored.id for stored in kept_with(FOLDER, name).calls[:-1]]
    assert [stored.id for stored in qindex.load(path).calls()] == [*kept_ids, "new"]
    for file in (path, *folder.glob(f"{name}.h5.shards/*")):
        with h5py.File(file) as root:
            assert root.attrs["qindex_format"] == 2


def test_a_refused_change_keeps_the_old_shards(folder):
    with pytest.raises(qindex.QindexError, match="no call with"):
        qindex.load(folder / "sharded.h5").remove("nobody")
    assert len(qindex.load(folder / "sharded.h5")) == len(kept_with(FOLDER, "sharded").calls)


def test_damage_is_still_found(folder):
    path = folder / "lrq.h5"
    with h5py.File(path, "r+") as root:
        root["calls/transcripts/tokens"][0] += 1
    with pytest.raises(IndexFileError, match="fails its checksum"):
        qindex.load(path)
