"""Compare stored values with the value in a condition, for equality and for order."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from qindex.runtime.arrays import F64, I64, Bools

Magnitude = float | date  # a datetime is a date too

# Numbers as programs export them: 77, 77.0, 77,0, 1,077 and 1.077E+3. A leading zero, as in 077,
# makes a code and not a number.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-][0-9]{1,2})?")
_ZERO_FRACTION = re.compile(r",00?$")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}([, ][0-9]{3})+(\.[0-9]+)?")
_SPREADSHEET_TEXT = re.compile(r"""'([0-9]+)|="([0-9]+)\"""")


class _Magnitudes(NamedTuple):
    """Each item as a number, a day ordinal and a timestamp. NaN where it is not of that kind."""

    numbers: F64
    days: F64
    seconds: F64


class ValueIndex:
    """Tests all the distinct values of a column at once. A list passes if any of its items does."""

    def __init__(self, values: Sequence[Any]) -> None:
        items = [(code, item) for code, value in enumerate(values) for item in _items(value)]
        self._codes: I64 = np.array([code for code, _ in items], np.int64)
        self._items, self._count = [item for _, item in items], len(values)
        self.is_null: Bools = np.array([value is None for value in values], np.bool_)

    def equal_to(self, wanted: Iterable[Any]) -> Bools:
        keys = (key for value in wanted if value is not None for key in _wanted_keys(value))
        return self._flags([code for key in keys for code in self._codes_by_key.get(key, ())])

    def within(self, bounds: Sequence[tuple[Callable[[Any, Any], Any], Magnitude]]) -> Bools:
        numbers, days, seconds = self._magnitudes
        passes = np.ones(len(self._items), np.bool_)
        for holds, bound in bounds:
            if isinstance(bound, datetime):
                by_day = holds(days, bound.toordinal())
                passes &= np.where(np.isnan(seconds), by_day, holds(seconds, bound.timestamp()))
            elif isinstance(bound, date):
                passes &= holds(days, bound.toordinal())
            else:
                passes &= holds(numbers, bound)
        return self._flags(self._codes[passes])

    def incomparable_with(self, bound: Magnitude) -> Bools:
        numbers, days, _ = self._magnitudes
        return self._flags(self._codes[np.isnan(days if isinstance(bound, date) else numbers)])

    def _flags(self, codes: I64 | list[int]) -> Bools:
        flags = np.zeros(self._count, np.bool_)
        flags[codes] = True
        return flags

    @cached_property
    def _codes_by_key(self) -> dict[Hashable, list[int]]:
        codes: dict[Hashable, list[int]] = defaultdict(list)
        for code, item in zip(self._codes.tolist(), self._items, strict=True):
            key = ("bool", str(item).lower()) if isinstance(item, bool) else _key(item)
            codes[key].append(code)
            if _is_fraction(key):
                codes[key, _decimal_places(item, key)].append(code)
            if isinstance(key, datetime):
                codes[key.date()].append(code)  # a date matches every time on that day
        return codes

    @cached_property
    def _magnitudes(self) -> _Magnitudes:
        table = np.full((3, len(self._items)), np.nan)
        for at, item in enumerate(self._items):
            key = _key(item)
            value = float(key) if isinstance(key, Decimal) else magnitude(str(item).strip())
            if isinstance(value, date):
                table[1, at] = value.toordinal()
                table[2, at] = value.timestamp() if isinstance(value, datetime) else np.nan
            elif value is not None:
                table[0, at] = value
        return _Magnitudes(*table)


def magnitude(text: str) -> Magnitude | None:
    """Parse a number, date or datetime, or return None. A datetime with no zone is in UTC."""
    with suppress(ValueError):
        return number if math.isfinite(number := float(text)) else None
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _items(item)
    elif value is not None and value != "" and not isinstance(value, dict):
        yield value


def _wanted_keys(value: Any) -> tuple[Hashable, ...]:
    key = _key(value)
    if _is_fraction(key) and isinstance(value, str):
        # As text, 1.1 and 1.10 can be two codes. Each still equals the stored number 1.1.
        return (key, _decimal_places(value, key)), (key, None)
    return key, ("bool", str(value).lower())


def _is_fraction(key: Hashable) -> TypeGuard[Decimal]:
    return isinstance(key, Decimal) and key != key.to_integral_value()


def _decimal_places(value: Any, key: Decimal) -> int | None:
    """How many decimals a text was written with, or None for a value that is not text."""
    return -int(key.as_tuple().exponent) if isinstance(value, str) else None


def _key(value: Any) -> Hashable:
    """A normalised key, so that different spellings of a value (77, 77.0) compare equal."""
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if marked := _SPREADSHEET_TEXT.fullmatch(text):
        text = marked[1] or marked[2]
    digits = re.sub("[, ]", "", text) if _GROUPED.fullmatch(text) else _ZERO_FRACTION.sub("", text)
    if _NUMBER.fullmatch(digits):
        return Decimal(digits)
    moment = magnitude(text) if text[:4].isdigit() and text[4:5] == "-" else None
    return moment if isinstance(moment, date) else text
