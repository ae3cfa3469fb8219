"""Read several shards as one table, with row numbers that continue from shard to shard."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from qindex import splits
from qindex.calls import Call
from qindex.classify.model import number_themes
from qindex.classify.sampling import TRAINING_SEED, training_rows
from qindex.corpus import CallLabels, Corpus, Record, unknown_ids
from qindex.distributed.executor import Executor, Remote
from qindex.filters.conditions import Where, column_facts, matching, parse, resolve
from qindex.quaternions.term_stats import add_term_stats
from qindex.runtime.arrays import F64, I64, U64, Bools, offsets_of
from qindex.runtime.progress import track
from qindex.store.columns import Column
from qindex.store.shard import Shard
from qindex.text.transcripts import Transcripts
from qindex.text.vocabulary import TermStats

Value = TypeVar("Value")
RowArray = Literal["id_hashes", "digests", "word_counts"]

_CALLS_AT_ONCE = 4096


class IndexReader:
    """A view of all the shards. Each method runs its per-shard work through the executor.

    Args:
        handles: references to the same shards, if the executor already holds them open.

    Attributes:
        offsets: shard s has the rows offsets[s]:offsets[s + 1], deleted ones included.
    """

    def __init__(
        self,
        shards: list[Shard],
        executor: Executor,
        handles: Sequence[Remote[Any]] | None = None,
    ) -> None:
        self.shards, self.executor = shards, executor
        self.offsets = offsets_of([shard.size for shard in shards])
        self._handles: Sequence[Any] = shards if handles is None else handles

    def __len__(self) -> int:
        return sum(map(len, self.shards))

    def map(
        self, work: Callable[..., Value], *own: Sequence[Any], shared: tuple[Any, ...] = ()
    ) -> Iterator[Value]:
        """Call `work` on each shard, and yield the results in shard order.

        Each sequence in `own` has one item per shard. Shard i is called as `work(shard, own[0][i],
        own[1][i], ..., *shared)`.
        """
        tasks = zip(self._handles, *own, strict=True)
        return self.executor.starmap(work, ((*task, *shared) for task in tasks))

    def on_first(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Call `work(shard, *arguments)` on the first shard only."""
        return self.executor.run(work, self._handles[0], *arguments)

    def map_rows(self, work: Callable[[Any, I64], Value], rows: I64) -> Iterator[Value]:
        """Call `work(shard, local_rows)` on each shard that holds any of these ascending rows.

        If `rows` is empty, it runs once on the first shard, so there is always a result.
        """
        if len(self.shards) == 1 or not len(rows):
            return iter([self.on_first(work, rows)])
        parts = np.split(rows, np.searchsorted(rows, self.offsets[1:-1]))
        tasks = zip(self._handles, parts, self.offsets, strict=False)
        return self.executor.starmap(
            work, [(handle, part - first) for handle, part, first in tasks if len(part)]
        )

    # Finding calls

    def find(self, ids: Sequence[str]) -> dict[str, int]:
        """Map each id to its row. Ids that are not stored are left out."""
        if not ids:
            return {}
        found = zip(self.map(Shard.find, shared=(ids,)), self.offsets.tolist(), strict=False)
        return {id_: first + row for rows, first in found for id_, row in rows.items()}

    def rows_of(self, ids: Iterable[str]) -> I64:
        """The row of each id, in order. Raises InputError if an id is not stored."""
        ids = list(ids)
        rows = self.find(ids)
        if unknown := [id_ for id_ in ids if id_ not in rows]:
            raise unknown_ids(unknown)
        return np.array([rows[id_] for id_ in ids], np.int64)

    def matching(self, where: Where) -> Bools:
        """Which rows meet every condition."""
        conditions = parse(where)
        tests = resolve(conditions, list(self.map(column_facts, shared=(conditions,))))
        return np.concatenate(list(self.map(matching, shared=(tests,))))

    def deleting(self, deleted: Bools) -> list[Shard]:
        """The shards, with these rows marked as deleted."""
        return list(map(Shard.deleting, self.shards, np.split(deleted, self.offsets[1:-1])))

    # Reading calls

    @cached_property
    def live_rows(self) -> I64:
        parts = zip(self.shards, self.offsets, strict=False)
        return np.concatenate([first + shard.live_rows for shard, first in parts])

    def calls(self, rows: I64) -> Iterator[Call]:
        """The calls in these rows, in the order given."""
        for start in range(0, len(rows), _CALLS_AT_ONCE):
            distinct, positions = np.unique_inverse(rows[start : start + _CALLS_AT_ONCE])
            calls = list(chain.from_iterable(self.map_rows(Shard.calls, distinct)))
            yield from (calls[position] for position in positions.tolist())

    def records(self, rows: I64) -> list[Record]:
        """Like `calls`, without the text."""
        distinct, positions = np.unique_inverse(rows)
        records = list(chain.from_iterable(self.map_rows(Shard.records, distinct)))
        return [records[position] for position in positions.tolist()]

    def call_labels(self, rows: I64) -> CallLabels:
        distinct, positions = np.unique_inverse(rows)
        return CallLabels.join(*self.map_rows(Shard.call_labels, distinct)).take(positions)

    def corpus(self, rows: I64) -> Corpus:
        """These calls in memory, tokenized, in the order given."""
        distinct, positions = np.unique_inverse(rows)
        parts = list(self.map_rows(_corpus, distinct))
        corpus = parts[0] if len(parts) == 1 else Corpus.join(*parts)
        return corpus if np.array_equal(rows, distinct) else corpus.take(positions)

    def per_row(self, name: RowArray) -> NDArray[Any]:
        """The named per-row array, concatenated over all the shards."""
        return np.concatenate([np.zeros(0, np.uint64), *self.map(_array, shared=(name,))])

    def term_stats(self, first_row: int = 0) -> TermStats:
        firsts = (first_row - self.offsets[:-1]).tolist()
        counted = self.map(Shard.term_stats, firsts)
        return add_term_stats(track(counted, "Counting words", len(self.shards)))

    # Sampling. No sample depends on the order of the calls, or on how they are sharded.

    def themes(self) -> tuple[list[str], I64]:
        """The sorted theme names, and each row's index into them (-1 for an unlabelled row)."""
        columns = list(self.map(_labels))
        names = sorted({name for column in columns for name in column.values})
        numbers = [column.map(number_themes(column.values, names), -1) for column in columns]
        return names, np.concatenate(numbers)

    @cached_property
    def split_columns(self) -> splits.SplitColumns:
        digests, groups = self.per_row("digests"), np.concatenate(list(self.map(group_hashes)))
        keys, live = digests.copy(), self.live_rows
        keys[live] = splits.split_keys(digests[live], groups[live], self.themes()[1][live])
        return splits.SplitColumns(digests, groups, keys)

    def sample_rows(self, count: int, seed: int, *, labelled: bool = True) -> I64:
        """A seeded sample of up to `count` rows: labelled ones, or unlabelled if not `labelled`."""
        rows, draws = self._draws(seed)
        wanted: Bools = (self.themes()[1][rows] >= 0) == labelled
        return rows[wanted][np.argsort(draws[wanted], kind="stable")[:count]]

    def training_rows(self) -> I64:
        """The labelled rows that scorers and confidence are fitted on, in ascending order."""
        rows, draws = self._draws(TRAINING_SEED)
        words = self.per_row("word_counts")[rows].astype(np.int64)
        return np.sort(rows[training_rows(self.themes()[1][rows], words, draws)])

    def _draws(self, seed: int) -> tuple[I64, F64]:
        """The live rows in a canonical order, and a seeded random number for each."""
        rows = self.live_rows[np.argsort(self.per_row("id_hashes")[self.live_rows])]
        digests, _, keys = self.split_columns
        return rows, splits.sampling_draws(digests[rows], keys[rows], seed)


def group_hashes(shard: Shard) -> U64:
    return shard.groups.map(splits.hash_groups(shard.groups.values), 0)


def _labels(shard: Shard) -> Column:
    return shard.labels


def _array(shard: Shard, name: RowArray) -> NDArray[Any]:
    array: NDArray[Any] = getattr(shard, name)
    return array


def _corpus(shard: Shard, rows: I64) -> Corpus:
    transcripts = Transcripts.from_turns(shard.turns(rows))
    shard.release_pages()
    groups, metadata = shard.groups.take(rows), shard.metadata.take(rows)
    return shard.call_labels(rows).with_text(groups, metadata, transcripts)
