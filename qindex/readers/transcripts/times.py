"""Times as files write them → seconds."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from qindex.readers.cells import as_text, is_blank
from qindex.readers.drafts import ContentError

Times = list[float | None]

HOUR, DAY = 3600, 86_400

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_WEEKDAY = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? "
# These patterns are for case-insensitive matching, and have no groups.
DATE = (
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}[./-] ?\d\d?[./-] ?\d{{1,4}}\.?"
    rf"|(?:{_MONTH} \d\d?|\d\d? {_MONTH})(?:,? \d{{4}})?)"
)
DATE_THEN_TIME = r"(?:T|,? (?:at |à |um |klo |- )?)"
HALF_DAY = r"(?:\s?[ap]\.?\s?m\b\.?)?"
_ZONE = r"(?:Z| ?(?:UTC|GMT))?"

_CLOCK = re.compile(rf"(?:(?:(\d+):)?(\d+):)?(\d+)(?:[.,](\d+))? ?s?({HALF_DAY})", re.IGNORECASE)
_DATED = re.compile(rf"({DATE}){DATE_THEN_TIME}(\d\d?[:.]\d\d.*?){_ZONE}", re.IGNORECASE)
_DATED_LAST = re.compile(rf"(\d\d?:\d\d.*?),? ({DATE})", re.IGNORECASE)


def as_seconds(value: Any) -> float | None:
    """A number, a duration, a clock reading or an ISO 8601 time. None for a blank."""
    if isinstance(value, list):  # a start and an end
        value = value[0] if value else None
    if is_blank(value):
        return None
    if isinstance(value, int | float | Decimal):
        return float(value)
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    text = as_text(value).strip()
    if clock := _CLOCK.fullmatch(text):
        return _clock_seconds(*clock.groups(""))
    if text.lower() in ("nan", "nat", "null", "na", "n/a"):
        return None
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        raise _not_a_time(text) from None
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _clock_seconds(hours: str, minutes: str, seconds: str, fraction: str, half_day: str) -> float:
    if hours and 1 in (len(minutes), len(seconds)):
        fraction = fraction.zfill(3)  # Teams pads no field, so its 0:0:4.90 is 4.090 s
    if not half_day:
        whole = HOUR * float(hours or 0) + 60 * float(minutes or 0) + float(seconds)
        return whole + float(f"0.{fraction}")
    hour, minute, second, *_ = [*map(float, filter(None, (hours, minutes, seconds))), 0, 0]
    return HOUR * (hour % 12 + 12 * ("p" in half_day.lower())) + 60 * minute + second


def timeline(cells: Sequence[Any]) -> Times:
    """The times of one call's turns, in seconds from an arbitrary origin.

    Raises:
        ContentError: a cell is no time.
    """
    with suppress(TypeError, ValueError, OverflowError):
        numbers = list(map(float, cells))
        if (total := sum(numbers)) - total == 0:  # none is NaN or infinite
            return [*numbers]
    try:
        times = list(map(as_seconds, cells))
    except ContentError:
        return _dated_timeline(cells)
    latest = 0.0
    for at, (time, cell) in enumerate(zip(times, cells, strict=True)):
        if time is not None:
            is_past_midnight = latest - time > DAY / 2 and time < DAY and ":" in str(cell)
            latest = times[at] = time + DAY * is_past_midnight
    return times


def _dated_timeline(cells: Sequence[Any]) -> Times:
    """3/2/26 is in March or in February. Take the reading under which the call is shortest."""
    readings: list[tuple[float, Times]] = []
    for is_day_first in (True, False):
        with suppress(ValueError):
            times = [_dated_seconds(cell, is_day_first) for cell in cells]
            known = [time for time in times if time is not None]
            readings.append((max(known) - min(known), times))
    if not readings:
        raise _not_a_time(next(str(cell) for cell in cells if not is_blank(cell)))
    return min(readings, key=lambda reading: reading[0])[1]


def _dated_seconds(cell: Any, is_day_first: bool) -> float | None:
    if is_blank(cell):
        return None
    text = str(cell).strip()
    if found := _DATED.fullmatch(text):
        date, clock = found.groups()
    elif found := _DATED_LAST.fullmatch(text):
        clock, date = found.groups()
    else:
        raise _not_a_time(text)
    numbers = list(map(int, re.findall(r"\d+", date)))
    if named := re.search(_MONTH, date, re.IGNORECASE):
        month = _MONTHS.index(named[0][:3].lower()) + 1
        day, year, *_ = [*numbers, 2000]
    elif numbers[0] > 31:
        year, month, day = numbers
    else:
        day, month, year = numbers if is_day_first else (numbers[1], numbers[0], numbers[2])
    if ":" not in clock:
        clock = re.sub(r"\.(?=\d)", ":", clock)
    # After a date, "9:14" is hours and minutes.
    clock = re.sub(r"^\d+:\d\d(?!:)", r"\g<0>:00", clock)
    return DAY * dt.date(year or 2000, month, day).toordinal() + (as_seconds(clock) or 0)


def _not_a_time(text: str) -> ContentError:
    return ContentError(
        f"cannot put turns in order by {text[:40]!r}; give numbers, h:mm:ss or ISO 8601 times"
    )


def from_call_start(starts: Times, ends: Times) -> tuple[Times, Times]:
    """Count from the first turn if the times are clock readings rather than offsets."""
    first = min((time for time in starts if time is not None), default=0.0)
    origin = first if first >= HOUR else 0.0

    def shifted(times: Times) -> Times:
        return [None if time is None else round(time - origin, 6) for time in times]

    return shifted(starts), shifted(ends)
