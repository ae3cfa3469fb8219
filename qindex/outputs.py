"""Write an output file completely or not at all."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TextIO

__all__ = ["open_output"]


@contextmanager
def open_output(path: str | PathLike[str], *, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open a text file that takes the place of `path` only when the block ends without an error.

    Until then the text goes to a hidden file in the same folder, which any exception removes. An
    existing file keeps its permissions, and a symbolic link is followed. A pipe or a device cannot
    be replaced, so it is written directly. Line ends are not translated.

    Raises:
        OSError: the file cannot be written. Its `filename` is `path`.
    """
    path = Path(path)
    if _is_stream(path):
        with path.open("a", encoding=encoding, newline="", buffering=1) as file:
            yield file
        return

    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.partial")
    replaces = target.exists()
    if replaces and not os.access(target, os.W_OK):  # a rename would not check this
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, 0o600 if replaces else 0o666)

    try:
        with open(partial, "x", encoding=encoding, newline="", opener=create) as file:
            if replaces:
                try:
                    copy_access(target, partial)
                except PermissionError:  # keep all but the group's rights
                    partial.chmod(target.stat().st_mode & 0o707)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def _is_stream(path: Path) -> bool:
    # /dev/stdout can be a link to a regular file, which the shell has opened and may append to.
    is_descriptor = path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return is_descriptor or (path.exists() and not path.is_file())


def copy_access(source: Path, draft: Path) -> None:
    """Give `draft` the owner, group and permissions of `source`.

    Raises:
        PermissionError: the group's rights would pass to another group.
    """
    status = source.stat()
    if os.name == "posix":
        # Set the group and the owner separately, because only root may change the owner.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    group_matters = (status.st_mode >> 3 ^ status.st_mode) & stat.S_IRWXO
    if group_matters and draft.stat().st_gid != status.st_gid:
        raise PermissionError("only a member of its group can keep its permissions")
    shutil.copystat(source, draft)  # copies the mode and the ACLs
    os.utime(draft)
