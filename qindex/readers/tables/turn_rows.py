"""Tables with a row for each turn: gather each call's rows while the table streams by."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

from qindex.calls import Turn
from qindex.readers.cells import as_metadata, as_name, is_blank
from qindex.readers.columns import Columns, folded
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.limits import MAX_CALL_TURNS, check_call_length
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.transcripts.content import as_text, is_structured, turns_of
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.readers.transcripts.turns import in_time_order, is_speaker_name, speaker_name

# A call is held back until this many later ones have begun, in case more of its rows follow.
HELD_CALLS = 1000
_LIKE_AN_ID = re.compile(
    "call(?!e[re])|appel(?!ant)|ticket|case|conv|contact|interaction|ref|record"
)


@dataclass(slots=True)
class _OpenCall:
    where: str
    turns: list[Turn] = field(default_factory=list)
    starts: list[Any] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # its label and group
    facts: dict[str, Any] = field(default_factory=dict)
    varying: set[str] = field(default_factory=set)
    turn_facts: dict[str, Any] = field(default_factory=dict)  # its first row's order and speaker
    rows: int = 0
    characters: int = 0
    is_bad: bool = False


class TurnRows:
    """Takes batches of turns, and gives the calls that they complete, in order of first row.

    A table whose calls each lie together streams. Once two calls are seen to interleave, the
    table is known to be in some other order, and all its calls are held to the end.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        # A pipe's writer may be awaiting an answer.
        self._held = 1 if source.is_pipe else HELD_CALLS
        self._open: dict[str | None, _OpenCall] = {}
        self._closed: set[str | None] = set()
        self._latest: str | None = None
        self._is_interleaved = False
        self._most_rows = 0

    def add(self, batch: Batch) -> Iterator[Draft]:
        start = 0
        for cell, run in groupby(batch.column("id")):
            rows = slice(start, start := start + len(list(run)))
            try:
                call_id = as_name(cell, "id")
                if call_id is None and "id" in batch.layout.roles:
                    raise ContentError("is a turn with no id; give every row its call's id")
            except ContentError as fault:
                for row in range(rows.start, rows.stop):
                    self._source.reject(fault, batch.where(row))
                continue
            call = self._call(call_id, batch.where(rows.start))
            try:
                if not call.is_bad:
                    _add_facts(call, batch, rows)
                    _add_turns(call, batch, rows, self._source.context.columns)
            except ContentError as fault:
                self._source.reject(fault, batch.where(rows.start))
                call.is_bad = True
            self._most_rows = max(self._most_rows, call.rows)
            while len(self._open) > self._held and not self._is_interleaved:
                yield from self._close(next(iter(self._open)))

    def finish(self) -> Iterator[Draft]:
        for call_id in list(self._open):
            yield from self._close(call_id)
        if None in self._closed:
            self._source.note(
                "has no id column, so its rows are read as the turns of one call; "
                "if they are not, add --column id=NAME"
            )
        elif self._most_rows == 1 and len(self._closed) > 1:
            self._source.note(
                "no two rows share an id, so each is read as a call; "
                "if they are the turns of one call, add --column id="
            )

    def _call(self, call_id: str | None, where: str) -> _OpenCall:
        if call_id in self._closed:
            raise ContentError(
                f"is a turn of call {call_id!r}, far from its other turns; sort the table by id",
                where,
            )
        if call_id not in self._open:
            self._open[call_id] = _OpenCall("" if call_id is None else where)
        elif call_id != self._latest:
            self._is_interleaved = True
        self._latest = call_id
        call = self._open[call_id]
        if len(call.turns) > MAX_CALL_TURNS:
            raise ContentError(
                f"starts a call of more than the limit of {MAX_CALL_TURNS:,} turns; "
                "check --column id=NAME",
                call.where,
            )
        return call

    def _refuse_if_an_id(self, column: str) -> None:
        if "id" not in self._source.context.columns.chosen and _LIKE_AN_ID.match(folded(column)):
            raise ContentError(
                f"has no id column, though {column!r} may be one; say --column id={column!r}, "
                "or --column id= if the rows are the turns of one call"
            )

    def _close(self, call_id: str | None) -> Iterator[Draft]:
        call = self._open.pop(call_id)
        self._closed.add(call_id)
        if call.is_bad:
            return
        for name in sorted(call.varying):
            if call_id is None:
                self._refuse_if_an_id(name)
            self._source.note(f"column {name!r} changes from turn to turn, and is not kept")
        facts = [fact for fact in call.facts.items() if fact[0] not in call.varying]
        # Where no two rows share an id they are calls, and a "start" or a "role" is a fact of each.
        is_whole = self._most_rows == 1 and len(self._open) + len(self._closed) > 1
        facts += call.turn_facts.items() if is_whole else ()
        try:
            draft = Draft(
                turns=_turns(call, is_whole),
                where=call.where,
                id=call_id,
                label=call.names.get("label"),
                group=call.names.get("group"),
                metadata=as_metadata(facts),
            )
        except ContentError as fault:
            self._source.reject(fault, call.where)
        else:
            yield draft


def _add_facts(call: _OpenCall, batch: Batch, rows: slice) -> None:
    layout = batch.layout
    for role in ("label", "group"):
        if role in layout.roles:
            for cell in _distinct(batch.column(role, rows)):
                name = as_name(cell, role) or ""
                if call.names.setdefault(role, name) != name:
                    raise ContentError(
                        f"its call has two {role}s, {call.names[role]!r} and {name!r}; keep one, "
                        f"or leave the column out with --column {role}="
                    )
    if not call.rows:
        places = (layout.roles[role] for role in ("order", "speaker") if role in layout.roles)
        call.turn_facts = {layout.names[at]: batch.columns[at][rows.start] for at in places}
    for at in layout.others:
        column = layout.names[at]
        if column not in call.varying:
            for cell in _distinct(batch.columns[at][rows]):
                if call.facts.setdefault(column, cell) != cell:
                    call.varying.add(column)
                    break


def _add_turns(call: _OpenCall, batch: Batch, rows: slice, columns: Columns) -> None:
    texts, starts = batch.column("text", rows), batch.column("order", rows)
    call.rows += len(texts)
    if len(texts) == 1 and is_structured(texts[0]):
        turns = turns_of(texts[0], columns)
        call.turns += turns
        call.starts += list(starts) * len(turns)
        return
    try:
        call.characters += len("".join(texts))
    except TypeError:  # blanks or numbers among them
        texts = list(map(as_text, texts))
        call.characters += len("".join(texts))
    check_call_length(call.characters)
    call.turns += map(Turn, _speaker_names(batch.column("speaker", rows)), texts)
    call.starts += starts


def _speaker_names(cells: Sequence[Any]) -> Iterable[str]:
    try:
        distinct = set(cells)
    except TypeError:
        raise ContentError("its speaker is a list or an object; give one text or number") from None
    if all(map(is_speaker_name, distinct)):
        return cells
    return map({cell: speaker_name(cell) for cell in distinct}.__getitem__, cells)


def _turns(call: _OpenCall, is_whole: bool) -> list[Turn]:
    match call.turns:
        # A whole call, in a table that looks like one of turns.
        case [Turn(speaker, text)] if is_whole or not speaker:
            return [Turn(turn.speaker or speaker, turn.text) for turn in turns_of_text(text)]
    with suppress(TypeError, ValueError, OverflowError):
        if _is_plainly_ascending(tuple(call.starts)):
            return call.turns
    return in_time_order(call.turns, call.starts)


def _distinct(cells: Sequence[Any]) -> list[Any]:
    """The cells that are not blank, with each run of equal ones given once."""
    return [cell for cell, _ in groupby(cells) if not is_blank(cell)]


@lru_cache(maxsize=512)  # most calls number their turns alike
def _is_plainly_ascending(starts: tuple[Any, ...]) -> bool:
    if len(set(starts)) <= 1:
        return True
    numbers = list(map(float, starts))
    return numbers == sorted(numbers) and not math.isnan(sum(numbers))
