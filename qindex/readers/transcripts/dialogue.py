"""Plain text, with or without `Speaker:` prefixes → turns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from qindex.calls import Turn
from qindex.readers.drafts import Draft
from qindex.readers.limits import MAX_CALL_CHARACTERS, check_call_length
from qindex.readers.sources import Source
from qindex.readers.transcripts.turns import speaker_name

_ROLES = (
    "agent|customer|caller|client|cliente|operator|advisor|adviser|representative|rep|user|"
    "assistant|system|bot|ivr|speaker|spk|interviewer|conseiller|conseillère|appelant|usager|agente"
)
_ROLE = re.compile(rf"(?:{_ROLES})[ _-]?(?:\d+|(?<=[ _-])[a-z])?", re.IGNORECASE)
_ROLE_WITHIN_LINE = re.compile(rf"\s(?=(?:{_ROLES})[ _]?\d* ?:)", re.IGNORECASE)
_NAME_WORD = re.compile(r"[(\[]?[^\W_][\w.'’/-]*[)\],]?")
_NAME_PARTICLES = frozenset(["de", "du", "da", "di", "del", "der", "den", "la", "le", "van", "von"])
_MAX_NAME_WORDS = 5

# Starting at a literal line feed lets the regex engine leap from line to line. The colon of a
# time ends no prefix, and one in bold type takes its closing stars along.
PREFIX = re.compile(r"\n([^\n:]{1,48}+):(?!(?<=\d:)\d\d)(?:\*\*(?=\s))?")

_TIME = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AP]M)?"
_STAMP = rf"[\[(](?:\d{{4}}-\d\d-\d\d[ T])?{_TIME}(?: ?(?:-->|-|–) ?{_TIME})?[\])]"
_STAMPS = re.compile(rf"(?<=\n){_STAMP}[ \t-]*| ?{_STAMP}(?= ?:)", re.IGNORECASE)
# A time without brackets may be a spoken one, so it is a stamp only beside a name.
_TIME_THEN_NAME = re.compile(
    rf"\n{_TIME}[ \t][ \t-]*+(?P<name>[^\n:]{{1,48}}+):(?=\s)", re.IGNORECASE
)
# Otter, Teams and Zoom put the name and the time on a line of their own, above the speech.
_NAME_THEN_TIME = re.compile(
    rf"\n(?P<name>[^\n:]{{1,48}}?)(?:\] |[ \t]{{2,8}}|\t){_TIME}[ \t]*+(?=\n)", re.IGNORECASE
)
# Looking for stamps costs more than all the rest, so it waits for a hint near the top: a line
# whose first colon is in a time, and a number that opens the line or is set off from its words.
_STAMP_HINT = re.compile(r"\n(?=[^\n:]{1,64}+:\d\d)(?:[^\n:]*?(?:[\[(\t]|[\] ] ))?\d")
_STAMP_HINT_CHARACTERS = 600


def read_text(source: Source) -> Iterator[Draft]:
    yield Draft(turns=turns_of_text(source.text(MAX_CALL_CHARACTERS)))


def turns_of_text(text: str) -> list[Turn]:
    """Split at the lines that start with a speaker. Other lines go on with the turn before."""
    check_call_length(len(text))
    text = text.strip()
    if ":" not in text:
        return [Turn("", text)] if text else []
    if "\n" not in text and _ROLE.fullmatch(text.partition(":")[0].rstrip()):
        text = _ROLE_WITHIN_LINE.sub("\n", text)  # a dialogue that was flattened to fit a cell
    text = "\n" + text
    if _STAMP_HINT.search(text, 0, _STAMP_HINT_CHARACTERS):
        text = _without_stamps(text)

    parts = PREFIX.split(text)
    preamble, prefixes, speeches = parts[0], parts[1::2], parts[2::2]
    speakers = speakers_among(prefixes, text)
    if not preamble:
        with suppress(KeyError):  # the usual case, in which every prefix is a speaker
            return list(map(Turn, map(speakers.__getitem__, prefixes), map(str.strip, speeches)))

    turns = [("", [preamble])]
    for prefix, speech in zip(prefixes, speeches, strict=True):
        if prefix in speakers:
            turns.append((speakers[prefix], [speech]))
        else:
            turns[-1][1].append(f"\n{prefix}:{speech}")
    joined = [Turn(speaker, "".join(pieces).strip()) for speaker, pieces in turns]
    return joined if joined[0].text else joined[1:]


def _without_stamps(text: str) -> str:
    def as_prefix(found: re.Match[str]) -> str:
        return f"\n{found['name']}:" if _name_in(found["name"]) else found[0]

    if len(_NAME_THEN_TIME.findall(text)) > 1:  # one such line may be a note, as "Due  10:30"
        text = _NAME_THEN_TIME.sub(as_prefix, text)
    return _STAMPS.sub("", _TIME_THEN_NAME.sub(as_prefix, text))


def speakers_among(prefixes: Sequence[str], text: str) -> dict[str, str]:
    """The speaker that each prefix names, for those that name one.

    "Agent:" always does. "Problem:" may just as well be a spoken word, so anything else has to
    look like a name, in a text where such prefixes recur or start at least half of the lines.
    """
    distinct = set(prefixes)
    names = {prefix: name for prefix in distinct if (name := _name_in(prefix))}
    if len(names) == len(distinct) < len(prefixes):  # all are names, and one recurs
        return names
    roles = {prefix: name for prefix, name in names.items() if _ROLE.fullmatch(name)}
    if len(roles) == len(names):
        return roles
    prefixed = sum(map(names.__contains__, prefixes))
    lines = sum(map(bool, text.split("\n")))
    is_dialogue = prefixed > len(names) or prefixed >= max(2, lines / 2)
    return names if is_dialogue else roles


@lru_cache(maxsize=4096)
def _name_in(prefix: str) -> str | None:
    name = prefix.strip().strip("*[]<>- ")
    words = name.split()
    if _ROLE.fullmatch(name):
        return speaker_name(name)
    if not 0 < len(words) <= _MAX_NAME_WORDS or not name[0].isalpha():
        return None
    if not all(map(_NAME_WORD.fullmatch, words)) or name.lower() in ("http", "https"):
        return None
    if len(words) > 1:
        # "Priya Raman" is a name. "So here's the thing" is not, nor is the "At 10" of "At 10:30".
        is_capitalised = all(not word[0].islower() or word in _NAME_PARTICLES for word in words)
        if not is_capitalised or (words[-1].isdigit() and len(words[0]) <= 2):
            return None
    return speaker_name(name)
