"""What is known about an answer before it is known to be right."""

import math
from typing import NamedTuple

import numpy as np

from qindex.classify.vote import Vote
from qindex.quaternions.counts import Quaternions
from qindex.runtime.arrays import F64, I64, U8, rows_of
from qindex.text.vocabulary import Vocabulary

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


def backers_of(poll: Vote, themes: I64) -> I64:
    """The nearest voters' rows, with -1 for those whose theme lost."""
    backing = themes[:, :_NEAREST_VOTERS] == poll.winners[:, None]
    return np.where(backing, poll.voters.rows[:, :_NEAREST_VOTERS], -1)


def evidence_of(
    poll: Vote,
    overlaps: F64,
    calls: Quaternions,
    numbers: I64,
    witnesses: U8,
    vocabulary: Vocabulary,
) -> F64:
    """For each entry of `calls`, `numbers` has its term and `witnesses` the backers who said it."""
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
