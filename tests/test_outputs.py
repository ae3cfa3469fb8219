"""An output file is replaced whole, or not at all."""

import errno
import os

import pytest

from qindex.outputs import open_output


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("last night")
    return path


def test_a_file_is_replaced_at_the_end_and_keeps_its_permissions(old):
    old.chmod(0o640)
    link = old.with_name("latest.csv")
    link.symlink_to(old)
    with open_output(link) as file:
        file.write("tonight\r\n")
        file.flush()
        assert old.read_text() == "last night"
    assert old.read_bytes() == b"tonight\r\n"
    assert old.stat().st_mode & 0o777 == 0o640
    assert link.is_symlink()
    assert sorted(old.parent.iterdir()) == [link, old]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), SystemExit(143), ValueError()])
def test_a_failure_leaves_only_the_old_file(old, failure):
    with pytest.raises(type(failure)), open_output(old):
        raise failure
    assert [path.read_text() for path in old.parent.iterdir()] == ["last night"]


def test_errors_name_the_output_and_not_the_hidden_file(old):
    with pytest.raises(OSError, match=r"full: '.*/results\.csv'"), open_output(old):
        raise OSError(errno.ENOSPC, "full")
    with pytest.raises(FileNotFoundError, match=r"absent/a\.csv'"):
        open_output(old.parent / "absent/a.csv").__enter__()


def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with open_output(pipe) as file:
        file.write("now\n")
        assert os.read(reader, 9) == b"now\n"
    os.close(reader)
    assert pipe.is_fifo()
