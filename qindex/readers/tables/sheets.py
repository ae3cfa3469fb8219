"""qindex's own review sheet → plain rows, and the guard that gets text through a spreadsheet.

The guard is a leading apostrophe. Text that starts with one is guarded too, so exactly one can
always be taken off again.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from qindex.readers.cells import decode_json, is_blank
from qindex.readers.drafts import ContentError
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch, one_row

COLUMNS = (
    "id", "label", "predicted", "confidence", "runner_up", "review_reason", "new_group", "text",
    "group", "metadata",
)  # fmt: skip
CONTINUATION = "text_continued_"  # numbered columns for what one cell cannot hold

# A reviewer may well delete some columns.
_MARKS, _FURTHER_MARKS = {"label", "predicted", "text"}, {"runner_up", "metadata"}
_ADVICE = {"predicted", "confidence", "runner_up", "review_reason", "new_group"}
_FORMULA = re.compile(r"[\s'=+\-@＝＋－＠]")
# What a spreadsheet may take for a number, a date, an amount or a truth value.
_VALUE = re.compile(
    r"[^\w\[{]|\d|(?:true|false|vrai|faux|wahr|falsch|verdadero|falso)\s*$"
    r"|(?:jan|ene|f[eé][bv]|m[aä][riy]|a[pvb]r|ju[inl]|a[ugo][goûu]|sep|o[ck]t|nov|d[eéi][cz])"
    r"[^\W\d]{0,7}[\W\d]*\d$",
    re.IGNORECASE,
)


def without_formula(text: str) -> str:
    """Text that no spreadsheet will run."""
    return f"'{text}" if _FORMULA.match(text) else text


def as_typed(text: str) -> str:
    """Text that a spreadsheet will neither run nor convert, as it would 007, 1e5 or MAR-1."""
    return f"'{text}" if _VALUE.match(text) else text


def unguarded(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) else cell


def restoring_sheets(batches: Iterable[Batch], source: Source) -> Iterator[Batch]:
    """Pass tables on, with a review sheet's labelled rows as the calls that they were."""
    for batch in batches:
        if not _MARKS.issubset(batch.layout.names) or _FURTHER_MARKS.isdisjoint(batch.layout.names):
            yield batch
            continue
        for at, cells in enumerate(zip(*batch.columns, strict=True)):
            try:
                row = _restored(dict(zip(batch.layout.names, cells, strict=True)))
            except ContentError as fault:
                source.reject(ContentError(f"its metadata {fault}", batch.where(at)))
                continue
            layout = source.context.columns.layout(tuple(row))
            restored = one_row(layout, row.values(), batch.unit, batch.numbers[at])
            if is_blank(restored.column("label")[0]):
                source.note("rows of the review sheet that have no label yet are left out")
            else:
                yield restored


def _restored(cells: dict[str, Any]) -> dict[str, Any]:
    row = {name: unguarded(cell) for name, cell in cells.items() if name not in _ADVICE}
    part = 1
    while (name := f"{CONTINUATION}{part}") in row:
        row["text"] = f"{row['text'] or ''}{row.pop(name) or ''}"
        part += 1
    if isinstance(row.get("metadata"), str) and row["metadata"].startswith("{"):
        row["metadata"] = decode_json(row["metadata"])
    return row
