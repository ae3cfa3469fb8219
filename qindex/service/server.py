"""Listen on a port and run the application under uvicorn."""

import os
import secrets
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from os import PathLike
from urllib.parse import quote

from qindex.errors import UsageError
from qindex.service.defaults import (
    DEFAULT_HOST,
    DEFAULT_MAX_BODY_MB,
    DEFAULT_MAX_CALLS,
    DEFAULT_PORT,
)

# Longer than most clients keep an idle connection, so they seldom write to one that is closing.
_KEEP_ALIVE_SECONDS = 75
_EXTRA = ("fastapi", "python_multipart", "uvicorn")
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(
    path: str | PathLike[str],
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
    read_only: bool = False,
    max_body_mb: int = DEFAULT_MAX_BODY_MB,
    max_calls: int = DEFAULT_MAX_CALLS,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve an index's API and workbench until the process is interrupted.

    Args:
        path: the index file.
        host: the address to listen on.
        port: the port to listen on, or 0 for any free one.
        token: the secret that clients must send. By default it is the environment's
            `QINDEX_TOKEN`, or else a random one.
        allowed_hosts: further names that requests may give as their Host.
        read_only: refuse every change.
        max_body_mb: the largest request body, in millions of bytes.
        max_calls: the most calls in one request.
        on_ready: is called with the workbench's link once the port is open. The link holds the
            token only if it is a random one.

    Raises:
        IndexFileError: the index cannot be read.
        UsageError: the extra is not installed, the address cannot be listened on, or the token
            is not usable.
    """
    if not all(map(find_spec, _EXTRA)):
        raise UsageError("serving needs the `serve` extra; in the checkout, pip install '.[serve]'")
    import uvicorn

    from qindex.service.app import create_app

    given = token if token is not None else os.environ.get("QINDEX_TOKEN") or None
    token = secrets.token_urlsafe(24) if given is None else given
    app = create_app(
        path,
        token=token,
        host=host,
        allowed_hosts=allowed_hosts,
        read_only=read_only,
        max_body_mb=max_body_mb,
        max_calls=max_calls,
    )
    # uvicorn's access log would hold whole URLs. The application writes its own.
    config = uvicorn.Config(
        app,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        access_log=False,
        log_config=None,
        server_header=False,
        ws="none",
        lifespan="off",
    )
    # uvicorn finishes the requests in progress at Ctrl+C, and then raises it again.
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        link = _link(host, listener.getsockname()[1])
        on_ready(f"{link}?token={quote(token)}" if given is None else link)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # the socket library would take it to mean every address
        raise UsageError("the host to listen on is empty")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(f"cannot listen on {host} port {port}: {cause}") from None
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _link(host: str, port: int) -> str:
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
