"""Divide a reading into parts for other processes, and put together what they met."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path

from qindex.errors import InputError
from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.folders import STANDARD_INPUT, File
from qindex.readers.formats import has_call_on_each_line
from qindex.readers.labels import LabelJoin, LabelRow
from qindex.readers.reading import Reading
from qindex.readers.sources import Context, Findings, Source
from qindex.readers.streams import Span, span_chunks

_MOST_BYTES = 1 << 29

# `map`, or one that runs elsewhere.
Mapper = Callable[[Callable[[File], int], list[File]], Iterable[int]]


@dataclass(frozen=True)
class Part:
    """Some files or spans of them, and the user's options. It can be pickled."""

    files: list[File]
    columns: Columns
    encoding: str | None
    skips_bad: bool


@dataclass(frozen=True)
class Report:
    """What reading a part met. The last four are as in `LabelJoin`."""

    findings: Findings
    columns: Columns
    skipped: list[InputError]
    matched: int
    replaced: int
    calls_without_row: list[str]
    used: set[str]


class PartReading(Reading):
    """A part's calls. `stems` tells what each derived id came from: other parts may have it too."""

    def __init__(self, part: Part, labels: Mapping[str, LabelRow] | None) -> None:
        self.stems: dict[str, str] = {}
        self._files = part.files
        self._skipped: list[InputError] = []
        on_skip = self._skipped.append if part.skips_bad else None
        context = Context(deepcopy(part.columns), part.encoding, on_skip)
        super().__init__([], None, context)
        self.join = None if labels is None else LabelJoin(labels)

    def start(self) -> list[File]:
        return self._files

    def end(self) -> None:
        """A column that this part lacks may be in another, so `reunite` checks."""

    def report(self) -> Report:
        join = self.join or LabelJoin({})
        joined = join.matched, join.replaced, join.calls_without_row, join.used
        return Report(self.findings, self.context.columns, self._skipped, *joined)

    def _unique(self, stem: str) -> str:
        id_ = super()._unique(stem)
        self.stems[id_] = stem
        return id_


def is_divisible(reading: Reading) -> bool:
    """Whether it has not begun, and other processes can open all of it, as they cannot a pipe."""
    return not reading.is_started and all(
        isinstance(path, str | os.PathLike)
        and str(path) != STANDARD_INPUT
        and (os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH112, PTH113 (never raise)
        for path in reading.paths
    )


def divide(reading: Reading, shares: int, mapper: Mapper) -> list[Part]:
    """Parts of like size, in input order: a multiple of `shares`, where the files allow it."""
    context = reading.context
    files = list(map(_absolute, reading.start()))
    total = sum(map(_size, files))
    count = shares * (total // (shares * _MOST_BYTES) + 1)
    size = total // count + 1
    files = _numbered([span for file in files for span in _cut(file, size, context)], mapper)
    # Each file goes to the part in which its middle byte falls.
    ends = accumulate(sizes := list(map(_size, files)))
    numbers = [(end - own // 2) // size for end, own in zip(ends, sizes, strict=True)]
    return [
        Part([file for _, file in run], context.columns, context.encoding, bool(context.on_skip))
        for _, run in groupby(zip(numbers, files, strict=True), lambda pair: pair[0])
    ]


def reunite(reading: Reading, reports: Iterable[Report]) -> None:
    """Leave a divided reading as it would be had it read all its parts itself."""
    findings, context = reading.findings, reading.context
    for report in reports:
        findings.formats += report.findings.formats
        findings.layouts = report.findings.layouts | findings.layouts
        findings.encodings |= report.findings.encodings
        findings.notes = report.findings.notes | findings.notes
        findings.skipped += report.findings.skipped
        context.columns.merge_found(report.columns)
        if context.on_skip:
            for error in report.skipped:
                context.on_skip(error)
        if join := reading.join:
            join.matched += report.matched
            join.replaced += report.replaced
            join.calls_without_row += report.calls_without_row
            join.used |= report.used
    reading.end()


def _absolute(file: File) -> File:
    siblings = tuple(map(_absolute, file.siblings))
    return replace(file, path=file.path and file.path.absolute(), siblings=siblings)


def _size(file: File) -> int:
    if file.span:
        return file.span.stop - file.span.start
    # One that cannot be opened is reported by whoever reads it.
    return file.path.stat().st_size if file.path and os.access(file.path, os.R_OK) else 0


def _cut(file: File, size: int, context: Context) -> list[File]:
    """A file in spans of about `size` bytes if it can be cut, and otherwise whole."""
    length = _size(file)
    if file.path is None or file.siblings or length <= size or not _can_cut(file.path, context):
        return [file]
    bounds = {0, length}
    with file.path.open("rb") as stream:
        for offset in range(size, length, size):
            stream.seek(offset)
            stream.readline()
            bounds.add(stream.tell())
    return [replace(file, span=Span(*pair)) for pair in pairwise(sorted(bounds))]


def _can_cut(path: Path, context: Context) -> bool:
    """In gzip and UTF-16, a line-feed byte need not end a line."""
    with path.open("rb") as stream:
        opening = stream.read(4096).removeprefix(codecs.BOM_UTF8)
    if b"\0" in opening or not opening.lstrip().startswith(b"{"):
        return False
    trial = Context(deepcopy(context.columns), context.encoding, on_skip=lambda _: None)
    try:
        return has_call_on_each_line(Source(path, trial))
    except ContentError:
        return False  # whoever reads it will say why


def _numbered(files: list[File], mapper: Mapper) -> list[File]:
    """Tell each span which line it starts at, so that errors name the right one."""
    followed = [file for file, after in pairwise(files) if after.span and after.span.start]
    counts = iter(mapper(_count_lines, followed))

    def renumber() -> Iterator[File]:
        line = 1
        for file in files:
            line = line + next(counts) if file.span and file.span.start else 1
            yield replace(file, span=file.span and file.span._replace(first_line=line))

    return list(renumber())


def _count_lines(file: File) -> int:
    chunks = span_chunks(file.path, file.span) if file.path and file.span else ()
    try:
        return sum(chunk.count(b"\n") for chunk in chunks)
    except OSError:
        return 0  # whoever reads it will say why
