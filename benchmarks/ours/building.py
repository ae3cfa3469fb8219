"""From a file of calls to a saved index."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import qindex
from benchmarks.isolation import Report, peak_memory_bytes
from benchmarks.timing import SYSTEM, timed
from benchmarks.workloads import Work
from qindex.sample import write_calls

if TYPE_CHECKING:
    from qindex.index import Index

WARM_UP_CALLS = 2_000
ADDED_CALLS = 3_000
RELABELLED_CALLS = 100


def warm_up(work: Work, threads: int) -> None:
    """Import the libraries and load the kernels, which no peer's time includes either."""
    qindex.build(islice(qindex.read(work.calls), WARM_UP_CALLS), SYSTEM, threads=threads)


def build(work: Work, threads: int) -> Iterator[Report]:
    """The whole build. The index is kept for the other parts."""
    warm_up(work, threads)
    seconds, _ = timed(
        lambda: qindex.build(qindex.read(work.calls), SYSTEM, threads=threads).save(
            work.index, overwrite=True
        )
    )
    yield {
        "seconds": seconds,
        "peak_bytes": peak_memory_bytes(),
        "file_bytes": work.index.stat().st_size,
    }


def tfidf(work: Work, threads: int) -> Iterator[Report]:
    """`TfidfVectorizer.fit_transform` alone, on texts that are already in memory."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = [call.text for call in qindex.read(work.calls)]
    yield {"seconds": timed(lambda: TfidfVectorizer(sublinear_tf=True).fit_transform(texts))[0]}


def change(work: Work, threads: int) -> Iterator[Report]:
    """Open a copy of the index, change it and save it: add calls, relabel some, remove one."""
    warm_up(work, threads)
    stored = [call.id for call in islice(qindex.read(work.calls), RELABELLED_CALLS)]
    with TemporaryDirectory(dir=work.folder) as folder:
        calls, copy = Path(folder, "calls.jsonl"), Path(folder, "index.h5")
        write_calls(work.further_calls(work.cap or ADDED_CALLS), calls)
        shutil.copy(work.index, copy)
        changes = {
            "add": lambda index: index.add(qindex.read(calls)),
            "relabel": lambda index: index.relabel(dict.fromkeys(stored, index.themes[0])),
            "remove": lambda index: index.remove(stored[0]),
        }
        for name, action in changes.items():
            yield {f"{name}_seconds": timed(partial(_edit, copy, action))[0]}
    yield {"peak_bytes": peak_memory_bytes()}


def _edit(path: Path, action: Callable[["Index"], object]) -> None:
    with qindex.editing(path) as index:
        action(index)
