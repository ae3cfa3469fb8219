"""The JSON API. Each route decodes its body, calls the Python API, and encodes the answer."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, get_type_hints

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

import qindex
from qindex import Call, Summary
from qindex.errors import IndexFileError, InputError, UsageError
from qindex.readers import calls_from_json
from qindex.results import Change
from qindex.service import schemas
from qindex.service.errors import prefix_errors
from qindex.service.openapi import OpenApiBuilder
from qindex.service.rendering import json_response
from qindex.service.state import Service, service_of

Handler = TypeVar("Handler", bound=Callable[..., object])

_TEXT = msgspec.json.Decoder(str)

router = APIRouter()
openapi = OpenApiBuilder()


def post(path: str, *, changes: bool = False) -> Callable[[Handler], Handler]:
    """Make `handler(service, body)` a route. Its annotations give the two bodies' schemas."""

    def register(handler: Handler) -> Handler:
        types = get_type_hints(handler)
        decoder = msgspec.json.Decoder(types["body"])

        def respond(service: Service, body: schemas.Body) -> Response:
            return json_response(handler(service, body))

        async def endpoint(request: Request) -> Response:
            service = service_of(request)
            if changes:
                service.check_writable()
            # Decoding holds the GIL, so it would block the event loop from a thread too.
            body = _decode(decoder, await request.body())
            readers = (
                service.partial_readers if getattr(body, "partial", False) else service.readers
            )
            threads = service.writer if changes else readers
            return await asyncio.wrap_future(threads.submit(respond, service, body))

        schema = openapi.route(types["body"], types["return"])
        router.post(path, name=handler.__name__, description=handler.__doc__, **schema)(endpoint)
        return handler

    return register


@post("/query")
def query(service: Service, body: schemas.QueryRequest) -> schemas.QueryResponse:
    """Give each call's theme and nearest stored calls, as `qindex query --format jsonl` does."""
    options = msgspec.structs.asdict(body)
    records, ids = options.pop("calls"), options.pop("ids")
    if records is None and not ids:
        raise InputError("give the calls to classify, as `calls` or `ids`")
    service.check_count("calls", len(records or ()) + len(ids))
    index = service.index.current()
    with prefix_errors(
        _given(body, "where", "target_accuracy", "review_rate") or "body", UsageError
    ):
        results = index.query(_calls_and_texts(records), **options) if records else []
        if ids:
            with prefix_errors("ids", InputError):
                results += index.query_stored(ids, **options)
    return schemas.QueryResponse(results)


@post("/search")
def search(service: Service, body: schemas.SearchRequest) -> schemas.SearchResponse:
    """Find the stored calls that match a text, as `qindex search --format jsonl` does."""
    index = service.index.current()
    with prefix_errors(_given(body, "where") or "text"):
        matches = qindex.search_text(index, body.text, top=body.top, where=body.where)
    return schemas.SearchResponse(matches)


@post("/add", changes=True)
def add(service: Service, body: schemas.AddRequest) -> Change:
    """Store calls, all or none. The answer comes once they are on disk."""
    service.check_count("calls", len(body.calls))
    calls = list(calls_from_json({f"calls[{at}]": item for at, item in enumerate(body.calls)}))
    with service.index.editing() as index, prefix_errors("calls"):
        return index.add(calls, replace=body.replace, new_themes=body.new_themes)


@post("/relabel", changes=True)
def relabel(service: Service, body: schemas.RelabelRequest) -> Change:
    """Correct labels, then rename or merge themes. The answer comes once that is on disk."""
    service.check_count("labels", len(body.labels))
    with service.index.editing() as index, prefix_errors(_given(body, "labels", "themes")):
        return index.relabel(body.labels, themes=body.themes, new_themes=body.new_themes)


@post("/remove", changes=True)
def remove(service: Service, body: schemas.RemoveRequest) -> Change:
    """Erase calls from the index and the review batches. The answer comes once that is on disk."""
    service.check_count("ids", len(body.ids))
    if not (body.ids or body.where):
        raise InputError("say which calls to erase, with `ids` or `where`")
    with service.index.editing() as index, prefix_errors(_given(body, "ids", "where")):
        return index.remove(body.ids, where=body.where or None)


@router.get("/calls/{id:path}", **openapi.route(None, schemas.StoredCall))
def stored_call(request: Request, id: str) -> Response:
    """Give one stored call, or 404."""
    index = service_of(request).index.current()
    if id not in index:
        raise HTTPException(404, f"id: the index has no call {id!r}")
    (call,) = index.calls([id])
    return json_response(
        schemas.StoredCall(
            id=call.id,
            label=call.label,
            other_labels=list(call.other_labels),
            group=call.group,
            metadata=dict(call.metadata),
            turns=list(call.turns),
        )
    )


@router.get("/info", **openapi.route(None, Summary))
def info(request: Request) -> Response:
    """Describe the index, as `qindex info --json` does."""
    return json_response(service_of(request).index.summary())


@router.get("/health", **openapi.route(None, schemas.Health))
def health(request: Request) -> Response:
    """Say whether the server can answer. This is the only route that needs no token."""
    try:
        service_of(request).index.current()
    except IndexFileError:  # its message names the path, which is not for anonymous callers
        raise HTTPException(503, "the index cannot be read") from None
    return json_response(schemas.Health("ok"))


def _decode(decoder: msgspec.json.Decoder[Any], content: bytes | msgspec.Raw) -> Any:
    try:
        str(content, "utf-8")  # the decoder does not check the calls, which it leaves encoded
        return decoder.decode(content)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"body: is not valid JSON ({error})") from None


def _calls_and_texts(items: Sequence[msgspec.Raw]) -> Iterator[Call | str]:
    """Lazily, so that the index's threads classify some calls while the next are decoded."""
    is_text = [memoryview(item)[0] == ord('"') for item in items]
    calls = calls_from_json(
        {f"calls[{at}]": item for at, item in enumerate(items) if not is_text[at]}
    )
    for at, item in enumerate(items):
        yield _decode(_TEXT, item) if is_text[at] else next(calls)


def _given(body: schemas.Body, *fields: str) -> str:
    """Those of the fields that the request has filled in."""
    return " or ".join(field for field in fields if getattr(body, field))
