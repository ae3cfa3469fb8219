"""Run kernels on every core. A plain thread pool is safe under other threads and after a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import chain, islice, pairwise
from typing import TypeVar

from qindex.errors import UsageError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


class using_threads:  # noqa: N801 (used like a function; a generator would slow each query)
    """Limit the work in a `with` block to so many threads. None leaves the limit as it is."""

    def __init__(self, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads}")
        self._threads = threads

    def __enter__(self) -> None:
        self._token = _limit.set(self._threads or _limit.get())

    def __exit__(self, *_: object) -> None:
        _limit.reset(self._token)


def thread_count() -> int:
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`map` on all cores, in order, reading only a few items ahead so that input streams."""
    return _in_pool(work, items, thread_count())


def alongside(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`map` on one other core, an item at a time, while this one makes the next items."""
    return _in_pool(work, items, 1)


def _in_pool(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Iterator[Outcome]:
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or thread_count() == 1:
        yield from map(work, chain(first, items))
        return
    with ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,)) as pool:
        running: deque[Future[Outcome]] = deque()
        for item in chain(first, items):
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def split_range(count: int, least: int, most: int) -> list[tuple[int, int]]:
    """Cut range(count) into (start, stop) pieces, a few for each thread, never none."""
    if count <= least:
        return [(0, count)]
    threads = thread_count()
    size = min(max(count // (4 * threads) if threads > 1 else count, least), most)
    return list(pairwise([*range(0, max(count, 1), size), count]))


def over_ranges(work: Callable[[int, int], object], count: int, least: int, most: int) -> None:
    """Call work(start, stop) on all cores, for work that fills arrays in place."""
    if count <= least:
        work(0, count)
        return
    for _ in in_parallel(lambda span: work(*span), split_range(count, least, most)):
        pass
