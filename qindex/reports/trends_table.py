"""A report's figures as CSV, with a row for each count."""

import csv
from os import PathLike

from qindex.outputs import open_output
from qindex.readers.tables.sheets import without_formula
from qindex.reports.trends import Trends

COLUMNS = ("by", "value", "kind", "theme", "calls", "share", "share_low", "share_high", "change")


def write_trends_table(trends: Trends, path: str | PathLike[str]) -> None:
    """Write the total, each period and each column's values, in a form that suits a pivot table.

    Counts of 0 are left out, unless the fall to 0 is one of the report's changes.

    Raises:
        OSError: the file cannot be written.
    """
    last = max(trends.periods, default=None)
    changes = {
        (trends.by, str(last), shift.kind, shift.name): (
            "up" if shift.after.share > shift.before.share else "down"
        )
        for shift in trends.changes
    }
    sections = [("total", "", trends.total)]
    sections += [(trends.by, str(start), period) for start, period in trends.periods.items()]
    for column, values in trends.columns.items():
        sections += [(column, value, breakdown) for value, breakdown in values.items()]
    # Excel needs the byte-order mark to see UTF-8.
    with open_output(path, encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for by, value, breakdown in sections:
            for outcome, share in breakdown.shares().items():
                names = (by, value, *outcome)
                if share.calls or names in changes:
                    shares = [f"{each:.4f}" for each in (share.share, *share.interval)]
                    cells = [*map(without_formula, names), share.calls, *shares]
                    writer.writerow([*cells, changes.get(names, "")])
