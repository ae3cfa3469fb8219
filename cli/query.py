"""qindex query"""

import os
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from enum import StrEnum
from itertools import chain, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import qindex
from qindex.errors import InputError, UsageError

from .cluster import Cluster, open_index
from .inputs import Columns, Encoding, Metadata, reading
from .options import IndexPath, ReviewRate, Search, SearchKind, TargetAccuracy, Where
from .outputs import check_folder, check_not_read, check_results_file
from .views.console import counted, say
from .views.results import emit_results

if TYPE_CHECKING:
    from qindex.calls import Call
    from qindex.readers import Reading
    from qindex.reports.review import ReviewSheet
    from qindex.results import Result

_PANEL = "Output"


class Format(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


def query(
    context: typer.Context,
    path: IndexPath,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT]...",
            help="Files or folders of calls, or - to answer standard input as it arrives.",
        ),
    ] = None,
    texts: Annotated[
        list[str] | None, typer.Option("--text", help="A call's text. Repeatable.")
    ] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="ID", help="A stored call's id. Repeatable.")
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="How many neighbours to show.")] = 5,
    k: Annotated[int | None, typer.Option("-k", min=1, help="How many neighbours vote.")] = None,
    search: Search = SearchKind.auto,
    where: Where = None,
    max_distance: Annotated[
        float | None, typer.Option(min=0, help="Leave out farther neighbours. Distances run to π.")
    ] = None,
    target_accuracy: TargetAccuracy = None,
    review_rate: ReviewRate = None,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            help="Show the words that made each theme, and quote the neighbours.",
            rich_help_panel=_PANEL,
        ),
    ] = False,
    spans: Annotated[
        bool,
        typer.Option(
            "--spans",
            help="Give every theme of each call, with the turns and times where it is discussed.",
            rich_help_panel=_PANEL,
        ),
    ] = False,
    partial: Annotated[
        bool,
        typer.Option(
            "--partial",
            help="The calls are still in progress. On standard input, answer after each turn.",
        ),
    ] = False,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            help="By default a table, or what the output's suffix says.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the results here.", rich_help_panel=_PANEL
        ),
    ] = None,
    review: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="Also look for new themes, and write the calls that need review to a sheet.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    cluster: Cluster = None,
    columns: Columns = None,
    metadata: Metadata = None,
    encoding: Encoding = None,
) -> None:
    """Give the theme and the nearest stored calls of each new call."""
    inputs = inputs or []
    if not (inputs or texts or ids):
        raise UsageError("give calls to ask about: files, --text or --id")
    if output:
        check_results_file(output, [path, *inputs])
    form = form or format_of(output)
    if explain and form is Format.csv:
        raise UsageError("a CSV has no room for --explain; use --format table or jsonl")
    if partial and review:
        raise UsageError("a review sheet is for finished calls; leave out --partial or --review")
    index = open_index(context, path, cluster)
    sheet = _review_sheet(review, output, inputs, mask=index.settings.mask) if review else None
    prepared = index.ask(
        top=top,
        k=k,
        search=search.value,
        where=where,
        max_distance=max_distance,
        target_accuracy=target_accuracy,
        review_rate=review_rate,
        explain=explain,
        spans=spans,
        partial=partial,
    )
    if prepared.excludes_all:
        say(f"No stored call has {' and '.join(where or ())}, so no call has a neighbour.")
    live = any(map(_is_live, inputs))
    with ExitStack() as stack:
        read = None
        if inputs:  # one --text should not wait for the readers to be imported
            read = stack.enter_context(
                reading(
                    inputs,
                    columns=columns,
                    metadata=metadata,
                    encoding=encoding,
                    skip_bad=True,
                    partial=partial,
                    requests=live and form is Format.jsonl and output is None,
                )
            )
        calls = chain(read or [], qindex.as_calls(texts or []))
        stored = prepared.answer_stored(ids or [])
        if sheet is None:
            new = _answers(prepared, calls, live=live)
        else:
            asked, kept = tee(calls)
            answers = _answers(prepared, asked, live=live)
            new = _reviewed(index, kept, answers, sheet, is_awaited=live and output is None)
            stored = _put_on_sheet(index.calls(ids or []), stored, sheet)
        results: Iterator[Result] = chain(new, stored)
        if read and (output or review):
            results = _only_if_whole(results, read)
        first = list(islice(results, 1))
        if read and not first and read.findings.skipped:
            raise InputError("no call could be read; nothing was written")
        emit_results(chain(first, results), form.value, output, live=live)
        if output:
            say(f"Wrote {output}.")
        if sheet is not None:
            sheet.save()
            say(f"Wrote {sheet.path}: {counted(len(sheet), 'call')} to review.")


def format_of(output: Path | None) -> Format:
    if output is None or output.suffix.lower() == ".txt":
        return Format.table
    from qindex.reports.results_files import SUFFIXES

    if output.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{output}: end the name in .jsonl, .csv or .txt, or give --format")
    return Format(SUFFIXES[output.suffix.lower()])


def _review_sheet(
    review: Path, output: Path | None, inputs: list[str], *, mask: bool
) -> "ReviewSheet":
    from qindex.reports.review import ReviewSheet

    check_folder(review)
    check_not_read(review, inputs)
    if output and output.resolve() == review.resolve():
        raise UsageError("give --output and --review different files")
    return ReviewSheet(review, mask=mask)


def _only_if_whole(results: Iterable["Result"], read: "Reading") -> Iterator["Result"]:
    """Fail at the end if a file was missing or broke off, so that no output file is written."""
    yield from results
    if lost := read.findings.unfinished:
        raise InputError(f"{lost[0]} could not be read to its end; nothing was written")


def _is_live(given: str) -> bool:
    """Whether calls come from a program or a person, who may await each answer."""
    if given == "-":
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return os.path.exists(given) and Path(given).is_fifo()  # noqa: PTH110 (never raises)


def _answers(
    prepared: "qindex.PreparedQuery", calls: Iterable["Call"], *, live: bool
) -> Iterator["Result"]:
    return (prepared.answer_batch([call])[0] for call in calls) if live else prepared.answer(calls)


def _put_on_sheet(
    calls: Iterable["Call"], results: Iterable["Result"], sheet: "ReviewSheet"
) -> Iterator["Result"]:
    for call, result in zip(calls, results, strict=True):
        sheet.add(call, result)
        yield result


def _reviewed(
    index: "qindex.Index",
    calls: Iterable["Call"],
    results: Iterable["Result"],
    sheet: "ReviewSheet",
    *,
    is_awaited: bool,
) -> Iterator["Result"]:
    """Test the whole batch for new themes, and put the calls that need review on the sheet.

    Results that someone awaits go out before the test, so only the sheet shows their new themes.
    """
    answered = []
    for result in results:
        answered.append(result)
        if is_awaited:
            yield result
    asked = list(calls)
    flagged = qindex.flag_new_themes(asked, answered, index)
    for call, result in zip(asked, flagged, strict=True):
        sheet.add(call, result)
    sizes = Counter(result.new_group.name for result in flagged if result.new_group)
    for name, size in sizes.most_common():
        say(f"A new theme, “{name}”, has {counted(size, 'call')}. Name one of them in the sheet.")
    if not is_awaited:
        yield from flagged
