"""Recall against queries per second, a panel for each work."""

from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.peers import PEERS
from benchmarks.plan import SIZES
from benchmarks.results import RECALL_TARGET, Point, Results, WorkResults

PANELS = ("pooled", *SIZES)
LOWEST_RECALL = 0.8
# Colours that colour-blind readers can tell apart.
OUR_COLOUR = "#D55E00"
PEER_COLOURS = ("#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#999999")


def draw(results: Results, path: Path) -> None:
    """Write the plot, unless none of its works has been measured."""
    works = [results.works[name] for name in PANELS if name in results.works]
    if not works:
        return
    columns = min(len(works), 2)
    rows = -(-len(works) // columns)
    figure = Figure(figsize=(1 + 4.5 * columns, 1 + 3.2 * rows), layout="constrained")
    for place, work in enumerate(works, start=1):
        _panel(figure.add_subplot(rows, columns, place), work)
    lines = {
        line.get_label(): line
        for axes in figure.axes
        for line in axes.get_legend_handles_labels()[0]
    }
    figure.legend(
        handles=lines.values(), loc="outside lower center", ncols=2 * columns, frameon=False
    )
    conditions = results.conditions
    figure.suptitle(f"{conditions.processor}, threads: {conditions.threads}", fontsize="medium")
    # Without a date or random ids, the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "qindex"}):
        figure.savefig(path, metadata={"Date": None})


def _panel(axes: Axes, work: WorkResults) -> None:
    methods = [(f"qindex, {kind}", "search", kind, OUR_COLOUR) for kind in ("approx", "exact")]
    methods += [
        (name, name, peer.series, colour)
        for (name, peer), colour in zip(PEERS.items(), PEER_COLOURS, strict=True)
    ]
    for label, job, series, colour in methods:
        if job in work.measurements and (points := work.measurements[job].series(series)):
            frontier = _frontier(points)
            axes.plot(
                [point.recall for point in frontier],
                [point.queries_per_second for point in frontier],
                "D" if series == "exact" else ".-",
                color=colour,
                label=label,
                linewidth=2.5 if job == "search" else 1.5,
            )
    axes.axvline(RECALL_TARGET, color="grey", linestyle=":", linewidth=1)
    axes.set_title(f"{work.calls:,} calls: {work.origin}", fontsize="medium")
    axes.set(xlabel="recall of the 10 nearest", ylabel="queries per second", yscale="log")
    axes.set_xlim(LOWEST_RECALL, 1.005)
    axes.set_xticks([LOWEST_RECALL, 0.85, 0.9, 0.95, RECALL_TARGET, 1])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter(lambda speed, _: f"{speed:,g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _frontier(points: Iterable[Point]) -> list[Point]:
    """The settings that no other beats in both recall and speed."""
    frontier: list[Point] = []
    for point in sorted(points, key=lambda point: -point.queries_per_second):
        if not frontier or point.recall > frontier[-1].recall:
            frontier.append(point)
    return frontier
