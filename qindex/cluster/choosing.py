"""Choose calls in every piece, by id or by conditions, and drop them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from qindex.cluster.pieces import Piece
from qindex.cluster.workers import Workers
from qindex.corpus import Corpus, unknown_ids
from qindex.engine.filters import Where, deciding_rows, matching
from qindex.runtime.arrays import I64, Bools

Choice = Callable[[Corpus], Bools]


class HasCalls(Protocol):
    def calls(self) -> Corpus: ...


def choice_of(where: Where, shards: Sequence[Any], workers: Workers) -> Choice:
    """A filter that reads the same in every shard, whichever columns and values each has.

    `shards` are pieces or loaded shards.
    """
    return partial(_matching, where, Corpus.join(*workers.map(_deciding_calls, shards, where)))


def rows_chosen(pieces: Sequence[Piece], choice: Choice, workers: Workers) -> list[I64]:
    return list(workers.map(_rows_chosen, pieces, choice))


def rows_named(pieces: Sequence[Piece], ids: Collection[str], workers: Workers) -> list[I64]:
    """Each piece's rows that have these ids, all of which must be stored."""
    found = list(workers.map(_rows_named, pieces, ids))
    stored = {id_ for rows in found for id_ in rows}
    if unknown := [id_ for id_ in ids if id_ not in stored]:
        raise unknown_ids(unknown)
    return [np.array(list(rows.values()), np.int64) for rows in found]


def dropping(pieces: Sequence[Piece], rows: Sequence[I64]) -> list[Piece]:
    """The pieces without these rows of each. One that has none left is gone."""
    return [
        piece.edited(partial(_without, dropped), len(dropped)) if len(dropped) else piece
        for piece, dropped in zip(pieces, rows, strict=True)
        if len(dropped) < piece.size
    ]


def _deciding_calls(shard: HasCalls, where: Where) -> Corpus:
    calls = shard.calls()
    return calls.take(deciding_rows(calls, where))


def _matching(where: Where, deciding: Corpus, calls: Corpus) -> Bools:
    # A filter reads no transcript, so those are not joined.
    facts = {
        column: getattr(calls, column) + getattr(deciding, column)
        for column in ("ids", "labels", "groups", "metadata")
    }
    return matching(replace(calls, **facts), where)[: len(calls)]


def _rows_chosen(piece: Piece, choice: Choice) -> I64:
    return np.flatnonzero(choice(piece.calls()))


def _rows_named(piece: Piece, ids: Collection[str]) -> dict[str, int]:
    rows = piece.calls().rows
    return {id_: rows[id_] for id_ in ids if id_ in rows}


def _without(rows: I64, calls: Corpus) -> Corpus:
    return calls.without(np.isin(np.arange(len(calls)), rows))
