"""The layout of --help: commands grouped by task, plain placeholders, and an example for each.

Typer's own layout shows Python types, such as <list[str]>, which mean nothing at a shell prompt.
"""

from collections import defaultdict
from enum import Enum
from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer.core import TyperArgument, TyperCommand, TyperGroup

_PLACEHOLDERS = {int: "N", float: "NUMBER", Path: "PATH"}

_Sections = dict[str, list[tuple[str, str]]]


class Command(TyperCommand):
    """A command whose `epilog` is an example of its use."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in _visible(self, ctx) if isinstance(each, TyperArgument)]
        return [*map(_argument_name, arguments), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        if self.epilog:
            with formatter.section("Example"):
                formatter.write(f"  {self.epilog}\n")  # unwrapped, so that it can be pasted
        _write(formatter, _parameters(self, ctx))


class Group(TyperGroup):
    """The top-level help, with a section for each task."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        tasks: _Sections = defaultdict(list)
        width = max(map(len, self.commands))
        for name, command in self.commands.items():
            summary = (command.help or "").partition("\n\n")[0]
            tasks[getattr(command, "rich_help_panel", "")].append((name.ljust(width), summary))
        _write(formatter, tasks | _parameters(self, ctx))
        self.format_epilog(ctx, formatter)


def _write(formatter: Any, sections: _Sections) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)


def _visible(command: Any, ctx: Any) -> list[Any]:
    return [parameter for parameter in command.get_params(ctx) if not parameter.hidden]


def _parameters(command: Any, ctx: Any) -> _Sections:
    annotations = get_type_hints(command.callback)
    sections: _Sections = defaultdict(list, {"Arguments": [], "Options": []})
    for parameter in _visible(command, ctx):
        if isinstance(parameter, TyperArgument):
            sections["Arguments"].append((_argument_name(parameter), parameter.help or ""))
        else:
            name = _option_name(parameter, annotations.get(parameter.name))
            panel = getattr(parameter, "rich_help_panel", None) or "Options"
            sections[panel].append((name, _option_help(parameter)))
    return sections


def _argument_name(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper())


def _option_name(option: Any, annotation: Any) -> str:
    name = ", ".join(sorted(option.opts, key=len))
    if option.secondary_opts:
        name += " / " + ", ".join(option.secondary_opts)
    return name if option.is_flag else f"{name} {option.metavar or _placeholder(annotation)}"


def _placeholder(annotation: Any) -> str:
    """What stands for a value of this type. `list[X]` and `X | None` count as X."""
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return "|".join(str(choice.value) for choice in annotation)
    if inner := get_args(annotation):
        return _placeholder(inner[0])
    return _PLACEHOLDERS.get(annotation, "TEXT")


def _option_help(option: Any) -> str:
    text = option.help or ""
    if option.required:
        return f"{text} Required."
    if option.secondary_opts:
        return f"{text} Default: {(option.opts if option.default else option.secondary_opts)[0]}."
    if option.is_flag or option.default is None or not option.show_default:
        return text
    return f"{text} Default: {option.default}."
