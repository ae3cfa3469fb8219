"""How tuning's trials look."""

from collections.abc import Mapping, Sequence
from typing import Any

from .console import say
from .tables import percent, show, table


def spell(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def show_trials(trials: Sequence[Mapping[str, Any]]) -> None:
    rows = [
        (
            trial["system"],
            spell(trial["changes"]),
            percent(trial["accuracy"]),
            "chosen" if trial["chosen"] else "",
        )
        for trial in trials
    ]
    title = f"Tried on {trials[0]['calls']:,} held-out calls; only a gain beyond its noise is kept"
    show(table(title, ["system", "changes", "accuracy", ""], rows, text=2))
    say_set_aside(trials[0].get("set_aside", 0))


def say_set_aside(calls: int) -> None:
    if calls:
        say(f"Set aside {calls:,} calls that share a text or a group with the calls being scored.")
