"""Check an output's path before the work starts, so that no user's file is overwritten."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from qindex.errors import InputError, UsageError

_OPENING_BYTES = 4096
# How our files begin: an HTML page, and results as JSON Lines, CSV or a table.
_PAGE = re.compile(rb'<!DOCTYPE html>.*<meta name="generator" content="qindex">', re.DOTALL)
_RESULTS = re.compile(
    rb'\{"id":"(?:[^"\\]|\\.)*","label":(?:null|"(?:[^"\\]|\\.)*"),"confidence":[^,]*,"status":'
    rb"|id,label,confidence,status,second,"
    rb"|[^\n]*  (?:accepted|review|no-match)(?:  also |  new theme: |\r?\n)"
)
_MATCHES = re.compile(
    rb'\{"id":"(?:[^"\\]|\\.)*","label":(?:null|"(?:[^"\\]|\\.)*"),"distance":[^,]*,"passage":'
    rb"|id,label,distance,passage,turn,|call +theme +passage +distance"
)
_REPORT_TABLE = re.compile(rb"\xef\xbb\xbfby,value,kind,theme,calls,")


def check_results_file(output: Path, inputs: Iterable[str | Path | None]) -> None:
    _check(output, inputs, _RESULTS, "results")


def check_matches_file(output: Path, inputs: Iterable[str | Path | None]) -> None:
    _check(output, inputs, _MATCHES, "the output of a search")


def check_page(output: Path, inputs: Iterable[str | Path | None]) -> None:
    _check(output, inputs, _PAGE, "a report")


def check_report_table(output: Path, inputs: Iterable[str | Path | None]) -> None:
    _check(output, inputs, _REPORT_TABLE, "a report")


def check_folder(output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: give a file's name in a folder that exists")


def check_not_read(output: Path, inputs: Iterable[str | Path | None]) -> None:
    if output.is_file() and any(_reads(given, output) for given in inputs if given):
        raise UsageError(f"{output} is an input; give the output another name")


def _check(
    output: Path, inputs: Iterable[str | Path | None], opening: re.Pattern[bytes], kind: str
) -> None:
    """Only an earlier output of the same kind is replaced, and not while it is being read."""
    check_folder(output)
    check_not_read(output, inputs)
    if not output.is_file() or not output.stat().st_size:
        return
    with output.open("rb") as file:
        if not opening.match(file.read(_OPENING_BYTES)):
            raise UsageError(f"{output} exists and is not {kind}; delete it, or use another name")


def _reads(given: str | Path, file: Path) -> bool:
    if given == "-":
        return os.path.samestat(os.fstat(sys.stdin.fileno()), file.stat())
    path = Path(given)
    return path.exists() and (path.samefile(file) or path.resolve() in file.resolve().parents)
