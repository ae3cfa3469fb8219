"""Move calls between uploaded files, the review store and the index."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fastapi import UploadFile

import qindex
from qindex import Call
from qindex.errors import InputError
from qindex.reports.review import review_priority
from qindex.review_store import Item
from qindex.service.state import Service
from qindex.text.masking import mask_calls


class Upload(NamedTuple):
    """A new batch, and how many of the files' calls were already known."""

    batch: int
    left_out: int


def upload(service: Service, files: Sequence[UploadFile], columns: Mapping[str, str]) -> Upload:
    """Classify the files' calls, and keep those that neither the index nor a batch has."""
    names = [_file_name(file) for file in files]
    calls = _read(files, names, columns, service.max_calls + 1)
    service.check_count("files", len(calls))
    _check_distinct("call id", [call.id for call in calls])
    index, waiting = service.index.current(), service.reviews.waiting_ids()
    new = [call for call in calls if call.id not in waiting and call.id not in index]
    if not new:
        cause = "the index or an earlier batch has all their ids" if calls else "they hold no call"
        raise InputError(f"files: there is nothing to review, because {cause}")
    # A call's place and source are temporary paths. Its theme is for the reviewer to give.
    new = [Call(call.id, None, call.turns, call.metadata, call.group) for call in new]
    if index.settings.mask:
        new = mask_calls(new)
    results = qindex.flag_new_themes(new, index.query(new, top=0), index)
    order = sorted(range(len(new)), key=lambda at: review_priority(results[at]))
    batch = service.reviews.add_upload(
        names[0] if len(names) == 1 else f"{len(names):,} files",
        [new[at] for at in order],
        [results[at] for at in order],
    )
    return Upload(batch, left_out=len(calls) - len(new))


def audit(service: Service) -> int:
    """Put the audit's suspects up for review, except those whose label a reviewer has given."""
    reviewed = service.reviews.labels()
    suggestions = {
        suspect.id: suspect.suggested
        for suspect in qindex.audit(service.index.current()).suspects
        if reviewed.get(suspect.id) != suspect.label
    }
    return service.reviews.set_audit("Audit of the stored labels", suggestions)


def apply(
    service: Service,
    batch: int,
    items: Sequence[Item],
    labels: Mapping[str, str],
    *,
    new_themes: bool,
) -> None:
    """Give the index these labels for a batch's calls.

    If the process dies before the store has noted that, applying them again changes nothing.
    """
    with service.index.editing() as index:
        stored = {item.id: labels[item.id] for item in items if item.id in index}
        new = [
            replace(item.call, label=labels[item.id])
            for item in items
            if item.call is not None and item.id not in stored
        ]
        if stored:
            index.relabel(stored, new_themes=new_themes)
        if new:
            index.add(new, new_themes=new_themes)
    service.reviews.mark_applied(batch, {item.number: labels[item.id] for item in items})


def _read(
    files: Sequence[UploadFile], names: Sequence[str], columns: Mapping[str, str], limit: int
) -> list[Call]:
    """The readers take paths, so the files pass through a private temporary folder."""
    _check_distinct("file name", names)
    with TemporaryDirectory(prefix="qindex-") as folder:
        paths = [Path(folder, name) for name in names]
        for file, path in zip(files, paths, strict=True):
            with path.open("xb") as copy:
                shutil.copyfileobj(file.file, copy)
        try:
            return list(islice(qindex.read(paths, columns=columns), limit))
        except InputError as error:
            raise InputError(str(error).replace(str(Path(folder, "_"))[:-1], "")) from None


def _file_name(file: UploadFile) -> str:
    """The name without any folder. A Windows path knows both kinds of slash."""
    name = PureWindowsPath(file.filename or "").name
    if name in ("", ".", "..") or "\0" in name or len(name.encode()) > 255:
        raise InputError(f"files: {name!r} is not a file's name")
    return name


def _check_distinct(what: str, values: Sequence[str]) -> None:
    for value, count in Counter(values).most_common(1):
        if count > 1:
            raise InputError(f"files: the {what} {value!r} occurs {count} times")
