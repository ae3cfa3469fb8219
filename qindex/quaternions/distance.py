"""The distance between two calls, for every system.

Each is a sum over the terms that two calls share,

    total = Σ weight(term)² · size(Q) · size(Q′) · closeness(q, q′),

which is then normalised into a similarity s. The distance is π(1 − s).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly, chebinterpolate

from qindex.quaternions.counts import Codebook
from qindex.runtime.arrays import F64
from qindex.runtime.kernels import inline
from qindex.settings import Settings

# How a sum is normalised: by the vectors' norms, or by a rule of `Settings.absent`, which says
# how to count a term that a call lacks. `similarity` has the formulas.
UNIT_LENGTH, UNION, FAR, AGREE = range(4)


class Measure(NamedTuple):
    """A system's distance, as the kernels take it."""

    normalisation: int
    spread: float
    by_inner_product: bool
    vocabulary_size: int

    @classmethod
    def of(cls, settings: Settings, vocabulary_size: int) -> "Measure":
        rules = {"union": UNION, "far": FAR, "agree": AGREE}
        return cls(
            normalisation=UNIT_LENGTH if is_normalised(settings) else rules[settings.absent],
            spread=float(settings.spread) if settings.measure in ("angle", "weighted") else 0.0,
            by_inner_product=settings.measure == "segment-cosine",
            vocabulary_size=max(vocabulary_size, 1),
        )


def is_normalised(settings: Settings) -> bool:
    """Whether calls are scaled to unit length."""
    return settings.measure != "angle"


def sizes_of(codebook: Codebook, settings: Settings) -> F64:
    """The term-frequency factor of each quaternion, which ignores its direction."""
    match settings.measure:
        case "angle":
            return np.ones_like(codebook.norms)
        case "weighted":
            return 1 + np.log(codebook.norms / math.sqrt(2))
        case "segment-cosine":
            return codebook.norms
        case "cosine":
            return codebook.counts()[:, settings.only_segment - 1].astype(np.float64)


def _arc_over_chord(shifted: Any) -> Any:
    """θ/c, where θ = arccos(2⟨q,q′⟩² − 1) = 4·arcsin(c/2) and `shifted` is c² − 1."""
    chord = np.sqrt(shifted + 1)
    return 4 * np.arcsin(chord / 2) / chord


# Counts are never negative, so c² ≤ 2. There this polynomial is within 1e-12 of the function, and
# several times as fast as arcsin, which was most of the work on long calls.
_COEFFICIENTS = cheb2poly(chebinterpolate(_arc_over_chord, 15))
_ARC_OVER_CHORD = tuple(map(tuple, _COEFFICIENTS.reshape(4, 4)[::-1]))


@inline
def angle(unit: F64, other: F64) -> float:
    """θ, by way of the chord c = |q − q′|, which stays accurate as θ nears 0."""
    squared_chord = 0.0
    for axis in range(4):
        squared_chord += (unit[axis] - other[axis]) ** 2
    x, ratio = squared_chord - 1, 0.0
    for a, b, c, d in _ARC_OVER_CHORD:  # Horner's rule, four terms a step for pipelining
        ratio = ratio * (x * x * (x * x)) + (a + b * x + (c + d * x) * (x * x))
    return min(math.sqrt(squared_chord) * ratio, math.pi)


@inline
def closeness(measure: Measure, unit: F64, other: F64) -> float:
    """How alike two unit quaternions are, from 0 to 1."""
    if measure.by_inner_product:
        product = 0.0
        for axis in range(4):
            product += unit[axis] * other[axis]
        return product
    return 1 - measure.spread * angle(unit, other) / math.pi


@inline
def similarity(
    normalisation: int, total: float, shared: float, terms: float, vocabulary: float
) -> float:
    """Normalise a sum over `shared` terms. `terms` is the sum of the two calls' term counts."""
    if normalisation == UNION:
        return total / (terms - shared)
    if normalisation == FAR:
        return total / vocabulary
    if normalisation == AGREE:
        return (vocabulary - (terms - shared - total)) / vocabulary
    return total


def distance_of(similarities: F64) -> F64:
    return math.pi * (1 - similarities)
