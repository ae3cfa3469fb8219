"""How a report looks in a terminal."""

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from .console import counted, out, plain, say
from .tables import percent, show, table

if TYPE_CHECKING:
    from qindex.reports.mentions import EveryTheme
    from qindex.reports.trends import Breakdown, Trends

_MAX_ROWS = 100


def say_what_was_counted(trends: "Trends") -> None:
    if not trends.periods:
        say("No call has a date, so there are only totals. Name the column with --date.")
    elif trends.undated:
        say(f"Calls with no date, counted only in the total: {trends.undated:,}")
    if trends.repeated:
        say(f"Repeated results, of which only the latest is counted: {trends.repeated:,}")
    if trends.corrected:
        say(f"Calls counted under a reviewer's label: {trends.corrected:,}")


def show_trends(trends: "Trends") -> None:
    from qindex.reports import wording

    if len(trends.periods) > 1:
        changes = [wording.describe_shift(shift) for shift in trends.changes]
        title = f"What changed: {wording.compared_periods(trends)}"
        _show_lines(title, changes or ["No share changed by more than chance explains."])
    for theme in trends.new_themes:
        lines = [", ".join(theme.words), *(f"“{example}”" for example in theme.examples[:1])]
        _show_lines(f"New: {theme.name}, {counted(theme.calls, 'call')}", lines)

    title = counted(trends.total.calls, "call")
    if len(trends.total.themes) > _MAX_ROWS:
        title += f": the {_MAX_ROWS} largest of {len(trends.total.themes):,} themes"
    shares = [
        (outcome, f"{part.calls:,}", percent(part.share), "–".join(map(percent, part.interval)))
        for outcome, part in wording.largest_shares(trends.total, _MAX_ROWS).items()
    ]
    show(table(title, ["theme", "calls", "share", "95% interval"], shares))
    if trends.every_theme:
        _show_every_theme(trends.every_theme)
    if trends.periods:
        _show_breakdowns(f"By {trends.by}", trends.by, trends.periods)
    for column, values in trends.columns.items():
        cut = f": the {_MAX_ROWS} largest of {len(values):,}" if len(values) > _MAX_ROWS else ""
        _show_breakdowns(f"By {column}{cut}", column, dict(islice(values.items(), _MAX_ROWS)))
    for kind, words in (("unmatched", trends.unmatched_words), ("doubtful", trends.doubtful_words)):
        if notable := wording.notable_words(words):
            listed = ", ".join(f"{word}×{calls:,}" for word, calls in notable.items())
            _show_lines(f"Words rare in the index, and the {kind} calls that say them", [listed])


def _show_every_theme(every: "EveryTheme") -> None:
    from qindex.reports.wording import clock, describe_every_theme

    out.print(describe_every_theme(every))
    headings = ["theme", "calls", "share of calls", "share of words", "talk time"]
    rows = [
        (name, f"{talk.calls:,}", *map(percent, (talk.share, talk.word_share)), clock(talk.seconds))
        for name, talk in islice(every.themes.items(), _MAX_ROWS)
    ]
    show(table("Every theme discussed", headings, rows))
    if every.pairs:
        pairs = [(" + ".join(pair.themes), f"{pair.calls:,}") for pair in every.pairs]
        show(table("Commonest pairs", ["themes", "calls"], pairs))


def _show_lines(title: str, lines: list[str]) -> None:
    out.print(plain(title), style="bold")
    for line in lines:
        out.print(plain(line))
    out.print()


def _show_breakdowns(title: str, heading: str, breakdowns: Mapping[Any, "Breakdown"]) -> None:
    headings = [heading, "commonest theme", "calls", "doubtful", "unmatched"]
    rows = [(name, *_cells(breakdown)) for name, breakdown in breakdowns.items()]
    show(table(title, headings, rows, text=2))


def _cells(breakdown: "Breakdown") -> tuple[str, ...]:
    said = {theme: part.share for theme, part in breakdown.themes.items() if part.calls}
    theme = max(said, key=said.__getitem__, default=None)
    return (
        f"{theme} {percent(said[theme])}" if theme else "–",
        f"{breakdown.calls:,}",
        percent(breakdown.doubtful.share),
        percent(breakdown.unmatched.share),
    )
