"""The FAISS shortlist: sketches in an inverted file, product-quantised and fast-scanned.

What FAISS trains and encodes is stored as plain arrays, and its index is assembled from them.
FAISS's own format is never read, since it can name other files to open.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from qindex.runtime.arrays import F32, I64, U8, U32, all_below
from qindex.search.projection import DIMENSIONS

_QUANTISERS = 64
_BITS = 4
_CODE_BYTES = _QUANTISERS * _BITS // 8
_CODEBOOK_SHAPE = (_QUANTISERS, 1 << _BITS, DIMENSIONS // _QUANTISERS)
_ITERATIONS = 8


@dataclass(frozen=True, eq=False)
class IvfPq:
    """`centroids` and `codebook` are trained. `lists` and `codes` have a row for each call."""

    centroids: F32
    codebook: F32
    lists: U32
    codes: U8

    @classmethod
    def fit(cls, sample: F32, calls: int) -> "IvfPq":
        """Train on `sample`. Returns an empty index with enough lists for `calls` calls."""
        # FAISS refuses fewer rows than centroids, so a tiny sample is repeated.
        sample = np.resize(sample, (max(len(sample), 1 << _BITS), DIMENSIONS))
        count = list_count(calls)
        means = faiss.Kmeans(
            DIMENSIONS, count, niter=_ITERATIONS, spherical=True, min_points_per_centroid=1
        )
        quantiser = faiss.ProductQuantizer(DIMENSIONS, _QUANTISERS, _BITS)
        quantiser.cp.niter, quantiser.cp.min_points_per_centroid = _ITERATIONS, 1
        with one_thread():
            means.train(sample)
            quantiser.train(sample)
        codebook = faiss.vector_to_array(quantiser.centroids).reshape(_CODEBOOK_SHAPE)
        nothing = np.zeros(0, np.uint32), np.zeros((0, _CODE_BYTES), np.uint8)
        return cls(means.centroids, codebook, *nothing)

    def suits(self, calls: int) -> bool:
        """Whether it has at least the lists that an index of `calls // 2` calls would get."""
        return list_count(calls // 2) <= len(self.centroids)

    def encode(self, sketches: F32) -> tuple[U32, U8]:
        index = self._empty_index()
        with one_thread():
            lists = index.quantizer.assign(sketches, 1).ravel().astype(np.uint32)
            return lists, index.pq.compute_codes(sketches)

    def with_calls(self, encoded: Iterable[tuple[U32, U8]]) -> "IvfPq":
        lists, codes = zip((self.lists, self.codes), *encoded, strict=True)
        return replace(self, lists=np.concatenate(lists), codes=np.concatenate(codes))

    def search(self, sketches: F32, probes: int, size: int) -> I64:
        """For each sketch the `size` best rows in its `probes` best lists, best first, then -1."""
        rows = np.full((len(sketches), 0), -1)
        if size and len(sketches):
            with one_thread():
                parameters = faiss.SearchParametersIVF(nprobe=probes)
                _, rows = self._index.search(sketches, size, params=parameters)
        return rows

    def nearest_lists(self, sketches: F32, probes: int) -> I64:
        """For each sketch, its best lists."""
        with one_thread():
            lists: I64 = self._index.quantizer.assign(sketches, probes)
        return lists

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def is_valid(self) -> bool:
        return (
            self.centroids.shape[1:] == (DIMENSIONS,)
            and len(self.centroids) > 0
            and self.codebook.shape == _CODEBOOK_SHAPE
            and all_below(self.lists, len(self.centroids))
            and self.codes.shape == (len(self.lists), _CODE_BYTES)
        )

    def _empty_index(self) -> Any:
        coarse = faiss.IndexFlatIP(DIMENSIONS)
        coarse.add(self.centroids)
        shape = DIMENSIONS, len(self.centroids), _QUANTISERS, _BITS
        index = faiss.IndexIVFPQ(coarse, *shape, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(self.codebook.ravel(), index.pq.centroids)
        index.by_residual, index.is_trained = False, True
        return index

    @cached_property
    def _index(self) -> Any:
        plain = self._empty_index()
        # FAISS's standalone code: the list's number, low byte first, and then the call's codes.
        lists = (
            self.lists.astype("<u4").view(np.uint8).reshape(-1, 4)[:, : plain.coarse_code_size()]
        )
        with one_thread():
            plain.add_sa_codes(np.hstack([lists, self.codes]))
            fast = faiss.IndexIVFPQFastScan(plain)
        fast.referenced_objects = [plain]  # which owns the coarse quantiser
        return fast


def list_count(calls: int) -> int:
    return max(math.isqrt(calls) // 2, 1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Run FAISS on one thread.

    Our pool already uses the cores, and OpenMP can hang after a fork.
    """
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
