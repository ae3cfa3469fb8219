"""qindex search"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import qindex

from .cluster import Cluster, open_index
from .options import IndexPath, Where
from .outputs import check_matches_file
from .query import Format, format_of
from .views.console import counted, plain, say
from .views.matches import show_matches


def search(
    context: typer.Context,
    path: IndexPath,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A few words, or a question.")],
    top: Annotated[int, typer.Option(min=1, help="The most calls to list.")] = 10,
    where: Where = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", help="By default a table, or what the output's suffix says."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the matches here.")
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Find the stored calls that match a text, and quote the passage that matches."""
    from qindex.reports.matches import match_records, write_matches

    if output:
        check_matches_file(output, [path])
    form = form or format_of(output)
    matches = qindex.search_text(open_index(context, path, cluster), text, top=top, where=where)
    if not matches:
        say(f"No stored call{' with ' + ' and '.join(where) if where else ''} matches the text.")
    kind: Literal["csv", "jsonl"] = "csv" if form is Format.csv else "jsonl"
    if form is Format.table:
        show_matches(matches, output)
    elif output:
        write_matches(matches, output, kind)
    else:
        for record in match_records(matches, kind):
            # JSON has its own escapes. A CSV has none, and this may be a terminal.
            sys.stdout.buffer.write(f"{plain(record) if form is Format.csv else record}\n".encode())
    if output:
        say(f"Wrote {output}: {counted(len(matches), 'call')}.")
