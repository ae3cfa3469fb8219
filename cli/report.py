"""qindex report"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import qindex
from qindex.errors import UsageError

from .options import AsJson
from .outputs import check_page, check_report_table
from .views.console import say
from .views.tables import show_json
from .views.trends import say_what_was_counted, show_trends

if TYPE_CHECKING:
    from qindex.reports.trends import By, Trends

_PERIODS: tuple["By", ...] = ("day", "week")


def report(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULTS...", help="The .jsonl or .csv files that query wrote."),
    ],
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also write a page with plots (.html) or the figures (.csv). Repeatable.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="day|week|COLUMN",
            help="The period, which by default is a day for up to a month of calls and then a "
            "week. Or group, or a metadata column such as team, to break the calls down by. "
            "Repeatable.",
        ),
    ] = None,
    corrections: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="SHEET",
            help="A filled review sheet, or any table of ids and labels. Repeatable.",
        ),
    ] = None,
    date_column: Annotated[
        str | None,
        typer.Option("--date", metavar="COLUMN", help="The calls' date column, if it is not date."),
    ] = None,
    date_format: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="For dates that are not ISO 8601, as in %d/%m/%Y."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report what changed, what is new, and each theme's share of the calls."""
    from qindex.reports.results_files import read_results
    from qindex.reports.trends import read_corrections

    by, corrections = by or [], corrections or []
    periods = [period for period in _PERIODS if period in by]
    if len(periods) > 1:
        raise UsageError("give --by day or --by week, not both")
    for output in outputs or ():
        check = check_report_table if _is_table(output) else check_page
        check(output, [*results, *corrections])
    found = qindex.report(
        read_results(*results),
        by=periods[0] if periods else None,
        breakdown=[column for column in by if column not in _PERIODS],
        corrections=read_corrections(*corrections, date_column=date_column),
        date_column=date_column,
        date_format=date_format,
    )
    say_what_was_counted(found)
    for output in outputs or ():
        _write(found, output)
        say(f"Wrote {output}.")
    (show_json if as_json else show_trends)(found)


def _is_table(output: Path) -> bool:
    if output.suffix.lower() not in (".csv", ".html", ".htm", ""):
        raise UsageError(f"{output}: end the name in .html or .csv")
    return output.suffix.lower() == ".csv"


def _write(found: "Trends", output: Path) -> None:
    if _is_table(output):
        from qindex.reports.trends_table import write_trends_table

        write_trends_table(found, output)
    else:
        from qindex.reports.pages import write_trends_report

        write_trends_report(found, output)
