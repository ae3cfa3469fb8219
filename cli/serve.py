"""qindex serve"""

import logging
from typing import Annotated

import typer

import qindex

from .options import IndexPath
from .views.console import say


def serve(
    path: IndexPath,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on, or 0 for any free one.")
    ] = 8000,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every change.")] = False,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host",
            metavar="NAME",
            help="Another name by which clients reach the server, such as a proxy's. Repeatable.",
        ),
    ] = None,
    max_body_mb: Annotated[int, typer.Option(min=1, help="The largest request, in MB.")] = 32,
    max_calls: Annotated[int, typer.Option(min=1, help="The most calls in one request.")] = 10_000,
) -> None:
    """Serve an HTTP API, and a workbench to review, discover and search in the browser.

    Clients need a token. Set it in QINDEX_TOKEN, or the server makes one and prints it in a link.
    """
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("qindex.service").setLevel(logging.INFO)

    def announce(link: str) -> None:
        say(f"Serving {path}{', read-only' if read_only else ''}. Press Ctrl+C to stop. Open:")
        print(link, flush=True)

    qindex.serve(
        path,
        host=host,
        port=port,
        allowed_hosts=allowed_hosts or (),
        read_only=read_only,
        max_body_mb=max_body_mb,
        max_calls=max_calls,
        on_ready=announce,
    )
