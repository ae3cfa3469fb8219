"""How an audit looks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .console import out
from .tables import show, table

if TYPE_CHECKING:
    from qindex.results import Audit, Duplicates

_IDS_SHOWN = 4


def show_audit(audit: "Audit", top: int) -> None:
    title = f"Labels that the neighbours outvote: {len(audit.suspects):,} of {audit.labelled:,}"
    suspects = [
        (
            each.id,
            each.label,
            each.suggested,
            f"{each.label_share:.0%} : {each.suggested_share:.0%}",
        )
        for each in audit.suspects[:top]
    ]
    _show(title, ["id", "label", "neighbours say", "vote"], suspects, text=3)
    title = f"Sets of near-duplicates: {len(audit.duplicates):,}"
    duplicates = [_cells(each) for each in audit.duplicates[:top]]
    _show(title, ["ids", "labels", "overlap"], duplicates, text=2)
    if audit.merges:
        title = "Themes that cannot be told apart. To merge: qindex relabel --rename THEME=INTO"
        merges = [(each.theme, each.into, f"{each.mixing:.0%}") for each in audit.merges[:top]]
        _show(title, ["theme", "into", "mixing"], merges, text=2)
    if audit.splits:
        parts = [
            ("" if at else split.theme, ", ".join(part.words), f"{part.share:.0%}")
            for split in audit.splits[:top]
            for at, part in enumerate(split.parts)
        ]
        _show("Themes that could be split", ["theme", "words of each part", "share"], parts, text=2)


def _cells(duplicates: "Duplicates") -> tuple[str, ...]:
    ids = ", ".join(duplicates.ids[:_IDS_SHOWN])
    if (more := len(duplicates.ids) - _IDS_SHOWN) > 0:
        ids += f" and {more:,} more"
    labels = " ≠ ".join(dict.fromkeys(filter(None, duplicates.labels)))
    return ids, labels or "–", f"{duplicates.overlap:.0%}"


def _show(title: str, headings: list[str], rows: Sequence[Sequence[str]], text: int) -> None:
    if rows:
        show(table(title, headings, rows, text))
    else:
        out.print(title, style="bold")
