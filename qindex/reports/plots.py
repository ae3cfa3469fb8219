"""The reports' plots. This is the one module that knows matplotlib."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from qindex.reports.trends import Breakdown, Trends
from qindex.reports.wording import largest_shares
from qindex.runtime.arrays import F64

if TYPE_CHECKING:
    from qindex.discovery import Group, MapPoint
    from qindex.evaluation.evaluate import Evaluation

Arguments = ParamSpec("Arguments")

# How many of the largest themes each kind of plot shows. More would be slow and unreadable.
BAR_THEMES, PANEL_THEMES, MATRIX_THEMES, _NAMED_GROUPS = 30, 12, 30, 60

_WIDTH = 9.6  # inches
_BLUE, _AMBER, _RED, _GREEN, _INK = "#2a6fb0", "#d98e04", "#b8403a", "#3a8f62", "#22272e"
_COLOURS = {"theme": _BLUE, "new": "#8250df", "doubtful": _AMBER, "unmatched": _RED}
_LONGEST_NAME = 28
_LABEL_SIZE = (0.12, 0.03)  # a name's width and height, as shares of the map's
_PANELS_ACROSS = 4
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa2ab",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "qindex",  # the same figures give the same file
    "text.parse_math": False,  # a theme's "$" is text
}


def _as_svg(draw: Callable[Arguments, Figure]) -> Callable[Arguments, bytes]:
    @wraps(draw)
    def render(*arguments: Arguments.args, **options: Arguments.kwargs) -> bytes:
        image = io.BytesIO()
        with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            draw(*arguments, **options).savefig(image, format="svg", metadata={"Date": None})
        return image.getvalue()

    return render


@_as_svg
def shares(total: Breakdown) -> Figure:
    """A bar for each of the largest themes."""
    shown = largest_shares(total, BAR_THEMES)
    names, parts = [_short(str(outcome)) for outcome in shown], list(shown.values())
    colours = [_COLOURS[outcome.kind] for outcome in shown]
    figure = Figure((_WIDTH, 0.5 + 0.24 * len(names)))
    axes, rows = figure.subplots(), range(len(names))
    axes.barh(rows, [part.share for part in parts], height=0.72, color=colours)
    axes.hlines(rows, *zip(*(part.interval for part in parts), strict=True), color=_INK, lw=1)
    for row, part in enumerate(parts):
        beyond = part.interval[1], row
        axes.annotate(f"{part.share:.1%}", beyond, (5, 0), textcoords="offset points", va="center")
    axes.set_yticks(rows, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.margins(x=0.08)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(visible=False, axis="y")
    return figure


@_as_svg
def shares_over_time(trends: Trends) -> Figure:
    """A small panel for each theme, since dozens of lines in one cannot be told apart."""
    first, length = min(trends.periods), timedelta(7 if trends.by == "week" else 1)
    steps = [(start - first) // length for start in trends.periods]
    ticks = range(0, steps[-1] + 1, steps[-1] // 4 + 1)
    periods = [period.shares() for period in trends.periods.values()]
    histories = {
        outcome: [period[outcome] for period in periods]
        for outcome in largest_shares(trends.total, PANEL_THEMES)
    }
    # The themes share a scale. Other panels may exceed it, since doubtful calls can dwarf them all.
    of_themes = (history for outcome, history in histories.items() if outcome.kind == "theme")
    highest = max((part.interval[1] for history in of_themes for part in history), default=0)
    down = math.ceil(len(histories) / _PANELS_ACROSS)
    figure = Figure((_WIDTH, 1.55 * down), layout=ConstrainedLayoutEngine(h_pad=0.1))
    for panel, (outcome, history) in enumerate(histories.items(), 1):
        axes, colour = figure.add_subplot(down, _PANELS_ACROSS, panel), _COLOURS[outcome.kind]
        low, high = zip(*(part.interval for part in history), strict=True)
        axes.fill_between(steps, low, high, color=colour, alpha=0.18, lw=0)
        axes.plot(steps, [part.share for part in history], ".-", color=colour, lw=1.2, ms=4)
        axes.set_title(_short(str(outcome)), loc="left", fontsize=9)
        axes.set_ylim(0, max(highest, *high))
        axes.set_xticks(ticks, [f"{first + tick * length:%d %b}" for tick in ticks])
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.tick_params(labelsize=7.5)
    return figure


def group_colour(number: int) -> str:
    """A group's colour on the map. Number 0, for calls in no group, is grey."""
    colours = [
        colormaps["tab20"](at) for at in (*range(0, 20, 2), *range(1, 20, 2)) if at // 2 != 7
    ]
    return to_hex(colours[(number - 1) % len(colours)]) if number else "#d0d5db"


@_as_svg
def call_map(points: Sequence["MapPoint"], groups: Sequence["Group"]) -> Figure:
    """A dot for each call, and the largest groups' numbers and names."""
    figure = Figure((_WIDTH, 6.6))
    axes, table = figure.subplots(), np.array(points)
    colour_of = {number: group_colour(number) for number in {point.group for point in points}}
    colours = [colour_of[point.group] for point in points]
    axes.scatter(table[:, 0], table[:, 1], s=14, c=colours, lw=0)
    halo = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.7}
    span, named = np.ptp(table[:, :2], axis=0), list[F64]()
    for group in groups[:_NAMED_GROUPS]:
        if not len(own := table[table[:, 2] == group.number, :2]):
            continue
        centre = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        is_crowded = any((np.abs(centre - other) < span * _LABEL_SIZE).all() for other in named)
        named.append(centre)
        x, y = centre[0], centre[1] + _LABEL_SIZE[1] * span[1]  # above, to hide no small group
        text = f"{group.number}" if is_crowded else f"{group.number} {_short(group.name)}"
        axes.text(x, y, text, size=8, c=_INK, ha="center", va="center", bbox=halo, in_layout=False)
    axes.set_axis_off()
    return figure


@_as_svg
def recall_and_latency(evaluation: "Evaluation") -> Figure:
    """Recall against the time of a search, for each kind of shortlist."""
    figure = Figure((_WIDTH, 3.6))
    axes = figure.subplots()
    for kind, name, colour in (
        ("faiss", "FAISS alone", _AMBER),
        ("words", "rare words alone", _GREEN),
        ("both", "both shortlists", _BLUE),
    ):
        if points := [point for point in evaluation.sweep if point.shortlists == kind]:
            times = [1000 / point.queries_per_second for point in points]
            axes.plot(times, [point.recall for point in points], "o-", color=colour, label=name)
    for name, figures, marker in (
        ("exact", evaluation.exact, "s"),
        ("approx", evaluation.approx, "D"),
    ):
        spot = 1000 / figures.searches_per_second, figures.recall
        axes.plot(*spot, marker, color=_INK, mfc="none", ms=9, label=f"--search {name}")
    axes.set(
        xscale="log", xlabel="ms for a search, in a batch", ylabel=f"recall@{evaluation.depth}"
    )
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside right upper")
    return figure


@_as_svg
def confusion_matrix(evaluation: "Evaluation") -> Figure:
    """The largest themes' calls. Mistakes for any other theme, or for none, share a column."""
    figures = evaluation.exact.themes
    largest = sorted(figures, key=lambda name: -figures[name].calls)[:MATRIX_THEMES]
    themes = {name: theme for name, theme in figures.items() if name in largest}
    columns = {theme: column for column, theme in enumerate([*themes, None])}
    counts = np.zeros((len(themes), len(columns)), int)
    for mistake in evaluation.exact.confusions:
        if mistake.label in themes:
            counts[columns[mistake.label], columns.get(mistake.predicted, -1)] += mistake.calls
    calls = np.array([theme.calls for theme in themes.values()])
    np.fill_diagonal(counts, calls - counts.sum(axis=1))
    of_row = counts / np.maximum(calls, 1)[:, None]

    figure = Figure((_WIDTH, min(_WIDTH, 2 + 0.42 * len(themes))))
    axes, size = figure.subplots(), min(9, 300 / len(columns))
    # The root keeps a few mistakes visible beside a full diagonal.
    axes.pcolormesh(
        range(len(columns)),
        range(len(themes)),
        of_row,
        cmap="Blues",
        edgecolors="white",
        linewidth=0.6,
        norm=PowerNorm(0.5, 0, 1),
    )
    for row, column in np.argwhere(counts).tolist():
        ink = "white" if of_row[row, column] > 0.35 else _INK
        axes.text(column, row, counts[row, column], c=ink, size=size, ha="center", va="center")
    names = list(map(_short, themes))
    rest = "(none)" if len(themes) == len(figures) else "(other or none)"
    axes.set_xticks(
        range(len(columns)), [*names, rest], rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(themes)), names)
    axes.set(xlabel="theme given", ylabel="true theme", ylim=(len(themes) - 0.5, -0.5))
    axes.tick_params(labelsize=size)
    axes.grid(visible=False)
    return figure


@_as_svg
def rejection_curve(evaluation: "Evaluation") -> Figure:
    """The accuracy of the accepted calls, against the share that is sent to review."""
    figure = Figure((_WIDTH, 3.4))
    axes, exact = figure.subplots(), evaluation.exact
    curve = [(row.rejection_rate, row.precision) for row in exact.rejection if row.accepted]
    axes.plot(*zip(*curve, strict=True), "o-", color=_BLUE, label="other thresholds")
    if (own := exact.accepted) and own.precision is not None:
        name = f"this index's, {own.threshold:.2f}"
        axes.plot(own.rejection_rate, own.precision, "D", c=_INK, mfc="none", ms=9, label=name)
    axes.set(xlabel="calls sent to review", ylabel="accuracy of the rest")
    _in_percent(axes)
    figure.legend(loc="outside right upper")
    return figure


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _short(name: str) -> str:
    """A name that fits, and that XML can hold. Its end stays, where like names often differ."""
    shown = "".join(character if character.isprintable() else " " for character in name)
    half = _LONGEST_NAME // 2
    return shown if len(shown) <= _LONGEST_NAME else f"{shown[:half]}…{shown[1 - half :]}"
