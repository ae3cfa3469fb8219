"""What a run measured, as it is kept in JSON."""

import os
import platform
from importlib.metadata import distributions
from pathlib import Path

import msgspec

RECALL_TARGET = 0.98
DONE, FAILED, CRASHED = "done", "failed", "crashed"
MEMORY_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
LIBRARIES = (
    *("qindex", "numpy", "scipy", "numba", "faiss-cpu", "h5py"),
    *("scikit-learn", "sparse-dot-topn", "nmslib", "pyseismic-lsr", "pyvsag"),
)

Figures = dict[str, float]


class Point(msgspec.Struct, frozen=True):
    """One setting of one search.

    `series` is "exact", "approx", "single" (approximate, one query at a time), or for qindex the
    shortlists that were switched on.
    """

    series: str
    setting: str
    recall: float
    queries_per_second: float


class Measurement(msgspec.Struct):
    """All that one job reported. One that was stopped keeps what it had measured by then."""

    status: str = DONE
    seconds: float = 0.0
    figures: Figures = {}
    points: list[Point] = []

    def series(self, name: str) -> list[Point]:
        return [point for point in self.points if point.series == name]

    def best(self, series: str, recall: float = RECALL_TARGET) -> Point | None:
        """The fastest setting that reaches the recall, or else the one that comes nearest."""
        return max(
            self.series(series),
            key=lambda point: (min(point.recall, recall), point.queries_per_second),
            default=None,
        )


class WorkResults(msgspec.Struct):
    """The measurements on one work, by the name of their part or peer."""

    origin: str
    calls: int
    text_bytes: int
    measurements: dict[str, Measurement] = {}


class Conditions(msgspec.Struct):
    """What must be equal for two timings to make a ratio."""

    threads: int
    processor: str
    cores: int | None
    memory_gb: int
    system: str
    versions: dict[str, str]

    @classmethod
    def here(cls, threads: int) -> "Conditions":
        versions = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
        return cls(
            threads=threads,
            processor=_processor(),
            cores=os.cpu_count(),
            memory_gb=round(MEMORY_BYTES / 2**30),
            system=f"{platform.system()} {platform.machine()}",
            versions={"python": platform.python_version(), **versions},
        )


class Results(msgspec.Struct):
    conditions: Conditions
    works: dict[str, WorkResults] = {}

    @classmethod
    def load(cls, path: Path) -> "Results":
        return msgspec.json.decode(path.read_bytes(), type=cls)

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def _processor() -> str:
    # On Linux, `platform.processor()` gives at most the architecture.
    details = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    names = (line.partition(": ")[2] for line in details.splitlines() if "model name" in line)
    return next(names, platform.processor())
