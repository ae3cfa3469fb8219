"""One worker against two, and peak memory as the corpus grows tenfold.

python -m benchmarks.cluster [--calls N] [--shard-calls N] [--queries N] [--system NAME]
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import qindex
from benchmarks.isolation import peak_memory_bytes
from benchmarks.markdown import print_columns
from benchmarks.recombine import Recombiner
from benchmarks.timing import K, fastest, timed
from qindex.distributed.dask_executor import local_cluster
from qindex.distributed.executor import connect
from qindex.evaluation.metrics import recall
from qindex.sample import sample_calls, write_calls
from qindex.store.folder import shards_beside

GROWTH = 10
SOURCE_CALLS = 5_000
WARM_UP_CALLS = 300
MEGABYTE = 1e6

Row = dict[str, str]


def measure(folder: Path, calls: int, workers: int, options: argparse.Namespace) -> Row:
    """Build on new workers and query on the same ones, so a later peak includes the build's."""
    path, queries = folder / "calls.h5", list(qindex.read(folder / "queries.jsonl"))
    with local_cluster(workers) as scheduler, connect(scheduler.scheduler_address) as client:

        def build(name: str) -> qindex.Index:
            return qindex.build_sharded(
                qindex.read(folder / f"{name}.jsonl"),
                path,
                options.system,
                cluster=client,
                shard_calls=options.shard_calls,
                overwrite=True,
            )

        def peak_megabytes() -> str:
            return f"{max(client.run(peak_memory_bytes).values()) / MEGABYTE:,.0f}"

        build("warm-up").query(queries[:10], search="approx")  # imports, and loads the kernels
        idle = peak_megabytes()
        seconds, index = timed(lambda: build(str(calls)))
        sizes = [file.stat().st_size for file in shards_beside(path)]
        row = {
            "calls": f"{calls:,}",
            "workers": str(workers),
            "shards": str(len(sizes)),
            "disk, MB": f"{sum(sizes) / MEGABYTE:,.0f}",
            "build, s": f"{seconds:.1f}",
            "worker idle, MB": idle,
            "worker building, MB": peak_megabytes(),
            "command building, MB": f"{peak_memory_bytes() / MEGABYTE:,.0f}",
        }
        encoded, found = index.encode(queries), {}
        for search in ("exact", "approx"):
            index.query(queries[:10], search=search)  # loads the shards
            seconds, found[search] = fastest(lambda way=search: index.search(encoded, K, way))
            row[f"{search} searches/s"] = f"{len(queries) / seconds:,.0f}"
        row[f"recall@{K}"] = f"{recall(found['approx'], found['exact']):.3f}"
        row["themes/s"] = f"{len(queries) / fastest(lambda: index.query(queries))[0]:,.0f}"
        return row | {"worker searching, MB": peak_megabytes()}


def write_inputs(folder: Path, options: argparse.Namespace) -> None:
    source = qindex.read(options.source) if options.source else sample_calls(SOURCE_CALLS)
    recombiner = Recombiner(call for call in source if call.label)
    write_calls(recombiner.calls(options.queries, "query", seed=1), folder / "queries.jsonl")
    write_calls(recombiner.calls(WARM_UP_CALLS, "call", seed=0), folder / "warm-up.jsonl")
    for calls in (options.calls // GROWTH, options.calls):
        write_calls(recombiner.calls(calls, "call", seed=0), folder / f"{calls}.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--calls", type=int, default=200_000, help="in the larger corpus")
    parser.add_argument("--shard-calls", type=int, default=10_000)
    parser.add_argument("--queries", type=int, default=1_000)
    parser.add_argument("--system", default="weighted")
    parser.add_argument("--source", nargs="+", help="labelled calls to recombine, or the sample")
    options = parser.parse_args()

    runs = [(options.calls // GROWTH, 2), (options.calls, 2), (options.calls, 1)]
    # A process for each step, since a peak of memory is never forgotten.
    apart = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, apart:
        apart.submit(write_inputs, Path(folder), options).result()
        rows = [apart.submit(measure, Path(folder), *run, options).result() for run in runs]
    print_columns(rows)


if __name__ == "__main__":
    main()
