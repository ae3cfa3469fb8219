"""Rows of cells as people keep them, with titles, gaps and totals → batches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice
from typing import Any, NamedTuple

from qindex.readers.cells import is_blank
from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch, in_lists

Row = Sequence[Any]

HEADER_SEARCH_ROWS = 30
_BATCH_ROWS = 512
_TOTAL = re.compile(r"\s*(?:grand |sub-?)?totals?\s*:?\s*", re.IGNORECASE)


class Header(NamedTuple):
    """A row that may name the columns. Of two, the greater is the likelier."""

    is_usable: bool
    roles: int
    negated_number: int  # so that the earlier row is the greater
    names: tuple[str, ...]
    cells: int = 0  # in its row, with any blank ones after the names

    @property
    def number(self) -> int:
        return -self.negated_number


def find_header(rows: Iterable[Row], columns: Columns) -> Header:
    """The first of the rows that names the most roles."""
    best = Header(False, -1, 0, ())
    widest = 0
    for number, row in enumerate(rows, 1):
        names = _as_names(row)
        roles = columns.roles([name[:100] for name in names])
        filled = sum(map(bool, names))
        # Below a row as full as itself, one cell that says "text" is data, not a header.
        if len(roles) > 1 or filled > widest:
            header = Header(not columns.missing(roles), len(roles), -number, names, len(row))
            best = max(best, header)
        widest = max(widest, filled)
    return best


class Grid:
    """Takes a grid from its top, by rows or by columns, and gives the batches under the header.

    Attributes:
        rows_seen: how many rows it has taken, of any kind.
    """

    def __init__(self, header: Header, unit: str, source: Source) -> None:
        if not header.names:
            raise ContentError("is empty; export it again")
        columns = source.context.columns
        self.layout = columns.layout(_distinct_names(header.names, columns))
        self.rows_seen = 0
        self.header = header
        self._unit = unit
        self._source = source
        self._width = len(header.names)
        self._needed = self.layout.roles.get(columns.needs[-1], self.layout.roles.get("turns", 0))

    def add_rows(self, rows: Iterator[Row]) -> Iterator[Batch]:
        self._pass_header(rows)
        for taken in in_lists(rows, _BATCH_ROWS):
            listed, numbers = taken, self._numbers(len(taken))
            if set(map(len, listed)) != {self._width}:
                is_data = list(map(self._is_data, listed, numbers))
                listed = [row[: self._width] for row in compress(listed, is_data)]
                numbers = list(compress(numbers, is_data))
            if listed:
                yield from self._batch(list(zip(*listed, strict=True)), numbers)

    def add_columns(self, columns: Sequence[Sequence[Any]]) -> Iterator[Batch]:
        """Take rows from below the header, which all have at least its width."""
        return self._batch(columns, self._numbers(len(columns[0])))

    def finish(self) -> None:
        if self.rows_seen == self.header.number:
            self._source.note("has a header and no rows")

    def _pass_header(self, rows: Iterator[Row]) -> None:
        number = self.header.number
        for row in islice(rows, max(number - self.rows_seen, 0)):
            self.rows_seen += 1
            if self.rows_seen < number and not all(map(is_blank, row)):
                self._source.note(
                    f"what stands above the header, {self._unit} {number}, is not read"
                )

    def _numbers(self, rows: int) -> Sequence[int]:
        self.rows_seen += rows
        return range(self.rows_seen - rows + 1, self.rows_seen + 1)

    def _batch(self, columns: Sequence[Sequence[Any]], numbers: Sequence[int]) -> Iterator[Batch]:
        left_out = {
            at
            for at in self._doubtful_rows(columns)
            if not self._is_data([column[at] for column in columns], numbers[at])
        }
        columns = columns[: self._width]
        if left_out:
            is_kept = [at not in left_out for at in range(len(numbers))]
            numbers, *columns = (list(compress(cells, is_kept)) for cells in (numbers, *columns))
        if numbers:
            yield Batch(self.layout, columns, self._unit, numbers)

    def _doubtful_rows(self, columns: Sequence[Sequence[Any]]) -> Iterable[int]:
        """Gaps, totals and headers all show in the needed column, so few rows need a look."""
        cells = columns[self._needed]
        if any(map(any, columns[self._width :])):
            return range(len(cells))
        signs = {None, "", " ", *self.header.names}
        return () if signs.isdisjoint(cells) else compress(count(), map(signs.__contains__, cells))

    def _is_data(self, row: Row, number: int) -> bool:
        filled = [cell for cell in row if not is_blank(cell)]
        if not filled or self._is_header_again(row, number):
            return False
        is_total = isinstance(filled[0], str) and _TOTAL.fullmatch(filled[0])
        if is_total and (self._needed >= len(row) or is_blank(row[self._needed])):
            self._source.note("a row of totals is not read")
            return False
        if len(row) < self._width or not all(map(is_blank, row[self._width :])):
            cause = (
                f"has a cell count of {len(row)} where the header has {self._width}; name every "
                "column, and put quotes around text that holds a separator or a line break"
            )
        elif all(is_blank(row[at]) for at in self.layout.roles.values()):
            cause = f"has no {' or '.join(self.layout.roles)}; fill it in or remove the row"
        else:
            return True
        self._source.reject(ContentError(cause), f"{self._unit} {number}")
        return False

    def _is_header_again(self, row: Row, number: int) -> bool:
        """Files that were joined end to end repeat their header, not always in the same order."""
        names = _as_names(row)
        if names != self.header.names and set(names) == set(self.header.names):
            raise ContentError(
                "is a second header, with the columns in another order; split the file there",
                f"{self._unit} {number}",
            )
        return names == self.header.names


def _as_names(row: Row) -> tuple[str, ...]:
    """The row as a header. One from a file that was joined on may keep its byte-order mark."""
    names = ["" if is_blank(cell) else str(cell).strip() for cell in row]
    while names and not names[-1]:
        names.pop()
    return tuple(name.removeprefix("\ufeff").strip('"') for name in names)


def _distinct_names(names: Sequence[str], columns: Columns) -> tuple[str, ...]:
    """Name the unnamed and the repeated by position, so that no metadata overwrites another."""
    with_roles = {names[at] for at in columns.roles(names).values()}
    return tuple(
        name
        if name in with_roles or (name and name not in names[:at])
        else f"{name or 'column'} {at + 1}"
        for at, name in enumerate(names)
    )
