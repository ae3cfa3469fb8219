"""Whatever stands in a call's text column → turns."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from qindex.calls import Turn
from qindex.readers import json_values
from qindex.readers.cells import as_json, is_blank
from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.findings import some_of
from qindex.readers.limits import MAX_CALL_CHARACTERS, check_call_length
from qindex.readers.transcripts import services
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.readers.transcripts.turns import Speech, in_time_order, is_speaker_name, speaker_name

# With single quotes too: pandas writes a list to CSV as Python prints it, and that is no prose.
_JSON_IN_A_CELL = re.compile(
    r"""\s*+(?:(?:\[\s*)?\{\s*["'][^"'\n]*["']\s*:|\[\s*+(?:[\[(]?\s*["'].*["'\])]\s*)?\]\s*$)"""
)
_PLAIN_TURNS = msgspec.json.Decoder(list[Turn])


def is_structured(value: object) -> bool:
    """Whether a cell holds JSON, parsed or not, rather than prose."""
    if isinstance(value, str):
        return _JSON_IN_A_CELL.match(value) is not None
    return isinstance(value, (list, dict))


def turns_of(value: Any, columns: Columns) -> list[Turn]:
    """The turns in prose, in a list, or in a speech service's output."""
    if isinstance(value, str) and is_structured(value):
        value = _decoded(value, columns)
    if isinstance(value, list):
        return _turns_of_list(value, columns)
    if not isinstance(value, dict):
        return turns_of_text(as_text(value))
    if service := services.recognise(value):
        return service.turns(value)
    raise ContentError(
        f"its text is JSON of an unknown shape, with {some_of(list(value))}; "
        "give text or a list of turns"
    )


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bytes):
        raise ContentError(f"has a {type(value).__name__} where a turn's text belongs; give text")
    return "" if is_blank(value) else str(as_json(value))


def _decoded(cell: str, columns: Columns) -> Any:
    if columns.takes_plain_turns and len(cell) <= MAX_CALL_CHARACTERS:
        with suppress(msgspec.DecodeError):  # any other JSON goes the general way
            return _PLAIN_TURNS.decode(cell)
    return json_values.decode(cell)


def _turns_of_list(items: list[Any], columns: Columns) -> list[Turn]:
    if items and isinstance(items[0], Turn):  # a fast decoder has built them already
        if all(map(is_speaker_name, {turn.speaker for turn in items})):
            return items
        return [Turn(speaker_name(turn.speaker), turn.text) for turn in items]
    if all(isinstance(item, str) for item in items):
        turns = turns_of_text("\n".join(items))
        return turns if any(turn.speaker for turn in turns) else [Turn("", item) for item in items]
    speeches = [_speech(item, columns) for item in items]
    check_call_length(sum(len(speech.text) for speech in speeches))
    turns = [Turn(speaker_name(speech.speaker), speech.text) for speech in speeches]
    return in_time_order(turns, (speech.start for speech in speeches))


def _speech(item: object, columns: Columns) -> Speech:
    match item:
        case dict():
            start, speaker, text = columns.keys_of_turn(tuple(item))
            return Speech(item.get(start), item.get(speaker), as_text(item[text]))
        case [speaker, str(text)]:
            return Speech(None, speaker, text)
    raise ContentError('has a turn of an unknown shape; write {"speaker": …, "text": …}')
