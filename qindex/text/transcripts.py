"""Many calls' words in spoken order, with their turns and speakers, as flat arrays."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from xxhash import xxh3_64_intdigest

from qindex.calls import Turn
from qindex.errors import InputError
from qindex.runtime.arrays import (
    I64,
    U32,
    U64,
    Growing,
    Numbering,
    all_below,
    is_ragged,
    offsets_of,
    take_rows,
)
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import alongside
from qindex.text.folding import Spellings, fold_word
from qindex.text.lexicon import Lexicon
from qindex.text.tokenizer import find_words, pack

_BATCH_BYTES = 1 << 19


class TurnsError(InputError):
    """A call's turns are malformed."""

    def __str__(self) -> str:
        return "the turns must be a list of qindex.Turn, with text for speaker and text"


class _Speakers(Numbering[str]):
    def __missing__(self, name: str) -> int:
        str.encode(name)  # raises unless the name is a string that UTF-8 can encode
        return super().__missing__(name)


@dataclass(frozen=True, eq=False)
class Transcripts:
    """Call i said tokens[offsets[i]:offsets[i + 1]], in turns turn_offsets[i]:turn_offsets[i + 1].

    `tokens` are positions in `lexicon`, and `turn_speakers` in `speakers`. Both lists hold only
    what these calls use, so taking some calls leaves no trace of the others. The lexicon has words
    as they were written, in lower case; `folded` has their terms.
    """

    lexicon: list[str]
    tokens: U32
    offsets: I64
    speakers: list[str]
    turn_speakers: U32
    turn_lengths: U32
    turn_offsets: I64

    @classmethod
    def from_turns(cls, calls: Iterable[Sequence[Turn]]) -> "Transcripts":
        """Tokenize a stream of calls, in batches that fit in the cache."""
        lexicon, speakers = Lexicon(), _Speakers()
        tokens, turn_lengths = Growing(np.uint32), Growing(np.uint32)
        turn_speakers, turn_offsets = array("I"), [0]

        def batches() -> Iterator[list[bytes]]:
            batch, size = [], 0
            for turns in calls:
                try:
                    turn_offsets.append(turn_offsets[-1] + len(turns))
                    turn_speakers.fromlist([speakers[turn.speaker] for turn in turns])
                    batch.append(pack([turn.text for turn in turns]))
                except (AttributeError, TypeError, UnicodeError):
                    raise TurnsError from None
                size += len(batch[-1])
                if size >= _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            yield batch

        def tokenize(batch: list[bytes]) -> None:
            words = find_words(batch)
            tokens.extend(lexicon.ids_of(words))
            turn_lengths.extend(words.lengths)

        list(alongside(tokenize, batches()))
        return cls(
            lexicon.words(),
            tokens.array(),
            _word_offsets(turn_lengths.array(), np.array(turn_offsets)),
            list(map(str, speakers)),
            np.asarray(turn_speakers),
            turn_lengths.array(),
            np.array(turn_offsets),
        )

    @classmethod
    def join(cls, parts: Iterable["Transcripts"]) -> "Transcripts":
        lexicon, speakers = Numbering[str](), Numbering[str]()
        tokens, turn_speakers, turn_lengths = (Growing(np.uint32) for _ in range(3))
        lengths, turn_counts = Growing(np.int64), Growing(np.int64)
        for part in parts:
            tokens.extend(lexicon.renumber(part.tokens, part.lexicon))
            lengths.extend(np.diff(part.offsets))
            turn_speakers.extend(speakers.renumber(part.turn_speakers, part.speakers))
            turn_lengths.extend(part.turn_lengths)
            turn_counts.extend(np.diff(part.turn_offsets))
        return cls(
            list(lexicon),
            tokens.array(),
            offsets_of(lengths.array()),
            list(speakers),
            turn_speakers.array(),
            turn_lengths.array(),
            offsets_of(turn_counts.array()),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: I64) -> "Transcripts":
        turn_speakers = take_rows(self.turn_speakers, self.turn_offsets, rows)
        return Transcripts(
            *_only_used(self.lexicon, take_rows(self.tokens, self.offsets, rows)),
            offsets_of(self.offsets[rows + 1] - self.offsets[rows]),
            *_only_used(self.speakers, turn_speakers),
            take_rows(self.turn_lengths, self.turn_offsets, rows),
            offsets_of(self.turn_offsets[rows + 1] - self.turn_offsets[rows]),
        )

    def words(self, row: int) -> list[str]:
        tokens = self.tokens[self.offsets[row] : self.offsets[row + 1]]
        return [self.lexicon[token] for token in tokens.tolist()]

    def turns(self, row: int) -> list[Turn]:
        """One call's turns as text that reads back as the same words."""
        turns = slice(self.turn_offsets[row], self.turn_offsets[row + 1])
        words, bounds = self.words(row), offsets_of(self.turn_lengths[turns])
        return [
            Turn(self.speakers[speaker], " ".join(words[bounds[turn] : bounds[turn + 1]]))
            for turn, speaker in enumerate(self.turn_speakers[turns].tolist())
        ]

    @cached_property
    def folded(self) -> list[str]:
        """The term of each word in `lexicon`. It is the same list if no word changes."""
        if "".join(self.lexicon).isascii():
            return self.lexicon
        terms = [word if word.isascii() else fold_word(word) for word in self.lexicon]
        return self.lexicon if terms == self.lexicon else terms

    @cached_property
    def folded_tokens(self) -> tuple[list[str], U32]:
        """The distinct terms, and each token as a position among them."""
        if self.folded is self.lexicon:
            return self.lexicon, self.tokens
        terms = Numbering(zip(dict.fromkeys(self.folded), count()))
        return list(terms), terms.of(self.folded)[self.tokens]

    @cached_property
    def spellings(self) -> Spellings:
        """How these calls write each term."""
        if self.folded is self.lexicon:
            return Spellings({})
        counts = np.bincount(self.tokens, minlength=len(self.lexicon))
        return Spellings.from_counts(dict(zip(self.lexicon, counts.tolist(), strict=True)))

    def spellings_in(self, row: int) -> Spellings:
        """How one call writes each term."""
        if self.folded is self.lexicon:
            return Spellings({})
        return Spellings.from_counts(Counter(self.words(row)))

    @cached_property
    def word_hashes(self) -> U64:
        return hash_texts(self.folded)

    @cached_property
    def digests(self) -> U64:
        """A hash of each call's words in order: equal for copies, however they are spelt."""
        digests = np.zeros(len(self), np.uint64)
        _digest(self.tokens, self.offsets, self.word_hashes, digests)
        return digests

    def is_valid(self) -> bool:
        turns = len(self.turn_lengths)
        return (
            is_ragged(self.offsets, len(self), len(self.tokens))
            and is_ragged(self.turn_offsets, len(self), turns)
            and all_below(self.tokens, len(self.lexicon))
            and all_below(self.turn_speakers, len(self.speakers))
            and self.turn_speakers.shape == self.turn_lengths.shape
            and np.array_equal(_word_offsets(self.turn_lengths, self.turn_offsets), self.offsets)
        )


def hash_texts(texts: Sequence[str]) -> U64:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


def _only_used(names: list[str], codes: U32) -> tuple[list[str], U32]:
    used = np.zeros(len(names), np.bool_)
    used[codes] = True
    kept, numbers = np.flatnonzero(used), np.empty(len(names), np.uint32)
    numbers[kept] = np.arange(len(kept))
    return [names[code] for code in kept.tolist()], numbers[codes]


def _word_offsets(turn_lengths: U32, turn_offsets: I64) -> I64:
    offsets = np.zeros(len(turn_offsets), np.int64)
    _add_up_turns(turn_lengths, turn_offsets, offsets)
    return offsets


@kernel
def _add_up_turns(turn_lengths: U32, turn_offsets: I64, offsets: I64) -> None:
    words = 0
    for call in range(1, len(offsets)):
        for length in turn_lengths[turn_offsets[call - 1] : turn_offsets[call]]:
            words += length
        offsets[call] = words


@kernel
def _digest(tokens: U32, offsets: I64, word_hashes: U64, digests: U64) -> None:
    for call in range(len(digests)):
        digest = np.uint64(0)
        for token in tokens[offsets[call] : offsets[call + 1]]:
            digest = (digest + word_hashes[token]) * np.uint64(0x9E3779B97F4A7C15)
        digests[call] = digest
