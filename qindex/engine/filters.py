"""Choose stored calls by their theme or metadata."""

import csv
import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from qindex.corpus import Corpus
from qindex.errors import InputError, UsageError
from qindex.runtime.arrays import I64, Bools

# "line=4", several such conditions, or {"line": 4, "theme": ["fares", "cards"]}.
Where = str | Sequence[str] | Mapping[str, Any]
Test = Callable[[Any], bool]

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.DOTALL)
_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def matching(corpus: Corpus, where: Where) -> Bools:
    """Which calls meet every condition. One with no value in a column meets only `!=`.

    A condition sees only the calls that met those before it, so one can shield the next from
    values that cannot be compared.
    """
    matches = np.ones(len(corpus), np.bool_)
    for values, test, wanted in _conditions(corpus, where):
        test = lru_cache(maxsize=None, typed=True)(test)
        left = compress(values, matches.tolist())
        matches[np.flatnonzero(matches)] = [_passes(test, value) == wanted for value in left]
    return matches


def check_spared(where: Where | None, is_met: Callable[[Where], bool]) -> None:
    """Refuse to erase by a `!=` with a value that no call has: a slip would spare nothing."""
    for condition in [where] if isinstance(where, str) else where or ():
        parts = _CONDITION.fullmatch(condition)
        if not parts or parts[2] != "!=" or is_met({parts[1]: parts[3]}):
            continue
        for value in _members(parts[3]):
            if not is_met(f"{parts[1]}={value}" if ".." in value else {parts[1]: value}):
                raise InputError(
                    f"no stored call has {parts[1]}={value}, so {condition} would not spare any "
                    "such; correct the value or leave it out. Nothing was erased"
                )


def deciding_rows(corpus: Corpus, where: Where) -> I64:
    """A few calls that stand for all, in whatever the reading of these conditions depends on.

    That is which columns there are, and whether a condition's text is a stored value.
    """
    columns = {column: row for row, metadata in enumerate(corpus.metadata) for column in metadata}
    rows = set(columns.values())
    for condition in [where] if isinstance(where, str) else where:
        if parts := _CONDITION.fullmatch(condition):
            with suppress(UsageError, ValueError):  # these calls lack the column, or the value
                rows.add(_column(corpus, parts[1]).index(parts[3]))
    return np.array(sorted(rows), np.int64)


def _passes(test: Test, value: Any) -> bool:
    """A list passes if any of its items does."""
    if isinstance(value, list):
        return any(_passes(test, item) for item in value)
    return not isinstance(value, dict) and test(value)


def _column(corpus: Corpus, column: str) -> Sequence[Any]:
    if any(column in metadata for metadata in corpus.metadata):
        return [metadata.get(column) for metadata in corpus.metadata]
    own: dict[str, Sequence[Any]] = {
        "theme": corpus.labels,
        "label": corpus.labels,
        "id": corpus.ids,
        "group": corpus.groups,
    }
    if column not in own:
        known = ", ".join(sorted(set(own).union(*corpus.metadata)))
        raise UsageError(f"no stored call has the column {column!r}; there are: {known}")
    return own[column]


def _conditions(corpus: Corpus, where: Where) -> Iterator[tuple[Sequence[Any], Test, bool]]:
    """For each condition, its column's values, their test, and the outcome that is wanted."""
    if isinstance(where, Mapping):
        for column, wanted in where.items():
            several = isinstance(wanted, Collection) and not isinstance(wanted, str)
            yield _column(corpus, column), _one_of(wanted if several else [wanted]), True
        return
    for condition in [where] if isinstance(where, str) else where:
        parts = _CONDITION.fullmatch(condition)
        if not parts or not parts[3]:
            raise UsageError(f"{condition!r} is not a condition such as line=4 or date>=2026-03-01")
        column, sign, text = parts.groups()
        values = _column(corpus, column)
        if sign in _ORDERS:
            yield values, _ordered(column, _ORDERS[sign], text), True
        else:
            yield values, _equal(column, text, values), sign != "!="


def _equal(column: str, text: str, stored: Sequence[Any]) -> Test:
    """The test for one value, a range or a set."""
    # "Smith, John" is one value if a call has it: erasing him must spare "Smith" and "John".
    if text in stored:
        return _one_of([text])
    low, dots, high = map(str.strip, text.partition(".."))
    if dots and (_magnitude(low), _magnitude(high)) != (None, None):
        from_low, to_high = _ordered(column, operator.ge, low), _ordered(column, operator.le, high)
        return lambda value: from_low(value) and to_high(value)
    return _one_of(_members(text))


def _members(text: str) -> list[str]:
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row]


def _one_of(wanted: Collection[Any]) -> Test:
    texts = {str(value) for value in wanted if value is not None}
    magnitudes = {_magnitude(text) for text in texts} - {None}
    has_dates = any(isinstance(magnitude, date) for magnitude in magnitudes)

    def test(value: Any) -> bool:
        if isinstance(value, bool):
            return str(value).lower() in map(str.lower, texts)
        if isinstance(value, int | float):
            return value in magnitudes
        if value is None:
            return None in wanted
        # Text is compared as text, so "007" is not 7; but a day takes in its times.
        if has_dates and isinstance(moment := _magnitude(value), datetime):
            return moment in magnitudes or moment.date() in magnitudes
        return value in texts

    return test


def _ordered(column: str, holds: Callable[[Any, Any], bool], text: str) -> Test:
    bound = _magnitude(text)
    if bound is None:
        raise UsageError(f"{column}: {text!r} is neither a number nor a date such as 2026-03-01")

    def test(value: Any) -> bool:
        if value is None or value == "":
            return False
        stored = _magnitude(str(value))
        if stored is None or isinstance(stored, date) != isinstance(bound, date):
            raise UsageError(f"{column}: the stored {value!r} cannot be compared with {text}")
        if isinstance(stored, date) and isinstance(bound, date) and type(stored) is not type(bound):
            return holds(stored.toordinal(), bound.toordinal())
        return holds(stored, bound)

    return test


def _magnitude(text: str) -> float | date | None:
    """The number, day or moment (UTC unless it says) that a text spells."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return number if math.isfinite(number := float(text)) else None
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None
