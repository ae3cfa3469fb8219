"""Recognise written and spoken e-mail addresses in folded text (see `masking_scan.fold`)."""

import re
from collections.abc import Iterable, Iterator

from qindex.text.number_words import VALUES
from qindex.text.personal_data import CUE_REACH, TURN, Span, word_set


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words, key=lambda word: (-len(word), word)))})"


PROVIDERS = word_set("gmail hotmail yahoo icloud aol protonmail wanadoo laposte")
_DOMAINS = word_set("com org net edu gov info biz io co uk fr ca de ch eu au nz ie nl")
# Each address has "@", one of PROVIDERS, or one of AT_WORDS followed by one of DOMAIN_WORDS.
AT_WORDS = word_set("at arobase arobas arrobase arrobas")
DOMAIN_WORDS = PROVIDERS | _DOMAINS | word_set("dot point")
EMAIL_REACH = 100  # the longest user name or domain, in characters

_DOT = r"(?:\.|,?\ (?:dot|point|period)\ |\ ?[(\[]dot[)\]]\ ?)"
_JOINER = rf"(?:{_DOT}|[+'-]|\ (?:underscore|dash|hyphen|plus|tiret(?:\ bas|\ du\ \w+)?)\ )"
_NAME = rf"(?:[a-z](?:[ -][a-z]\b)++|\w++)(?:[ -](?:\d+|{_any_of(VALUES)})\b){{0,8}}"
_USER = re.compile(rf"(?<!\w){_NAME}(?:{_JOINER}{_NAME}){{0,6}},?\s?[(\[]?\Z")
_SPOKEN_DOMAIN = re.compile(
    rf"""
    [)\]]?(?:\ the\ rate(?:\ of)?|\ sign)?\s?
    (?: (?:(?:g|hot)\ mail|{_NAME})(?:{_JOINER}{_NAME}){{0,3}}
        (?:{_DOT}(?:{_any_of(_DOMAINS)}|f\ r)|\ dot\ [a-z]{{2,12}})
      | {_any_of(PROVIDERS)}(?:\ com|\ fr)?
    )\b
    """,
    re.VERBOSE,
)
_BARE_DOMAIN = re.compile(rf"{_any_of(PROVIDERS)} (?:com|fr|net|co uk)\b")
_WRITTEN_USER = re.compile(r"\w[\w.%+'-]*\Z")
_WRITTEN_DOMAIN = re.compile(r"[\w-]+(?:\.[\w-]+)*\.[a-z_]{2,}")
_EMAIL_CUE = re.compile(rf"mail|add?ress|courriel|{_any_of(PROVIDERS)}")
# "Visit us at example dot com" names a web site.
_NOT_A_USER = word_set(
    "us me it them you him her is are was be or and look looking looked online available website "
    "site page here there out up in on more found account order ordered bought shop work works "
    "at to use"
)


def find_email(text: str, start: int, stop: int) -> Iterator[Span]:
    """Find the address, written or spoken, whose "@" or "at" is text[start:stop].

    That is empty in an address that has lost its punctuation, such as "jsmith gmail com".
    """
    first = max(start - EMAIL_REACH, 0)
    domain = (_WRITTEN_DOMAIN if start < stop else _BARE_DOMAIN).match(text, stop)
    user = domain and _WRITTEN_USER.search(text, first, start)
    if not user:
        if start < stop:
            domain = _SPOKEN_DOMAIN.match(text, stop, stop + EMAIL_REACH)
        user = domain and _USER.search(text, first, start)
    if not (user and domain):
        return
    if text[start:stop] in ("at", "") and (name := user[0].strip(" ,\n")).isalpha():
        # A plain word before "at" needs some other sign that this is an address.
        has_cue = _EMAIL_CUE.search(text, max(start - CUE_REACH, 0), domain.end())
        if name in _NOT_A_USER or not (has_cue or " dot " in domain[0]):
            return
    for position, part in enumerate(TURN.finditer(text, user.start(), domain.end())):
        yield Span(*part.span(), "email", position > 0)
