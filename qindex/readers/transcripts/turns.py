"""Timed pieces of speech → turns in spoken order."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from qindex.calls import Turn
from qindex.readers.cells import as_name, as_time, is_time_of_day
from qindex.readers.limits import check_call_length

T = TypeVar("T")

_DAY = 86_400


class Speech(NamedTuple):
    """A word or a phrase. `start` and `speaker` are as the file has them, or None."""

    start: object
    speaker: object
    text: str


def in_time_order(items: Sequence[T], starts: Iterable[object]) -> list[T]:
    """Sort stably by start. An item without one stays behind the item before it."""
    times: list[float] = []
    for start in starts:
        time, last = as_time(start), times[-1] if times else 0.0
        if time is not None and last - time > _DAY / 2 and is_time_of_day(start):
            time += _DAY  # the call ran past midnight
        times.append(last if time is None else time)
    return [items[at] for at in sorted(range(len(items)), key=times.__getitem__)]


def speaker_name(value: object) -> str:
    return as_name(value, "speaker") or ""


@lru_cache(maxsize=4096)
def is_speaker_name(value: Hashable) -> bool:
    """Whether `speaker_name` would leave the value as it is."""
    return value == speaker_name(value)


def turns_of_phrases(phrases: Iterable[Speech]) -> list[Turn]:
    """A turn for each phrase that has any text."""
    return [Turn(speaker_name(said.speaker), said.text.strip()) for said in _spoken(phrases)]


def turns_of_words(words: Iterable[Speech]) -> list[Turn]:
    """A turn for each run of words by one speaker."""
    return [
        Turn(speaker_name(speaker), " ".join(word.text.strip() for word in run))
        for speaker, run in groupby(_spoken(words), attrgetter("speaker"))
    ]


def _spoken(pieces: Iterable[Speech]) -> list[Speech]:
    said = [piece for piece in pieces if piece.text.strip()]
    check_call_length(sum(len(piece.text) for piece in said))
    return in_time_order(said, (piece.start for piece in said))
