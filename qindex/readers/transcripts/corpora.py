"""The formats of speech corpora, with many calls in a file: NIST's CTM and STM, and Kaldi's."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from qindex.calls import Turn
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.sources import Source
from qindex.readers.transcripts.turns import timed_turn, turns_of_phrases, turns_of_words

KALDI_COMPANIONS = ("segments", "utt2spk", "reco2file_and_channel", "wav.scp")

_WORD_TAGS = re.compile(r"(?<!\\);.*")
_STM_LABELS = re.compile(r"^<[^<>\s]*>|^<[^<>\s]*,[^<>]*>")
_STM_TOKEN = re.compile(r"[{}/]|[^{}/]+")
_NOT_SPEECH = frozenset(["@", "ignore_time_segment_in_scoring"])


class _Entry(NamedTuple):
    recording: str
    line: int
    speech: Turn


def read_ctm(source: Source) -> Iterator[Draft]:
    return _drafts(_ctm_entries(source), turns_of_words)


def read_stm(source: Source) -> Iterator[Draft]:
    return _drafts(_stm_entries(source), turns_of_phrases)


def read_kaldi(source: Source) -> Iterator[Draft]:
    return _drafts(_kaldi_entries(source), turns_of_phrases, may_be_whole_file=False)


def is_kaldi_text(path: Path) -> bool:
    return path.name == "text" and any(path.with_name(n).is_file() for n in KALDI_COMPANIONS)


class _Alternatives:
    """Follows nested sets of alternatives, of which only the first of each is read."""

    def __init__(self, opening: str, separator: str, closing: str) -> None:
        self._marks = opening, separator, closing
        self._is_past_first: list[bool] = []  # for each open set

    def keeps(self, token: str) -> bool:
        opening, separator, closing = self._marks
        if token == opening:
            self._is_past_first.append(False)
        elif token == separator and self._is_past_first:
            self._is_past_first[-1] = True
        elif token == closing and self._is_past_first:
            self._is_past_first.pop()
        else:
            return not any(self._is_past_first)
        return False


def _ctm_entries(source: Source) -> Iterator[_Entry]:
    marks = "<ALT_BEGIN>", "<ALT>", "<ALT_END>"
    alternatives = _Alternatives(*marks)
    for number, fields in _fields(source):
        match fields:
            case [_, _, _, _, mark, *_] if mark in marks:
                alternatives.keeps(mark)
            case [recording, channel, start, duration, word, *_] if _are_times(start, duration):
                if alternatives.keeps(word):
                    word = _spoken(_WORD_TAGS.sub("", word).replace("\\;", ";"))
                    end = round(float(start) + float(duration), 6)
                    yield _Entry(recording, number, timed_turn(channel, word, float(start), end))
            case _:
                cause = "is not a CTM line; write: recording channel start duration word"
                source.reject(ContentError(cause, f"line {number}"))


def _stm_entries(source: Source) -> Iterator[_Entry]:
    for number, fields in _fields(source):
        match fields:
            case [recording, _, speaker, start, end, *words] if _are_times(start, end):
                tokens = _STM_TOKEN.findall(_STM_LABELS.sub("", " ".join(words)))
                text = _spoken("".join(filter(_Alternatives("{", "/", "}").keeps, tokens)))
                yield _Entry(recording, number, timed_turn(speaker, text, float(start), float(end)))
            case _:
                cause = "is not an STM line; write: recording channel speaker start end words"
                source.reject(ContentError(cause, f"line {number}"))


def _kaldi_entries(source: Source) -> Iterator[_Entry]:
    """Each line of `text` is an utterance, which `segments` places in a recording."""
    segments = _companion(source, "segments")
    speakers = _companion(source, "utt2spk")
    sides = _companion(source, "reco2file_and_channel")  # the two recordings of one phone call
    for number, (utterance, *words) in _fields(source):
        match segments.get(utterance):
            case [recording, start, end, *_] if _are_times(start, end):
                # An end of -1 stands for the end of the recording.
                times = [float(start), float(end) if float(end) >= 0 else None]
            case None if not segments:
                recording, times = utterance, [None, None]
            case _:
                cause = f"utterance {utterance!r} has no recording and times in segments; add them"
                source.reject(ContentError(cause, f"line {number}"))
                continue
        call_id, *channel = sides.get(recording) or [recording]
        speaker = " ".join(speakers.get(utterance, channel))
        yield _Entry(call_id, number, timed_turn(speaker, " ".join(words), times[0], times[1]))


def _companion(text: Source, name: str) -> dict[str, list[str]]:
    if text.path is None or not (path := text.path.with_name(name)).is_file():
        return {}
    return {key: fields for _, (key, *fields) in _fields(Source(path, text.context))}


def _are_times(*fields: str) -> bool:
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
    entries: Iterable[_Entry],
    turns_of: Callable[[Iterable[Turn]], list[Turn]],
    *,
    may_be_whole_file: bool = True,
) -> Iterator[Draft]:
    """A call for each recording. Its lines may be anywhere in the file, so all are read first."""
    recordings: dict[str, list[_Entry]] = {}
    for entry in entries:
        recordings.setdefault(entry.recording, []).append(entry)
    if not recordings:
        raise ContentError("has no lines of speech; export it again")
    for recording, own in recordings.items():
        where = "" if may_be_whole_file and len(recordings) == 1 else f"line {own[0].line}"
        yield Draft(id=recording, turns=turns_of(entry.speech for entry in own), where=where)
