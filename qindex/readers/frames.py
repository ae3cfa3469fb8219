"""Recognise a data frame without importing any data frame library."""

from typing import Protocol, TypeGuard


class Frame(Protocol):
    """A pandas or polars frame, an Arrow table, or anything else that exports an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def is_frame(value: object) -> TypeGuard[Frame]:
    """Whether `qindex.read` takes the value as a table."""
    return hasattr(value, "__arrow_c_stream__")
