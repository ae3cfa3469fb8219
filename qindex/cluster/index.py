"""An `Index` whose calls lie in many files."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from qindex.calls import Call
from qindex.classify.classifier import Queries
from qindex.classify.model import Model
from qindex.cluster import learning
from qindex.cluster.census import labelled_sample, take_census
from qindex.cluster.choosing import Choice, dropping, rows_chosen
from qindex.cluster.drafting import draft
from qindex.cluster.edition import Edition, read_edition, write_edition
from qindex.cluster.folder import Staging, folder_of, staging
from qindex.cluster.inquiry import Loaded, ShardedInquiry, neighbourhood
from qindex.cluster.pieces import Piece
from qindex.cluster.shards import load_shard
from qindex.cluster.workers import Tag, Workers
from qindex.corpus import Corpus
from qindex.engine.filters import Where
from qindex.engine.inquiry import tokenize
from qindex.engine.options import Options
from qindex.engine.snapshot import effort_for
from qindex.engine.summary import Summary, describe
from qindex.errors import IndexFileError, UsageError
from qindex.index import Index, System, settings_of, several
from qindex.results import Change
from qindex.runtime.progress import step
from qindex.settings import Settings
from qindex.store.hdf5 import read_digest

SHARD_CALLS = 100_000

Outcome = TypeVar("Outcome")


class ShardedIndex(Index):
    """Make one with `build_sharded` or `load`.

    Its shards are loaded by the first query, and then stay in memory. It never holds a change
    that is not on disk: each is made to the newest manifest, and saved before it returns.
    """

    def __init__(self, path: Path, edition: Edition, workers: Workers) -> None:
        self.path, self._edition, self._workers = path.absolute(), edition, workers
        self._loaded: Loaded | None = None
        self._swapping = threading.RLock()

    def __len__(self) -> int:
        return len(self._edition)

    def __contains__(self, id_: object) -> bool:
        return isinstance(id_, str) and len(self._load().find([id_])) > 0

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, in {len(self._edition.pieces):,} shards>"

    @property
    def snapshot(self) -> NoReturn:  # type: ignore[override]
        """Whatever needs all the calls in one place asks for this first, and so stops here."""
        raise UsageError(f"{self.path} is sharded, and this works only on an index in one file")

    @property
    def model(self) -> Model:
        return self._edition.model

    def info(self) -> Summary:
        """Reads and verifies every shard, and keeps none."""
        return self._reading(partial(_summarise, workers=self._workers))

    def calls(self, ids: Iterable[str] | None = None) -> Iterator[Call]:
        if ids is not None:
            return iter(self._load().calls(list(several(ids))))
        corpora = map(Piece.calls, self._edition.pieces)
        return (call for corpus in corpora for call in corpus.calls(range(len(corpus))))

    def encode(self, calls: Iterable[str | Call] | str | Call) -> Queries:
        return neighbourhood(self._edition.model).encode(tokenize(calls))

    def add(self, calls: Iterable[Call] | Call, *, replace: bool = False) -> Change:
        """Store more calls, in new shards."""

        def grow(old: Edition, staged: Staging) -> tuple[Edition, Change]:
            drafts = draft(several(calls), SHARD_CALLS, 1, staged, self._workers)
            return learning.add(old, drafts, replace, self._workers)

        return self._commit(grow)

    def remove(self, ids: Iterable[str] = (), *, where: Where | None = None) -> Change:
        """Erase calls, rewriting only the shards that held them."""
        named = list(several(ids))
        return self._commit(lambda old, _: learning.remove(old, named, where, self._workers))

    def relabel(
        self,
        labels: Mapping[str, str | None] | None = None,
        *,
        themes: Mapping[str, str] | None = None,
    ) -> Change:
        return self._commit(
            lambda old, _: learning.relabel(old, labels or {}, themes or {}, self._workers)
        )

    def refit(self, system: System | None = None, **settings: Any) -> None:
        def learn_again(old: Edition, _: Staging) -> tuple[Edition, Change]:
            chosen = settings_of(old.model.settings if system is None else system, settings)
            return learning.refit(old, chosen, self._workers)

        self._commit(learn_again)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Every change is saved already, and a sharded index cannot be saved elsewhere."""
        if folder_of(Path(path)) != folder_of(self.path):
            raise UsageError(f"to copy a sharded index, copy {self.path} and its .shards folder")

    def sample(self, count: int, seed: int) -> Corpus:
        return self._reading(lambda old: labelled_sample(old.pieces, count, seed, self._workers))

    def excluding(self, choice: Choice) -> Index | None:
        def view(old: Edition) -> Index | None:
            pieces = dropping(old.pieces, rows_chosen(old.pieces, choice, self._workers))
            if pieces == old.pieces:
                return self if old.model.themes else None
            rest = learning.relearn(old, pieces, self._workers) if pieces else None
            if rest is None or not rest.model.themes:
                return None
            return ShardedIndex(self.path, rest, self._workers)

        return self._reading(view)

    def _inquiry(self, options_for: Callable[[Settings], Options]) -> ShardedInquiry:
        loaded = self._load()
        return ShardedInquiry.of(loaded, options_for(loaded.edition.model.settings))

    def _load(self) -> Loaded:
        def load(edition: Edition) -> Loaded:
            tag = None if edition.digest is None else Tag(kept_name(self.path), edition.digest)
            with step("Loading shards"):
                model = self._workers.share(edition.model)
                shards = self._workers.keep(load_shard, edition.pieces, model, tag=tag)
            return Loaded(edition, shards, self._workers)

        with self._swapping:
            if self._loaded is None:
                self._loaded = self._reading(load)
            return self._loaded

    def _reading(self, read: Callable[[Edition], Outcome]) -> Outcome:
        """Readers take no lock, so one whose shards a writer has replaced begins again."""
        while True:
            edition = self._edition
            try:
                return read(edition)
            except IndexFileError:
                if edition.digest in (None, read_digest(self.path)):
                    raise
                self._swap(read_edition(self.path))

    def _commit(self, change: Callable[[Edition, Staging], tuple[Edition, Change]]) -> Change:
        with staging(self.path) as staged:
            old = read_edition(self.path)
            new, summary = change(old, staged)
            if new is not old:
                new = write_edition(new, self.path, staged, self._workers)
                self._workers.forget(kept_name(self.path))
            self._swap(new)
        return summary

    def _swap(self, edition: Edition) -> None:
        with self._swapping:
            if edition.digest != self._edition.digest:
                self._edition, self._loaded = edition, None


def kept_name(path: Path) -> str:
    """What an index's loaded shards are called on a cluster."""
    return f"qindex:{folder_of(path)}"


def _summarise(edition: Edition, workers: Workers) -> Summary:
    settings = edition.model.settings
    census = take_census(edition.pieces, settings, workers)
    efforts = (
        effort_for(piece.calibration, settings.k, "auto", settings.recall)
        for piece in edition.pieces
        if piece.calibration
    )
    summary = describe(
        census.usage,
        census.model(settings),
        edition.confidence,
        edition.upkeep,
        tokens=census.words,
        quaternions=census.quaternions,
        approximates=any(efforts),
    )
    return replace(summary, shards=len(edition.pieces))
