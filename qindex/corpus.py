"""Calls in memory, as columns: samples, cross-validation folds and neighbours."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from qindex import splits
from qindex.calls import Call, Turn
from qindex.errors import InputError
from qindex.runtime.arrays import F64, I64, U64, Bools, Objects, batches
from qindex.runtime.progress import track
from qindex.semantic.embedder import Embedder
from qindex.text.masking import mask_calls
from qindex.text.transcripts import Transcripts

_BATCH = 512


class Record(msgspec.Struct, array_like=True, gc=False):
    """Everything about a call but its turns."""

    id: str
    label: str | None
    other_labels: tuple[str, ...]
    group: str | None
    metadata: dict[str, Any]
    source: str | None = None

    @classmethod
    def from_call(cls, call: Call) -> "Record":
        """The call's fields as they will be after saving and loading.

        Raises:
            InputError: it is not a call, or a file could not hold it.
        """
        checked_call(call)
        label, group = (None if name == "" else name for name in (call.label, call.group))
        try:
            others = call.other_labels if label is not None else ()
            source = encodable(call.source) or None
            return _decode(_encode((call.id, label, others, group, dict(call.metadata), source)))
        except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(
                f"{call.place or repr(call.id)}: the id, label and group must be text, "
                f"and the metadata JSON ({error})"
            ) from None

    def to_call(self, turns: Sequence[Turn]) -> Call:
        id_, label, others, group, metadata, source = msgspec.structs.astuple(self)
        return Call(id_, label, turns, metadata, group, other_labels=others, source=source or "")


_encode, _decode = msgspec.json.encode, msgspec.json.Decoder(Record).decode


@dataclass(frozen=True, eq=False)
class CallLabels:
    """What the vote needs to know about calls, with a row for each.

    Attributes:
        other_labels: each call's further themes. If left out, no call has any.
        embeddings: only under a system with a sentence encoder.
    """

    ids: list[str]
    labels: list[str | None]
    other_labels: list[tuple[str, ...]] = field(default_factory=list, kw_only=True)
    embeddings: NDArray[np.float16] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not self.other_labels:
            self.other_labels.extend([()] * len(self.ids))

    def __len__(self) -> int:
        return len(self.ids)

    @staticmethod
    def join(*parts: "CallLabels") -> "CallLabels":
        if len(parts) == 1:
            return parts[0]
        embeddings = [part.embeddings for part in parts if part.embeddings is not None]
        return CallLabels(
            list(chain.from_iterable(part.ids for part in parts)),
            list(chain.from_iterable(part.labels for part in parts)),
            other_labels=list(chain.from_iterable(part.other_labels for part in parts)),
            embeddings=np.concatenate(embeddings) if embeddings else None,
        )

    def take(self, rows: I64) -> "CallLabels":
        listed = rows.tolist()
        return CallLabels(
            [self.ids[row] for row in listed],
            [self.labels[row] for row in listed],
            other_labels=[self.other_labels[row] for row in listed],
            embeddings=None if self.embeddings is None else self.embeddings[rows],
        )

    def with_text(
        self, groups: list[str | None], metadata: list[dict[str, Any]], transcripts: Transcripts
    ) -> "Corpus":
        return Corpus(
            self.ids,
            self.labels,
            groups,
            metadata,
            transcripts,
            other_labels=self.other_labels,
            embeddings=self.embeddings,
        )

    @cached_property
    def id_array(self) -> Objects:
        """The ids, followed by an empty string so that the padding row -1 can be looked up."""
        return np.array([*self.ids, ""], object)


@dataclass(frozen=True, eq=False)
class Corpus(CallLabels):
    """Tokenized calls, with a row for each."""

    groups: list[str | None]
    metadata: list[dict[str, Any]]
    transcripts: Transcripts

    @classmethod
    def to_store(
        cls, calls: Iterable[Call], *, mask: bool = True, embedder: Embedder | None = None
    ) -> "Corpus":
        """Mask, tokenize and, given an `embedder`, embed a stream of calls, as an index would.

        Raises:
            InputError: an id is repeated, or an index could not hold a call.
        """
        places: dict[str, str] = {}
        records, parts = list[Record](), [Transcripts.from_turns([])]
        embeddings = [embedder.embed([], parts[0])] if embedder else []
        for batch in batches(track(calls, "Reading calls"), _BATCH):
            for call in batch:
                records.append(Record.from_call(call))
                place = call.place or f"call {len(records)}"
                if call.id in places:
                    raise repeated_id(call.id, place, places[call.id])
                places[call.id] = place
            masked, transcripts = prepare_calls(batch, mask=mask)
            parts.append(transcripts)
            if embedder:
                embeddings.append(embedder.embed(masked, transcripts))
        return cls(
            [record.id for record in records],
            [record.label for record in records],
            [record.group for record in records],
            [record.metadata for record in records],
            Transcripts.join(parts),
            other_labels=[record.other_labels for record in records],
            embeddings=np.concatenate(embeddings) if embedder else None,
        )

    @staticmethod
    def join(*parts: "Corpus") -> "Corpus":  # type: ignore[override]
        return CallLabels.join(*parts).with_text(
            list(chain.from_iterable(part.groups for part in parts)),
            list(chain.from_iterable(part.metadata for part in parts)),
            Transcripts.join(part.transcripts for part in parts),
        )

    def take(self, rows: I64) -> "Corpus":
        listed = rows.tolist()
        groups = [self.groups[row] for row in listed]
        metadata = [self.metadata[row] for row in listed]
        return super().take(rows).with_text(groups, metadata, self.transcripts.take(rows))

    def calls(self, rows: Iterable[int]) -> Iterator[Call]:
        """These rows as `Call` objects. A turn's text is its tokens, not the original text."""
        for row in rows:
            names = self.ids[row], self.labels[row], self.other_labels[row], self.groups[row]
            yield Record(*names, deepcopy(self.metadata[row])).to_call(self.transcripts.turns(row))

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
        """A pseudo-random number in [0, 1) for each call. Sampling takes the lowest."""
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


def prepare_calls(calls: Sequence[Call], *, mask: bool) -> tuple[Sequence[Call], Transcripts]:
    """Mask and tokenize calls. Everything that is stored or queried goes through here."""
    try:
        masked = mask_calls(calls) if mask else calls
        return masked, Transcripts.from_turns(call.turns for call in masked)
    except InputError as error:
        if len(calls) > 1:
            for call in calls:  # find the one at fault
                prepare_calls([call], mask=mask)
        place = f"{calls[0].place}, " if calls[0].place else ""
        raise InputError(f"{place}{calls[0].id!r}: {error}") from None


def encodable(path: str) -> str:
    """The path with undecodable bytes escaped, so that it can be encoded as UTF-8."""
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()


def repeated_id(id_: str, place: str, earlier: str) -> InputError:
    return InputError(f"{place}: the id {id_!r} is also at {earlier}; give each call its own id")


def unknown_ids(ids: Sequence[str]) -> InputError:
    return InputError(f"the index has no call with {name_ids(ids)}")


def name_ids(ids: Sequence[str]) -> str:
    """Name the first id and count the others, for a one-line error message."""
    others = f" (and {len(ids) - 1:,} more of these ids)" if len(ids) > 1 else ""
    return f"the id {ids[0]!r}{others}"


def checked_call(call: object) -> Call:
    if not isinstance(call, Call):
        raise InputError(f"expected a qindex.Call, not {type(call).__name__}; use qindex.read")
    return call
