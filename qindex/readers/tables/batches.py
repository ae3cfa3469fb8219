"""Some rows of a table, held column by column: what every table format is read into."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from qindex.readers.columns import Layout

T = TypeVar("T")


class Batch(NamedTuple):
    """Rows that share a layout. `unit` is what `numbers` count: empty for a file of one call."""

    layout: Layout
    columns: Sequence[Sequence[Any]]
    unit: str
    numbers: Sequence[int]

    def column(self, role: str) -> Sequence[Any]:
        """The cells of a role, all blank when no column plays it."""
        at = self.layout.roles.get(role)
        return [None] * len(self.numbers) if at is None else self.columns[at]

    def where(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}" if self.unit else ""


def one_row(layout: Layout, cells: Iterable[Any], unit: str = "", number: int = 1) -> Batch:
    return Batch(layout, [[cell] for cell in cells], unit, [number])


def in_lists(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of up to `size` items. Those read before an error are handed on before it."""
    remaining = iter(items)
    while True:
        taken: list[T] = []
        try:
            taken.extend(islice(remaining, size))
        except Exception:
            if taken:
                yield taken
            raise
        if not taken:
            return
        yield taken
