"""Results as a flat table, for data frames."""

from collections.abc import Iterable
from typing import Any

import msgspec
import pyarrow as pa

from qindex.results import Result

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        "confidence": pa.float64(),
        "status": pa.string(),
        "review_reason": pa.string(),
        "new_group": pa.string(),
        "second": pa.string(),
        "vote_share": pa.float64(),
        "nearest_id": pa.string(),
        "nearest_label": pa.string(),
        "nearest_distance": pa.float64(),
        "unusual_words": pa.string(),
        "group": pa.string(),
    }
)


def to_table(results: Iterable[Result]) -> pa.Table:
    """Make a table with a row for each result, and one value in each cell.

    Use `.to_pandas()` or `polars.from_arrow` to get a data frame.

    Args:
        results: what `Index.query` returned.

    Returns:
        An Arrow table with the columns id, label, confidence, status, review_reason, new_group,
        second, vote_share, nearest_id, nearest_label, nearest_distance, unusual_words and group. A
        column for each metadata key follows, with the prefix "metadata_" if its name is taken. A
        metadata column with nested or mixed values holds text.
    """
    results = list(results)
    table = pa.Table.from_pylist([_row(result) for result in results], _SCHEMA)
    keys = dict.fromkeys(key for result in results for key in result.metadata)
    for key in keys:
        name = key
        while name in table.column_names or (name != key and name in keys):
            name = f"metadata_{name}"
        table = table.append_column(name, _column([r.metadata.get(key) for r in results]))
    return table


def _row(result: Result) -> dict[str, Any]:
    row = {
        "id": result.id,
        "label": result.label,
        "confidence": result.confidence,
        "status": result.status,
        "review_reason": result.reason,
        "new_group": result.new_group.name if result.new_group else None,
        "second": result.second,
        "vote_share": None if result.label is None else result.votes.get(result.label),
        "unusual_words": ", ".join(result.unusual_words),
        "group": result.group,
    }
    for nearest in result.neighbors[:1]:
        row |= {f"nearest_{name}": v for name, v in msgspec.structs.asdict(nearest).items()}
    return row


def _column(values: list[Any]) -> pa.Array:
    types = {type(value) for value in values if value is not None}
    is_numeric = types <= {int, float} and all(abs(value) < 2**53 for value in values if value)
    if types and (is_numeric or types == {bool}):
        return pa.array(values)
    texts = [
        value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
        for value in values
    ]
    return pa.array(texts, pa.string())
