"""What masking adds to a build of the default system: python -m benchmarks.masking"""

from collections import Counter
from functools import partial

import qindex
from benchmarks.accuracy import load
from benchmarks.markdown import print_columns
from benchmarks.recombine import MEAN_WORDS, Recombiner
from benchmarks.timing import fastest
from benchmarks.workloads import POOL
from qindex import Call
from qindex.text.masking import mask_calls

SYNTHETIC_CALLS = 20_000


def measure(name: str, calls: list[Call]) -> dict[str, str]:
    counts = Counter[str]()
    mask_calls(calls, counts)
    masking, _ = fastest(partial(mask_calls, calls))
    building, _ = fastest(partial(qindex.build, calls, mask=False, threads=1))
    return {
        "calls": name,
        "masked items in 1,000 calls": f"{1000 * counts.total() / len(calls):,.0f}",
        "added to a build": f"{masking / building:.0%}",
    }


def main() -> None:
    corpora = {name: load(name, "train") for name in POOL}
    spliced = Recombiner([call for calls in corpora.values() for call in calls])
    corpora["synthetic"] = list(spliced.calls(SYNTHETIC_CALLS, "call", 1, MEAN_WORDS))
    qindex.build(corpora["sgd"][:500], threads=1)  # loads the kernels
    print_columns([measure(name, calls) for name, calls in corpora.items()])


if __name__ == "__main__":
    main()
