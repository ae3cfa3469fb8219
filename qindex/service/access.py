"""Decide whether a request may reach the server, from its headers alone."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

_SAFE_METHODS = ("GET", "HEAD")


class AccessPolicy:
    """The Host, Origin and token checks.

    Args:
        token: the secret that clients send as `Authorization: Bearer`.
        host: the address that the server listens on.
        allowed_hosts: further names by which clients reach it, such as a proxy's.
    """

    def __init__(self, token: str, host: str, allowed_hosts: Iterable[str]) -> None:
        self._token = token
        # Browsers send a cookie to every port of its host, so it is not the token itself.
        self.cookie_value = hmac.new(token.encode(), b"workbench", "sha256").hexdigest()
        self.cookie_name = "qindex-" + hmac.new(token.encode(), b"name", "sha256").hexdigest()[:8]
        self._hosts = {"localhost", "127.0.0.1", "::1", host.lower()}
        self._hosts.update(_host_name(name) or name for name in allowed_hosts)
        self._on_every_address = _is_address(host) and ipaddress.ip_address(host).is_unspecified
        if self._on_every_address:
            self._hosts.add(socket.gethostname().lower())

    def check_host(self, request: Request) -> None:
        """Stop DNS rebinding, in which another site points its own name at this server."""
        name = _host_name(request.headers.get("host", ""))
        if name not in self._hosts and not (self._on_every_address and _is_address(name)):
            raise HTTPException(403, "Host: this name is not among the server's allowed hosts")

    def check_origin(self, request: Request) -> None:
        """Refuse what another web page makes a browser send, except for following a link."""
        headers = request.headers
        host, origin = headers["host"], headers.get("origin")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Origin: other web pages may not use this server")
        # Browsers send no Origin for an image, a script or a frame.
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign and headers.get("sec-fetch-dest") != "document":
            raise HTTPException(403, "Sec-Fetch-Site: other web pages may not use this server")

    def check_token(self, request: Request) -> None:
        """Require the token, or the cookie that a browser got for it."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.is_token(given.strip()):
            return
        # A browser names the origin of every POST. Without one, the cookie proves nothing.
        may_use_cookie = request.method in _SAFE_METHODS or "origin" in request.headers
        if may_use_cookie and _equal(request.cookies.get(self.cookie_name, ""), self.cookie_value):
            return
        raise HTTPException(
            401,
            "Authorization: the token is missing or wrong; send it as `Bearer TOKEN`",
            {"WWW-Authenticate": "Bearer"},
        )

    def is_token(self, given: str) -> bool:
        return _equal(given, self._token)


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _host_name(header: str) -> str:
    """A Host header without its port, in lower case. Empty if it is malformed."""
    try:
        parts = urlsplit(f"//{header}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == header and "@" not in header else ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
