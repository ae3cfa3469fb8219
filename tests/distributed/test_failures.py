"""Dead workers, dead writers, and missing or foreign files."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.indexes import arrays_of, write_arrays

import qindex
from qindex.errors import IndexFileError
from qindex.sample import sample_calls
from qindex.shard_search import OpenShard
from qindex.store.folder import Staging, folder_of, shards_beside


@pytest.fixture
def path(tmp_path):
    (tmp_path / "index").mkdir()
    return qindex.build_sharded(sample_calls(6), tmp_path / "index/calls.h5", shard_calls=3).path


def kill_a_worker_after(cluster, owner, method, mark):
    """The first worker to return from this method dies, and leaves the mark."""

    def arm():
        original = getattr(owner, method)

        def fatal(*arguments):
            outcome = original(*arguments)
            try:
                mark.touch(exist_ok=False)
            except FileExistsError:
                return outcome
            return os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, method, fatal)

    cluster.run(arm)


def test_workers_killed_in_a_build_and_a_query_change_no_answer(
    calls_file, cluster, single, assert_same_answers, tmp_path
):
    path, marks = tmp_path / "calls.h5", [tmp_path / "in-build", tmp_path / "in-query"]
    kill_a_worker_after(cluster, Staging, "write", marks[0])
    index = qindex.build_sharded(qindex.read(calls_file), path, cluster=cluster, shard_calls=120)
    assert marks[0].exists()
    assert len(list(folder_of(path).iterdir())) == index.info().shards == 4
    cluster.wait_for_workers(2)
    assert_same_answers(index, single)

    kill_a_worker_after(cluster, OpenShard, "call_labels", marks[1])
    assert_same_answers(index, single)
    assert marks[1].exists()
    cluster.wait_for_workers(2)


def test_a_killed_writer_leaves_the_old_index_or_the_new_and_no_stray_copy(path, tmp_path):
    def state(folder):
        index = qindex.load(folder / "calls.h5")
        answers = index.query(sample_calls(2), top=20)
        files = [file for file in folder.rglob("*") if file.suffix != ".lock"]
        assert len(files) == 2 + index.info().shards  # with the manifest and the shards' folder
        return answers

    script = Path(__file__).with_name("killed_writers.py")
    subprocess.run([sys.executable, script, path.parent, tmp_path / "copies"], check=True)
    old = state(path.parent)
    for change in (tmp_path / "copies").iterdir():
        new, killed = state(change / "whole"), list(map(state, change.glob("[0-9]*")))
        assert old != new
        assert min(killed.count(old), killed.count(new)) >= 3
        assert killed.count(old) + killed.count(new) == len(killed)


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda shard, other: shard.unlink(), "cannot open|lacks 1 of its 2 shards"),
        (lambda shard, other: shard.write_bytes(shard.read_bytes()[:-999]), "is damaged"),
        (lambda shard, other: shutil.copy(other, shard), "not the shard that its manifest names"),
    ],
    ids=["missing", "truncated", "swapped"],
)
def test_a_bad_shard_is_an_error_and_never_a_partial_answer(
    harm, message, on_cluster, path, cluster
):
    client, (shard, other) = cluster if on_cluster else None, shards_beside(path)
    opened_before, contents = qindex.load(path, cluster=client), shard.read_bytes()
    harm(shard, other)
    for attempt in (
        lambda: opened_before.query("bus"),
        lambda: opened_before.add(sample_calls(1, seed=1)),
        lambda: qindex.load(path, cluster=client).info(),
    ):
        with pytest.raises(IndexFileError, match=message):
            attempt()
    shard.write_bytes(contents)
    assert len(opened_before.query(sample_calls(1), top=9)[0].neighbors) == 6


@pytest.mark.parametrize("name", ["../outside.h5", "{folder}/outside.h5"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(name, path):
    arrays, first = arrays_of(qindex.load(path)), shards_beside(path)[0]
    shutil.copy(first, path.with_name("outside.h5"))
    outside = name.format(folder=path.parent).encode()
    manifest = arrays["manifest"].tobytes().replace(first.name.encode(), outside)
    write_arrays(path, arrays | {"manifest": np.frombuffer(manifest, np.uint8)})
    with pytest.raises(IndexFileError, match="damaged"):
        qindex.load(path)


def test_the_shards_of_a_renamed_manifest_are_not_built_over(path):
    shards = shards_beside(path)
    path.rename(path.with_name("renamed.h5"))
    with pytest.raises(IndexFileError, match=r"calls\.h5\.shards exists"):
        qindex.build_sharded(sample_calls(2), path)
    assert shards_beside(path) == shards


def test_a_shard_is_not_mistaken_for_an_index(path):
    with pytest.raises(IndexFileError, match="is one shard of an index"):
        qindex.load(shards_beside(path)[0])
