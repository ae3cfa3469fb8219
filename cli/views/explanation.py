"""How an explanation looks. Every line fits 80 columns."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from .console import fitted, plain

if TYPE_CHECKING:
    from qindex.results import Explanation, Reason

_WIDTH = 80
_WORDS = re.compile(r"\w+(?:'\w+)?")
_WORD, _BAR, _STRIP, _ID = 15, 5, 12, 18


def reason_lines(label: str, explanation: "Explanation") -> Iterator[Text]:
    """The words, then what is left over, then the score that they add up to."""
    yield _line("word", " share", "", "this call", "neighbour", style="dim")
    largest = max((abs(reason.share) for reason in explanation.words), default=1)
    for reason in explanation.words:
        yield _reason_line(reason, largest)
    for name, share in (
        ("other words", explanation.other_words),
        ("meaning", explanation.meaning),
        ("baseline", explanation.baseline - explanation.meaning),
    ):
        if share:
            yield _line(f"({name})", _signed(share), style="dim")
    lead = f"over {explanation.rival}" if explanation.rival else "with no rival"
    total = _line("= lead", _signed(explanation.score), style="bold")
    yield fitted(total.append(plain(f"  of {label} {lead}"), "not bold"), _WIDTH)


def snippet_line(snippet: str, explanation: "Explanation") -> Text:
    weighty = {word for reason in explanation.words for word in reason.word.split()}
    words = (
        Text(plain(word), "" if weighty.isdisjoint(_WORDS.findall(word.lower())) else "bold")
        for word in snippet.split()
    )
    return fitted(Text("    “").append(Text(" ").join(words)), _WIDTH - 1).append("”")


def _reason_line(reason: "Reason", largest: float) -> Text:
    favours = reason.share > 0
    length = max(round(_BAR * abs(reason.share) / largest), 1)
    bar = Text(("█" if favours else "░") * length, "green" if favours else "red")
    witness = [_strip(reason.neighbor_places), _ending(reason.neighbor)] if reason.neighbor else []
    return _line(reason.word, _signed(reason.share), bar, _strip(reason.places), *witness)


def _ending(id_: str) -> str:
    """Long ids tend to differ at their ends."""
    return id_ if len(id_) <= _ID else f"…{id_[1 - _ID :]}"


def _signed(share: float) -> str:
    return f"{share:+.3f}"


def _strip(places: Sequence[float]) -> str:
    """A call from start to end, marked where a word was said."""
    marked = {min(int(place * _STRIP), _STRIP - 1) for place in places}
    return "".join("●" if cell in marked else "·" for cell in range(_STRIP))


def _line(*cells: str | Text, style: str = "") -> Text:
    line = Text(style=style)
    for cell, width in zip(cells, (_WORD, 0, _BAR, _STRIP, _STRIP, 0), strict=False):
        text = cell if isinstance(cell, Text) else Text(plain(cell))
        line.append("  ").append(fitted(text, width, pad=True) if width else text)
    line.rstrip()
    return fitted(line, _WIDTH)
