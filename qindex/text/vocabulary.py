"""Term statistics and term weights: IDF, Gini purity and each theme's best terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F64, I64, Bools
from qindex.settings import Settings


class ThemeStats(NamedTuple):
    """One theme's number of calls, and its terms with their document and total frequencies."""

    size: int
    terms: I64
    calls: I64
    occurrences: I64


@dataclass(frozen=True, eq=False)
class TermStats:
    """Statistics of `terms` in `size` calls, labelled or not. `calls` is document frequency."""

    terms: list[str]
    size: int
    calls: I64
    themes: dict[str, ThemeStats]

    @cached_property
    def idf(self) -> F64:
        return np.log((self.size + 1) / np.maximum(self.calls, 1))

    def gini(self, smoothed: bool = False) -> F64:
        """Σ P(theme|term)² over labelled calls.

        Smoothing adds one call to each term, divided among the themes in proportion to their
        sizes. The square is expanded into integer sums, so the themes' order cannot change it.
        """
        if not self.themes:
            return np.ones(len(self.terms))
        calls, squares, mixed = np.zeros((3, len(self.terms)), np.int64)
        for theme in self.themes.values():
            calls[theme.terms] += theme.calls
            squares[theme.terms] += theme.calls**2
            mixed[theme.terms] += theme.calls * theme.size
        added = 2 * mixed / self.labelled + self.chance if smoothed else 0.0
        gini: F64 = (squares + added) / np.maximum(calls + smoothed, 1) ** 2
        return gini

    @property
    def labelled(self) -> int:
        return sum(theme.size for theme in self.themes.values())

    @property
    def chance(self) -> float:
        """The purity of a term that is independent of the theme."""
        squares = sum(theme.size**2 for theme in self.themes.values())
        return squares / self.labelled**2 if self.themes else 1.0

    def best_terms(self, count: int, among: Bools) -> dict[str, list[int]]:
        """Each theme's best terms by TF × IDF × Gini. Ties are ordered by text."""
        merit = self.idf * self.gini() * among
        best = {}
        for name, theme in self.themes.items():
            scores = theme.occurrences * merit[theme.terms]
            threshold = np.sort(scores)[-count:].min(initial=np.inf)
            top = np.flatnonzero((scores >= threshold) & (scores > 0))
            ranked = sorted((-scores[at], self.terms[theme.terms[at]], at) for at in top)
            best[name] = [int(theme.terms[at]) for _, _, at in ranked[:count]]
        return best

    def keywords(self, settings: Settings) -> Bools:
        """Which terms pass the thresholds of purity and coverage."""
        passed = self.calls >= max(settings.min_coverage * self.size, 1)
        if settings.min_purity:
            passed &= self.gini() >= settings.min_purity
        return passed


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The weight of each term (0 if it is left out), and the weight of an unseen term.

    The confidence model uses every term, even those left out. So `idf` and `idf_gini` (IDF × Gini)
    have an item for each term, followed by one for an unseen term.
    """

    terms: list[str]
    weights: F64
    unknown_weight: float
    idf: F64
    idf_gini: F64

    @classmethod
    def fit(cls, stats: TermStats, settings: Settings) -> "Vocabulary":
        kept = stats.keywords(settings)
        if settings.words_per_theme and stats.themes:
            best = stats.best_terms(settings.words_per_theme, kept)
            kept = np.isin(
                np.arange(len(kept)), [term for terms in best.values() for term in terms]
            )

        # An unseen term gets the expected weight of a term that occurs in one call.
        rarest = math.log(stats.size + 1)
        idf_gini = np.append(
            stats.gini(smoothed=True) * stats.idf, (1 + 3 * stats.chance) / 4 * rarest
        )
        if settings.measure == "angle":
            weights, unknown = np.ones(len(kept)), 0.0
        elif settings.measure == "weighted":
            weights, unknown = np.sqrt(idf_gini[:-1]), math.sqrt(idf_gini[-1])
        else:
            weights, unknown = stats.idf, rarest
        if settings.selects_terms:
            unknown = 0.0
        weights = np.where(kept, weights, unknown)
        return cls(stats.terms, weights, unknown, np.append(stats.idf, rarest), idf_gini)

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.weights))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.terms, range(len(self.terms)), strict=True))

    def look_up(self, terms: Sequence[str]) -> tuple[I64, F64]:
        """Each term's number, or -1 if it is unknown, and its weight."""
        if terms is self.terms:
            numbers = np.arange(len(terms))
        else:
            numbers = np.fromiter(map(self.numbers.get, terms, repeat(-1)), np.int64, len(terms))
        return numbers, self._weights_then_unknown[numbers]

    @cached_property
    def _weights_then_unknown(self) -> F64:
        return np.append(self.weights, self.unknown_weight)

    def is_valid(self) -> bool:
        return (
            self.weights.shape == (len(self.terms),)
            and self.idf.shape == self.idf_gini.shape == (len(self.terms) + 1,)
            and bool(np.isfinite(self.weights).all())
        )
