"""How results look in a terminal, and their way to it or to a file."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from qindex.outputs import open_output

from .console import counted, out, plain
from .explanation import reason_lines, snippet_line
from .timeline import timeline_lines

if TYPE_CHECKING:
    from qindex.results import Result

_STATUS_STYLES = {"accepted": "green", "review": "yellow", "no-match": "red"}


def emit_results(
    results: Iterable["Result"],
    form: Literal["table", "jsonl", "csv"],
    output: Path | None,
    *,
    live: bool,
) -> None:
    """Print results as they come, or write them to a file that appears once it is complete."""
    if form == "table":
        _emit_table(results, output)
        return
    from qindex.reports.results_files import records, write_results

    if output:
        write_results(results, output, form)
        return
    for record in records(results, form, live=live):
        # JSON has its own escapes. A CSV has none, and this may be a terminal.
        sys.stdout.buffer.write(f"{plain(record) if form == 'csv' else record}\n".encode())
        sys.stdout.buffer.flush()


def _emit_table(results: Iterable["Result"], output: Path | None) -> None:
    if output is None:
        show_results(results)
        return
    with open_output(output) as file:
        show_results(results, Console(file=file))


def show_results(results: Iterable["Result"], console: Console = out) -> None:
    for result in results:
        console.print(Text("\n").join([_heading(result), *_details(result)]), soft_wrap=True)


def _heading(result: "Result") -> Text:
    heading = Text(f"{plain(result.id)}  ")
    heading.append(plain(result.label or "–"), "bold")
    if result.confidence is not None:
        heading.append(f"  confidence {result.confidence:.2f}")
    heading.append(f"  {result.status}", _STATUS_STYLES[result.status])
    if result.turns is not None:
        heading.append(f"  after {counted(result.turns, 'turn')}", "dim")
    if result.new_group:
        heading.append(f"  new theme: {plain(result.new_group.name)}")
    elif result.second and not (result.explanation or result.themes):
        heading.append(f"  also {plain(result.second)}")
    return heading


def _details(result: "Result") -> Iterator[Text]:
    yield from timeline_lines(result.themes or [])
    explanation = result.explanation
    if explanation and result.label:
        yield from reason_lines(result.label, explanation)
        yield Text()
    ids = [plain(neighbor.id) for neighbor in result.neighbors]
    width = max(map(cell_len, ids), default=0)
    for neighbor, id_ in zip(result.neighbors, ids, strict=True):
        theme = plain(neighbor.label or "–")
        yield Text(f"  {neighbor.distance:.3f}  {set_cell_size(id_, width)}  {theme}", "dim")
        if explanation:
            yield snippet_line(explanation.snippets[neighbor.id], explanation)
    if explanation and ids:
        yield Text()
