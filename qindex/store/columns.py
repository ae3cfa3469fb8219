"""Labels, groups and metadata, as dictionary-encoded columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from qindex.runtime.arrays import I64, Numbering, Objects

I32 = NDArray[np.int32]
MISSING = -1


@dataclass(frozen=True, eq=False)
class Column:
    """Row i has values[codes[i]], or no value if its code is MISSING."""

    values: list[Any]
    codes: I32

    @classmethod
    def encode(cls, items: Sequence[Any], absent: object = None) -> "Column":
        """Encode JSON values. An item that is the `absent` object gets the code MISSING."""
        # JSON text makes any value hashable, and keeps 1, 1.0 and true apart.
        numbers, encode = Numbering[bytes](), msgspec.json.Encoder().encode
        codes = [MISSING if item is absent else numbers[encode(item)] for item in items]
        return cls(msgspec.json.decode(b"[%b]" % b",".join(numbers)), np.array(codes, np.int32))

    def take(self, rows: I64 | slice) -> list[Any]:
        """The values of these rows, with None for a missing one."""
        taken: list[Any] = self._values_then_none[self.codes[rows]].tolist()
        return taken

    def map(self, per_value: NDArray[Any], missing: object) -> NDArray[Any]:
        """For each row, the item of `per_value` that belongs to its value."""
        return np.append(per_value, np.array(missing, per_value.dtype))[self.codes]

    def is_valid(self) -> bool:
        return _are_codes(self.codes, len(self.values))

    @cached_property
    def _values_then_none(self) -> Objects:
        return np.fromiter([*self.values, None], object, len(self.values) + 1)


@dataclass(frozen=True, eq=False)
class Metadata:
    """A column for each name. `codes` has shape (names, calls)."""

    names: list[str]
    values: list[list[Any]]
    codes: I32

    @classmethod
    def encode(cls, records: Sequence[Mapping[str, Any]]) -> "Metadata":
        names, absent = list(dict.fromkeys(name for each in records for name in each)), object()
        columns = [
            Column.encode([each.get(name, absent) for each in records], absent) for name in names
        ]
        codes = np.array([column.codes for column in columns], np.int32)
        values = [column.values for column in columns]
        return cls(names, values, codes.reshape(len(names), len(records)))

    @cached_property
    def columns(self) -> dict[str, Column]:
        return dict(zip(self.names, map(Column, self.values, self.codes), strict=True))

    def take(self, rows: I64) -> list[dict[str, Any]]:
        """A deep copy of each row's metadata."""
        records: list[dict[str, Any]] = [{} for _ in range(len(rows))]
        for name, values, codes in zip(self.names, self.values, self.codes, strict=True):
            for record, code in zip(records, codes[rows].tolist(), strict=True):
                if code != MISSING:
                    record[name] = values[code]
        return msgspec.json.decode(msgspec.json.encode(records)) if self.names else records

    def is_valid(self) -> bool:
        return len(self.names) == len(self.values) == len(self.codes) and all(
            map(_are_codes, self.codes, map(len, self.values))
        )


def _are_codes(codes: I32, values: int) -> bool:
    return bool(codes.min(initial=0) >= MISSING and codes.max(initial=MISSING) < values)
