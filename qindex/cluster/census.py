"""What is learnt from all the pieces together: word statistics, repeated ids, and samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qindex.classify.model import Model
from qindex.cluster.pieces import Piece
from qindex.cluster.workers import Workers
from qindex.corpus import Corpus
from qindex.quaternions.term_stats import count_term_stats
from qindex.runtime.arrays import F64, I64, U64, Growing, Numbering
from qindex.runtime.progress import step, track
from qindex.settings import Settings
from qindex.text.transcripts import hash_texts
from qindex.text.vocabulary import TermStats, ThemeStats, Vocabulary

_NO_USAGE = ThemeStats(0, *np.zeros((3, 0), np.int64))


@dataclass(frozen=True, eq=False)
class Census:
    """`repeated` has the hashes that two ids share, and `quaternions` counts distinct ones."""

    usage: TermStats
    repeated: U64
    words: int
    quaternions: int

    def model(self, settings: Settings) -> Model:
        """Bit for bit the weights that one machine learns, as the counts are whole numbers."""
        vocabulary = Vocabulary.fit(self.usage, settings)
        return Model(settings, sorted(self.usage.themes), [], vocabulary)


def take_census(pieces: Sequence[Piece], settings: Settings, workers: Workers) -> Census:
    usage, ids, words, patterns = _UsageSum(), Growing(np.uint64), 0, set[bytes]()
    for counts in track(workers.map(_count, pieces, settings), "Counting words", len(pieces)):
        usage.add(counts.usage)
        ids.extend(counts.ids)
        words += counts.words
        patterns.update(map(bytes, counts.patterns))
    hashes = ids.array()
    hashes.sort()
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    return Census(usage.total(), repeated, words, len(patterns))


def labelled_sample(pieces: Sequence[Piece], count: int, seed: int, workers: Workers) -> Corpus:
    """The labelled calls that `Corpus.sample` would put first, were they all in one corpus."""
    with step("Sampling calls"):
        draws = np.zeros(0)
        for more in workers.map(_first_draws, pieces, count, seed):
            draws = np.sort(np.concatenate([draws, more]))[:count]
        return Corpus.join(*workers.map(_drawn, pieces, count, seed, draws.max(initial=0)))


@dataclass(frozen=True, eq=False)
class _Counts:
    usage: TermStats
    ids: U64
    words: int
    patterns: I64


def _count(piece: Piece, settings: Settings) -> _Counts:
    calls, quaternions = piece.counted(settings)
    usage, words = count_term_stats(quaternions, calls.labels), len(calls.transcripts.tokens)
    return _Counts(usage, hash_texts(calls.ids), words, quaternions.patterns)


def _first_draws(piece: Piece, count: int, seed: int) -> F64:
    calls = piece.calls()
    return calls.draws(seed)[calls.sample(count, seed, among=calls.labelled)]


def _drawn(piece: Piece, count: int, seed: int, last_draw: float) -> Corpus:
    calls = piece.calls()
    among = calls.labelled & (calls.draws(seed) <= last_draw)
    return calls.take(calls.sample(count, seed, among))


class _UsageSum:
    """Usages added up by the text of their terms."""

    def __init__(self) -> None:
        self._terms = Numbering[str]()
        self._themes: dict[str, ThemeStats] = {}
        self._size = 0
        self._calls = np.zeros(0, np.int64)

    def add(self, usage: TermStats) -> None:
        numbers = self._terms.of(usage.terms).astype(np.int64)
        self._calls = np.pad(self._calls, (0, len(self._terms) - len(self._calls)))
        self._size += usage.size
        self._calls[numbers] += usage.calls
        for name, theme in usage.themes.items():
            renumbered = theme._replace(terms=numbers[theme.terms])
            self._themes[name] = _added(self._themes.get(name, _NO_USAGE), renumbered)

    def total(self) -> TermStats:
        return TermStats(list(self._terms), self._size, self._calls, self._themes)


def _added(one: ThemeStats, other: ThemeStats) -> ThemeStats:
    terms = np.union1d(one.terms, other.terms)
    calls, occurrences = np.zeros((2, len(terms)), np.int64)
    for usage in (one, other):
        places = np.searchsorted(terms, usage.terms)
        calls[places] += usage.calls
        occurrences[places] += usage.occurrences
    return ThemeStats(one.size + other.size, terms, calls, occurrences)
