"""JSON objects that are each one whole call: the requests of a client that awaits answers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from qindex.errors import InputError
from qindex.readers.cells import as_name, decode_json
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.limits import MAX_LINE_CHARACTERS
from qindex.readers.live import OpenCalls
from qindex.readers.sources import Source
from qindex.readers.tables.delimited import is_header
from qindex.readers.tables.rows import draft_of_record
from qindex.readers.transcripts.content import cleaned
from qindex.readers.transcripts.speakers import Likeness, likeness

# The first line of indented JSON, of a list of rows, of WebVTT or SRT, or of UTF-16 text.
_OPENS_A_DOCUMENT = re.compile(r'[{\[]$|\[\s*\{|WEBVTT|1$|.{0,3}\0|"?text"?$')


class RequestError(InputError):
    """A bad request.

    Attributes:
        id: the request's id, if it could be read.
    """

    id: str | None = None


def opens_a_document(source: Source) -> bool:
    """Whether the first line is surely no request. It waits for that line and leaves it unread."""
    seen = b""
    for chunk in source.bytes:
        seen += chunk
        if b"\n" in seen.lstrip() or len(seen) > MAX_LINE_CHARACTERS:
            break
    source.bytes = chain([seen], source.bytes)
    line = seen.lstrip().partition(b"\n")[0][:2000].decode("utf-8-sig", "replace").strip()
    if _OPENS_A_DOCUMENT.match(line):
        return True
    is_dialogue = ":" in line and likeness(line.partition(":")[0]) is Likeness.ROLE
    if is_dialogue and source.context.partial:
        return False
    return not line.startswith("{") and (is_dialogue or is_header(line, source.context.columns))


def read_requests(source: Source) -> Iterator[Draft]:
    """A draft or a skipped `RequestError` for each line that is not blank, as soon as it ends."""
    source.format = "JSON Lines"
    in_progress = OpenCalls(source)
    for number, line in enumerate(_byte_lines(source.bytes), 1):
        if not line.strip():
            in_progress.end_unnamed()
            continue
        value = None
        try:
            text = _text_of(line, source.context.encoding)
            if not source.context.partial:
                draft, _ = draft_of_record(value := decode_json(text), source)
            elif text.lstrip().startswith("{"):
                draft = in_progress.add_record(value := decode_json(text))
            else:
                draft = in_progress.add_text(text)
            cleaned(draft.turns)  # so that its refusal is a `RequestError` too
        except ContentError as fault:
            error = RequestError(f"{source.place(f'line {number}')}: {fault}")
            error.id = _id_in(value, source)
            source.skip(error)
        else:
            draft.where = f"line {number}"
            yield draft


def _byte_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines are split before they are decoded, so that a bad byte costs only its own line."""
    unfinished = bytearray()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for end in ended:
            yield bytes(unfinished + end)
            unfinished.clear()
        if len(unfinished) <= MAX_LINE_CHARACTERS:  # past that, only its end is awaited
            unfinished += rest
    yield bytes(unfinished)


def _text_of(line: bytes, encoding: str | None) -> str:
    if len(line) > MAX_LINE_CHARACTERS:
        raise ContentError(f"is longer than the limit of {MAX_LINE_CHARACTERS:,} bytes; split it")
    try:
        return line.decode(encoding or "utf-8-sig")
    except UnicodeError:
        raise ContentError(f"is not {encoding or 'UTF-8'} text; send it as UTF-8") from None


def _id_in(value: Any, source: Source) -> str | None:
    if isinstance(value, dict) and "id" in (roles := source.context.columns.roles(list(value))):
        with suppress(ContentError):
            return as_name(list(value.values())[roles["id"]], "id")
    return None
