"""The review sheet: doubtful calls for a person to label in a spreadsheet, and `add` to read."""

import csv
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from qindex.calls import TYPED, Call, Turn
from qindex.errors import InputError, UsageError
from qindex.outputs import open_output
from qindex.readers.limits import MAX_CALL_CHARACTERS
from qindex.readers.tables.sheets import COLUMNS, CONTINUATION, as_typed
from qindex.readers.transcripts.content import is_structured
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.reports.results_files import as_json
from qindex.results import Result
from qindex.text.masking import mask_calls

# Excel cuts a cell at 32,767 UTF-16 units, and a character may take two.
_CELL_CHARACTERS = 16_000


class ReviewSheet:
    """Collects the calls that were not accepted. It never replaces a sheet that has labels.

    Args:
        path: the CSV file to write.
        mask: whether to mask personal data in the calls' text. Pass the index's setting.

    Raises:
        UsageError: the name does not end in .csv.
        InputError: the file exists, and may hold someone's work.
    """

    def __init__(self, path: str | PathLike[str], *, mask: bool = True) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() != ".csv":
            raise UsageError(f"{path}: a review sheet is a CSV, so end its name in .csv")
        self._mask = mask
        self._calls: list[Call] = []
        self._results: list[Result] = []
        self._check_replaceable()

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, call: Call, result: Result) -> None:
        """Put a call on the sheet, unless its result was accepted."""
        if result.status != "accepted":
            self._calls.append(call)
            self._results.append(result)

    def save(self) -> None:
        """Write the sheet, completely or not at all."""
        self._check_replaceable()
        calls = mask_calls(self._calls) if self._mask else self._calls
        rows = list(map(_row, calls, self._results))
        header = _header(max(map(len, rows), default=0))
        # Excel needs the byte-order mark to see UTF-8.
        with open_output(self.path, encoding="utf-8-sig") as file:
            padded = (row + [""] * (len(header) - len(row)) for row in rows)
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *padded])

    def _check_replaceable(self) -> None:
        if self.path.exists() and not _is_untouched(self.path):
            raise InputError(
                f"{self.path} exists, and may hold someone's work; give the sheet another name"
            )


def write_review_sheet(
    calls: Iterable[Call],
    results: Iterable[Result],
    path: str | PathLike[str],
    *,
    mask: bool = True,
) -> int:
    """Write the calls whose results were not accepted, and return how many they are.

    `ReviewSheet` describes the arguments and errors.
    """
    sheet = ReviewSheet(path, mask=mask)
    for call, result in zip(calls, results, strict=True):
        sheet.add(call, result)
    sheet.save()
    return len(sheet)


def _row(call: Call, result: Result) -> list[str]:
    text = _transcript(call.turns)
    starts = range(0, max(len(text), 1), _CELL_CHARACTERS)
    opening, *rest = (as_typed(text[start : start + _CELL_CHARACTERS]) for start in starts)
    cells = {
        # Every query numbers its texts from 1, so those ids would collide. `add` makes new ones.
        "id": "" if call.place == TYPED else as_typed(call.id),
        "label": "",
        "predicted": as_typed(result.label or ""),
        "confidence": "" if result.confidence is None else f"{result.confidence:.2f}",
        "runner_up": as_typed([*result.votes, "", ""][1]),
        "text": opening,
        "group": as_typed(call.group or ""),
        # As JSON, its dates and numbers are safe from the spreadsheet's reformatting.
        "metadata": as_json(dict(call.metadata)),
    }
    return [*(cells[name] for name in COLUMNS), *rest]


def _header(width: int) -> list[str]:
    return [*COLUMNS, *(f"{CONTINUATION}{part + 1}" for part in range(width - len(COLUMNS)))]


def _transcript(turns: Sequence[Turn]) -> str:
    """A line for each turn: as a script if that reads back the same, and otherwise as JSON."""
    tidy = [Turn(turn.speaker, turn.text.strip()) for turn in turns]
    script = "\n".join(
        f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text for turn in tidy
    )
    is_legible = script.replace("\n", "").isprintable() and not is_structured(script)
    if is_legible and turns_of_text(script) == tidy:
        return script
    return "[" + ",\n".join(map(as_json, turns)) + "]"


def _is_untouched(path: Path) -> bool:
    """Whether a file is empty, or a sheet with no label and no added column."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CALL_CHARACTERS))
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file)
        header = rows.fieldnames
        if header is not None and header != _header(len(header)):
            return False
        return not any(row["label"] or None in row for row in rows)
