"""Write docs/api.md from the docstrings of the public API: `python docs/make_api.py`.

The public API is `qindex.__all__`, plus the modules that pyproject.toml lets the command line
import. The source is parsed, so signatures appear as they were written.
"""

import ast
import importlib
import inspect
import re
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path

import qindex

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "api.md"
CONTRACT = "The command line uses only the public API"
INTRODUCTION = """# API reference

This page is generated from the docstrings by `python docs/make_api.py`. Names that are not listed
here are internal. [Using qindex from Python](python.md) is the introduction.
"""
_SECTION = re.compile(r"^([A-Z][a-z]+(?: args)?):\n((?: +.*\n?)+)", re.MULTILINE)


def public_modules() -> list[str]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    contracts = settings["tool"]["importlinter"]["contracts"]
    (contract,) = (each for each in contracts if each["name"] == CONTRACT)
    return sorted(line.partition(" -> ")[2] for line in contract["ignored_imports"])


def render() -> str:
    parts, described = [INTRODUCTION], set()
    for module in map(importlib.import_module, ["qindex", *public_modules()]):
        parts.append(f"## `{module.__name__}`\n\n{inspect.getdoc(module).splitlines()[0]}\n")
        for name, value in _members(module):
            if value not in described:
                described.add(value)
                (node,) = ast.parse(textwrap.dedent(inspect.getsource(value))).body
                parts.extend(_describe(node, f"{module.__name__}.{name}", "###"))
    return "\n".join(parts)


def _members(module) -> Iterator[tuple[str, object]]:
    """The classes and functions in a module's `__all__`, or else those that it defines."""
    defined = [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    ]
    for name in getattr(module, "__all__", defined):
        value = getattr(module, name)
        if inspect.isclass(value) or inspect.isfunction(value):
            yield name, value


def _describe(node: ast.ClassDef | ast.FunctionDef, name: str, heading: str) -> Iterator[str]:
    yield f"{heading} `{name}`\n\n```text\n{_signature(node)}\n```\n"
    if docstring := ast.get_docstring(node):
        yield _SECTION.sub(_as_list, docstring).rstrip() + "\n"
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if _is_public_method(member):
                yield from _describe(member, f"{node.name}.{member.name}", heading + "#")


def _is_public_method(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.FunctionDef)
        and not node.name.startswith("_")
        and "overload" not in map(ast.unparse, node.decorator_list)
    )


def _signature(node: ast.ClassDef | ast.FunctionDef) -> str:
    if isinstance(node, ast.ClassDef):
        fields = [
            f"    {ast.unparse(member)}"
            for member in node.body
            if isinstance(member, ast.AnnAssign) and not ast.unparse(member).startswith("_")
        ]
        return "\n".join([f"class {node.name}", *fields])
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    if any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list):
        return f"property {node.name}{returns}"
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args))
    return textwrap.fill(f"{node.name}({arguments}){returns}", 100, subsequent_indent="    ")


def _as_list(section: re.Match[str]) -> str:
    """A docstring section such as "Args:", as a Markdown list."""
    items = re.split(r"\n(?=\S)", textwrap.dedent(section[2]).strip())
    items = [" ".join(item.split()) for item in items]
    if section[1] in ("Returns", "Yields"):
        return f"**{section[1]}:** {' '.join(items)}\n"
    lines = [re.sub(r"^([\w*, ]+): ", r"`\1`: ", item) for item in items]
    return f"**{section[1]}:**\n\n" + "".join(f"- {line}\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
    print(f"Wrote {PAGE.relative_to(ROOT)} for qindex {qindex.__version__}.")
