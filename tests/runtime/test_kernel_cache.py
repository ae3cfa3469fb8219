"""An upgrade never runs a kernel that was compiled from the old source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import qindex

KERNEL = """
from qindex.runtime.constant import VALUE
from qindex.runtime.kernels import kernel


@kernel
def value():
    return VALUE
"""
PROGRAM = """
from qindex.runtime.user import value
print(value(), sum(value.stats.cache_hits.values()))
"""


def test_a_change_in_an_imported_module_recompiles_the_kernel(tmp_path):
    runtime = tmp_path / "qindex" / "runtime"
    shutil.copytree(
        Path(qindex.__file__).parent, runtime.parent, ignore=shutil.ignore_patterns("__pycache__")
    )
    (runtime / "user.py").write_text(KERNEL)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def value_and_cache_hits(constant):
        (runtime / "constant.py").write_text(f"VALUE = {constant}\n")
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables).split()

    assert value_and_cache_hits(1) == [b"1", b"0"]
    assert value_and_cache_hits(1) == [b"1", b"1"]
    assert value_and_cache_hits(2) == [b"2", b"0"]
