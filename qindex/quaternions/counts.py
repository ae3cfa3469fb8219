"""Each term's quaternion in each call: its counts in the four segments."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qindex.quaternions.segments import SEGMENTS_OF_PART, parts_of
from qindex.runtime.arrays import (
    F64,
    I64,
    U8,
    U32,
    Growing,
    Numbering,
    offsets_of,
    take_rows,
)
from qindex.runtime.kernels import inline, kernel
from qindex.runtime.threads import in_parallel, split_range
from qindex.settings import Segments
from qindex.text.terms import BLANK, Terms
from qindex.text.transcripts import Transcripts

_WIDTH = 5  # a pattern is a term's four segment counts, then its term frequency


class Codebook(NamedTuple):
    """The distinct quaternions.

    Code c is units[c] × norms[c], with term frequency occurrences[c].
    """

    units: F64
    norms: F64
    occurrences: I64

    @classmethod
    def from_counts(cls, counts: I64) -> "Codebook":
        """Each row of `counts` is four segment counts, then the occurrences."""
        segments = counts[:, :4]
        norms = np.sqrt((segments * segments).sum(axis=1))
        return cls(np.ascontiguousarray(segments / norms[:, None]), norms, counts[:, 4].copy())

    @classmethod
    def concatenate(cls, parts: Iterable["Codebook"]) -> "Codebook":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def counts(self) -> I64:
        """The inverse of `from_counts`."""
        counts = np.empty((len(self.norms), _WIDTH), np.int64)
        counts[:, :4], counts[:, 4] = self.units * self.norms[:, None] + 0.5, self.occurrences
        return counts

    def keys(self) -> list[bytes]:
        """A hashable key for each quaternion."""
        keys: list[bytes] = self.counts().view(f"V{8 * _WIDTH}").ravel().tolist()
        return keys

    @classmethod
    def from_keys(cls, keys: Iterable[bytes]) -> "Codebook":
        return cls.from_counts(np.frombuffer(b"".join(keys), np.int64).reshape(-1, _WIDTH))

    def take(self, codes: NDArray[Any]) -> "Codebook":
        return Codebook(self.units.take(codes, axis=0), self.norms[codes], self.occurrences[codes])

    def is_valid(self) -> bool:
        return (
            self.units.shape == (len(self.norms), 4)
            and self.norms.shape == self.occurrences.shape
            and bool((self.norms >= 1).all() and np.isfinite(self.norms).all())
        )


@dataclass(frozen=True, eq=False)
class Quaternions:
    """A sparse table of calls by terms. Call i has entries offsets[i]:offsets[i + 1].

    An entry is a `term`, its position in `terms`, and a `code`. Quaternions repeat, so each is
    held once: entry e's is units[code[e]] × norms[code[e]], from occurrences[code[e]] words.
    """

    terms: list[str]
    offsets: I64
    term: U32
    code: U32
    units: F64
    norms: F64
    occurrences: I64

    @classmethod
    def join(cls, parts: Iterable["Quaternions"]) -> "Quaternions":
        """The parts' calls in order. The first part's terms keep their numbers."""
        terms, patterns = Numbering[str](), Numbering[bytes]()
        term, code, lengths = Growing(np.uint32), Growing(np.uint32), Growing(np.int64)
        first_terms = None
        for part in parts:
            same = part.terms is first_terms
            term.extend(part.term if same else terms.renumber(part.term, part.terms))
            first_terms = first_terms or part.terms
            code.extend(patterns.renumber(part.code, part.codebook.keys()))
            lengths.extend(np.diff(part.offsets))
        offsets, codebook = offsets_of(lengths.array()), Codebook.from_keys(patterns)
        return cls(list(terms), offsets, term.array(), code.array(), *codebook)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def codebook(self) -> Codebook:
        return Codebook(self.units, self.norms, self.occurrences)

    def take(self, rows: I64) -> "Quaternions":
        """Some calls, with terms and codes numbered as before."""
        return replace(
            self,
            offsets=offsets_of(self.offsets[rows + 1] - self.offsets[rows]),
            term=take_rows(self.term, self.offsets, rows),
            code=take_rows(self.code, self.offsets, rows),
        )


def count_terms(transcripts: Transcripts, terms: Terms, segments: Segments) -> Quaternions:
    blank = terms.texts.index(BLANK) if BLANK in terms.texts else -1

    def count_span(span: tuple[int, int]) -> Quaternions:
        offsets = transcripts.offsets[span[0] : span[1] + 1]
        layers = np.ascontiguousarray(terms.layers[:, offsets[0] : offsets[-1]])
        tokens = _Tokens(
            offsets - offsets[0], layers, parts_of(transcripts, segments, *span), blank
        )
        # Under 1,024 patterns have a term frequency below 8. Any other uses up 8 tokens or more.
        most_patterns = min(layers.size, 1024 + layers.size // 8)
        table = _Table(
            offsets=np.zeros(len(offsets), np.int64),
            term=np.empty(layers.size + 1, np.uint32),
            code=np.empty(layers.size, np.uint32),
            patterns=np.empty((most_patterns, _WIDTH), np.int64),
            slots=np.zeros(2 << most_patterns.bit_length(), np.uint32),
        )
        counts = np.zeros((len(terms.texts), 8), np.int32)
        codes = _count(tokens, SEGMENTS_OF_PART[segments], counts, table)
        term, code = table.term[: table.offsets[-1]], table.code[: table.offsets[-1]]
        codebook = Codebook.from_counts(table.patterns[:codes])
        return Quaternions(terms.texts, table.offsets, term, code, *codebook)

    pieces = split_range(len(transcripts), least=1024, most=4096)
    if len(pieces) == 1:
        return count_span(pieces[0])
    return Quaternions.join(in_parallel(count_span, pieces))


class _Tokens(NamedTuple):
    offsets: I64
    layers: U32
    parts: U8
    blank: int


class _Table(NamedTuple):
    """Quaternions being written. `slots` is an open-addressing hash table of code + 1."""

    offsets: I64
    term: U32
    code: U32
    patterns: I64
    slots: U32


@kernel
def _count(tokens: _Tokens, segments_of_part: I64, counts: NDArray[np.int32], table: _Table) -> int:
    """Fill the table and return how many codes it has. `counts` is all 0 between calls."""
    entries = codes = 0
    for call in range(len(tokens.offsets) - 1):
        words = slice(tokens.offsets[call], tokens.offsets[call + 1])
        parts = tokens.parts[words]
        for layer in range(len(tokens.layers)):
            for at, term in enumerate(tokens.layers[layer][words]):
                if term == tokens.blank:
                    continue
                # Always written, and kept only if new. A branch would often be mispredicted.
                table.term[np.uint64(entries)] = term
                entries += counts[term, 4] == 0
                counts[term, 4] += 1
                for segment in range(4):
                    counts[term, segment] += segments_of_part[parts[np.uint64(at)], segment]
        for entry in range(table.offsets[call], entries):
            pattern = counts[table.term[entry]]
            code = _find_or_add(table, codes, pattern)
            table.code[entry] = code
            codes += code == codes
            for column in range(_WIDTH):
                pattern[column] = 0
        table.offsets[call + 1] = entries
    return codes


@inline
def _find_or_add(table: _Table, codes: int, pattern: NDArray[np.int32]) -> int:
    """The pattern's code, which is `codes` if it is new."""
    digest = np.uint64(0)
    for column in range(_WIDTH):
        digest = (digest + np.uint64(pattern[column])) * np.uint64(0x9E3779B97F4A7C15)
    mask = np.uint64(len(table.slots) - 1)
    slot = digest >> np.uint64(32) & mask
    while table.slots[slot]:
        code, differences = int(table.slots[slot]) - 1, 0
        for column in range(_WIDTH):
            differences |= table.patterns[np.uint64(code), column] ^ pattern[column]
        if not differences:
            return code
        slot = (slot + np.uint64(1)) & mask
    table.slots[slot] = codes + 1
    for column in range(_WIDTH):
        table.patterns[codes, column] = pattern[column]
    return codes
