"""Parse conditions such as line=4, and find the calls that meet them.

How a condition is read can depend on the whole index: on which columns exist, and on whether its
text is a stored value. So there are four steps: `parse` the conditions, get the `column_facts`
of each shard, `resolve` the conditions into tests, and find the `matching` rows of each shard.
"""

import csv
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from qindex.errors import InputError, UsageError
from qindex.filters.values import Magnitude, ValueIndex, magnitude
from qindex.labels import column_key
from qindex.runtime.arrays import Bools
from qindex.store.columns import Column
from qindex.store.shard import Shard

# "line=4", several such conditions, or {"line": 4, "theme": ["fares", "cards"]}.
Where = str | Sequence[str] | Mapping[str, Any]

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.DOTALL)
_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_OWN_COLUMNS = ("group", "id", "label", "theme")
_MISSING = ("None", "nan", "NaN", "NaT", "<NA>")  # how Python, NumPy and pandas print a gap

_value_indexes = WeakKeyDictionary[Column, ValueIndex]()


class Condition(NamedTuple):
    """A parsed condition. It has either a `text` to interpret, or literal `values`."""

    column: str
    sign: str
    text: str = ""
    values: tuple[Any, ...] | None = None


class ColumnFacts(NamedTuple):
    """A shard's metadata columns, and for each condition whether its text is a stored value."""

    columns: list[str]
    is_stored: list[bool]


class Test(NamedTuple):
    """A resolved condition: a range test if it has `bounds`, or else membership in `values`."""

    column: str
    is_metadata: bool
    negated: bool
    values: tuple[Any, ...] = ()
    bounds: tuple[tuple[str, Magnitude], ...] = ()


def parse(where: Where) -> list[Condition]:
    if isinstance(where, Mapping):
        return [Condition(column, "=", values=_literals(given)) for column, given in where.items()]
    conditions = []
    for text in [where] if isinstance(where, str) else where:
        parts = _CONDITION.fullmatch(text)
        if not parts or not parts[3]:
            raise UsageError(f"{text!r} is not a condition such as line=4 or date>=2026-03-01")
        conditions.append(Condition(parts[1], parts[2], parts[3]))
    return conditions


def column_facts(shard: Shard, conditions: Sequence[Condition]) -> ColumnFacts:
    def is_stored(column: str, text: str) -> bool:
        if "," not in text and ".." not in text and '"' not in text:
            return False  # with no list, range or quotes, the text is unambiguous
        test = Test(column, bool(_metadata_columns(shard, column)), False, (text,))
        is_known = test.is_metadata or column_key(column) in _OWN_COLUMNS
        return is_known and bool(matching(shard, [test]).any())

    return ColumnFacts(
        shard.metadata.names, [is_stored(each.column, each.text) for each in conditions]
    )


def resolve(conditions: Sequence[Condition], facts: Sequence[ColumnFacts]) -> list[Test]:
    names = {name for each in facts for name in each.columns}
    keys, tests = set(map(column_key, names)), []
    for at, (column, sign, text, values) in enumerate(conditions):
        test = Test(column, column_key(column) in keys, negated=sign == "!=")
        if not test.is_metadata and column_key(column) not in _OWN_COLUMNS:
            known = ", ".join(sorted(names.union(_OWN_COLUMNS)))
            raise UsageError(f"no stored call has the column {column!r}; there are: {known}")
        low, dots, high = map(str.strip, text.partition(".."))
        if values is not None:
            test = test._replace(values=values)
        elif sign in _ORDERS:
            test = test._replace(bounds=(_bound(column, sign, text),))
        elif any(each.is_stored[at] for each in facts):
            # If "Smith, John" is a stored value, match it whole and not as a list of two.
            test = test._replace(values=(text,))
        elif dots and (magnitude(low), magnitude(high)) != (None, None):
            test = test._replace(bounds=(_bound(column, ">=", low), _bound(column, "<=", high)))
        else:
            test = test._replace(values=tuple(_members(text)))
        tests.append(test)
    return tests


def matching(shard: Shard, tests: Sequence[Test]) -> Bools:
    """Which live rows pass every test. A row without a value passes only a negated test.

    A test sees only the rows that passed those before it, so an earlier condition can leave out
    values that a later one could not compare.
    """
    matches = np.ones(shard.size, np.bool_) if shard.live is None else shard.live.copy()
    for test in tests:
        matches &= _met(shard, test, matches) != test.negated
    return matches


def check_no_missing_values(where: Where) -> None:
    """Refuse to erase by a value that is None, blank or NaN.

    It usually comes from a failed lookup, and it can match every call that lacks the column.
    """
    for column, _, text, values in parse(where):
        for value in _members(text) if values is None else values:
            is_missing = not value.strip() if isinstance(value, str) else str(value) in _MISSING
            if is_missing:
                raise UsageError(
                    f"{column}: cannot erase by the missing value {value!r}; "
                    "give a value, or the calls' ids. Nothing was erased"
                )


def check_exceptions_exist(where: Where, is_met: Callable[[Where], bool]) -> None:
    """Refuse to erase by `!=` with a value that no call has.

    Such a condition matches every call, so a typing error would erase those meant to be kept.
    """
    for column, sign, text, _ in parse(where):
        if sign != "!=" or is_met({column: text}):
            continue
        for value in _members(text):
            if not is_met(f"{column}={value}" if ".." in value else {column: value}):
                raise InputError(
                    f"no stored call has {column}={value}, so {column}!={text} would not spare any "
                    "such; correct the value or leave it out. Nothing was erased"
                )


def _met(shard: Shard, test: Test, candidates: Bools) -> Bools:
    met = np.zeros(shard.size, np.bool_)
    if not test.is_metadata and column_key(test.column) == "id" and not test.bounds:
        # Ids are matched exactly: 7 and 7.0 may well be two calls.
        met[list(shard.find(map(str, test.values)).values())] = True
        return met
    has_no_value = np.ones(shard.size, np.bool_)
    for column in _columns(shard, test):
        if column not in _value_indexes:
            _value_indexes[column] = ValueIndex(column.values)
        index = _value_indexes[column]
        passes = index.equal_to(test.values)
        if test.bounds:
            passes = index.within([(_ORDERS[sign], bound) for sign, bound in test.bounds])
            _check_comparable(column, index, test, candidates)
        met |= column.map(passes, missing=False)
        if None in test.values:
            has_no_value &= column.map(index.is_null, missing=True)
    return met | has_no_value if None in test.values else met


def _check_comparable(column: Column, index: ValueIndex, test: Test, candidates: Bools) -> None:
    for _, bound in test.bounds:
        incomparable = index.incomparable_with(bound)
        if not incomparable.any():
            continue
        for row in np.flatnonzero(column.map(incomparable, False) & candidates):
            value = column.values[column.codes[row]]
            raise UsageError(f"{test.column}: the stored {value!r} cannot be compared with {bound}")


def _columns(shard: Shard, test: Test) -> list[Column]:
    if test.is_metadata:
        return _metadata_columns(shard, test.column)
    match column_key(test.column):
        case "group":
            return [shard.groups]
        case "id":
            return [Column(shard.ids[:-1].tolist(), np.arange(shard.size, dtype=np.int32))]
    return [shard.labels, shard.other_labels]


def _metadata_columns(shard: Shard, name: str) -> list[Column]:
    """Files may spell one column in several ways, such as customer_id and Customer ID."""
    key = column_key(name)
    return [column for each, column in shard.metadata.columns.items() if column_key(each) == key]


def _literals(given: Any) -> tuple[Any, ...]:
    is_several = isinstance(given, Collection) and not isinstance(given, str)
    return tuple(given) if is_several else (given,)


def _members(text: str) -> list[str]:
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row]


def _bound(column: str, sign: str, text: str) -> tuple[str, Magnitude]:
    bound = magnitude(text)
    if bound is None:
        raise UsageError(f"{column}: {text!r} is neither a number nor a date such as 2026-03-01")
    return sign, bound
