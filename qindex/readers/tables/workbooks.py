"""XLSX → batches."""

import datetime as dt
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, BinaryIO

from qindex.readers.drafts import ContentError
from qindex.readers.limits import MAX_DOCUMENT_SIZE, check_unpacked_size, max_unpacked_size
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.grids import HEADER_SEARCH_ROWS, Grid, Row, find_header

_ZERO_PADDED = re.compile("00+")
_ESCAPED_RETURN = "_x000D_"


def workbook_batches(source: Source) -> Iterator[Batch]:
    """Read every visible sheet that holds a table."""
    import openpyxl

    with source.binary() as file:
        with _library_errors():
            _check_size(file)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            headers = {
                sheet: find_header(islice(_rows(sheet), HEADER_SEARCH_ROWS), source.context.columns)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
            if not headers:
                raise ContentError("has no visible sheet; unhide the one with the table")
            best = max(headers.values())
            for sheet in book.worksheets:
                header = headers.get(sheet)
                # One role is no proof of a table: a page of notes may be titled "Transcript".
                if header and (header == best or (header.is_usable and header.roles > 1)):
                    unit = f"sheet {sheet.title!r} row" if len(book.worksheets) > 1 else "row"
                    grid = Grid(header, unit, source)
                    yield from grid.add_rows(_rows(sheet, len(header.names)))
                    grid.finish()
                elif header is None or header.names:
                    source.note(f"sheet {sheet.title!r} is hidden or has no table, and is not read")


def _check_size(file: BinaryIO) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    packed = sum(part.compress_size for part in parts)
    check_unpacked_size(sum(part.file_size for part in parts), max_unpacked_size(packed))
    held_whole = (part for part in parts if "/worksheets/" not in part.filename)
    check_unpacked_size(sum(part.file_size for part in held_whole), MAX_DOCUMENT_SIZE)


def _rows(sheet: Any, width: int = 0) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers declare a size that would cut the table short
    rows = sheet.iter_rows()
    while True:
        with _library_errors():
            if (row := next(rows, None)) is None:
                return
            values = [_shown(cell) for cell in row]
        yield values + [None] * (width - len(values))


def _shown(cell: Any) -> object:
    """A cell's value, as near as can be to what its author saw."""
    value = cell.value
    if isinstance(value, str):
        return value.replace(_ESCAPED_RETURN, "")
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
