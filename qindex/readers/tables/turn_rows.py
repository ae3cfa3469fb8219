"""Tables with a row for each turn: gather each call's rows while the table streams by."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, count, groupby, pairwise
from operator import ne
from typing import Any

import msgspec
from msgspec.structs import replace

from qindex.calls import Turn
from qindex.labels import column_key, label_key
from qindex.readers.cells import (
    NOT_SPEECH,
    as_category,
    as_labels,
    as_metadata,
    as_name,
    as_text,
    is_blank,
    without_null,
)
from qindex.readers.columns import Layout
from qindex.readers.drafts import ContentError, Draft, column_option
from qindex.readers.limits import MAX_CALL_TURNS
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.transcripts.content import is_structured, turns_of
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.readers.transcripts.turns import speaker_names, timed_and_sorted

# A call is held back until this many later ones have begun, in case more of its rows follow.
HELD_CALLS = 1000
# A column may be an id if its name starts like this, and surely is if that is its whole name.
LIKE_AN_ID = re.compile(
    "(?:call(?!e[re])|appel(?!ant)|ticket|case|conv(?:ersation)?|contact|interaction|thread|ucid"
    "|ref(?:erence)?|record(?:ing)?)(?:s?id|[gu]uid|key|no|nr|num|number|ref)?"
)


class _OpenCall(msgspec.Struct, gc=False):
    """The rows of a call so far, as a list of cells for each column."""

    where: str
    layout: Layout
    cells: dict[str, list[Any]]  # by role, or by kind of time
    others: dict[str, list[Any]]  # by column name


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
        self._has_shared_id = False

    def add(self, batch: Batch) -> Iterator[Draft]:
        layout, ids = batch.layout, batch.column("id")
        columns = [cells if type(cells) is list else list(cells) for cells in batch.columns]
        named = {**layout.roles, **layout.times}
        by_role = [(role, columns[at]) for role, at in named.items() if role != "id"]
        by_name = [(layout.names[at], columns[at]) for at in layout.others]
        changes = compress(count(1), map(ne, ids, ids[1:]))
        for start, stop in pairwise([0, *changes, len(ids)]):
            try:
                call_id = as_name(without_null(ids[start]), "id")
                if call_id is None and "id" in layout.roles:
                    raise ContentError("is a turn with no id; give every row its call's id")
            except ContentError as fault:
                for row in range(start, stop):
                    self._source.reject(fault, batch.where(row))
                continue
            run = _OpenCall(
                batch.where(start),
                layout,
                {role: cells[start:stop] for role, cells in by_role},
                {name: cells[start:stop] for name, cells in by_name} if by_name else {},
            )
            self._add_run(call_id, run)
        # Taking the oldest key of a dict one at a time would be slow, so calls close together.
        if not self._is_interleaved:
            for call_id in list(self._open)[: -self._held]:
                if draft := self._close(call_id):
                    yield draft

    def finish(self) -> Iterator[Draft]:
        yield from filter(None, map(self._close, list(self._open)))
        if len(self._closed) > 1 and not self._has_shared_id:
            self._source.note(
                "no two rows share an id, so each is read as a call; "
                f"if they are the turns of one call, pass {column_option('id', '')}"
            )

    def _add_run(self, call_id: str | None, run: _OpenCall) -> None:
        if call_id in self._closed:
            raise ContentError(
                f"is a turn of call {call_id!r}, far from its other turns; sort the table by id",
                run.where,
            )
        call = self._open.setdefault(call_id, run)
        if call is not run:
            self._is_interleaved |= call_id != self._latest
            _extend(call, run)
        self._latest = call_id
        rows = len(call.cells["text"])
        self._has_shared_id |= rows > 1
        if rows > MAX_CALL_TURNS:
            raise ContentError(
                f"starts a call of more than the limit of {MAX_CALL_TURNS:,} turns; "
                f"check {column_option('id')}",
                call.where,
            )

    def _close(self, call_id: str | None) -> Draft | None:
        call = self._open.pop(call_id)
        self._closed.add(call_id)
        # Where no two rows share an id they are calls, and a "start" or a "role" is a fact of each.
        is_whole = not self._has_shared_id and len(self._open) + len(self._closed) > 1
        facts = self._facts(call, call_id, is_whole) if call.others or is_whole else []
        if call_id is None and "end" not in call.cells:
            self._source.note(
                "has no id column, so its rows are read as the turns of one call; "
                f"if they are not, pass {column_option('id')}"
            )
        try:
            return Draft(
                turns=self._turns(call, is_whole),
                where="" if call_id is None else call.where,
                id=call_id,
                labels=self._labels(call.cells["label"]) if "label" in call.cells else (),
                group=_group(call.cells["group"]) if "group" in call.cells else None,
                metadata=as_metadata(facts) if facts else {},
            )
        except ContentError as fault:
            self._source.reject(fault, call.where)
            return None

    def _facts(self, call: _OpenCall, call_id: str | None, is_whole: bool) -> list[tuple[str, Any]]:
        """The columns that have one value throughout the call."""
        layout, facts = call.layout, []
        times = [layout.names[at] for at in layout.times.values()]
        for name, cells in call.others.items():
            values = _distinct(cells)
            if len(values) == 1 and not (call_id is None and name in times):
                facts.append((name, values[0]))
            elif values and name not in times:
                if call_id is None:
                    self._refuse_if_an_id(name)
                self._source.note(f"column {name!r} changes from turn to turn, and is not kept")
        roles = [role for role in ("order", "speaker") if is_whole and role in layout.roles]
        return facts + [(layout.names[layout.roles[role]], call.cells[role][0]) for role in roles]

    def _refuse_if_an_id(self, column: str) -> None:
        if "id" not in self._source.context.columns.chosen and LIKE_AN_ID.match(column_key(column)):
            raise ContentError(
                f"has no id column, though {column!r} may be one; pass "
                f"{column_option('id', column)}, or {column_option('id', '')} if the rows are "
                "the turns of one call"
            )

    def _labels(self, cells: list[Any]) -> tuple[str, ...]:
        if cells.count(cells[0]) == len(cells):
            return as_labels(cells[0], self._source.note)
        found = list(filter(None, (as_labels(c, self._source.note) for c in _distinct(cells))))
        for labels in found[1:]:
            if set(map(label_key, labels)) != set(map(label_key, found[0])):
                raise _two_values("label", ", ".join(found[0]), ", ".join(labels))
        return found[0] if found else ()

    def _turns(self, call: _OpenCall, is_whole: bool) -> list[Turn]:
        texts = call.cells["text"]
        speakers = speaker_names(call.cells.get("speaker") or [None] * len(texts))
        if len(texts) == 1 and (is_whole or not speakers[0] or is_structured(texts[0])):
            # A whole call, in a table that looks like one of turns.
            turns = turns_of(texts[0], self._source.context.columns)
            if is_whole or len(turns) != 1 or turns[0].start is not None:
                return [replace(turn, speaker=turn.speaker or speakers[0]) for turn in turns]
            speakers, texts = [turns[0].speaker or speakers[0]], [turns[0].text]
        try:
            "".join(texts)
        except TypeError:  # blanks or numbers among them
            texts = list(map(as_text, texts))
        if not NOT_SPEECH.isdisjoint(texts):
            texts = list(map(as_text, texts))
        if "speaker" not in call.cells and ":" in texts[0] and len(texts) > 1:
            # Each text may start with its speaker's name.
            named = turns_of_text("\n".join(texts))
            if len(named) == len(texts):
                speakers, texts = [t.speaker for t in named], [t.text for t in named]
        return timed_and_sorted(list(map(Turn, speakers, texts)), call.cells, call.layout)


def _extend(call: _OpenCall, run: _OpenCall) -> None:
    """Append a run's rows. In JSON, either of the two may have columns that the other lacks."""
    before, added = len(call.cells["text"]), len(run.cells["text"])
    for held, new in ((call.cells, run.cells), (call.others, run.others)):
        for key in held | new:
            if key not in held:
                held[key] = [None] * before
            held[key] += new.get(key) or [None] * added
    if len(run.layout.times) > len(call.layout.times):
        call.layout = run.layout


def _group(cells: Sequence[Any]) -> str | None:
    names = list(dict.fromkeys(filter(None, (as_category(c, "group") for c in _distinct(cells)))))
    if len(names) > 1:
        raise _two_values("group", names[0], names[1])
    return names[0] if names else None


def _two_values(role: str, one: str, other: str) -> ContentError:
    return ContentError(
        f"its call has two {role}s, {one!r} and {other!r}; keep one, "
        f"or leave the column out with {column_option(role, '')}"
    )


def _distinct(cells: Sequence[Any]) -> list[Any]:
    """The cells that are not blank, with each run of equal ones given once."""
    filled = [cell for cell, _ in groupby(cells) if not is_blank(cell)]
    return filled if len(filled) < 2 else [cell for cell, _ in groupby(filled)]
