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
from qindex.readers.transcripts.stamps import stamped_turns

_ROLE_WITHIN_LINE = re.compile(rf"\s(?=(?:{ROLES})[ _]?\d* ?:)", re.IGNORECASE)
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
    if _ROLE_WITHOUT_COLON.match(text):
        text = _ROLE_WITHOUT_COLON.sub(r"\1\2: ", text)
    if "：" in text:
        text = _WIDE_COLON.sub(r"\1: ", text)
    if ":" not in text:
        return _turns_under_names(text)
    if "\n" not in text and likeness(text.partition(":")[0][:80]) is Likeness.ROLE:
        text = _ROLE_WITHIN_LINE.sub("\n", text)  # a dialogue that was flattened to fit a cell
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
