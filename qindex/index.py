"""The front door: build or load an index, ask it about calls, and change it."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qindex.calls import Call
from qindex.classify.classifier import Queries
from qindex.classify.model import Model
from qindex.corpus import Corpus
from qindex.engine import changes
from qindex.engine.building import build_snapshot
from qindex.engine.filters import Where, check_spared, matching
from qindex.engine.inquiry import BaseInquiry, Inquiry, tokenize
from qindex.engine.options import Options
from qindex.engine.snapshot import Search, Snapshot
from qindex.engine.summary import Summary, summarise
from qindex.quaternions.vectors import as_matrix
from qindex.results import Change, Found, Result
from qindex.runtime.arrays import Bools
from qindex.runtime.threads import using_threads
from qindex.settings import DEFAULT_SYSTEM, Settings, load_settings
from qindex.store.atomic import locked
from qindex.store.files import load_record, save_record
from qindex.store.hdf5 import read_digest
from qindex.store.records import Arrays, assemble, flatten

System = str | PathLike[str] | Settings
Item = TypeVar("Item", str, Call)


class Index:
    """Stored calls, and what was learnt from them. Make one with `build` or `load`.

    Any number of threads may query it, also during a change: a change makes a new `snapshot`
    and swaps it in, or fails and leaves the old one. Nothing reaches a file until `save`.
    """

    def __init__(self, snapshot: Snapshot, digest: int | None = None) -> None:
        self.snapshot = snapshot
        self._digest = digest
        self._changing = threading.Lock()

    def __len__(self) -> int:
        return len(self.snapshot.calls)

    def __contains__(self, id_: object) -> bool:
        return id_ in self.snapshot.calls.rows

    def __repr__(self) -> str:
        return f"<qindex.Index of {len(self):,} calls, {self.settings.system}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reassemble, (dict(flatten(self.snapshot)), self._digest)

    @property
    def model(self) -> Model:
        return self.snapshot.model

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def themes(self) -> list[str]:
        return list(self.model.themes)

    def info(self) -> Summary:
        return summarise(self.snapshot)

    def calls(self, ids: Iterable[str] | None = None) -> Iterator[Call]:
        """Stored calls, all of them by default. Their text is their words, as indexed."""
        calls = self.snapshot.calls
        return calls.calls(range(len(calls)) if ids is None else calls.rows_of(several(ids)))

    def query(
        self,
        calls: Iterable[str | Call] | str | Call,
        *,
        threads: int | None = None,
        **options: Any,
    ) -> list[Result]:
        """The theme and nearest calls of each text or call, in order.

        Keyword args:
            top: how many neighbours to list (5).
            search: "exact", "approx", or "auto" for whichever does less work.
            where: search only the calls that meet these conditions, such as "date>=2026-03-01".
            max_distance: leave out neighbours that are farther.
            k, vote, recall, target_accuracy, review_rate: in place of the index's settings.
        """
        with using_threads(threads):
            return list(self.ask(**options).answer(calls))

    def query_stored(
        self, ids: Iterable[str], *, threads: int | None = None, **options: Any
    ) -> list[Result]:
        """Like `query`, for stored calls. None is its own neighbour."""
        with using_threads(threads):
            return list(self.ask(**options).answer_stored(several(ids)))

    def ask(self, **options: Any) -> BaseInquiry:
        """Fix `query`'s options once, for a stream of calls."""
        return self._inquiry(lambda stored: Options.of(stored, **options))

    def encode(self, calls: Iterable[str | Call] | str | Call) -> Queries:
        """The first half of a query: text to weighted quaternions."""
        return self.snapshot.encode(tokenize(calls))

    def search(
        self,
        queries: Queries | Iterable[str | Call],
        k: int = 10,
        search: Search = "auto",
        *,
        threads: int | None = None,
        recall: float | None = None,
        where: Where | None = None,
        max_distance: float | None = None,
    ) -> Found:
        """The second half: each query's k nearest calls, without a vote."""

        def without_a_vote(stored: Settings) -> Options:
            options = Options.of(
                stored, k=k, search=search, recall=recall, where=where, max_distance=max_distance
            )
            return replace(options, top=options.settings.k, voters=0)

        with using_threads(threads):
            encoded = queries if isinstance(queries, Queries) else self.encode(queries)
            return self._inquiry(without_a_vote).find(encoded)

    def vectors(self, queries: Queries | None = None) -> Any:
        """The stored calls' term weights a(w), or the queries', as a SciPy sparse matrix."""
        searcher = self.snapshot.searcher
        return as_matrix(
            searcher.space.calls if queries is None else queries.vectors, searcher.space.weights
        )

    def sample(self, count: int, seed: int) -> Corpus:
        """Labelled calls: at least the first `count` in the order of `Corpus.sample`."""
        calls = self.snapshot.calls
        return calls.take(calls.sample(count, seed, among=calls.labelled))

    def excluding(self, choice: Callable[[Corpus], Bools]) -> "Index | None":
        """An index to test on, of all but the chosen calls. None if that leaves no label."""
        snapshot = self.snapshot
        held = choice(snapshot.calls)
        if held[snapshot.calls.labelled].all():
            return None
        return Index(changes.remove(snapshot, held)[0]) if held.any() else self

    def add(self, calls: Iterable[Call] | Call, *, replace: bool = False) -> Change:
        """Store more calls. An id that is already stored is refused, unless `replace`."""
        new = Corpus.to_store(several(calls))
        return self._change(lambda old: changes.add(old, new, replace))

    def remove(self, ids: Iterable[str] = (), *, where: Where | None = None) -> Change:
        """Erase these calls and those that meet the conditions, with every trace of them."""

        def erase(old: Snapshot) -> tuple[Snapshot, Change]:
            check_spared(where, lambda condition: bool(matching(old.calls, condition).any()))
            erased = matching(old.calls, where) if where else np.zeros(len(old.calls), np.bool_)
            erased[old.calls.rows_of(several(ids))] = True
            return changes.remove(old, erased)

        return self._change(erase)

    def relabel(
        self,
        labels: Mapping[str, str | None] | None = None,
        *,
        themes: Mapping[str, str] | None = None,
    ) -> Change:
        """Set labels by id, then rename `themes`. Renaming one to another merges the two."""
        return self._change(lambda old: changes.relabel(old, labels or {}, themes or {}))

    def refit(self, system: System | None = None, **settings: Any) -> None:
        """Learn everything again from the stored words, as `build` would."""
        chosen = settings_of(self.settings if system is None else system, settings)
        self._change(lambda old: (build_snapshot(old.calls, chosen), Change()))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the index to one file, all at once or not at all.

        A file that is there is replaced only if it holds what this index last loaded or saved, so
        no other writer's work is lost. To replace any other, say `overwrite`.
        """
        with self._changing:
            self._digest = save_record(
                self.snapshot, Path(path), overwrite=overwrite, replaces=self._digest
            )

    def _inquiry(self, options_for: Callable[[Settings], Options]) -> BaseInquiry:
        snapshot = self.snapshot  # read once, as another thread's refit may swap it
        return Inquiry.of(snapshot, options_for(snapshot.model.settings))

    def _change(self, change: Callable[[Snapshot], tuple[Snapshot, Change]]) -> Change:
        with self._changing:
            self.snapshot, summary = change(self.snapshot)
        return summary


def build(
    calls: Iterable[Call],
    system: System = DEFAULT_SYSTEM,
    *,
    threads: int | None = None,
    **settings: Any,
) -> Index:
    """Index calls under a built-in system or a TOML file. Keyword arguments change settings."""
    chosen = settings_of(system, settings)
    with using_threads(threads):
        return Index(build_snapshot(Corpus.to_store(calls), chosen))


def load(path: str | PathLike[str]) -> Index:
    """Read an index into memory, verifying all of it."""
    return Index(*load_record(Snapshot, Path(path)))


@contextmanager
def editing(path: str | PathLike[str]) -> Iterator[Index]:
    """Load an index and save it when the block ends well. Other writers wait their turn."""
    read_digest(Path(path))  # a mistaken path is refused before a lock is put beside it
    with locked(Path(path)):
        index = load(path)
        loaded = weakref.ref(index.snapshot)  # weak, so that a change can free it
        yield index
        if index.snapshot is not loaded():
            index.save(path)


def settings_of(system: System, changes: Mapping[str, Any]) -> Settings:
    return (system if isinstance(system, Settings) else load_settings(system)).changed(**changes)


def several(items: Iterable[Item] | Item) -> Iterable[Item]:
    """One id or call stands for a list of it."""
    return [items] if isinstance(items, str | Call) else items


def _reassemble(arrays: Arrays, digest: int | None) -> Index:
    return Index(assemble(Snapshot, arrays), digest)
