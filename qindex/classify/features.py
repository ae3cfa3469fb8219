"""The linear model's features: terms, their character n-grams, their context, and call length.

A feature is a 32-bit key: a hash of its text, with its kind in the low bits. So the model needs no
list of phrases, and does not depend on how a batch numbers its words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F64, I64, U32, U64, offsets_of, rows_of, take_rows
from qindex.runtime.kernels import inline, kernel
from qindex.text.terms import BLANK, Terms
from qindex.text.transcripts import Transcripts, hash_texts

# The kinds of feature.
TERM = 0
NGRAM = 1  # consecutive characters of a word, which a misheard or inflected form still has
JUNCTION = 2  # the letters on both sides of a space, which survive a wrong word boundary
PAIR = 3  # two adjacent words of one turn
SKIP_PAIR = 4  # two words of the opening with one word between them
TURN_EDGE = 5  # a word that starts or ends a turn
QUARTER = 6  # a word and the quarter of the call that it is in
OPENING = 7  # a word among the call's first few, where callers state their business
LENGTH = 8  # the call's rough number of words or turns
KIND_MASK = 15

_NGRAM_SIZES = (2, 3, 4, 5)
_SHORT_OPENING, _LONG_OPENING = 10, 40
_NO_WORD = np.uint64(0)
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Keys(NamedTuple):
    """Row i has keys[offsets[i]:offsets[i + 1]]. A key may repeat."""

    offsets: I64
    keys: U32


class Extracted(NamedTuple):
    """The features of some calls, in three parts.

    Attributes:
        of_terms: a row for each distinct term, with the features that it brings wherever it is.
        of_tokens: a row for each token, with the features that depend on its context.
        of_calls: shape (calls, n), the features of each call as a whole.
    """

    of_terms: Keys
    of_tokens: Keys
    of_calls: U32


class _Words(NamedTuple):
    """For each term: its hash (0 for a blank), and its first two and last two characters."""

    hashes: U64
    heads: U64
    tails: U64


def extract(transcripts: Transcripts, terms: Terms, length_shares: F64 | float = 1.0) -> Extracted:
    """The length features describe each call as if only this share of it were there."""
    of_terms, words = _term_features(terms.texts)
    tokens = terms.layers[0]
    opening = int(np.minimum(np.diff(transcripts.offsets), _LONG_OPENING).sum())
    capacity = 3 * len(tokens) + 3 * opening + 2 * len(transcripts.turn_lengths)
    of_tokens = Keys(np.zeros(len(tokens) + 1, np.int64), np.empty(capacity, np.uint32))
    _fill_token_keys(
        words,
        tokens,
        transcripts.offsets,
        transcripts.turn_offsets,
        transcripts.turn_lengths,
        of_tokens,
    )
    used = of_tokens.keys[: of_tokens.offsets[-1]]
    return Extracted(
        of_terms, of_tokens._replace(keys=used), _length_keys(transcripts, length_shares)
    )


def _length_keys(transcripts: Transcripts, shares: F64 | float) -> U32:
    words, turns = (
        np.ceil(shares * (offsets[1:] - offsets[:-1]))
        for offsets in (transcripts.offsets, transcripts.turn_offsets)
    )
    keys = np.empty((len(transcripts), 4), np.uint32)
    _fill_length_keys(words, turns, keys)
    return keys


def attribute(transcripts: Transcripts, terms: Terms) -> tuple[U32, U32]:
    """Every occurrence of a feature of words, as its key and a term that it is due to.

    A feature of two words is listed once for each of them.
    """
    of_terms, of_tokens, _ = extract(transcripts, terms)
    said = terms.layers.ravel().astype(np.int64)
    tokens, kinds = rows_of(of_tokens.offsets), of_tokens.keys & KIND_MASK
    distances = np.select([(kinds == PAIR) | (kinds == JUNCTION), kinds == SKIP_PAIR], [1, 2])
    paired = distances > 0
    keys = take_rows(of_terms.keys, of_terms.offsets, said), of_tokens.keys, of_tokens.keys[paired]
    owners = (
        terms.layers.ravel().repeat(np.diff(of_terms.offsets)[said]),
        terms.layers[0, tokens],
        terms.layers[0, (tokens + distances)[paired]],
    )
    return np.concatenate(keys), np.concatenate(owners)


def _term_features(texts: Sequence[str]) -> tuple[Keys, _Words]:
    """A space on each side of a term marks the n-grams that start or end it."""
    characters = np.frombuffer(f" {' '.join(texts)} ".encode("utf-32-le"), np.uint32)
    spaces = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    words = _Words(hash_texts(texts), *np.zeros((2, len(texts)), np.uint64))
    if BLANK in texts:
        words.hashes[texts.index(BLANK)] = _NO_WORD
    capacity = len(_NGRAM_SIZES) * len(characters) + len(texts)
    out = Keys(np.zeros(len(texts) + 1, np.int64), np.empty(capacity, np.uint32))
    _fill_term_keys(characters, spaces, words, out)
    return out._replace(keys=out.keys[: out.offsets[-1]]), words


@inline
def _key(kind: int, first: np.uint64, second: np.uint64 | int) -> np.uint32:
    mixed = np.uint64(first) * _MIX + np.uint64(second)
    mixed = (mixed ^ mixed >> np.uint64(32)) * _MIX
    return np.uint32((mixed >> np.uint64(36)) << np.uint64(4) | np.uint64(kind))


@inline
def _append(out: Keys, size: int, key: np.uint32) -> int:
    out.keys[np.uint64(size)] = key
    return size + 1


@kernel
def _fill_term_keys(characters: U32, spaces: I64, words: _Words, out: Keys) -> None:
    """Term i lies between the spaces at characters[spaces[i]] and characters[spaces[i + 1]]."""
    size = 0
    for term, word in enumerate(words.hashes):
        if word != _NO_WORD:
            text = characters[spaces[term] : spaces[term + 1] + 1]
            words.heads[term] = text[1] * _MIX + text[2]
            words.tails[term] = text[-3] * _MIX + text[-2]
            size = _append(out, size, _key(TERM, word, 0))
            for length in _NGRAM_SIZES:
                for start in range(len(text) - length + 1):
                    ngram = np.uint64(0)
                    for character in text[start : start + length]:
                        ngram = ngram * _MIX + character
                    size = _append(out, size, _key(NGRAM, ngram, length))
        out.offsets[term + 1] = size


@kernel
def _fill_token_keys(
    words: _Words, tokens: U32, offsets: I64, turn_offsets: I64, turn_lengths: U32, out: Keys
) -> None:
    """A feature of two words is listed under the first of them."""
    size = 0
    for call in range(len(offsets) - 1):
        start, length = offsets[call], offsets[call + 1] - offsets[call]
        stop = start
        for turn_length in turn_lengths[turn_offsets[call] : turn_offsets[call + 1]]:
            start, stop = stop, stop + turn_length
            for at in range(start, stop):
                word, position = words.hashes[tokens[at]], at - offsets[call]
                if word != _NO_WORD:
                    size = _append_position(out, size, word, position, length)
                    size = _append_pairs(out, size, words, tokens[at:stop], position)
                    if at == start:
                        size = _append(out, size, _key(TURN_EDGE, word, 0))
                    if at == stop - 1:
                        size = _append(out, size, _key(TURN_EDGE, word, 1))
                out.offsets[at + 1] = size


@inline
def _append_position(out: Keys, size: int, word: np.uint64, position: int, length: int) -> int:
    size = _append(out, size, _key(QUARTER, word, (4 * position + 2) // length))
    for opening in (_SHORT_OPENING, _LONG_OPENING):
        if position < opening:
            size = _append(out, size, _key(OPENING, word, opening))
    return size


@inline
def _append_pairs(out: Keys, size: int, words: _Words, rest: U32, position: int) -> int:
    """`rest` runs from the word in question to the end of its turn."""
    word = words.hashes[rest[0]]
    if len(rest) > 1 and words.hashes[rest[1]] != _NO_WORD:
        size = _append(out, size, _key(PAIR, word, words.hashes[rest[1]]))
        size = _append(out, size, _key(JUNCTION, words.tails[rest[0]] * _MIX, words.heads[rest[1]]))
    if position < _LONG_OPENING and len(rest) > 2 and words.hashes[rest[2]] != _NO_WORD:
        size = _append(out, size, _key(SKIP_PAIR, word, words.hashes[rest[2]]))
    return size


@kernel
def _fill_length_keys(word_counts: F64, turn_counts: F64, out: U32) -> None:
    """Each length falls in two overlapping bands, so that similar lengths share a feature."""
    for call in range(len(out)):
        words, turns = np.log2(word_counts[call] + 1), 2 * np.log2(turn_counts[call] + 1)
        for column, band in enumerate((words, words + 0.5, turns, turns + 0.5)):
            out[call, column] = _key(LENGTH, np.uint64(band), column)
