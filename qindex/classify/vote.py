"""How much say each neighbour has, and which theme that gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F64, I64
from qindex.runtime.threads import over_spans
from qindex.search.searcher import TopK
from qindex.settings import Settings


class Vote(NamedTuple):
    """The outcome for some queries, with a column for each theme.

    `says` has a column for each voter instead. `totals` can be negative; `shares` are the totals
    clipped at 0 and scaled to sum to 1. A query with no voter has winner -1.
    """

    voters: TopK
    says: F64
    totals: F64
    shares: F64
    winners: I64


def voter_weights(voters: TopK, settings: Settings, among: Callable[[I64], F64]) -> F64:
    """Each voter's weight. `among` gives the similarities among each query's voters."""
    if settings.vote == "count":
        return (voters.rows >= 0).astype(np.float64)
    if settings.vote == "similarity":
        return relative_cubes(voters.similarities)
    says, k = np.empty_like(voters.similarities), voters.rows.shape[1]

    def solve(start: int, stop: int) -> None:
        # (S + λI)⁻¹s: look-alike neighbours share one say.
        matrices = among(voters.rows[start:stop])
        matrices += settings.ridge * np.eye(k)
        says[start:stop] = np.linalg.solve(matrices, voters.similarities[start:stop, :, None])[
            ..., 0
        ]

    at_once = max((1 << 18) // k**2, 1)
    over_spans(solve, len(says), min(16, at_once), at_once)
    return says


def relative_cubes(similarities: F64) -> F64:
    """(s / s_best)³ in each line."""
    best = similarities.max(axis=1, keepdims=True, initial=1e-12)
    cubes: F64 = (similarities / best) ** 3
    return cubes


def add_up(says: F64, themes: I64, theme_count: int) -> F64:
    """Each theme's total of the says. `themes` is each voter's, or -1 for none."""
    totals = np.zeros((len(says), theme_count + 1))
    np.add.at(totals, (np.arange(len(says))[:, None], themes), says)
    return totals[:, :-1]


def shares_of(totals: F64) -> F64:
    clipped = np.maximum(totals, 0)
    shares: F64 = clipped / np.maximum(clipped.sum(axis=1, keepdims=True), 1e-300)
    return shares


def decide(
    voters: TopK, themes: I64, says: F64, scores: F64 | None, blend: float, theme_count: int
) -> Vote:
    """Add up the voters' weights by their `themes`, and blend in the scorer's `scores`."""
    totals = add_up(says, themes, theme_count)
    if scores is not None:
        totals = (1 - blend) * shares_of(totals) + blend * scores
    return _pick_winners(voters, themes, says, totals)


def _pick_winners(voters: TopK, themes: I64, says: F64, totals: F64) -> Vote:
    """The highest total wins, and of tied themes the one with the nearest voter."""
    lines = np.arange(len(totals))
    # The added column is what a missing voter's theme, -1, points at.
    padded = np.concatenate([totals, np.full((len(totals), 1), -np.inf)], axis=1)
    leading = padded >= padded.max(axis=1, keepdims=True) - 1e-12
    backing = leading[lines[:, None], themes]
    winners = np.where(
        backing.any(axis=1), themes[lines, backing.argmax(axis=1)], padded.argmax(axis=1)
    )
    winners[themes[:, 0] < 0] = -1
    shares = shares_of(totals) * (winners >= 0)[:, None]
    # Voters that all lie at distance π have no say, but still name a theme.
    silent = np.flatnonzero((winners >= 0) & ~shares.any(axis=1))
    shares[silent, winners[silent]] = 1
    return Vote(voters, says, totals, shares, winners)
