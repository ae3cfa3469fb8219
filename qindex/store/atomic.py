"""Replace a file atomically, under a lock that admits one writer at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from qindex.errors import IndexFileError
from qindex.outputs import copy_access
from qindex.runtime.progress import step

if TYPE_CHECKING:
    from filelock import BaseFileLock


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold the write lock. It is re-entrant within a thread, and readers do not take it.

    A file that could not be replaced is refused here, before any work is spent on it.
    """
    target = _followed(path)
    with reporting_failure(path), step("Waiting for other writers"):
        _check_replaceable(target)
        lock = _lock_of(target)
        lock.acquire(blocking=wait)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file, which replaces `path` only if the block ends without an error."""
    target = _followed(path)
    draft = _beside(target, "draft")
    with locked(path), reporting_failure(path):
        draft.unlink(missing_ok=True)
        # Start private, so that its permissions are never wider than those of the old file.
        mode = 0o600 if target.exists() else 0o666
        try:
            with open(draft, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if target.exists():
                    copy_access(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(target.parent)


def discard_draft(path: Path) -> None:
    """Remove the temporary file of a killed writer, unless another writer holds the lock."""
    target = _followed(path)
    draft = _beside(target, "draft")
    if os.path.lexists(draft):
        # A reader may lack permission to remove it, which must not stop the read.
        with suppress(OSError), _lock_of(target).acquire(blocking=False):
            draft.unlink()


def _followed(path: Path) -> Path:
    """The file behind any symbolic links. `Path.resolve` would raise on a loop of them."""
    return Path(os.path.realpath(path))


def _beside(target: Path, suffix: str) -> Path:
    return target.parent / f".{target.name}.{suffix}"


def _lock_of(target: Path) -> "BaseFileLock":
    from filelock import FileLock

    # The lock file is never removed, since that could let two writers in. It is world-writable,
    # since the next writer may be another user.
    return FileLock(_beside(target, "lock"), mode=0o666, is_singleton=True)


@contextmanager
def reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise IndexFileError(f"cannot write {path}: {cause}; nothing was changed") from None


def _check_replaceable(target: Path) -> None:
    if not target.parent.is_dir():
        raise OSError(f"there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise OSError("its folder is read-only")
    # Check these two cases here, because a rename would succeed in both.
    if target.exists() and not target.is_file():
        raise OSError("it is not an ordinary file")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError("it is read-only")


def sync_folder(folder: Path) -> None:
    """Fsync a folder, to make a rename durable.

    Errors are ignored: not every system supports it.
    """
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
