"""The index at a path, reloaded whenever any writer replaces the file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import qindex
from qindex import Index, Summary
from qindex.errors import IndexFileError


class FileVersion(NamedTuple):
    """Identifies one version of a file. Writers rename a new file over it, which changes these."""

    inode: int
    size: int
    changed_ns: int


@dataclass(frozen=True)
class _Loaded:
    version: FileVersion
    index: Index

    @cached_property
    def summary(self) -> Summary:
        return self.index.info()


class LiveIndex:
    """Gives each request the latest committed index.

    A loaded index is never changed in place. A change is made on a second copy and committed to
    the file, so queries do not wait for it and never see a change that could still be lost.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._loaded: _Loaded | None = None
        self._reloading = threading.Lock()

    def current(self) -> Index:
        """The index that is in the file now. Costs one `stat` if the file has not changed."""
        return self._latest().index

    def summary(self) -> Summary:
        """`Index.info`, once for each version, because it reads the whole file."""
        return self._latest().summary

    @contextmanager
    def editing(self) -> Iterator[Index]:
        """Change the index. The change is on disk when the block ends."""
        with qindex.editing(self.path) as index:
            yield index
        self.current()  # reload here, so that the next query need not

    def _latest(self) -> _Loaded:
        loaded = self._loaded
        if loaded is not None and loaded.version == self._version():
            return loaded
        with self._reloading:
            # Read the version first. If the file changes during the load, the next call reloads.
            version = self._version()
            if self._loaded is None or self._loaded.version != version:
                self._loaded = _Loaded(version, qindex.load(self.path))
            return self._loaded

    def _version(self) -> FileVersion:
        try:
            status = self.path.stat()
        except OSError as error:
            raise IndexFileError(f"cannot read {self.path}: {error.strerror}") from None
        return FileVersion(status.st_ino, status.st_size, status.st_ctime_ns)
