"""The options and the messages that every command which reads calls shares."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import qindex
from qindex.errors import InputError

from .hints import with_flags
from .options import pairs
from .views.console import say

if TYPE_CHECKING:
    from qindex.readers import Reading

EXIT_SKIPPED = 3
_PANEL = "Input"

Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        metavar="TABLE",
        help="A table of labels, joined to the calls by id or file name.",
        rich_help_panel=_PANEL,
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name the column for id, label, text, speaker, order or group. Repeatable.",
        rich_help_panel=_PANEL,
    ),
]
Metadata = Annotated[
    list[str] | None,
    typer.Option(
        "--metadata",
        metavar="COLUMN,...",
        help="Keep only these metadata columns; '' keeps none. By default all are kept.",
        rich_help_panel=_PANEL,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The encoding of files that are not Unicode, such as cp850. Detected by default.",
        rich_help_panel=_PANEL,
    ),
]
SkipBad = Annotated[
    bool,
    typer.Option(
        "--skip-bad",
        help="Go on past bad files and rows, list them, and exit with 3.",
        rich_help_panel=_PANEL,
    ),
]


def column_names(options: Sequence[str] | None) -> dict[str, str]:
    return pairs(options, "--column", "ROLE=NAME")


def _metadata_names(options: Sequence[str] | None) -> list[str] | None:
    if not options:
        return None
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


@contextmanager
def reading(
    paths: Sequence[str | Path],
    *,
    labels: Path | None = None,
    columns: Sequence[str] | None = None,
    metadata: Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    requests: bool = False,
    partial: bool = False,
    shares_labels: bool = False,
) -> Iterator["Reading"]:
    """Read calls for a command, which does its work inside, and exit with 3 after any skip.

    With `requests`, each line of a pipe is a request, and a bad one is answered on standard output.
    With `partial`, each line of a pipe is the next turn of a call in progress.
    With `shares_labels`, the table of labels may be meant for the command's other inputs.
    """
    calls = qindex.read(
        paths,
        labels=labels,
        columns=column_names(columns),
        metadata=_metadata_names(metadata),
        encoding=encoding,
        on_skip=(_answer_skip if requests else _report_skip) if skip_bad else None,
        requests=requests,
        partial=partial,
    )
    calls.needs_label_match = not shares_labels
    try:
        yield calls
    finally:
        # After a failure too: what was left out may be the reason for it.
        for remark in calls.remarks():
            say(with_flags(remark))
    if calls.findings.skipped:
        say(f"Bad files or rows skipped: {calls.findings.skipped:,}")
        raise typer.Exit(EXIT_SKIPPED)


def _report_skip(error: InputError) -> None:
    say(f"Skipped {with_flags(error)}")


def _answer_skip(error: InputError) -> None:
    from qindex.readers import RequestError

    _report_skip(error)
    if isinstance(error, RequestError):
        reply = {"id": error.id, "status": "error", "error": with_flags(error)}
        sys.stdout.buffer.write(f"{json.dumps(reply)}\n".encode())
        sys.stdout.buffer.flush()
