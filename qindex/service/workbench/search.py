"""The Search page: stored calls that match some words, or that are like one call."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response

import qindex
from qindex import Index
from qindex.errors import InputError, UsageError
from qindex.service.rendering import page
from qindex.service.schemas import MAX_NEIGHBORS
from qindex.service.state import Reading
from qindex.service.workbench.transcript import Piece, highlight, lines_of

_PAGE_SIZE = 20

router = APIRouter()


class Hit(NamedTuple):
    id: str
    label: str | None
    passage: list[Piece]
    metadata: Mapping[str, Any]


@router.get("/search")
def search(
    request: Request,
    service: Reading,
    q: str = "",
    like: str = "",
    theme: str = "",
    where: str = "",
    top: Annotated[int, Query(ge=1, le=MAX_NEIGHBORS)] = _PAGE_SIZE,
) -> Response:
    """Search for the words `q`, or without them for calls that are `like` a stored one."""
    index = service.index.current()
    conditions = [condition for condition in where.split(";") if condition.strip()]
    conditions += [f"theme={theme}"] if theme else []
    call, hits, error = None, None, None
    try:
        if q.strip():
            hits = _matching(index, q, top, conditions)
        elif like:
            (call,) = index.calls([like])
            hits = _similar(index, like, top, conditions)
    except (InputError, UsageError) as fault:  # shown under the form, so that it can be corrected
        error = str(fault)
    response = page(
        request,
        "search.html",
        themes=index.themes,
        call=call,
        lines=call and lines_of(call),
        hits=hits,
        more=min(2 * top, MAX_NEIGHBORS) if len(hits or ()) == top < MAX_NEIGHBORS else None,
        error=error,
    )
    response.status_code = 422 if error else 200
    return response


def _matching(index: Index, text: str, top: int, conditions: list[str]) -> list[Hit]:
    marks = dict.fromkeys(text.split(), "for")
    return [
        Hit(match.id, match.label, highlight(match.passage.text, marks), match.metadata)
        for match in qindex.search_text(index, text, top=top, where=conditions or None)
    ]


def _similar(index: Index, id_: str, top: int, conditions: list[str]) -> list[Hit]:
    (result,) = index.query_stored([id_], top=top, where=conditions or None, explain=True)
    snippets = result.explanation.snippets if result.explanation else {}
    return [
        Hit(call.id, call.label, [Piece(snippets.get(call.id, ""), None)], call.metadata)
        for call in index.calls([neighbor.id for neighbor in result.neighbors])
    ]
