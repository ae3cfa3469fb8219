"""The building blocks of the schema: how one Python value becomes datasets, and back.

The schema fixes every type. Unlike unpickling, reading a file cannot run code from it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from qindex.store.datasets import Dataset, Datasets

Value = TypeVar("Value")


class Codec(ABC, Generic[Value]):
    name: str

    @abstractmethod
    def encode(self, value: Value, prefix: str = "") -> dict[str, Dataset]: ...

    @abstractmethod
    def decode(self, datasets: Datasets, prefix: str = "") -> Value:
        """Raises ValueError if a dataset is missing, damaged or of the wrong type."""

    def paths(self, prefix: str = "") -> Iterator[str]:
        """The name of every dataset that this can write."""
        yield prefix + self.name

    def _dataset(self, datasets: Datasets, prefix: str, dtype: DTypeLike, ndim: int) -> Dataset:
        path = prefix + self.name
        if path not in datasets:
            raise ValueError(f"/{path} is missing")
        if (datasets[path].unverified.dtype, datasets[path].unverified.ndim) != (dtype, ndim):
            raise ValueError(f"/{path} holds the wrong type")
        return datasets[path]


@dataclass(frozen=True)
class Array(Codec[NDArray[Any]]):
    """An array.

    Attributes:
        stored_as: a narrower type for the file. The array is then copied when it is read.
        lazy: `decode` does not verify it. Whoever reads a part of it must verify that part.
    """

    name: str
    dtype: DTypeLike
    ndim: int = 1
    stored_as: DTypeLike | None = None
    lazy: bool = False

    def encode(self, value: NDArray[Any], prefix: str = "") -> dict[str, Dataset]:
        return {prefix + self.name: Dataset(np.asarray(value, self.stored_as or self.dtype))}

    def decode(self, datasets: Datasets, prefix: str = "") -> NDArray[Any]:
        dataset = self._dataset(datasets, prefix, self.stored_as or self.dtype, self.ndim)
        return np.asarray(dataset.unverified if self.lazy else dataset.verified(), self.dtype)


@dataclass(frozen=True)
class Unsigned(Codec[NDArray[Any]]):
    """A vector of 8-, 16- or 32-bit unsigned integers, which keeps the width that it was given."""

    name: str

    def encode(self, value: NDArray[Any], prefix: str = "") -> dict[str, Dataset]:
        return {prefix + self.name: Dataset(value)}

    def decode(self, datasets: Datasets, prefix: str = "") -> NDArray[Any]:
        path = prefix + self.name
        dtype = datasets[path].unverified.dtype if path in datasets else np.uint32
        is_narrow = dtype in (np.uint8, np.uint16)
        return Array(self.name, dtype if is_narrow else np.uint32).decode(datasets, prefix)


@dataclass(frozen=True)
class Json(Codec[Any]):
    """A value of this type, as UTF-8 JSON in an array of bytes."""

    name: str
    type: Any

    def encode(self, value: Any, prefix: str = "") -> dict[str, Dataset]:
        return {prefix + self.name: Dataset(np.frombuffer(msgspec.json.encode(value), np.uint8))}

    def decode(self, datasets: Datasets, prefix: str = "") -> Any:
        text = self._dataset(datasets, prefix, np.uint8, 1).verified()
        try:
            return msgspec.json.decode(text.data, type=self.type)
        except msgspec.DecodeError as error:
            raise ValueError(f"/{prefix}{self.name}: {error}") from None


class Group(Codec[Value]):
    """An object, with a codec for each attribute. Its `is_valid` method is called, if any."""

    def __init__(self, name: str, make: Callable[..., Value], /, **attributes: Codec[Any]) -> None:
        self.name, self._make, self._attributes = name, make, attributes

    def encode(self, value: Value, prefix: str = "") -> dict[str, Dataset]:
        datasets: dict[str, Dataset] = {}
        for attribute, codec in self._attributes.items():
            datasets |= codec.encode(getattr(value, attribute), f"{prefix}{self.name}/")
        return datasets

    def decode(self, datasets: Datasets, prefix: str = "") -> Value:
        path = f"{prefix}{self.name}/"
        parts = {name: codec.decode(datasets, path) for name, codec in self._attributes.items()}
        value = self._make(**parts)
        if hasattr(value, "is_valid") and not value.is_valid():
            raise ValueError(f"the parts of /{path} do not fit together")
        return value

    def paths(self, prefix: str = "") -> Iterator[str]:
        for codec in self._attributes.values():
            yield from codec.paths(f"{prefix}{self.name}/")


class Optional(Codec[Value | None]):
    """A value that may be None, in which case no dataset is written."""

    def __init__(self, codec: Codec[Value]) -> None:
        self.name, self._codec = codec.name, codec

    def encode(self, value: Value | None, prefix: str = "") -> dict[str, Dataset]:
        return {} if value is None else self._codec.encode(value, prefix)

    def decode(self, datasets: Datasets, prefix: str = "") -> Value | None:
        is_there = any(path in datasets for path in self.paths(prefix))
        return self._codec.decode(datasets, prefix) if is_there else None

    def paths(self, prefix: str = "") -> Iterator[str]:
        return self._codec.paths(prefix)
