"""Bytes → text → lines, as they arrive and within the limits."""

import codecs
import gzip
import io
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import AnyStr, NamedTuple, cast

from qindex.errors import UsageError
from qindex.readers.drafts import ContentError, excerpt
from qindex.readers.limits import MAX_LINE_CHARACTERS, check_unpacked_size, max_unpacked_size

_CHUNK_BYTES = 1 << 16
_SAMPLE_CHUNKS = 16
_BUFFER_BYTES = 1 << 21  # each system call releases the GIL, so large files make few of them
_GZIP_MAGIC = b"\x1f\x8b"
# Unicode, and what Windows saves. With DOS and Mac code pages as candidates too, chardet mistakes
# one short Windows-1252 file in twelve.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)


class LongLineError(ContentError):
    """A line is past the limit. Its number counts from the first chunk that was given."""


def check_encoding(name: str | None) -> None:
    try:
        " ".encode(name or "utf-8")  # `codecs.lookup` would also accept base64 and the like
    except (LookupError, ValueError):
        raise UsageError(f"unknown encoding {name!r}; try windows-1252 or utf-16le") from None


class Span(NamedTuple):
    """Some whole lines of a plain file: bytes start:stop, and the number of the first line."""

    start: int
    stop: int
    first_line: int = 1


def span_chunks(path: Path, span: Span) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(span.start)
        while chunk := file.read(min(_CHUNK_BYTES, span.stop - file.tell())):
            yield chunk


def byte_chunks(path: Path | None, size: int | None) -> Iterator[bytes]:
    """The bytes of a file, or of standard input for None, unpacked if they are gzipped.

    `size` is the file's size, or None for a pipe.
    """
    buffering = _BUFFER_BYTES if size and size > _CHUNK_BYTES else io.DEFAULT_BUFFER_SIZE
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb", buffering)) if path else sys.stdin.buffer
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(cast(io.RawIOBase, stream))
        buffered = cast(io.BufferedReader, stream)
        # `read1` returns what has arrived, where `read` would wait on a pipe for a full chunk.
        read, allowed = buffered.read1 if size is None else buffered.read, math.inf
        if buffered.peek(2).startswith(_GZIP_MAGIC):
            read = stack.enter_context(gzip.GzipFile(fileobj=buffered)).read1
            allowed = math.inf if size is None else max_unpacked_size(size)
        unpacked = 0
        while chunk := read(_CHUNK_BYTES):
            unpacked += len(chunk)
            check_unpacked_size(unpacked, allowed)
            yield chunk


def decoded(
    chunks: Iterator[bytes], legacy: str | None, report: Callable[[str], object], *, is_pipe: bool
) -> Iterator[str]:
    """Decode a stream in the encoding that chardet finds, and `report` any but UTF-8.

    `legacy` is the user's encoding for files that are not Unicode.
    """
    # ASCII reads the same in all of the encodings, so the sample starts where the ASCII ends.
    for chunk in chunks:
        if not chunk.isascii() or b"\0" in chunk or b"\x1b" in chunk:
            break
        yield chunk.decode()
    else:
        return
    sample = [chunk, *islice(chunks, 0 if is_pipe else _SAMPLE_CHUNKS)]
    if not sample[-1][-1:].isascii():  # the sample may end within a character
        sample += islice(chunks, 1)
    encoding = _encoding_of(b"".join(sample), legacy)
    if not codecs.lookup(encoding).name.startswith("utf-8"):
        report(encoding)
    try:
        yield from codecs.iterdecode(chain(sample, chunks), encoding)
    except UnicodeDecodeError as error:
        near = excerpt(error.object[max(0, error.start - 20) : error.end + 10])
        raise ContentError(f"is not {encoding} text near {near}; save all of it as UTF-8") from None
    except UnicodeError as error:
        raise ContentError(f"is not {encoding} text ({error}); save it as UTF-8") from None


def _encoding_of(sample: bytes, legacy: str | None) -> str:
    import chardet

    found = chardet.detect(
        sample, max_bytes=len(sample), prefer_superset=True, include_encodings=_ENCODINGS
    )["encoding"]
    if found and found.lower().startswith("utf"):
        return found
    # One stray byte rules UTF-8 out for chardet, and a code page would garble all the rest.
    text = sample.decode(errors="replace")
    if len(text) - len(text.encode("ascii", "ignore")) > 4 * text.count("\ufffd") > 0:
        return "utf-8"
    if encoding := legacy or ("utf-8" if found and sample.isascii() else found):
        return encoding
    raise ContentError("is not a text file; export it as text")


def with_line_feeds(chunks: Iterable[str]) -> Iterator[str]:
    """The same text with every kind of line end turned into a line feed."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(line_ends.decode, chunks)
    yield line_ends.decode("", final=True)


def line_lists(chunks: Iterable[str]) -> Iterator[list[str]]:
    """The lines that each chunk completes, without their line feeds."""
    count = 0
    unfinished: list[str] = []
    unfinished_size = 0
    for chunk in chunks:
        *lines, rest = chunk.split("\n")
        if lines:
            lines[0] = "".join([*unfinished, lines[0]])
            unfinished, unfinished_size = [], 0
            count += len(lines)
            yield lines
        unfinished.append(rest)
        unfinished_size += len(rest)
        if unfinished_size > MAX_LINE_CHARACTERS:
            raise LongLineError(
                f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters; "
                "put each call on a line of its own",
                f"line {count + 1}",
            )
    if unfinished_size:
        yield ["".join(unfinished)]


def within(limit: int, chunks: Iterable[AnyStr]) -> Iterator[AnyStr]:
    """Pass on the chunks of a file that is to be held whole, until they exceed `limit`."""
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limit:
            raise ContentError(
                f"is longer than the limit of {limit:,} characters for its format; "
                "split it, or save its calls as JSON Lines"
            )
        yield chunk
