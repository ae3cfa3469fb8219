"""A table's rows → calls."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from qindex.labels import column_key
from qindex.readers.cells import (
    as_category,
    as_labels,
    as_metadata,
    as_name,
    is_blank,
    without_null,
)
from qindex.readers.columns import Columns, Layout, Rows
from qindex.readers.drafts import ContentError, Draft, column_option
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.json_rows import record_of
from qindex.readers.tables.turn_rows import LIKE_AN_ID, TurnRows
from qindex.readers.transcripts.content import is_structured, turns_of
from qindex.readers.transcripts.times import HOUR, timeline
from qindex.readers.transcripts.turns import speaker_name

_MEAN_SENTENCE_CHARACTERS = 400
_LATEST_FIRST_SENTENCE_SECONDS = 300


def drafts_of(batches: Iterable[Batch], source: Source) -> Iterator[Draft]:
    columns, turn_rows = source.context.columns, TurnRows(source)
    described: Layout | None = None
    is_one_call = None
    for batch in batches:
        if is_one_call is None:
            is_one_call = rows_are_sentences(batch, columns)
            if not is_one_call:
                _refuse_turns_under_another_id(batch, columns)
            elif "id" in batch.layout.roles or not batch.layout.row_is_turn:
                source.note(
                    "its rows look like the sentences of one call, and are read so; "
                    f"if each is a call, pass {column_option('order', '')}"
                )
        if is_one_call:
            batch = batch._replace(
                layout=columns.layout(batch.layout.names, Rows.TURNS_OF_ONE_CALL)
            )
        # A transcript that is a whole file has no columns that its user would know.
        if batch.layout is not described and batch.unit:
            described = batch.layout
            source.context.findings.layouts.setdefault(str(described), source.name)
        if batch.layout.row_is_turn:
            yield from turn_rows.add(batch)
        else:
            yield from turn_rows.finish()
            yield from _call_rows(batch, source)
    yield from turn_rows.finish()


def rows_are_sentences(batch: Batch, columns: Columns) -> bool:
    """Whether short, unlabelled rows have offsets into one recording, whatever their columns.

    Many speech services write such a list, and some give each sentence an `id` of its own.
    """
    layout, count = batch.layout, len(batch.numbers)
    if layout.roles.keys() & {"label", "turns"}:
        return False
    if count < 2 or columns.chosen.get("id") or columns.chosen.get("order") == "":
        return False
    has_ends = len(layout.times) > 1
    if "id" in layout.roles:
        is_own_id = column_key(layout.names[layout.roles["id"]]) == "id"
        if not (is_own_id and has_ends and len(set(map(str, batch.column("id")))) == count):
            return False
    if sum(len(str(text)) for text in batch.column("text")) > count * _MEAN_SENTENCE_CHARACTERS:
        return False
    if "start" not in layout.times:  # only a recogniser gives both of these
        return "id" not in layout.roles and {"channel", "confidence"} <= set(
            map(column_key, layout.names)
        )
    cells = batch.columns[layout.times["start"]]
    try:
        starts = [start for start in timeline(cells) if start is not None]
    except ContentError:
        return False
    if len(set(starts)) <= count / 2:
        return False
    if has_ends and ":" not in str(cells[0]):  # perhaps in milliseconds, and channel by channel
        return min(starts) < 1000 * HOUR
    # In a log of calls, 09:00 is a time of day and not nine minutes into a recording.
    if str(cells[0]).count(":") == 1 and (
        starts[0] >= _LATEST_FIRST_SENTENCE_SECONDS or "date" in map(column_key, layout.names)
    ):
        return False
    return starts == sorted(starts) and starts[0] < HOUR and starts[-1] - starts[0] < 60 * count


def _refuse_turns_under_another_id(batch: Batch, columns: Columns) -> None:
    """Refuse rows that would each be a call, if a column such as `ticket_id` gathers them."""
    names, roles, count = batch.layout.names, batch.layout.roles, len(batch.numbers)
    own_id = names[roles["id"]] if "id" in roles else ""
    if "id" in columns.chosen or "turns" in roles or not roles.keys() & {"id", "label"}:
        return
    if own_id and (column_key(own_id) != "id" or len(set(map(str, batch.column("id")))) < count):
        return
    turn_at = columns.roles(names).get("order", columns.roles(names, in_turns=True).get("speaker"))
    if turn_at is None or "channel" in column_key(names[turn_at]):  # whole calls have one too
        return
    for at in batch.layout.others:
        if not LIKE_AN_ID.fullmatch(column_key(names[at])) or any(map(is_blank, batch.columns[at])):
            continue
        ids = list(map(str, batch.columns[at]))
        turns = set(zip(ids, map(str, batch.columns[turn_at]), strict=True))
        pairs = zip(ids, batch.column("label"), strict=True)
        labels = {(id_, str(label)) for id_, label in pairs if not is_blank(label)}
        # Most ids have several speakers or turns, and none has two labels.
        if len(turns) > 1.5 * len(set(ids)) and len(labels) == len(dict(labels)):
            fix = column_option("id", names[at])
            if not columns.roles(names).keys() & {"speaker", "order"}:
                fix += f" and {column_option('speaker', names[turn_at])}"
            raise ContentError(
                f"has rows that look like the turns of each {names[at]!r}; pass {fix}, "
                f"or {column_option('id', own_id)} if each row is a call"
            )


def _call_rows(batch: Batch, source: Source) -> Iterator[Draft]:
    layout, columns, unit, numbers = batch
    for number, row in zip(numbers, zip(*columns, strict=True), strict=True):
        where = unit and f"{unit} {number}"
        try:
            draft = draft_of_row(row, layout, where, source)
        except ContentError as fault:
            source.reject(ContentError(str(fault), where))
        else:
            yield draft


def draft_of_record(value: Any, source: Source) -> tuple[Draft, Layout]:
    """The call in a decoded JSON object, and the roles of its keys. Raises `ContentError`."""
    record = record_of(value, source, is_whole_file=False)
    layout = source.context.columns.layout(tuple(record), Rows.CALLS)
    return draft_of_row(tuple(record.values()), layout, "", source), layout


def draft_of_row(row: Sequence[Any], layout: Layout, where: str, source: Source) -> Draft:
    """The call in one row. Raises `ContentError`."""
    roles, names = layout.roles, layout.names
    facts = {names[at]: row[at] for at in layout.others} if layout.others else {}
    content = row[roles["text"]] if "text" in roles else None
    if "turns" in roles:
        listed, name = row[roles["turns"]], names[roles["turns"]]
        if listed and (isinstance(listed, list) or is_structured(listed)):
            content = listed
        elif listed not in (None, [], ""):  # a column named "turns" may only count them
            if "text" not in roles:
                fix = f"name the text with {column_option('text')}"
                raise ContentError(f"its {name!r} is not a list; {fix}")
            facts[name] = listed
    for spare in layout.spare_texts:
        if is_blank(without_null(content)):
            content = facts.pop(names[spare], None)
    turns = turns_of(content, source.context.columns)
    if "speaker" in roles and (speaker := speaker_name(row[roles["speaker"]])):
        turns = [replace(turn, speaker=turn.speaker or speaker) for turn in turns]
    return Draft(
        turns=turns,
        where=where,
        id=as_name(without_null(row[roles["id"]]), "id") if "id" in roles else None,
        labels=as_labels(row[roles["label"]], source.note) if "label" in roles else (),
        group=as_category(row[roles["group"]], "group") if "group" in roles else None,
        metadata=as_metadata(facts.items()) if facts else {},
    )
