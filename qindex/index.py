"""The `Index` class: query an index, change it and save it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from qindex.calls import Call
from qindex.classify.classifier import Queries
from qindex.classify.model import Model
from qindex.corpus import Corpus
from qindex.distributed.executor import Executor, Tag
from qindex.errors import IndexFileError, UsageError
from qindex.filters.conditions import Where, check_no_missing_values
from qindex.inputs import Calls, NewCalls, as_calls, as_ids, as_new_calls
from qindex.options import QueryKeywords, QueryOptions, Search
from qindex.persistence import (
    ReviewChanges,
    Saved,
    check_replaceable,
    cluster_name,
    new_writer,
    read_index,
    waiting_for_review,
    write_index,
)
from qindex.query import IndexSearcher, PreparedQuery, find
from qindex.results import Change, Found, Result
from qindex.runtime.arrays import Bools
from qindex.runtime.threads import using_threads
from qindex.settings import Settings, System, settings_of
from qindex.splits import SplitColumns
from qindex.store.atomic import locked
from qindex.store.commit import Commit
from qindex.store.folder import folder_of, writing
from qindex.store.hdf5 import read_header
from qindex.summary import Summary, summarise

if TYPE_CHECKING:
    from qindex.writer import Writer


class Index:
    """Stored calls, and the model fitted on them. Make one with `build`, `build_sharded` or `load`.

    Any number of threads may query it, also during a change. A change either succeeds in full, or
    fails and leaves the index as it was. A change to a sharded index is saved before it returns. A
    change to a one-file index stays in memory until `save`.

    Attributes:
        path: the file of a sharded index, or else None.
    """

    def __init__(
        self,
        commit: Commit,
        digest: int | None = None,
        path: Path | None = None,
        executor: Executor | None = None,
        *,
        loaded_from: Path | None = None,
    ) -> None:
        self.path = path and path.absolute()
        self._file = self.path or (loaded_from and loaded_from.absolute())
        self.review_changes = ReviewChanges()
        self._state, self._executor = Saved(commit, digest), executor or Executor()
        self._searcher: IndexSearcher | None = None
        self._changing, self._swapping = threading.Lock(), threading.RLock()

    def __len__(self) -> int:
        return len(self.commit)

    def __contains__(self, id_: object) -> bool:
        return isinstance(id_, str) and bool(self.searcher().reader.find([id_]))

    def __repr__(self) -> str:
        shards = f", in {len(self.commit.shards):,} shards" if self.path else ""
        return f"<qindex.Index of {len(self):,} calls, {self.settings.system}{shards}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (*self._state, self.path)

    @property
    def commit(self) -> Commit:
        """The current commit: an immutable snapshot of the model and the shards."""
        return self._state.commit

    @property
    def model(self) -> Model:
        """The settings, the term weights and the theme scorer."""
        return self.commit.model

    @property
    def settings(self) -> Settings:
        """The settings that the index was fitted with."""
        return self.model.settings

    @property
    def themes(self) -> list[str]:
        """The distinct labels, sorted."""
        return list(self.model.themes)

    def info(self) -> Summary:
        """Verify the whole index, and describe it.

        Raises:
            IndexFileError: a file is damaged.
        """
        searcher = self.searcher()
        return summarise(searcher.commit, searcher.reader)

    def calls(self, ids: Iterable[str] | str | None = None) -> Iterator[Call]:
        """The stored calls with these ids, or else all of them. Their text is the masked text.

        Raises:
            InputError: an id is not stored.
        """
        reader = self.searcher().reader
        return reader.calls(reader.live_rows if ids is None else reader.rows_of(as_ids(ids)))

    def query(
        self,
        calls: Calls,
        *,
        top: int = 5,
        search: Search = "auto",
        where: Where | None = None,
        max_distance: float | None = None,
        explain: bool = False,
        spans: bool = False,
        partial: bool = False,
        k: int | None = None,
        vote: str | None = None,
        recall: float | None = None,
        target_accuracy: float | None = None,
        review_rate: float | None = None,
        threads: int | None = None,
    ) -> list[Result]:
        """Give the theme and the nearest stored calls of each text or call.

        Args:
            calls: texts or `Call` objects, one of them alone, or a data frame.
            top: how many neighbours to list.
            search: "exact", "approx", or "auto" for whichever does less work.
            where: search only the calls that meet these conditions, such as "date>=2026-03-01".
            max_distance: leave out neighbours that are farther. Distances run from 0 to π.
            explain: add the words behind each theme, and quote the neighbours.
            spans: add every theme of each call, with the turns and times where it is discussed.
            partial: the calls are still in progress. The first such query fits a model on the
                openings of the stored calls, which can take longer than building the index did.
            k, vote, recall, target_accuracy, review_rate: override the index's settings.
            threads: how many threads to use. All cores by default.

        Returns:
            One result for each call, in order.

        Raises:
            InputError: an item is neither text nor a call.
            UsageError: an option or a condition is not valid.
        """
        with using_threads(threads):
            prepared = self.ask(
                top=top,
                search=search,
                where=where,
                max_distance=max_distance,
                explain=explain,
                spans=spans,
                partial=partial,
                k=k,
                vote=vote,
                recall=recall,
                target_accuracy=target_accuracy,
                review_rate=review_rate,
            )
            return list(prepared.answer(calls))

    def query_stored(
        self,
        ids: Iterable[str] | str,
        *,
        threads: int | None = None,
        **options: Unpack[QueryKeywords],
    ) -> list[Result]:
        """Like `query`, for stored calls. Each call is excluded from its own results."""
        with using_threads(threads):
            return list(self.ask(**options).answer_stored(as_ids(ids)))

    def ask(self, **options: Unpack[QueryKeywords]) -> PreparedQuery:
        """Prepare a query with these options of `query`, to answer a stream of calls."""
        return PreparedQuery(self.searcher(), QueryOptions(**options))

    def encode(self, calls: Calls) -> Queries:
        """Turn texts or calls into weighted quaternions, for `search`."""
        return self.searcher().encode(list(as_calls(calls)))

    def search(
        self,
        queries: Queries | Calls,
        k: int = 10,
        search: Search = "auto",
        *,
        threads: int | None = None,
        recall: float | None = None,
        where: Where | None = None,
        max_distance: float | None = None,
    ) -> Found:
        """Find the k nearest calls of each query, without a vote.

        `queries` is what `encode` returns or takes. The other arguments are as in `query`.
        """
        if k < 1:
            raise UsageError(f"k must be 1 or more, not {k}")
        options = QueryOptions(
            top=k, search=search, recall=recall, where=where, max_distance=max_distance
        )
        with using_threads(threads):
            encoded = queries if isinstance(queries, Queries) else self.encode(queries)
            return find(self.searcher(), encoded, options)

    def vectors(self, queries: Queries | None = None) -> Any:
        """The term weights of the stored calls, or of these queries, as a SciPy sparse matrix."""
        searcher = self.searcher()
        vectors = searcher.all_vectors() if queries is None else queries.vectors
        return vectors.to_matrix(searcher.model.vocabulary.weights)

    def add(self, calls: NewCalls, *, replace: bool = False, new_themes: bool = False) -> Change:
        """Store more calls.

        Args:
            calls: `Call` objects, one of them alone, or a data frame.
            replace: erase the stored calls that have the same ids.
            new_themes: accept a new theme even if it resembles a known one or looks like a note.

        Raises:
            InputError: a call cannot be stored, or its id already is.
        """
        new = as_new_calls(calls)
        return self._change(
            lambda writer, old: writer.add(old, new, replace=replace, new_themes=new_themes)
        )

    def remove(self, ids: Iterable[str] | str = (), *, where: Where | None = None) -> Change:
        """Erase the calls with these ids, and those that meet the conditions.

        That includes calls that are only in the workbench's review batches.

        Raises:
            InputError: an id is not stored, or no call would be left.
            UsageError: a condition is not valid, or its value is None, blank or NaN.
        """
        named = as_ids(ids)
        check_no_missing_values(where or ())

        def erase(writer: "Writer", old: Commit) -> tuple[Commit, Change]:
            waiting = waiting_for_review(self._file) if self._file else []
            waiting = [call for call in waiting if call.id not in self.review_changes.erased]
            new, waiting_ids = writer.remove(old, named, where, waiting)
            self.review_changes.erased.update(waiting_ids)
            return new, Change(removed=len(old) - len(new) + len(waiting_ids))

        return self._change(erase)

    def relabel(
        self,
        labels: Mapping[str, str | Sequence[str] | None] | None = None,
        *,
        themes: Mapping[str, str] | None = None,
        new_themes: bool = False,
    ) -> Change:
        """Set the labels of some calls, and then rename themes.

        A theme is renamed in the workbench's review batches too.

        Args:
            labels: for each id, its label, a list of labels, or None to take its labels away.
            themes: the new name of each theme to rename. Renaming one to another merges the two.
            new_themes: as in `add`.

        Raises:
            InputError: an id or a theme is not stored.
        """
        given, renamed = labels or {}, themes or {}

        def set_labels(writer: "Writer", old: Commit) -> tuple[Commit, Change]:
            outcome = writer.relabel(old, given, renamed, new_themes=new_themes)
            self.review_changes.rename(renamed)
            return outcome

        return self._change(set_labels)

    def refit(self, system: System | None = None, **settings: Any) -> None:
        """Fit everything again from the stored text, as `build` would. Small shards are merged.

        Args:
            system: the settings to start from. By default, the index's own.
            **settings: fields of `Settings` to change.
        """

        def fit_again(writer: "Writer", old: Commit) -> tuple[Commit, Change]:
            start = old.model.settings
            if system is not None:
                start = settings_of(
                    system, {} if isinstance(system, Settings) else {"mask": start.mask}
                )
            return writer.refit(old, start.changed(**settings)), Change()

        self._change(fit_again)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the index, atomically. A sharded index is copied with its shards.

        Args:
            overwrite: replace whatever is at `path`. Without it, a file is replaced only if it
                holds what this index last loaded or saved, so that no other writer's work is lost.

        Raises:
            IndexFileError: the file cannot be written. It is then left as it was.
        """
        path = Path(path)
        if self.path and folder_of(path) == folder_of(self.path):
            return  # every change is saved already
        with self._changing, locked(path):
            commit, digest = self._state
            if not overwrite:
                check_replaceable(path, digest)
            if any(ref.shard.live is not None for ref in commit.shards):
                commit = new_writer(commit.shard_calls).purged(commit)
            is_sharded = commit.shard_calls is not None
            with self.review_changes.saving(path), writing(path, is_sharded) as staging:
                commit, digest = write_index(commit, path, staging)
            if not self.path:
                self._file, self.review_changes = path.absolute(), ReviewChanges()
                with self._swapping:
                    self._state = Saved(
                        replace(self.commit, format_version=commit.format_version), digest
                    )

    # Internal: used by other qindex modules

    def searcher(self) -> IndexSearcher:
        """A searcher for the current commit. The first call opens the shards."""
        if searcher := self._searcher:
            return searcher
        with self._swapping:
            while self._searcher is None:
                commit, digest = self._state
                tag = Tag(cluster_name(self.path), digest) if self.path and digest else None
                try:
                    self._searcher = IndexSearcher(commit, self._executor, tag)
                except IndexFileError:
                    # Readers take no lock, so a writer may have replaced the shards meanwhile.
                    if not self.path or read_header(self.path).digest == digest:
                        raise
                    self._state = read_index(self.path)
            return self._searcher

    def sample(self, count: int, seed: int) -> Corpus:
        """A seeded sample of up to `count` labelled calls, independent of order and sharding."""
        reader = self.searcher().reader
        return reader.corpus(reader.sample_rows(count, seed))

    def excluding(self, choose: Callable[[SplitColumns], Bools]) -> "Index | None":
        """An index fitted without the rows that `choose` flags, for hold-out evaluation.

        Returns None if no labelled call would be left.
        """
        searcher = self.searcher()
        reader, excluded = searcher.reader, choose(searcher.reader.split_columns)
        if not np.any(reader.themes()[1][reader.live_rows] >= 0, where=~excluded[reader.live_rows]):
            return None
        if not excluded.any():
            return self
        writer = new_writer(searcher.commit.shard_calls, self._executor)
        return Index(writer.without(searcher.commit, excluded), executor=self._executor)

    def _change(self, change: Callable[["Writer", Commit], tuple[Commit, Change]]) -> Change:
        with self._changing:
            if self.path is None:
                old, digest = self._state
                new, outcome = change(new_writer(old.shard_calls), old)
            else:
                with writing(self.path, sharded=True) as staging:
                    old, digest = read_index(self.path)  # another writer may have changed it
                    writer = new_writer(old.shard_calls, self._executor, staging.write)
                    new, outcome = change(writer, old)
                    review_changes, self.review_changes = self.review_changes, ReviewChanges()
                    with review_changes.saving(self.path):
                        if new is not old:
                            new, digest = write_index(new, self.path, staging)
                            self._executor.forget(cluster_name(self.path))
            if new is not self.commit:
                with self._swapping:
                    self._state, self._searcher = Saved(new, digest), None
        return outcome
