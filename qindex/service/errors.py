"""Turn an exception into a response: JSON for a program, and a page for a browser."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from qindex.errors import InputError, QindexError, UsageError
from qindex.service.rendering import json_response, page
from qindex.service.schemas import Error

EXPECTED_ERRORS = (HTTPException, RequestValidationError, QindexError)


def error_response(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] = {}
    match error:
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers or {}
        case RequestValidationError():
            first = error.errors()[0]
            status, detail = 422, f"{first['loc'][-1]}: {first['msg']}"
        case InputError() | UsageError():
            status, detail = 422, str(error)
        case QindexError():  # the index cannot be read or written, which is not the client's fault
            status, detail = 503, str(error)
        case _:
            status, detail = 500, "the server failed unexpectedly; its log says where"
    if request.headers.get("accept", "").startswith("text/html"):
        template = "sign_in.html" if status == 401 else "error.html"
        response = page(request, template, status=status, detail=detail)
    else:
        response = json_response(Error(detail))
    response.status_code = status
    response.headers.update(headers)
    return response


@contextmanager
def prefix_errors(field: str, kind: type[QindexError] | None = None) -> Iterator[None]:
    """Prefix the library's errors (or only one kind) with the request's field that caused them."""
    kinds = (kind,) if kind else (InputError, UsageError)
    try:
        yield
    except kinds as error:
        raise InputError(f"{field}: {error}") from None
