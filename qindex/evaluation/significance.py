"""Whether one system beats another on the same calls by more than chance would."""

import math

from qindex.runtime.arrays import Bools


def clearly_better(correct: Bools, other: Bools) -> bool:
    """Whether the gain of the first system is more than its standard error."""
    wins, losses = _wins(correct, other), _wins(other, correct)
    return wins - losses > math.sqrt(wins + losses)


def mcnemar(correct: Bools, other: Bools) -> float:
    """The two-sided p-value of McNemar's exact test."""
    from scipy.stats import binomtest  # slow to import, and tuning does not need it

    wins, losses = _wins(correct, other), _wins(other, correct)
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def _wins(correct: Bools, other: Bools) -> int:
    """How many calls only the first system gets right."""
    return int((correct & ~other).sum())
