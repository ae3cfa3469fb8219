"""Results as JSON Lines or CSV, written and read back."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import msgspec

from qindex.errors import InputError, UsageError
from qindex.labels import column_key
from qindex.outputs import open_output
from qindex.readers.tables.batches import in_lists
from qindex.readers.tables.sheets import unguarded, without_formula
from qindex.results import Result

Format = Literal["jsonl", "csv"]
SUFFIXES: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv"}

_PLAIN_COLUMNS = ("id", "label", "confidence", "status", "second")
_JSON_COLUMNS = ("votes", "neighbors", "metadata")
_LAST_COLUMNS = ("review_reason", "new_group", "group")
_OWN_COLUMNS = (*_PLAIN_COLUMNS, "unusual_words", *_JSON_COLUMNS, *_LAST_COLUMNS, "theme_spans")
# A file with a column named "predicted" would be read as a review sheet.
_RESERVED = {"", "predicted", *map(column_key, _OWN_COLUMNS)}
_LOOKAHEAD = 256
# Control characters that JSON does not escape, but that a terminal acts on.
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def write_results(
    results: Iterable[Result], path: str | PathLike[str], form: Format | None = None
) -> None:
    """Write results to a file. An earlier file is replaced only once all of them are written.

    Args:
        results: any iterable, which is read lazily.
        path: the file to write.
        form: "jsonl" or "csv". By default the file's suffix decides.

    Raises:
        UsageError: there is no `form`, and the suffix is unknown.
        OSError: the file cannot be written.
    """
    form = form or SUFFIXES.get(Path(path).suffix.lower())
    if form is None:
        raise UsageError(f"{path}: end the name in .jsonl or .csv")
    with open_output(path) as file:
        file.writelines(f"{record}\n" for record in records(results, form))


def records(results: Iterable[Result], form: Format, *, live: bool = False) -> Iterator[str]:
    """A file's records, without their line ends. If `live`, none waits for a later result."""
    if form == "jsonl":
        return map(as_json, results)
    return _csv_records(results, 1 if live else _LOOKAHEAD)


def as_json(value: object) -> str:
    """JSON on one line, which is safe to print in a terminal."""
    text = msgspec.json.encode(value).decode()
    return _UNESCAPED_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def csv_record(values: Iterable[object]) -> str:
    """A CSV record without its line end. A value that is not text is written as JSON."""
    record: str = csv.writer(_Echo()).writerow(map(_cell, values))
    return record


def read_results(*paths: str | PathLike[str]) -> Iterator[Result]:
    """Read the results in JSON Lines or CSV files, lazily and in order.

    Raises:
        InputError: a record is not a result, or has been cut short.
    """
    for path in paths:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            number = 0
            try:
                first = file.readline()
                lines = chain([first], file)
                is_json = first.lstrip().startswith("{") or not first.strip()
                items = filter(str.strip, lines) if is_json else csv.DictReader(lines, strict=True)
                for item in items:
                    fields = _JSON_OBJECT.decode(item) if isinstance(item, str) else _fields(item)
                    yield msgspec.convert({"second": None} | fields, Result, strict=False)
                    number += 1
            except (ValueError, csv.Error) as error:
                raise InputError(
                    f"{path} record {number + 1}: is not a result ({error}); "
                    "give the .jsonl or .csv files that `qindex query -o` wrote"
                ) from None


_JSON_OBJECT = msgspec.json.Decoder(dict[str, Any])


class _Echo:
    """A file that returns what is written, so that `csv` can make one record at a time."""

    def write(self, record: str) -> str:
        return record.removesuffix("\r\n")


def _csv_records(results: Iterable[Result], lookahead: int) -> Iterator[str]:
    """The first results' metadata gets columns of its own. Any other stays in `metadata`."""
    batches = in_lists(results, lookahead)
    first = next(batches, [])
    keys = dict.fromkeys(key for result in first for key in result.metadata)
    columns = [key for key in keys if column_key(key) not in _RESERVED]
    has_spans = any(result.themes is not None for result in first)
    header = [*_PLAIN_COLUMNS, *columns, "unusual_words", *_JSON_COLUMNS, *_LAST_COLUMNS]
    yield csv_record(header + ["theme_spans"] * has_spans)
    for result in chain(first, chain.from_iterable(batches)):
        others = dict(result.metadata)
        cells = [getattr(result, name) for name in _PLAIN_COLUMNS]
        cells += [others.pop(column, None) for column in columns]
        cells += [", ".join(result.unusual_words), result.votes, result.neighbors, others or None]
        cells += [result.reason, result.new_group, result.group] + [result.themes] * has_spans
        yield csv_record(cells)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return without_formula(value)
    return "" if value is None else as_json(value)


def _fields(row: Mapping[str, str]) -> dict[str, Any]:
    """A CSV row as a result's fields. Metadata in columns comes back as text."""
    if None in row:
        raise ValueError("it has more cells than the header")
    if None in row.values():
        raise ValueError("it has fewer cells than the header")
    cells = {unguarded(name): unguarded(cell) for name, cell in row.items() if cell}
    fields: dict[str, Any] = {name: cells.pop(name, None) for name in _PLAIN_COLUMNS}
    fields["reason"] = cells.pop("review_reason", None)
    fields["new_group"] = msgspec.json.decode(cells.pop("new_group", "null"))
    fields["group"] = cells.pop("group", None)
    fields["themes"] = msgspec.json.decode(cells.pop("theme_spans", "null"))
    fields["unusual_words"] = list(filter(None, cells.pop("unusual_words", "").split(", ")))
    fields["votes"] = _JSON_OBJECT.decode(cells.pop("votes", "{}"))
    fields["neighbors"] = msgspec.json.decode(cells.pop("neighbors", "[]"))
    fields["metadata"] = _JSON_OBJECT.decode(cells.pop("metadata", "{}")) | cells
    return fields
