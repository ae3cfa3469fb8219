import ast
import re
import shlex
from pathlib import Path

import pytest
import typer
from qindex.cli.app import app
from qindex.cli.hints import with_flags

import qindex

COMMANDS = typer.main.get_command(app).commands


def test_the_version_and_the_public_names(run):
    assert run("--version").out == f"qindex {qindex.__version__}\n"
    assert {"build", "Index", "__version__"} <= set(dir(qindex))
    assert all(hasattr(qindex, name) for name in dir(qindex))


def test_commands_are_grouped_by_task(run):
    sections = run("--help").out.split("\n\n")
    (changing,) = (section for section in sections if section.startswith("Change an index:"))
    assert re.findall(r"^  (\w+)", changing, re.M) == ["add", "relabel", "remove", "refit"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_python_types_and_an_example_that_parses(run, name):
    shown = run(name, "--help").out
    assert not re.search(r"<(bool|str|int|float|path|list)|\{[A-Z]|\[\[", shown)
    program, command, *arguments = shlex.split(shown.split("Example:\n")[1].splitlines()[0])
    assert (program, command) == ("qindex", name)
    assert COMMANDS[name].make_context(name, arguments).params


@pytest.mark.parametrize(
    ("argument", "flag"),
    [
        ("`replace=True`", "--replace"),
        ("`labels=...`", "--labels"),
        ('`date_format="%d/%m/%Y"`', "--date-format %d/%m/%Y"),
        ('`columns={"text": NAME}`', "--column text=NAME"),
        ('`columns={"id": ""}`', "--column id="),
        ("`columns={'id': 'Call ref'}`", "--column id='Call ref'"),
        ("`qindex.read`", "`qindex.read`"),
    ],
)
def test_python_arguments_in_messages_become_flags(argument, flag):
    assert with_flags(f"use {argument}, or not") == f"use {flag}, or not"


def test_no_library_message_names_a_flag():
    library = Path(qindex.__file__).parent
    found = []
    for path in library.rglob("*.py"):
        if path.parent.name == "cli" or path.name == "plots.py":  # a legend may name a flag
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        found += [
            f"{path.name}:{node.lineno}"
            for node in nodes
            if isinstance(node, ast.Constant)
            and node not in docstrings
            and re.search(r"(^|\s)--[a-z]", str(node.value))
        ]
    assert found == []
