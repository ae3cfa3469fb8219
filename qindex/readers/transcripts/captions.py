"""SRT and WebVTT → a call."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby, pairwise
from operator import attrgetter, itemgetter
from typing import NamedTuple

from qindex.calls import Turn
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.limits import MAX_CALL_CHARACTERS
from qindex.readers.sources import Source
from qindex.readers.transcripts.speakers import PREFIX, speakers_among
from qindex.readers.transcripts.times import as_seconds
from qindex.readers.transcripts.turns import speaker_name

_VOICE = re.compile(r"<v(?:\.[^\s>]+)?\s+([^<>]*)>")
# Only the formats' own markup: a recogniser's <unk> is left to the tokenizer.
_MARKUP = re.compile(
    r"</?(?:[biucv]|font|lang|ruby|rt|span)(?:[\s.][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)
_BRACKETED_SPEAKER = re.compile(r"^\[(SPEAKER[ _]\w+)\]:?", re.IGNORECASE)
_LONG_GAP = re.compile(r"\s{200,}")  # the SRT parser's time grows with the square of a gap
_BLOCK = re.compile(r"^(?:[^\S\n]*+\S.*\n?)+", re.MULTILINE)
# YouTube and Teams open a cue with a blank line, which the WebVTT parser takes for the cue's end.
_BLANK_UNDER_TIMES = re.compile(r"(-->.{1,200}\n) ?\n(?=\S)(?!(?:.*\n)?.*-->|NOTE\s)")
_CUE_TIMES = re.compile(r"^(\d+(?::\d\d?){1,2}[.,]\d+) *--> *(\d+(?::\d\d?){1,2}[.,]\d+)", re.M)
_HIGHLIGHT = re.compile(r"<u>|<font color|<b>")
_ROLLING_GAP_SECONDS = 0.1
_MAX_ROLLING_LINES = 4


class _Cue(NamedTuple):
    start: float
    end: float
    text: str


class _Line(NamedTuple):
    voice: str
    text: str


def read_srt(source: Source) -> Iterator[Draft]:
    import srt

    text = _LONG_GAP.sub("\n\n", source.text(MAX_CALL_CHARACTERS))
    try:
        cues = [
            _Cue(c.start.total_seconds(), c.end.total_seconds(), c.content) for c in srt.parse(text)
        ]
    except srt.SRTParseError as error:
        line = text.count("\n", 0, error.expected_start) + 1
        raise ContentError("is not an SRT cue; fix its number and times", f"line {line}") from None
    except (srt.TimestampParseError, OverflowError) as error:
        raise ContentError(f"has a time that cannot be read ({error}); fix it") from None
    yield _draft(cues, text)


def read_webvtt(source: Source) -> Iterator[Draft]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    text = _BLANK_UNDER_TIMES.sub(r"\1", source.text(MAX_CALL_CHARACTERS))
    # Teams leaves out the header and the zeros in times, and the parser needs both.
    text, timed = _CUE_TIMES.subn(lambda cue: " --> ".join(map(_padded, cue.groups())), text)
    header = "WEBVTT\n\n" if timed and not text.lstrip().startswith("WEBVTT") else ""
    try:
        captions = webvtt.from_string(header + text.lstrip()).captions
    except MalformedFileError:
        raise ContentError("has neither a WEBVTT line nor a cue; export it again") from None
    except MalformedCaptionError as error:
        raise ContentError(f"has a cue that cannot be read ({error}); fix it") from None
    _check_no_text_between_cues(text)
    yield _draft([_Cue(_seconds(c.start), _seconds(c.end), c.raw_text) for c in captions], text)


def _padded(clock: str) -> str:
    minutes, seconds = divmod(_seconds(clock), 60)
    return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"


def _check_no_text_between_cues(text: str) -> None:
    """The WebVTT parser passes over a block that has no times."""
    blocks = dropwhile(lambda block: "-->" not in block[0], _BLOCK.finditer(text))
    for block in blocks:
        if "-->" not in block[0] and not block[0].startswith(("NOTE", "STYLE", "REGION", "WEBVTT")):
            line = text.count("\n", 0, block.start()) + 1
            raise ContentError(
                "is text outside any cue; give it times, or remove the empty line above it",
                f"line {line}",
            )


def _seconds(clock: str) -> float:
    return as_seconds(clock) or 0.0


def _draft(cues: list[_Cue], text: str) -> Draft:
    _check_every_cue_was_read(cues, text)
    shown = list(_without_rolling(_without_highlights(sorted(cues, key=attrgetter("start")))))
    # Only the first line of a cue is expected to have a name. The others go on with it.
    every_line = "".join(f"\n{line.text}" for _, lines in shown for line in lines)
    speakers = speakers_among(PREFIX.findall(every_line), len(shown))
    return Draft(turns=[turn for cue, lines in shown for turn in _turns(cue, lines, speakers)])


def _without_highlights(cues: Iterable[_Cue]) -> list[_Cue]:
    """Whisper can repeat a cue once for each word, with that word highlighted. Keep one."""
    merged: list[_Cue] = []
    position = -1  # of the latest highlight in the last merged cue
    for cue in cues:
        mark = _HIGHLIGHT.search(cue.text)
        # A highlight that does not move on starts a sentence that was said again.
        goes_on = mark.start() > position if mark else position >= 0
        if goes_on and merged and _lines(cue.text) == _lines(merged[-1].text):
            merged[-1] = merged[-1]._replace(end=cue.end)
        else:
            merged.append(cue)
            position = -1
        position = mark.start() if mark else position
    return merged


def _check_every_cue_was_read(cues: list[_Cue], text: str) -> None:
    """The parsers pass over a cue with broken times, or take it for the text of the one before."""
    timings = len(re.findall(r"^[ \t]*\d+:[^\n>]*-->", text, re.MULTILINE))
    if timings > len(cues):
        raise ContentError(
            f"has broken times in {timings - len(cues)} of its {timings} cues; "
            "write them like 00:01:02.500 --> 00:01:04.000"
        )


def _without_rolling(cues: Iterable[_Cue]) -> Iterator[tuple[_Cue, list[_Line]]]:
    """The new lines of each cue. Rolling captions show a line again above the next one.

    A cue that is only a repeat counts as speech ("yes", "yes"), unless the captions roll.
    """
    shown = [(cue, lines) for cue in cues if (lines := _lines(cue.text))]
    repeats = [0] + [
        _overlap(before, lines) if cue.start - earlier.end <= _ROLLING_GAP_SECONDS else 0
        for (earlier, before), (cue, lines) in pairwise(shown)
    ]
    pairs = [(lines, repeated) for (_, lines), repeated in zip(shown, repeats, strict=False)]
    scrolls = sum(0 < repeated < len(lines) for lines, repeated in pairs)
    is_rolling = scrolls > 0 and scrolls >= (len(pairs) - 1) / 4
    for (cue, lines), repeated in zip(shown, repeats, strict=False):
        if new := lines[repeated if is_rolling else 0 :]:
            yield cue, new


def _overlap(before: list[_Line], after: list[_Line]) -> int:
    longest = min(len(before), len(after), _MAX_ROLLING_LINES)
    return next((size for size in range(longest, 0, -1) if before[-size:] == after[:size]), 0)


def _lines(payload: str) -> list[_Line]:
    unvoiced, *voiced = _VOICE.split(payload)
    spans = [("", unvoiced), *zip(voiced[::2], voiced[1::2], strict=True)]
    return [
        _Line(speaker_name(html.unescape(voice)), _BRACKETED_SPEAKER.sub(r"\1:", text))
        for voice, span in spans
        for line in html.unescape(_MARKUP.sub("", span)).split("\n")
        if (text := line.strip())
    ]


def _turns(cue: _Cue, lines: list[_Line], speakers: dict[str, str]) -> Iterator[Turn]:
    said: list[tuple[str, str]] = []
    speaker = ""
    for voice, text in lines:
        prefix, colon, speech = text.partition(":")
        if voice:
            speaker = voice
        elif colon and prefix in speakers:
            speaker, text = speakers[prefix], speech
        said.append((speaker, text.strip()))
    for speaker, run in groupby(said, itemgetter(0)):
        yield Turn(speaker, " ".join(text for _, text in run).strip(), cue.start, cue.end)
