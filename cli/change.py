"""qindex add, remove, relabel and refit. Each is all or nothing, and waits for other writers."""

import shlex
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qindex.errors import InputError, UsageError

from .cluster import Cluster, edit_index
from .inputs import (
    EXIT_SKIPPED,
    Columns,
    Encoding,
    Labels,
    Metadata,
    SkipBad,
    column_names,
    reading,
)
from .options import Changes, IndexPath, Inputs, System, Where, pairs, settings_from
from .views.console import counted, say

if TYPE_CHECKING:
    from qindex.index import Index

NewThemes = Annotated[
    bool,
    typer.Option(
        "--new-themes", help="Accept a new theme that resembles a known one or looks like a note."
    ),
]


def add(
    context: typer.Context,
    path: IndexPath,
    inputs: Inputs,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace stored calls that have the same ids.")
    ] = False,
    new_themes: NewThemes = False,
    cluster: Cluster = None,
    labels: Labels = None,
    columns: Columns = None,
    metadata: Metadata = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
) -> None:
    """Add calls to an index."""
    with reading(
        inputs,
        labels=labels,
        columns=columns,
        metadata=metadata,
        encoding=encoding,
        skip_bad=skip_bad,
    ) as calls:
        with edit_index(context, path, cluster) as index:
            known = index.themes
            change = index.add(calls, replace=replace, new_themes=new_themes)
        replaced = f" and replaced {change.replaced:,}" if change.replaced else ""
        say(f"Added {counted(change.added, 'call')}{replaced}; {path} holds {len(index):,}.")
        _say_new_themes(index, known)
        if change.refit_due:
            say(f"A refit is due: {change.refit_due}. Run: qindex refit {shlex.quote(str(path))}")


def remove(
    context: typer.Context,
    path: IndexPath,
    more_ids: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="ID...", help="The ids of calls to erase.")
    ] = None,
    where: Where = None,
    cluster: Cluster = None,
) -> None:
    """Erase calls from an index, with every trace of them."""
    if bool(ids) == bool(where) or (more_ids and not ids):
        raise UsageError("say which calls to erase, with either --id or --where")
    given = [*(ids or ()), *(more_ids or ())]
    with edit_index(context, path, cluster) as index:
        change = index.remove([_stored(id_, index) for id_ in given], where=where)
        if not change.removed:
            raise InputError(f"no stored call has {' and '.join(where or ())}; nothing was erased")
    say(f"Erased {counted(change.removed, 'call')}; {path} holds {len(index):,}.")


def relabel(
    context: typer.Context,
    path: IndexPath,
    table: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TABLE]",
            help="A table of ids and their right labels. A blank changes nothing.",
        ),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OLD=NEW", help="Rename a theme, or merge it into another. Repeatable."
        ),
    ] = None,
    skip_unknown: Annotated[
        bool,
        typer.Option(
            "--skip-unknown", help="Go on past ids that are not stored, list them, and exit with 3."
        ),
    ] = False,
    new_themes: NewThemes = False,
    cluster: Cluster = None,
    columns: Columns = None,
    encoding: Encoding = None,
) -> None:
    """Correct labels, and rename or merge themes."""
    from qindex.readers import read_label_lists
    from qindex.readers.labels import by_stored_id

    if not table and not rename:
        raise UsageError("give a table of labels, or --rename OLD=NEW")
    labels = read_label_lists(table, column_names(columns), encoding) if table else {}
    themes = pairs(rename, "--rename", "OLD=NEW")
    with edit_index(context, path, cluster) as index:
        known, labels = (
            [*index.themes, *themes.values()],
            by_stored_id(labels, index.__contains__, lambda id_: next(index.calls(id_)).source),
        )
        skipped = [id_ for id_ in labels if id_ not in index] if skip_unknown else []
        for id_ in skipped:
            say(f"Skipped {table}: the index has no call with the id {id_!r}")
            del labels[id_]
        change = index.relabel(labels, themes=themes, new_themes=new_themes)
    themes_left = counted(len(index.themes), "theme")
    say(f"Relabelled {counted(change.relabelled, 'call')}; {path} has {themes_left}.")
    _say_new_themes(index, known)
    if skipped:
        raise typer.Exit(EXIT_SKIPPED)


def refit(
    context: typer.Context,
    path: IndexPath,
    system: System = None,
    changes: Changes = None,
    cluster: Cluster = None,
) -> None:
    """Fit everything again from the stored text, under the same system or another."""
    with edit_index(context, path, cluster) as index:
        index.refit(system, **settings_from(changes))
    say(f"Refitted {path}: {counted(len(index), 'call')}, system {index.settings.system}.")


def _stored(id_: str, index: "Index") -> str:
    """The readers store ids in NFC, and one pasted from a file's name may not be."""
    composed = unicodedata.normalize("NFC", id_)
    return id_ if composed == id_ or id_ in index else composed


def _say_new_themes(index: "Index", known: list[str]) -> None:
    if new := sorted(set(index.themes) - set(known)):
        say(f"New themes: {', '.join(new)}")
