"""How a comparison looks."""

from typing import TYPE_CHECKING

from rich.table import Table

from .console import out
from .tables import percent, show, table
from .trials import say_set_aside, spell

if TYPE_CHECKING:
    from qindex.evaluation.comparison import Comparison, Condition, Row


def show_comparison(comparison: "Comparison") -> None:
    conditions = comparison.conditions
    for condition in conditions:
        show(_systems(condition))
        say_set_aside(condition.set_aside)
        if controls := [_control(row) for row in condition.systems if row.shuffled]:
            headings = ["system", "in order", "shuffled", "p"]
            show(table("Test accuracy with each call's words shuffled", headings, controls))
    if len(conditions) > 1:
        rows = [
            [across[0].system, *(percent(row.test.accuracy) for row in across)]
            for across in zip(*(condition.systems for condition in conditions), strict=True)
        ]
        names = [condition.name for condition in conditions]
        show(table("Test accuracy by condition (test/train)", ["system", *names], rows))
    out.print("p is McNemar's test on the test calls; a gap with p above 0.05 may well be chance.")


def _systems(condition: "Condition") -> Table:
    title = (
        f"{condition.name}: {condition.train_calls:,} training, {condition.dev_calls:,} dev "
        f"and {condition.test_calls:,} test calls"
    )
    rows = [
        (
            row.system,
            spell(row.changes),
            percent(row.dev.accuracy),
            percent(row.test.accuracy),
            "{:.1f}–{:.1f}".format(*(100 * end for end in row.test.interval)),
            "best" if row.p_against_best is None else _p(row.p_against_best),
        )
        for row in condition.systems
    ]
    headings = ["system", "chosen on dev", "dev", "test", "95% interval", "p, to best"]
    return table(title, headings, rows, text=2)


def _control(row: "Row") -> list[str]:
    shuffled = row.shuffled.accuracy if row.shuffled else None
    return [row.system, percent(row.test.accuracy), percent(shuffled), _p(row.p_against_shuffled)]


def _p(value: float | None) -> str:
    return "–" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
