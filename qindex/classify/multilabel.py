"""How a call with several labels teaches, votes and is scored."""

import numpy as np

from qindex.corpus import CallLabels
from qindex.runtime.arrays import I64, Bools


def theme_table(calls: CallLabels, themes: list[str]) -> I64:
    """Each call's labels as positions in `themes`, in a row that is padded with -1.

    The first column is for `label`. A label that is not in `themes` is -1 too.
    """
    numbers: dict[str | None, int] = {theme: number for number, theme in enumerate(themes)}
    table = np.full((len(calls), 1 + max(map(len, calls.other_labels), default=0)), -1)
    table[:, 0] = [numbers.get(label, -1) for label in calls.labels]
    if table.shape[1] > 1:
        for row, others in enumerate(calls.other_labels):
            table[row, 1 : 1 + len(others)] = [numbers.get(label, -1) for label in others]
    return table


def one_row_per_label(calls: CallLabels, themes: list[str]) -> tuple[I64, I64]:
    """A training example for each label of each call: the call's row, and the theme's number."""
    table = theme_table(calls, themes)
    rows, columns = np.nonzero(table >= 0)
    return rows, table[rows, columns]


def has_label(table: I64, themes: I64) -> Bools:
    """Whether each row of a theme table holds its item of `themes`. -1 is never held."""
    return np.asarray((table == themes[:, None]).any(axis=1) & (themes >= 0))
