"""qindex discover"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import qindex
from qindex.errors import UsageError

from .inputs import Columns, Encoding, SkipBad, reading
from .options import AsJson, Changes, settings_from
from .outputs import check_folder, check_not_read, check_page
from .views.console import say
from .views.discovery import say_next_step, show_discovery
from .views.tables import show_json

_INDEX_SUFFIXES = (".h5", ".hdf5")


def discover(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...",
            help="Files or folders of calls, - for standard input, or one .h5 index.",
        ),
    ],
    groups: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many groups. By default the calls decide."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="INDEX", help="List only the groups that are new to this index."),
    ] = None,
    system: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE.toml", help="The system that finds the neighbours."),
    ] = None,
    changes: Changes = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same groups.")] = 0,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="SHEET.csv",
            help="Write a sheet to name the groups in, for --labels, and a page beside it.",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write the page, with a map of the calls, here."),
    ] = None,
    as_json: AsJson = False,
    columns: Columns = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
) -> None:
    """Group unlabelled calls by theme, or find the themes that are new to an index."""
    from qindex.reports.sheets import check_group_sheet, write_group_sheet

    is_index = any(Path(given).suffix.lower() in _INDEX_SUFFIXES for given in inputs)
    if is_index and len(inputs) > 1:
        raise UsageError("give one index or some files of calls; to compare them, use --against")
    if output:
        check_folder(output)
        check_not_read(output, inputs)
        check_group_sheet(output)
    page = report or (output and output.with_suffix(".html"))
    if page:
        if page == output:
            raise UsageError("give --output and --report different files")
        check_page(page, [*inputs, against])
    with ExitStack() as stack:
        read = reading(inputs, columns=columns, encoding=encoding, skip_bad=skip_bad)
        found = qindex.discover(
            qindex.load(inputs[0]) if is_index else stack.enter_context(read),
            groups=groups,
            against=qindex.load(against) if against else None,
            system=system,
            seed=seed,
            **settings_from(changes),
        )
        if output:
            write_group_sheet(found, output)
            say(f"Wrote {output}.")
        if page:
            from qindex.reports.pages import write_discovery_page

            write_discovery_page(found, page)
            say(f"Wrote {page}.")
        if as_json:
            show_json({"groups": found.groups, "calls": found.calls, "empty": found.empty})
        else:
            show_discovery(found)
        if output and found.groups:
            say_next_step(inputs, output, against, is_index=is_index)
            if is_index:
                say("Calls in a blank group, or on a group's edge, will keep any label they have.")
