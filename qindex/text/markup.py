"""Remove `[noise]`, `<unk>` and HTML from text. A sentence in brackets is speech, and stays."""

import html
import re

# A few words in brackets are an annotation if they include one of these.
_ANNOTATIONS = (
    "noises?|inaudible|unintelligible|indistinct|incomprehensible|crosstalk|overlapping|silence"
    "|pause|music|laugh(?:s|ter|ing)?|cough(?:s|ing)?|sigh(?:s|ing)?|throat|applause|background"
    "|beep(?:s|ing)?|ring(?:s|ing)|static|speaking|speech|audio|redacted"
    "|bruits?|rires?|musique|toux|soupirs?|sonnerie"
)
_WORD = r"[^\W\d_]+"
_ANNOTATION = rf"(?:{_WORD}[ _-]){{0,3}}(?:{_ANNOTATIONS})(?:[ _-]{_WORD}){{0,3}}"
_TIME = r"\d++(?:[:.,]\d++)++"
_NOT_A_PLACEHOLDER = r"(?!masked_)"

_SQUARE_TAG = rf"""
    \[{_NOT_A_PLACEHOLDER}\ ?
    (?: (?:{_ANNOTATION}|[/*]?[^\W\d][\w=/-]*+) (?:[\ :]\ ?(?:{_TIME}|\d{{1,2}}))?
      | {_TIME} (?:\ ?-*+>?\ ?{_TIME})?
    )
    \ ?\]
"""
# Bare words after a tag's name are attributes only if HTML has them, or another has a value.
_FLAG = "async|autoplay|checked|controls|defer|disabled|hidden|nowrap|open|required|selected"
_ATTRIBUTE = r"""[a-z_:][\w:.-]*+\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]++)"""
_ANGLE_TAG = rf"""
    <{_NOT_A_PLACEHOLDER}
    (?: (?P<code>script|style)\b[^<>]*+>(?:(?!<(?P=code)).)*?</(?P=code)\s*
      | !--(?:(?!<!--).)*?-- | (?:!doctype|\?xml)[^<>]*+
      | \|[\w.]++\|
      | {_ANNOTATION}
      | /?[^\W\d][\w:-]*+
        (?: (?:\s++(?:{_FLAG})\b)*+ | (?:\s++[\w-]++(?!\s*=))*+ \s++{_ATTRIBUTE}
            (?:\s*+{_ATTRIBUTE}|\s++[\w-]++)*+
        )
        \s*+/?
    )>
"""
# Separate patterns, because `re` searches much faster for one that starts with a fixed character.
_TAGS = [
    re.compile(pattern.strip(), re.VERBOSE | re.IGNORECASE | re.DOTALL)
    for pattern in (_ANGLE_TAG, _SQUARE_TAG)
]
_ENTITY = re.compile(r"&#?\w{1,32};")


def may_have_markup(text: str) -> bool:
    return "[" in text or "<" in text or "&" in text


def strip_markup(text: str) -> str:
    """Replace each tag with a space, and each HTML entity with its character."""
    for tag in _TAGS:
        text = tag.sub(" ", text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
