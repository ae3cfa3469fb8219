"""The Discover page: find groups of calls, name them, and apply the names as labels."""

import secrets
from collections.abc import Container, Mapping
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response

import qindex
from qindex.errors import InputError, NewThemeError
from qindex.review_store import MAX_NUMBER
from qindex.service.rendering import page, redirect
from qindex.service.state import DiscoveryRun, Reading, Service, Writing
from qindex.service.workbench import batches

_KEPT_RUNS = 4

router = APIRouter(prefix="/discover")


@router.get("")
def show_groups(
    request: Request, service: Reading, run: str = "", labelled: int | None = None
) -> Response:
    found = service.discoveries.get(run)
    return page(
        request,
        "discover.html",
        uploads=[batch for batch in service.reviews.batches() if batch.kind == "upload"],
        themes=service.index.current().themes,
        key=run,
        run=found,
        remaining=found and _remaining_calls(service, found),
        labelled=labelled,
    )


@router.post("")
def find_groups(
    service: Reading,
    batch: Annotated[int | None, Form(ge=0, le=MAX_NUMBER)] = None,
    groups: Annotated[int | None, Form(ge=1)] = None,
) -> Response:
    """Group the stored calls, or list the groups of a batch that are new to the index."""
    index = service.index.current()
    system = index.settings if index.settings.encoder else None
    if batch is None:
        discovery = qindex.discover(index, groups=groups, system=system)
    else:
        calls = [item.call for item in service.reviews.items(batch) if item.call]
        if not calls:
            raise InputError("batch: it has no call that is not in the index")
        against = index if index.themes and groups is None else None
        discovery = qindex.discover(
            calls, groups=groups, against=against, system=system, mask=index.settings.mask
        )
    key = secrets.token_hex(4)
    service.discoveries[key] = DiscoveryRun(batch, discovery)
    for old in list(service.discoveries)[:-_KEPT_RUNS]:
        service.discoveries.pop(old, None)
    return redirect("/discover", run=key)


@router.post("/apply")
def apply_names(
    service: Writing,
    run: Annotated[str, Form()],
    names: Annotated[list[str], Form()],
    replace: Annotated[bool, Form()] = False,
    new_themes: Annotated[bool, Form()] = False,
) -> Response:
    """Label each named group's calls. A call that has a label keeps it, unless `replace`."""
    found = service.discoveries.get(run)
    if found is None:
        raise HTTPException(409, "The server no longer has these groups. Find them again.")
    labels = found.discovery.labels(dict(enumerate(names, 1)))
    if not labels:
        raise InputError("Give a name to at least one group.")
    try:
        count = _label(service, found.batch, labels, replace=replace, new_themes=new_themes)
    except NewThemeError as error:
        advice = str(error).replace("pass `new_themes=True`", "tick “Confirm doubtful names”")
        raise InputError(advice) from None
    if not count:
        raise InputError("Nothing changed, because these calls already have labels.")
    return redirect("/discover", labelled=count)


def _label(
    service: Service,
    batch: int | None,
    labels: Mapping[str, str],
    *,
    replace: bool,
    new_themes: bool,
) -> int:
    """Label stored calls, or those of a batch. Returns how many were changed or added."""
    with service.index.editing() as index:
        items = [] if batch is None else service.reviews.items(batch)
        kept = set()
        if not replace:
            kept = {call.id for call in batches.stored_calls(index, labels) if call.label}
            kept |= {item.id for item in items if item.label}
        chosen = {id_: [label] for id_, label in labels.items() if id_ not in kept}
        count = batches.set_labels(index, items, chosen, new_themes=new_themes)
    if batch is not None:
        applied = {item.number: labels[item.id] for item in items if item.id in chosen}
        service.reviews.mark_applied(batch, applied)
    return count


def _remaining_calls(service: Service, run: DiscoveryRun) -> Container[str]:
    """The ids that have not been erased since the run. Only those calls may be quoted."""
    if run.batch is None:
        return service.index.current()
    return {item.id for item in service.reviews.items(run.batch)}
