"""The folder of a sharded index, and how it is changed atomically.

A writer works in a staging folder of its own, moves its shards out of it under new names, and
replaces the index file. It then deletes the shards that the index file does not name, and last the
staging folder. A staging folder with no running writer is left from an interrupted change.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from qindex.errors import IndexFileError
from qindex.outputs import copy_access
from qindex.store import migration, schema
from qindex.store.atomic import discard_draft, locked, reporting_failure, sync_folder
from qindex.store.datasets import reporting_damage
from qindex.store.hdf5 import FORMAT_VERSION, open_file, write_file
from qindex.store.shard import Shard, ShardFile

# Nothing else is read from the folder or deleted from it, whatever an index file says.
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.h5")
_STAGING = "staging-"
_FIRST_STAGING = f"{_STAGING}first-"  # of a build into a place that held no index


def folder_of(path: Path) -> Path:
    return Path(f"{os.path.realpath(path)}.shards")


def shards_beside(path: Path) -> list[Path]:
    """The shards in an index's folder, whether or not its file names them."""
    return sorted(file for file in folder_of(path).glob("*") if SHARD_NAME.fullmatch(file.name))


@dataclass(frozen=True)
class Staging:
    """Where workers write shards. These get the permissions of the file `like`, if there is one."""

    folder: Path
    like: Path | None

    def write(self, shard: Shard) -> Shard:
        """Write the shard to a new file in this folder. A retried task writes a second file."""
        path = self.folder / f"{uuid4().hex}.h5"
        if not self.folder.is_dir():
            raise IndexFileError(
                f"a worker cannot see {self.folder.parent}; "
                "keep the index on storage that every worker has at the same path"
            )
        with reporting_failure(path):
            if self.like:
                path.touch(0o600)
                copy_access(self.like, path)
            with path.open("w+b") as file:
                digest = write_file(file, shard.datasets)
                file.flush()
                os.fsync(file.fileno())
        return Shard(shard.size, ShardFile(path, digest))

    def publish(self, shards: Sequence[Shard]) -> list[Shard]:
        """Move the shards into the index's folder, first writing any that have no file there."""
        published, home = [], self.folder.parent
        for shard in shards:
            is_ours = shard.file and shard.file.path.parent in (self.folder, home)
            file = (shard if is_ours else self.write(shard)).file
            assert file is not None
            with reporting_failure(home):
                path = file.path.rename(home / file.path.name)
            published.append(Shard(shard.size, ShardFile(path, file.digest)))
        sync_folder(home)
        return published


@contextmanager
def writing(path: Path, sharded: bool) -> Iterator[Staging]:
    """Lock the index and yield a staging folder.

    On exit, every shard file that the index file does not list is deleted.
    """
    with locked(path):
        clean_up(path)
        prefix = _STAGING if path.exists() or shards_beside(path) else _FIRST_STAGING
        folder = folder_of(path) / f"{prefix}{uuid4().hex}"
        if not sharded and not folder.parent.is_dir():
            yield Staging(folder, None)
            return
        with reporting_failure(path):
            folder.mkdir(parents=True)
        try:
            yield Staging(folder, _restrict_shards(path))
        finally:
            _delete_unnamed(path)


def clean_up(path: Path) -> None:
    """Remove the files that a killed writer left, unless another writer holds the lock."""
    discard_draft(path)
    # A reader may lack permission to delete them, which must not stop the read.
    with suppress(IndexFileError, OSError):
        if _staging_folders(path):
            with locked(path, wait=False):
                _delete_unnamed(path)


def check_vacant(path: Path) -> None:
    """Raise IndexFileError if there is an index at `path`.

    Shards without an index file count too, because that file may just have been renamed.
    """
    clean_up(path)
    if path.exists() or shards_beside(path):
        taken = path if path.exists() else folder_of(path)
        raise IndexFileError(f"{taken} exists; use `overwrite=True` to replace it")


def _restrict_shards(path: Path) -> Path | None:
    """Remove from each shard any permission that the index file lacks.

    Returns the file whose permissions new shards should copy.
    """
    if not path.exists():
        return None
    allowed, like = stat.S_IMODE(path.stat().st_mode), path.absolute()
    for shard in shards_beside(path):
        mode = stat.S_IMODE(shard.stat().st_mode)
        if mode & ~allowed:
            with suppress(PermissionError):  # only its owner can
                shard.chmod(mode & allowed)
        elif mode != allowed:
            like = shard
    return like


def _staging_folders(path: Path) -> list[Path]:
    return list(folder_of(path).glob(f"{_STAGING}*"))


def _delete_unnamed(path: Path) -> None:
    is_first = any(folder.name.startswith(_FIRST_STAGING) for folder in _staging_folders(path))
    # If the index file is unreadable, or was moved away, keep every shard.
    with suppress(IndexFileError):
        names = set() if is_first and not path.exists() else _named_shards(path)
        for file in shards_beside(path):
            if file.name not in names:
                file.unlink()
    for folder in _staging_folders(path):
        # Rename it first, so that a task still running from an old change cannot write to it.
        shutil.rmtree(folder.rename(folder.with_name(f"{_STAGING}{uuid4().hex}")))
    with suppress(OSError):
        folder_of(path).rmdir()  # only if it is empty


def _named_shards(path: Path) -> set[str | None]:
    file = open_file(path)
    if file.header.version != FORMAT_VERSION:
        return {shard.name for shard in migration.read_format_1(path).shards}
    with reporting_damage(path):
        return {shard.file for shard in schema.MANIFEST.decode(file.datasets).shards}
