"""What surrounds every request: the access checks, the body limit, security headers and the log."""

import logging
import time
import traceback

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qindex.service.access import AccessPolicy
from qindex.service.errors import error_response

log = logging.getLogger("qindex.service")

_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        # Inline styles size the bars and style the embedded report. No inline script can run.
        b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        b"img-src data:; connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; "
        b"form-action 'self'; base-uri 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),  # keeps transcripts out of the browser's disk cache
]


class Guard:
    """ASGI middleware that refuses a request before any of its body is read."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy, max_body_bytes: int) -> None:
        self.app, self.policy, self.max_body_bytes = app, policy, max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            await self._handle(Request(scope), receive, send)

    async def _handle(self, request: Request, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)
            if message["type"] == "http.response.body" and not message.get("more_body"):
                _log_request(request, status, time.perf_counter() - start)

        try:
            app = self._check(request) or self.app
            await app(request.scope, self._limited(receive), send_with_headers)
        except ClientDisconnect:
            return
        except Exception as error:
            if not isinstance(error, HTTPException):
                # An exception's message may quote a call, so only its type and place are logged.
                frames = "".join(traceback.format_tb(error.__traceback__))
                log.error("Unexpected %s at:\n%s", type(error).__name__, frames)
            if not status:
                await error_response(request, error)(request.scope, receive, send_with_headers)

    def _check(self, request: Request) -> Response | None:
        """Raise if the request is refused. Return a response if it is the sign-in link."""
        policy, path = self.policy, request.scope["path"]
        policy.check_host(request)
        policy.check_origin(request)
        if path == "/" and policy.is_token(request.query_params.get("token", "")):
            return self._sign_in(request)
        if path != "/health":
            policy.check_token(request)
        self._check_size(int(request.headers.get("content-length", 0)))
        return None

    def _sign_in(self, request: Request) -> Response:
        """Trade the link's token for a cookie, and take the token out of the address bar."""
        response = RedirectResponse("/", 303)
        response.set_cookie(
            self.policy.cookie_name,
            self.policy.cookie_value,
            httponly=True,
            samesite="lax",
            secure=request.scope["scheme"] == "https",
        )
        return response

    def _limited(self, receive: Receive) -> Receive:
        """Count the body as it arrives, since a chunked request declares no length."""
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return receive_within_limit

    def _check_size(self, size: int) -> None:
        if size > self.max_body_bytes:
            raise HTTPException(
                413, f"the body is over {self.max_body_bytes:,} bytes; send the calls in parts"
            )


def _log_request(request: Request, status: int, seconds: float) -> None:
    # The route's pattern stands for the URL, which may hold an id, search words or the token.
    route = getattr(request.scope.get("route"), "path_format", "-")
    if route != "-" or status >= 400:  # leaves out the style sheet and the script
        log.info("%s %s %d %.1f ms", request.method, route, status, 1e3 * seconds)
