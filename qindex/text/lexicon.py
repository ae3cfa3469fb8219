"""A hash table from words to ids. Words stay bytes until the whole list is asked for."""

from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U8, U32, U64
from qindex.runtime.kernels import eight_bytes, inline, kernel
from qindex.text.tokenizer import PADDING, Words

_MIX = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_WORD = 4
_SPACE = ord(" ")


class _Table(NamedTuple):
    """An open-addressing hash table, whose slots hold a word's id plus one.

    Word w, with a space after it, is spelling[offsets[w]:offsets[w + 1]]. heads[w] is its first
    eight bytes, which for most words is all that has to be compared.
    """

    slots: U32
    heads: U64
    offsets: I64
    spelling: U8


def _make_table(words: int) -> _Table:
    return _Table(
        np.zeros(_SLOTS_PER_WORD * words, np.uint32),
        np.empty(words, np.uint64),
        np.zeros(words + 1, np.int64),
        np.empty(16 * words, np.uint8),
    )


class Lexicon:
    """The distinct words so far, with ids in order of first appearance. Not thread-safe."""

    def __init__(self) -> None:
        self._table, self._count = _make_table(1024), 0

    def ids_of(self, words: Words) -> U32:
        """Each word's position in `words()`."""
        spelling, edges, _ = words
        tokens, done = np.empty(len(edges), np.uint32), 0
        while True:
            done, self._count = _look_up(spelling, edges, done, self._table, self._count, tokens)
            if done == len(tokens):
                return tokens
            self._grow()

    def words(self) -> list[str]:
        spelling = self._table.spelling[: self._table.offsets[self._count]]
        return spelling.tobytes().decode().split(" ")[:-1]

    def _grow(self) -> None:
        old, count = self._table, self._count
        edges = np.column_stack([old.offsets[:count], old.offsets[1 : count + 1] - 1])
        self._table = _make_table(4 * len(old.heads))
        _look_up(old.spelling, edges, 0, self._table, 0, np.empty(count, np.uint32))


@kernel
def _look_up(
    spelling: U8, edges: I64, first: int, table: _Table, count: int, tokens: U32
) -> tuple[int, int]:
    """Look up words from `first` until the table is full. Returns the next one, and the size."""
    mask = np.uint64(len(table.slots) - 1)
    for token in range(np.uint64(first), np.uint64(len(edges))):
        start, stop = edges[token, 0], edges[token, 1]
        head = digest = _load(spelling, start, stop)
        for at in range(start + 8, stop, 8):
            digest = _mix_bits(digest) + _load(spelling, at, stop)
        slot = _mix_bits(digest) & mask
        while table.slots[slot]:
            word = np.uint32(table.slots[slot] - 1)
            if table.heads[word] == head and (
                stop - start < 8 or _is_word(table, word, spelling[start:stop])
            ):
                break
            slot = (slot + np.uint64(1)) & mask
        else:
            if not _append(table, count, spelling[start:stop]):
                return int(np.int64(token)), count
            table.heads[count], table.slots[slot] = head, count + 1
            count += 1
        tokens[token] = table.slots[slot] - 1
    return len(edges), count


@inline
def _load(spelling: U8, start: int, stop: int) -> np.uint64:
    """Up to eight bytes as an integer."""
    return eight_bytes(spelling, start) << np.uint64(64 - 8 * min(stop - start, 8))


@inline
def _mix_bits(digest: np.uint64) -> np.uint64:
    product = (digest ^ digest >> np.uint64(32)) * _MIX
    return product ^ product >> np.uint64(32)


@inline
def _is_word(table: _Table, word: np.uint32, letters: U8) -> bool:
    known = table.spelling[table.offsets[word] : table.offsets[word + 1] - 1]
    if len(known) != len(letters):
        return False
    differences = 0
    for at in range(8, len(letters)):
        differences |= known[at] ^ letters[at]
    return not differences


@inline
def _append(table: _Table, count: int, letters: U8) -> bool:
    """Store the bytes of word `count`. Returns False if there is no room."""
    start = table.offsets[count]
    if count == len(table.heads) or start + len(letters) + PADDING >= len(table.spelling):
        return False
    for at, letter in enumerate(letters):
        table.spelling[start + at] = letter
    table.spelling[start + len(letters)] = _SPACE
    table.offsets[count + 1] = start + len(letters) + 1
    return True
