"""Split text into words.

A word is a run of letters, digits and marks, in lower case and in NFC. It keeps its accents, which
`folding.py` removes later. An apostrophe stays inside a word ("don't", "aujourd'hui") unless it
ends a French elision ("l'eau" is "l", "eau"). Each Han or hiragana character is a word. Markup is
dropped.

Python normalises the characters beyond ASCII, and a kernel then finds the words.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U8, U32
from qindex.runtime.kernels import inline, kernel
from qindex.text.markup import may_have_markup, strip_markup

PADDING = 8  # bytes after the last word, so that words can be read eight bytes at a time

_TEXT_END = 0xFF  # never part of UTF-8
_APOSTROPHE, _Q, _U = b"'qu"
_ELIDED_LETTERS = tuple(b"cdjlmnst")

# Each byte's lower case if it can be in a word, _SPECIAL if that depends on context, and else 0.
_SPECIAL = 1
_LOWER = np.array(
    [ord(chr(byte).lower()) if re.match(r"\w", chr(byte)) else 0 for byte in range(128)]
    + [*range(128, 256)],
    np.uint8,
)
_LOWER[[_APOSTROPHE, _TEXT_END]] = _SPECIAL
_UNSPACED = "\u3041-\u3096\u3400-\u9fff\U00020000-\U000323af"
_NOT_A_PLAIN_LETTER = re.compile(rf"[^\x00-\x7f\w]|[\u02bc{_UNSPACED}]")


class Words(NamedTuple):
    """Word i is spelling[edges[i, 0]:edges[i, 1]], in UTF-8. `lengths` counts each text's words."""

    spelling: U8
    edges: I64
    lengths: U32


def pack(texts: Sequence[str]) -> bytes:
    """Normalise texts and concatenate them, as `find_words` takes them."""
    whole = "".join(texts)
    if may_have_markup(whole):
        texts = [strip_markup(text) if may_have_markup(text) else text for text in texts]
        whole = "".join(texts)
    if not whole.isascii():
        texts = [text if text.isascii() else _as_raw_bytes(text) for text in texts]
    return chr(_TEXT_END).join([*texts, ""]).encode("latin-1")


def find_words(packed: Iterable[bytes]) -> Words:
    """Tokenize a batch of texts that `pack` has prepared."""
    spelling = np.frombuffer(bytearray().join([*packed, bytes(PADDING)]), np.uint8)
    edges, lengths = np.empty(len(spelling), np.int64), np.empty(len(spelling), np.uint32)
    edge_count, text_count = _find(spelling, edges, lengths)
    return Words(spelling, edges[:edge_count].reshape(-1, 2), lengths[:text_count])


def words_of(text: str) -> list[str]:
    """The words of one text."""
    spelling, edges, _ = find_words([pack([text])])
    return [spelling[start:stop].tobytes().decode() for start, stop in edges.tolist()]


def _as_raw_bytes(text: str) -> str:
    """Normalised UTF-8 with one character for each byte, so that it can be joined with ASCII."""
    return _normalise(text).encode().decode("latin-1")


def _normalise(text: str) -> str:
    """Lower the case, and remove every character beyond ASCII that is not part of a word."""
    # The lower case of Turkish İ would be "i" and a combining dot.
    lower = unicodedata.normalize("NFC", text).replace("İ", "i").lower()
    composed = unicodedata.normalize("NFC", lower)
    return _NOT_A_PLAIN_LETTER.sub(lambda found: _replacement(found[0]), composed)


@cache
def _replacement(character: str) -> str:
    category = unicodedata.category(character)
    if character in "’ʼ‘´＇":
        return "'"
    if category == "Lo":
        return f" {character} "
    if "\ufe00" <= character <= "\ufe0f" or (category == "Cf" and character != "\u200b"):
        return ""  # variation selectors, soft hyphens, joiners and direction marks are invisible
    return character if category in ("Mn", "Mc") else " "


@kernel
def _find(data: U8, edges: I64, lengths: U32) -> tuple[int, int]:
    """Lower the case of `data` in place, and list the positions where words start and stop.

    Returns the number of those edges, and the number of texts.
    """
    edge_count = text_count = text_edges = 0
    for at in range(len(data)):
        byte = data[np.uint64(at)]
        letter, in_word = _LOWER[byte], edge_count & 1
        if letter == _SPECIAL:
            letter = np.uint8(0)
            if byte == _TEXT_END:
                lengths[text_count] = (edge_count + in_word - text_edges) // 2
                text_count, text_edges = text_count + 1, edge_count + in_word
            elif in_word and _LOWER[data[at + 1]] > _SPECIAL:
                letter = np.uint8(0 if _is_elision(data[edges[edge_count - 1] : at]) else byte)
        # Always write the edge, and count it only at a change. A branch would be mispredicted.
        data[np.uint64(at)], edges[np.uint64(edge_count)] = letter, at
        edge_count += (letter != 0) != in_word
    return edge_count, text_count


@inline
def _is_elision(word: U8) -> bool:
    """c', d', j', l', m', n', s', t', and qu' with its compounds such as jusqu'."""
    if len(word) == 1:
        return word[0] in _ELIDED_LETTERS
    return bool(word[-2] == _Q and word[-1] == _U)
