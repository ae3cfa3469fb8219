"""Features for the confidence model."""

import math
from typing import NamedTuple

import numpy as np

from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.vote import Vote, add_up, shares_of
from qindex.runtime.arrays import F64, rows_of

_NEAREST_VOTERS = 9
_FULL_SUPPORT_VOTERS = 2
# IDF grows with the index. A cap makes it read alike in a sample and in the whole.
_MAX_IDF = math.log(1000)


class ConfidenceFeatures(NamedTuple):
    """Columns with a row for each answer.

    Attributes:
        share: the winning theme's share of the result's votes.
        lead: how far its total is above the next theme's.
        height: how far its total is above the mean theme's.
        neighbour_share: its share of the neighbours' vote alone.
        boost: what it was given for being rare.
        lead_over_rare: its least lead over a rare theme, divided by the root of that theme's boost.
        overlap: how much the call has in common with the nearest voter.
        support: the share of the call's terms, by IDF × Gini, that the winner's voters have too.
        rarity: the mean IDF of the call's distinct terms.
        words: the call's length.
    """

    share: F64
    lead: F64
    height: F64
    neighbour_share: F64
    boost: F64
    lead_over_rare: F64
    overlap: F64
    support: F64
    rarity: F64
    words: F64


def confidence_features(classifier: Neighbourhood, queries: Queries, vote: Vote) -> F64:
    """A table of shape (queries, features), with the columns of `ConfidenceFeatures`."""
    calls, model = queries.quaternions, classifier.model
    if not model.themes:
        return np.zeros((len(calls), len(ConfidenceFeatures._fields)))
    numbers = model.vocabulary.look_up(calls.terms)[0][calls.term]
    rows = rows_of(calls.offsets)

    def mean(values: F64, weights: F64) -> F64:
        whole = np.maximum(np.bincount(rows, weights, len(calls)), 1e-300)
        return np.asarray(np.bincount(rows, values * weights, len(calls)) / whole)

    nearest = vote.voters.rows[:, :_NEAREST_VOTERS]
    winners_voters = np.where(
        vote.themes[:, :_NEAREST_VOTERS] == vote.winners[:, None], nearest, -1
    )
    supported = np.minimum(
        classifier.shared_term_counts(queries, winners_voters) / _FULL_SUPPORT_VOTERS, 1
    )

    winners = np.arange(len(calls)), vote.winners
    leads = vote.totals[winners][:, None] - vote.totals
    height = leads.mean(axis=1)
    leads[winners] = np.inf
    boosts = model.boosts * model.settings.blend
    features = ConfidenceFeatures(
        share=vote.shares[winners],
        lead=leads.min(axis=1) if len(model.themes) > 1 else vote.totals[winners],
        height=height,
        neighbour_share=shares_of(add_up(vote.weights, vote.themes, len(boosts)))[winners],
        boost=boosts[vote.winners],
        lead_over_rare=((leads.clip(0) + 0.1) / np.sqrt(boosts + 1e-9)).min(axis=1).clip(max=100),
        overlap=classifier.overlaps(queries, nearest[:, 0].copy()),
        support=mean(supported, model.vocabulary.idf_gini[numbers]),
        rarity=mean(np.minimum(model.vocabulary.idf[numbers], _MAX_IDF), np.ones(len(rows))),
        words=np.diff(queries.transcripts.offsets).astype(np.float64),
    )
    return np.array(features).T
