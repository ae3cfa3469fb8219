"""Dataclasses ↔ named arrays, led by their type annotations.

A field that is a dataclass becomes a group, an array stays one, None is left out, and anything
else is JSON in an array of bytes. Nothing in a file chooses a type, so reading one runs no code.
"""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record")
Arrays = Mapping[str, NDArray[Any]]

_DTYPES = {
    NDArray[dtype]: dtype  # type: ignore[valid-type]
    for dtype in (np.bool_, np.uint8, np.uint32, np.uint64, np.int64, np.float32, np.float64)
}


def flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for field in fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        if is_dataclass(value):
            yield from flatten(value, f"{name}/")
        elif isinstance(value, np.ndarray):
            yield name, np.ascontiguousarray(value)
        elif value is not None:
            yield name, np.frombuffer(msgspec.json.encode(value), np.uint8)


def assemble(kind: type[Record], arrays: Arrays, prefix: str = "") -> Record:
    """The inverse of `flatten`. Raises ValueError unless every part is there and sound.

    A field with a default may be missing, so a later release can add one and read older files.
    """
    hints, values = get_type_hints(kind), {}
    for field in fields(kind):  # type: ignore[arg-type]
        name, (hint, optional) = prefix + field.name, _without_none(hints[field.name])
        if name in arrays or any(path.startswith(f"{name}/") for path in arrays):
            values[field.name] = _value(hint, arrays, name)
        elif optional:
            values[field.name] = None
        elif field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"/{name} is missing")
    record = kind(**values)
    # Kernels check no bounds, so whatever they index by is checked here.
    if hasattr(record, "is_valid") and not record.is_valid():
        raise ValueError(f"the parts of /{prefix} do not fit together")
    return record


def _without_none(hint: Any) -> tuple[Any, bool]:
    """X and True for `X | None`; any other hint as it is, and False."""
    kinds = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return reduce(or_, (kind for kind in kinds if kind is not NoneType)), NoneType in kinds


def _value(hint: Any, arrays: Arrays, name: str) -> Any:
    if isinstance(hint, type) and is_dataclass(hint):
        return assemble(hint, arrays, f"{name}/")
    array = arrays[name]
    if array.dtype != _DTYPES.get(hint, np.uint8):
        raise ValueError(f"/{name} holds the wrong type")
    if hint in _DTYPES:
        return array
    try:
        return msgspec.json.decode(array.data, type=hint)
    except msgspec.DecodeError as error:
        raise ValueError(f"/{name}: {error}") from None
