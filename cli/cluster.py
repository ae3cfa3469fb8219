"""The `--cluster` option, and opening an index of either kind with it."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import qindex

if TYPE_CHECKING:
    from distributed import Client

Cluster = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="ADDRESS|local",
        help="Work in shards, on this Dask scheduler or on workers started here.",
    ),
]


def open_index(context: typer.Context, path: Path, cluster: str | None) -> "qindex.Index":
    return qindex.load(path, cluster=client_for(context, cluster))


def edit_index(
    context: typer.Context, path: Path, cluster: str | None
) -> AbstractContextManager["qindex.Index"]:
    return qindex.editing(path, cluster=client_for(context, cluster))


def client_for(context: typer.Context, cluster: str | None) -> "Client | None":
    """A connection that lasts until the command ends."""
    return None if cluster is None else context.with_resource(qindex.connect(cluster))
