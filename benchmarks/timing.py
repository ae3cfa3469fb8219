"""How everything is timed, qindex and peers alike."""

from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

SYSTEM = "weighted"  # the default system's search, without its linear model
K = 10
SEARCH_QUERIES = 1_000
MOST_RUNS = 4
ENOUGH_SECONDS = 1.5
LONG_RUN_SECONDS = 5.0

Result = TypeVar("Result")


def timed(action: Callable[[], Result]) -> tuple[float, Result]:
    """The seconds that one run takes, and its result."""
    start = perf_counter()
    result = action()
    return perf_counter() - start, result


def fastest(action: Callable[[], Result]) -> tuple[float, Result]:
    """The best of a few runs, of which the first is the warm-up. A long run stands alone."""
    seconds, result = timed(action)
    runs = [seconds]
    while seconds < LONG_RUN_SECONDS and len(runs) < MOST_RUNS and sum(runs[1:]) < ENOUGH_SECONDS:
        runs.append(timed(action)[0])
    return min(runs), result


def spread(total: int, most: int) -> NDArray[np.int64]:
    """At most so many of `total` rows, evenly spaced because a pooled file is sorted by corpus."""
    count = min(total, most)
    return np.arange(count) * total // count
