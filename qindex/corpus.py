"""Many calls, held as columns."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from qindex import splits
from qindex.calls import Call, Turn
from qindex.errors import InputError
from qindex.runtime.arrays import F64, I64, U32, U64, Bools, Numbering, Objects
from qindex.runtime.progress import track
from qindex.text.transcripts import Transcripts, TurnsError

_BLOCK = 1 << 20
_Facts = tuple[str, str | None, str | None, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Corpus:
    """A row for each call."""

    ids: list[str]
    labels: list[str | None]
    groups: list[str | None]
    metadata: list[dict[str, Any]]
    transcripts: Transcripts

    @classmethod
    def to_store(cls, calls: Iterable[Call]) -> "Corpus":
        """Stream calls in, refusing repeated ids and whatever an index file could not hold."""
        places: dict[str, str] = {}
        facts: list[_Facts] = []

        def admitted() -> Iterator[Sequence[Turn]]:
            for call in map(checked_call, track(calls, "Reading calls")):
                facts.append(_storable(call))
                place = call.place or f"call {len(facts)}"
                if call.id in places:
                    raise repeated_id(call.id, place, places[call.id])
                places[call.id] = place
                yield call.turns

        try:
            transcripts = Transcripts.from_turns(admitted())
        except TurnsError as error:
            id_, place = places.popitem()
            raise InputError(f"{place}, {id_!r}: {error}") from None
        ids, labels, groups, metadata = (list(map(itemgetter(at), facts)) for at in range(4))
        return cls(ids, labels, groups, metadata, transcripts)

    @classmethod
    def join(cls, *parts: "Corpus") -> "Corpus":
        return cls(
            list(chain.from_iterable(part.ids for part in parts)),
            list(chain.from_iterable(part.labels for part in parts)),
            list(chain.from_iterable(part.groups for part in parts)),
            list(chain.from_iterable(part.metadata for part in parts)),
            Transcripts.join(part.transcripts for part in parts),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: I64) -> "Corpus":
        listed = rows.tolist()
        return Corpus(
            [self.ids[row] for row in listed],
            [self.labels[row] for row in listed],
            [self.groups[row] for row in listed],
            [self.metadata[row] for row in listed],
            self.transcripts.take(rows),
        )

    def without(self, erased: Bools) -> "Corpus":
        """The other calls, just as if the erased ones had never been read.

        Words and speakers are numbered as they are met, so even their order tells what was said.
        """
        kept = self.take(np.flatnonzero(~erased))
        said = kept.transcripts
        lexicon = _renumber_as_met(said.lexicon, said.tokens)
        speakers = _renumber_as_met(said.speakers, said.turn_speakers)
        return replace(kept, transcripts=replace(said, lexicon=lexicon, speakers=speakers))

    def calls(self, rows: Iterable[int]) -> Iterator[Call]:
        """Stored calls, with their words in place of their text."""
        for row in rows:
            turns, metadata = self.transcripts.turns(row), deepcopy(self.metadata[row])
            yield Call(self.ids[row], self.labels[row], turns, metadata, self.groups[row])

    def rows_of(self, ids: Iterable[str]) -> I64:
        ids = list(ids)
        if unknown := [id_ for id_ in ids if id_ not in self.rows]:
            raise unknown_ids(unknown)
        return np.array([self.rows[id_] for id_ in ids], np.int64)

    @cached_property
    def rows(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self)), strict=True))

    @cached_property
    def id_array(self) -> Objects:
        return np.array(self.ids, object)

    @cached_property
    def by_id(self) -> I64:
        return np.array(sorted(range(len(self)), key=self.ids.__getitem__), np.int64)

    @cached_property
    def labelled(self) -> Bools:
        return np.array([label is not None for label in self.labels], np.bool_)

    @cached_property
    def group_hashes(self) -> U64:
        return splits.hash_groups(self.groups)

    @cached_property
    def split_keys(self) -> U64:
        """Calls that share a key are never split between training and testing."""
        numbers: dict[str | None, int] = {None: -1}
        themes = np.array([numbers.setdefault(x, len(numbers) - 1) for x in self.labels], np.int64)
        return splits.split_keys(self.transcripts.digests, self.group_hashes, themes)

    @property
    def split_columns(self) -> splits.SplitColumns:
        return splits.SplitColumns(self.transcripts.digests, self.group_hashes, self.split_keys)

    def draws(self, seed: int) -> F64:
        """A pseudo-random number in [0, 1) for each call. The lowest make a fair sample."""
        draws, order = np.empty(len(self)), self.by_id
        draws[order] = splits.sampling_draws(
            self.transcripts.digests[order], self.split_keys[order], seed
        )
        return draws

    def sample(
        self, count: int, seed: int, among: Bools | None = None, *, distinct: bool = False
    ) -> I64:
        """Rows in a seeded order that does not depend on the order of the input.

        With `distinct`, each text is taken once.
        """
        rows = self.by_id if among is None else self.by_id[among[self.by_id]]
        if distinct:
            rows = rows[splits.distinct_rows(self.transcripts.digests[rows])]
        return rows[np.argsort(self.draws(seed)[rows], kind="stable")[:count]]

    def rows_sharing_key(self, rows: I64) -> list[I64]:
        """For each row, the rows with its split key, itself included."""
        return splits.rows_sharing_key(self.split_keys, rows, self._key_order)

    @cached_property
    def _key_order(self) -> I64:
        return np.argsort(self.split_keys)

    def is_valid(self) -> bool:
        columns = self.labels, self.groups, self.metadata, self.transcripts
        return len(self) > 0 and all(len(column) == len(self) for column in columns)


def repeated_id(id_: str, place: str, earlier: str) -> InputError:
    return InputError(f"{place}: the id {id_!r} is also at {earlier}; give each call its own id")


def unknown_ids(ids: Sequence[str]) -> InputError:
    return InputError(f"the index has no call with {name_ids(ids)}")


def name_ids(ids: Sequence[str]) -> str:
    """Some ids, for a message of one line."""
    others = f" (and {len(ids) - 1:,} more of these ids)" if len(ids) > 1 else ""
    return f"the id {ids[0]!r}{others}"


def _renumber_as_met(names: list[str], codes: U32) -> list[str]:
    """Renumber `codes` in place by their first use, and list the names in that order."""
    met = Numbering[int]()
    unmet = len(names)
    numbers = np.full(len(names), unmet, np.uint32)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK]
        new = block[numbers[block] == unmet]
        numbers[new] = met.of(new.tolist())
        block[:] = numbers[block]
    return [names[code] for code in met]


_FACTS = msgspec.json.Decoder(_Facts)


def checked_call(call: object) -> Call:
    if not isinstance(call, Call):
        raise InputError(f"expected a qindex.Call, not {type(call).__name__}; use qindex.read")
    return call


def _storable(call: Call) -> _Facts:
    """A call's id, label, group and metadata, as they will be after saving and loading."""
    label, group = (None if name == "" else name for name in (call.label, call.group))
    try:
        return _FACTS.decode(msgspec.json.encode((call.id, label, group, dict(call.metadata))))
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{call.place or repr(call.id)}: the id, label and group must be text, "
            f"and the metadata JSON ({error})"
        ) from None
