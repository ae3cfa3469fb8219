"""Every use of numba's private API: the kernel cache, and three LLVM intrinsics.

pyproject.toml caps numba at the version that CI tests, because these can change in any release.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from xxhash import xxh3_64_hexdigest

# Kernels allocate nothing, so they need no reference counts. Those are atomic operations, and
# threads that share an index would contend for them.
NO_REFERENCE_COUNTS = {"_nrt": False}

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from qindex\.([\w.]+) import", re.MULTILINE)


def enable_cache(compiled: Any) -> None:
    """Keep a compiled function on disk, if there is a writable place for it."""
    with suppress(RuntimeError):
        compiled._cache = _Cache(compiled.py_func)


def without_dispatch(compiled: Any) -> Callable[..., Any]:
    """Call a kernel without checking its arguments' types, after the first time.

    The check takes longer than a small search when the arguments hold dozens of arrays. The types
    must never vary. With bounds checks on, as in the tests, that is verified.
    """
    entry_point = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is not None:
            return entry_point(*arguments)
        result = compiled(*arguments)
        (overload,) = compiled.overloads.values()
        if not numba.config.BOUNDSCHECK:
            entry_point = overload.entry_point
        return result

    return call


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache, keyed on every source file that a kernel can depend on.

    numba itself looks only at the kernel's own file. It would miss a change to an inlined function
    or a constant in another file, and go on running the old code after an upgrade.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _sources_digest(Path(function.__code__.co_filename))
        self._cache_file._source_stamp = sources, numba.config.BOUNDSCHECK

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The public method first imports the compiler, which is a third of a command's start-up.
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk must not fail a query
            super().save_overload(signature, compiled)


@cache
def _sources_digest(module: Path) -> str:
    """A hash of a module's source and, recursively, of the qindex modules that it imports."""
    source = module.read_bytes()
    names = (name.decode().replace(".", "/") for name in _IMPORT.findall(source))
    imported = (path for name in names if (path := _PACKAGE / f"{name}.py").is_file())
    return xxh3_64_hexdigest(source + "".join(map(_sources_digest, imported)).encode())


def _prefetch(_context: Any, array: Any, position: Any) -> Any:
    """prefetch(array, position): start loading an item into the cache. Any position is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # read, keep, data
        shape = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, *flags])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate


def _eight_bytes(_context: Any, array: Any, position: Any) -> Any:
    """eight_bytes(array, position): the bytes from there as a little-endian number, unchecked."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(array, numba.int64), generate


def _add_eight(_context: Any, target: Any, _at: Any, _factor: Any, source: Any, _from: Any) -> Any:
    """add_eight(a, i, factor, b, j): a[i:i + 8] += factor * b[j:j + 8] in float32, unchecked.

    LLVM vectorises a plain loop only from about 32 items up.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), 8)
        to, of = (
            builder.bitcast(_address(context, builder, array, place), vector.as_pointer())
            for array, place in ((target, arguments[:2]), (source, arguments[3:]))
        )
        factor = builder.insert_element(vector(None), arguments[2], cgutils.int32_t(0))
        factors = builder.shuffle_vector(factor, factor, ir.VectorType(cgutils.int32_t, 8)(None))
        product = builder.fmul(factors, builder.load(of, align=4))
        builder.store(builder.fadd(builder.load(to, align=4), product), to, align=4)
        return context.get_dummy_value()

    return numba.void(target, numba.int64, numba.float32, source, numba.int64), generate


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)


prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
eight_bytes: Callable[[Any, int], np.uint64] = intrinsic(_eight_bytes)
add_eight: Callable[[Any, int, np.float32, Any, int], None] = intrinsic(_add_eight)
