"""Which words at the start of a line are a speaker's name, and which are speech."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from qindex.readers.transcripts.turns import speaker_name

ROLES = (
    "agent|customer|caller|client|cliente|operator|advisor|adviser|representative|rep|user|"
    "assistant|system|bot|ivr|speaker|spk|interviewer|conseiller|conseillère|appelant|usager|agente"
)
# Starting at a literal line feed lets the regex engine leap from line to line. The colon of a
# time ends no prefix, and one in bold type takes its closing stars along.
PREFIX = re.compile(r"\n([^\n:]{1,80}+):(?!(?<=\d:)\d\d|//)(?:\*\*(?=\s))?")

_ROLE = re.compile(rf"(?:{ROLES})[ _-]?(?:\d+|(?<=[ _-])[a-z])?", re.IGNORECASE)
_ASIDE = re.compile(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]")  # pronouns, a company, "(Guest)"
_PHONE_NUMBER = re.compile(r"\+?[\d ()*.-]{7,}")
_PARTICLES = frozenset(["de", "du", "da", "di", "del", "der", "den", "la", "le", "van", "von"])
_SENTENCE_WORD = re.compile(
    r"\b(?:(?-i:a|I)|the|is|are|was|were|be|it|this|that|my|your|you|we|he|she|they|me|to|at|by|"
    r"and|but|or|said|says|have|has|here|there|what|please|until|about|around|"
    r"je|tu|il|elle|nous|vous|est|et|une?|mon|ma|votre|que|à|vers|voici)(?![\w-])",
    re.IGNORECASE,
)
_MAX_NAME_WORDS = 8
_MAX_PLAIN_NAME_WORDS = 4
_NEARLY_ALL = 0.8


class Likeness(IntEnum):
    """How much some words look like a speaker's name."""

    NONE = 0
    PHRASE = 1  # "the thing is", or a contact saved as "the boss"
    POSSIBLE = 2  # "odo fenn", "account number"
    NAME = 3  # "Mara Quill (she/her)", "Mara - Acme", "+44 7700 900123", "Problem"
    ROLE = 4  # "Agent", "Speaker 2"


@lru_cache(maxsize=4096)
def name_in(prefix: str) -> str:
    return speaker_name(prefix.strip().strip("*[]<>-~ \u202f").lstrip("#"))


@lru_cache(maxsize=4096)
def likeness(prefix: str) -> Likeness:
    name = name_in(prefix)
    if _ROLE.fullmatch(name):
        return Likeness.ROLE
    if _PHONE_NUMBER.fullmatch(name):
        return Likeness.NAME
    name = _ASIDE.sub("", prefix.strip().strip("*"))
    words = re.findall(r"[^\W_]\S*", name)
    if not 0 < len(words) <= _MAX_NAME_WORDS or not any(map(str.isalpha, name)):
        return Likeness.NONE
    is_capitalised = all(not word[0].islower() or word in _PARTICLES for word in words)
    is_time = words[-1].isdigit() and len(words[0]) <= 2  # the "At 10" of "At 10:3"
    if (is_capitalised or len(words) == 1) and not is_time and not re.search(r"[?!]", name):
        return Likeness.NAME
    if len(words) <= _MAX_PLAIN_NAME_WORDS and not _SENTENCE_WORD.search(name):
        return Likeness.POSSIBLE
    return Likeness.PHRASE


def evident_speakers(prefixes: Sequence[str]) -> dict[str, str] | None:
    """A shortcut for `speakers_among`, if all prefixes are roles, or are names and one recurs."""
    distinct = set(prefixes)
    least = Likeness.NAME if len(distinct) < len(prefixes) else Likeness.ROLE
    if min(map(likeness, distinct)) < least:
        return None
    return {prefix: name_in(prefix) for prefix in distinct}


def speakers_among(prefixes: Sequence[str], lines: int) -> dict[str, str]:
    """The speaker that each `Name:` prefix names, for those that name one.

    "Agent:" always does. "Problem:" may just as well be a spoken word. So the less a prefix looks
    like a name, the more the text around it has to look like a dialogue.

    Args:
        lines: the number of lines in the text that could start a turn.
    """
    counts = Counter(prefixes)
    kinds = {prefix: likeness(prefix) for prefix in counts}
    roles = [prefix for prefix, kind in kinds.items() if kind is Likeness.ROLE]
    is_script = len(prefixes) >= max(2, _NEARLY_ALL * lines)
    # Where two roles are talking, a single "account number:" is part of a turn.
    least = Likeness.POSSIBLE if is_script and len(roles) < 2 else Likeness.NAME
    least_recurring = Likeness.PHRASE if is_script else Likeness.POSSIBLE
    names = [
        prefix
        for prefix, kind in kinds.items()
        if kind >= (least_recurring if counts[prefix] > 1 else least)
    ]
    prefixed = sum(map(counts.__getitem__, names))
    is_dialogue = prefixed > len(names) or prefixed >= max(2, lines / 2)
    return {prefix: name_in(prefix) for prefix in (names if is_dialogue else roles)}


def are_name_lines(lines: Sequence[str]) -> bool:
    """Whether lines that stand at the same place in each block of a text are speakers' names."""
    counts = Counter(lines)
    names = [line for line in lines if could_be_name_line(line)]
    convincing = [
        name
        for name in names
        if counts[name] > 1 or (likeness(name) >= Likeness.NAME and " " in name)
    ]
    if all(map(str.islower, convincing)):  # such as "ok" and "no", said again and again
        return False
    return min(len(names), 2 * len(convincing)) >= _NEARLY_ALL * len(lines)


def could_be_name_line(line: str) -> bool:
    if not 0 < len(line) <= 80 or line.endswith(("?", "!", ",")) or ":" in line:
        return False
    if line.endswith(".") and not re.search(r"\s(?:[A-Z]|Jr|Sr|Ltd|Inc)\.$", line):
        return False
    return likeness(line) >= Likeness.POSSIBLE
