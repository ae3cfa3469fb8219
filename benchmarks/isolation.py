"""Each job runs in a process of its own: it can be stopped, and it warms no other job's caches."""

import multiprocessing
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from time import perf_counter

from benchmarks.results import CRASHED, DONE, FAILED, MEMORY_BYTES, Figures, Measurement, Point

Report = Point | Figures
Job = Callable[[], Iterable[Report] | None]

OUT_OF_TIME, OUT_OF_MEMORY = "passed the time limit", "ran out of memory"
THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")


def run(job: Job, threads: int, time_limit: float | None = None) -> Measurement:
    """Run a picklable job and gather what it yields, up to the time limit."""
    # Libraries size their pools as they load, so the child must inherit these.
    os.environ.update({f"{pool}_NUM_THREADS": str(threads) for pool in THREAD_POOLS})
    context = multiprocessing.get_context("spawn")
    inbox, outbox = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(job, outbox), daemon=True)
    start = perf_counter()
    child.start()
    outbox.close()
    measurement = Measurement()
    try:
        measurement.status = _gather(inbox, measurement, time_limit and start + time_limit)
    except EOFError:
        child.join()
        # The kernel kills a process that fills the memory; Rust and C++ abort when refused it.
        starved = child.exitcode in (-signal.SIGKILL, -signal.SIGABRT)
        measurement.status = f"was killed, and probably {OUT_OF_MEMORY}" if starved else CRASHED
    finally:
        child.kill()
        child.join()
    measurement.seconds = perf_counter() - start
    return measurement


def limit_memory() -> None:
    """Have this process refused memory before the machine runs out of it."""
    limit = int(0.85 * MEMORY_BYTES)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def peak_memory_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _gather(inbox: Connection, measurement: Measurement, deadline: float | None) -> str:
    """Fill in the measurement, and return the job's status."""
    while inbox.poll(deadline and max(deadline - perf_counter(), 0)):
        match inbox.recv():
            case Point() as point:
                measurement.points.append(point)
            case dict() as figures:
                measurement.figures.update(figures)
            case str() as status:
                return status
    return OUT_OF_TIME


def _serve(job: Job, outbox: Connection) -> None:
    # Compiled peers log to standard output, which belongs to the report.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    try:
        for report in job() or ():
            outbox.send(report)
        outbox.send(DONE)
    except MemoryError:
        outbox.send(OUT_OF_MEMORY)
    except Exception:
        traceback.print_exc()
        outbox.send(FAILED)
