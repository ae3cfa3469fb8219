"""CSV and TSV → batches.

The text is cut into blocks of rows. The csv module can read any of them, and names what is wrong.
In a large file, Arrow's parser takes those that are regular.
"""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, repeat
from operator import add
from typing import TypeVar

from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.limits import MAX_CALL_CHARACTERS
from qindex.readers.sources import Source
from qindex.readers.streams import LongLineError, line_lists
from qindex.readers.tables.batches import Batch, in_lists
from qindex.readers.tables.grids import HEADER_SEARCH_ROWS, Grid, Header, find_header

T = TypeVar("T")

_SEPARATORS = ",;\t|"
_BLOCK_CHUNKS = 16
_BLOCKS_AHEAD = 3
_SMALL_FILE_CHARACTERS = 1_000_000  # read sooner than pyarrow is imported
_CHUNK_LINES = 256
_TSV_CELL = r"""(?: *+"(?:[^"]++|"")*+"|(?! *")[^\t\n]*+)"""
_WELL_QUOTED_ROW = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+")


def delimited_batches(source: Source) -> Iterator[Batch]:
    # The module's limit is shared by the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CALL_CHARACTERS))
    head = source.first_lines(HEADER_SEARCH_ROWS)
    header, separator = _header_and_separator(head, source.context.columns)
    source.format = "TSV" if separator == "\t" else "CSV"
    grid = Grid(header, "row", source)
    chunks = source.chunks
    if separator == "\t":
        chunks = _with_stray_quotes_escaped(source.lines(), header.cells)
    try:
        yield from _batches(_blocks(chunks), separator, grid)
    except (csv.Error, LongLineError) as error:
        if isinstance(error, LongLineError) or "field limit" in str(error):
            cause = f"has a cell longer than the limit of {MAX_CALL_CHARACTERS:,} characters"
        else:
            cause = "has a quote that is not closed, or text after a closing quote"
        fix = 'put quotes around the cell, and write each quote inside it as ""'
        raise ContentError(f"{cause}; {fix}", f"row {grid.rows_seen + 1}") from None
    grid.finish()


def is_header(line: str, columns: Columns) -> bool:
    """Whether a line on its own is surely the header of a table."""
    cells = re.split(f"[{_SEPARATORS}]", line[:2000])
    roles = columns.roles(cells) if len(cells) > 1 else {}
    return len(roles) > 1 and not columns.missing(roles)


def _header_and_separator(head: list[str], columns: Columns) -> tuple[Header, str]:
    """The separator is the one that brings out the best header."""
    found: list[tuple[Header, str]] = []
    for separator in _SEPARATORS:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # reported when the rows are read, with its place
            rows.extend(_rows(head, separator, strict=False))
        found.append((find_header(rows, columns), separator))
    return max(found, key=lambda pair: (*pair[0][:3], len(pair[0].names)))


def _with_stray_quotes_escaped(lines: Iterator[str], width: int) -> Iterator[str]:
    """TSV text in which every cell that starts with a quote is properly quoted.

    Spreadsheets quote TSV cells as in CSV, but Whisper and databases quote nothing. A quote is
    literal if its line has all of a row's cells, and it is not closed before the next such line.
    """

    def rows() -> Iterator[str]:
        ahead: deque[str] = deque()
        while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
            if '"' not in line or _WELL_QUOTED_ROW.fullmatch(line):
                yield line
                continue
            is_whole = line.count("\t") == width - 1
            held, size, is_open = [line], 0, line.count('"') % 2
            while is_open and size <= MAX_CALL_CHARACTERS:
                if (following := ahead.popleft() if ahead else next(lines, None)) is None:
                    break
                held.append(following)
                if is_whole and following.count("\t") >= width - 1:
                    break
                size, is_open = size + len(following) + 1, is_open ^ following.count('"') % 2
            row = "\n".join(held)
            if is_whole and (is_open or not _WELL_QUOTED_ROW.fullmatch(row)):
                ahead.extendleft(reversed(held[1:]))
                row = '"' + line.replace('"', '""').replace("\t", '"\t"') + '"'
            yield row

    return ("\n".join([*some, ""]) for some in in_lists(rows(), _CHUNK_LINES))


def _batches(blocks: Iterator[str], separator: str, grid: Grid) -> Iterator[Batch]:
    characters = 0
    while characters <= _SMALL_FILE_CHARACTERS or grid.rows_seen < grid.header.number:
        if (block := next(blocks, None)) is None:
            return
        yield from grid.add_rows(_rows_to_a_block_end(chain([block], blocks), separator))
        characters += len(block)

    from qindex.readers.tables.arrow import parse_regular_csv, values

    width, repetitive = grid.header.cells, grid.layout.repetitive
    parsed = _ahead(lambda block: parse_regular_csv(block, separator, width, repetitive), blocks)
    for block, columns in parsed:
        if columns:
            yield from grid.add_columns(list(map(values, columns)))
        else:
            following = (text for text, _ in parsed)
            yield from grid.add_rows(_rows_to_a_block_end(chain([block], following), separator))


def _ahead(parse: Callable[[str], T], blocks: Iterable[str]) -> Iterator[tuple[str, T]]:
    """Each block with its parse. Arrow releases the GIL, so a thread parses the next ones."""
    with ThreadPoolExecutor(1) as thread:
        pending: deque[tuple[str, Future[T]]] = deque()

        def finished(keep: int) -> Iterator[tuple[str, T]]:
            while len(pending) > keep:
                block, future = pending.popleft()
                yield block, future.result()

        try:
            for block in blocks:
                pending.append((block, thread.submit(parse, block)))
                yield from finished(_BLOCKS_AHEAD)
        except Exception:
            yield from finished(0)  # the rows before the damage are still good
            raise
        yield from finished(0)


def _blocks(chunks: Iterable[str]) -> Iterator[str]:
    """The same text, in pieces that either end with a line feed or hold none."""
    rest = ""
    for some in in_lists(chunks, _BLOCK_CHUNKS):
        text = "".join([rest, *some])
        end = _last_row_end(text) or text.rfind("\n") + 1 or len(text)
        yield text[:end]
        rest = text[end:]
    lines, line_feed, unended = rest.rpartition("\n")
    yield from filter(None, [lines + line_feed, unended])


def _last_row_end(text: str) -> int:
    """Just past the last line feed outside quotes, or 0. A stray quote costs speed, and no more."""
    end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end)
    while quotes % 2:
        line_start = text.rfind("\n", 0, text.rfind('"', 0, end)) + 1
        quotes -= text.count('"', line_start, end)
        end = line_start
    return end


def _rows_to_a_block_end(blocks: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The rows of the first block, and of further ones until a row ends where a block does."""
    unread: deque[str] = deque()

    def lines() -> Iterator[str]:
        for listed in line_lists(blocks):
            unread.extend(listed)
            while unread:
                yield unread.popleft()

    for row in _rows(lines(), separator, strict=True):
        yield row
        if not unread:
            return


def _rows(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    ended = map(add, lines, repeat("\n"))  # or a cell of several lines would lose its breaks
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
