"""Which terms count, and for how much: IDF, Gini purity and each theme's best terms."""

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
    """One theme's terms: for each, the calls that have it and the times that it was said."""

    size: int
    terms: I64
    calls: I64
    occurrences: I64


@dataclass(frozen=True, eq=False)
class TermStats:
    """How `terms` are used in `size` calls. `calls` counts those with each, labelled or not."""

    terms: list[str]
    size: int
    calls: I64
    themes: dict[str, ThemeStats]

    @cached_property
    def idf(self) -> F64:
        return np.log((self.size + 1) / np.maximum(self.calls, 1))

    def gini(self, smoothed: bool = False) -> F64:
        """Σ P(theme|term)² over labelled calls. Smoothing adds one call, shared as themes are.

        The square is expanded into sums of integers, so the themes' order cannot change it.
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
        """The purity of a term that tells nothing."""
        squares = sum(theme.size**2 for theme in self.themes.values())
        return squares / self.labelled**2 if self.themes else 1.0

    def best_terms(self, count: int, among: Bools) -> dict[str, list[int]]:
        """Each theme's best terms by TF × IDF × Gini, tied ones by their text."""
        merit = self.idf * self.gini() * among
        best = {}
        for name, theme in self.themes.items():
            scores = theme.occurrences * merit[theme.terms]
            floor = np.sort(scores)[-count:].min(initial=np.inf)
            top = np.flatnonzero((scores >= floor) & (scores > 0))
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
    """A weight for each term, 0 for one left out, and the weight of a term never seen.

    Confidence looks at every term, whatever the system keeps: `idf` and `merits` (IDF × Gini)
    have an item for each, and a last one for a term never seen.
    """

    terms: list[str]
    weights: F64
    unknown_weight: float
    idf: F64
    merits: F64

    @classmethod
    def fit(cls, usage: TermStats, settings: Settings) -> "Vocabulary":
        kept = usage.keywords(settings)
        if settings.words_per_theme and usage.themes:
            best = usage.best_terms(settings.words_per_theme, kept)
            kept = np.isin(
                np.arange(len(kept)), [term for terms in best.values() for term in terms]
            )

        # An unknown term weighs what one seen in a single call does, on average over themes.
        rarest = math.log(usage.size + 1)
        merits = np.append(
            usage.gini(smoothed=True) * usage.idf, (1 + 3 * usage.chance) / 4 * rarest
        )
        if settings.measure == "angle":
            weights, unknown = np.ones(len(kept)), 0.0
        elif settings.measure == "weighted":
            weights, unknown = np.sqrt(merits[:-1]), math.sqrt(merits[-1])
        else:
            weights, unknown = usage.idf, rarest
        if settings.selects_terms:
            unknown = 0.0
        weights = np.where(kept, weights, unknown)
        return cls(usage.terms, weights, unknown, np.append(usage.idf, rarest), merits)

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

    def narrowed(self, terms: list[str]) -> "Vocabulary":
        """Only these terms, weighed as they are here."""
        numbers, weights = self.look_up(terms)
        kept = np.append(numbers, -1)
        return Vocabulary(terms, weights, self.unknown_weight, self.idf[kept], self.merits[kept])

    @cached_property
    def _weights_then_unknown(self) -> F64:
        return np.append(self.weights, self.unknown_weight)

    def is_valid(self) -> bool:
        return (
            self.weights.shape == (len(self.terms),)
            and self.idf.shape == self.merits.shape == (len(self.terms) + 1,)
            and bool(np.isfinite(self.weights).all())
        )
