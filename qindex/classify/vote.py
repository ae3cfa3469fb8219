"""The neighbours' vote: each voter's weight, and the theme that wins."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F64, I64
from qindex.runtime.threads import over_ranges
from qindex.search.searcher import TopK
from qindex.settings import Settings


class Vote(NamedTuple):
    """The outcome of the vote, with a row for each query.

    Attributes:
        themes, weights: each voter's theme number (-1 for padding) and weight. A voter with
            several labels has the one with the highest total.
        totals: a column for each theme. They include the scorer's part, and can be negative.
        shares: the totals, clipped at 0 and scaled to sum to 1.
        winners: the winning theme's number, or -1 for a query with no voter.
    """

    voters: TopK
    themes: I64
    weights: F64
    totals: F64
    shares: F64
    winners: I64

    def take(self, rows: I64) -> "Vote":
        voters = TopK._make(part[rows] for part in self.voters)
        return Vote._make([voters, *(part[rows] for part in self[1:])])


def voter_weights(voters: TopK, settings: Settings, gram_matrices: Callable[[I64], F64]) -> F64:
    """Each voter's weight. `gram_matrices` gives the similarities among each query's voters."""
    if settings.vote == "count":
        return (voters.rows >= 0).astype(np.float64)
    if settings.vote == "similarity":
        return relative_cubes(voters.similarities)
    weights, k = np.empty_like(voters.similarities), voters.rows.shape[1]

    def solve(start: int, stop: int) -> None:
        # Kernel ridge regression, (S + λI)⁻¹s. Neighbours that are alike share one weight.
        matrices = gram_matrices(voters.rows[start:stop])
        matrices += settings.ridge * np.eye(k)
        similarities = voters.similarities[start:stop, :, None]
        weights[start:stop] = np.linalg.solve(matrices, similarities)[..., 0]

    at_once = max((1 << 18) // k**2, 1)
    over_ranges(solve, len(weights), min(16, at_once), at_once)
    return weights


def relative_cubes(similarities: F64) -> F64:
    """(s / s_best)³ in each row."""
    best = similarities.max(axis=1, keepdims=True, initial=1e-12)
    cubes: F64 = (similarities / best) ** 3
    return cubes


def add_up(weights: F64, themes: I64, theme_count: int) -> F64:
    """Each theme's total weight. `themes` is each voter's, or -1 for none."""
    totals = np.zeros((len(weights), theme_count + 1))
    np.add.at(totals, (np.arange(len(weights))[:, None], themes), weights)
    return totals[:, :-1]


def shares_of(totals: F64) -> F64:
    clipped = np.maximum(totals, 0)
    shares: F64 = clipped / np.maximum(clipped.sum(axis=1, keepdims=True), 1e-300)
    return shares


def decide(
    voters: TopK, labels: I64, weights: F64, scores: F64 | None, blend: float, theme_count: int
) -> Vote:
    """Add up the voters' weights by theme, and blend in the scorer's `scores`.

    `labels` has shape (queries, voters, labels), padded with -1. A voter with several labels
    divides its weight equally among them.
    """
    themes, has_several = labels[:, :, 0], labels.shape[2] > 1
    parts = weights / np.maximum((labels >= 0).sum(axis=2), 1) if has_several else weights
    totals = add_up(parts, themes, theme_count)
    for column in range(1, labels.shape[2]):
        totals += add_up(parts, labels[:, :, column], theme_count)
    if scores is not None:
        totals = (1 - blend) * shares_of(totals) + blend * scores
    if has_several:
        rows = np.arange(len(totals))[:, None, None]
        best = np.where(labels >= 0, totals[rows, labels], -np.inf).argmax(axis=2, keepdims=True)
        themes = np.take_along_axis(labels, best, axis=2)[:, :, 0]
    return _with_winners(voters, themes, weights, totals, totals)


def among_voters(vote: Vote) -> Vote:
    """The same vote, except that only a theme with a voter can win or have a share."""
    has_voter = add_up(np.ones_like(vote.weights), vote.themes, vote.totals.shape[1]) > 0
    eligible = np.where(has_voter, vote.totals, -np.inf)
    return _with_winners(vote.voters, vote.themes, vote.weights, vote.totals, eligible)


def _with_winners(voters: TopK, themes: I64, weights: F64, totals: F64, eligible: F64) -> Vote:
    """The highest of the `eligible` totals wins. A tie goes to the theme of the nearest voter."""
    rows = np.arange(len(totals))
    # The added column is what a missing voter's theme, -1, points at.
    padded = np.concatenate([eligible, np.full((len(totals), 1), -np.inf)], axis=1)
    leading = padded >= padded.max(axis=1, keepdims=True) - 1e-12
    backing = leading[rows[:, None], themes]
    winners = np.where(
        backing.any(axis=1), themes[rows, backing.argmax(axis=1)], padded.argmax(axis=1)
    )
    winners[themes[:, 0] < 0] = -1
    shares = shares_of(eligible) * (winners >= 0)[:, None]
    # No total is positive if, for example, every voter lies at distance π.
    unshared = np.flatnonzero((winners >= 0) & ~shares.any(axis=1))
    shares[unshared, winners[unshared]] = 1
    return Vote(voters, themes, weights, totals, shares, winners)
