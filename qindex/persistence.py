"""Read and write the index at a path, and keep its review batches in step with it.

The writer and the review store are imported late, to keep queries fast to start.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qindex.calls import Call
from qindex.distributed.executor import Executor
from qindex.errors import IndexFileError
from qindex.reader import IndexReader
from qindex.runtime.progress import step
from qindex.store.commit import Commit
from qindex.store.folder import Staging, check_vacant, folder_of
from qindex.store.hdf5 import FORMAT_VERSION, open_file, read_header
from qindex.store.manifest import decode_commit, is_complete, write_commit
from qindex.store.migration import read_format_1

if TYPE_CHECKING:
    from qindex.review_store import ReviewStore
    from qindex.writer import Writer


class Saved(NamedTuple):
    """A commit, and the digest of the file that the index last loaded or saved."""

    commit: Commit
    digest: int | None


@dataclass
class ReviewChanges:
    """Changes to an index that its review batches must get too, when the index is saved.

    Attributes:
        erased: the ids of calls that are only in the batches.
        renamed: the new name of each renamed theme.
    """

    erased: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.erased or self.renamed)

    def rename(self, themes: Mapping[str, str]) -> None:
        """Add a renaming that follows the earlier ones."""
        earlier = {old: themes.get(new, new) for old, new in self.renamed.items()}
        self.renamed = {**themes, **earlier}

    @contextmanager
    def saving(self, path: Path) -> Iterator[None]:
        """Change the batches of the index that the block writes to `path`.

        Erasure comes first, so that a kill leaves no erased call behind. Renaming comes last, so
        that a failed write leaves the batches with the names that the index still has.
        """
        reviews = _reviews(path)
        reviews.erase(self.erased)
        yield
        reviews.rename_themes(self.renamed)


def read_index(path: Path) -> Saved:
    while True:
        file = open_file(path)
        if file.header.version != FORMAT_VERSION:
            return _migrate(path)
        commit = decode_commit(path, file)
        if is_complete(commit, path, file.header.digest):
            return Saved(commit, file.header.digest)


def write_index(commit: Commit, path: Path, staging: Staging) -> Saved:
    reviews = _reviews(path)
    if not reviews.path.exists():
        return Saved(*write_commit(commit, path, staging))
    # Erasure comes first, so that a kill between the two steps leaves no erased call behind.
    reviews.erase_removed(_finder(commit))
    saved = Saved(*write_commit(commit, path, staging))
    reviews.mark_stored(_finder(saved.commit))
    return saved


def waiting_for_review(path: Path) -> list[Call]:
    """The calls that are in this index's review batches, and not in the index."""
    return _reviews(path).waiting_calls()


def new_writer(*arguments: Any) -> "Writer":
    from qindex.writer import Writer

    return Writer(*arguments)


def cluster_name(path: Path) -> str:
    """The name under which a cluster caches this index's open shards."""
    return f"qindex:{folder_of(path)}"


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
    old = read_format_1(path)
    writer = new_writer(max((shard.calls for shard in old.shards), default=None))
    with step("Converting from format 1"):
        commit = writer.build(old.calls(folder_of(path)), old.settings, merge_spellings=False)
    return Saved(replace(commit, tuning_trials=old.tuning_trials, format_version=1), old.digest)


def _reviews(path: Path) -> "ReviewStore":
    from qindex.review_store import ReviewStore

    return ReviewStore(path)


def _finder(commit: Commit) -> Callable[[list[str]], dict[str, int]]:
    return IndexReader([ref.shard for ref in commit.shards], Executor()).find
