"""Time the whole build of one work from each table format, as a ratio to JSON Lines."""

import argparse
import csv
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

import qindex
from benchmarks import isolation
from benchmarks.ours.building import warm_up
from benchmarks.results import DONE
from benchmarks.timing import timed
from benchmarks.workloads import RECIPES, Work
from qindex.calls import Call
from qindex.readers.tables.batches import in_lists

Row = dict[str, Any]

BASELINE = "JSON Lines"
MOST_RATIO = 1.25
ROW_GROUP_ROWS = 50_000


def _nested_turns(call: Call) -> Iterator[Row]:
    yield {"id": call.id, "label": call.label, "turns": msgspec.to_builtins(call.turns)}


def _speaker_lines(call: Call) -> Iterator[Row]:
    text = "\n".join(f"{turn.speaker}: {turn.text}" for turn in call.turns)
    yield {"id": call.id, "label": call.label, "text": text}


def _plain_text(call: Call) -> Iterator[Row]:
    yield {"id": call.id, "label": call.label, "text": call.text}


def _turn_rows(call: Call) -> Iterator[Row]:
    for number, turn in enumerate(call.turns, 1):
        yield {"id": call.id, "label": call.label, "turn": number} | msgspec.to_builtins(turn)


SHAPES: dict[str, Callable[[Call], Iterator[Row]]] = {
    "nested turns": _nested_turns,
    "speaker lines": _speaker_lines,
    "plain text": _plain_text,
    "turn rows": _turn_rows,
}


def _write_csv(rows: Iterator[Row], path: Path) -> None:
    first = next(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(first)
        for row in chain([first], rows):
            writer.writerow(
                msgspec.json.encode(cell).decode() if isinstance(cell, list) else cell
                for cell in row.values()
            )


def _write_parquet(rows: Iterator[Row], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    groups = map(pa.Table.from_pylist, in_lists(rows, ROW_GROUP_ROWS))
    first = next(groups)
    with pq.ParquetWriter(path, first.schema) as writer:
        for group in chain([first], groups):
            writer.write_table(group)


WRITERS = {"CSV": _write_csv, "Parquet": _write_parquet}


def write_tables(work: Work) -> dict[str, Path]:
    """The work's calls in each format and shape. Files from an earlier run are kept."""
    work.write()
    tables = {BASELINE: work.calls}
    for kind, write in WRITERS.items():
        for shape, rows_of in SHAPES.items():
            path = work.folder / f"{shape.replace(' ', '-')}.{kind.lower()}"
            if not path.exists():
                unfinished = path.with_suffix(".part")
                write(chain.from_iterable(map(rows_of, qindex.read(work.calls))), unfinished)
                unfinished.replace(path)
            tables[f"{kind}, {shape}"] = path
    return tables


def _build(work: Work, table: Path, threads: int) -> Iterable[isolation.Report]:
    """The warm-up reads JSON Lines, so a format pays for importing its own libraries."""
    warm_up(work, threads)
    with TemporaryDirectory(dir=work.folder) as folder:
        seconds, _ = timed(
            lambda: qindex.build(qindex.read(table), threads=threads).save(Path(folder, "index.h5"))
        )
    yield {"seconds": seconds}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.formats", description=__doc__)
    add = parser.add_argument
    add("--work", choices=RECIPES, default="100000", help="default: 100000")
    add("--calls", type=int, help="use only the work's first calls, to prove that it runs")
    add("--threads", type=int, default=2, help="default: 2")
    add("--rounds", type=int, default=3, help="each format's best round counts (default: 3)")
    add("--cache", type=Path, default="build/works", help="folder for the work and its tables")
    return parser


def main() -> int:
    options = _parser().parse_args()
    work = Work(options.work, options.cache, options.calls)
    tables = write_tables(work)
    runs: dict[str, list[float]] = {name: [] for name in tables}
    for _ in range(options.rounds):  # The formats take turns, so that a busy minute hits them all.
        for name, table in tables.items():
            job = partial(_build, work, table, options.threads)
            measurement = isolation.run(job, options.threads)
            if measurement.status != DONE:
                sys.exit(f"{name}: the build {measurement.status}")
            runs[name].append(measurement.figures["seconds"])

    print(f"Work {work.folder.name} ({work.origin}), threads: {options.threads}")
    print(f"{'format':<24}{'best s':>8}{'worst s':>9}{'ratio':>7}  at most {MOST_RATIO}")
    for name, seconds in runs.items():
        ratio = min(seconds) / min(runs[BASELINE])
        verdict = "met" if ratio <= MOST_RATIO else "missed"
        print(f"{name:<24}{min(seconds):>8.2f}{max(seconds):>9.2f}{ratio:>7.2f}  {verdict}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
