"""One file being read: its content, the user's options, and where its errors and notes go."""

import io
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, tee
from pathlib import Path
from typing import BinaryIO

from qindex.errors import InputError
from qindex.readers import streams
from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.frames import Frame
from qindex.readers.limits import MAX_DOCUMENT_SIZE
from qindex.readers.streams import Span

_OPENING_CHARACTERS = 2_000_000


@dataclass(slots=True)
class Findings:
    """What a reading learns about its input. It is complete after the last call.

    Attributes:
        formats: the number of calls read in each format.
        layouts: each distinct use of columns, described, with the first file that had it.
        encodings: the encoding of each file that is not UTF-8.
        passed_over: the files in folders that are not transcripts.
        notes: what else was left out or assumed, each with the first file that it applied to.
        skipped: the number of bad files and rows.
        unfinished: the skipped files that cannot be opened, or that broke off after some calls.
    """

    formats: Counter[str] = field(default_factory=Counter)
    layouts: dict[str, str] = field(default_factory=dict)
    encodings: dict[str, str] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    skipped: int = 0
    unfinished: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Context:
    """What the files of one reading share. The options are those of `read`."""

    columns: Columns
    encoding: str | None = None
    on_skip: Callable[[InputError], object] | None = None
    requests: bool = False
    partial: bool = False
    findings: Findings = field(default_factory=Findings)

    def __post_init__(self) -> None:
        streams.check_encoding(self.encoding)


class Source:
    """A file, a data frame, or standard input for None. Its content can be read once."""

    def __init__(
        self, given: Path | Frame | None, context: Context, span: Span | None = None
    ) -> None:
        self.path = path = given if isinstance(given, Path) else None
        self.frame = None if isinstance(given, Path) else given
        self.context = context
        self.name = "standard input" if given is None else str(path or "the data frame")
        self.size = _file_size(path) if path else None
        self.is_pipe = self.size is None and self.frame is None
        self.format = "JSON Lines" if span else ""  # no other format is cut into spans
        self.first_line = span.first_line if span else 1
        self.bytes = (
            streams.span_chunks(path, span)
            if path and span
            else streams.byte_chunks(path, self.size)
        )

    @cached_property
    def chunks(self) -> Iterator[str]:
        """The text that has not been read yet."""
        name, encodings = self.name, self.context.findings.encodings
        text = streams.decoded(
            self.bytes,
            self.context.encoding,
            lambda encoding: encodings.setdefault(name, encoding),
            is_pipe=self.is_pipe,
        )
        return streams.with_line_feeds(text)

    def opening(self) -> str:
        """The start of the text, left unread. It waits for no more than the first full line."""
        seen = ""
        for chunk in self.chunks:
            seen += chunk
            if "\n" in seen.lstrip() or len(seen) >= _OPENING_CHARACTERS:
                break
        self.chunks = chain([seen], self.chunks)
        return seen.lstrip()

    def first_lines(self, count: int) -> list[str]:
        """Up to `count` lines from the top, left unread."""
        self.chunks, ahead = tee(self.chunks)
        return list(islice(chain.from_iterable(streams.line_lists(ahead)), count))

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(streams.line_lists(self.chunks))

    def text(self, limit: int = MAX_DOCUMENT_SIZE) -> str:
        return "".join(streams.within(limit, self.chunks))

    def binary(self) -> BinaryIO:
        """The bytes, for a library that seeks in them."""
        if self.path and not self.is_pipe and self.path.suffix.lower() != ".gz":
            return self.path.open("rb")
        return io.BytesIO(b"".join(streams.within(MAX_DOCUMENT_SIZE, self.bytes)))

    def place(self, where: str) -> str:
        return f"{self.name} {where}" if where else self.name

    def note(self, remark: str) -> None:
        self.context.findings.notes.setdefault(remark, self.name)

    def error(self, fault: ContentError, where: str = "") -> InputError:
        return InputError(f"{self.place(fault.where or where)}: {fault}")

    def reject(self, fault: ContentError, where: str = "") -> None:
        """Raise `InputError`, unless the user has asked to skip what is bad."""
        self.skip(self.error(fault, where))

    def skip(self, error: InputError) -> None:
        if self.context.on_skip is None:
            raise error from None
        self.context.findings.skipped += 1
        self.context.on_skip(error)


def _file_size(path: Path) -> int | None:
    """None for a pipe, and for a file whose error will be reported when it is opened."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
