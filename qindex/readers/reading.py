"""The readers' public API: sources in, finished calls out."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import xxhash

from qindex.calls import Call
from qindex.errors import InputError, UsageError
from qindex.labels import column_key, without_zero_fraction
from qindex.readers.cells import as_category, as_labels, as_metadata, as_name
from qindex.readers.columns import Columns, Rows
from qindex.readers.drafts import ContentError, Draft, some_of
from qindex.readers.folders import File, Input, list_files
from qindex.readers.formats import read_drafts
from qindex.readers.frames import is_frame
from qindex.readers.labels import LabelJoin, label_rows
from qindex.readers.sources import Context, Findings, Source
from qindex.readers.tables.json_rows import decode_rows
from qindex.readers.tables.rows import draft_of_row
from qindex.readers.transcripts.content import cleaned

# Two formats of one recording differ in a few words, where each cuts them at other places.
_SHARED_WORDS_OF_A_COPY = 0.8


def read(
    *sources: Input | Iterable[Input],
    labels: Input | None = None,
    columns: Mapping[str, str] | None = None,
    metadata: Iterable[str] | None = None,
    encoding: str | None = None,
    on_skip: Callable[[InputError], object] | None = None,
    requests: bool = False,
    partial: bool = False,
) -> "Reading":
    """Read calls, lazily and in order.

    Args:
        sources: files, folders, "-" for standard input, pandas or polars frames, Arrow tables,
            or lists of any of these.
        labels: a table of labels, joined to the calls by id or file name. Its other columns
            become metadata.
        columns: the user's column for a role: id, label, text, speaker, order or group.
        metadata: the metadata columns to keep. By default all are kept.
        encoding: of the files that are not Unicode. By default it is detected.
        on_skip: is told of each bad file or row, and reading goes on. Without it, the first
            one raises `InputError`.
        requests: take each line of a pipe for one whole call in JSON, for a client that awaits
            an answer to each. A bad line is a `RequestError`.
        partial: take each line of a pipe for the next turn of a call in progress, and give that
            call so far.

    Returns:
        An iterator of calls, which raises `InputError` when it meets bad input.

    Raises:
        UsageError: an argument is of the wrong kind, or names an unknown role or encoding.
    """
    inputs: list[Any] = []
    for source in sources:
        if isinstance(source, Iterable) and not _is_input(source):
            inputs.extend(source)
        else:
            inputs.append(source)
    for given in (*inputs, *([] if labels is None else [labels])):
        if not _is_input(given):
            raise UsageError(f"cannot read a {type(given).__name__}; give a path or a data frame")
    kept = [metadata] if isinstance(metadata, str) else metadata
    return Reading(
        inputs, labels, Context(Columns(columns, kept), encoding, on_skip, requests, partial)
    )


def _is_input(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or is_frame(value)


def calls_from_json(objects: Mapping[str, msgspec.Raw]) -> Iterator[Call]:
    """Read calls from encoded JSON objects, each shaped like a line of JSON Lines.

    Args:
        objects: each object under the name that error messages give it, such as "calls[3]".
            An object is a whole call, even if it has a `speaker` key.

    Returns:
        An iterator of calls, which raises `InputError` at an object that is not a call.
    """
    source, derived_ids = Source(None, Context(Columns())), Counter[str]()

    def numbered() -> Iterator[tuple[int, msgspec.Raw]]:
        for number, (place, encoded) in enumerate(objects.items()):
            source.name = place
            yield number, encoded

    try:
        for layout, _, cells in decode_rows(numbered(), "", source, Rows.CALLS):
            draft = draft_of_row(cells, layout, "", source)
            draft.turns, text = cleaned(draft.turns)
            call_id = draft.id or unique_id(_fingerprint(draft, text), derived_ids)
            yield _call(draft, call_id, source.name, "")
    except ContentError as fault:
        raise source.error(fault) from None


class Reading(Iterator[Call]):
    """An iterator of calls, which afterwards tells what it met on the way.

    Attributes:
        findings: the formats and columns recognised, and what was left out.
        join: how the table of labels matched the calls, or None without one.
        needs_label_match: whether a table that labels no call is an error. Turn it off before
            reading if the table is meant for other inputs too.
    """

    def __init__(self, paths: Sequence[Input], labels: Input | None, context: Context) -> None:
        self.findings: Findings = context.findings
        self.join: LabelJoin | None = None
        self.context = context
        self.paths, self.table = paths, labels
        self.needs_label_match = True
        self.is_started = False
        self._derived_ids: Counter[str] = Counter()
        self._is_finished = False
        self._calls = self._read()

    def __next__(self) -> Call:
        return next(self._calls)

    def remarks(self) -> Iterator[str]:
        """What the user should hear once the calls are read, a line each."""
        if not self._is_finished:  # half-way counts would mislead
            return
        if join := self.join:
            yield f"Calls labelled from the table: {join.matched:,}"
            if join.replaced:
                yield f"Calls whose own label the table replaced: {join.replaced:,}"
            yield _counted("Calls that the table does not label", join.calls_without_row)
            yield _counted("Labels that match no call", join.rows_without_call)
            if cause := join.likely_cause():
                yield f"For example, {cause}"
        files_in = defaultdict(list)
        for name, encoding in self.findings.encodings.items():
            files_in[encoding].append(name)
        for encoding, names in files_in.items():
            yield _counted(f"Files read as {encoding}", names)
        if self.findings.passed_over:
            yield _counted("Files passed over as not transcripts", self.findings.passed_over)
        for note, name in self.findings.notes.items():
            yield f"{name}: {note}"

    def start(self) -> list[File]:
        """Read the table of labels, and list the files."""
        context, self.is_started = self.context, True
        if self.table is None:
            return list_files(self.paths, None, context)
        columns = context.columns.for_labels()
        self.join = LabelJoin(label_rows(self.table, replace(context, columns=columns)))
        context.columns.merge_found(columns)
        return self.join.assign(list_files(self.paths, self.table, context))

    def end(self) -> None:
        """Check what can be known only when every file has been read."""
        if self.findings.formats and not (self.context.requests or self.context.partial):
            self.context.columns.check_all_found()
        if self.join and self.needs_label_match:
            self.join.check_matched("the table" if is_frame(self.table) else str(self.table))
        self._is_finished = True

    def _read(self) -> Iterator[Call]:
        for file in self.start():
            if not file.siblings:
                yield from self._read_file(file, None)
                continue
            seen: list[set[str]] = []
            for each in (file, *file.siblings):
                yield from self._read_file(each, seen)
        self.end()

    def _read_file(self, file: File, seen: list[set[str]] | None) -> Iterator[Call]:
        """`seen` gathers the words of the file's siblings, so that a copy of one is left out."""
        source = Source(file.path if file.frame is None else file.frame, self.context, file.span)
        count = 0
        try:
            for draft in read_drafts(source):
                try:
                    draft.turns, text = cleaned(draft.turns)
                    if file.partitions:
                        _add_partitions(draft, file.partitions, source)
                except ContentError as fault:
                    source.reject(fault, draft.where)
                    continue
                if seen is not None and not draft.where and _is_copy(text, seen):
                    source.note("holds the same call as another file of its name, and is left out")
                    continue
                count += 1
                self.findings.formats[source.format] += 1
                yield self._finish(draft, text, source, file)
        except ContentError as fault:
            if count or (file.path and not os.access(file.path, os.R_OK)):
                self.findings.unfinished.append(source.name)
            if self.context.on_skip and (count or fault.where):
                lost = f"the rest of the file is skipped; calls read from it: {count:,}"
                fault = ContentError(f"{fault} ({lost})", fault.where)
            source.reject(fault)

    def _finish(self, draft: Draft, text: str, source: Source, file: File) -> Call:
        is_named_by_file = not (draft.id or draft.where or source.is_pipe) and bool(file.id)
        call_id = draft.id or self._unique(
            file.id if is_named_by_file else _fingerprint(draft, text)
        )
        if self.join:  # with a table of labels, folders may be teams or sites, and not themes
            self.join.apply(draft, call_id, file)
        elif not draft.where and not draft.labels:
            if file.theme:
                draft.labels = as_labels([file.theme], source.note)
            elif file.depth and not file.partitions:
                source.note("its folder is named like a date, a number or a batch, so is no theme")
        if draft.metadata:
            draft.metadata = self.context.columns.kept(draft.metadata)
        origin = file.source if is_named_by_file else ""
        return _call(draft, call_id, source.place(draft.where), origin)

    def _unique(self, stem: str) -> str:
        return unique_id(stem, self._derived_ids)


def _call(draft: Draft, call_id: str, place: str, source: str) -> Call:
    label, others = draft.labels[0] if draft.labels else None, draft.labels[1:]
    return Call(call_id, label, draft.turns, draft.metadata, draft.group, place, others, source)


def _add_partitions(draft: Draft, partitions: Mapping[str, str | None], source: Source) -> None:
    """Spark and pandas take a partition's columns out of its files. Put them back."""
    names, values = list(partitions), list(partitions.values())
    columns = source.context.columns
    roles = {r: at for r, at in columns.roles(names).items() if r in ("id", "label", "group")}
    columns.accept(names, roles)
    cells = {role: values[at] for role, at in roles.items()}
    draft.id = draft.id or as_name(cells.get("id"), "id")
    draft.labels = draft.labels or as_labels(cells.get("label"), source.note)
    draft.group = draft.group or as_category(cells.get("group"), "group")
    others = [pair for at, pair in enumerate(partitions.items()) if at not in roles.values()]
    draft.metadata = as_metadata(others) | draft.metadata


def _is_copy(text: str, seen: list[set[str]]) -> bool:
    words = set(re.findall(r"\w+", text.casefold()))
    if any(len(words & other) >= _SHARED_WORDS_OF_A_COPY * len(words | other) for other in seen):
        return True
    seen.append(words)
    return False


def unique_id(stem: str, uses: Counter[str]) -> str:
    """The stem when it is first used, and then stem~2, stem~3 and so on."""
    uses[stem] += 1
    return stem if uses[stem] == 1 else unique_id(f"{stem}~{uses[stem]}", uses)


def _fingerprint(draft: Draft, text: str) -> str:
    """An id from the text, the group and the metadata: the same in every format and any label."""
    content = text.encode(errors="surrogatepass")
    if draft.metadata or draft.group:
        facts = sorted(
            (column_key(name), without_zero_fraction(str(value).strip()))
            for name, value in draft.metadata.items()
        )
        content += msgspec.json.encode([draft.group, facts])
    return xxhash.xxh3_64_hexdigest(content)


def _counted(title: str, names: list[str]) -> str:
    return f"{title}: {len(names):,} ({some_of(names)})" if names else f"{title}: 0"
