"""What a word is.

A word is a run of letters, digits and marks, case-folded and in NFC, with its accents. An
apostrophe stays inside a word ("don't", "aujourd'hui") unless it ends a French elision ("l'eau"
is "l", "eau"). Each Han or hiragana character is a word. Tags such as "[noise]" and "<unk>" are
dropped.

Python's Unicode tables deal with what is beyond ASCII, and a kernel then finds the words.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U8, U32
from qindex.runtime.kernels import inline, kernel

PADDING = 8  # bytes after the last word, so that words can be read eight bytes at a time

_LONGEST_TAG = 60
_TEXT_END = 0xFF  # never part of UTF-8
_APOSTROPHE, _SPACE, _Q, _U = b"' qu"
_SQUARE, _SQUARE_END, _ANGLE, _ANGLE_END = b"[]<>"
_ELIDED_LETTERS = tuple(b"cdjlmnst")

# Each byte's lower case if it can be in a word, else 0, or _MARK for one that needs a closer look.
_MARK = 1
_FOLDED = np.array(
    [ord(chr(byte).lower()) if re.match(r"\w", chr(byte)) else 0 for byte in range(128)]
    + [*range(128, 256)],
    np.uint8,
)
_FOLDED[[_APOSTROPHE, _SQUARE, _ANGLE, _TEXT_END]] = _MARK
_UNSPACED = "\u3041-\u3096\u3400-\u9fff\U00020000-\U000323af"
_NOT_A_PLAIN_LETTER = re.compile(rf"[^\x00-\x7f\w]|[\u02bc{_UNSPACED}]")


class Words(NamedTuple):
    """Word i is spelling[edges[i, 0]:edges[i, 1]], in UTF-8. `lengths` counts each text's words."""

    spelling: U8
    edges: I64
    lengths: U32


def pack(texts: Iterable[str]) -> bytes:
    """Texts end to end, as `find_words` takes them."""
    raw = [text if text.isascii() else _as_raw_bytes(text) for text in texts]
    raw.append("")
    return chr(_TEXT_END).join(raw).encode("latin-1")


def find_words(packed: Iterable[bytes]) -> Words:
    spelling = np.frombuffer(bytearray().join([*packed, bytes(PADDING)]), np.uint8)
    edges, lengths = np.empty(len(spelling), np.int64), np.empty(len(spelling), np.uint32)
    edge_count, text_count = _find(spelling, edges, lengths)
    return Words(spelling, edges[:edge_count].reshape(-1, 2), lengths[:text_count])


def words_of(text: str) -> list[str]:
    spelling, edges, _ = find_words([pack([text])])
    return [spelling[start:stop].tobytes().decode() for start, stop in edges.tolist()]


def _as_raw_bytes(text: str) -> str:
    """UTF-8, a character for each byte, to be joined with ASCII that then needs no encoding."""
    return _normalise(text).encode().decode("latin-1")


def _normalise(text: str) -> str:
    """Fold the text, leaving no character beyond ASCII that is not part of a word."""
    folded = unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())
    return _NOT_A_PLAIN_LETTER.sub(lambda found: _replacement(found[0]), folded)


@cache
def _replacement(character: str) -> str:
    category = unicodedata.category(character)
    if character in "’ʼ‘´":
        return "'"
    if category == "Lo":
        return f" {character} "
    if "\ufe00" <= character <= "\ufe0f" or (category == "Cf" and character != "\u200b"):
        return ""  # variation selectors, soft hyphens, joiners and direction marks are unseen
    return character if category in ("Mn", "Mc") else " "


@kernel
def _find(data: U8, edges: I64, lengths: U32) -> tuple[int, int]:
    """Fold `data` in place, and list where words start and stop. Returns the edges and texts."""
    at = edge_count = text_count = text_edges = 0
    while at < len(data):
        byte, size = data[np.uint64(at)], 1
        letter, in_word = _FOLDED[byte], edge_count & 1
        if letter == _MARK:
            letter = np.uint8(0)
            if byte == _TEXT_END:
                lengths[text_count] = (edge_count + in_word - text_edges) // 2
                text_count, text_edges = text_count + 1, edge_count + in_word
            elif byte != _APOSTROPHE:
                size = _tag_size(data[at:])
            elif in_word and _FOLDED[data[at + 1]] > _MARK:
                letter = np.uint8(0 if _is_elision(data[edges[edge_count - 1] : at]) else byte)
        # Written always and kept at a change: a branch here would often be mispredicted.
        data[np.uint64(at)], edges[np.uint64(edge_count)] = letter, at
        edge_count += (letter != 0) != in_word
        at += size
    return edge_count, text_count


@inline
def _is_elision(word: U8) -> bool:
    """c', d', j', l', m', n', s', t', and qu' with its compounds such as jusqu'."""
    if len(word) == 1:
        return word[0] in _ELIDED_LETTERS
    return bool(word[-2] == _Q and word[-1] == _U)


@inline
def _tag_size(data: U8) -> int:
    """The size of the tag that `data` starts with, or 1 for a bracket that opens none."""
    if data[0] == _ANGLE and data[1] == _SPACE:
        return 1  # "less than"
    closer = _SQUARE_END if data[0] == _SQUARE else _ANGLE_END
    for size in range(1, _LONGEST_TAG):
        if data[size] == closer:
            return size + 1
        if data[size] == _TEXT_END:
            break
    return 1
