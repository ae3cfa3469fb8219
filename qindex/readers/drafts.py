"""What a format's reader returns: a draft of a call, or the reason why there is none."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from qindex.calls import Turn


class Draft(msgspec.Struct, kw_only=True):
    """A call as its file has it. It may still get an id, and labels from outside the file."""

    turns: Sequence[Turn]
    where: str = ""  # in the file, such as "line 12"; empty when the call is the whole file
    id: str | None = None
    labels: tuple[str, ...] = ()
    group: str | None = None
    metadata: dict[str, Any] = {}


class ContentError(Exception):
    """A cause and its fix. The code that knows the file's name turns it into an `InputError`."""

    def __init__(self, cause: str, where: str = "") -> None:
        super().__init__(cause)
        self.where = where


def column_option(role: str, name: str = "NAME") -> str:
    """The argument that names a column, for a message. The command line shows it as its flag."""
    return f"`columns={json.dumps({role: name}, ensure_ascii=False)}`"


def excerpt(text: str | bytes) -> str:
    """A piece of a file, quoted for a message. Its digits may be a card's, so they are hidden."""
    return re.sub(r"(\\x..)|\d", lambda found: found[1] or "#", repr(text).removeprefix("b"))


def quoted_columns(names: Sequence[str]) -> str:
    """Column names for a message. In a file with no header they are a caller's words."""
    shown = [
        "…" if "@" in name or len(name.split()) > 6 or len(re.findall(r"\d", name)) > 3 else name
        for name in filter(None, names)
    ]
    return some_of(shown, 12)


def some_of(names: Sequence[str], shown: int = 5) -> str:
    """The first few names, for a message that has to stay one line."""
    lines = (" ".join(name.splitlines()) for name in names[:shown])
    listed = ", ".join(line if len(line) <= 120 else f"{line[:120]}…" for line in lines)
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown:,} more"
