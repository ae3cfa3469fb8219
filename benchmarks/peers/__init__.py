"""The other ways to find a call's neighbours. Each has a module here with a `measure` job."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from benchmarks.isolation import Report, limit_memory
from benchmarks.workloads import Work


@dataclass(frozen=True)
class Peer:
    """Its module in this package, the library that it needs, and its kind of search."""

    module: str
    library: str
    series: str

    def measure(self, work: Work, threads: int, time_limit: float) -> Iterator[Report]:
        """The job. Only the child process imports the peer's library."""
        limit_memory()
        yield from import_module(f"{__name__}.{self.module}").measure(work, threads, time_limit)


PEERS = {
    "sindi": Peer("sindi", "pyvsag", "approx"),
    "seismic": Peer("seismic_index", "seismic", "approx"),
    "nmslib": Peer("nmslib_hnsw", "nmslib", "approx"),
    "faiss-hnsw": Peer("faiss_hnsw", "faiss", "approx"),
    "sparse-dot-topn": Peer("sparse_product", "sparse_dot_topn", "exact"),
    "scikit-learn": Peer("brute_force", "sklearn", "exact"),
    "dense-formula": Peer("dense_formula", "numpy", "exact"),
}
