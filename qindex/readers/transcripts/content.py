"""Whatever stands in a call's text column → turns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from qindex.calls import Turn
from qindex.readers.cells import as_text, decode_json
from qindex.readers.columns import Columns, Layout, Rows
from qindex.readers.drafts import ContentError, column_option, quoted_columns
from qindex.readers.limits import check_call_length
from qindex.readers.transcripts import services
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.readers.transcripts.markup import has_markup, without_markup
from qindex.readers.transcripts.turns import is_speaker_name, speaker_names, timed_and_sorted

# With single quotes too: pandas writes a list to CSV as Python prints it, and that is no prose.
_JSON_IN_A_CELL = re.compile(
    r"""\s*+(?:(?:\[\s*)?\{\s*["'][^"'\n]*["']\s*:|\[\s*+(?:[\[(]?\s*["'].*["'\])]\s*)?\]\s*$)"""
)
_BASE64 = re.compile(r"(?:data:[\w/;=+-]+,)?(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[\w+/\n-]{56,}+=*", re.A)
_PLAIN_TURNS = msgspec.json.Decoder(list[Turn])


def is_structured(value: object) -> bool:
    """Whether a cell holds JSON, parsed or not, rather than prose."""
    if isinstance(value, str):
        return _JSON_IN_A_CELL.match(value) is not None
    return isinstance(value, (list, dict))


def turns_of(value: Any, columns: Columns) -> list[Turn]:
    """The turns in prose, in a list, or in a speech service's output."""
    if isinstance(value, str):
        if not _JSON_IN_A_CELL.match(value):
            return turns_of_text(as_text(value))
        value = _decoded(value, columns)
    if isinstance(value, list):
        return _turns_of_list(value, columns)
    if not isinstance(value, dict):
        return turns_of_text(as_text(value))
    if service := services.recognise(value):
        return service.turns(value)
    raise ContentError(
        f"its text is JSON of an unknown shape, with {quoted_columns(list(value))}; "
        "give text or a list of turns"
    )


def cleaned(turns: Sequence[Turn]) -> tuple[Sequence[Turn], str]:
    """A call's turns without markup, and its text. Every format's calls pass through here."""
    text = "\n".join([turn.text for turn in turns])
    check_call_length(len(text))
    if has_markup(text):
        turns = [Turn(t.speaker, without_markup(t.text), t.start, t.end) for t in turns]
        text = "\n".join([turn.text for turn in turns])
    elif " " not in text and any(_BASE64.fullmatch(turn.text) for turn in turns):
        raise ContentError("has base64 data where its text belongs; give a transcript")
    return turns, text


def _decoded(cell: str, columns: Columns) -> Any:
    if columns.takes_plain_turns:
        with suppress(msgspec.DecodeError):  # any other JSON goes the general way
            return _PLAIN_TURNS.decode(cell)
    return decode_json(cell)


def _turns_of_list(items: list[Any], columns: Columns) -> list[Turn]:
    if items and isinstance(items[0], Turn):  # a fast decoder has built them already
        is_untimed = items[0].start is items[-1].start is None
        if is_untimed and all(map(is_speaker_name, {turn.speaker for turn in items})):
            return items
        items = msgspec.to_builtins(items)
    if all(isinstance(item, str) for item in items):
        turns = turns_of_text("\n".join(items))
        return turns if any(turn.speaker for turn in turns) else [Turn("", item) for item in items]

    rows = list(map(_as_row, items))
    layouts = {keys: _turn_layout(keys, columns) for keys in dict.fromkeys(map(tuple, rows))}
    cells: dict[str, list[Any]] = {}
    for number, row in enumerate(rows):
        layout = layouts[tuple(row)]
        for role, at in (*layout.roles.items(), *layout.times.items()):
            if role not in cells:
                cells[role] = [None] * len(rows)
            cells[role][number] = row[layout.names[at]]
    speakers = speaker_names(cells.get("speaker") or [None] * len(rows))
    turns = list(map(Turn, speakers, map(as_text, cells["text"])))
    return timed_and_sorted(turns, cells, max(layouts.values(), key=lambda one: len(one.times)))


def _as_row(item: object) -> dict[str, Any]:
    match item:
        case dict():
            return item
        case [speaker, str(text)]:
            return {"speaker": speaker, "text": text}
    raise ContentError('has a turn of an unknown shape; write {"speaker": …, "text": …}')


def _turn_layout(keys: tuple[str, ...], columns: Columns) -> Layout:
    with suppress(ContentError):
        if (layout := columns.layout(keys, Rows.TURNS_OF_ONE_CALL)).row_is_turn:
            return layout
    raise ContentError(
        f"has a turn with no text among {quoted_columns(keys) or 'its keys'}; "
        f"add it, or name it with {column_option('text')}"
    )
