"""Sheets for a person to fill in: one to name groups, and one to correct labels."""

import csv
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from qindex.calls import Turn
from qindex.errors import InputError, UsageError
from qindex.outputs import open_output
from qindex.readers.limits import MAX_CALL_CHARACTERS
from qindex.readers.tables.label_sheets import AUDIT_COLUMNS, GROUP_COLUMNS, MORE_IDS
from qindex.readers.tables.sheets import as_typed
from qindex.reports.results_files import as_json

if TYPE_CHECKING:
    from qindex.discovery import Discovery
    from qindex.index import Index
    from qindex.results import Audit

# Excel cuts a cell at 32,767 UTF-16 units, and a character may take two.
CELL_CHARACTERS = 16_000


def write_group_sheet(discovery: "Discovery", path: str | PathLike[str]) -> None:
    """Write a row for each group, with a blank label to fill in.

    The filled sheet is a table of labels for `read`. It leaves the calls on a group's edge
    unlabelled.

    Raises:
        UsageError: the name does not end in .csv.
        InputError: the file exists, and may hold someone's work.
    """
    rows = []
    for group in discovery.groups:
        texts = group.name, ", ".join(group.words + group.phrases), "\n\n".join(group.examples)
        name, words, examples = map(as_typed, texts)
        figures = f"group {group.number}", "", name, str(group.size)
        ids = _id_cells("core", group.core) + _id_cells("edge", group.edge)
        rows.append([*figures, words, examples, *ids])
    write_sheet(path, GROUP_COLUMNS, rows, MORE_IDS)


def check_group_sheet(path: str | PathLike[str]) -> None:
    """Raise now what `write_group_sheet` would raise about its path."""
    check_replaceable(path, GROUP_COLUMNS, MORE_IDS)


def write_audit_sheet(audit: "Audit", index: "Index", path: str | PathLike[str]) -> None:
    """Write a row for each suspect, with its text, its suggested theme and a blank label.

    `read_labels` gives the labels that a person filled in, for `Index.relabel`.

    Raises:
        UsageError: the name does not end in .csv.
        InputError: the file exists, and may hold someone's work.
    """
    calls = {call.id: call for call in index.calls([suspect.id for suspect in audit.suspects])}
    rows = []
    for suspect in audit.suspects:
        text = as_script(calls[suspect.id].turns)
        names = map(as_typed, (suspect.id, "", suspect.label, suspect.suggested))
        votes = f"{suspect.label_share:.2f}", f"{suspect.suggested_share:.2f}"
        rows.append([*names, *votes, as_typed(text[:CELL_CHARACTERS])])
    write_sheet(path, AUDIT_COLUMNS, rows)


def check_audit_sheet(path: str | PathLike[str]) -> None:
    """Raise now what `write_audit_sheet` would raise about its path."""
    check_replaceable(path, AUDIT_COLUMNS)


def as_script(turns: Sequence[Turn]) -> str:
    """A line for each turn, which starts with its speaker if that is known."""
    return "\n".join(
        f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text for turn in turns
    )


def write_sheet(
    path: str | PathLike[str], columns: Sequence[str], rows: list[list[str]], overflow: str = ""
) -> None:
    """Write a sheet completely or not at all. Extra cells go in numbered `overflow` columns."""
    check_replaceable(path, columns, overflow)
    header = _header(columns, overflow, max(map(len, rows), default=0))
    # Excel needs the byte-order mark to see UTF-8.
    with open_output(path, encoding="utf-8-sig") as file:
        padded = (row + [""] * (len(header) - len(row)) for row in rows)
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *padded])


def check_replaceable(
    path: str | PathLike[str], columns: Sequence[str], overflow: str = ""
) -> None:
    """Allow only a new file, an empty one, or such a sheet with no label and no added column."""
    path = Path(path)
    if path.suffix.lower() != ".csv":
        raise UsageError(f"{path}: a sheet is a CSV, so end its name in .csv")
    if not path.exists():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CALL_CHARACTERS))
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file)
        header = rows.fieldnames
        is_ours = header is None or header == _header(columns, overflow, len(header))
        if not is_ours or any(row["label"] or None in row for row in rows):
            raise InputError(
                f"{path} exists, and may hold someone's work; give the sheet another name"
            )


def _header(columns: Sequence[str], overflow: str, width: int) -> list[str]:
    return [*columns, *(f"{overflow}{part + 1}" for part in range(width - len(columns)))]


def _id_cells(kind: str, ids: Sequence[str]) -> list[str]:
    """The ids as JSON objects that each fit in a cell. A spreadsheet leaves JSON as it is."""
    cells: list[list[str]] = [[]]
    length = 0
    for quoted in map(as_json, ids):
        if length + len(quoted) > CELL_CHARACTERS and cells[-1]:
            cells.append([])
            length = 0
        cells[-1].append(quoted)
        length += len(quoted) + 1
    return [f'{{"{kind}":[{",".join(cell)}]}}' for cell in cells if cell]
