"""One fast pass over a batch of text, to find the few places that may hold personal data.

The scan may report too much, but never too little: `masking.py` has each candidate checked.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, U8, U32, U64
from qindex.runtime.kernels import eight_bytes, inline, kernel
from qindex.text.emails import AT_WORDS, DOMAIN_WORDS, EMAIL_REACH, PROVIDERS
from qindex.text.number_words import REPEATS, VALUES, most_digits
from qindex.text.personal_data import (
    CODE_DIGITS,
    CUE_LENGTH,
    CUE_PARTS,
    CUE_REACH,
    CUE_WORDS,
    DICTATED_DIGITS,
    LINKS,
    NODS,
    NUMBER_DIGITS,
    PIECE_REACH,
    TURN_LINKS,
)

CALL_END = "\x00"
NUMBER, IBAN, EMAIL = range(3)  # the kinds of candidate

# Classes of bytes. A token is a run of bytes of one class, other than _GAP.
_GAP, _LETTER, _DIGIT, _AT, _END = range(5)
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[[*b"abcdefghijklmnopqrstuvwxyz_", *b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]] = _LETTER
_CLASSES[[*b"0123456789"]] = _DIGIT
_CLASSES[ord("@")] = _AT
_CLASSES[ord(CALL_END)] = _END
_NEWLINE, _SQUARE, _ANGLE, _SLASH, _SPACE = b"\n[</ "

# A word's flags. The lowest bits hold the most digits that it can stand for.
_DIGITS_MASK = 7
_IS_LINK, _IS_TURN_LINK, _IS_CUE, _IS_CUE_PART = 8, 16, 32, 64
_IS_AT, _IS_DOMAIN, _IS_PROVIDER = 128, 256, 512
_SLOT_BITS = 12
_MIX = np.uint64(0x9E3779B97F4A7C15)
_LOWER_CASE = np.uint64(0x2020202020202020)


class _Keywords(NamedTuple):
    """An open hash table from a word's first eight bytes to its flags. Key 0 is a free slot."""

    keys: U64
    flags: U32


def fold(text: str) -> bytes:
    """One ASCII byte for each character, so that positions stay the same.

    Digits, spaces and dashes of any script become the ASCII ones, and letters lose their accents.
    """
    if text.isascii():
        return text.encode()
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    folded, wide = codes.astype(np.uint8), np.flatnonzero(codes > 127)
    distinct = np.unique_values(codes[wide])
    table = np.empty(distinct.max() + 1, np.uint8)
    table[distinct] = [_fold_character(chr(code)) for code in distinct.tolist()]
    folded[wide] = table[codes[wide]]
    return folded.tobytes()


@cache
def _fold_character(character: str) -> int:
    category, base = unicodedata.category(character), unicodedata.normalize("NFKD", character)[0]
    if category == "Nd":
        return ord("0") + unicodedata.decimal(character)
    if category == "Sc" or character in "円元":
        return ord("$")
    if category == "Pd" or character in "−ー":
        return ord("-")
    if character in "’ʼ":
        return ord("'")
    if base.isascii() and category != "No":
        return ord(base)
    if category == "Lo":  # scripts without spaces must not run into an address
        return ord("#") if character >= "\u2e80" else ord("_")
    return ord("_") if category[0] in "LM" else ord(" ")


def find_candidates(folded: bytes) -> I64:
    """Scan calls that each end with CALL_END.

    Returns a row of (kind, start, stop) for each candidate. Those of a call are together, and its
    numbers are in order, except that a chain of them is listed again as a whole.
    """
    data = np.frombuffer(folded + bytes(8), np.uint8)  # room to read eight bytes at any position
    starts, stops = np.empty((2, len(data) + 1), np.uint32)
    count = _find_tokens(data[: len(folded)], starts, stops)
    candidates = np.empty((2 * count, 3), np.int64)
    found = _scan(data, starts[:count], stops[1 : count + 1], _keywords(), candidates)
    return candidates[:found]


@cache
def _keywords() -> _Keywords:
    table = _Keywords(np.zeros(1 << _SLOT_BITS, np.uint64), np.zeros(1 << _SLOT_BITS, np.uint32))
    entries = [(word, most_digits(word)) for word in (*VALUES, *REPEATS)]
    for words, flag in (
        (LINKS | NODS, _IS_LINK),
        (TURN_LINKS, _IS_TURN_LINK),
        (CUE_WORDS, _IS_CUE),
        (CUE_PARTS, _IS_CUE_PART),
        (AT_WORDS, _IS_AT),
        (DOMAIN_WORDS, _IS_DOMAIN),
        (PROVIDERS, _IS_PROVIDER),
    ):
        entries += [(word, flag) for word in sorted(words)]
    for word, flags in entries:
        _insert(table, np.frombuffer(word.encode() + bytes(8), np.uint8), len(word), flags)
    return table


@kernel
def _insert(table: _Keywords, word: U8, length: int, flags: int) -> None:
    key = _key(word, 0, length)
    slot = _slot(table, key)
    table.keys[slot] = key
    table.flags[slot] |= flags


@inline
def _key(data: U8, start: int, length: int) -> np.uint64:
    return (eight_bytes(data, start) | _LOWER_CASE) << np.uint64(64 - 8 * min(length, 8))


@inline
def _slot(table: _Keywords, key: np.uint64) -> np.uint64:
    """The slot that holds a key, or else the free one where it would go."""
    slot = (key * _MIX) >> np.uint64(64 - _SLOT_BITS)
    while min(table.keys[slot], table.keys[slot] ^ key):  # one branch, which is rarely taken
        slot = (slot + np.uint64(1)) & np.uint64(len(table.keys) - 1)
    return slot


@kernel
def _find_tokens(data: U8, starts: U32, stops: U32) -> int:
    """Token i is data[starts[i]:stops[i + 1]]. Returns the count. The loop has no branches."""
    count, stop, previous = np.uint64(0), np.uint64(0), np.uint8(_GAP)
    for at in range(np.uint64(len(data))):
        current = _CLASSES[data[at]]
        starts[count] = at
        count += np.uint64((current != previous) & (current != _GAP))
        stop = at + np.uint64(1) if current != _GAP else stop
        stops[count] = stop
        previous = current
    return int(count)


@kernel
def _scan(data: U8, starts: U32, stops: U32, keywords: _Keywords, candidates: I64) -> int:
    """List runs of numerals with enough digits, IBANs' first groups, and addresses' "at"s."""
    found = digits = run_start = run_stop = 0
    longest = 0  # the most digits in one token of the run
    cue_reach = run_cue_reach = -1  # a code can start up to here
    short_start = short_stop = -CUE_LENGTH  # the last run that a later cue would make a code
    part_reach = -1  # a cue's second part can start up to here
    at_start = at_stop = -EMAIL_REACH  # the last "at" that has not been reported
    needs_new_turn = False  # the run goes on only if a turn ends before its next numeral
    # A chain is a series of runs with short turns between them. It may be one dictated number.
    chain_start = chain_digits = 0
    chain_row = -1  # its candidate, once it has one
    piece_stop = gap_start = -2 * PIECE_REACH  # of its last run, and of the turns after that
    for token in range(np.uint64(len(starts))):
        start, stop = int(np.int64(starts[token])), int(np.int64(stops[token]))
        byte_class = _CLASSES[data[np.uint64(start)]]
        flags = keywords.flags[_slot(keywords, _key(data, start, stop - start))]
        if not (digits | flags & ~(_IS_LINK | _IS_TURN_LINK) | byte_class - _LETTER):
            continue  # an ordinary word, outside a number

        added = stop - start if byte_class == _DIGIT else flags & _DIGITS_MASK
        if added:
            ends_run = needs_new_turn and not _count_newlines(data[run_stop:start])
        else:
            is_tag = byte_class == _LETTER and data[start - 1] in (_SQUARE, _ANGLE, _SLASH)
            ends_run = not (flags & _IS_TURN_LINK or is_tag)
            needs_new_turn |= not (flags & _IS_LINK or is_tag)
        if digits and ends_run:
            if digits >= (CODE_DIGITS if run_start <= run_cue_reach else NUMBER_DIGITS):
                found = _report(candidates, found, NUMBER, run_start, run_stop)
            elif digits >= CODE_DIGITS:
                short_start, short_stop = run_start, run_stop
            if digits >= CODE_DIGITS and longest < NUMBER_DIGITS:
                # A lone digit at a run's end may be in the turn between: "the next four, please".
                gap_stop = run_start if _are_digits(data, run_start) else run_stop
                is_near = run_start - piece_stop <= PIECE_REACH
                if not (is_near and _count_newlines(data[gap_start:gap_stop]) > 1):
                    chain_start, chain_digits, chain_row = run_start, 0, -1
                elif chain_row >= 0:
                    candidates[chain_row, 2] = run_stop
                elif chain_digits + digits >= DICTATED_DIGITS:
                    chain_row = found
                    found = _report(candidates, found, NUMBER, chain_start, run_stop)
                gap_start = run_stop if _are_digits(data, run_stop - 2) else run_start
                piece_stop, chain_digits = run_stop, chain_digits + digits
            # Numbers use up no reach, so that masking one brings no new candidate within reach.
            if run_start <= cue_reach:
                cue_reach += run_stop - run_start
            digits = 0
        if added:
            if not digits:
                run_start, run_cue_reach, longest = start, cue_reach, 0
            longest = max(longest, added)
            digits, run_stop, needs_new_turn = digits + added, stop, False

        if byte_class == _END:
            cue_reach, at_start, short_stop = -1, -EMAIL_REACH, -CUE_LENGTH
            piece_stop = -2 * PIECE_REACH
        elif flags & _IS_CUE or (flags & _IS_CUE_PART and start <= part_reach):
            cue_reach, part_reach = stop + CUE_REACH, stop + CUE_LENGTH
            if start < short_stop + CUE_LENGTH:
                found = _report(candidates, found, NUMBER, short_start, short_stop)
                short_stop = -CUE_LENGTH
        elif flags & _IS_CUE_PART:
            part_reach = stop + CUE_LENGTH
        elif byte_class == _AT:
            found = _report(candidates, found, EMAIL, start, stop)
        elif flags & _IS_AT:
            at_start, at_stop = start, stop
        elif flags & _IS_DOMAIN and start < at_start + EMAIL_REACH:
            found = _report(candidates, found, EMAIL, at_start, at_stop)
            at_start = -EMAIL_REACH
        elif byte_class == _DIGIT and stop - start >= 2 and token > 0:
            before = np.int64(token) - 1
            if stops[before] == start and starts[before] == start - 2:
                found = _report(candidates, found, IBAN, start - 2, stop)
        if flags & _IS_PROVIDER and data[stop] == _SPACE:
            found = _report(candidates, found, EMAIL, start, start)
    return found


@inline
def _are_digits(data: U8, start: int) -> bool:
    """Whether the two bytes at `start` are digits."""
    return bool(_CLASSES[data[start]] == _DIGIT and _CLASSES[data[start + 1]] == _DIGIT)


@inline
def _count_newlines(data: U8) -> int:
    newlines = 0
    for byte in data:
        newlines += byte == _NEWLINE
    return newlines


@inline
def _report(candidates: I64, count: int, kind: int, start: int, stop: int) -> int:
    candidates[count, 0], candidates[count, 1], candidates[count, 2] = kind, start, stop
    return count + 1
