"""A scorer that is linear in the features of `features.py`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qindex.classify import features, softmax
from qindex.classify.excerpts import random_excerpts
from qindex.classify.scorers import Batch, Contributions, TrainingSet
from qindex.classify.vectorizer import SparseRows, Vectorizer
from qindex.runtime.arrays import (
    F32,
    F64,
    I64,
    U8,
    U32,
    aligned_floats,
    all_below,
    is_ragged,
    offsets_of,
    rows_of,
)
from qindex.runtime.kernels import add_eight, kernel, prefetch
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts

# Pruning keeps so many coefficients for each word of training text, within these limits. Indexes of
# a few hundred calls keep fewer, so that their files stay small.
_COEFFICIENTS_PER_WORD = 10
_MIN_COEFFICIENTS, _MAX_COEFFICIENTS = 60_000, 2_000_000
_SMALL_INDEX_DIVISOR = 800  # of calls³, which leaves 80,000 coefficients for 400 calls
_PRUNING_SAMPLE = 200_000
# A coefficient is stored as one of these levels, which are closest together near 0.
_LEVELS = ((np.arange(256) - 128) * np.abs(np.arange(256) - 128) / 127**2).astype(np.float32)
_MAX_POSITIVE_SCORES = 10
_MIN_DENSE_BATCH = 128
_PREFETCH_AHEAD = 8

_MIN_EXCERPT_WORDS = 8
_EXCERPT_WEIGHT = 0.25

# Chosen on the development splits.
_SHORTENED_CALLS, _SHORTEST_SHARE = 0.25, 1 / 3
_SHORT_TEXT_WORDS, _SHORT_TEXT_COST = 20, 2  # short texts gain from a closer fit
_TOTAL_BOOST = 2.7
_MIN_BOOSTED_SIZE = 5  # a smaller theme is boosted as if it had this many calls
_FULL_BOOST_SCORE = 0.5  # a call gets the whole boosts if its best score reaches this

Unsigned = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A pruned and quantised softmax model.

    Attributes:
        lengths: how many coefficients each of the vectorizer's features has.
        themes, levels: each coefficient's theme, and its value as a position in a fixed table.
        scale: the largest coefficient's size.
        boosts: what is added to each theme's score because it has few examples.
    """

    vectorizer: Vectorizer
    lengths: Unsigned
    themes: Unsigned
    levels: U8
    scale: float
    boosts: F32

    @classmethod
    def fit(cls, training: TrainingSet) -> "LinearModel":
        sizes = np.array([theme.size for _, theme in sorted(training.stats.themes.items())])
        transcripts, terms, themes = _with_excerpts(training)
        vectorizer, rows = Vectorizer.fit_transform(transcripts, terms, _length_shares(len(themes)))
        weights = np.where(np.arange(len(themes)) < len(training.themes), 1, _EXCERPT_WEIGHT)
        shape = len(vectorizer.keys), len(sizes)
        calls, words = len(training.themes), len(training.transcripts.tokens)
        closer = _SHORT_TEXT_COST if words < _SHORT_TEXT_WORDS * calls else 1
        full = softmax.train(rows, themes, weights, shape, closer * training.settings.cost)
        budget = min(
            _COEFFICIENTS_PER_WORD * words, calls**3 // _SMALL_INDEX_DIVISOR, _MAX_COEFFICIENTS
        )
        pruned = _prune(full, max(budget, _MIN_COEFFICIENTS))
        lengths = np.diff(pruned.offsets)
        largest = float(np.abs(pruned.values).max(initial=1e-9))
        steps = np.copysign(np.sqrt(np.abs(pruned.values) / largest), pruned.values)
        return cls(
            vectorizer.take(lengths > 0),
            _narrowed(lengths[lengths > 0]),
            themes=_narrowed(pruned.columns),
            levels=np.rint(128 + 127 * steps).astype(np.uint8),
            scale=largest / softmax.MARGIN,
            boosts=rare_theme_boosts(sizes),
        )

    def score(self, batch: Batch) -> F64:
        """Each call's scores are shifted so that the positive ones add up to 1 (sparsemax)."""
        rows = self.vectorizer.transform(batch.transcripts, batch.terms)
        scores = self._products(rows).astype(np.float64) * self.scale
        # Without evidence for any theme, a boost would hand the call to the rarest one.
        best = scores.max(axis=1, keepdims=True)
        scores += self.boosts * np.clip(best / _FULL_BOOST_SCORE, 0, 1)
        return scores - sparsemax_thresholds(scores)

    def explain(self, batch: Batch, themes: I64) -> Contributions:
        """A feature's part is shared equally among its occurrences, and then among their words."""
        vectorizer, terms = self.vectorizer, batch.terms
        rows = vectorizer.transform(batch.transcripts, terms)
        parts = rows.values[:, None] * self._coefficients(rows.columns, themes)

        keys, owners = features.attribute(batch.transcripts, terms)
        columns = vectorizer.columns(keys)
        known = columns < len(vectorizer.keys)
        order = np.argsort(rows.columns)
        entries = order[np.searchsorted(rows.columns, columns[known], sorter=order)]
        values = np.zeros((len(terms.texts), len(themes)))
        np.add.at(values, owners[known], parts[entries] / np.bincount(entries)[entries, None])
        # The rest is due to the call's length, the boosts and the shift.
        rest = self.score(batch)[0, themes] - values.sum(axis=0)
        return Contributions([*terms.texts, None], np.vstack([values, rest]))

    def has_shape(self, terms: int, themes: int) -> bool:
        return self.boosts.shape == (themes,)

    def is_valid(self) -> bool:
        return (
            is_ragged(self._offsets, len(self.vectorizer.keys), len(self.levels))
            and self.themes.shape == self.levels.shape
            and all_below(self.themes, len(self.boosts))
        )

    @cached_property
    def _offsets(self) -> I64:
        return offsets_of(self.lengths)

    def _products(self, rows: SparseRows) -> F32:
        """Rows times coefficients. Both ways add in the same order, and so give the same bits."""
        count, themes = len(rows.offsets) - 1, len(self.boosts)
        width = softmax.padded(themes)
        products = np.zeros((count, width), np.float32)
        if count >= _MIN_DENSE_BATCH and softmax.fits_dense(len(self.lengths), width):
            _multiply_dense(rows, self._dense, products)
        else:
            _multiply(rows, self._offsets, self.themes, self.levels, products)
        return products[:, :themes]

    @cached_property
    def _dense(self) -> F32:
        """The coefficients as a full table, flattened. Only a large batch repays unpacking it."""
        width = softmax.padded(len(self.boosts))
        table = aligned_floats(len(self.lengths) * width)
        table[rows_of(self._offsets) * width + self.themes] = _LEVELS[self.levels]
        return table

    def _coefficients(self, columns: U32, themes: I64) -> F64:
        """Some features' coefficients for some themes, of shape (features, themes)."""
        offsets = offsets_of(self.lengths[columns])
        rows = rows_of(offsets)
        entries = np.arange(len(rows)) + (self._offsets[columns] - offsets[:-1])[rows]
        found, places = np.nonzero(self.themes[entries, None] == themes)
        table = np.zeros((len(columns), len(themes)))
        table[rows[found], places] = _LEVELS[self.levels[entries[found]]]
        return table * self.scale


def _with_excerpts(training: TrainingSet) -> tuple[Transcripts, Terms, I64]:
    """The training calls, followed by an excerpt of every third long one.

    A model of whole calls alone leans on their length, and fails on the opening of a call.
    """
    calls, terms, themes = training.transcripts, training.terms, training.themes
    rows = np.flatnonzero(np.diff(calls.offsets) >= 4 * _MIN_EXCERPT_WORDS)[::3]
    excerpts = random_excerpts(calls, rows, _MIN_EXCERPT_WORDS, np.random.default_rng(0))
    layers = np.hstack([terms.layers, terms.layers[:, excerpts.sources]])
    joined = Transcripts.join([calls, excerpts.transcripts])
    return joined, terms._replace(layers=layers), np.append(themes, themes[rows])


def _length_shares(count: int) -> F64:
    """For each training call, the share of its length that the model is told of.

    A recording may be cut short. Understating some lengths teaches the model that a short call can
    be of a theme whose calls are long, so that its words can overrule its length.
    """
    draws, exponents = np.random.default_rng(0).random((2, count))
    return np.where(draws < _SHORTENED_CALLS, _SHORTEST_SHARE**exponents, 1)


def rare_theme_boosts(sizes: I64) -> F32:
    """What to add to each theme's score, given how many labelled calls each has.

    A few examples cover little of a theme's vocabulary, so its new calls score too low. The boost
    grows as a theme gets smaller, both in itself and beside the theme of a typical call. Themes
    share one total, so that many rare ones together take few calls from the rest.
    """
    typical = np.average(sizes, weights=sizes)
    sizes = np.maximum(sizes, _MIN_BOOSTED_SIZE)
    # 0 for a theme of a fifth of the typical size or more, and 1 for a hundredth.
    imbalance = np.clip(np.log(typical / sizes / 5) / np.log(20), 0, 1.5)
    # A theme of only a few calls counts as rare sooner: from a third of the typical size.
    ramp = np.clip(np.log(typical / sizes / 3) / np.log(4), 0, 1)
    imbalance = np.maximum(imbalance, 0.7 * ramp * _MIN_BOOSTED_SIZE / sizes)
    rarity = imbalance / np.sqrt(sizes)
    return np.asarray(_TOTAL_BOOST * imbalance * rarity / (0.3 + rarity.sum()), np.float32)


def sparsemax_thresholds(scores: F64) -> F64:
    """For each row, the τ at which Σ max(score - τ, 0) = 1 (Martins and Astudillo 2016).

    τ is raised where more than a few scores would lie above it.
    """
    best = np.sort(scores)[:, ::-1][:, : _MAX_POSITIVE_SCORES + 1]
    candidates = (best.cumsum(axis=1) - 1) / np.arange(1, best.shape[1] + 1)
    return np.asarray(np.hstack([candidates, best[:, _MAX_POSITIVE_SCORES:]]).max(1, keepdims=True))


def _prune(model: SparseRows, count: int) -> SparseRows:
    """About the `count` largest coefficients."""
    sizes, threshold = np.abs(model.values), np.float32(0)
    if len(sizes) > count:
        sample = np.random.default_rng(0).choice(sizes, _PRUNING_SAMPLE)
        threshold = np.quantile(sample, 1 - count / len(sizes))
    kept = np.flatnonzero(sizes > threshold)
    return SparseRows(np.searchsorted(kept, model.offsets), model.columns[kept], model.values[kept])


def _narrowed(numbers: I64 | U32) -> Unsigned:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


@kernel
def _multiply(rows: SparseRows, offsets: I64, themes: Unsigned, levels: U8, out: F32) -> None:
    for row in range(len(out)):
        scores = out[row]
        for at in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
            feature, value = rows.columns[at], rows.values[at]
            for entry in range(np.uint64(offsets[feature]), np.uint64(offsets[feature + 1])):
                scores[themes[entry]] += value * _LEVELS[levels[entry]]


@kernel
def _multiply_dense(rows: SparseRows, table: F32, out: F32) -> None:
    width, last = out.shape[1], len(rows.columns) - 1
    for row in range(len(out)):
        scores = out[row]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            prefetch(table, rows.columns[min(at + _PREFETCH_AHEAD, last)] * width)
            for theme in range(0, width, 8):
                add_eight(scores, theme, rows.values[at], table, rows.columns[at] * width + theme)
