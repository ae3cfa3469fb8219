"""The report of `build --dry-run`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from .console import clock, out, plain

if TYPE_CHECKING:
    from qindex.calls import Call, Turn
    from qindex.readers import Reading
    from qindex.readers.survey import Survey

_SHOWN_TURNS = 6
_SHOWN_CASES = 5
_SHOWN_CHARACTERS = 200


def show_survey(reading: "Reading", *, mask: bool = True) -> None:
    """Read every call, and print what was recognised and what looks wrong."""
    from qindex.readers.survey import survey
    from qindex.text.masking import mask_calls

    found = survey(reading)
    formats, layouts = reading.findings.formats, reading.findings.layouts
    _section(f"Calls: {found.calls:,}", _counts(formats.most_common()))
    if layouts:
        _section("Columns", _first([(f"{name}: {layout}",) for layout, name in layouts.items()]))
    if encodings := reading.findings.encodings:
        _section("Files that are not UTF-8", _first(list(encodings.items())))
    if found.example:
        example = mask_calls([found.example])[0] if mask else found.example
        _section("One call, as read", _call(example))
    unlabelled = [("(no label)", found.unlabelled)] if found.unlabelled else []
    _section(f"Themes: {len(found.themes):,}", _counts(found.themes.most_common() + unlabelled))
    _problems(found)


def _problems(found: "Survey") -> None:
    problems = {
        "Empty calls": found.empty,
        "Repeated ids, which stop a build": found.repeated_ids,
        "Duplicate calls": found.copies,
        "Duplicate calls under another theme": found.copies_with_another_theme,
        "Theme names that are nearly the same": [
            ", ".join(map(repr, names)) for names in found.similar_themes
        ],
    }
    for title, cases in problems.items():
        if cases:
            _section(f"{title}: {len(cases):,}", _first([(case,) for case in cases]), "bold yellow")
    if not any(problems.values()):
        out.print(Text("No empty calls, duplicates or near-identical theme names.", "green"))


def _call(call: "Call") -> list[Sequence[str]]:
    facts = {"place": call.place, "id": call.id, "label": ", ".join(call.labels)}
    facts["group"] = call.group or ""
    facts["metadata"] = ", ".join(f"{name} = {value}" for name, value in call.metadata.items())
    turns = [(_heading(turn), _clipped(turn.text)) for turn in call.turns]
    rows = [(name, _clipped(value)) for name, value in facts.items() if value]
    return [*rows, *_first(turns, _SHOWN_TURNS)]


def _heading(turn: "Turn") -> str:
    speaker = f"{turn.speaker or '?'}:"
    return speaker if turn.start is None else f"{clock(turn.start)} {speaker}"


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}…"


def _counts(counts: Iterable[tuple[str, int]]) -> list[Sequence[str]]:
    return [(f"{count:>7,}", name) for name, count in counts]


def _first(rows: Sequence[Sequence[str]], shown: int = _SHOWN_CASES) -> list[Sequence[str]]:
    more = [(f"and {len(rows) - shown:,} more",)] if len(rows) > shown else []
    return [*rows[:shown], *more]


def _section(title: str, rows: Iterable[Sequence[str]], style: str = "bold") -> None:
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*(Text(plain(cell), overflow="fold") for cell in row))
    out.print(Text(title, style))
    out.print(Padding(grid, (0, 0, 1, 2), expand=False))
