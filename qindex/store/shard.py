"""A shard: some calls with their text, forward index, postings and sketches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from qindex.calls import Call, Turn
from qindex.corpus import CallLabels, Record
from qindex.errors import IndexFileError
from qindex.quaternions.forward import ForwardIndex
from qindex.quaternions.term_stats import count_members, with_other_labels
from qindex.runtime.arrays import I64, U32, U64, Bools, Objects, group_rows
from qindex.search.approximate import Sketches
from qindex.search.inverted_index import Postings
from qindex.store import schema
from qindex.store.codecs import Codec
from qindex.store.columns import Column, Metadata
from qindex.store.datasets import Datasets, StoredDataset, reporting_damage, under
from qindex.store.hdf5 import IndexFile, open_file
from qindex.store.texts import TextBlocks
from qindex.text.vocabulary import TermStats

Value = TypeVar("Value")


class ShardFile(NamedTuple):
    """A file that holds one shard, and the digest that it must have."""

    path: Path
    digest: int


class _Contents(NamedTuple):
    """`path` and `file` are where the datasets came from, if they were not made in this process."""

    datasets: Datasets
    path: Path | None = None
    file: IndexFile | None = None


class Shard:
    """An immutable set of datasets. Each part is decoded and verified when it is first used.

    Attributes:
        size: the number of rows.
        file: the shard's own file, or None if it is in memory or inside a one-file index.
        live: which rows are not deleted, or None if none is. Deleted rows are never saved.
    """

    def __init__(self, size: int, source: ShardFile | _Contents, live: Bools | None = None) -> None:
        self.size, self.live = size, live
        self.file = source if isinstance(source, ShardFile) else None
        self._source = source

    @classmethod
    def in_memory(cls, size: int, datasets: Datasets) -> "Shard":
        return cls(size, _Contents(datasets))

    @classmethod
    def inside(cls, size: int, path: Path, file: IndexFile, group: str) -> "Shard":
        return cls(size, _Contents(under(group, file.datasets), path, file))

    def __reduce__(self) -> tuple[Any, ...]:
        """A shard with its own file is pickled as a reference to that file."""
        return Shard, (self.size, self.file or _Contents(self.datasets), self.live)

    def __len__(self) -> int:
        return self.size if self.live is None else int(self.live.sum())

    # Changes. Each gives a new shard.

    def with_datasets(self, datasets: Datasets, without: Codec[Any] | None = None) -> "Shard":
        dropped = set(without.paths() if without else ())
        kept = {name: each for name, each in self.datasets.items() if name not in dropped}
        return Shard(self.size, self._contents._replace(datasets={**kept, **datasets}), self.live)

    def deleting(self, deleted: Bools) -> "Shard":
        if not deleted.any():
            return self
        return Shard(self.size, self._source, ~deleted & (True if self.live is None else self.live))

    # Columns

    @cached_property
    def ids(self) -> Objects:
        """Each row's id, then an empty string so that the padding row -1 can be looked up."""
        ids = self.read(schema.IDS, lambda ids: len(ids) == self.size)
        return np.array([*ids, ""], object)

    @cached_property
    def id_order(self) -> I64:
        def is_valid(order: U32) -> bool:
            return len(order) == self.size and bool(order.max() < self.size)

        return self.read(schema.ID_ORDER, is_valid).astype(np.int64)

    @cached_property
    def id_hashes(self) -> U64:
        return self._per_row(schema.ID_HASHES)

    @cached_property
    def digests(self) -> U64:
        return self._per_row(schema.DIGESTS)

    @cached_property
    def sources(self) -> Column:
        return self._column(schema.SOURCES)

    @cached_property
    def word_counts(self) -> U32:
        return self._per_row(schema.WORD_COUNTS)

    @cached_property
    def embeddings(self) -> NDArray[np.float16] | None:
        return self.read(schema.EMBEDDINGS, lambda rows: rows is None or len(rows) == self.size)

    @cached_property
    def labels(self) -> Column:
        return self._column(schema.LABELS)

    @cached_property
    def other_labels(self) -> Column:
        return self._column(schema.OTHER_LABELS)

    @cached_property
    def groups(self) -> Column:
        return self._column(schema.GROUPS)

    @cached_property
    def metadata(self) -> Metadata:
        return self.read(schema.METADATA, lambda metadata: metadata.codes.shape[1] == self.size)

    # Calls

    @property
    def live_rows(self) -> I64:
        return np.arange(self.size) if self.live is None else np.flatnonzero(self.live)

    def find(self, ids: Iterable[str]) -> dict[str, int]:
        """Map each id to its live row. Ids that are not in this shard are left out."""
        return {id_: self._rows[id_] for id_ in ids if id_ in self._rows}

    def call_labels(self, rows: I64) -> CallLabels:
        embeddings = self.embeddings
        return CallLabels(
            self.ids[rows].tolist(),
            self.labels.take(rows),
            other_labels=[tuple(each or ()) for each in self.other_labels.take(rows)],
            embeddings=None if embeddings is None else embeddings[rows],
        )

    def records(self, rows: I64) -> list[Record]:
        named = self.call_labels(rows)
        others = self.groups.take(rows), self.metadata.take(rows), self.sources.take(rows)
        return list(map(Record, named.ids, named.labels, named.other_labels, *others))

    def turns(self, rows: I64) -> Iterator[list[Turn]]:
        with reporting_damage(self._contents.path):
            yield from self.texts.turns(rows, self.verify_text)

    def calls(self, rows: I64) -> list[Call]:
        return list(map(Record.to_call, self.records(rows), self.turns(rows)))

    @cached_property
    def texts(self) -> TextBlocks:
        """The compressed text, not yet verified. Pass `verify_text` to the methods that read it."""
        return self.read(schema.TEXTS, lambda texts: texts.has_rows(self.size))

    def verify_text(self, start: int, stop: int) -> None:
        with reporting_damage(self._contents.path):
            self.datasets[schema.TEXT_DATA].verify(start, stop)

    # What search reads

    @cached_property
    def terms(self) -> list[str]:
        terms: list[str] = self.read(schema.TERMS)
        return terms

    @cached_property
    def unverified_forward(self) -> ForwardIndex:
        """Its entries may be read only after `verify_rows`."""
        return self.read(
            schema.FORWARD, lambda forward: forward.size == self.size and forward.has_valid_layout()
        )

    @cached_property
    def forward(self) -> ForwardIndex:
        self.verify_rows(0, self.size)
        return self.unverified_forward

    @cached_property
    def unverified_postings(self) -> Postings:
        """A term's postings may be read only after `verify_terms`."""
        terms = len(self.terms)
        return self.read(schema.POSTINGS, lambda each: each.has_valid_layout(terms, self.size))

    @cached_property
    def sketches(self) -> Sketches | None:
        """The sketches. Before the shard is committed, they may be None or lack the last rows."""
        return self.read(schema.SKETCHES, lambda each: each is None or len(each) <= self.size)

    def verify_rows(self, start: int, stop: int) -> None:
        forward, entries = self.unverified_forward, self.datasets[schema.FORWARD_ENTRIES]
        if isinstance(entries, StoredDataset):
            with reporting_damage(self._contents.path):
                entries.verify(*forward.offsets[[start, stop]].tolist())
                _require(forward.has_valid_rows(start, stop, len(self.terms)), schema.FORWARD)

    def verify_terms(self, terms: Sequence[int] | None = None) -> None:
        """Verify the postings of these terms, or else of all."""
        postings, datasets = self.unverified_postings, self.datasets
        if terms is None:
            spans, dense = [(0, len(postings.entries))], list(range(len(postings.dense)))
        else:
            spans = [tuple(postings.offsets[term : term + 2].tolist()) for term in terms]
            dense = [row for row in postings.dense_rows[terms].tolist() if row >= 0]
        if isinstance(datasets[schema.POSTING_ENTRIES], StoredDataset):
            with reporting_damage(self._contents.path):
                for span in spans:
                    datasets[schema.POSTING_ENTRIES].verify(*span)
                    _require(postings.has_valid_entries(*span, self.size), schema.POSTINGS)
                for row in dense:
                    lanes = postings.dense.shape[1]
                    datasets[schema.DENSE_POSTINGS].verify(row * lanes, (row + 1) * lanes)

    def term_stats(self, first_row: int = 0) -> TermStats:
        """The statistics of the live rows from `first_row` on, in the shard's term numbering."""
        rows = self.live_rows[self.live_rows >= first_row]
        groups = group_rows(self.labels.codes[rows] + 1)
        names = [None, *self.labels.values]
        members = {name: rows[each] for name, each in zip(names, groups, strict=False) if len(each)}
        stats = count_members(self.forward, self.terms, members)
        several = rows[self.other_labels.codes[rows] >= 0]
        others = zip(several.tolist(), self.other_labels.take(several), strict=True)
        return with_other_labels(stats, self.forward, others)

    # The datasets themselves

    @property
    def datasets(self) -> Datasets:
        return self._contents.datasets

    @property
    def is_mapped(self) -> bool:
        return self._contents.file is not None and self._contents.file.mapping is not None

    def read(self, codec: Codec[Value], is_valid: Callable[[Value], bool] | None = None) -> Value:
        with reporting_damage(self._contents.path):
            value = codec.decode(self.datasets)
            # Kernels check no bounds, so everything that they index by is checked here.
            _require(is_valid is None or is_valid(value), codec)
            return value

    def verify(self) -> None:
        """Verify every checksum, and that all the parts fit together."""
        with reporting_damage(self._contents.path):
            for dataset in self.datasets.values():
                dataset.verified()
        self.verify_terms()
        _ = self.forward, self.sketches, self.id_order, self.id_hashes, self.digests
        self.calls(np.array([0]))

    def release_pages(self) -> None:
        if self._contents.file:
            self._contents.file.release_pages()

    @cached_property
    def _contents(self) -> _Contents:
        if isinstance(self._source, _Contents):
            return self._source
        path, digest = self._source
        file = open_file(path)
        if file.header.digest != digest:
            raise IndexFileError(
                f"{path} is not the shard that its manifest names; restore it or build again"
            )
        return _Contents(file.datasets, path, file)

    @cached_property
    def _rows(self) -> dict[str, int]:
        rows = self.live_rows
        return dict(zip(self.ids[rows].tolist(), rows.tolist(), strict=True))

    def _per_row(self, codec: Codec[NDArray[Any]]) -> NDArray[Any]:
        return self.read(codec, lambda values: len(values) == self.size)

    def _column(self, codec: Codec[Column]) -> Column:
        return self.read(codec, lambda column: len(column.codes) == self.size)


def _require(is_valid: bool, codec: Codec[Any]) -> None:
    if not is_valid:
        raise ValueError(f"/{codec.name} does not fit the rest of its shard")
