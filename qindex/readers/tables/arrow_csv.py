"""A block of CSV → columns, by Arrow's parser, which is several times as fast as the csv module.

It also lets an unclosed quote pass and keeps leading spaces. So it is given only blocks that a
regular expression has proved regular, which both parsers read alike.
"""

import re
from array import array
from collections.abc import Container
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from qindex.readers.tables.arrow import values

_REPETITIVE = pa.dictionary(pa.int32(), pa.string())


def regular_columns(
    block: str, separator: str, width: int, repetitive: Container[int]
) -> list[list[Any]] | None:
    """The columns of whole rows of `width` cells, or None if the block is anything else.

    `repetitive` holds the positions of the columns that are likely to repeat their values.
    """
    data = pa.py_buffer(block.encode(errors="surrogatepass"))
    # Arrow would take a leading byte-order mark off.
    if block.startswith("\ufeff") or not _is_regular(data, separator):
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
    return list(map(values, rows.columns))


def _is_regular(data: Any, separator: str) -> bool:
    """Whether each cell is either quoted whole, or has no quote and no space before it."""
    ends = re.escape(separator) + r"\n"
    cell = rf'(?:"[^"]*")+|[^ "{ends}][^"{ends}]*'
    offsets = pa.py_buffer(array("q", [0, data.size]))
    block = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
    return bool(pc.match_substring_regex(block, rf"\A(?:(?:{cell})?[{ends}])*\z")[0].as_py())
