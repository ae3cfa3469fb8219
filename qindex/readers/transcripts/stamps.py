"""Meeting and chat exports, whose lines carry time stamps → turns.

Each line is matched against the places where exports put a stamp:

    0:04                               alone, perhaps with the name on the line above or below
    3/2/26, 9:14 AM - Ann Lee: Hello   first
    Ann Lee  0:04                      after the name, with the speech below
    Ann Lee (0:04): Hello              after the name, with the speech beside it

People also say times. So a bare "10:30" is a stamp only if the text has more of the same shape.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from qindex.calls import Turn
from qindex.readers.drafts import ContentError
from qindex.readers.transcripts.speakers import (
    PREFIX,
    Likeness,
    are_name_lines,
    could_be_name_line,
    likeness,
    name_in,
    speakers_among,
)
from qindex.readers.transcripts.times import DATE, DATE_THEN_TIME, HALF_DAY, HOUR, timeline
from qindex.readers.transcripts.turns import with_times

_TIME = rf"\d{{1,3}}:\d\d?(?::\d\d?)?(?:[.,]\d+)?{HALF_DAY}"
_DATED_TIME = (
    rf"{DATE}{DATE_THEN_TIME}(?:{_TIME}|\d\d?\.\d\d(?:\.\d\d)?)(?:Z|[+-]\d\d:\d\d| UTC| GMT)?"
    rf"|{_TIME},? {DATE}"
)
_STAMP = re.compile(
    rf"(?P<bracket>[\[(])?(?<![\w:])(?P<start>(?P<dated>{_DATED_TIME})|{_TIME})"
    rf"(?:(?: ?(?:-->|-|–) ?|,(?=\d+:))(?P<end>{_TIME}))?(?(bracket)[\])]|(?![\w]))",
    re.IGNORECASE,
)
# Recognisers and live chats also count seconds: [0.00s -> 4.20s], [0.00 - 4.20], ( 1m 4s ).
_SECONDS = r"(?:\d{1,2}h ?)?(?:\d{1,2}m ?)?\d{1,5}(?:\.\d+)?s"
_STAMP_IN_SECONDS = re.compile(
    rf"\n[\[(] ?({_SECONDS}|(?<=\[)\d{{1,5}}\.\d+(?= ?[-–]))"
    rf"(?: ?(?:-+>?|–) ?({_SECONDS}|\d{{1,5}}\.\d+))? ?[\])]"
)
_STAMP_COLUMNS = 140  # a name and a stamp fit in this many characters
# Parsing costs more than all the rest, so it waits for a hint near the top: a line whose first
# colon is in a time or comes just before one, or a line that opens with a date.
_HINT = re.compile(r"\n(?:[^\n:]*+:(?:(?<=\d:)\d| *[\[(]\d+:\d)|\W?\d+[./]\d+[./]\d)")
_HINT_CHARACTERS = 2000
_NEVER_SPOKEN = re.compile(r"0?0:|\d+:\d+:\d")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_ZOOM_CHAT = re.compile(r"^From +([^:]+?)(?: +to +[^:]+)? ?:", re.IGNORECASE)
_DAY_HEADING = re.compile(rf"(?=.*\d{{4}})[- ]*{DATE}[- ]*", re.IGNORECASE)
# Text copied from Teams in a browser has each time and name again, for screen readers.
_SPELLED_OUT_TIME = re.compile(
    r"^\d+ (?:hour|minute)[\w ]{0,30}?(\d[\d:]*:\d\d)\n.{1,80} \d+ (?:hour|minute)[\w ]*$", re.M
)
_MEET_HEADER = re.compile(
    r"\A(?:.*\n){0,6}?(?:Attendees|Participants)\n(?:.*\n){1,6}?Transcript(?:ion)?\n"
)
# What the application wrote, and nobody said.
_NOTICE = re.compile(
    r"^(?:.{1,80} (?:started|stopped) transcription"
    r"|(?:Meeting|Transcription) ended after \d.{0,20}"
    r"|This editable transcript was computer generated.*"
    r"|(?:.{0,120}: )?Messages and calls are end-to-end encrypted.*)$"
    r"|(?<=: )(?:<Media omitted>|<Médias omis>|<attached: [^<>]*>"
    r"|(?:image|video|audio|sticker|GIF) omitted"
    r"|This message was deleted\.?|You deleted this message\.?)$"
    r"| <This message was edited>$",
    re.MULTILINE,
)


class _Shape(Enum):
    ALONE = auto()
    FIRST = auto()
    FIRST_THEN_NAME = auto()
    AFTER_NAME = auto()
    AFTER_NAME_AND_SPACE = auto()  # "Ann Lee 10:30" looks like "Monday 10:30"
    BETWEEN = auto()


class _Stamp(NamedTuple):
    shape: _Shape
    is_certain: bool
    is_dated: bool
    start: str
    end: str | None
    name: str
    rest: str


@dataclass(slots=True)
class _Block:
    """A stamp and the lines up to the next one. The first block of a text has no stamp."""

    stamp: _Stamp | None
    name: str = ""
    lines: list[str] = field(default_factory=list)


def with_clock_stamps(text: str) -> str:
    """The text with stamps that count seconds rewritten as minutes:seconds."""
    if not _STAMP_IN_SECONDS.search("\n" + text[:_HINT_CHARACTERS]):
        return text
    rewritten, count = _STAMP_IN_SECONDS.subn(_clock_stamp, "\n" + text)
    return rewritten[1:] if count > 1 or "\n" not in text else text


def _clock_stamp(stamp: re.Match[str]) -> str:
    clocks = []
    for time in filter(None, stamp.groups()):
        parts = re.findall(r"([\d.]+)([hm]?)", time)
        seconds = sum(float(number) * {"h": HOUR, "m": 60, "": 1}[unit] for number, unit in parts)
        clocks.append(f"{seconds // 60:.0f}:{seconds % 60:06.3f}")
    return f"\n[{' --> '.join(clocks)}]"


def stamped_turns(text: str) -> list[Turn] | None:
    """The turns of a text with time stamps, in the text's order. None if it has no stamps."""
    if not _HINT.search("\n" + text[:_HINT_CHARACTERS]) and "\nTranscript" not in text:
        return None
    body, headers = _MEET_HEADER.subn("", _DIRECTION_MARKS.sub("", text))
    body = _NOTICE.sub("", _SPELLED_OUT_TIME.sub(r"\1", body))
    lines = [line for line in map(str.strip, body.split("\n")) if line]
    stamps = _believable(_without_pasted(list(map(_stamp_in, lines)), lines), lines)
    if not any(stamps) and not headers:
        return None
    blocks = [_Block(None)]
    for line, stamp in zip(lines, stamps, strict=True):
        if stamp:
            blocks.append(_Block(stamp, stamp.name, [stamp.rest] if stamp.rest else []))
        elif not (len(blocks) > 1 and _DAY_HEADING.fullmatch(line)):
            blocks[-1].lines.append(line)
    _take_name_lines(blocks)
    return _turns(blocks)


def _stamp_in(line: str) -> _Stamp | None:
    found = _STAMP.search(line, 0, _STAMP_COLUMNS)
    if not found:
        return None
    before, after = line[: found.start()], line[found.end() :]
    name, rest = before.rstrip(" \t,-–|•·:"), after.lstrip(" \t-–|:")
    is_certain = bool(found["bracket"] or found["dated"] or _NEVER_SPOKEN.match(found["start"]))
    is_set_off = bool(found["bracket"]) or before.endswith(("  ", "\t", "] "))
    if not name:
        rest = _ZOOM_CHAT.sub(r"\1:", rest)
        prefix = PREFIX.match("\n" + rest)
        is_named = prefix and likeness(prefix[1]) >= Likeness.POSSIBLE
        shape = _Shape.FIRST_THEN_NAME if is_named else _Shape.FIRST if rest else _Shape.ALONE
        is_certain |= bool(is_named)
    elif ":" in name or likeness(name) < (Likeness.PHRASE if is_set_off else Likeness.POSSIBLE):
        return None
    elif before.rstrip().endswith(":"):  # "Ann: 10:30" is an answer, and "Ann: (10:30)" is not
        if not found["bracket"]:
            return None
        shape = _Shape.BETWEEN
    elif not rest:
        shape = _Shape.AFTER_NAME if is_set_off or is_certain else _Shape.AFTER_NAME_AND_SPACE
    elif after.lstrip().startswith(":") or (is_set_off and after.startswith(("  ", "\t"))):
        shape = _Shape.BETWEEN
    elif found["bracket"] and likeness(name) >= Likeness.NAME:
        shape, is_certain = _Shape.BETWEEN, False
    else:
        return None
    # A sentence may well open or end with a date and a time.
    if not found["bracket"] and shape in (_Shape.FIRST, _Shape.AFTER_NAME):
        is_certain = not found["dated"] and is_certain
    return _Stamp(shape, is_certain, bool(found["dated"]), found["start"], found["end"], name, rest)


def _without_pasted(stamps: list[_Stamp | None], lines: Sequence[str]) -> list[_Stamp | None]:
    """Dated messages are no turns in a dialogue that goes on around them without dates."""
    is_message = [bool(s and s.is_dated and s.shape is _Shape.FIRST_THEN_NAME) for s in stamps]
    if not any(is_message) or is_message[0]:
        return stamps
    first = is_message.index(True)
    above: set[object] = set()
    below: set[object] = set()
    for at, line in enumerate(lines):
        if not stamps[at] and (prefix := PREFIX.match("\n" + line)):
            is_role = likeness(prefix[1]) is Likeness.ROLE  # an agent answers a customer
            (above if at < first else below).add(Likeness.ROLE if is_role else prefix[1])
    named = (_Shape.FIRST_THEN_NAME, _Shape.BETWEEN)
    if above & below or any(s and s.shape in named and not s.is_dated for s in stamps[:first]):
        return [None if stamp and stamp.is_dated else stamp for stamp in stamps]
    return stamps


def _believable(stamps: Sequence[_Stamp | None], lines: Sequence[str]) -> list[_Stamp | None]:
    """Keep the stamps of each shape that has a certain member, or that the whole text follows."""
    stamps = [
        None
        if stamp and above.endswith(":") and not (stamp.is_certain or stamp.is_dated)
        else stamp
        for stamp, above in zip(stamps, ["", *lines], strict=False)
    ]
    found = list(filter(None, stamps))
    counts = Counter(stamp.shape for stamp in found)
    shapes = {stamp.shape for stamp in found if stamp.is_certain}
    shapes |= {
        shape for shape in (_Shape.ALONE, _Shape.AFTER_NAME, _Shape.BETWEEN) if counts[shape] > 1
    }
    if counts[_Shape.FIRST] >= max(2, len(lines) / 2):
        shapes.add(_Shape.FIRST)
    spaced = [stamp.name for stamp in found if stamp.shape is _Shape.AFTER_NAME_AND_SPACE]
    if spaced and (_Shape.AFTER_NAME in shapes or (len(spaced) > 1 and are_name_lines(spaced))):
        shapes.add(_Shape.AFTER_NAME_AND_SPACE)
    if len(shapes) > 1 and [s.is_dated for s in found if s.shape is _Shape.ALONE] == [True]:
        shapes.discard(_Shape.ALONE)  # the meeting's date, under its title
    is_chat = any(stamp.is_dated and stamp.shape is _Shape.FIRST_THEN_NAME for stamp in found)

    def is_stamp(stamp: _Stamp) -> bool:
        # In a chat every message is dated, so a line without a date continues a message.
        return stamp.is_dated if is_chat else stamp.shape in shapes

    return [stamp if stamp and is_stamp(stamp) else None for stamp in stamps]


def _take_name_lines(blocks: list[_Block]) -> None:
    """Move names from the line beside a stamp, below it or above it into `_Block.name`."""
    unnamed = [at for at, block in enumerate(blocks) if block.stamp and not block.name]
    for offset, line in ((0, 0), (-1, -1)):
        holders = [blocks[at + offset] for at in unnamed]
        # A block's only line is its speech.
        candidates = [
            holder.lines[line].removesuffix(":") if len(holder.lines) > bool(holder.stamp) else ""
            for holder in holders
        ]
        if are_name_lines(candidates) or (
            line == 0 and _blocks_start_with_names(candidates, holders)
        ):
            for at, holder, candidate in zip(unnamed, holders, candidates, strict=True):
                if could_be_name_line(candidate):
                    blocks[at].name = candidate
                    del holder.lines[line]
            return


def _blocks_start_with_names(names: Sequence[str], blocks: Sequence[_Block]) -> bool:
    """Whether each block could be a name and then speech, and case or a full name shows it."""
    if len(names) < 2 or not all(map(could_be_name_line, names)):
        return False
    has_full_name = any(" " in name and likeness(name) >= Likeness.NAME for name in names)
    return has_full_name or all(block.lines[1][0].isupper() for block in blocks)


def _turns(blocks: list[_Block]) -> list[Turn]:
    unnamed = [block for block in blocks if not block.name]
    prefixes = PREFIX.findall("".join(f"\n{line}" for block in unnamed for line in block.lines))
    speakers = speakers_among(prefixes, max(len(blocks) - 1, len(prefixes)))
    said = [(block.stamp, turn) for block in blocks for turn in _block_turns(block, speakers)]
    if any(stamp and stamp.is_dated and turn.speaker for stamp, turn in said):
        # A dated line with no sender is a notice, such as "Ann joined".
        said = [(stamp, turn) for stamp, turn in said if turn.speaker or not stamp]
    if len(said) > 1 and not said[0][0] and not said[0][1].speaker and said[1][1].speaker:
        speech = _without_title(said[0][1].text, {turn.speaker for _, turn in said} - {""})
        said[:1] = [(None, Turn("", speech))] if speech else []
    turns = [turn for _, turn in said]
    with suppress(ContentError):  # stamps of several kinds share no timeline
        starts = timeline([stamp and stamp.start for stamp, _ in said])
        return with_times(turns, starts, timeline([stamp and stamp.end for stamp, _ in said]))
    return turns


def _block_turns(block: _Block, speakers: dict[str, str]) -> Iterator[Turn]:
    turns: list[tuple[str, list[str]]] = [(name_in(block.name), [])]
    is_message = block.stamp is not None and block.stamp.is_dated and bool(block.stamp.rest)
    for at, line in enumerate(block.lines):
        prefix = None if block.name or (is_message and at) else PREFIX.match("\n" + line)
        if prefix and (is_message or prefix[1] in speakers):
            turns.append((name_in(prefix[1]), [line[prefix.end() - 1 :]]))
        else:
            turns[-1][1].append(line)
    for speaker, lines in turns:
        if text := "\n".join(lines).strip():
            yield Turn(speaker, text)


def _without_title(top: str, speakers: set[str]) -> str:
    """The text above the first stamp, less the lines that are just a title, a date or names."""
    if top.count("\n") > 10:
        return top
    names = "|".join(map(re.escape, sorted(speakers, key=len, reverse=True)))
    facts = re.compile(rf"(?i:{DATE}|{_TIME})|{names}")
    if not facts.search(top):
        return top

    def is_speech(line: str) -> bool:
        rest = " ".join(re.split(r"[\s,:]+", facts.sub(" ", line))).strip()
        return any(map(str.isalpha, rest)) and not could_be_name_line(rest)

    return "\n".join(filter(is_speech, top.split("\n")))
