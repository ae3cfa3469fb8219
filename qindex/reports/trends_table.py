"""A report's figures as CSV, with a row for each count."""

import csv
from collections.abc import Iterator
from os import PathLike

from qindex.outputs import open_output
from qindex.readers.tables.sheets import without_formula
from qindex.reports.mentions import EveryTheme
from qindex.reports.trends import Trends

COLUMNS = ("by", "value", "kind", "theme", "calls", "share", "share_low", "share_high", "change")
TALK_COLUMNS = ("word_share", "seconds")


def write_trends_table(trends: Trends, path: str | PathLike[str]) -> None:
    """Write the total, each period and each column's values, in a form that suits a pivot table.

    Counts of 0 are left out, unless the fall to 0 is one of the report's changes. Results with
    spans add the rows of "every theme", with the `TALK_COLUMNS`, and of each "pair".

    Raises:
        OSError: the file cannot be written.
    """
    last = trends.compared[1] if trends.compared else None
    changes: dict[tuple[str, ...], str] = {
        (trends.by, str(last), shift.kind, shift.name): shift.direction for shift in trends.changes
    }
    sections = [("total", "", trends.total)]
    sections += [(trends.by, str(start), period) for start, period in trends.periods.items()]
    for column, values in trends.columns.items():
        sections += [(column, value, breakdown) for value, breakdown in values.items()]
    # Excel needs the byte-order mark to see UTF-8.
    with open_output(path, encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        talk_columns = TALK_COLUMNS if trends.every_theme else ()
        writer.writerow(COLUMNS + talk_columns)
        for by, value, breakdown in sections:
            for outcome, share in breakdown.shares().items():
                names = (by, value, *outcome)
                if share.calls or names in changes:
                    shares = [f"{each:.4f}" for each in (share.share, *share.interval)]
                    cells = [*map(without_formula, names), share.calls, *shares]
                    writer.writerow([*cells, changes.get(names, ""), *[""] * len(talk_columns)])
        if trends.every_theme:
            writer.writerows(_every_theme_rows(trends.every_theme))


def _every_theme_rows(every: EveryTheme) -> Iterator[list[object]]:
    for name, talk in every.themes.items():
        counts = [without_formula(name), talk.calls, f"{talk.share:.4f}"]
        seconds = "" if talk.seconds is None else f"{talk.seconds:.1f}"
        yield ["every theme", "", "theme", *counts, "", "", "", f"{talk.word_share:.4f}", seconds]
    for pair in every.pairs:
        first, second = map(without_formula, pair.themes)
        share = f"{pair.calls / every.calls:.4f}"
        yield ["pair", first, "theme", second, pair.calls, share, *[""] * 5]
