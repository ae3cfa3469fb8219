"""What masking adds to a build: python -m benchmarks.masking [CALLS]"""

import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import qindex
from benchmarks.timing import fastest
from benchmarks.workloads import Work
from qindex.text.masking import mask_calls


def main(count: int = 30_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Work("100000", Path(folder), cap=count)
        work.write()
        counts: Counter[str] = Counter()
        mask_calls(list(qindex.read(work.calls)), counts)
        qindex.build(islice(qindex.read(work.calls), 2000))  # compiles the kernels
        plain, _ = fastest(lambda: qindex.build(qindex.read(work.calls), mask=False))
        masked, _ = fastest(lambda: qindex.build(qindex.read(work.calls), mask=True))
    print(f"{count:,} calls recombined from the corpora; masked {dict(counts)}")
    print(f"build: {plain:.2f} s unmasked, {masked:.2f} s masked ({masked / plain - 1:+.1%})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
