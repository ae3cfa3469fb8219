"""What is known about an answer before it is known to be right."""

import math
from typing import NamedTuple

import numpy as np

from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.vote import Vote
from qindex.runtime.arrays import F64, I64, rows_of

_NEAREST_VOTERS = 9
_ENOUGH_WITNESSES = 2
# IDF has no end as an index grows, and evidence must read alike in a sample and in the whole.
_RAREST = math.log(1000)


class ConfidenceFeatures(NamedTuple):
    """The columns of a table with a line for each answer.

    Attributes:
        share, total: the winning theme's, in the poll.
        odds, lead: how far those are ahead of the next theme's.
        overlap: with the nearest voter.
        support: the share of the call's terms, by IDF × Gini, that the winner's voters said too.
        terms: how many distinct terms the call has.
        rarity: the mean IDF of its words.
    """

    share: F64
    odds: F64
    total: F64
    lead: F64
    overlap: F64
    support: F64
    terms: F64
    rarity: F64


def confidence_features(classifier: Neighbourhood, queries: Queries, poll: Vote) -> F64:
    """A row of `ConfidenceFeatures` for each query."""
    calls, vocabulary = queries.quaternions, classifier.model.vocabulary
    numbers = vocabulary.look_up(calls.terms)[0][calls.term]
    nearest = poll.voters.rows[:, :_NEAREST_VOTERS]
    backers = np.where(classifier.themes[nearest] == poll.winners[:, None], nearest, -1)
    witnesses = classifier.witnesses(queries, backers)
    overlaps = classifier.overlaps(queries, nearest[:, 0].copy())
    lines = rows_of(calls.offsets)

    def mean(values: F64, weights: F64 | I64) -> F64:
        whole = np.maximum(np.bincount(lines, weights, len(calls)), 1e-300)
        return np.asarray(np.bincount(lines, values * weights, len(calls)) / whole)

    second_share, share = _two_highest(poll.shares)
    second_total, total = _two_highest(poll.totals)
    evidence = ConfidenceFeatures(
        share=share,
        odds=np.log((share + 0.02) / (second_share + 0.02)),
        total=total,
        lead=total - second_total,
        overlap=overlaps,
        support=mean(np.minimum(witnesses / _ENOUGH_WITNESSES, 1), vocabulary.merits[numbers]),
        terms=np.diff(calls.offsets).astype(np.float64),
        rarity=mean(np.minimum(vocabulary.idf[numbers], _RAREST), calls.occurrences[calls.code]),
    )
    return np.array(evidence).T


def _two_highest(table: F64) -> F64:
    """Each line's second highest value, then its highest; 0 where there are too few above it."""
    return np.sort(np.concatenate([table, np.zeros((len(table), 2))], axis=1))[:, -2:].T
