"""Arrow's columns → Python's values, with as few objects made as can be.

Importing pyarrow takes longer than reading a small file, so import this module only on need.
"""

from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from qindex.calls import Turn
from qindex.readers.limits import MAX_CALL_CHARACTERS


def values(column: Any) -> list[Any]:
    """The cells of a column. In a dictionary column, equal cells are one object."""
    if pa.types.is_dictionary(column.type):
        return _shared_values(column)
    if pa.types.is_timestamp(column.type):  # Python's own stop at microseconds
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    elif pa.types.is_binary(column.type):  # older writers do not mark text as text
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.string())
    cells: list[Any] = (
        column.to_pylist(maps_as_pydicts="lossy")  # several times slower, so only where needed
        if "map<" in str(column.type)
        else column.to_pylist()
    )
    return cells


def _shared_values(column: Any) -> list[Any]:
    # Parquet gives each batch the dictionary of its whole row group, which may be far longer.
    if column.null_count or len(column.dictionary) > len(column):
        return values(column.dictionary_decode())
    distinct = np.fromiter(values(column.dictionary), object)
    cells: list[Any] = distinct[np.from_dlpack(column.indices).astype(np.intp)].tolist()
    return cells


def plain_turns(column: Any) -> list[list[Turn]] | None:
    """Lists of {speaker, text} as `Turn`s, with no dict between. None for any other column."""
    if not _is_list_of_turns(column.type):
        return None
    if column.nbytes > MAX_CALL_CHARACTERS:  # the general way measures each call
        return None
    flat = column.flatten()
    speakers, texts = flat.field("speaker"), flat.field("text")
    if any(part.null_count for part in (column, flat, speakers, texts)):
        return None
    turns = list(map(Turn, values(speakers), values(texts)))
    ends = accumulate(values(column.value_lengths()), initial=0)
    return [turns[start:end] for start, end in pairwise(ends)]


def _is_list_of_turns(kind: Any) -> bool:
    """Polars writes the large kinds of list and string, and most others the small."""
    return (
        (pa.types.is_list(kind) or pa.types.is_large_list(kind))
        and pa.types.is_struct(kind.value_type)
        and sorted(field.name for field in kind.value_type) == ["speaker", "text"]
        and all(field.type in (pa.string(), pa.large_string()) for field in kind.value_type)
    )
