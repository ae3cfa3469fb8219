"""The review sheet: doubtful calls for a person to label in a spreadsheet, and `add` to read."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from qindex.calls import TYPED, Call, Turn
from qindex.readers.tables.sheets import COLUMNS, CONTINUATION, as_typed
from qindex.readers.transcripts.content import is_structured
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.reports.results_files import as_json
from qindex.reports.sheets import CELL_CHARACTERS, as_script, check_replaceable, write_sheet
from qindex.results import Result
from qindex.text.masking import mask_calls

# A label between two themes moves their boundary. An unfamiliar call outside any group is often a
# one-off, and a very short call, or one that matches nothing (None), teaches little.
_REASONS = ("ambiguous", "too-few-labels", "unfamiliar", "too-short", None)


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
        self._mask = mask
        self._calls: list[Call] = []
        self._results: list[Result] = []
        check_replaceable(path, COLUMNS, CONTINUATION)

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, call: Call, result: Result) -> None:
        """Put a call on the sheet, unless its result was accepted."""
        if result.status != "accepted":
            self._calls.append(call)
            self._results.append(result)

    def save(self) -> None:
        """Write the sheet, completely or not at all. The calls most worth labelling come first."""
        calls = mask_calls(self._calls) if self._mask else self._calls
        pairs = sorted(
            zip(calls, self._results, strict=True), key=lambda pair: review_priority(pair[1])
        )
        write_sheet(self.path, COLUMNS, [_row(*pair) for pair in pairs], CONTINUATION)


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


def review_priority(result: Result) -> tuple[int, str, float]:
    """The sort key that puts the calls that are most useful to label first.

    Groups that may be new themes come first. Within a reason, the least confident call does.
    """
    if result.new_group:
        return -1, result.new_group.name, result.confidence or 0.0
    return _REASONS.index(result.reason), "", result.confidence or 0.0


def _row(call: Call, result: Result) -> list[str]:
    text = _transcript(call.turns)
    starts = range(0, max(len(text), 1), CELL_CHARACTERS)
    opening, *rest = (as_typed(text[start : start + CELL_CHARACTERS]) for start in starts)
    cells = {
        # Every query numbers its texts from 1, so those ids would collide. `add` makes new ones.
        "id": "" if call.place == TYPED else as_typed(call.id),
        "label": "",
        "predicted": as_typed(result.label or ""),
        "confidence": "" if result.confidence is None else f"{result.confidence:.2f}",
        "runner_up": as_typed([*result.votes, "", ""][1]),
        "review_reason": result.reason or result.status,
        "new_group": as_typed(result.new_group.name if result.new_group else ""),
        "text": opening,
        "group": as_typed(call.group or ""),
        # As JSON, its dates and numbers are safe from the spreadsheet's reformatting.
        "metadata": as_json(dict(call.metadata)),
    }
    return [*(cells[name] for name in COLUMNS), *rest]


def _transcript(turns: Sequence[Turn]) -> str:
    """A line for each turn: as a script if that reads back the same, and otherwise as JSON."""
    tidy = [Turn(turn.speaker, turn.text.strip()) for turn in turns]
    script = as_script(tidy)
    is_legible = script.replace("\n", "").isprintable() and not is_structured(script)
    if is_legible and turns_of_text(script) == tidy:
        return script
    return "[" + ",\n".join(map(as_json, turns)) + "]"
