"""The arguments and options that several commands share."""

import tomllib
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from qindex.errors import UsageError


class SearchKind(StrEnum):
    auto = "auto"
    exact = "exact"
    approx = "approx"


Search = Annotated[SearchKind, typer.Option(help="auto takes whichever does less work.")]
IndexPath = Annotated[Path, typer.Argument(metavar="INDEX", help="The index file.")]
Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Files or folders of calls, or - for standard input."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
System = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE.toml",
        help="fused, weighted, semantic, ssq, lrq, tfidf, m4d, ts1 to ts4, words, keywords, "
        "chunks, or a file of your own. Without it, a new index is fused and an old one keeps "
        "its own.",
    ),
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the system. Repeatable."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=VALUE",
        help="A condition on the stored calls' theme or metadata: line=4, line=4,7, theme!=fares, "
        "minutes>5, date=2026-03-01..2026-03-31. Repeat it to require several.",
    ),
]
TargetAccuracy = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Send calls to review until this share of the rest is right."),
]
ReviewRate = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Send this share of calls, the least sure, to review."),
]


def pairs(options: Sequence[str] | None, flag: str, form: str) -> dict[str, str]:
    """Options of the form A=B, as a mapping."""
    mapping = {}
    for option in options or ():
        key, equals, value = option.partition("=")
        if not equals:
            raise UsageError(f"{flag} {option}: write it as {form}")
        mapping[key.strip()] = value.strip()
    return mapping


def settings_from(changes: Sequence[str] | None, **options: Any) -> dict[str, Any]:
    """The `--set` options, and those of the other `options` that were given."""
    settings: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name, text in pairs(changes, "--set", "KEY=VALUE").items():
        if name == "system":
            raise UsageError(f"a system is chosen with --system {text}, and not with --set")
        try:
            settings[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name] = text
        if name in ("exclude", "disfluencies") and not isinstance(settings[name], list):
            settings[name] = [word for word in text.split(",") if word]
    return settings
