"""NIST's CTM (a word on each line) and STM (a segment on each line) → calls."""

import math
import re
from collections.abc import Callable, Iterable, Iterator

from qindex.calls import Turn
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.sources import Source
from qindex.readers.transcripts.turns import Speech, turns_of_phrases, turns_of_words

_WORD_TAGS = re.compile(r"(?<!\\);.*")
_STM_LABELS = re.compile(r"^<[^<>\s]*,[^<>]*>|^<[A-Za-z]\d?>")
_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")
_NOT_SPEECH = frozenset(["@", "ignore_time_segment_in_scoring"])

# The recording that a line belongs to, the line's number, and what was said.
_Entry = tuple[str, int, Speech]


def read_ctm(source: Source) -> Iterator[Draft]:
    return _drafts(_ctm_entries(source), turns_of_words)


def read_stm(source: Source) -> Iterator[Draft]:
    return _drafts(_stm_entries(source), turns_of_phrases)


def _ctm_entries(source: Source) -> Iterator[_Entry]:
    is_later_alternative = False
    for number, fields in _fields(source):
        match fields:
            case [_, _, _, _, "<ALT_BEGIN>" | "<ALT>" | "<ALT_END>" as mark, *_]:
                is_later_alternative = mark == "<ALT>"
            case [recording, channel, start, duration, word, *_] if are_times(start, duration):
                if not is_later_alternative:
                    word = _WORD_TAGS.sub("", word).replace("\\;", ";")
                    yield recording, number, Speech(float(start), channel, _spoken(word))
            case _:
                cause = "is not a CTM line; write: recording channel start duration word"
                source.reject(ContentError(cause, f"line {number}"))


def _stm_entries(source: Source) -> Iterator[_Entry]:
    for number, fields in _fields(source):
        match fields:
            case [recording, _, speaker, start, end, *words] if are_times(start, end):
                text = _ALTERNATIVES.sub(r"\1", _STM_LABELS.sub("", " ".join(words)))
                yield recording, number, Speech(float(start), speaker, _spoken(text))
            case _:
                cause = "is not an STM line; write: recording channel speaker start end words"
                source.reject(ContentError(cause, f"line {number}"))


def are_times(*fields: str) -> bool:
    try:
        return all(math.isfinite(float(field)) for field in fields)
    except ValueError:
        return False


def _fields(source: Source) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(source.lines(), 1):
        if (fields := line.split()) and not fields[0].startswith(";;"):
            yield number, fields


def _spoken(text: str) -> str:
    return " ".join(word for word in text.split() if word.lower() not in _NOT_SPEECH)


def _drafts(
    entries: Iterable[_Entry], turns_of: Callable[[list[Speech]], list[Turn]]
) -> Iterator[Draft]:
    """A call for each recording. Its lines may be anywhere in the file, so all are read first."""
    recordings: dict[str, tuple[int, list[Speech]]] = {}
    for recording, number, speech in entries:
        recordings.setdefault(recording, (number, []))[1].append(speech)
    if not recordings:
        raise ContentError("has no lines of speech; export it again")
    for recording, (number, speeches) in recordings.items():
        where = f"line {number}" if len(recordings) > 1 else ""
        yield Draft(id=recording, turns=turns_of(speeches), where=where)
