"""A kill or a full disk leaves a whole index, and no stray copy after the next run."""

import itertools
import os
import resource
import signal
import sys

import numpy as np
import pytest
from support.indexes import exit_code_of, files_with_content, small_calls

import qindex
from qindex.errors import IndexFileError
from qindex.runtime.threads import using_threads


@pytest.fixture
def grown(path):
    """The index with more calls, not yet saved."""
    index = qindex.load(path)
    index.add(small_calls(9, seed=1))
    return index


@pytest.fixture
def grown_file(grown, tmp_path):
    qindex.Index(grown.commit).save(tmp_path / "grown.h5")
    return (tmp_path / "grown.h5").read_bytes()


@pytest.fixture(autouse=True)
def _no_bytecode(monkeypatch):
    """Under a limit on files, Python would cache a module cut short."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def limit_files_to(size):
    """Returns the limit that there was."""
    before, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    return before


def save_until_killed_at_byte(index, path, size):
    """The kernel kills a process that writes past its limit, in the middle of that write."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    limit_files_to(size)
    index.save(path)


def test_100_kills_spread_over_the_bytes_of_a_write(path, small_file, grown, grown_file):
    for size in np.linspace(4096, len(grown_file) - 1, 100, dtype=int).tolist():
        assert exit_code_of(save_until_killed_at_byte, grown, path, size) == -signal.SIGXFSZ
        assert path.read_bytes() == small_file
        assert len(files_with_content(path.parent)) == 2
    assert len(qindex.load(path)) == 45
    assert files_with_content(path.parent) == [path.name]
    grown.save(path)
    assert path.read_bytes() == grown_file


def save_until_killed_at_step(index, path, last):
    """A step is any call to the operating system that can change the folder or the lock."""
    steps = itertools.count()
    changing = {"open", "close", "flock", "unlink", "chown", "chmod", "utime", "fsync", "replace"}

    def watch(_frame, event, function):
        if event == "c_call" and function.__name__ in changing and next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    with using_threads(1):
        sys.setprofile(watch)
        index.save(path)
        sys.setprofile(None)


def test_a_kill_before_each_step_of_a_write(path, small_file, grown, grown_file):
    survivors = set()
    for last in itertools.count():
        path.write_bytes(small_file)
        code = exit_code_of(save_until_killed_at_step, grown, path, last)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        survivors.add(path.read_bytes())
        with qindex.editing(path):  # would wait for ever if the lock had outlived its holder
            assert files_with_content(path.parent) == [path.name]
    assert survivors == {small_file, grown_file}


def test_a_killed_first_build_leaves_no_index_and_the_next_clears_up(tmp_path, grown):
    path = tmp_path / "new" / "calls.h5"
    path.parent.mkdir()
    assert exit_code_of(save_until_killed_at_byte, grown, path, 9000) == -signal.SIGXFSZ
    assert not path.exists()
    grown.save(path)
    assert files_with_content(path.parent) == [path.name]


def save_on_a_full_disk(index, path, room, unraisable):
    sys.unraisablehook = lambda _: unraisable.touch()  # what h5py would print as a traceback
    plenty = limit_files_to(room)
    with pytest.raises(IndexFileError, match=r"^cannot write .*too large; nothing was changed$"):
        index.save(path)
    limit_files_to(plenty)
    assert files_with_content(path.parent) == [path.name]
    assert len(qindex.load(path)) == 45
    index.save(path)  # once there is room again


def test_a_disk_that_fills_at_any_point(path, small_file, grown, grown_file, tmp_path):
    unraisable = tmp_path / "unraisable"
    for room in np.linspace(0, len(grown_file) - 1, 20, dtype=int).tolist():
        path.write_bytes(small_file)
        assert exit_code_of(save_on_a_full_disk, grown, path, room, unraisable) == 0
        assert path.read_bytes() == grown_file
        assert not unraisable.exists()


def test_the_command_reports_a_full_disk_in_one_line(cli, path, small_file):
    done = cli("refit", path, "--set", "k=3", code=1, preexec_fn=lambda: limit_files_to(50_000))
    assert done.stderr == f"Error: cannot write {path}: File too large; nothing was changed\n"
    assert path.read_bytes() == small_file
    assert files_with_content(path.parent) == [path.name]
