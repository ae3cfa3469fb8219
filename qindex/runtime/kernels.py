"""Decorators that compile functions with numba.

Kernels are serial and release the GIL; `threads.py` spreads them over cores. They cannot allocate,
so callers pass in every array. Inner loops index with unsigned numbers, which avoids numba's test
for a negative index.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from qindex.runtime.arrays import F32
from qindex.runtime.numba_internals import (
    NO_REFERENCE_COUNTS,
    add_eight,
    eight_bytes,
    enable_cache,
    prefetch,
    without_dispatch,
)

__all__ = [
    "add_eight",
    "add_multiple",
    "eight_bytes",
    "fixed_types_kernel",
    "inline",
    "kernel",
    "prefetch",
    "simd_inline",
]

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **NO_REFERENCE_COUNTS}
_INLINED = {"forceinline": True, "no_cpython_wrapper": True}
_ANY_ORDER = {"reassoc", "contract", "nsz", "nnan", "ninf"}


def kernel(function: Function) -> Function:
    """Compile a function for Python to call, and cache it on disk."""
    compiled = numba.njit(function, fastmath=False, **_OPTIONS)
    enable_cache(compiled)
    return cast(Function, compiled)


def fixed_types_kernel(function: Function) -> Function:
    """Like `kernel`, but quicker to call. Its arguments must have the same types every time."""
    return cast(Function, without_dispatch(kernel(function)))


def inline(function: Function) -> Function:
    """Compile a function that only kernels can call."""
    return cast(Function, numba.njit(function, fastmath=False, **_OPTIONS, **_INLINED))


def simd_inline(function: Function) -> Function:
    """Like `inline`, but sums may be reordered for SIMD. Not for scores that must be exact."""
    return cast(Function, numba.njit(function, fastmath=_ANY_ORDER, **_OPTIONS, **_INLINED))


@inline
def add_multiple(total: F32, factor: np.float32, vector: F32) -> None:
    for at in range(len(total)):
        total[at] += factor * vector[at]
