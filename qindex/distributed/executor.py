"""The interface through which work runs on each shard, and its local implementation."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from qindex.errors import UsageError

if TYPE_CHECKING:
    from distributed import Client

Value = TypeVar("Value")
Arguments = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Remote(Generic[Value]):
    """A value that stays with the workers. A task that is given this gets the value itself."""

    handle: Any


class Tag(NamedTuple):
    """The cache key for the results of `Executor.keep`. A new version replaces the old one."""

    name: str
    version: int


class Executor:
    """Runs tasks in this process, one at a time, each on all threads. See also `DaskExecutor`."""

    is_remote = False

    def slots(self) -> int:
        """How many tasks run at once."""
        return 1

    def map(self, work: Callable[..., Value], items: Iterable[Any], *more: Any) -> Iterator[Value]:
        """work(item, *more) for each item, in order. A task may be run more than once."""
        return self.starmap(work, ((item, *more) for item in items))

    def starmap(self, work: Callable[..., Value], tasks: Iterable[Arguments]) -> Iterator[Value]:
        return (self.run(work, *arguments) for arguments in tasks)

    def run(self, work: Callable[..., Value], *arguments: Any) -> Value:
        return work(*[each.handle if type(each) is Remote else each for each in arguments])

    def share(self, value: Value) -> Remote[Value]:
        """Send a value once, for many tasks."""
        return Remote(value)

    def keep(
        self, work: Callable[..., Value], items: Iterable[Any], *more: Any, tag: Tag | None = None
    ) -> list[Remote[Value]]:
        """Like `map`, but the results stay on the workers and handles to them are returned.

        With a `tag`, a cluster caches them for later clients that ask for the same version.
        """
        return [Remote(outcome) for outcome in self.map(work, items, *more)]

    def forget(self, name: str) -> None:
        """Release the results that are cached under this name."""


def executor_for(client: "Client | None") -> Executor:
    if client is None:
        return Executor()
    from qindex.distributed.dask_executor import DaskExecutor

    return DaskExecutor(client)


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    """A client of the scheduler at `address`, or for "local", of workers started on loopback."""
    if find_spec("distributed") is None:
        raise UsageError("a cluster needs Dask; in qindex's folder, run: pip install '.[cluster]'")
    from qindex.distributed.dask_executor import client_of

    with client_of(address) as client:
        yield client
