"""The printed report."""

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.peers import PEERS
from benchmarks.results import DONE, RECALL_TARGET, Measurement, Results, WorkResults
from benchmarks.targets import NotMeasuredError, Target, targets


def show(results: Results) -> None:
    console = Console()
    for name, work in results.works.items():
        console.print(_methods(name, work))
    table = Table(
        *("what", "work", "target", "measured", "", "note"),
        title=f"Targets. ÷ compares speeds; approximate search is at recall {RECALL_TARGET}",
        box=box.SIMPLE_HEAD,
    )
    for target in targets(results):
        if target.work in results.works:
            table.add_row(target.what, target.work, *_verdict(target, results.works[target.work]))
    console.print(table)


def _methods(name: str, work: WorkResults) -> Table:
    """Each method at its fastest setting that reaches the recall target, or at its nearest."""
    table = Table(
        *("method", "recall", "ms a query", "build, s", "setting", "note"),
        title=f"{name}: {work.calls:,} calls ({work.origin})",
        box=box.SIMPLE_HEAD,
    )
    if search := work.measurements.get("search"):
        seconds = work.measurements.get("build", Measurement()).figures.get("seconds")
        for series in ("approx", "single", "exact"):
            table.add_row(f"qindex {series}", *_method(search, series, seconds))
    for peer in PEERS:
        if measured := work.measurements.get(peer):
            seconds = measured.figures.get("build_seconds")
            table.add_row(peer, *_method(measured, PEERS[peer].series, seconds))
            if measured.series("single"):
                table.add_row(f"{peer} single", *_method(measured, "single", None))
    return table


def _method(measured: Measurement, series: str, build_seconds: float | None) -> list[str]:
    build = "" if build_seconds is None else f"{build_seconds:.1f}"
    note = "" if measured.status == DONE else measured.status
    point = measured.best(series)
    if point is None:
        return ["", "", build, "", note]
    if point.recall < RECALL_TARGET:
        note = f"[yellow]never reaches {RECALL_TARGET}[/] {note}"
    milliseconds = 1e3 / point.queries_per_second
    return [f"{point.recall:.3f}", f"{milliseconds:.3f}", build, point.setting, note]


def _verdict(target: Target, work: WorkResults) -> list[str]:
    """The bound, the figure, whether the one meets the other, and a note."""
    if target.at_least is not None:
        bound = f"≥ {target.at_least}"
    else:
        bound = "" if target.at_most is None else f"≤ {target.at_most}"
    try:
        figure, note = target.read(work)
    except NotMeasuredError as reason:
        return [bound, "", "[yellow]not measured[/]", str(reason)]
    met = (target.at_least is None or figure >= target.at_least) and (
        target.at_most is None or figure <= target.at_most
    )
    return [bound, f"{figure:.2f}", bound and ("[green]met[/]" if met else "[red]missed[/]"), note]
