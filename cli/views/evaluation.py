"""How an evaluation looks."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from rich.table import Table

from .console import say
from .tables import percent, show, table

if TYPE_CHECKING:
    from qindex.evaluation.evaluate import Evaluation, Figures

_MAIN_CONFUSIONS = 8
_THEME_SET_LINES: dict[str, Callable[["Figures"], str]] = {
    "all themes: exact set": lambda f: percent(
        f.theme_sets.exact_set_rate if f.theme_sets else None
    ),
    "all themes: micro-F1": lambda f: percent(f.theme_sets.micro_f1 if f.theme_sets else None),
    "all themes: macro-F1": lambda f: percent(f.theme_sets.macro_f1 if f.theme_sets else None),
}


def say_what_was_scored(evaluation: "Evaluation") -> None:
    if evaluation.held_out:
        say(f"Held out {evaluation.held_out:,} stored calls, so that no answer is given away.")
    if evaluation.left_in_index:
        say(
            "The index would be almost empty without the test calls, so only a part was held out. "
            f"Not scored: {evaluation.left_in_index:,}"
        )
    if evaluation.repeated:
        say(f"Test calls that repeat another's text, counted once: {evaluation.repeated:,}")
    if evaluation.unlabelled:
        say(f"Test calls without a label, not scored: {evaluation.unlabelled:,}")
    if unknown := evaluation.unknown_themes:
        say(f"Test themes that the index lacks, so scored as wrong: {', '.join(unknown)}")
    if evaluation.approx.search == "exact":
        say("Approximate search cannot promise the recall target here, so both columns are exact.")


def show_evaluation(evaluation: "Evaluation") -> None:
    """The headline figures first, and then the detail."""
    show(side_by_side({"": evaluation}))
    exact = evaluation.exact
    themes = [
        (name, f"{theme.calls:,}", *map(percent, (theme.precision, theme.recall, theme.f1)))
        for name, theme in exact.themes.items()
    ]
    show(table("Themes, by exact search", ["theme", "calls", "precision", "recall", "F1"], themes))
    if exact.confusions:
        confusions = [
            (mistake.label, mistake.predicted or "(no match)", mistake.calls)
            for mistake in exact.confusions[:_MAIN_CONFUSIONS]
        ]
        show(table("Main confusions", ["theme", "taken for", "calls"], confusions, text=2))
    if exact.rejection:
        rows = [
            (
                f"{row.threshold:.2f}",
                *map(percent, (row.rejection_rate, row.precision, row.recall, row.f_measure)),
            )
            for row in exact.rejection
        ]
        headings = ["confidence below", "sent to review", "accuracy of the rest", "recall", "F"]
        show(table("Review thresholds", headings, rows))
    if evaluation.sweep:
        points = [
            (
                p.shortlists,
                f"{p.candidates:,}",
                f"{p.postings:,}",
                p.probes,
                f"{p.recall:.3f}",
                f"{p.queries_per_second:,.0f}",
            )
            for p in evaluation.sweep
        ]
        headings = [
            "shortlist",
            "candidates",
            "postings",
            "cells",
            f"recall@{evaluation.depth}",
            "searches/s",
        ]
        show(table("Shortlists", headings, points))


def side_by_side(evaluations: Mapping[str, "Evaluation"]) -> Table:
    """The headline figures, a pair of columns for each evaluation of the same calls."""
    first = next(iter(evaluations.values()))
    lines: dict[str, Callable[[Figures], str]] = {
        "accuracy": lambda f: percent(f.accuracy),
        "95% interval": lambda f: "{:.1f}–{:.1f}".format(
            *(100 * end for end in f.accuracy_interval)
        ),
        "macro-F1": lambda f: percent(f.macro_f1),
        **(_THEME_SET_LINES if first.exact.theme_sets else {}),
        "sent to review": lambda f: percent(f.accepted.rejection_rate if f.accepted else None),
        "accuracy of the rest": lambda f: percent(f.accepted.precision if f.accepted else None),
        "calibration error": lambda f: (
            "–" if f.calibration_error is None else f"{f.calibration_error:.3f}"
        ),
        f"neighbour recall@{first.depth}": lambda f: f"{f.recall:.3f}",
        "one call, median ms": lambda f: f"{f.p50_ms:.2f}",
        "one call, p95 ms": lambda f: f"{f.p95_ms:.2f}",
        "batch, calls/s": lambda f: f"{f.calls_per_second:,.0f}",
    }
    columns = [figures for each in evaluations.values() for figures in (each.exact, each.approx)]
    rows = [[name, *map(line, columns)] for name, line in lines.items()]
    changed = [cell for each in evaluations.values() for cell in ("", percent(each.themes_changed))]
    headings = [
        f"{name} {search}".strip() for name in evaluations for search in ("exact", "approx")
    ]
    title = f"{first.calls:,} calls scored against {first.indexed_calls:,} indexed calls"
    return table(title, ["", *headings], [*rows, ["answers unlike exact", *changed]])
