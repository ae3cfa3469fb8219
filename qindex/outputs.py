"""Write an output file completely or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TextIO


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
                _copy_permissions(target, partial)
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


def _copy_permissions(source: Path, copy: Path) -> None:
    shutil.copymode(source, copy)
    status = source.stat()
    if copy.stat().st_gid != status.st_gid:
        try:
            os.chown(copy, -1, status.st_gid)
        except OSError:  # the group's rights must not pass to another group
            copy.chmod(status.st_mode & 0o707)
