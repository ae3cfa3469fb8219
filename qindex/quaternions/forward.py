"""The forward index: each call's terms and quaternions, in four bytes for most of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qindex.errors import InputError
from qindex.quaternions.counts import Codebook, Quaternions
from qindex.quaternions.quantisation import (
    EXACT_LEVELS,
    LEVEL_BITS,
    LEVELS,
    levels_of,
    small_quaternions,
)
from qindex.runtime.arrays import I64, U32, concatenate_offsets, is_ragged
from qindex.runtime.kernels import inline, kernel
from qindex.settings import Segments

# A term's or a call's number shares 32 bits with a level.
MOST_NUMBERS = 1 << 32 - LEVEL_BITS


class ForwardIndex(NamedTuple):
    """Call i has entries[offsets[i]:offsets[i + 1]], each `term << LEVEL_BITS | level`.

    The codebook starts with the small quaternions, so an exact level is also a position in it. The
    entries with a shared level come first in their call, and their positions in the codebook are
    codes[code_offsets[i]:code_offsets[i + 1]]. Nothing here depends on labels or weights.
    """

    offsets: I64
    entries: U32
    code_offsets: I64
    codes: U32
    codebook: Codebook

    @classmethod
    def pack(cls, quaternions: Quaternions, segments: Segments) -> "ForwardIndex":
        """Pack the quaternions into a forward index, keeping their rows and term numbers."""
        check_count(len(quaternions.terms))
        size, own = len(quaternions.term), quaternions.codebook
        packed = cls(
            quaternions.offsets,
            entries=np.empty(size, np.uint32),
            code_offsets=np.zeros_like(quaternions.offsets),
            codes=np.empty(size, np.uint32),
            codebook=Codebook.concatenate([small_quaternions(segments), own]),
        )
        _pack(quaternions.term, quaternions.code, levels_of(own, segments), packed)
        return packed._replace(codes=packed.codes[: packed.code_offsets[-1]])

    @classmethod
    def concatenate(cls, parts: Sequence["ForwardIndex"]) -> "ForwardIndex":
        """Concatenate forward indexes that use the same term numbers."""
        if len(parts) == 1:
            return parts[0]
        shifts = np.cumsum([0, *(len(part.codebook.norms) for part in parts)], dtype=np.uint32)
        return cls(
            concatenate_offsets([part.offsets for part in parts]),
            np.concatenate([part.entries for part in parts]),
            concatenate_offsets([part.code_offsets for part in parts]),
            np.concatenate([part.codes + shifts[at] for at, part in enumerate(parts)]),
            Codebook.concatenate([part.codebook for part in parts]),
        )

    @property
    def size(self) -> int:
        """The number of calls."""
        return len(self.offsets) - 1

    def take(self, rows: I64, numbers: I64) -> "ForwardIndex":
        """Some calls, with term t renumbered to numbers[t], or dropped if that is negative."""
        most_entries, most_codes = _count_rows(self, rows)
        taken = ForwardIndex(
            np.zeros(len(rows) + 1, np.int64),
            np.empty(most_entries + 1, np.uint32),
            np.zeros(len(rows) + 1, np.int64),
            np.empty(most_codes + 1, np.uint32),
            self.codebook,
        )
        entries, codes = _take(self, rows, numbers, taken)
        return taken._replace(entries=taken.entries[:entries], codes=taken.codes[:codes])

    def frequencies(self, terms: int) -> I64:
        """The document frequency of each term."""
        counts = np.zeros(terms, np.int64)
        _count_terms(self.entries, counts)
        return counts

    def has_valid_layout(self) -> bool:
        """Whether the arrays fit together. `has_valid_rows` checks the entries themselves."""
        codes = self.codes
        return (
            self.codebook.is_valid()
            and len(self.codebook.norms) >= EXACT_LEVELS
            and is_ragged(self.offsets, self.size, len(self.entries))
            and is_ragged(self.code_offsets, self.size, len(codes))
            and (not codes.size or int(codes.max()) < len(self.codebook.norms))
        )

    def has_valid_rows(self, start: int, stop: int, terms: int) -> bool:
        """Whether kernels can read these calls without indexing out of bounds."""
        return _are_valid(self, start, stop, terms)


def check_count(count: int) -> None:
    if count > MOST_NUMBERS:
        raise InputError(f"one shard holds {MOST_NUMBERS:,} calls or words; use smaller shards")


@inline
def term_of(entry: np.uint32) -> np.uint64:
    return np.uint64(entry >> LEVEL_BITS)


@inline
def level_of(entry: np.uint32) -> np.uint64:
    return np.uint64(entry % LEVELS)


@inline
def span_of(forward: ForwardIndex, row: int) -> tuple[np.uint64, np.uint64]:
    """Where a call's entries start and stop."""
    return np.uint64(forward.offsets[row]), np.uint64(forward.offsets[row + 1])


@inline
def code_at(forward: ForwardIndex, row: int, at: int) -> np.uint64:
    """The codebook position of entry `at`, which belongs to this row."""
    level = level_of(forward.entries[at])
    if level < EXACT_LEVELS:
        return level
    return np.uint64(forward.codes[forward.code_offsets[row] + np.int64(at) - forward.offsets[row]])


@kernel
def renumber_terms(entries: U32, numbers: I64) -> None:
    """Give term t the number numbers[t], in place."""
    for at, entry in enumerate(entries):
        entries[at] = numbers[term_of(entry)] << LEVEL_BITS | entry % LEVELS


@kernel
def _pack(terms: U32, codes: U32, levels: U32, packed: ForwardIndex) -> None:
    for row in range(len(packed.offsets) - 1):
        start, stop = span_of(packed, row)
        front, back, large = start, stop, np.uint64(packed.code_offsets[row])
        for at in range(start, stop):
            level = levels[codes[at]]
            if level < EXACT_LEVELS:
                back -= np.uint64(1)
                packed.entries[back] = terms[at] << LEVEL_BITS | level
            else:
                packed.entries[front] = terms[at] << LEVEL_BITS | level
                packed.codes[large] = EXACT_LEVELS + codes[at]
                front, large = front + np.uint64(1), large + np.uint64(1)
        packed.code_offsets[row + 1] = large


@kernel
def _count_terms(entries: U32, counts: I64) -> None:
    for entry in entries:
        counts[term_of(entry)] += 1


@kernel
def _count_rows(forward: ForwardIndex, rows: I64) -> tuple[int, int]:
    entries = codes = 0
    for row in rows:
        entries += forward.offsets[row + 1] - forward.offsets[row]
        codes += forward.code_offsets[row + 1] - forward.code_offsets[row]
    return entries, codes


@kernel
def _take(forward: ForwardIndex, rows: I64, numbers: I64, taken: ForwardIndex) -> tuple[int, int]:
    """Copy rows without branching: a dropped entry is written, and the next one overwrites it."""
    entries = codes = 0
    for position, row in enumerate(rows):
        own = forward.entries[forward.offsets[row] : forward.offsets[row + 1]]
        for entry in own:
            number = numbers[term_of(entry)]
            taken.entries[np.uint64(entries)] = number << LEVEL_BITS | entry % LEVELS
            entries += number >= 0
        first = forward.code_offsets[row]
        for at in range(forward.code_offsets[row + 1] - first):
            taken.codes[codes] = forward.codes[first + at]
            codes += numbers[term_of(own[at])] >= 0
        taken.offsets[position + 1], taken.code_offsets[position + 1] = entries, codes
    return entries, codes


@kernel
def _are_valid(forward: ForwardIndex, start: int, stop: int, terms: int) -> bool:
    faults = 0
    for row in range(start, stop):
        own = forward.entries[forward.offsets[row] : forward.offsets[row + 1]]
        large = forward.code_offsets[row + 1] - forward.code_offsets[row]
        faults += not large <= len(own) <= terms
        for at in range(len(own)):
            is_large = own[at] % LEVELS >= EXACT_LEVELS
            faults += (own[at] >> LEVEL_BITS >= terms) | (is_large != (at < large))
    return not faults
