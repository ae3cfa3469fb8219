"""Count how each theme uses each term."""

from collections.abc import Sequence

import numpy as np

from qindex.quaternions.counts import Quaternions
from qindex.runtime.arrays import I64, U32, Numbering
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import in_parallel
from qindex.text.vocabulary import TermStats, ThemeStats


def count_term_stats(quaternions: Quaternions, labels: Sequence[str | None]) -> TermStats:
    names = Numbering[str | None]()
    themes = names.of(labels)
    members = np.split(np.argsort(themes, kind="stable"), np.cumsum(np.bincount(themes))[:-1])

    def count_theme(rows: I64) -> ThemeStats:
        counts = np.zeros((len(quaternions.terms), 2), np.int64)
        entries = quaternions.offsets, quaternions.term, quaternions.code
        _tally(*entries, quaternions.occurrences, rows, counts)
        terms = np.flatnonzero(counts[:, 0])
        return ThemeStats(len(rows), terms, counts[terms, 0], counts[terms, 1])

    counted = dict(zip(names, in_parallel(count_theme, members), strict=False))
    calls = np.zeros(len(quaternions.terms), np.int64)
    for theme in counted.values():
        calls[theme.terms] += theme.calls
    labelled = {name: theme for name, theme in counted.items() if name is not None}
    return TermStats(quaternions.terms, len(labels), calls, labelled)


@kernel
def _tally(offsets: I64, term: U32, code: U32, occurrences: I64, rows: I64, counts: I64) -> None:
    for row in rows:
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            counts[term[entry], 0] += 1
            counts[term[entry], 1] += occurrences[code[entry]]
