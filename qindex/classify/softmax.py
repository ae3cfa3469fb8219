"""Train a multi-class linear model by SGD on a softmax loss.

Three additions to the plain loss each gained accuracy on the development splits:

- A margin: a call's own theme must lead the others by MARGIN, as in an SVM.
- Dropout: each visit to a call sees a random half of its features.
- Logit adjustment (Menon et al. 2021): training adds each theme's log size to its score, and
  prediction does not. So a rare theme needs less evidence than its share of the calls suggests.

With many themes, a feature has coefficients only for the few themes that use it most. Time and
memory then follow the number of calls, and not features × themes.
"""

from typing import NamedTuple

import numpy as np

from qindex.classify.vectorizer import SparseRows
from qindex.runtime.arrays import F32, F64, I64, U32, aligned_floats, offsets_of
from qindex.runtime.kernels import add_eight, inline, kernel, prefetch

MARGIN = 10.0
# The learning rate times the epochs. Small corpora take more and smaller steps, for less variance.
_TOTAL_RATE = 80.0
_MIN_EPOCHS, _MAX_EPOCHS = 5, 20
_ENTRIES_TO_VISIT = 50_000_000
_LOGIT_ADJUSTMENT = 1.0
_BALANCE = 0.5
_NEGLIGIBLE_ERROR = 0.01

_LANES = 8
_MAX_DENSE_THEMES = 256
_MAX_DENSE_COEFFICIENTS = 1 << 24
_MAX_THEMES_PER_FEATURE = 32


class _Examples(NamedTuple):
    """The calls, their themes and loss weights, and each theme's logit adjustment."""

    rows: SparseRows
    themes: I64
    weights: F32
    adjustments: F32


class _Scratch(NamedTuple):
    """For one visit: the features that dropout kept, and a score for each theme.

    A feature's coefficients are at starts[i]:stops[i]. `scores` is padded to whole SIMD vectors.
    """

    starts: U32
    stops: U32
    values: F32
    scores: F32


def train(
    rows: SparseRows, themes: I64, weights: F64, shape: tuple[int, int], cost: float
) -> SparseRows:
    """Fit coefficients of this `shape`: (features, themes).

    Args:
        rows, themes, weights: each training call's features, theme and weight in the loss.
        cost: scales the learning rate. As in an SVM, a higher one fits the calls more closely.

    Returns:
        The coefficients. A row may list further columns as padding, whose values are 0.
    """
    feature_count, theme_count = shape
    sizes = np.maximum(np.bincount(themes, minlength=theme_count), 1)
    examples = _Examples(
        rows,
        themes,
        weights=(weights * (sizes.mean() / sizes[themes]) ** _BALANCE).astype(np.float32),
        adjustments=(_LOGIT_ADJUSTMENT * np.log(sizes)).astype(np.float32),
    )
    width = padded(theme_count)
    model = _zero_model(rows, themes, feature_count, width)
    longest = int(np.diff(rows.offsets).max(initial=0)) + 1
    starts, stops = np.empty((2, longest), np.uint32)
    scratch = _Scratch(starts, stops, np.empty(longest, np.float32), aligned_floats(width))
    rng = np.random.default_rng(0)
    epochs = min(max(_ENTRIES_TO_VISIT // (len(rows.values) + 1), _MIN_EPOCHS), _MAX_EPOCHS)
    visits = np.concatenate([rng.permutation(len(themes)) for _ in range(epochs)])
    _descend(examples, visits, cost * _TOTAL_RATE / epochs, model, scratch)
    return model


def padded(theme_count: int) -> int:
    """The width of a dense row: a whole number of SIMD vectors."""
    return -(-theme_count // _LANES) * _LANES


def fits_dense(feature_count: int, width: int) -> bool:
    """Whether a full table of coefficients is small enough to use."""
    return width <= _MAX_DENSE_THEMES and feature_count * width <= _MAX_DENSE_COEFFICIENTS


def _zero_model(rows: SparseRows, themes: I64, feature_count: int, width: int) -> SparseRows:
    """Choose which coefficients exist. A dense row lists all `width` columns in order."""
    if fits_dense(feature_count, width):
        columns = np.tile(np.arange(width, dtype=np.uint32), feature_count)
        offsets = np.arange(feature_count + 1) * width
        return SparseRows(offsets, columns, aligned_floats(len(columns)))

    capacity = len(rows.columns) + 1
    means = SparseRows(
        np.zeros(width + 1, np.int64), np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
    )
    starts = offsets_of(np.bincount(themes, minlength=width))
    by_theme = np.argsort(themes, kind="stable")
    _theme_means(rows, by_theme, starts, np.zeros(feature_count, np.float32), means)

    lengths = np.bincount(means.columns[: means.offsets[-1]], minlength=feature_count)
    lengths = np.minimum(lengths, _MAX_THEMES_PER_FEATURE)
    # From an eighth of the themes up, a dense row is as fast as a sparse one.
    lengths[lengths * _LANES >= width] = width
    offsets = offsets_of(lengths)
    model = SparseRows(offsets, np.zeros(offsets[-1], np.uint32), aligned_floats(offsets[-1]))
    _keep_largest(means, model)
    model.values[:] = 0
    return model


@kernel
def _theme_means(rows: SparseRows, by_theme: I64, starts: I64, sums: F32, out: SparseRows) -> None:
    """Fill `out` with each theme's mean row. `sums` is all 0 between themes."""
    size = 0
    for theme in range(len(starts) - 1):
        members = by_theme[starts[theme] : starts[theme + 1]]
        for row in members:
            for at in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
                out.columns[np.uint64(size)] = column = rows.columns[at]
                size += sums[column] == 0
                sums[column] += rows.values[at]
        for entry in range(out.offsets[theme], size):
            out.values[entry] = sums[out.columns[entry]] / len(members)
            sums[out.columns[entry]] = 0
        out.offsets[theme + 1] = size


@kernel
def _keep_largest(means: SparseRows, model: SparseRows) -> None:
    """Fill each sparse row with the themes in which the feature's mean is largest."""
    width = len(means.offsets) - 1
    for theme in range(width):
        for at in range(means.offsets[theme], means.offsets[theme + 1]):
            start, stop = model.offsets[means.columns[at]], model.offsets[means.columns[at] + 1]
            if stop - start < width and means.values[at] > model.values[stop - 1]:
                slot = stop - 1
                while slot > start and model.values[slot - 1] < means.values[at]:
                    model.values[slot] = model.values[slot - 1]
                    model.columns[slot] = model.columns[slot - 1]
                    slot -= 1
                model.values[slot], model.columns[slot] = means.values[at], theme
    for feature in range(len(model.offsets) - 1):
        if model.offsets[feature + 1] - model.offsets[feature] == width:
            for theme in range(width):
                model.columns[model.offsets[feature] + theme] = theme


@kernel
def _descend(
    examples: _Examples, visits: I64, rate: float, model: SparseRows, scratch: _Scratch
) -> None:
    """Take one gradient step for each visit. The learning rate falls linearly to 0."""
    scores, state = scratch.scores, np.uint64(1)
    for step, call in enumerate(visits):
        size, state = _drop_half(examples.rows, call, state, model, scratch)
        for theme, adjustment in enumerate(examples.adjustments):
            scores[theme] = adjustment
        _add_scores(model, scratch, size)
        own = examples.themes[call]
        scores[own] -= MARGIN
        _softmax(scores[: len(examples.adjustments)])
        scores[own] -= 1  # `scores` is now the gradient of the loss
        if scores[own] < -_NEGLIGIBLE_ERROR:
            factor = -rate * examples.weights[call] * (1 - step / len(visits))
            _update(model, scratch, size, np.float32(factor))


@inline
def _drop_half(
    rows: SparseRows, call: int, state: np.uint64, model: SparseRows, scratch: _Scratch
) -> tuple[int, np.uint64]:
    """Keep one feature of each consecutive two. Returns their number, and the new random state."""
    size, stop = 0, np.uint64(rows.offsets[call + 1])
    for first in range(np.uint64(rows.offsets[call]), stop, np.uint64(2)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1)
        at = np.uint64(first) + (state >> np.uint64(63))
        if at < stop:
            feature, slot = np.uint64(rows.columns[at]), np.uint64(size)
            start, end = model.offsets[feature], model.offsets[feature + np.uint64(1)]
            prefetch(model.values, start)
            prefetch(model.values, end - 1)
            scratch.starts[slot], scratch.stops[slot] = start, end
            scratch.values[slot] = rows.values[at]
            size += 1
    return size, state


@inline
def _add_scores(model: SparseRows, scratch: _Scratch, size: int) -> None:
    scores = scratch.scores
    for slot in range(np.uint64(size)):
        start, stop = scratch.starts[slot], scratch.stops[slot]
        value = np.float32(2) * scratch.values[slot]  # makes up for the dropped half
        if stop - start == len(scores):
            for theme in range(0, len(scores), _LANES):
                add_eight(scores, theme, value, model.values, start + theme)
        else:
            for at in range(np.uint64(start), np.uint64(stop)):
                scores[model.columns[at]] += value * model.values[at]


@inline
def _update(model: SparseRows, scratch: _Scratch, size: int, factor: np.float32) -> None:
    gradient = scratch.scores
    for slot in range(np.uint64(size)):
        start, stop = scratch.starts[slot], scratch.stops[slot]
        value = factor * scratch.values[slot]
        if stop - start == len(gradient):
            for theme in range(0, len(gradient), _LANES):
                add_eight(model.values, start + theme, value, gradient, theme)
        else:
            for at in range(np.uint64(start), np.uint64(stop)):
                model.values[at] += value * gradient[model.columns[at]]


@inline
def _softmax(scores: F32) -> None:
    """In place. Probabilities under e⁻¹² become 0, which saves most of the exponentials."""
    top, total = np.float32(-np.inf), np.float32(0)
    for score in scores:
        top = max(top, score)
    for theme, score in enumerate(scores):
        scores[theme] = np.exp(score - top) if score > top - 12 else 0
        total += scores[theme]
    for theme in range(len(scores)):
        scores[theme] /= total
