"""Which counts changed between two periods by more than chance explains."""

from collections.abc import Sequence

import numpy as np

_FALSE_ALARM_RATE = 0.05


def changed_rows(before: Sequence[int], after: Sequence[int]) -> list[int]:
    """The rows whose share differs between two lists of counts, the most certain first.

    Each row gets Fisher's exact test against the other rows, with Holm's correction for testing
    many. A changed row is then left out of the totals. Otherwise one theme's surge would lower
    every other theme's share, and they would all be reported as falling.
    """
    from scipy.stats import hypergeom  # slow to import, and one period needs no test

    counts = np.array([before, after])
    rows, changed = np.flatnonzero(counts.sum(axis=0)), []
    while len(rows) > 1:
        old, new = counts[:, rows]
        # Thousands of themes have only a few distinct pairs of counts.
        (both, now), pair = np.unique([old + new, new], axis=1, return_inverse=True)
        chance = hypergeom(old.sum() + new.sum(), both, new.sum())
        p_values = 2 * np.minimum(chance.cdf(now), chance.sf(now - 1))[pair.ravel()]
        # Two rows always have the same p-value. The one whose count changed more is reported.
        ratios = np.abs(np.log((new + 1) / (old + 1)))
        tied = np.flatnonzero(p_values <= p_values.min() * (1 + 1e-6))
        best = tied[ratios[tied].argmax()]
        if not p_values[best] * len(rows) < _FALSE_ALARM_RATE:
            break
        changed.append(int(rows[best]))
        rows = np.delete(rows, best)
    return changed
