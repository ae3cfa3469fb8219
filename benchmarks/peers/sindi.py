"""SINDI, from VSAG: pruned postings accumulated in windows, and an exact rerank."""

import json
from itertools import pairwise
from typing import Any

import numpy as np
import pyvsag

from benchmarks.peers.sweep import ApproximatePeer
from benchmarks.timing import K


class Sindi(ApproximatePeer):
    builds = tuple(
        {"doc_prune_ratio": ratio, "use_quantization": quantised}
        for ratio, quantised in (
            *((0.4, False), (0.4, True), (0.5, False), (0.3, False)),
            *((0.6, False), (0.2, False), (0.5, True), (0.1, False)),
        )
    )
    searches = tuple(
        {"query_prune_ratio": ratio} for ratio in (0.7, 0.8, 0.6, 0.5, 0.9, 0.4, 0.3, 0.2, 0.1)
    )
    effort_name = "n_candidate"
    efforts = (20, 40, 80, 160, 320, 640)

    def prepare(self) -> None:
        pyvsag.set_logger_off()
        self._calls, self._queries = _as_csr(self.calls), _as_csr(self.queries)
        offsets, terms, values = self._queries
        self._singles = [
            (np.array([0, stop - start], np.uint32), terms[start:stop], values[start:stop])
            for start, stop in pairwise(offsets.tolist())
        ]

    def build(self, **setting: Any) -> None:
        calls, terms = self.calls.shape
        fixed = {"use_reorder": True, "window_size": 50_000, "term_id_limit": terms}
        longest = int(np.diff(self.calls.indptr).max())
        description = {"dtype": "sparse", "metric_type": "ip", "dim": longest}
        self._index = None  # frees the last one first
        self._index = pyvsag.Index(
            "sindi", json.dumps(description | {"index_param": fixed | setting})
        )
        self._index.build(*self._calls, np.arange(calls))

    def search(self, effort: int, **setting: Any) -> Any:
        return self._index.knn_search(*self._queries, K, _parameters(effort, setting))

    def search_singly(self, effort: int, **setting: Any) -> Any:
        parameters = _parameters(effort, setting)
        return [self._index.knn_search(*query, K, parameters) for query in self._singles]

    def rows(self, answers: Any) -> list[list[int]]:
        """An answer of fewer than K calls is padded with whatever was in memory."""
        ids = next(each for each in answers if each.dtype.kind in "iu").reshape(-1, K)
        return [
            list({row for row in found if 0 <= row < self.calls.shape[0]}) for found in ids.tolist()
        ]


def _as_csr(vectors: Any) -> tuple[Any, Any, Any]:
    return vectors.indptr.astype(np.uint32), vectors.indices.view(np.uint32), vectors.data


def _parameters(effort: int, setting: dict[str, Any]) -> str:
    return json.dumps({"sindi": setting | {"n_candidate": effort}})


measure = Sindi.measure
