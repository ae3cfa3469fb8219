"""Catch typos and reviewers' notes before they become themes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from qindex.errors import NewThemeError
from qindex.labels import label_key

_SHOWN = 10
_SENTENCE_WORDS = 8
# What tells the themes of a series apart: "line 4" and "line 5", "plan A" and "plan B".
_SERIAL = re.compile(r"\d+|(?<=\w )(?:[a-rt-z]|[ivx]{2,4})\b")
_DOUBT = (
    r"maybe|probably|possibly|unsure|not sure|unclear|no idea|don t know|dunno|idk|tbd|tbc|todo"
    r"|i think|i guess|should be|peut etre|pas sure?|je (?:ne )?sais pas|a verifier|a revoir|a voir"
)
_VERDICT = (
    r"ok|okay|k|yes|y|no|n|x+|true|false|correct|incorrect|right|wrong|good|bad|fine|agreed?|same"
    r"|ditto|done|check|checked|skip|skipped|ignore|delete|remove|duplicate|none|n a|unknown"
    r"|looks \w+|(?:see|as) (?:above|below|predicted)|ask [a-z]+ about .*"
    r"|no changes?|unchanged|keep|(?:leave )?as is"
    r"|oui|non|vrai|faux|idem|bon|vu|d accord"
)
_NOTE = re.compile(rf"(?:(?:{_VERDICT}) ?)+|(?:.* )?(?:{_DOUBT})(?: .*)?")
# What sets a remark apart from a theme: "fares - check", "fares (wrong)".
_REMARK_BREAK = re.compile(r"\s[-–—]+\s|[(\[,;:]")


def check_new_themes(new: Iterable[str], known: Iterable[str]) -> None:
    """Refuse labels that would start a theme by mistake.

    A label is suspect if it looks like a note ("?", "ok", "not sure"), or if it is a letter or two
    away from another theme ("Hotel" beside "Hotels"). Themes that differ in a number or a serial
    letter ("line 4" and "line 5") are distinct. A bare number is a note, unless some theme is one.

    Args:
        new: the labels about to be stored. Those that name a known theme pass.
        known: the themes so far.

    Raises:
        NewThemeError: some labels are suspect. The message names them, and says why.
    """
    known = list(known)
    known_keys = set(map(label_key, known))
    labels = {label_key(label): label for label in dict.fromkeys(new)}
    labels = {key: label for key, label in labels.items() if key not in known_keys}
    if not labels:
        return
    themes = _Themes(known)
    longest = max((len(_words(theme).split()) for theme in known), default=0)
    allows_numbers = not known or any(map(_is_number, known))
    problems = []
    for label in labels.values():
        if similar := themes.most_like(label):
            problems.append(f"{label!r} resembles {similar!r}")
        elif _is_note(label, longest) or (_is_number(label) and not allows_numbers):
            problems.append(f"{label!r} looks like a note")
        else:
            themes.add(label)
    if problems:
        more = f"; and {len(problems) - _SHOWN:,} more" if len(problems) > _SHOWN else ""
        raise NewThemeError(
            f"some labels would become new themes: {'; '.join(problems[:_SHOWN])}{more}. "
            "Correct them, or pass `new_themes=True` if they are meant"
        )


class _Themes:
    """Themes by their serial numbers, so that a label is compared only within its own series."""

    def __init__(self, themes: Iterable[str]) -> None:
        self._by_serial: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        self._by_part: dict[str, str] = {}
        for theme in themes:
            self.add(theme)

    def add(self, theme: str) -> None:
        words = _words(theme)
        self._by_serial[_serial(words)][words] = theme
        # The name in another order, without its number, and without its parent.
        leaf = _words(re.split(r"[/>]", theme)[-1])
        for part in (words, _SERIAL.sub("", words), leaf):
            self._by_part[_sorted_words(part)] = theme

    def most_like(self, label: str) -> str | None:
        if not (words := _words(label)):
            return None
        if theme := self._by_part.get(_sorted_words(words)):
            is_reordered_number = _serial(words) and _serial(words) != _serial(_words(theme))
            if not is_reordered_number:  # "1.2" is not "2.1"
                return theme
        series = self._by_serial[_serial(words)]
        for other in get_close_matches(words, series, n=5, cutoff=0.7):
            if _is_typo(words, other):
                return series[other]
        return self._remarked_on(label)

    def _remarked_on(self, label: str) -> str | None:
        """The theme in a label such as "OK - Hotels", "Hotels (check)" or "Hotels ok"."""
        parts = map(_words, _REMARK_BREAK.split(label))
        name = " ".join(part for part in parts if part and not _NOTE.fullmatch(part))
        name = re.sub("^(?:ok|yes) | (?:ok|yes|correct|wrong)$", "", name)
        return self._by_serial[_serial(name)].get(name)


def _words(label: str) -> str:
    """A label's words, without case, punctuation or Latin accents."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label_key(label)))
    spaced = "".join(" " if unicodedata.category(c)[0] in "PSZC" else c for c in plain)
    return " ".join(re.findall(r"\d+|[^\d ]+", unicodedata.normalize("NFC", spaced)))


def _sorted_words(words: str) -> str:
    """Without "and", which is also written as punctuation: "lost & found", "lost/found"."""
    return " ".join(sorted(word for word in words.split() if word not in ("and", "et")))


def _serial(words: str) -> tuple[str, ...]:
    return tuple(serial.lstrip("0") for serial in _SERIAL.findall(words))


def _is_typo(words: str, other: str) -> bool:
    """One wrong letter makes a typo, and two do if the words that differ are long."""
    shared = set(words.split()) & set(other.split())
    a, b = ("".join(w for w in text.split() if w not in shared) for text in (words, other))
    length = max(len(a), len(b))
    if length >= 5 and sorted(a.removesuffix("s")) == sorted(b.removesuffix("s")):
        return True  # swapped letters, in the singular or the plural
    matched = sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks())
    return length - matched <= (2 if length >= 8 else 1 if length >= 4 or shared else 0)


def _is_number(label: str) -> bool:
    return _words(label).replace(" ", "").isdecimal()


def _is_note(label: str, longest_theme: int) -> bool:
    words = _words(label)
    is_sentence = len(words.split()) >= max(_SENTENCE_WORDS, longest_theme + 3)
    return not words or "?" in label_key(label) or is_sentence or bool(_NOTE.fullmatch(words))
