"""The Review pages: the list of batches, one doubtful call at a time, and applying decisions."""

from typing import Annotated

from fastapi import (
    APIRouter,
    BackgroundTasks,
    Form,
    HTTPException,
    Query,
    Request,
    Response,
    UploadFile,
)
from fastapi import Path as InPath

from qindex.errors import InputError
from qindex.review_store import MAX_NUMBER, Batch, Item
from qindex.service.rendering import page, redirect
from qindex.service.state import Reading, Service, Writing
from qindex.service.workbench import batches
from qindex.service.workbench.cards import card_of

Number = Annotated[int, InPath(ge=0, le=MAX_NUMBER)]

router = APIRouter(prefix="/review")


@router.get("")
def list_batches(request: Request, service: Reading) -> Response:
    return page(request, "batches.html", batches=service.reviews.batches())


@router.post("")
def upload(
    service: Writing, files: list[UploadFile], columns: Annotated[str, Form()] = ""
) -> Response:
    pairs = [pair.partition("=") for pair in columns.split(";") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("columns: write them as in text=Transcript; id=Reference")
    uploaded = batches.upload(
        service, files, {role.strip(): name.strip() for role, _, name in pairs}
    )
    return redirect(f"/review/{uploaded.batch}", left_out=uploaded.left_out or None)


@router.post("/audit")
def audit(service: Writing) -> Response:
    return redirect(f"/review/{batches.audit(service)}")


@router.get("/{batch}")
def show_call(
    request: Request,
    service: Reading,
    afterwards: BackgroundTasks,
    batch: Number,
    item: Annotated[int | None, Query(ge=0, le=MAX_NUMBER)] = None,
    left_out: int = 0,
    applied: int = 0,
) -> Response:
    """Show the given item, or else the next one that has no decision."""
    shown = None if item is None else service.reviews.item(batch, item)
    if shown is None or _is_erased(service, shown):
        shown = _next_item(service, batch)
    index = service.index.current()
    afterwards.add_task(_prepare_next_cards, service, batch)
    return page(
        request,
        "review.html",
        batch=_batch_numbered(service, batch),
        item=shown,
        card=shown and card_of(index, shown),
        themes=index.themes,
        left_out=left_out,
        applied=applied,
    )


@router.get("/{batch}/apply")
def show_decisions(request: Request, service: Reading, batch: Number) -> Response:
    index, items = service.index.current(), service.reviews.items(batch, "decided")
    return page(
        request,
        "apply.html",
        batch=_batch_numbered(service, batch),
        items=items,
        replaced=batches.replaced_labels(index, items),
        themes=set(index.themes),
    )


@router.post("/{batch}/apply")
def apply(service: Writing, batch: Number, new_themes: Annotated[bool, Form()] = False) -> Response:
    applied = batches.apply(service, batch, new_themes=new_themes)
    return redirect(f"/review/{batch}", applied=applied)


@router.post("/{batch}/undo")
def undo(service: Writing, batch: Number) -> Response:
    return redirect(f"/review/{batch}", item=service.reviews.undo(batch))


@router.post("/{batch}/reopen")
def reopen_skipped(service: Writing, batch: Number) -> Response:
    service.reviews.reopen_skipped(batch)
    return redirect(f"/review/{batch}")


@router.post("/{batch}/discard")
def discard(service: Writing, batch: Number) -> Response:
    service.reviews.discard(batch)
    return redirect("/review")


@router.post("/{batch}/{item}")
def decide(
    service: Writing, batch: Number, item: Number, label: Annotated[str, Form()]
) -> Response:
    if not label.strip():
        raise InputError("label: a theme needs a name")
    return _record(service, batch, item, label.strip())


@router.post("/{batch}/{item}/skip")
def skip(service: Writing, batch: Number, item: Number) -> Response:
    return _record(service, batch, item, None)


def _batch_numbered(service: Service, number: int) -> Batch:
    batch = service.reviews.batch(number)
    if batch is None:
        raise HTTPException(404, "There is no such batch. It may have been discarded.")
    return batch


def _record(service: Service, batch: int, item: int, label: str | None) -> Response:
    if not service.reviews.decide(batch, item, label):
        raise HTTPException(409, "This call was applied or erased meanwhile. Reload the page.")
    return redirect(f"/review/{batch}")


def _next_item(service: Service, batch: int) -> Item | None:
    while items := service.reviews.items(batch, "open", limit=1):
        if not _is_erased(service, items[0]):
            return items[0]
        service.reviews.erase([items[0].id])
    return None


def _prepare_next_cards(service: Service, batch: int) -> None:
    for item in service.reviews.items(batch, "open", limit=2):
        if not _is_erased(service, item):
            card_of(service.index.current(), item)


def _is_erased(service: Service, item: Item) -> bool:
    """True if the index was swapped for one without the call, by means that skip the store."""
    return item.call is None and item.id not in service.index.current()
