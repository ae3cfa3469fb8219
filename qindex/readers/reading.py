"""The readers' front door: sources in, finished calls out."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xxhash

from qindex.calls import Call
from qindex.errors import InputError
from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.findings import Findings, some_of
from qindex.readers.folders import File, list_files
from qindex.readers.formats import read_drafts
from qindex.readers.labels import LabelJoin, labels_in
from qindex.readers.sources import Context, Source
from qindex.readers.streams import codec_named
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.json_records import record_of
from qindex.readers.tables.rows import drafts_of

PathLike = str | os.PathLike[str]


def read(
    *sources: PathLike | Iterable[PathLike],
    labels: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    on_skip: Callable[[InputError], object] | None = None,
) -> "Reading":
    """Read calls, lazily and in order.

    Args:
        sources: files, folders, "-" for standard input, or lists of them.
        labels: a table of labels, joined to the calls by id or file name.
        columns: the user's column for a role: id, label, text, speaker, order or group.
        encoding: of the files that have no byte-order mark. UTF-8 by default.
        on_skip: is told of each bad file or row, and reading goes on. Without it, the first
            one raises `InputError`.
    """
    paths = [
        path
        for source in sources
        for path in ([source] if isinstance(source, str | os.PathLike) else source)
    ]
    return Reading(paths, labels, Context(Columns(columns), codec_named(encoding), on_skip))


def call_from_record(record: Mapping[str, Any], place: str) -> Call:
    """Read one call from an object shaped like a line of JSON Lines.

    Args:
        record: the decoded object. It is a whole call, even if it has a `speaker` key.
        place: what error messages call the record, such as "calls[3]".

    Raises:
        InputError: the record is not a call.
    """
    source = Source(None, Context(Columns(None), codec_named(None)))
    source.name = place
    try:
        cells = record_of(record, source, is_whole_file=False)
        layout = source.context.columns.layout(tuple(cells))
    except ContentError as fault:
        raise source.error(fault) from None
    batch = Batch(replace(layout, row_is_turn=False), [[cell] for cell in cells.values()], "", [1])
    (draft,) = drafts_of([batch], source)
    call_id = draft.id or _fingerprint(draft)
    return Call(call_id, draft.label, draft.turns, draft.metadata, draft.group, place)


class Reading(Iterator[Call]):
    """An iterator of calls, which afterwards tells what it met on the way.

    Attributes:
        findings: the formats and columns recognised, and what was left out.
        join: how the table of labels matched the calls, or None without one.
    """

    def __init__(
        self, paths: Sequence[PathLike], labels: PathLike | None, context: Context
    ) -> None:
        self.findings: Findings = context.findings
        self.join: LabelJoin | None = None
        self.context = context
        self.paths, self.table = paths, labels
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
        if self.findings.passed_over:
            yield _counted("Files passed over as not transcripts", self.findings.passed_over)
        for note, name in self.findings.notes.items():
            yield f"{name}: {note}"

    def start(self) -> list[File]:
        """Read the table of labels, and list the files."""
        context, labels, self.is_started = self.context, self.table, True
        if labels is not None:
            columns = context.columns.for_labels()
            self.join = LabelJoin(labels_in(labels, replace(context, columns=columns)))
            context.columns.credit(columns)
        return list_files(self.paths, None if labels is None else Path(labels), context)

    def end(self) -> None:
        """Check what can be known only when every file has been read."""
        if self.findings.formats:
            self.context.columns.check_all_found()
        self._is_finished = True

    def _read(self) -> Iterator[Call]:
        for file in self.start():
            yield from self._read_file(file)
        self.end()

    def _read_file(self, file: File) -> Iterator[Call]:
        source = Source(file.path, self.context, file.span)
        count = 0
        try:
            for draft in read_drafts(source):
                count += 1
                self.findings.formats[source.format] += 1
                yield self._finish(draft, source, file)
        except ContentError as fault:
            if self.context.on_skip and (count or fault.where):
                lost = f"the rest of the file is skipped; calls read from it: {count:,}"
                fault = ContentError(f"{fault} ({lost})", fault.where)
            source.reject(fault)

    def _finish(self, draft: Draft, source: Source, file: File) -> Call:
        is_whole_file = not draft.where
        file_names = file.names if is_whole_file else ()
        call_id = draft.id or self._unique(file_names[0] if file_names else _fingerprint(draft))
        label = draft.label
        if self.join:  # with a table of labels, folders may be days or teams, and not themes
            label = self.join.label(call_id, file_names, label)
        elif is_whole_file:
            label = label or file.theme
        place = source.place(draft.where)
        origin = file.source if is_whole_file and not draft.id else ""
        return Call(call_id, label, draft.turns, draft.metadata, draft.group, place, (), origin)

    def _unique(self, stem: str) -> str:
        return unique_id(stem, self._derived_ids)


def unique_id(stem: str, uses: Counter[str]) -> str:
    """The stem when it is first used, and then stem~2, stem~3 and so on."""
    uses[stem] += 1
    return stem if uses[stem] == 1 else unique_id(f"{stem}~{uses[stem]}", uses)


def _fingerprint(draft: Draft) -> str:
    """An id from the words alone, the same in every format and under any label."""
    return xxhash.xxh3_64_hexdigest("\n".join([turn.text for turn in draft.turns]).encode())


def _counted(title: str, names: list[str]) -> str:
    return f"{title}: {len(names):,} ({some_of(names)})" if names else f"{title}: 0"
