"""Time qindex beside its peers, and hold the ratios against its targets.

Every job's results merge into results.json as it ends, so works and parts can be run one by one.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.peers import PEERS
from benchmarks.plan import PARTS, Runner, usual_jobs
from benchmarks.results import CRASHED, FAILED, Conditions, Results
from benchmarks.tables import show
from benchmarks.workloads import RECIPES, Work

QUICK_WORK, QUICK_CALLS = "10000", 100


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--works", nargs="*", choices=RECIPES, help="default: all; with none, only report")
    add("--parts", nargs="+", choices=PARTS, default=[], help="run only these, and any --peers")
    add("--peers", nargs="+", choices=PEERS, default=[], help="run only these, and any --parts")
    add("--threads", type=int, default=1, help="for qindex and peers alike (default: 1)")
    add("--time-limit", type=float, default=150, help="seconds for a peer on a work (default: 150)")
    add("--cache", type=Path, default="build/works", help="folder for the works and their indexes")
    add("--output", type=Path, default="build/benchmarks", help="folder for the JSON and the plot")
    add("--quick", action="store_true", help=f"every job on {QUICK_CALLS} calls, to prove it runs")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / ("quick.json" if options.quick else "results.json")
    works, jobs = options.works, options.parts + options.peers
    if works is None:
        works = [QUICK_WORK] if options.quick else RECIPES
    if options.quick:
        jobs = jobs or [*PARTS, *PEERS]

    conditions = Conditions.here(options.threads)
    results = Results.load(path) if path.exists() and not options.quick else Results(conditions)
    if works and results.conditions != conditions:
        parser.error(f"{path} is from other hardware, versions or threads: give another --output")

    runner = Runner(results, options.time_limit)
    failed = False
    for name in filter(works.__contains__, RECIPES):  # Smaller sizes decide who starts at larger.
        work = Work(name, options.cache, QUICK_CALLS if options.quick else None)
        for job, measurement in runner.run(work, jobs or usual_jobs(name)):
            results.save(path)
            # A crash in a peer's compiled code is a result about that peer, shown in the tables.
            failed |= measurement.status in ((FAILED,) if job in PEERS else (FAILED, CRASHED))

    # Imported last: children inherit this process's peak memory, which the build reports.
    from benchmarks.plot import draw

    show(results)
    draw(results, path.with_suffix(".svg"))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
