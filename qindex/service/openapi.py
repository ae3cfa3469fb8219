"""Describe msgspec bodies in OpenAPI. FastAPI describes only Pydantic's, which are slower."""

from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi

from qindex.service.schemas import Error

_REF = "#/components/schemas/{name}"
_ERRORS = {
    401: "The token is missing or wrong.",
    403: "The Host or Origin is refused, or the server is read-only.",
    413: "The body or the batch is over the server's limit.",
    422: "The input is bad.",
    503: "The index cannot be read or written.",
}


class OpenApiBuilder:
    """Collects the types that the routes use, and builds the document."""

    def __init__(self) -> None:
        self._types: list[type] = []

    def route(self, request: type | None, response: type) -> dict[str, Any]:
        """The keyword arguments that describe a route to FastAPI."""
        responses = {200: {"content": self._content(response)}}
        responses |= {
            status: {"description": text, "content": self._content(Error)}  # type: ignore[dict-item]
            for status, text in _ERRORS.items()
        }
        if request is None:
            return {"responses": responses}
        body = {"required": True, "content": self._content(request)}
        return {"responses": responses, "openapi_extra": {"requestBody": body}}

    def document(self, router: APIRouter, limits: str) -> dict[str, Any]:
        document = get_openapi(
            title="qindex", version=version("qindex"), description=limits, routes=router.routes
        )
        document["components"] = {
            "schemas": msgspec.json.schema_components(self._types, ref_template=_REF)[1],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        }
        document["security"] = [{"token": []}]
        document["paths"]["/health"]["get"]["security"] = []
        return document

    def _content(self, body: type) -> dict[str, Any]:
        self._types.append(body)
        return {"application/json": {"schema": {"$ref": _REF.format(name=body.__name__)}}}
