"""Kernels run with bounds checks, which numba reads from the environment when it is imported."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

pytest_plugins = ["support.corpus_fixtures", "support.file_fixtures", "support.transit_fixtures"]

# A cache of their own, so that running the tests does not replace the unchecked kernels.
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".numba_cache")
os.environ["NUMBA_BOUNDSCHECK"] = "1"


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a process of its own, and check its exit code."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "qindex", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def run(monkeypatch, capfd):
    """Run a command in this process, which spares the second that a new one takes to start."""
    from qindex.cli.app import main

    def run(*arguments, code=0):
        monkeypatch.setattr("sys.argv", ["qindex", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capfd.readouterr()
        assert ended.value.code == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def corpora():
    folder = ROOT.parent / "shared" / "corpora"
    if not folder.is_dir():
        pytest.skip("the public corpora are not in ../shared/corpora")
    return folder
