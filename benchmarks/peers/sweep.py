"""The search for an approximate peer's best settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any, ClassVar

from scipy import sparse

from benchmarks.isolation import Report
from benchmarks.peers.cosine import Judge
from benchmarks.results import RECALL_TARGET, Point
from benchmarks.timing import fastest, timed
from benchmarks.workloads import Work

Setting = Mapping[str, Any]

FEWEST_QUERIES_PER_SECOND = 50
REFINEMENTS = 2
SLACK = 0.85  # a setting is pursued while it has this share of the best speed so far


class ApproximatePeer(ABC):
    """A library's index. Only `build` and `search` are timed, never a change of format."""

    builds: ClassVar[Sequence[Setting]]
    """Keyword arguments of `build`, the likeliest to win first: time may not allow the rest."""
    searches: ClassVar[Sequence[Setting]] = ({},)
    """Keyword arguments of `search`, each tried at rising efforts."""
    effort_name: ClassVar[str]
    efforts: ClassVar[Sequence[int]]

    def __init__(
        self, work: Work, calls: sparse.csr_array, queries: sparse.csr_array, threads: int
    ) -> None:
        self.work, self.calls, self.queries, self.threads = work, calls, queries, threads
        self._best_speed = 0.0  # of the settings that reach the recall
        self.prepare()

    def prepare(self) -> None:  # noqa: B027 (most peers take the vectors as they are)
        """Put the vectors into the library's own format."""

    @abstractmethod
    def build(self, **setting: Any) -> None: ...

    @abstractmethod
    def search(self, effort: int, **setting: Any) -> Any:
        """Answer all the queries."""

    search_singly: Callable[..., Any] | None = None
    """Like `search`, but with one library call for each query."""

    @abstractmethod
    def rows(self, answers: Any) -> Sequence[Sequence[int]]:
        """The rows of the calls in each query's answer."""

    @classmethod
    def measure(cls, work: Work, threads: int, time_limit: float) -> Iterator[Report]:
        """Sweep one build after another while there is time. The quickest build is reported."""
        deadline = perf_counter() + time_limit
        judge = Judge(work)
        peer = cls(work, judge.calls, judge.queries, threads)
        build_seconds = []
        for build in cls.builds:
            start = perf_counter()
            build_seconds.append(timed(partial(peer.build, **build))[0])
            yield {"build_seconds": min(build_seconds)}
            for search in cls.searches:
                yield from peer._sweep(judge, build, search)
            if deadline - perf_counter() < 1.3 * (perf_counter() - start):
                break

    def _sweep(self, judge: Judge, build: Setting, search: Setting) -> Iterator[Point]:
        """Rising efforts in a batch. The least that reaches the recall is also timed singly."""
        enough, slowest = {}, SLACK * self._best_speed
        try_effort = partial(self._point, judge, build, search)
        for effort, point in _climb(
            try_effort, self.efforts, max(slowest, FEWEST_QUERIES_PER_SECOND)
        ):
            yield point
            if point.recall >= RECALL_TARGET and point.queries_per_second >= slowest:
                enough[effort] = point
                self._best_speed = max(self._best_speed, point.queries_per_second)
        if enough and self.search_singly:
            point = enough[min(enough)]
            seconds, _ = fastest(partial(self.search_singly, min(enough), **search))
            yield Point("single", point.setting, point.recall, self.queries.shape[0] / seconds)

    def _point(self, judge: Judge, build: Setting, search: Setting, effort: int) -> Point:
        seconds, answers = fastest(partial(self.search, effort, **search))
        setting = {**build, **search, self.effort_name: effort}
        return Point(
            series="approx",
            setting=" ".join(f"{name}={value}" for name, value in setting.items()),
            recall=judge.recall(self.rows(answers)),
            queries_per_second=self.queries.shape[0] / seconds,
        )


def _climb(
    try_effort: Callable[[int], Point], efforts: Sequence[int], slowest: float
) -> Iterator[tuple[int, Point]]:
    """Raise the effort, then bisect around the recall target, so that no peer pays for excess.

    It gives up below `slowest` queries a second, which leaves time for the other settings.
    """
    too_low: list[int] = []
    enough: list[int] = []

    def attempt(effort: int) -> Point:
        point = try_effort(effort)
        (enough if point.recall >= RECALL_TARGET else too_low).append(effort)
        return point

    for effort in efforts:
        yield effort, (point := attempt(effort))
        if point.recall >= RECALL_TARGET or point.queries_per_second < slowest:
            break
    for _ in range(REFINEMENTS):
        if too_low and enough and min(enough) - max(too_low) > 1:
            middle = (max(too_low) + min(enough)) // 2
            yield middle, attempt(middle)
