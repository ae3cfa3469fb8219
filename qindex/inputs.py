"""The forms in which the Python API takes calls."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from qindex.calls import TYPED, Call, Turn
from qindex.errors import InputError


class Frame(Protocol):
    """A pandas or polars data frame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


# To query with: texts and calls, one of them alone, or a table that `qindex.read` understands.
Calls = Iterable[str | Call] | str | Call | Frame
# To store: the same without plain texts, which have no id.
NewCalls = Iterable[Call] | Call | Frame


def as_new_calls(calls: NewCalls) -> Iterable[Call]:
    """A reading of files is passed on as it is, so that a cluster can divide it."""
    given: Any = calls
    # A single column exports an Arrow stream too, but it is a list of texts.
    if hasattr(given, "__arrow_c_stream__") and any(
        hasattr(given, n) for n in ("columns", "schema")
    ):
        from qindex.readers import read

        return read(given)
    return [given] if isinstance(calls, str | Call) else given


def as_calls(calls: Calls) -> Iterator[Call]:
    """Each text becomes a call, with the ids text-1, text-2 and so on."""
    given: Any = calls
    for number, item in enumerate(as_new_calls(given), 1):
        if isinstance(item, Call):
            yield item
        elif isinstance(item, str):
            yield Call(f"text-{number}", None, [Turn("", item)], place=TYPED)
        else:
            raise InputError(f"item {number} is a {type(item).__name__}; give text or a Call")


def as_ids(ids: Iterable[str] | str) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)
