"""Flat arrays with offsets: row i of a ragged table is values[offsets[i]:offsets[i + 1]]."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Bools = NDArray[np.bool_]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
I64 = NDArray[np.int64]
Objects = NDArray[np.object_]
F16 = NDArray[np.float16]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]

Key = TypeVar("Key", bound=Hashable)

CACHE_LINE = 16  # in 32-bit items


def aligned_floats(count: int) -> F32:
    """Zeros that begin on a cache line, so that no SIMD load or store straddles two."""
    buffer = np.zeros(count + CACHE_LINE, np.float32)
    start = -buffer.__array_interface__["data"][0] // buffer.itemsize % CACHE_LINE
    return buffer[start : start + count]


def offsets_of(lengths: NDArray[Any] | Sequence[int]) -> I64:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate_offsets(parts: Sequence[I64]) -> I64:
    return offsets_of(np.concatenate([np.diff(part) for part in parts]))


def group_rows(codes: NDArray[Any]) -> list[I64]:
    """For each code from 0 to the largest, the rows that have it, in ascending order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def rows_of(offsets: I64) -> I64:
    """The row that each value is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_rows(values: NDArray[Any], offsets: I64, rows: I64) -> NDArray[Any]:
    """The values of these rows, end to end."""
    bounds = zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True)
    return np.concatenate([values[:0], *(values[start:stop] for start, stop in bounds)])


def is_ragged(offsets: I64, rows: int, values: int) -> bool:
    """Whether these offsets cut so many values into so many rows."""
    ends_fit = offsets.shape == (rows + 1,) and offsets[0] == 0 and offsets[-1] == values
    return bool(ends_fit and (offsets[1:] >= offsets[:-1]).all())


def all_below(codes: NDArray[np.unsignedinteger[Any]], limit: int) -> bool:
    return codes.ndim == 1 and (codes.size == 0 or int(codes.max()) < limit)


def batches(items: Iterable[Any], size: int) -> Iterable[list[Any]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


class Growing:
    """An array to append to. Its spare buffer is never written, and so takes no memory."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer, self._size = np.empty(0, dtype), 0

    def extend(self, values: NDArray[Any]) -> None:
        size = self._size + len(values)
        if size > len(self._buffer):
            buffer = np.empty(2 * size, self._buffer.dtype)
            buffer[: self._size], self._buffer = self._buffer[: self._size], buffer
        self._buffer[self._size : size], self._size = values, size

    def array(self) -> NDArray[Any]:
        """The values, once all are there."""
        self._buffer.resize(self._size, refcheck=False)
        return self._buffer


class Numbering(dict[Key, int], Generic[Key]):
    """Numbers keys from 0, in the order that they are first looked up."""

    def __missing__(self, key: Key) -> int:
        self[key] = number = len(self)
        return number

    def of(self, keys: Sequence[Key]) -> U32:
        return np.fromiter(map(self.__getitem__, keys), np.uint32, len(keys))

    def renumber(self, codes: U32, keys: Sequence[Key]) -> U32:
        """Turn positions in `keys` into this numbering."""
        was_empty = not self
        numbers = self.of(keys)
        return codes if was_empty else numbers.take(codes)
