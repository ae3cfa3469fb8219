"""Every release opens indexes of format 2 whole.

The files in format_2/ were written by version 0.2.0 from synthetic calls, each beside the calls and
answers that this version gave. They stand for the files that users have, so they are never made
again. A change that these tests refuse needs a new format and a migration.
"""

import shutil
from pathlib import Path

import pytest
from support.indexes import call
from support.saved_formats import all_bytes, kept_with

import qindex

FOLDER = Path(__file__).with_name("format_2")
SETTINGS = {
    "fused": {"system": "fused", "classes": {"vehicle": ("bus", "night tram")}, "exclude": ("uh",)},
    "sharded": {"system": "weighted", "k": 5},
}
# Processors round differently. No two distances in an expected answer are within ten times this,
# so the neighbours have the same order on all of them.
DISTANCE_TOLERANCE = 1e-4
SHARE_TOLERANCE = 1e-3
each_index = pytest.mark.parametrize("name", SETTINGS)


def distances(result):
    return {neighbor.id: neighbor.distance for neighbor in result.neighbors}


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FOLDER, tmp_path / "copy"))


@each_index
def test_it_opens_whole_and_is_not_rewritten(name, folder):
    before, index = all_bytes(folder), qindex.load(folder / f"{name}.h5")
    assert list(index.calls()) == kept_with(FOLDER, name).calls
    assert {key: getattr(index.settings, key) for key in SETTINGS[name]} == SETTINGS[name]
    assert (index.info().format_version, index.settings.mask) == (2, True)
    assert all_bytes(folder) == before


@each_index
def test_it_gives_the_same_answers(name, folder):
    kept = kept_with(FOLDER, name)
    results = qindex.load(folder / f"{name}.h5").query(kept.queries, top=3, search="exact")
    assert any(result.neighbors and result.confidence for result in results)
    for result, expected in zip(results, kept.exact, strict=True):
        assert (result.label, result.status) == (expected.label, expected.status)
        assert list(distances(result)) == list(distances(expected))
        assert distances(result) == pytest.approx(distances(expected), abs=DISTANCE_TOLERANCE)
        assert result.confidence == pytest.approx(expected.confidence, abs=SHARE_TOLERANCE)
        # A theme with almost no votes may be listed on one machine and not on another.
        for theme in result.votes.keys() | expected.votes.keys():
            share = pytest.approx(expected.votes.get(theme, 0), abs=SHARE_TOLERANCE)
            assert result.votes.get(theme, 0) == share


@each_index
def test_approximate_search_finds_the_nearest_call(name, folder):
    kept = kept_with(FOLDER, name)
    results = qindex.load(folder / f"{name}.h5").query(kept.queries, top=1, search="approx")
    nearest = [list(distances(expected))[:1] for expected in kept.exact]
    assert [list(distances(result)) for result in results] == nearest


@each_index
def test_it_can_be_changed(name, folder):
    path, new = folder / f"{name}.h5", call("new", "my bag", "lost")
    with qindex.editing(path) as index:
        index.add([new])
        index.remove("appel-é")
    others = [stored for stored in kept_with(FOLDER, name).calls if stored.id != "appel-é"]
    assert list(qindex.load(path).calls()) == [*others, new]
