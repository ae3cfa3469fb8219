"""Read back the sheets in which one label stands for a group of calls, and the audit's sheet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec

from qindex.labels import label_key
from qindex.readers.cells import is_blank
from qindex.readers.drafts import ContentError
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.sheets import unguarded

GROUP_COLUMNS = ("id", "label", "suggested", "calls", "words", "examples", "call_ids")
MORE_IDS = "call_ids_continued_"  # numbered columns for what one cell cannot hold
AUDIT_COLUMNS = (
    "id", "label", "current", "suggested", "current_vote", "suggested_vote", "text",
)  # fmt: skip

# In place of a label: the call gets none, not even one that its own file gives it.
UNLABELLED = object()

_IDS = msgspec.json.Decoder(dict[Literal["core", "edge"], list[str]])


def expanding_labels(batches: Iterable[Batch], source: Source) -> Iterator[Batch]:
    """Pass tables on, with a label on every call that one of qindex's sheets gives one."""
    remaining = iter(batches)
    for batch in remaining:
        names = set(batch.layout.names)
        if {"label", "call_ids"} <= names:
            yield from _group_labels([batch, *remaining], source)
        elif {"id", "label", "current", "suggested"} <= names:
            ids, labels = (_column(batch, name) for name in ("id", "label"))
            yield _labels_batch(batch, ids, labels, batch.numbers, source)
        elif {"label", "predicted", "new_group"} <= names:
            yield from _spread_over_new_groups([batch, *remaining])
        else:
            yield batch


def _group_labels(batches: list[Batch], source: Source) -> Iterator[Batch]:
    """A row for each call. Those on an edge, or in a group with no name, are `UNLABELLED`."""
    if all(is_blank(label) for batch in batches for label in _column(batch, "label")):
        raise ContentError("names no group; type a name for each in the column 'label'")
    for batch in batches:
        lists = [
            column
            for name, column in zip(batch.layout.names, batch.columns, strict=True)
            if name == "call_ids" or name.startswith(MORE_IDS)
        ]
        for row, label in enumerate(_column(batch, "label")):
            try:
                parts = [_IDS.decode(str(each[row])) for each in lists if not is_blank(each[row])]
            except msgspec.MsgspecError:
                fault = "its call_ids are damaged; copy the names into a fresh sheet"
                raise ContentError(fault, batch.where(row)) from None
            for part in parts:
                for kind, ids in part.items():
                    given = UNLABELLED if kind == "edge" or is_blank(label) else label
                    numbers = [batch.numbers[row]] * len(ids)
                    yield _labels_batch(batch, ids, [given] * len(ids), numbers, source)


def _spread_over_new_groups(batches: list[Batch]) -> Iterator[Batch]:
    """In a review sheet, give a new group's blank rows the one name that its other rows have.

    A label that only confirms the row's prediction marks a stray call, and names no group.
    """
    names: dict[Any, dict[str, Any]] = defaultdict(dict)
    for batch in batches:
        columns = (_column(batch, name) for name in ("new_group", "label", "predicted"))
        for group, label, predicted in zip(*columns, strict=True):
            if not (is_blank(group) or is_blank(label)):
                key = label_key(str(label))
                if key != label_key(str(predicted)):
                    names[group].setdefault(key, label)
    agreed = {group: given.popitem()[1] for group, given in names.items() if len(given) == 1}
    for batch in batches:
        cells, at = list(batch.columns), batch.layout.names.index("label")
        cells[at] = [
            agreed.get(group, label) if is_blank(label) else label
            for label, group in zip(cells[at], _column(batch, "new_group"), strict=True)
        ]
        yield batch._replace(columns=cells)


def _column(batch: Batch, name: str) -> list[Any]:
    return list(map(unguarded, batch.columns[batch.layout.names.index(name)]))


def _labels_batch(
    batch: Batch, ids: Sequence[Any], labels: Sequence[Any], numbers: Sequence[int], source: Source
) -> Batch:
    return Batch(source.context.columns.layout(("id", "label")), [ids, labels], batch.unit, numbers)
