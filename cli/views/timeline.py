"""How a call's themes look along its length. Every line fits 80 columns."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from .console import clock, fitted, plain

if TYPE_CHECKING:
    from qindex.results import Span, ThemeSpans

_WIDTH, _LABEL, _BAR = 80, 22, 24
_COLOURS = ("cyan", "magenta", "yellow", "green", "blue")


def timeline_lines(themes: Sequence["ThemeSpans"]) -> Iterator[Text]:
    """A line for each span, under its theme's name, and then its quote if it has one."""
    spans = [span for theme in themes for span in theme.spans]
    words = sum(theme.words for theme in themes)
    has_turns = any(span.last_turn for span in spans)
    width = min(max((cell_len(plain(theme.label)) for theme in themes), default=0), _LABEL)
    for theme, colour in zip(themes, cycle(_COLOURS)):
        for number, span in enumerate(theme.spans):
            name = fitted(Text("" if number else plain(theme.label), colour), width, pad=True)
            line = Text("  ").join([Text(), name, _bar(span, words, colour)])
            yield fitted(line.append(f"  {_place(span, has_turns)}"), _WIDTH)
            if span.quote:
                yield fitted(Text(f"    “{plain(span.quote)}"), _WIDTH - 1).append("”")


def _bar(span: "Span", words: int, colour: str) -> Text:
    start = min(round(_BAR * span.first_word / max(words, 1)), _BAR - 1)
    stop = max(round(_BAR * (span.last_word + 1) / max(words, 1)), start + 1)
    return Text.assemble(
        ("·" * start, "dim"), ("█" * (stop - start), colour), ("·" * (_BAR - stop), "dim")
    )


def _place(span: "Span", has_turns: bool) -> str:
    if not has_turns:
        place = f"words {span.first_word}–{span.last_word}"
    elif span.first_turn == span.last_turn:
        place = f"turn {span.first_turn}"
    else:
        place = f"turns {span.first_turn}–{span.last_turn}"
    if span.start is None:
        return place
    return f"{place}  {clock(span.start)}–{'' if span.end is None else clock(span.end)}"
