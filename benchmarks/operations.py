"""Time each public operation under each system, to find what is out of proportion."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import qindex
from benchmarks.markdown import print_columns
from benchmarks.timing import timed
from benchmarks.workloads import RECIPES, Work
from qindex.calls import Call
from qindex.settings import system_names

SINGLE_QUERIES = 20


def measure(system: str, calls: list[Call], queries: list[Call], path: Path) -> dict[str, str]:
    """Milliseconds for each operation, or for each call of a query."""
    column = {"ms": system}

    def time(title: str, action: Callable[[], object], count: int = 1) -> None:
        milliseconds = 1e3 * timed(action)[0] / count
        column[title] = f"{milliseconds:,.0f}" if milliseconds >= 10 else f"{milliseconds:.2f}"

    few = queries[:SINGLE_QUERIES]
    time("build and save", lambda: qindex.build(calls, system).save(path, overwrite=True))
    time("load and ask one", lambda: qindex.load(path).query(few[0]))
    index = qindex.load(path)
    index.query(few)
    time("query, in a batch", lambda: index.query(queries), len(queries))
    time("query, singly", lambda: [index.query(call) for call in few], len(few))
    time(
        "query, filtered",
        lambda: index.query(queries, where={"theme": index.themes[::2]}),
        len(queries),
    )
    time("query, explained", lambda: index.query(few, explain=True), len(few))
    time("info", index.info)
    time("evaluate", lambda: qindex.evaluate(index, queries))
    time("audit", lambda: qindex.audit(index))
    time("add", lambda: index.add(few))
    time("relabel", lambda: index.relabel({few[0].id: None}))
    time("remove", lambda: index.remove(few[0].id))
    time("refit", index.refit)
    return column


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.operations", description=__doc__)
    add = parser.add_argument
    add("--work", choices=RECIPES, default="10000", help="default: 10000")
    add("--calls", type=int, help="use only the work's first calls")
    add("--systems", nargs="+", default=system_names(extras=False), help="default: all")
    add("--cache", type=Path, default="build/works", help="folder for the work")
    options = parser.parse_args()
    work = Work(options.work, options.cache, options.calls)
    work.write()
    calls, queries = list(qindex.read(work.calls)), list(qindex.read(work.queries))
    with TemporaryDirectory() as folder:
        path = Path(folder, "index.h5")
        for system in options.systems:  # imports the libraries and loads the kernels
            measure(system, queries[1:41], queries[:1], path)
        print_columns([measure(system, calls, queries, path) for system in options.systems])


if __name__ == "__main__":
    main()
