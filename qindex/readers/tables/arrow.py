"""Everything that goes through Arrow: Parquet, data frames, and the regular blocks of a large CSV.

Importing pyarrow takes longer than reading a small file, so import this module only on need.
"""

import re
from array import array
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from qindex.calls import Turn
from qindex.readers.columns import Layout
from qindex.readers.drafts import ContentError
from qindex.readers.limits import check_unpacked_size, max_unpacked_size
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch

_CALL_ROWS = 128
_TURN_ROWS = 8192
_REPETITIVE = pa.dictionary(pa.int32(), pa.string())
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def parquet_batches(source: Source) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    with source.binary() as file, _arrow_errors("Parquet", "export it again"):
        allowed = max_unpacked_size(file.seek(0, 2))
        footer = pq.read_metadata(file)
        groups = map(footer.row_group, range(footer.num_row_groups))
        check_unpacked_size(sum(group.total_byte_size for group in groups), allowed)
        table = _Table(footer.schema.to_arrow_schema(), footer.num_rows, footer.metadata, source)
        repetitive = {table.layout.names[at] for at in table.layout.repetitive}
        parquet = pq.ParquetFile(
            file,
            metadata=footer,
            read_dictionary=[leaf.path for leaf in footer.schema if leaf.path in repetitive],
            buffer_size=1 << 20,
            pre_buffer=False,
        )
        yield from table.batches(parquet.iter_batches(table.batch_rows, use_threads=False))


def frame_batches(source: Source) -> Iterator[Batch]:
    with _arrow_errors("a table", "give each column values of one type"):
        try:
            rows = pa.table(source.frame)
        except pa.ArrowInvalid:  # a series has no columns, and its values are the texts
            rows = pa.table({"text": pa.chunked_array(source.frame)})
        table = _Table(rows.schema, len(rows), rows.schema.metadata, source)
        yield from table.batches(rows.to_batches(table.batch_rows))


class _Table:
    """An Arrow table's columns, with a pandas index as a column if it has a name."""

    def __init__(self, schema: Any, rows: int, metadata: Any, source: Source) -> None:
        columns = source.context.columns
        self._kept = [at for at, field in enumerate(schema) if not _is_row_number(field)]
        names = [schema.names[at] for at in self._kept]
        if "__index_level_0__" in names and "id" not in columns.roles(names):
            names[names.index("__index_level_0__")] = "id"
        # pandas stores an index of evenly spaced numbers as a range, and not as a column.
        self._ranges: list[range] = []
        pandas = schema.with_metadata(metadata or {}).pandas_metadata or {}
        for index in pandas.get("index_columns", ()):
            if isinstance(index, dict) and index["name"] and index["name"] not in names:
                numbers = range(index["start"], index["stop"], index["step"])
                if len(numbers) == rows:  # each file of a data set records the range of all
                    names.append(str(index["name"]))
                    self._ranges.append(numbers)
        self.layout: Layout = columns.layout(tuple(names))
        self.batch_rows = _TURN_ROWS if self.layout.row_is_turn else _CALL_ROWS
        self._plain = self.layout.roles.get("turns") if columns.takes_plain_turns else None

    def batches(self, record_batches: Iterable[Any]) -> Iterator[Batch]:
        first = 0
        for rows in record_batches:
            stop = first + len(rows)
            columns = [
                (at == self._plain and _plain_turns(column)) or values(column)
                for at, column in enumerate(map(rows.column, self._kept))
            ]
            columns += [list(numbers[first:stop]) for numbers in self._ranges]
            if len(rows):
                yield Batch(self.layout, columns, "row", range(first + 1, stop + 1))
            first = stop


def _is_row_number(field: Any) -> bool:
    """Whether this is the unnamed index that pandas keeps after filtering or shuffling rows."""
    return bool(_UNNAMED_INDEX.fullmatch(field.name) and pa.types.is_integer(field.type))


@contextmanager
def _arrow_errors(kind: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = " ".join(" ".join(map(str, error.args)).split())
        raise ContentError(f"cannot be read as {kind} ({cause}); {fix}") from None


def parse_regular_csv(
    block: str, separator: str, width: int, repetitive: Container[int]
) -> list[Any] | None:
    """The Arrow columns of a block of CSV rows of `width` cells, or None if it is anything else.

    Arrow's parser is several times as fast as the csv module, but it lets an unclosed quote pass
    and keeps leading spaces. So it gets only blocks that both parsers would read alike.

    Args:
        repetitive: the positions of the columns that are likely to repeat their values.
    """
    from pyarrow import csv

    data = pa.py_buffer(block.encode(errors="surrogatepass"))
    # Arrow would take a leading byte-order mark off.
    if block.startswith("\ufeff") or not block.endswith("\n") or not _is_regular(data, separator):
        return None
    types = {str(at): _REPETITIVE if at in repetitive else pa.string() for at in range(width)}
    try:
        table = csv.read_csv(
            data,
            csv.ReadOptions(column_names=list(types), block_size=data.size + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            csv.ConvertOptions(column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    (rows,) = table.to_batches()
    return list(rows.columns)


def _is_regular(data: Any, separator: str) -> bool:
    """Whether each cell is either quoted whole, or has no quote and no space before it."""
    import pyarrow.compute as pc

    ends = re.escape(separator) + r"\n"
    cell = rf'(?:"[^"]*")+|[^ "{ends}][^"{ends}]*'
    offsets = pa.py_buffer(array("q", [0, data.size]))
    block = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
    return bool(pc.match_substring_regex(block, rf"\A(?:(?:{cell})?[{ends}])*\z")[0].as_py())


def values(column: Any) -> list[Any]:
    """The cells of a column. In a dictionary column, equal cells are one object."""
    if pa.types.is_dictionary(column.type):
        return _shared_values(column)
    if "[ns" in str(column.type):
        column = column.cast(_in_microseconds(column.type), safe=False)
    elif pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        with suppress(pa.ArrowInvalid):  # older writers do not mark text as text
            column = column.cast(pa.large_string())
    cells: list[Any] = (
        column.to_pylist(maps_as_pydicts="lossy")  # several times slower, so only where needed
        if "map<" in str(column.type)
        else column.to_pylist()
    )
    return cells


def _in_microseconds(kind: Any) -> Any:
    """Python's times stop at microseconds, and Arrow needs pandas for finer ones."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_in_microseconds(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_duration(kind):
        return pa.duration("us")
    return pa.time64("us") if pa.types.is_time64(kind) else kind


def _shared_values(column: Any) -> list[Any]:
    # Parquet gives each batch the dictionary of its whole row group, which may be far longer.
    if column.null_count or len(column.dictionary) > len(column):
        distinct = column.dictionary
        is_view = pa.types.is_string_view(distinct.type)  # from polars; `take` cannot read these
        return values(
            (distinct.cast(pa.large_string()) if is_view else distinct).take(column.indices)
        )
    objects = np.fromiter(values(column.dictionary), object)
    cells: list[Any] = objects[np.from_dlpack(column.indices).astype(np.intp)].tolist()
    return cells


def _plain_turns(column: Any) -> list[list[Turn]] | None:
    """Lists of {speaker, text} as `Turn`s, with no dict between. None for any other column."""
    if not _is_list_of_turns(column.type):
        return None
    flat = column.flatten()
    speakers, texts = flat.field("speaker"), flat.field("text")
    if any(part.null_count for part in (column, flat, speakers, texts)):
        return None
    turns = list(map(Turn, values(speakers), values(texts)))
    ends = accumulate(values(column.value_lengths()), initial=0)
    return [turns[start:end] for start, end in pairwise(ends)]


def _is_list_of_turns(kind: Any) -> bool:
    texts = (pa.string(), pa.large_string(), pa.string_view())
    return (
        (pa.types.is_list(kind) or pa.types.is_large_list(kind))
        and pa.types.is_struct(kind.value_type)
        and sorted(field.name for field in kind.value_type) == ["speaker", "text"]
        and all(field.type in texts for field in kind.value_type)
    )
