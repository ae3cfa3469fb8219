"""Plain text, with or without speakers and times → turns."""

import re
from collections.abc import Iterator

from qindex.calls import Turn
from qindex.readers.drafts import Draft
from qindex.readers.limits import MAX_CALL_CHARACTERS, check_call_length
from qindex.readers.sources import Source
from qindex.readers.transcripts.markup import without_markup
from qindex.readers.transcripts.speakers import (
    PREFIX,
    ROLES,
    Likeness,
    are_name_lines,
    could_be_name_line,
    evident_speakers,
    likeness,
    name_in,
    speakers_among,
)
from qindex.readers.transcripts.stamps import stamped_turns, with_clock_stamps

# Where turns start in a dialogue that was flattened to fit a cell.
_STAMP = r"[\[(](?=[^\])]{0,40}\d(?:[:.]\d|s))[\d:./,ahmpsAMP >–-]{2,50}[\])]"
_OPENING_STAMP = re.compile(rf"{_STAMP}|(?P<name>[^:]{{1,40}}){_STAMP} ?:")
_STAMP_WITHIN_LINE = re.compile(rf"\s(?=(?=\[){_STAMP}|{_STAMP}[^:.?!(]{{1,40}}:)")
_NAME_WITHIN_LINE = re.compile(
    rf"\s(?:(?=(?i:{ROLES})[ _]?\d* ?(?:{_STAMP} ?)?:)|(?<=[.?!]\s)(?=(?:\w+ ){{1,3}}{_STAMP} ?:))"
)
# A call's record may stand above its dialogue, up to an empty line or the first stamp.
_FIELD = re.compile(
    r"\n(?:(?:call|chat|ticket|case|contact|conversation|interaction|session)[ _]?"
    r"(?:id|number|date|duration|reason|type|started|origin)"
    r"|date|duration|reason|disposition|queue|durée|motif) ?:",
    re.IGNORECASE,
)
_FIELD_CHARACTERS = 300
_RECORD = re.compile(r"(?:.+\n){1,20}?(?:\s*\n|(?=[\[(] ?\d))")
_ROLE_WITHOUT_COLON = re.compile(
    rf"^(?:\[((?:{ROLES})[ _]?\d*)\](?!:)|((?:{ROLES})[ _]?\d*)(?: [-–] |\t(?!\d+:)))",
    re.IGNORECASE | re.MULTILINE,
)
_WIDE_COLON = re.compile(r"^([^\n:：]{1,20})：", re.MULTILINE)


def read_text(source: Source) -> Iterator[Draft]:
    yield Draft(turns=turns_of_text(source.text(MAX_CALL_CHARACTERS)))


def turns_of_text(text: str) -> list[Turn]:
    """Split at the lines that start with a speaker. Other lines go on with the turn before."""
    check_call_length(len(text))
    text = without_markup(text).strip()
    if _FIELD.search("\n" + text[:_FIELD_CHARACTERS]) and (record := _RECORD.match(text)):
        turns = _turns(text[record.end() :].strip())
        if turns and turns[0].speaker and _is_record(record[0], {t.speaker for t in turns}):
            return turns
    return _turns(text)


def _is_record(block: str, speakers: set[str]) -> bool:
    """Whether lines are fields, such as "Reason: Billing" and "Agent: Ann Lee", and not speech."""
    for line in block.split("\n"):
        key, colon, value = map(str.strip, line.partition(":"))
        if not colon and any(map(str.isalpha, key)) and not could_be_name_line(key):
            return False  # neither a title nor a rule
        is_speaker = colon and (name_in(key) in speakers or likeness(key) is Likeness.ROLE)
        is_name = could_be_name_line(value) and likeness(value) >= Likeness.NAME
        if is_speaker and (value.islower() or not is_name):
            return False
    return bool(_FIELD.search("\n" + block))


def _unflattened(line: str) -> str:
    opening = _OPENING_STAMP.match(line)
    if opening and not opening["name"]:
        return _STAMP_WITHIN_LINE.sub("\n", line)
    name, colon, _ = line[:80].partition(":")
    if opening or (colon and likeness(name) is Likeness.ROLE):
        return _NAME_WITHIN_LINE.sub("\n", line)
    return line


def _turns(text: str) -> list[Turn]:
    if _ROLE_WITHOUT_COLON.match(text):
        text = _ROLE_WITHOUT_COLON.sub(r"\1\2: ", text)
    if "：" in text:
        text = _WIDE_COLON.sub(r"\1: ", text)
    if "\n" not in text and (":" in text or text.startswith(("[", "("))):
        text = _unflattened(text)
    if "[" in text or "(" in text:
        text = with_clock_stamps(text)
    if ":" not in text:
        return _turns_under_names(text)
    parts = PREFIX.split("\n" + text)
    preamble, prefixes, speeches = parts[0], parts[1::2], parts[2::2]
    lines = text.count("\n") + 1
    # The usual case: each line has a speaker, and so no line has a stamp before the speech.
    if len(prefixes) == lines and not speeches[0].startswith((" (", " [")):
        speakers = evident_speakers(prefixes)
        if speakers:
            return list(map(Turn, map(speakers.__getitem__, prefixes), map(str.strip, speeches)))
    if (turns := stamped_turns(text)) is not None:
        return turns
    speakers = speakers_among(prefixes, lines - text.count("\n\n"))
    if not speakers:
        return _turns_under_names(text)

    said = [("", [preamble])]
    for prefix, speech in zip(prefixes, speeches, strict=True):
        if prefix in speakers:
            said.append((speakers[prefix], [speech]))
        else:
            said[-1][1].append(f"\n{prefix}:{speech}")
    joined = [Turn(speaker, "".join(pieces).strip()) for speaker, pieces in said]
    return joined if joined[0].text else joined[1:]


def _turns_under_names(text: str) -> list[Turn]:
    """A turn for each paragraph if each opens with a line that is a name, and otherwise one."""
    if "\n\n" in text:
        paragraphs = [part.strip().partition("\n") for part in text.split("\n\n") if part.strip()]
        if are_name_lines([first.strip() if rest else "" for first, _, rest in paragraphs]):
            return [
                Turn(name_in(first), rest)
                if rest and could_be_name_line(first.strip())
                else Turn("", first + line_feed + rest)
                for first, line_feed, rest in paragraphs
            ]
    return [Turn("", text)] if text else []
