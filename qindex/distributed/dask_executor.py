"""`Executor` on Dask's scheduler. No other module knows Dask.

Every value held on a worker is the result of a task, so Dask recomputes it if the worker dies.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from typing import Any, TypeVar

import dask
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm import CommClosedError, get_address_host_port

from qindex.distributed.executor import Arguments, Executor, Remote, Tag
from qindex.errors import ClusterError, QindexError
from qindex.runtime.arrays import batches
from qindex.runtime.threads import thread_count, using_threads

Value = TypeVar("Value")

_PATIENCE_SECONDS = 30
_GATHERED_AT_ONCE = 16
_CONFIGURATION = {
    # The vocabulary is sent inside a task, because scattered data is lost if its worker dies.
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # Dask always opens an HTTP port. Serve no routes on it.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class DaskExecutor(Executor):
    is_remote = True

    def __init__(self, client: Client) -> None:
        self._client = client

    def slots(self) -> int:
        return sum(self._threads().values())

    def starmap(self, work: Callable[..., Value], tasks: Iterable[Arguments]) -> Iterator[Value]:
        return self._gather([self._submit(work, arguments) for arguments in tasks])

    def run(self, work: Callable[..., Value], *arguments: Any) -> Value:
        return next(self.starmap(work, [arguments]))

    def share(self, value: Value) -> Remote[Value]:
        return Remote(self._submit(_same, (value,)))

    def keep(
        self, work: Callable[..., Value], items: Iterable[Any], *more: Any, tag: Tag | None = None
    ) -> list[Remote[Value]]:
        if tag and (kept := self._published(tag)):
            return kept
        # Round robin, because Dask would put them all on the worker that has their shared values.
        futures = [
            self._submit(work, (item, *more), workers=[worker], allow_other_workers=True)
            for item, worker in zip(items, cycle(sorted(self._threads())))
        ]
        kept = self._awaited(futures)
        if tag:
            with _reporting():
                self._client.publish_dataset((tag.version, futures), name=tag.name, override=True)
        return kept

    def forget(self, name: str) -> None:
        with _reporting(), suppress(KeyError):
            self._client.unpublish_dataset(name)

    def _published(self, tag: Tag) -> list[Remote[Any]]:
        with _reporting():
            version, futures = self._client.get_dataset(tag.name, default=(None, []))
        if version == tag.version:
            with suppress(QindexError):  # a lost value failed to recompute, so start afresh
                return self._awaited(futures)
        self.forget(tag.name)
        return []

    def _awaited(self, futures: list[Future]) -> list[Remote[Any]]:
        kept: list[Remote[Any]] = [Remote(future) for future in futures]
        list(self.map(_nothing, kept))
        return kept

    def _threads(self) -> dict[str, int]:
        with _reporting():
            try:
                self._client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
            except TimeoutError:
                raise ClusterError("the cluster has no workers; start some") from None
            return dict(self._client.nthreads())

    def _submit(self, work: Callable[..., Any], arguments: Arguments, **options: Any) -> Future:
        # Dask inspects arguments and logs them on failure. Pass only futures, and wrap the rest.
        kept = [argument.handle for argument in arguments if isinstance(argument, Remote)]
        task = _Task(work, [Remote if isinstance(each, Remote) else each for each in arguments])
        with _reporting():
            future: Future = self._client.submit(task, *kept, pure=False, **options)
        return future

    def _gather(self, futures: list[Future]) -> Iterator[Any]:
        for some in batches(futures, _GATHERED_AT_ONCE):
            with _reporting():
                outcomes = self._client.gather(some)
            for outcome in outcomes:
                if isinstance(outcome, QindexError):
                    raise outcome
                yield outcome


class _Task:
    """A function and its arguments. The class `Remote` is a placeholder for each remote argument.

    A `QindexError` is returned, not raised. The client raises it, so it stays out of worker logs.
    """

    def __init__(self, work: Callable[..., Any], arguments: list[Any]) -> None:
        self._work, self._arguments = work, arguments
        self.__name__ = (work.func if isinstance(work, partial) else work).__name__.strip("_")

    def __call__(self, *kept: Any) -> Any:
        for value in kept:
            if isinstance(value, QindexError):
                return value
        values = iter(kept)
        arguments = [next(values) if each is Remote else each for each in self._arguments]
        try:
            with using_threads(1):  # Dask runs a task on each core
                return self._work(*arguments)
        except QindexError as error:
            return error


@contextmanager
def client_of(address: str) -> Iterator[Client]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIGURATION))
        if address == "local":
            address = stack.enter_context(local_cluster()).scheduler_address
        try:
            get_address_host_port(address)  # a client given a malformed one hangs as it closes
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"no Dask scheduler answers at {address} ({error}); "
                "give an address such as tcp://10.0.0.5:8786, or local"
            ) from None
        yield client


def local_cluster(workers: int | None = None) -> LocalCluster:
    """Start a worker process for each core, listening on loopback only."""
    return LocalCluster(
        n_workers=workers or thread_count(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,  # or Dask would spill calls into temporary files
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise ClusterError(
            "workers keep dying on one task; give them more memory, or make smaller shards"
        ) from None
    except (CancelledError, CommClosedError):
        raise ClusterError("the cluster's scheduler has gone; start it and try again") from None


def _same(value: Value) -> Value:
    return value


def _nothing(_: object) -> None:
    """A no-op task. Running it on a remote value waits for that value and surfaces its error."""
