"""Put every call in a group: cluster a sample, and assign the rest by their neighbours."""

from typing import NamedTuple

import numpy as np

from qindex.corpus import Corpus
from qindex.discovery.graph import NEIGHBOURS, CallGraph, Matrix, membership, renumber
from qindex.discovery.merging import merge_communities
from qindex.errors import UsageError
from qindex.runtime.arrays import F64, I64
from qindex.runtime.progress import step
from qindex.settings import Settings
from qindex.splits import draws

NO_GROUP = -1

_SAMPLE_CALLS = 8_000
_SAMPLE_CALLS_PER_GROUP = 30
# Enough copies of a text to make a group, and too few to distort the others.
_MAX_COPIES = NEIGHBOURS + 5
_REWEIGHTINGS = 2
_VOTING_ROUNDS = 2
_ASSIGNED_AT_ONCE = 4_096
# An automatic group holds at least this share of the sample, within these bounds in calls.
_MIN_GROUP_SHARE, _MIN_GROUP_CALLS, _MIN_GROUP_CALLS_CAP = 0.0025, 3, NEIGHBOURS
# When a count is given, merging starts from this many times as many communities.
_SPARE_COMMUNITIES = 1.3
_MAX_RESOLUTION_STEPS = 12


class Clustering(NamedTuple):
    """Each call's group or `NO_GROUP`, and how it was reached.

    Attributes:
        support: the share of each call's links that lead to its own group.
        sample: the rows that `graph` holds first, in its order.
    """

    groups: I64
    support: F64
    sample: I64
    graph: CallGraph


def cluster(calls: Corpus, settings: Settings, count: int | None, seed: int) -> Clustering:
    """Partition the calls into `count` groups, or into as many as they have themes."""
    sample = sample_rows(calls, max(_SAMPLE_CALLS, _SAMPLE_CALLS_PER_GROUP * (count or 0)), seed)
    with step("Finding groups", _REWEIGHTINGS + 2) as advance:
        graph = CallGraph.fit(calls.take(sample), settings)
        for _ in range(_REWEIGHTINGS):
            advance(1)
            graph = graph.reweighted(seed)
        advance(1)
        sample_groups = _partition(graph, count, seed)
    return extend(calls, sample, graph, sample_groups)


def extend(calls: Corpus, sample: I64, graph: CallGraph, sample_groups: I64) -> Clustering:
    """Give each call outside the sample the group that most of its links into the sample lead to.

    The sample is the graph's first rows. Any further rows, such as stored calls, have no vote.
    """
    names, columns = np.unique(sample_groups, return_inverse=True)
    groups, support = np.zeros(len(calls), np.int64), np.zeros(len(calls))
    groups[sample] = sample_groups
    shares = _vote(graph.links[: len(sample), : len(sample)], columns)
    support[sample] = shares[np.arange(len(sample)), columns]
    # A call with no link goes to no group if that is allowed, and otherwise to the largest.
    fallback = NO_GROUP if names[0] == NO_GROUP else np.bincount(sample_groups).argmax()
    rest = np.setdiff1d(np.arange(len(calls)), sample)
    with step("Assigning calls", len(rest)) as advance:
        for start in range(0, len(rest), _ASSIGNED_AT_ONCE):
            rows = rest[start : start + _ASSIGNED_AT_ONCE]
            shares = _vote(graph.links_from(calls.take(rows))[:, : len(sample)], columns)
            support[rows] = shares.max(axis=1)
            groups[rows] = np.where(support[rows] > 0, names[shares.argmax(axis=1)], fallback)
            advance(len(rows))

    # Ties between neighbours could part the copies of a text, so they follow the first one.
    order = np.concatenate([sample, rest])
    _, first, text = np.unique(
        calls.transcripts.digests[order], return_index=True, return_inverse=True
    )
    groups[order], support[order] = groups[order[first]][text], support[order[first]][text]
    return Clustering(groups, support, sample, graph)


def sample_rows(calls: Corpus, count: int, seed: int) -> I64:
    """A seeded sample that limits the copies of each text. The input's order does not affect it."""
    digests = calls.transcripts.digests
    rows = calls.by_id[np.argsort(digests[calls.by_id], kind="stable")]
    copy = np.arange(len(rows)) - np.searchsorted(digests[rows], digests[rows])
    order = np.argsort(draws(digests[rows] + copy.astype(np.uint64), seed), kind="stable")
    # Copies are limited after the draw, so that a frequent text still gets its full number.
    drawn = rows[order]
    by_text = np.argsort(digests[drawn], kind="stable")
    return drawn[np.sort(by_text[copy < _MAX_COPIES])][:count]


def _partition(graph: CallGraph, count: int | None, seed: int) -> I64:
    if count is None:
        share = round(_MIN_GROUP_SHARE * len(graph))
        min_size = min(max(share, _MIN_GROUP_CALLS), _MIN_GROUP_CALLS_CAP)
        communities = _fine_communities(graph, 1, seed)
    else:
        min_size, communities = _MIN_GROUP_CALLS, _fine_communities(graph, count, seed)
    groups = merge_communities(graph, communities, count, min_size)
    for _ in range(_VOTING_ROUNDS):
        groups = _move_to_majority(graph, groups)
    return groups


def _fine_communities(graph: CallGraph, count: int, seed: int) -> I64:
    """Small communities, more than `count` of them if the calls allow."""
    digests = graph.classifier.calls.transcripts.digests
    _, first, text = np.unique(digests, return_index=True, return_inverse=True)
    if count > len(first):
        raise UsageError(f"cannot make {count:,} groups of {len(first):,} different calls")
    # In a handful of calls all are each other's neighbours, and a fine resolution parts them all.
    resolution = min(graph.fine_resolution, max(len(graph) / (2 * NEIGHBOURS), 1))
    for _ in range(_MAX_RESOLUTION_STEPS):
        communities = renumber(graph.communities(resolution, seed)[first])
        if communities.max() + 1 >= min(_SPARE_COMMUNITIES * count, len(first)) or count == 1:
            return communities[text]
        resolution *= 1.5
    return text


def _move_to_majority(graph: CallGraph, groups: I64) -> I64:
    """Move each call to the group that most of its links lead to, leaving no group empty."""
    shares = _vote(graph.links, groups)
    shares[np.arange(len(groups)), groups] += 1e-9  # a tie leaves a call where it is
    moved: I64 = shares.argmax(axis=1)
    while (emptied := ~np.isin(groups, moved)).any():
        moved[emptied] = groups[emptied]
    return moved


def _vote(links: Matrix, groups: I64) -> F64:
    """The share of each row's link weight that leads to each group."""
    totals = (links @ membership(groups)).toarray()
    shares: F64 = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-9)
    return shares
