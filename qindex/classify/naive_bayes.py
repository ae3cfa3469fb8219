"""Weighted naive Bayes: how much each term speaks for each theme.

A text's score is the sum of its terms' scores, so any part of a call can be scored on its own.
The table comes from the term statistics alone, and has an entry only where a theme said a term.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F32, F64, I64, U8, U32, all_below, is_ragged, offsets_of
from qindex.runtime.kernels import kernel
from qindex.text.vocabulary import TermStats

# Each term gets this many extra occurrences, shared among the themes in proportion to their words.
_PRIOR_COUNT = 4.0
# The share of any theme's words that are taken to come from the language of all the calls.
_BACKGROUND = 0.03
# The words of a call are not independent, so their log-likelihoods overstate the evidence.
_TEMPERING = 0.8
_STEPS = 48


@dataclass(frozen=True, eq=False)
class NaiveBayes:
    """A sparse table of terms by themes. Term t has entries offsets[t]:offsets[t + 1].

    An entry's score is the log of how much likelier the term is in its theme than in a theme that
    never said it, times the square root of the term's Gini purity. `levels` holds it in
    steps of 1/48, and entries that round to 0 are left out.
    """

    offsets: U32
    themes: U32
    levels: U8

    @classmethod
    def fit(cls, stats: TermStats) -> "NaiveBayes":
        """Themes are numbered in sorted order, and terms as in `stats`."""
        counted = [stats.themes[name] for name in sorted(stats.themes)]
        none = np.zeros(0, np.int64)
        terms = np.concatenate([none, *(theme.terms for theme in counted)])
        counts = np.concatenate([none, *(theme.occurrences for theme in counted)])
        themes = np.repeat(np.arange(len(counted)), [len(theme.terms) for theme in counted])

        # The term's count, had the theme said as many words as all the themes together.
        scaled = counts * (counts.sum() / np.bincount(themes, counts)[themes])
        totals = np.bincount(terms, counts)[terms] + _PRIOR_COUNT
        unsaid = _PRIOR_COUNT + totals * _BACKGROUND / (1 - _BACKGROUND)
        scores = _TEMPERING * np.log1p(scaled / unsaid)
        scores *= np.sqrt(_purity(terms, scaled, len(counted)))

        levels = np.minimum(np.rint(scores * _STEPS), 255).astype(np.uint8)
        kept = np.flatnonzero(levels)
        kept = kept[np.argsort(terms[kept], kind="stable")]
        offsets = offsets_of(np.bincount(terms[kept], minlength=len(stats.terms)))
        return cls(offsets.astype(np.uint32), themes[kept].astype(np.uint32), levels[kept])

    def score(self, terms: I64, starts: I64, lengths: I64, theme_count: int) -> F32:
        """Scores of shape (runs, themes) for the runs terms[starts[i]:starts[i] + lengths[i]].

        An unknown term is -1. A term counts once in a run, however often it is repeated.
        """
        scores = np.zeros((len(starts), theme_count), np.float32)
        table = _Table(self.offsets, self.themes, self.levels)
        _add_up(table, terms, starts, lengths, scores)
        return scores / np.float32(_STEPS)

    def has_shape(self, terms: int, themes: int) -> bool:
        """Whether a loaded table matches a model with so many terms and themes."""
        return (
            is_ragged(self.offsets.astype(np.int64), terms, len(self.themes))
            and all_below(self.themes, themes)
            and self.levels.shape == self.themes.shape
        )


def _purity(terms: I64, counts: F64, theme_count: int) -> F64:
    """Σ P(theme|term)² for each entry's term, with the prior count added in every theme."""
    sums, squares = np.bincount(terms, counts)[terms], np.bincount(terms, counts**2)[terms]
    smoothed_squares = squares + 2 * _PRIOR_COUNT * sums + theme_count * _PRIOR_COUNT**2
    return smoothed_squares / (sums + theme_count * _PRIOR_COUNT) ** 2


class _Table(NamedTuple):
    offsets: U32
    themes: U32
    levels: U8


@kernel
def _add_up(table: _Table, terms: I64, starts: I64, lengths: I64, scores: F32) -> None:
    for run in range(len(starts)):
        said, row = terms[starts[run] : starts[run] + lengths[run]], scores[run]
        for at, term in enumerate(said):
            # Runs are short, so looking back is cheaper than keeping a set.
            skip = term < 0
            for earlier in said[:at]:
                skip |= earlier == term
            if skip:
                continue
            for entry in range(np.uint64(table.offsets[term]), np.uint64(table.offsets[term + 1])):
                row[table.themes[entry]] += table.levels[entry]
