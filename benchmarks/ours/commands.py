"""The command line, timed as whole processes."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import qindex
from benchmarks.isolation import Report
from benchmarks.timing import fastest
from benchmarks.workloads import Work

QINDEX = Path(sysconfig.get_path("scripts"), "qindex")
SCIKIT_LEARN_IMPORTS = "import sklearn.neighbors, sklearn.feature_extraction.text"


def start_up(work: Work, threads: int) -> Iterator[Report]:
    """One query from a cold process, beside merely importing scikit-learn."""
    text = next(iter(qindex.read(work.queries))).text
    query = (QINDEX, "query", work.index, f"--text={text}")
    _run(*query)  # Any kernel that is not yet cached compiles here.
    imports = _run(QINDEX, "--help", PYTHONPROFILEIMPORTTIME="1")
    yield {
        "query_seconds": _seconds(*query),
        "scikit_learn_import_seconds": _seconds(sys.executable, "-c", SCIKIT_LEARN_IMPORTS),
        "help_seconds": _seconds(QINDEX, "--help"),
        "help_numpy_modules": len(re.findall(r"\| +numpy\b", imports)),
    }


def query_memory(work: Work, threads: int) -> Iterator[Report]:
    """The memory that a process holds after one query, apart from the mapped file. Linux only."""
    index = qindex.load(work.index)
    index.query(next(iter(qindex.read(work.queries))), threads=threads)
    status = Path("/proc/self/status")
    if status.exists():
        yield {"private_bytes": 1024 * int(re.findall(r"RssAnon:\s+(\d+)", status.read_text())[0])}


def evaluate(work: Work, threads: int) -> Iterator[Report]:
    """`qindex evaluate` on all the work's queries."""
    yield {"seconds": _seconds(QINDEX, "evaluate", work.index, work.queries, "--json")}


def _seconds(*command: str | Path) -> float:
    return fastest(lambda: _run(*command))[0]


def _run(*command: str | Path, **variables: str) -> str:
    """Run a command with bytecode caching on, as users have it, and return its standard error."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stderr
