"""Seismic: pruned posting lists in clustered blocks, through its fastest, raw interface."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import seismic
from scipy import sparse

from benchmarks.peers.sweep import ApproximatePeer
from benchmarks.timing import K

# Short lists and fuller summaries: on calls, quicker to search than its defaults.
_SHORT_LISTS = {
    "n_postings": 300,
    "centroid_fraction": 0.2,
    "summary_energy": 0.7,
    "max_fraction": 2,
}
# The settings that Seismic itself searches with to build its graph.
_GRAPH_SEARCH = {"query_cut": 10, "heap_factor": 0.7, "n_knn": 0, "sorted": False}


class Seismic(ApproximatePeer):
    builds = (
        _SHORT_LISTS,
        _SHORT_LISTS | {"nknn": K},  # with its neighbour graph
        {"n_postings": 1000, "centroid_fraction": 0.1, "summary_energy": 0.6, "max_fraction": 3},
        # The example in its authors' guidelines.
        {"n_postings": 3000, "centroid_fraction": 0.2, "summary_energy": 0.5, "max_fraction": 6},
    )
    searches = tuple({"heap_factor": factor} for factor in (1.0, 0.9, 0.7))
    effort_name = "query_cut"
    efforts = (4, 8, 16, 32, 64, 128)

    def prepare(self) -> None:
        self._calls_file = _write(self.calls, self.work.folder / "calls.seismic")
        self._queries_file = _write(self.queries, self.work.folder / "queries.seismic")

    def build(self, nknn: int = 0, **setting: Any) -> None:
        # The plain index numbers words in 16 bits, and is the faster where they fit.
        fits = self.calls.shape[1] < 2**16
        kind = seismic.SeismicIndexRaw if fits else seismic.SeismicIndexRawLV
        self._index = kind.build(self._calls_file, **setting)
        self._graph = nknn and min(nknn, self._fewest_neighbours(nknn))
        if self._graph:
            self._index.build_knn(self._graph)

    def _fewest_neighbours(self, wanted: int) -> int:
        """The fewest other calls that the graph's search finds for any call.

        Seismic assumes that every row of its graph is full. With a wider graph than this, it
        reads past the end of its array and crashes.
        """
        found = self._index.batch_search(
            self._calls_file, wanted + 1, **_GRAPH_SEARCH, num_threads=self.threads
        )
        return max(min(map(len, found)) - 1, 0)

    def search(self, effort: int, **setting: Any) -> Any:
        return self._index.batch_search(
            self._queries_file,
            K,
            effort,
            n_knn=self._graph,
            sorted=True,
            num_threads=self.threads,
            **setting,
        )

    def rows(self, answers: Any) -> list[list[int]]:
        return [[row for _, row in answer] for answer in answers]


def _write(vectors: sparse.csr_array, path: Path) -> str:
    """Seismic's file: the number of rows, then each row's length, words and weights."""
    words, weights = vectors.indices.astype("<u4"), vectors.data.astype("<f4")
    with path.open("wb") as file:
        file.write(np.array(vectors.shape[0], "<u4"))
        for start, stop in pairwise(vectors.indptr):
            file.writelines([np.array(stop - start, "<u4"), words[start:stop], weights[start:stop]])
    return str(path)


measure = Seismic.measure
