"""The new-theme test: find the regions that hold many of a batch's calls and few stored ones.

The batch is pooled with a sample of stored calls. A community or a word with a surplus of batch
calls gives a seed. A ridge classifier then learns to tell the seed from the stored calls nearest
to it, which also separates a new theme from a close relative. The stored calls that still score
highly estimate how many of the batch's would by chance, as decoys do in a false discovery rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse, special

from qindex.classify.model import number_themes
from qindex.corpus import Corpus
from qindex.discovery.graph import CallGraph, Matrix, membership
from qindex.runtime.arrays import F64, I64, Bools
from qindex.settings import Settings

_MIN_CALLS = 5
_MAX_FAILED_SEEDS = 12
# The p-values below which a community or a word is a seed, and a region is a new theme. The last
# is strict because the region was chosen for its surplus.
_COMMUNITY_SEED, _WORD_SEED, _NEW_THEME = 3e-2, 1e-4, 1e-6
_MAX_WORD_SEEDS = 30
# A region grows until the calls at its boundary are this likely to belong to a known theme. A
# tight region is tested. If it passes it grows further, since a review costs less than a miss.
_TESTED_FALSE_RATE, _FINAL_FALSE_RATE = 0.4, 0.58
# A call needs this share of the members' median score, even if no stored call scores higher.
_MIN_RELATIVE_SCORE = 0.35
_GROWING_ROUNDS = 4
_MAX_POSITIVES, _NEGATIVES, _RIDGE = 200, 400, 1.5
_NEAREST_STORED = 20
_PRIOR = 0.25  # the weight of the whole pool's odds, beside a stored call's 1
_MAX_BATCH_SHARE = 0.99  # keeps the odds finite
# A surplus is new wording, and no new theme, if it is spread over this many communities.
_WORDING_SPREAD = 5.0
_TOPIC_RESOLUTION = 1.0


class NewThemes(NamedTuple):
    """The rows of each new theme's calls in the batch. `graph` holds the batch's calls first."""

    members: list[I64]
    graph: CallGraph


@dataclass(frozen=True, eq=False)
class _Pool:
    """The batch's calls, then the stored ones.

    Attributes:
        odds: for each stored call, how many batch calls per stored call its theme has. A known
            theme that has surged has high odds, and so is not taken for a new one.
    """

    vectors: Matrix
    in_batch: Bools
    odds: F64


class _Region(NamedTuple):
    members: I64
    p_value: float


def find_new_themes(batch: Corpus, stored: Corpus, settings: Settings, seed: int) -> NewThemes:
    """Find the themes of `batch` that the labelled calls of `stored` lack."""
    calls = Corpus.join(batch, stored)
    in_batch = np.arange(len(calls)) < len(batch)
    plain = CallGraph.fit(calls, settings)
    graph = plain.reweighted(seed)
    topics = _known_topics(graph, in_batch, seed)
    vectors = _without_new_wording(plain.vectors, topics, in_batch)
    pool = _Pool(vectors, in_batch, _theme_odds(graph, calls.labels, in_batch))

    found, free, failures = list[I64](), in_batch.copy(), 0
    for rows in _seeds(pool, graph.communities(graph.fine_resolution, seed)):
        if free[rows].sum() < max(_MIN_CALLS, len(rows) / 2):
            continue
        region = _grow(pool, rows[free[rows]], free, _TESTED_FALSE_RATE)
        if region.p_value < _NEW_THEME and not _is_new_wording(region.members, topics):
            members = _grow(pool, region.members, free, _FINAL_FALSE_RATE).members
            found.append(members)
            free[members] = False
        elif (failures := failures + 1) == _MAX_FAILED_SEEDS:
            break
    return NewThemes(found, graph)


def _surplus_p_value(in_batch: ArrayLike, calls: ArrayLike, share: float) -> F64:
    """The binomial chance that so many of the calls, or more, come from the batch."""
    tail: F64 = special.bdtrc(
        np.asarray(in_batch, np.int64) - 1, np.asarray(calls, np.int64), share
    )
    return tail


def _term_p_values(presence: Matrix, in_batch: Bools) -> F64:
    return _surplus_p_value(presence.T @ in_batch, presence.sum(axis=0), float(in_batch.mean()))


def _known_topics(graph: CallGraph, in_batch: Bools, seed: int) -> Matrix:
    """Each batch call's coarse community, one-hot. Only those with many stored calls count."""
    communities = graph.communities(_TOPIC_RESOLUTION, seed)
    stored_share = np.bincount(communities, ~in_batch) / np.bincount(communities)
    is_known = stored_share[communities] > (~in_batch).mean() / 2
    return membership(communities).multiply((in_batch & is_known)[:, None]).tocsr()


def _spread(counts: Matrix) -> F64:
    """The effective number of rows that each column's counts are spread over."""
    spread: F64 = counts.sum(axis=0) ** 2 / np.maximum(counts.power(2).sum(axis=0), 1)
    return spread


def _without_new_wording(vectors: Matrix, topics: Matrix, in_batch: Bools) -> Matrix:
    """Drop the terms that are new in calls of every kind, such as a greeting or an agent's name."""
    presence = (vectors > 0).astype(np.float64)
    rows = ~in_batch | (topics.sum(axis=1) > 0)
    is_new = _term_p_values(presence[rows], in_batch[rows]) < _WORD_SEED
    return vectors[:, ~(is_new & (_spread(topics.T @ presence) >= _WORDING_SPREAD))]


def _is_new_wording(members: I64, topics: Matrix) -> bool:
    """Whether the calls are of many known kinds, as after a change of speech recogniser."""
    counts = topics[members].sum(axis=0)
    spread = _spread(sparse.csr_array(counts[:, None]))[0]
    return bool(counts.sum() > len(members) / 4 and spread >= _WORDING_SPREAD)


def _theme_odds(graph: CallGraph, labels: list[str | None], in_batch: Bools) -> F64:
    """For each stored call, the odds that a neighbour of its theme's calls is from the batch.

    They are never below the odds of the whole pool. The median over a theme's calls ignores the
    few that border on a new theme.
    """
    themes = number_themes(labels, sorted({label for label in labels if label is not None}))
    shares = (graph.links @ in_batch) / np.maximum(graph.links.sum(axis=1), 1e-9)
    medians = np.zeros(len(labels))
    for theme in np.unique(themes[~in_batch]):
        rows = ~in_batch & (themes == theme)
        medians[rows] = np.median(shares[rows])
    expected = np.maximum(np.minimum(medians, _MAX_BATCH_SHARE), in_batch.mean())
    odds: F64 = expected / (1 - expected)
    return odds


def _seeds(pool: _Pool, communities: I64) -> Iterator[I64]:
    """The batch's calls in each community, or with each word, that has a surplus. Best first."""
    in_batch, share = pool.in_batch, float(pool.in_batch.mean())
    p_values = _surplus_p_value(np.bincount(communities, in_batch), np.bincount(communities), share)
    seeds = [
        (p_values[community] / _COMMUNITY_SEED, np.flatnonzero(communities == community))
        for community in np.flatnonzero(p_values < _COMMUNITY_SEED)
    ]
    presence = (pool.vectors > 0).astype(np.float64).tocsc()
    p_values = _term_p_values(presence, in_batch)
    seeds += [
        (p_values[term] / _WORD_SEED, presence[:, [term]].indices.astype(np.int64))
        for term in np.argsort(p_values, kind="stable")[:_MAX_WORD_SEEDS]
        if p_values[term] < _WORD_SEED
    ]
    return (rows[in_batch[rows]] for _, rows in sorted(seeds, key=lambda seed: seed[0]))


def _grow(pool: _Pool, members: I64, free: Bools, false_rate: float) -> _Region:
    """Alternate between scoring calls like the members, and taking the best as the members."""
    candidates = np.flatnonzero(free | ~pool.in_batch)
    for _ in range(_GROWING_ROUNDS):
        scores = _ridge_scores(pool, members)
        ranked = candidates[np.argsort(-scores[candidates], kind="stable")]
        from_batch = pool.in_batch[ranked]
        relative = scores / max(float(np.median(scores[members])), 1e-9)
        odds = _local_odds(pool, ranked[~from_batch][:_NEAREST_STORED], relative)
        gain = np.cumsum(np.where(from_batch, 1, -odds / false_rate))
        gain[1:][relative[ranked[1:]] < _MIN_RELATIVE_SCORE] = -np.inf
        region = ranked[: gain.argmax() + 1]
        members = np.sort(region[pool.in_batch[region]])
        if len(members) < _MIN_CALLS:
            return _Region(members, 1.0)
    p_value = _surplus_p_value(len(members), len(region), odds / (1 + odds))
    return _Region(members, float(p_value))


def _local_odds(pool: _Pool, nearest: I64, relative: F64) -> float:
    """The odds of the nearest stored calls' themes, so far as those calls score like members."""
    weights = np.clip(relative[nearest], 0, 1) ** 2
    overall = pool.in_batch.sum() / (~pool.in_batch).sum()
    return float((weights @ pool.odds[nearest] + _PRIOR * overall) / (weights.sum() + _PRIOR))


def _ridge_scores(pool: _Pool, members: I64) -> F64:
    """Score every call by a ridge regression of the members against the nearest stored calls.

    A training call gets its leave-one-out score, so that it compares fairly with the others.
    """
    positives = members[:: -(-len(members) // _MAX_POSITIVES)]
    stored = np.flatnonzero(~pool.in_batch)
    similarities = pool.vectors @ pool.vectors[positives].sum(axis=0)
    negatives = stored[np.argsort(-similarities[stored], kind="stable")[:_NEGATIVES]]
    rows = np.concatenate([positives, negatives])
    training, targets = pool.vectors[rows], pool.in_batch[rows]
    inverse = linalg.inv((training @ training.T).toarray() + _RIDGE * np.eye(len(rows)))
    dual = inverse @ targets
    scores: F64 = pool.vectors @ (training.T @ dual)
    scores[rows] = targets - dual / inverse.diagonal()
    return scores
