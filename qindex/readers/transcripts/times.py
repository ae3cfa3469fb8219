"""Times as files write them → seconds."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from qindex.readers.cells import as_text, is_blank, is_missing_time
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
_PLAIN_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(?:[.,]\d+)?)?")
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
    if is_missing_time(text):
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
    if unwrapped := _round_the_dial(times, cells):
        return unwrapped
    latest = 0.0
    for at, (time, cell) in enumerate(zip(times, cells, strict=True)):
        if time is not None:
            is_past_midnight = latest - time > DAY / 2 and time < DAY and ":" in str(cell)
            latest = times[at] = time + DAY * is_past_midnight
    return times


def _round_the_dial(times: Times, cells: Sequence[Any]) -> Times | None:
    """The times of a call that runs from 12:59 to 1:00, or from 23:59 to 00:01. None for others.

    Such a call starts just before the clock turns over, and has no turn far from that moment.
    Its 23:59 is therefore hours and minutes.
    """
    known = [time for time in times if time is not None]
    if not known or min(known) == known[0]:
        return None
    clock = _PLAIN_CLOCK.fullmatch(str(cells[times.index(known[0])]).strip())
    if not clock:
        return None
    scale = 1 if clock[1] else 60
    for top, dial in ((13 * HOUR, DAY // 2), (DAY, DAY)):
        moved = {time: time * scale + dial * (time * scale < top - dial / 2) for time in known}
        is_near = all(abs(time - top) <= 2 * HOUR for time in moved.values())
        if is_near and moved[known[0]] < top <= moved[min(known)]:
            return [None if time is None else moved[time] for time in times]
    return None


def _dated_timeline(cells: Sequence[Any]) -> Times:
    """3/2/26 is in March or in February. Take the reading under which the call is shortest."""
    readings: list[tuple[float, Times]] = []
    for is_day_first in (True, False):
        with suppress(ValueError):
            times = [_dated_seconds(cell, is_day_first) for cell in cells]
            known = [time for time in times if time is not None]
            readings.append((max(known, default=0) - min(known, default=0), times))
    if not readings:
        raise _not_a_time(next(str(cell) for cell in cells if not is_missing_time(cell)))
    return min(readings, key=lambda reading: reading[0])[1]


def _dated_seconds(cell: Any, is_day_first: bool) -> float | None:
    if is_missing_time(cell):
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
