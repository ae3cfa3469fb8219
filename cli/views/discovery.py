"""How discovered groups look in a terminal."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from .console import counted, out, say
from .tables import show, table

if TYPE_CHECKING:
    from qindex.discovery import Discovery

_WORDS, _PHRASES, _INPUTS = 6, 2, 3


def show_discovery(found: "Discovery") -> None:
    groups = counted(len(found.groups), "new group" if found.only_new else "group")
    title = f"{groups} in {counted(found.calls, 'call')}"
    rows = [
        (
            group.number,
            group.name,
            ", ".join(group.words[:_WORDS] + group.phrases[:_PHRASES]),
            f"{group.size:,}",
        )
        for group in found.groups
    ]
    if rows:
        show(table(title, ["", "suggested name", "words and phrases", "calls"], rows, text=3))
    else:
        out.print(title, style="bold")
    if found.empty:
        say(f"Calls with no words, which are in no group: {len(found.empty):,}")


def say_next_step(inputs: list[str], sheet: Path, against: Path | None, *, is_index: bool) -> None:
    calls = shlex.join(inputs) if len(inputs) <= _INPUTS else "INPUT..."
    labels = shlex.quote(str(sheet))
    if is_index:
        command = f"relabel {calls} {labels}"
    elif against:
        command = f"add {shlex.quote(str(against))} {calls} --labels {labels}"
    else:
        command = f"build {calls} --labels {labels} -o calls.h5"
    say(f"Name the groups in its label column, then run: qindex {command}")
