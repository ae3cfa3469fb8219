"""How the matches of a text search look in a terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from qindex.outputs import open_output

from .console import clock, out
from .tables import table

if TYPE_CHECKING:
    from qindex.results import Match


def show_matches(matches: Sequence["Match"], output: Path | None) -> None:
    rows = [
        (match.id, match.label or "–", _quote(match), f"{match.distance:.3f}") for match in matches
    ]
    listing = table("", ("call", "theme", "passage", "distance"), rows, text=3)
    if output:
        with open_output(output) as file:
            Console(file=file, width=200).print(listing)
    elif matches:
        out.print(listing)


def _quote(match: "Match") -> str:
    passage = match.passage
    speaker = f"{passage.speaker}: " if passage.speaker else ""
    if passage.start is None:
        return f"{speaker}{passage.text}"
    return f"{clock(passage.start)} {speaker}{passage.text}"
