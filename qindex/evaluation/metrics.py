"""Classification and retrieval metrics."""

import math
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qindex.results import Found

_Z95 = 1.959964
_CALIBRATION_BINS = 10


class Interval(NamedTuple):
    """A 95% confidence interval."""

    low: float
    high: float


@dataclass(frozen=True)
class ThemeFigures:
    """How one theme did. `calls` is the number of scored calls that have it as their label."""

    calls: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Confusion:
    """How many calls of one theme were given another, or none."""

    label: str
    predicted: str | None
    calls: int


@dataclass(frozen=True)
class Rejection:
    """What happens when answers with a confidence below `threshold` go to review.

    As in the 2011 paper, precision is correct over accepted, and recall is correct over all.
    """

    threshold: float
    accepted: int
    precision: float | None
    recall: float
    f_measure: float
    rejection_rate: float


def recall(found: Found, exact: Found) -> float:
    """Recall@k against exact search. A neighbour that ties with the k-th counts as a hit."""
    pairs = zip(found.distances, exact.distances, strict=True)
    hits = sum(min(bisect_right(row, true[-1]), len(true)) for row, true in pairs if true)
    wanted = sum(map(len, exact.distances))
    return hits / wanted if wanted else 1.0


def wilson_interval(hits: int, total: int) -> Interval:
    """The 95% Wilson score interval for a proportion.

    SciPy's `binomtest` gives the same, but is too slow for a report's thousands of intervals.
    """
    centre = hits + _Z95**2 / 2
    half = _Z95 * math.sqrt(hits * (total - hits) / max(total, 1) + _Z95**2 / 4)
    scale = total + _Z95**2
    return Interval(max(centre - half, 0) / scale, min((centre + half) / scale, 1))


def theme_figures(
    labels: Sequence[str], predicted: Sequence[str | None]
) -> dict[str, ThemeFigures]:
    """Precision, recall and F1 for each theme that is a label or a prediction."""
    # Slow to import, and reports use this module without needing it.
    from sklearn.metrics import precision_recall_fscore_support

    themes = sorted({*labels, *filter(None, predicted)})
    numbers = {theme: number for number, theme in enumerate(themes)}
    # scikit-learn warns when most labels are distinct, which is normal for rare themes.
    with warnings.catch_warnings(action="ignore"):
        precisions, recalls, f1s, counts = precision_recall_fscore_support(
            [numbers[label] for label in labels],
            [numbers[theme] if theme else -1 for theme in predicted],
            labels=range(len(themes)),
            zero_division=0,
        )
    return {
        theme: ThemeFigures(int(counts[n]), float(precisions[n]), float(recalls[n]), float(f1s[n]))
        for theme, n in numbers.items()
    }


def confusions(labels: Sequence[str], predicted: Sequence[str | None]) -> list[Confusion]:
    """The off-diagonal cells of the confusion matrix, largest first."""
    counts = Counter((a, b) for a, b in zip(labels, predicted, strict=True) if a != b)
    return [Confusion(*pair, calls) for pair, calls in counts.most_common()]


def calibration_error(confidences: Sequence[float], correct: Sequence[bool]) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, in ten bins."""
    bins = np.minimum(
        np.multiply(confidences, _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1
    )
    gaps = np.bincount(bins, np.subtract(confidences, correct))
    return float(np.abs(gaps).sum() / len(correct))


def rejection(confidences: Sequence[float], correct: Sequence[bool], threshold: float) -> Rejection:
    """The figures for accepting only the answers with at least this confidence."""
    accepted = np.asarray(confidences) >= threshold
    count, right, total = int(accepted.sum()), int((accepted & correct).sum()), len(correct)
    precision = right / count if count else None
    return Rejection(
        threshold, count, precision, right / total, 2 * right / (count + total), 1 - count / total
    )
