"""JSON and JSON Lines → batches of rows. Each object is a row, and its keys are the columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from qindex.calls import Turn
from qindex.readers import json_values
from qindex.readers.columns import Layout, PredictionsError, folded
from qindex.readers.drafts import ContentError
from qindex.readers.limits import MAX_CALL_CHARACTERS
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch, in_lists
from qindex.readers.tables.json_records import record_of

_WRAPPER_KEYS = frozenset(
    ["calls", "conversations", "dialogues", "transcripts", "data", "records", "rows", "items"]
)
_BATCH_ROWS = 32
_Encoded = str | msgspec.Raw
_Decoder = Callable[[_Encoded], msgspec.Struct]


class _Row(NamedTuple):
    layout: Layout
    number: int
    cells: Sequence[Any]


def json_lines_batches(source: Source) -> Iterator[Batch]:
    # Files that were joined end to end keep their byte-order marks at the start of a line.
    lines = (line.removeprefix("\ufeff") for line in source.lines())
    numbered = enumerate(lines, source.first_line)
    filled = ((at, line) for at, line in numbered if line and not line.isspace())
    return _batches(filled, "line", source)


def json_batches(source: Source) -> Iterator[Batch]:
    """A document is one call, a list of rows, or such a list under a key like "calls"."""
    text = source.text()
    try:
        items = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        document = json_values.decode(text)
        listed = _rows_in(document, source)
        if listed is None:
            record = record_of(document, source, is_whole_file=True)
            layout = source.context.columns.layout(tuple(record))
            yield Batch(layout, [[cell] for cell in record.values()], "", [1])
            return
        items = [msgspec.Raw(msgspec.json.encode(item)) for item in listed]
    yield from _batches(enumerate(items, 1), "item", source)


def _rows_in(document: Any, source: Source) -> list[Any] | None:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    columns = source.context.columns
    if not columns.missing(columns.roles(list(document))):
        return None
    if "label" in columns.needs and all(isinstance(v, str | int | None) for v in document.values()):
        return [{"id": call_id, "label": label} for call_id, label in document.items()]
    lists = [v for k, v in document.items() if folded(k) in _WRAPPER_KEYS and isinstance(v, list)]
    if len(lists) != 1:
        return None
    if len(document) > 1:
        source.note("only the list of rows is read, and not the keys beside it")
    return lists[0]


def _batches(items: Iterable[tuple[int, _Encoded]], unit: str, source: Source) -> Iterator[Batch]:
    size = 1 if source.is_pipe else _BATCH_ROWS  # a pipe's writer may be awaiting an answer
    for layout, run in groupby(_rows(items, unit, source), attrgetter("layout")):
        for rows in in_lists(run, size):
            _, numbers, cells = zip(*rows, strict=True)
            yield Batch(layout, list(zip(*cells, strict=True)), unit, numbers)


def _rows(items: Iterable[tuple[int, _Encoded]], unit: str, source: Source) -> Iterator[_Row]:
    """Decode each object with a decoder made for the one before it, and failing that, in full."""
    layout: Layout | None = None
    like_previous: _Decoder | None = None
    for number, item in items:
        if layout and like_previous and len(item) <= MAX_CALL_CHARACTERS:
            try:
                cells = msgspec.structs.astuple(like_previous(item))
            except (msgspec.DecodeError, RecursionError):
                pass
            else:
                yield _Row(layout, number, cells)
                continue
        try:
            value = json_values.decode(item)
            record = record_of(value, source, is_whole_file=False)
            layout = source.context.columns.layout(tuple(record))
        except PredictionsError:
            raise
        except ContentError as fault:
            source.reject(ContentError(str(fault), f"{unit} {number}"))
            continue
        is_plain = record is value and source.context.columns.takes_plain_turns
        like_previous = _decoder_like(record, layout) if is_plain else None
        yield _Row(layout, number, tuple(record.values()))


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
