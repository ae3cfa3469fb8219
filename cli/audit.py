"""qindex audit"""

from pathlib import Path
from typing import Annotated

import typer

import qindex

from .options import AsJson, IndexPath, Search, SearchKind
from .outputs import check_folder
from .views.audit import show_audit
from .views.console import counted, say
from .views.tables import show_json

_SHOWN = 20


def audit(
    path: IndexPath,
    top: Annotated[
        int | None,
        typer.Option(min=1, help=f"How many of each to list: {_SHOWN} in tables, otherwise all."),
    ] = None,
    overlap: Annotated[
        float | None,
        typer.Option(help="The share of word pairs that near-duplicates have in common: 0.8."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="SHEET.csv",
            help="Write the suspects with their text, to correct and then give to relabel.",
        ),
    ] = None,
    search: Search = SearchKind.auto,
    as_json: AsJson = False,
) -> None:
    """Find wrong labels, near-duplicates, and themes to merge or split."""
    from msgspec.structs import replace

    from qindex.evaluation.audit import DEFAULT_OVERLAP, audit
    from qindex.reports.sheets import check_audit_sheet, write_audit_sheet

    if output:
        check_folder(output)
        check_audit_sheet(output)
    least = DEFAULT_OVERLAP if overlap is None else overlap
    index = qindex.load(path)
    found = audit(index, search=search.value, overlap=least)
    listed = replace(found, suspects=found.suspects[:top], duplicates=found.duplicates[:top])
    if output:
        write_audit_sheet(listed, index, output)
        suspects = counted(len(listed.suspects), "suspect")
        say(f"Wrote {output}: {suspects}. Fill in its label column, and give it to qindex relabel.")
    if as_json:
        show_json(listed)
    else:
        show_audit(found, top or _SHOWN)
