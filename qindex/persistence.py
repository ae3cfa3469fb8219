"""Open the index at a path, whichever format it has."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from qindex.errors import IndexFileError
from qindex.runtime.progress import step
from qindex.store.commit import Commit
from qindex.store.folder import check_vacant, folder_of
from qindex.store.hdf5 import FORMAT_VERSION, open_file, read_header
from qindex.store.manifest import decode_commit, is_complete
from qindex.store.migration import read_format_1


class Saved(NamedTuple):
    """A commit, and the digest of the file that the index last loaded or saved."""

    commit: Commit
    digest: int | None


def read_index(path: Path) -> Saved:
    while True:
        file = open_file(path)
        if file.header.version != FORMAT_VERSION:
            return _migrate(path)
        commit = decode_commit(path, file)
        if is_complete(commit, path, file.header.digest):
            return Saved(commit, file.header.digest)


def check_replaceable(path: Path, digest: int | None) -> None:
    """Raise IndexFileError if `path` holds anything other than the file with this digest."""
    if digest is None or not path.exists():
        check_vacant(path)
        return
    try:
        is_ours = read_header(path).digest == digest
    except IndexFileError:
        is_ours = False
    if not is_ours:
        raise IndexFileError(
            f"{path} exists, and is not what this index last loaded or saved; "
            "use `overwrite=True` to replace it"
        )


def _migrate(path: Path) -> Saved:
    """Build the index again in memory, from the calls and settings in its file."""
    from qindex.writer import Writer

    old = read_format_1(path)
    writer = Writer(max((shard.calls for shard in old.shards), default=None))
    with step("Converting from format 1"):
        commit = writer.build(old.calls(folder_of(path)), old.settings, merge_spellings=False)
    return Saved(replace(commit, tuning_trials=old.tuning_trials, format_version=1), old.digest)
