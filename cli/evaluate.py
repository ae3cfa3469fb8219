"""qindex evaluate"""

from pathlib import Path
from typing import Annotated

import typer

import qindex
from qindex.errors import UsageError

from .cluster import Cluster, open_index
from .inputs import Columns, Encoding, Labels, SkipBad, reading
from .options import AsJson, IndexPath
from .outputs import check_page
from .views.console import say
from .views.evaluation import say_what_was_scored, show_evaluation
from .views.tables import show_json


def evaluate(
    context: typer.Context,
    path: IndexPath,
    test: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TEST]...",
            help="Labelled calls. Without them, a fifth of the index is held out.",
        ),
    ] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Also measure each shortlist alone, and both together.")
    ] = False,
    depth: Annotated[int, typer.Option("--top", min=1, help="The k of recall@k.")] = 10,
    as_json: AsJson = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page with plots. Implies --sweep."),
    ] = None,
    cluster: Cluster = None,
    labels: Labels = None,
    columns: Columns = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
) -> None:
    """Measure an index's accuracy and speed, with exact search beside approximate."""
    if report:
        check_page(report, [path, labels, *(test or [])])
        if report.suffix.lower() not in (".html", ".htm", ""):
            raise UsageError(f"{report}: end the name in .html")
    index = open_index(context, path, cluster)
    with reading(
        test or [], labels=labels, columns=columns, encoding=encoding, skip_bad=skip_bad
    ) as calls:
        evaluation = qindex.evaluate(
            index, calls if test else None, depth=depth, with_sweep=sweep or bool(report)
        )
        say_what_was_scored(evaluation)
        if report:
            from qindex.reports.pages import write_evaluation_report

            write_evaluation_report(evaluation, report)
            say(f"Wrote {report}.")
        (show_json if as_json else show_evaluation)(evaluation)
