"""Permissions, read-only places and unusual paths."""

import json
import os
import shutil
import stat
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support.indexes import NOBODY, become_an_ordinary_user, call, exit_code_of

import qindex
from qindex.errors import IndexFileError
from qindex.store.atomic import replacing

ROOT = Path(__file__).parents[2]
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as two users")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def add_a_call(path, id_="new"):
    with qindex.editing(path) as index:
        index.add([call(id_, "my bag", "lost")])


@pytest.fixture
def shared(path):
    """An index that any user can reach and change, which none can in pytest's own folders."""
    add_a_call(path, "warm")  # another user may be unable to import what this needs
    qindex.load(path).query("my bag")
    with TemporaryDirectory() as folder:
        shared = Path(shutil.copy(path, folder))
        shared.chmod(0o666)
        shared.parent.chmod(0o777)
        yield shared


def is_refused_but_can_read(path, reason):
    def try_both():
        become_an_ordinary_user()
        with pytest.raises(IndexFileError, match=reason):
            add_a_call(path)
        assert qindex.load(path).query("my bag")[0].label == "lost"

    before = path.read_bytes()
    return exit_code_of(try_both) == 0 and path.read_bytes() == before


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666], ids=oct)
def test_a_rewrite_keeps_the_mode_and_its_draft_is_no_more_open(path, mode):
    path.chmod(mode)
    add_a_call(path)
    assert mode_of(path) == mode
    with replacing(path) as draft:
        assert mode_of(Path(draft.name)) == mode


def test_a_new_file_follows_the_umask(path):
    def save_privately():
        os.umask(0o077)
        qindex.load(path).save(path.with_name("new.h5"))

    assert exit_code_of(save_privately) == 0
    assert mode_of(path.with_name("new.h5")) == 0o600


@as_root
def test_a_rewrite_keeps_the_owner_and_group(path):
    os.chown(path, NOBODY, NOBODY)
    add_a_call(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (NOBODY, NOBODY)


@as_root
def test_a_rewrite_never_hands_the_calls_to_another_group(shared):
    os.chown(shared, NOBODY, 0)
    shared.chmod(0o640)
    assert is_refused_but_can_read(shared, "member of its group")


@as_root
def test_one_users_lock_does_not_shut_out_the_next(shared):
    def add_privately():
        os.umask(0o077)
        add_a_call(shared, "root's")

    def add_as_another():
        become_an_ordinary_user()
        add_a_call(shared, "another's")

    assert exit_code_of(add_privately) == exit_code_of(add_as_another) == 0


def test_a_read_only_file_is_not_replaced(shared):
    shared.chmod(0o444)
    assert is_refused_but_can_read(shared, "it is read-only")


def test_a_read_only_folder_serves_queries_even_with_a_draft_in_it(shared):
    shared.with_name(f".{shared.name}.draft").write_bytes(b"left by a kill")
    shared.parent.chmod(0o555)
    assert is_refused_but_can_read(shared, "its folder is read-only")


def test_a_mistaken_path_leaves_nothing_behind(tmp_path):
    with pytest.raises(IndexFileError, match="No such file"):
        add_a_call(tmp_path / "typo.h5")
    assert list(tmp_path.iterdir()) == []


def test_only_an_ordinary_file_is_replaced(path):
    index, pipe = qindex.load(path), path.with_name("pipe")
    os.mkfifo(pipe)
    for overwrite in (False, True):
        with pytest.raises(IndexFileError, match="not an ordinary file"):
            index.save(pipe, overwrite=overwrite)
    assert pipe.is_fifo()


def test_a_read_only_install_with_no_home_answers(cli, path, tmp_path):
    package = tmp_path / "install" / "qindex"
    for source, place in (("qindex", ""), ("cli", "cli"), ("indexes", "presets")):
        ignore = shutil.ignore_patterns("__pycache__", "*.h5")
        shutil.copytree(ROOT / source, package / place, ignore=ignore)
    # A file where a cache folder should be stops root too, as permissions would not.
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    before = sorted(package.rglob("*"))
    environment = {"HOME": f"{os.devnull}/home", "PYTHONPATH": str(package.parent)}

    arguments = "--text", "I left my bag", "--search", "exact", "--format", "jsonl"
    done = cli("query", path, *arguments, env=environment, cwd=package.parent)

    assert json.loads(done.stdout)["label"] == "lost"
    assert sorted(package.rglob("*")) == before
