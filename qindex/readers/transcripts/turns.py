"""Timed pieces of speech → turns in spoken order."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, groupby
from operator import attrgetter
from typing import Any, TypeVar

from qindex.calls import Turn
from qindex.labels import column_key
from qindex.readers.cells import as_name, without_null
from qindex.readers.columns import Layout
from qindex.readers.drafts import ContentError
from qindex.readers.transcripts.times import Times, as_seconds, from_call_start, timeline

T = TypeVar("T")

_MILLISECOND_NAME = re.compile(r".*(?:ms|millis|milliseconds)")
_MOST_SECONDS_A_WORD = 20
_LATEST_EPOCH_SECONDS = 1e11


def speaker_name(value: object) -> str:
    return " ".join((as_name(without_null(value), "speaker") or "").split())


_cached_speaker_name = lru_cache(maxsize=4096)(speaker_name)


@lru_cache(maxsize=4096)
def is_speaker_name(name: Hashable) -> bool:
    """Whether `speaker_name` would leave the name as it is."""
    return name == speaker_name(name)


def speaker_names(cells: list[Any]) -> list[str]:
    try:
        if all(map(is_speaker_name, set(cells))):
            return cells
        return list(map(_cached_speaker_name, cells))
    except TypeError:  # a list or an object, which `speaker_name` refuses in words
        return list(map(speaker_name, cells))


def timed_turn(
    speaker: object, text: str, start: object = None, end: object = None, per_second: float = 1
) -> Turn:
    """A word or a phrase with its times, which are in units of which `per_second` make a second."""
    first, last = as_seconds(start), as_seconds(end)
    return Turn(
        speaker_name(speaker),
        text.strip(),
        first and first / per_second,
        last and last / per_second,
    )


def turns_of_phrases(phrases: Iterable[Turn]) -> list[Turn]:
    """A turn for each phrase that has any text, in order of time."""
    said = [phrase for phrase in phrases if phrase.text]
    return in_order(said, [phrase.start for phrase in said])


def turns_of_words(words: Iterable[Turn]) -> list[Turn]:
    """A turn for each run of words by one speaker, in order of time."""
    runs = (list(run) for _, run in groupby(turns_of_phrases(words), attrgetter("speaker")))
    return [
        Turn(
            run[0].speaker,
            " ".join([word.text for word in run]),
            next((word.start for word in run if word.start is not None), None),
            max((word.end for word in run if word.end is not None), default=None),
        )
        for run in runs
    ]


def in_order(items: list[T], times: Times) -> list[T]:
    """Sort stably by time. An item without one stays behind the item before it."""
    keys: list[Any] = times
    if None in keys:
        keys = list(accumulate(keys, lambda last, at: last if at is None else at, initial=0))[1:]
    if keys == sorted(keys):
        return items
    return [items[at] for at in sorted(range(len(items)), key=keys.__getitem__)]


def with_times(turns: Sequence[Turn], starts: Times, ends: Times) -> list[Turn]:
    starts, ends = from_call_start(starts, ends)
    speakers, texts = map(attrgetter("speaker"), turns), map(attrgetter("text"), turns)
    return list(map(Turn, speakers, texts, starts, ends))


def timed_and_sorted(
    turns: list[Turn], cells: Mapping[str, Sequence[Any]], layout: Layout
) -> list[Turn]:
    """Give turns the times in their rows, and sort them.

    Args:
        cells: for "order", "start", "end" and "duration", where present, a cell for each turn.
    """
    if any(cells.get("start", ())) or any(cells.get("end", ())):
        # A time column that does not decide the order may hold anything.
        with suppress(ContentError):
            turns = _timed(turns, cells, layout)
    order = cells.get("order", ())
    with suppress(TypeError):
        if _is_ascending(tuple(order)):
            return turns
    return in_order(turns, timeline(order))


@lru_cache(maxsize=512)  # most calls number their turns alike
def _is_ascending(order: tuple[Any, ...]) -> bool:
    if len(set(order)) <= 1:
        return True
    numbers = list(range(len(order)))
    return in_order(numbers, timeline(order)) == numbers


def _timed(turns: list[Turn], cells: Mapping[str, Sequence[Any]], layout: Layout) -> list[Turn]:
    count = len(turns)
    start_cells = cells.get("start") or [None] * count
    if count > 1 and start_cells.count(start_cells[0]) == count and "end" not in cells:
        return turns  # the time of the whole call
    starts = timeline(start_cells)
    ends = timeline(cells.get("end") or [None] * count)
    if "duration" in cells and "end" not in cells and _varies(cells["duration"]):
        pairs = zip(starts, timeline(cells["duration"]), strict=True)
        ends = [None if at is None or length is None else at + length for at, length in pairs]
    name = column_key(layout.names[layout.times.get("start", layout.times.get("end", 0))])
    if ":" not in str(start_cells[0]) and (scale := _units_a_second(name, turns, starts, ends)) > 1:
        starts, ends = ([time and time / scale for time in times] for times in (starts, ends))
    return with_times(turns, starts, ends)


def _varies(cells: Sequence[Any]) -> bool:
    return len(cells) == 1 or cells.count(cells[0]) < len(cells)


def _units_a_second(name: str, turns: Sequence[Turn], starts: Times, ends: Times) -> int:
    """The unit of plain numbers, by the column's name or else by their size.

    Whisper's TSV and AssemblyAI count milliseconds under the name "start". Nobody speaks so slowly
    that the two units could be confused.
    """
    scale = 1
    while (starts[0] or 0) / scale > _LATEST_EPOCH_SECONDS:
        scale *= 1000
    if scale == 1 and _MILLISECOND_NAME.fullmatch(name):
        return 1000
    pairs = zip(starts, ends, strict=True)
    spoken = sum(end - start for start, end in pairs if start is not None and end is not None)
    words = sum(turn.text.count(" ") + 1 for turn in turns) if spoken else 0
    return 1000 if scale == 1 and spoken > _MOST_SECONDS_A_WORD * words else scale
