"""XLSX → batches."""

import datetime as dt
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple

from qindex.readers.cells import Unreadable
from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.limits import MAX_DOCUMENT_SIZE, check_unpacked_size, max_unpacked_size
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.grids import HEADER_SEARCH_ROWS, Grid, Header, Row, find_header

_ZERO_PADDED = re.compile("00+")
_ESCAPED_CONTROL = re.compile(r"_x00[01][\dA-Fa-f]_\n?")  # such as a carriage return
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(
    rb'<c r="([A-Z]+\d+)"([^>]*+)><f\b[^>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v>(0?)</v>)?</c>'
)
_REFERENCE_TITLE = re.compile(
    r"code ?book|legend|glossary|(?:data )?dictionary|definitions|taxonomy|lookups?", re.IGNORECASE
)
_XML_CHUNK_BYTES = 1 << 22
_XML_OVERLAP_BYTES = 1 << 16  # more than the longest formula


def workbook_batches(source: Source) -> Iterator[Batch]:
    """Read every visible sheet that holds a table."""
    import openpyxl

    with source.binary() as file:
        with _library_errors():
            with zipfile.ZipFile(file) as archive:
                _check_size(archive.infolist())
                zero_is_placeholder = _is_calculated_on_opening(archive)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            headers = {
                sheet: find_header(islice(_rows(sheet), HEADER_SEARCH_ROWS), source.context.columns)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
            if not headers:
                raise ContentError("has no visible sheet; unhide the one with the table")
            tables = {s: h for s, h in headers.items() if not _REFERENCE_TITLE.fullmatch(s.title)}
            tables = tables or headers
            best = max(tables.values())
            for sheet in book.worksheets:
                header = headers.get(sheet)
                if header and sheet in tables and _is_like(header, best, source.context.columns):
                    unit = f"sheet {sheet.title!r} row" if len(book.worksheets) > 1 else "row"
                    grid, extras = Grid(header, unit, source), _extras(sheet, zero_is_placeholder)
                    yield from grid.add_rows(_table_rows(sheet, header, extras))
                    grid.finish()
                elif header and header.is_usable and header.roles > 1:
                    source.note(
                        f"sheet {sheet.title!r} is taken for a list of codes, and is not read; "
                        "if it holds calls, save it as a file of its own"
                    )
                elif header is None or header.names:
                    source.note(f"sheet {sheet.title!r} is hidden or has no table, and is not read")


def _is_like(header: Header, best: Header, columns: Columns) -> bool:
    """Whether a sheet is a table of the same kind as the sheet with the best header."""
    # One role is no proof of a table: a page of notes may be titled "Transcript".
    if header == best or not (header.is_usable and header.roles > 1):
        return header == best
    roles = columns.roles(header.names)
    has_same_names = all(header.names[at] in best.names for at in roles.values())
    return has_same_names or "id" in roles or "label" not in roles or header.roles == best.roles


def _is_calculated_on_opening(archive: zipfile.ZipFile) -> bool:
    """XlsxWriter asks for that, and stores 0 as the value of every formula."""
    names = (name for name in archive.namelist() if name.endswith("/workbook.xml"))
    return any(b'fullCalcOnLoad="1"' in archive.read(name) for name in names)


def _check_size(parts: list[zipfile.ZipInfo]) -> None:
    packed = sum(part.compress_size for part in parts)
    check_unpacked_size(sum(part.file_size for part in parts), max_unpacked_size(packed))
    held_whole = (part for part in parts if "/worksheets/" not in part.filename)
    check_unpacked_size(sum(part.file_size for part in held_whole), MAX_DOCUMENT_SIZE)


class _Extras(NamedTuple):
    """What openpyxl's streaming reader leaves out. Cells are (row, column), counted from 1."""

    merged_down: dict[tuple[int, int], int]  # the first cell of a range → its last row
    uncalculated: dict[tuple[int, int], str]  # a cell → its name, such as "B2"


def _extras(sheet: Any, zero_is_placeholder: bool) -> _Extras:
    from openpyxl.utils.cell import coordinate_to_tuple

    extras, rest = _Extras({}, {}), b""
    with _library_errors(), sheet._get_source() as xml:  # openpyxl has no public way to the XML
        while chunk := xml.read(_XML_CHUNK_BYTES):
            text, rest = rest + chunk, chunk[-_XML_OVERLAP_BYTES:]
            for first, last_row in _MERGED.findall(text):
                extras.merged_down[coordinate_to_tuple(first.decode())] = int(last_row)
            for name, attributes, value in _FORMULA.findall(text) if b"<f" in text else ():
                is_empty_text = b'"str"' in attributes and not value
                if (not value and not is_empty_text) or (value == b"0" and zero_is_placeholder):
                    extras.uncalculated[coordinate_to_tuple(name.decode())] = name.decode()
    return extras


def _table_rows(sheet: Any, header: Header, extras: _Extras) -> Iterator[Row]:
    """The rows at the header's width, with a merged cell's value in each row that it spans."""
    spanning: dict[int, tuple[int, object]] = {}  # a column → the last row and the value
    for number, row in enumerate(_rows(sheet), 1):
        values = row + [None] * (len(header.names) - len(row))
        is_filled = any(value is not None for value in row)
        for at in range(len(values)) if any(extras) and number > header.number else ():
            if name := extras.uncalculated.get((number, at + 1)):
                values[at] = Unreadable(
                    f"cell {name} has a formula that was never calculated; "
                    "open the workbook in a spreadsheet and save it"
                )
            if last_row := extras.merged_down.get((number, at + 1)):
                spanning[at] = last_row, values[at]
            elif is_filled and at in spanning and number <= spanning[at][0]:
                values[at] = spanning[at][1]
        yield values


def _rows(sheet: Any) -> Iterator[list[object]]:
    sheet.reset_dimensions()  # some writers declare a size that would cut the table short
    rows = sheet.iter_rows()
    while True:
        with _library_errors():
            taken = [list(map(_shown, row)) for row in islice(rows, HEADER_SEARCH_ROWS)]
        if not taken:
            return
        yield from taken


def _shown(cell: Any) -> object:
    """A cell's value, as near as can be to what its author saw."""
    value = cell.value
    if isinstance(value, str):
        if "_x00" in value:
            value = _ESCAPED_CONTROL.sub("\n", value)
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, int):
        if abs(value) >= 1e15:  # a spreadsheet keeps 15 digits, so this is no exact id
            return float(value)
        if _ZERO_PADDED.fullmatch(cell.number_format):
            return str(value).zfill(len(cell.number_format))
    if isinstance(value, dt.datetime) and "h" not in cell.number_format.lower():
        return value.date() if value.time() == dt.time() else value
    return value


@contextmanager
def _library_errors() -> Iterator[None]:
    """openpyxl warns about styles that it drops, and on a damaged file raises whatever it hits."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except ContentError:
            raise
        except Exception as error:
            raise ContentError(
                f"cannot be read as XLSX ({error}); save it again, without a password"
            ) from None
