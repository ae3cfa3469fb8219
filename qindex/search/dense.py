"""Exact inner-product search over sentence embeddings, with FAISS.

The embeddings are scanned where they are, a block at a time, so there is no second copy to store
or to keep in step.
"""

import faiss
import numpy as np

from qindex.runtime.arrays import F16, F32, I64, Bools
from qindex.search.ivfpq import one_thread

_BLOCK = 8192


def nearest_embeddings(stored: F16, queries: F16, k: int, allowed: Bools) -> tuple[I64, F32]:
    """Each query's k best rows and their inner products, best first. Short lists end in row -1.

    `allowed` has a flag for each stored row, or is empty to allow all.
    """
    width, widened = stored.shape[1], queries.astype(np.float32)
    rows = np.flatnonzero(allowed) if len(allowed) else np.arange(len(stored))
    best = faiss.ResultHeap(len(queries), k, keep_max=True)
    # FAISS widens float16 several times as fast as numpy does.
    codec = faiss.ScalarQuantizer(width, faiss.ScalarQuantizer.QT_fp16)
    with one_thread():
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            vectors = codec.decode(stored[block].view(np.uint8))
            products, found = faiss.knn(
                widened, vectors, min(k, len(block)), faiss.METRIC_INNER_PRODUCT
            )
            best.add_result(products, block[found])
        best.finalize()
    return best.I, best.D
