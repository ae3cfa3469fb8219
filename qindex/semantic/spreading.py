"""Label spreading (Zhou et al. 2004): guess unlabelled calls' themes from a k-NN graph."""

from typing import Any

import numpy as np

from qindex.runtime.arrays import F64, I64

NEIGHBOURS = 10
_ALPHA = 0.8  # how much of a call's label distribution comes from its neighbours
_ITERATIONS = 15
_MIN_SHARE = 0.5


def normalised_graph(neighbours: I64, similarities: F64) -> Any:
    """D^(-1/2) W D^(-1/2) as a sparse matrix, where W is the k-NN graph made symmetric.

    Both arguments have shape (calls, k). A call's link to itself is dropped.
    """
    from scipy.sparse import csr_array, diags_array

    size, k = neighbours.shape
    sources = np.repeat(np.arange(size), k)
    weights = similarities.ravel() * (sources != neighbours.ravel())
    graph = csr_array((weights, (sources, neighbours.ravel())), shape=(size, size))
    graph = graph + graph.T
    scale = diags_array(1 / np.sqrt(np.maximum(graph.sum(axis=1), 1e-12)))
    return (scale @ graph @ scale).astype(np.float32)


def spread_labels(graph: Any, themes: I64, theme_count: int) -> I64:
    """Fill in `themes` where it is -1 and one theme gets most of the weight that reaches a call."""
    seeds = (themes[:, None] == np.arange(theme_count)).astype(np.float32)
    spread = seeds
    for _ in range(_ITERATIONS):
        spread = _ALPHA * (graph @ spread) + seeds
    is_clear = spread.max(axis=1) > _MIN_SHARE * spread.sum(axis=1)
    return np.where((themes < 0) & is_clear, spread.argmax(axis=1), themes)
