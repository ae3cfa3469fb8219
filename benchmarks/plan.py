"""What is measured on which work, and the running of it."""

import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import qindex
from benchmarks import isolation
from benchmarks.isolation import Job, Report
from benchmarks.ours import building, commands, search, themes
from benchmarks.peers import PEERS, cosine
from benchmarks.results import DONE, Measurement, Results, WorkResults
from benchmarks.workloads import RECIPES, Work

SIZES = ("10000", "100000", "1000000")
NOT_STARTED = "not started"


@dataclass(frozen=True)
class Part:
    """A job of ours, and the works that it runs on unless it is asked for by name."""

    job: Callable[[Work, int], Iterator[Report]]
    works: Collection[str]
    fewest_threads: int = 1


PARTS = {
    "build": Part(building.build, RECIPES),
    "search": Part(search.search, RECIPES),
    "shortlists": Part(search.shortlists, ("pooled", "100000", "1000000")),
    "ssq": Part(search.ssq, ("1000000",)),
    "tfidf": Part(building.tfidf, ("100000",)),
    "change": Part(building.change, ("1000000",)),
    "filtered": Part(search.filtered, ("selfdialogue",)),
    "classify": Part(themes.classify, ("pooled",)),
    "threads": Part(themes.two_threads, ("pooled", "100000"), fewest_threads=2),
    "start-up": Part(commands.start_up, ("10000", "1000000")),
    "memory": Part(commands.query_memory, ("1000000",)),
    "evaluate": Part(commands.evaluate, ("pooled", "100000")),
}
PEER_WORKS = {"exact": RECIPES, "approx": ("pooled", *SIZES)}


def usual_jobs(work: str) -> list[str]:
    """The parts and peers that the targets need on a work."""
    parts = [name for name, part in PARTS.items() if work in part.works]
    return parts + [name for name, peer in PEERS.items() if work in PEER_WORKS[peer.series]]


@dataclass(frozen=True)
class Runner:
    """Runs jobs and merges what they measure into the results."""

    results: Results
    time_limit: float

    def run(self, work: Work, jobs: Collection[str]) -> Iterator[tuple[str, Measurement]]:
        """Run these parts and peers on a work, yielding each one's measurement once recorded."""
        if work.name not in self.results.works or not work.queries.exists():
            size = self._prepare(work, _write_and_count).figures
            record = WorkResults(work.origin, int(size["calls"]), int(size["text_bytes"]))
            self.results.works.setdefault(work.name, record)
        measurements = self.results.works[work.name].measurements
        for name, measurement in self._measure(work, jobs):
            _say(f"{work.name}: {name}: {measurement.status} ({measurement.seconds:.0f} s)")
            measurements[name] = measurement
            yield name, measurement

    def _measure(self, work: Work, jobs: Collection[str]) -> Iterator[tuple[str, Measurement]]:
        threads = self.results.conditions.threads
        for name, part in PARTS.items():
            if name in jobs or (name == "build" and not work.index.exists()):
                job: Job = partial(part.job, work, threads)
                yield name, isolation.run(job, max(threads, part.fewest_threads))

        obstacles = {name: self._obstacle(work, name) for name in PEERS if name in jobs}
        starters = [PEERS[name] for name, obstacle in obstacles.items() if not obstacle]
        if starters:
            self._prepare(work, cosine.export_vectors)
        if any(peer.series == "approx" for peer in starters):
            self._prepare(work, cosine.export_answers)
        for name, obstacle in obstacles.items():
            job = partial(PEERS[name].measure, work, threads, self.time_limit)
            yield name, obstacle or isolation.run(job, threads, self.time_limit)

    def _prepare(self, work: Work, step: Callable[[Work], Iterator[Report] | None]) -> Measurement:
        """Run an untimed step that later jobs cannot do without."""
        outcome = isolation.run(partial(step, work), self.results.conditions.threads)
        if outcome.status != DONE:
            sys.exit(f"{work.name}: {step.__name__} {outcome.status}")
        return outcome

    def _obstacle(self, work: Work, peer: str) -> Measurement | None:
        """The report on a peer that is missing, or that a smaller size shows to be too slow."""
        if not find_spec(PEERS[peer].library):
            return Measurement("not installed")
        smaller = SIZES[: SIZES.index(work.name)] if work.name in SIZES else ()
        for size in filter(self.results.works.__contains__, smaller):
            before = self.results.works[size]
            measured = before.measurements.get(peer, Measurement())
            if measured.status == isolation.OUT_OF_TIME and not measured.points:
                if measured.seconds >= self.time_limit:
                    return Measurement(f"{NOT_STARTED}: {measured.status} at {before.calls:,}")
                continue
            growth = self.results.works[work.name].calls / before.calls
            projected = growth * measured.figures.get("build_seconds", 0)
            if projected > self.time_limit:
                return Measurement(
                    f"{NOT_STARTED}: its build at {before.calls:,} scales to {projected:,.0f} s"
                )
        return None


def _write_and_count(work: Work) -> Iterator[Report]:
    work.write()
    sizes = [len(call.text.encode()) for call in qindex.read(work.calls)]
    yield {"calls": len(sizes), "text_bytes": sum(sizes)}


def _say(message: str) -> None:
    print(message, file=sys.stderr)
