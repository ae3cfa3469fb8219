"""JSON and JSON Lines → batches of rows. Each object is a row, and its keys are the columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter, methodcaller
from typing import Any

import msgspec

from qindex.calls import Turn
from qindex.labels import column_key
from qindex.readers.cells import decode_json
from qindex.readers.columns import Columns, Layout, PredictionsError, Rows
from qindex.readers.drafts import ContentError, column_option, quoted_columns
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch, in_lists, one_row
from qindex.readers.transcripts import services

_WRAPPER_KEYS = frozenset(
    ["calls", "conversations", "dialogues", "transcripts", "data", "records", "rows", "items"]
)
_BATCH_ROWS = 64
_Encoded = str | msgspec.Raw
_Row = tuple[Layout, int, Sequence[Any]]  # with its number and its cells
_Decoder = Callable[[_Encoded], msgspec.Struct]


def json_lines_batches(source: Source) -> Iterator[Batch]:
    # Files that were joined end to end keep their byte-order marks at the start of a line.
    lines = map(methodcaller("removeprefix", "\ufeff"), source.lines())
    return _batches(enumerate(lines, source.first_line), "line", source)


def json_batches(source: Source) -> Iterator[Batch]:
    """A document is one call, a list of rows, or such a list under a key like "calls"."""
    text = source.text()
    try:
        items = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        document = decode_json(text)
        listed = _rows_in(document, source)
        if listed is None:
            record = record_of(document, source, is_whole_file=True)
            yield one_row(source.context.columns.layout(tuple(record)), record.values())
            return
        items = [msgspec.Raw(msgspec.json.encode(item)) for item in listed]
    yield from _batches(enumerate(items, 1), "item", source)


def _rows_in(document: Any, source: Source) -> list[Any] | None:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    columns = source.context.columns
    if not columns.missing(columns.roles(list(document))):
        return None
    if "label" in columns.needs and all(map(_could_be_label, document.values())):
        return [{"id": call_id, "label": label} for call_id, label in document.items()]
    lists = [
        v for k, v in document.items() if column_key(k) in _WRAPPER_KEYS and isinstance(v, list)
    ]
    if len(lists) != 1:
        return None
    if len(document) > 1:
        source.note("only the list of rows is read, and not the keys beside it")
    return lists[0]


def _could_be_label(value: Any) -> bool:
    return all(
        isinstance(v, str | int | None) for v in (value if isinstance(value, list) else [value])
    )


def _batches(items: Iterable[tuple[int, _Encoded]], unit: str, source: Source) -> Iterator[Batch]:
    # A pipe's writer may be awaiting an answer to each line.
    size = 1 if source.is_pipe and unit == "line" else _BATCH_ROWS
    for layout, run in groupby(decode_rows(items, unit, source), itemgetter(0)):
        for rows in in_lists(run, size):
            _, numbers, cells = zip(*rows, strict=True)
            yield Batch(layout, list(zip(*cells, strict=True)), unit, numbers)


def decode_rows(
    items: Iterable[tuple[int, _Encoded]], unit: str, source: Source, rows: Rows | None = None
) -> Iterator[_Row]:
    """Decode each object with a decoder made for the one before it, and failing that, in full."""
    layout: Layout | None = None
    like_previous: _Decoder | None = None
    for number, item in items:
        if layout and like_previous:
            try:
                cells = msgspec.structs.astuple(like_previous(item))
            except (msgspec.DecodeError, RecursionError):
                pass
            else:
                yield layout, number, cells
                continue
        if isinstance(item, str) and not item.strip():
            continue
        try:
            value = decode_json(item)
            record = record_of(value, source, is_whole_file=False)
            layout = source.context.columns.layout(tuple(record), rows)
        except PredictionsError:
            raise
        except ContentError as fault:
            source.reject(ContentError(str(fault), f"{unit} {number}" if unit else ""))
            continue
        is_plain = record is value and source.context.columns.takes_plain_turns
        like_previous = _decoder_like(record, layout) if is_plain else None
        yield layout, number, tuple(record.values())


def _decoder_like(record: dict[str, Any], layout: Layout) -> _Decoder | None:
    content = layout.names[layout.roles.get("turns", layout.roles.get("text", 0))]
    match record[content]:
        case [{"speaker": str(), "text": str(), **others}, *_] if not others:
            return _decoder(layout.names, content)
        case str():
            return _decoder(layout.names, None)
    return None


@lru_cache(maxsize=256)
def _decoder(keys: tuple[str, ...], turns_key: str | None) -> _Decoder | None:
    """A decoder for objects with just these keys, which builds `Turn`s with no dict between."""
    fields = {f"cell{at}": key for at, key in enumerate(keys)}
    types = [(name, list[Turn] if key == turns_key else Any) for name, key in fields.items()]
    try:
        row = msgspec.defstruct("Row", types, rename=fields, forbid_unknown_fields=True)
    except ValueError:  # a key with a quote or a backslash cannot name a field
        return None
    return msgspec.json.Decoder(row).decode


def record_of(value: Any, source: Source, *, is_whole_file: bool) -> dict[str, Any]:
    """An object whose keys can be read as columns: the value itself if it is one already."""
    if not isinstance(value, dict):
        raise ContentError('is not a JSON object; write each call as {"id": …, "text": …}')
    columns = source.context.columns
    record = _with_nested_columns(value, columns)
    if "text" not in columns.needs:
        return record
    keys = list(record)
    roles = columns.roles(keys)
    is_chosen = "text" in roles and keys[roles["text"]] == columns.chosen.get("text")
    if not is_chosen and record.keys() >= {"convo_id", "scenario", "original"}:
        return _abcd_record(record)
    service = None if is_chosen else services.recognise(record)
    if service and not (service is services.WHISPER and _has_own_segments(record, columns)):
        source.format = service.name
        named = [keys[at] for role, at in roles.items() if role in ("id", "label", "group")]
        kept = service.users_fields(record) | {key: record[key] for key in named}
        if is_whole_file and "id" in roles and "id" not in columns.chosen:
            del kept[keys[roles["id"]]]  # a file's name says more than a job's id
        return kept | {"turns": service.turns(record)}
    if columns.missing(roles) and "label" not in roles:
        raise _unknown_shape(record)
    # A blank text beside a list of objects means that the speech is in that list.
    content = [record[keys[roles[role]]] for role in ("text", "turns") if role in roles]
    if content and not any(content) and not is_chosen and any(map(_holds_objects, record.values())):
        raise _unknown_shape(record)
    return record


def _has_own_segments(record: dict[str, Any], columns: Columns) -> bool:
    """Users' calls have "segments" too: with an id, a label or speakers that Whisper lacks."""
    keys = [key for segment in record["segments"][:1] for key in segment if key != "speaker"]
    is_named = bool(columns.roles(list(record)).keys() & {"id", "label"})
    return is_named or "speaker" in columns.roles(keys, in_turns=True)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _unknown_shape(record: dict[str, Any]) -> ContentError:
    """Advise naming a key only if it holds a sentence or turns. Any other would be misread."""
    fix = 'convert it to JSON Lines, with each call as {"id": …, "text": …}'
    for key, value in record.items():
        is_turns = _holds_objects(value) and value[0].keys() >= {"speaker", "text"}
        is_prose = isinstance(value, str) and " " in value.strip()
        if (is_turns or is_prose) and quoted_columns([key]) == key:
            fix = f"if {key!r} is the whole call, pass {column_option('text', key)}, or else {fix}"
            break
    keys = quoted_columns(list(record)) or "no keys"
    return ContentError(f"is JSON of an unknown shape, with {keys}; {fix}")


def _with_nested_columns(record: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Lift out the values that the user has named by a path, such as `details.reason`."""
    for path in columns.chosen.values():
        if "." in path and path not in record:
            value: Any = record
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            record = dict(record) if value is None else record | {path: value}
    return record


def _abcd_record(record: dict[str, Any]) -> dict[str, Any]:
    """A chat of the Action-Based Conversations Dataset, whose "action" lines nobody said."""
    match record:
        case {"original": list(lines), "scenario": {"flow": flow}}:
            said = [
                line for line in lines if not (isinstance(line, list) and line[:1] == ["action"])
            ]
            rest = {
                key: value for key, value in record.items() if key not in ("original", "delexed")
            }
            return {"label": flow, **rest, "turns": said}
    return record
