"""Metrics for calls that have several themes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from qindex.calls import Call
from qindex.results import Result


@dataclass(frozen=True)
class ThemeSetFigures:
    """How well the themes that spans give match each call's labels.

    Attributes:
        exact_set_rate: the share of calls with every label found, and no other theme.
        micro_f1: F1 over all pairs of a call and a theme.
        macro_f1: the mean F1 of the themes that are a label or a prediction.
    """

    exact_set_rate: float
    micro_f1: float
    macro_f1: float


def theme_set_figures(calls: Sequence[Call], results: Sequence[Result]) -> ThemeSetFigures:
    """Score the results of a query with spans against the calls' labels."""
    # A theme's F1 is 2 × hits / (times it is a label + times it is predicted).
    hits, mentions, exact = Counter[str](), Counter[str](), 0
    for call, result in zip(calls, results, strict=True):
        true, found = set(call.labels), {theme.label for theme in result.themes or []}
        hits.update(true & found)
        mentions.update([*true, *found])
        exact += true == found
    return ThemeSetFigures(
        exact_set_rate=exact / len(calls),
        micro_f1=2 * hits.total() / mentions.total(),
        macro_f1=fmean(2 * hits[theme] / count for theme, count in mentions.items()),
    )


def nearest_label(call: Call, predicted: str | None) -> str:
    """The label to score one answer against. Any of a call's labels is a right answer."""
    return predicted if predicted is not None and predicted in call.labels else call.label or ""
