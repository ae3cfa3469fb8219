"""Assemble the ASGI application."""

import re
import sys
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from qindex.errors import UsageError
from qindex.review_store import ReviewStore
from qindex.service import api, workbench
from qindex.service.access import AccessPolicy
from qindex.service.defaults import DEFAULT_HOST, DEFAULT_MAX_BODY_MB, DEFAULT_MAX_CALLS
from qindex.service.errors import EXPECTED_ERRORS, error_response
from qindex.service.live_index import LiveIndex
from qindex.service.middleware import Guard
from qindex.service.state import Service


def create_app(
    path: str | PathLike[str],
    *,
    token: str,
    host: str = DEFAULT_HOST,
    allowed_hosts: Iterable[str] = (),
    read_only: bool = False,
    max_body_mb: int = DEFAULT_MAX_BODY_MB,
    max_calls: int = DEFAULT_MAX_CALLS,
) -> FastAPI:
    """Make the API and the workbench as an ASGI application, for a server of your own.

    Args:
        path: the index file.
        token: the secret that every request but `/health` must carry.
        host: the address that the server will listen on. Requests may name it as their Host.
        allowed_hosts: further names that requests may give as their Host.
        read_only: refuse every change.
        max_body_mb: the largest request body, in millions of bytes.
        max_calls: the most calls in one request.

    Returns:
        The application, with the index loaded.

    Raises:
        IndexFileError: the index cannot be read.
        UsageError: the token is empty or cannot be sent in a header.
    """
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("the token must be printable ASCII without spaces, and not empty")
    service = Service(LiveIndex(Path(path)), ReviewStore(Path(path)), read_only, max_calls)
    # The first query loads the search kernels, and no client should wait for that.
    service.index.current().query(["hello"])

    app = FastAPI(
        # Both of these pages would load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        # Traces would hold whole URLs, with ids, search words and the token.
        telemetry={"tracing": False, "logs": False, "metrics": False, "auto_configure": False},
        # The upload page limits the files to `max_calls`, in place of the parser's 1,000.
        form_limits={"max_files": sys.maxsize},
    )
    app.state.service = service
    app.include_router(api.router)
    for router in workbench.ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("qindex.service", "static")]))
    for kind in EXPECTED_ERRORS:
        app.add_exception_handler(kind, error_response)
    policy = AccessPolicy(token, host, allowed_hosts)
    app.add_middleware(Guard, policy=policy, max_body_bytes=max_body_mb * 1_000_000)

    limits = f"A request may hold at most {max_body_mb} MB and {max_calls:,} calls."
    document = api.openapi.document(api.router, limits)
    app.openapi = lambda: document  # type: ignore[method-assign]
    return app
