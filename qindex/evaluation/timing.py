"""Time a function."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


def timed(work: Callable[..., Outcome], *arguments: Any, **options: Any) -> tuple[Outcome, float]:
    """What `work` returns, and the seconds that it took."""
    start = time.perf_counter()
    outcome = work(*arguments, **options)
    return outcome, time.perf_counter() - start
