"""Move calls between uploaded files, the review store and the index."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fastapi import UploadFile

import qindex
from qindex import Call, Index
from qindex.corpus import name_ids
from qindex.errors import InputError
from qindex.reports.review import review_priority
from qindex.review_store import Item
from qindex.service.state import Service
from qindex.text.masking import mask_calls
from qindex.text.tokenizer import words_of


class Upload(NamedTuple):
    """A new batch, and how many of the files' calls were already known."""

    batch: int
    left_out: int


def upload(service: Service, files: Sequence[UploadFile], columns: Mapping[str, str]) -> Upload:
    """Classify the files' calls, and keep those that neither the index nor a batch has."""
    service.check_count("files", len(files))
    names = [_file_name(file) for file in files]
    calls = _read(files, names, columns, service.max_calls + 1)
    service.check_count("files", len(calls))
    _check_distinct("call id", [call.id for call in calls])
    index = service.index.current()
    masked = mask_calls(calls) if index.settings.mask else calls
    new = _new_calls(masked, index, service.reviews.waiting_calls())
    if not new:
        cause = (
            "the index or an earlier batch has all their calls" if calls else "they hold no call"
        )
        raise InputError(f"files: there is nothing to review, because {cause}")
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


def apply(service: Service, batch: int, *, new_themes: bool) -> int:
    """Give the index a batch's decisions. Returns how many there were.

    If the process dies before the store has noted that, applying them again changes nothing.
    """
    with service.index.editing() as index:
        # Read under the index's lock, so that no erasure or renaming comes in between.
        items = service.reviews.items(batch, "decided")
        decided = {item.id: item.label for item in items if item.label}
        labels = {id_: [label] for id_, label in decided.items()}
        for call in stored_calls(index, decided):
            labels[call.id] = _labels_after(call, decided[call.id])
        set_labels(index, items, labels, new_themes=new_themes)
    service.reviews.mark_applied(batch, {item.number: decided[item.id] for item in items})
    return len(decided)


def replaced_labels(index: Index, items: Sequence[Item]) -> dict[str, str | None]:
    """The stored label that each of these decisions would replace, by id."""
    decided = {item.id: item.label for item in items}
    return {
        call.id: call.label
        for call in stored_calls(index, decided)
        if call.labels and decided[call.id] not in call.labels
    }


def set_labels(
    index: Index, items: Sequence[Item], labels: Mapping[str, Sequence[str]], *, new_themes: bool
) -> int:
    """Relabel the calls that are stored, and add those that only `items` hold.

    Returns how many calls were changed or added.
    """
    stored = {id_: names for id_, names in labels.items() if id_ in index}
    new = [
        replace(item.call, label=labels[item.id][0])
        for item in items
        if item.call and item.id in labels and item.id not in stored
    ]
    relabelled = index.relabel(stored, new_themes=new_themes).relabelled if stored else 0
    return relabelled + (index.add(new, new_themes=new_themes).added if new else 0)


def stored_calls(index: Index, ids: Iterable[str]) -> Iterator[Call]:
    """The calls with those of the ids that the index has."""
    return index.calls([id_ for id_ in ids if id_ in index])


def _labels_after(call: Call, decided: str) -> list[str]:
    """The decided theme comes first. It replaces the first label, unless the call has it."""
    kept = call.labels if decided in call.labels else call.other_labels
    return list(dict.fromkeys([decided, *kept]))


def _new_calls(calls: Sequence[Call], index: Index, waiting: Iterable[Call]) -> list[Call]:
    """The calls that are not yet known by the same id and words, without their labels.

    A call that is named after its file gets a suffix, such as ~2, if another call has that name.

    Raises:
        InputError: another call has an id that the files give explicitly.
    """
    uploaded = {call.id for call in calls}
    known = {call.id: call for call in chain(waiting, stored_calls(index, uploaded))}

    def find(id_: str) -> Call | None:
        if id_ in known or id_ in uploaded:
            return known.get(id_)
        return next(stored_calls(index, [id_]), None)

    def id_if_new(call: Call) -> str | None:
        id_, number = call.id, 1
        while namesake := find(id_):
            if words_of(namesake.text) == words_of(call.text):
                return None
            while id_ == namesake.id or id_ in uploaded:
                number += 1
                id_ = f"{call.id}~{number}"
        return id_

    new = [(call, id_) for call in calls if (id_ := id_if_new(call))]
    if clashing := [call.id for call, id_ in new if id_ != call.id and not call.source]:
        raise InputError(
            f"files: the index or an earlier batch already has {name_ids(clashing)}, with other "
            "text; give each new call an id of its own"
        )
    # A call's place and source are temporary paths. Its theme is for the reviewer to give.
    return [Call(id_, None, call.turns, call.metadata, call.group) for call, id_ in new]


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
