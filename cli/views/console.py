"""The two consoles, and the one way that users' text reaches them."""

import re

from rich.console import Console
from rich.text import Text

# Markup is off: a transcript's "[/noise]" is text. Style with rich.text.Text instead.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(message: object) -> None:
    """Tell the user one line, on standard error."""
    err.print(plain(message))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def clock(seconds: float) -> str:
    """Such as 2:05, or 1:02:05."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def fitted(text: Text, width: int, *, pad: bool = False) -> Text:
    text.truncate(width, overflow="ellipsis", pad=pad)
    return text
