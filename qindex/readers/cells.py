"""The value of a cell → a name, labels, text or a JSON value, whichever format it came from."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

import msgspec

from qindex.labels import label_key, without_zero_fraction
from qindex.readers.drafts import ContentError, excerpt
from qindex.readers.limits import MAX_NESTING

# What databases, spreadsheets and data frames write for a missing value.
_MISSING = frozenset(["null", "(null)", "#n/a", "nan", "<na>", "\\n"])
_PROBABLY_MISSING = frozenset(["na", "n/a"])
_SPREADSHEET_ERRORS = frozenset(
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
)
# Where a name or speech belongs, only these spellings are missing values: Nan is a name.
_NULLS = frozenset([*_MISSING, *map(str.upper, _MISSING), "NaN"]) - _SPREADSHEET_ERRORS
NOT_SPEECH = _NULLS | _SPREADSHEET_ERRORS
_LONGEST_NOT_SPEECH = max(map(len, NOT_SPEECH))
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_LARGEST_EXACT_FLOAT = 2**53
# A list as JSON, Python, numpy, Spark or PostgreSQL prints it.
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST_ITEM = re.compile(rf"{_QUOTED}|[\d.]++|None|nan|NaN|null|NULL|<NA>")
_QUOTED_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_LIST_ITEM.pattern})[\s,]*+)*+[\])}}]")
_BARE_LIST = re.compile(r"""\[[^\[\]'"]*\]|\{(?:"[^"\\]*+"|[^{}'":])*+\}""")
_BARE_ITEM = re.compile(r'\s*("[^"]*"|[^,]+)')
# Keys of the objects in a recogniser's list of words.
_SAID_KEYS = frozenset(["text", "word", "content", "transcript", "token"])
_TIME_KEY = re.compile("start|begin|offset|timestamp")


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A cell whose value the file does not hold. Using it is an error with this cause."""

    cause: str


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def without_null(value: object) -> object:
    """None for a cell such as NULL, and any other cell as it is."""
    is_null = isinstance(value, str) and len(value) <= _LONGEST_NOT_SPEECH and value in _NULLS
    return None if is_null else value


def is_missing_time(value: object) -> bool:
    """Unlike a name or a label, a time cannot be NA."""
    text = str(value).strip().lower()
    return is_blank(value) or text in _MISSING or text in _PROBABLY_MISSING or text == "nat"


def as_name(value: object, role: str) -> str | None:
    """An id, label, group or speaker as text, or None for a blank."""
    if value is None:
        return None
    if isinstance(value, str):
        name = value.strip() if value.isascii() else unicodedata.normalize("NFC", value.strip())
        if name in _SPREADSHEET_ERRORS:
            raise _spreadsheet_error(name, role)
        if "+" in name and _ROUNDED_BY_A_SPREADSHEET.fullmatch(name):
            raise _lost_digits(name, role)
        return name or None
    if is_blank(value):
        return None
    if isinstance(value, list | dict):
        raise ContentError(f"its {role} is a list or an object; give one text or number")
    if isinstance(value, float) and abs(value) > _LARGEST_EXACT_FLOAT:
        raise _lost_digits(value, role)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(as_json(value))


def _spreadsheet_error(cell: str, role: str) -> ContentError:
    return ContentError(f"its {role} is the spreadsheet error {cell}; fix or clear the cell")


def _lost_digits(number: object, role: str) -> ContentError:
    return ContentError(f"its {role} {number} has lost digits as a number; store it as text")


def as_category(value: object, role: str) -> str | None:
    """A label or a group: like `as_name`, but NULL and its kin are blanks, and "1.0" is "1"."""
    if isinstance(value, str) and value.strip().lower() in _MISSING:
        return None
    name = as_name(value, role)
    return name and without_zero_fraction(name)


def as_labels(value: object, note: Callable[[str], object]) -> tuple[str, ...]:
    """The distinct labels in a cell, which may hold a list. `note` is told of ambiguous ones."""
    labels, remark = _labels_in_text(value) if isinstance(value, str) else _labels_in(value)
    if remark:
        note(remark)
    return labels


def _labels_in(value: object) -> tuple[tuple[str, ...], str]:
    names, remark = [], ""
    for item in value if isinstance(value, list | tuple) else [value]:
        name = as_category(item, "label")
        if name and name.lower() in _PROBABLY_MISSING:
            remark = f"the label {name!r} is read as no label; if it is a theme, spell it out"
        elif name:
            names.append(name)
        if name == "None":
            remark = "the label 'None' is read as a theme; if it means no label, clear those cells"
    return distinct_labels(names), remark


@lru_cache(maxsize=16384)
def _labels_in_text(cell: str) -> tuple[tuple[str, ...], str]:
    text = cell.strip()
    if _QUOTED_LIST.fullmatch(text):
        return _labels_in(list(map(_unquoted, _LIST_ITEM.findall(text))))
    if _BARE_LIST.fullmatch(text):
        return _labels_in(list(map(_unquoted, _BARE_ITEM.findall(text[1:-1]))))
    return _labels_in(text)


def _unquoted(item: str) -> Any:
    if item == "None":
        return None
    if item.startswith('"'):
        return decode_json(item)
    return re.sub(r"\\(.)", r"\1", item[1:-1]) if item.startswith("'") else item


def distinct_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each theme, in order."""
    first: dict[str, str] = {}
    for label in labels:
        first.setdefault(label_key(label), label)
    return tuple(first.values())


def as_text(value: object) -> str:
    if isinstance(value, str):
        if len(value) > _LONGEST_NOT_SPEECH or value not in NOT_SPEECH:
            return value
        if value in _SPREADSHEET_ERRORS:
            raise _spreadsheet_error(value, "text")
        return ""
    if isinstance(value, list | dict | bytes):
        raise ContentError(f"has a {type(value).__name__} where a turn's text belongs; give text")
    return "" if is_blank(value) else str(as_json(value))


def as_json(value: object, depth: int = 0) -> Any:
    """The same value in JSON's types, with dates as ISO 8601 text."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)  # a float would round a long id
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, bytes) and len(value) == 16:
        return str(UUID(bytes=value))
    if isinstance(value, Unreadable):
        raise ContentError(value.cause)
    if depth >= MAX_NESTING:
        raise _too_deep()
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if not _is_timed_speech(item)}
        return {str(key): as_json(item, depth + 1) for key, item in kept.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, depth + 1) for item in value]
    return msgspec.to_builtins(value, enc_hook=str)


def _is_timed_speech(value: object) -> bool:
    """A list of timed words is never metadata: masking would not find a number spread over it."""
    if isinstance(value, str) and value.startswith("[{"):  # in a CSV cell
        keys = re.findall(r"(\w+)['\"]\s*:", value[:300].lower())
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        keys = [str(key).lower() for key in value[0]]
    else:
        return False
    return not _SAID_KEYS.isdisjoint(keys) and any(map(_TIME_KEY.match, keys))


def as_metadata(cells: Iterable[tuple[str, object]]) -> dict[str, Any]:
    """Named cells as metadata. Blanks are left out, and a `metadata` object is merged in."""
    metadata: dict[str, Any] = {}
    for name, value in cells:
        if isinstance(value, dict) and name.lower() == "metadata":
            metadata = as_json(value) | metadata
        elif not (is_blank(value) or _is_timed_speech(value)):
            metadata[name] = as_json(value)
    return metadata


def decode_json(text: str | msgspec.Raw) -> Any:
    """Parse JSON text, or raise a `ContentError` that points at the mistake."""
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return _decode_as_python_writes(text if isinstance(text, str) else bytes(text))
    except RecursionError:
        raise _too_deep() from None


def _decode_as_python_writes(text: str | bytes) -> Any:
    """Python and pandas write NaN for a blank. This parser also says where a mistake is."""
    try:
        value = json.loads(text, parse_constant=lambda _: None)
        msgspec.json.encode(value)  # half a surrogate pair would fail wherever it was written
    except json.JSONDecodeError as error:
        near = excerpt(error.doc[max(0, error.pos - 15) : error.pos + 15])
        raise ContentError(
            f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}, "
            f"near {near}); fix it or export it again",
            f"line {error.lineno}" if "\n" in error.doc else "",
        ) from None
    except UnicodeEncodeError:
        raise ContentError("has half of a \\u surrogate pair; complete or remove it") from None
    except ValueError:
        raise ContentError("has a number with too many digits; put it in quotes") from None
    return value


def _too_deep() -> ContentError:
    return ContentError(f"is nested deeper than the limit of {MAX_NESTING} levels; flatten it")
