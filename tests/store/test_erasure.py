"""An erased call leaves nothing in the file."""

import h5py
import pytest
from support.indexes import call, contents, files_with_content, small_calls

import qindex
from qindex import Call, Turn
from qindex.sample import sample_calls
from qindex.store import hdf5

SECRETS = [b"secret-id", b"Secret theme", b"Mme Secret", b"secret-group", b"4929-1234", b"zanzibar"]
CHUNK = b"umbrella ticket"


def secret_calls():
    """Enough of them to teach a chunk, made of words that other calls say apart."""
    turns = [Turn("Mme Secret", "thanks umbrella ticket zanzibar"), Turn("agent", "late my bus")]
    metadata = {"card": "4929-1234"}
    return [
        Call(f"secret-id-{n}", "Secret theme", turns, metadata, "secret-group") for n in range(6)
    ]


def other_calls():
    calls = small_calls(45)
    return [other for other in calls if CHUNK.decode() not in other.text]


@pytest.mark.parametrize("system", ["weighted", "ssq", "m4d", "words", "chunks", "fused"])
def test_the_file_is_as_if_the_calls_had_never_been_there(tmp_path, system):
    path, fresh, secret = tmp_path / "calls.h5", tmp_path / "fresh.h5", secret_calls()
    traces = [*SECRETS, CHUNK] if system == "chunks" else SECRETS
    # Some come first, where they set the order of words, and some are added later.
    index = qindex.build([*secret[:3], *other_calls()], system)
    index.add(secret[3:])
    index.save(path)
    assert [trace for trace in traces if trace in contents(path)] == traces

    with qindex.editing(path) as index:
        assert index.remove([secret[0].id], where={"id": [c.id for c in secret[1:]]}).removed == 6

    assert [trace for trace in traces if trace in contents(path)] == []
    assert files_with_content(tmp_path) == ["calls.h5"]
    # Hashed features, weights and sketches could hold traces that no search for text would find.
    qindex.build(other_calls(), system).save(fresh)
    assert path.read_bytes() == fresh.read_bytes()


@pytest.mark.parametrize("mapped", [False, True])
def test_erasing_from_many_blocks_of_text_gives_the_bytes_of_a_fresh_build(
    tmp_path, monkeypatch, mapped
):
    monkeypatch.setattr(hdf5, "READ_WHOLE_BYTES", 0 if mapped else hdf5.READ_WHOLE_BYTES)
    path, fresh, calls = tmp_path / "calls.h5", tmp_path / "fresh.h5", list(sample_calls(700))
    qindex.build(calls, "weighted").save(path)
    with h5py.File(path) as root:
        ends_of_blocks = root["shards/0/text/row_offsets"][1:] - 1
    assert len(ends_of_blocks) > 4
    erased = {0, 1, *ends_of_blocks[[1, 2, -1]].tolist(), ends_of_blocks[3] - 1}
    with qindex.editing(path) as index:
        index.remove([calls[row].id for row in erased])
    kept = [each for row, each in enumerate(calls) if row not in erased]
    qindex.build(kept, "weighted").save(fresh)
    assert path.read_bytes() == fresh.read_bytes()


def test_an_index_that_excludes_calls_does_not_save_them(path):
    index = qindex.build([*secret_calls(), *other_calls()])
    index.excluding(lambda columns: columns.groups != 0).save(path, overwrite=True)
    assert [secret for secret in SECRETS if secret in contents(path)] == []
    assert len(qindex.load(path)) == len(other_calls())


def test_a_replaced_call_is_erased_too(path):
    with qindex.editing(path) as index:
        index.add([call("new", "my pin is zanzibar", "fares", card="4929-1234")])
    assert b"zanzibar" in path.read_bytes()
    with qindex.editing(path) as index:
        index.add([call("new", "my pin is masked", "fares")], replace=True)
    assert [secret for secret in SECRETS if secret in contents(path)] == []
