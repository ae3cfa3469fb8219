"""HTML in chats and e-mails → the text that a person saw."""

import html
import re

_BLOCKS = (
    "p|div|br|hr|li|ul|ol|dl|dt|dd|tr|table|thead|tbody|tfoot|caption|h[1-6]|blockquote|pre|"
    "section|article|header|footer|center|html|body"
)
_INLINE = "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|mark|code|strike|del|ins|wbr"
_SPACED = "td|th|img|at"
_NAME = r"[a-z][\w:-]*+"
_VALUE = r"""\s*=\s*(?:"[^"]*+"|'[^']*+'|[^\s"'<>]++)"""
# A tag is a closing tag, an element of HTML, or anything with an attribute that has a value. So a
# recogniser's <unk>, "<a lot of noise>" and "<5 pounds but >20" are not tags.
_TAG = re.compile(
    rf"<(?!unk>)(?:/(?P<closing>{_NAME})|(?P<bare>{_BLOCKS}|{_INLINE}|{_SPACED}|[ovw]:\w+)"
    rf"|(?P<opening>{_NAME})(?:\s++{_NAME}(?!\s*=))*+\s++{_NAME}{_VALUE}"
    rf"(?:\s*+{_NAME}(?:{_VALUE})?)*+|!doctype[^<>]*+)\s*+/?>",
    re.IGNORECASE,
)
# An unclosed one runs to the end, as in a browser. That also keeps the search linear.
_INVISIBLE = re.compile(
    r"<!--.*?(?:-->|\Z)|<(style|script|head)(?:\s[^<>]*+)?>.*?(?:</\1\s*>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_BLOCK_NAMES = re.compile(_BLOCKS, re.IGNORECASE)
_INLINE_NAMES = re.compile(_INLINE, re.IGNORECASE)
# `html.unescape` alone would also read the "&not" of "this&nothing".
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});", re.IGNORECASE)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # in a recogniser's terminal output


def has_markup(text: str) -> bool:
    return bool(
        ("<" in text and _has_html(text))
        or ("&" in text and _ENTITY.search(text))
        or "\x1b" in text
    )


def _has_html(text: str) -> bool:
    return bool(_TAG.search(text)) or "-->" in text.partition("<!--")[2]


def without_markup(text: str) -> str:
    """The text without tags and with entities decoded. A block element ends a line."""
    if not has_markup(text):
        return text
    text = _COLOUR_CODE.sub("", text)
    # With no tags, any HTML in it has been escaped once more on its way here.
    source = text if _has_html(text) else _unescaped(text)
    if not _has_html(source):
        return _unescaped(source)
    visible = _unescaped(_TAG.sub(_separator, _INVISIBLE.sub(" ", source)))
    return "\n".join(filter(None, (" ".join(line.split()) for line in visible.split("\n"))))


def _separator(tag: re.Match[str]) -> str:
    name = tag["closing"] or tag["bare"] or tag["opening"] or ""
    return "\n" if _BLOCK_NAMES.fullmatch(name) else "" if _INLINE_NAMES.fullmatch(name) else " "


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\xa0", " "), text)
