"""Put the users' ids and themes back on neighbours and polls."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from qindex.calls import Call
from qindex.classify.classifier import Classifier
from qindex.classify.vote import Vote
from qindex.corpus import Corpus
from qindex.quaternions.distance import distance_of
from qindex.results import Neighbor, Result, Status
from qindex.runtime.arrays import F64, Objects
from qindex.search.searcher import TopK

# A second theme is strong with this share of the vote, and this much of the winner's.
_SECOND_SHARE, _SECOND_RATIO = 0.2, 0.5


def results_of(
    classifier: Classifier,
    calls: Sequence[Call],
    nearest: TopK,
    poll: Vote,
    confidences: F64 | None,
    threshold: float,
) -> list[Result]:
    """`nearest` holds the neighbours to list."""
    results = []
    columns = (
        classifier.labels(poll),
        [None] * len(calls) if confidences is None else confidences.tolist(),
        _votes(poll, classifier.model.themes),
        _neighbors(classifier.calls, nearest),
    )
    for call, label, confidence, votes, neighbors in zip(calls, *columns, strict=True):
        status: Status = "review"
        if label is None:
            status, confidence = "review" if neighbors else "no-match", None
        elif confidence is not None and confidence >= threshold:
            status = "accepted"
        metadata, second = dict(call.metadata), _second(votes)
        results.append(
            Result(call.id, label, confidence, status, votes, neighbors, metadata, second)
        )
    return results


def listed(nearest: TopK, ids: Objects) -> tuple[list[list[str]], list[list[float]]]:
    """The neighbours' ids and distances as lists, without the padding."""
    named, distances = ids[nearest.rows].tolist(), distance_of(nearest.similarities).tolist()
    for line in np.flatnonzero(nearest.rows[:, -1:] < 0).tolist():
        count = np.count_nonzero(nearest.rows[line] >= 0)
        del named[line][count:], distances[line][count:]
    return named, distances


def _neighbors(calls: Corpus, nearest: TopK) -> list[list[Neighbor]]:
    labels = calls.labels
    return [
        [Neighbor(id_, labels[row], distance) for id_, distance, row in zip(*line, strict=False)]
        for line in zip(*listed(nearest, calls.id_array), nearest.rows.tolist(), strict=True)
    ]


def _votes(poll: Vote, themes: list[str]) -> list[dict[str, float]]:
    """Each query's themes that have a share: the winner, then the rest by their shares."""
    lines, voted = np.nonzero(poll.shares)
    shares = poll.shares[lines, voted]
    order = np.lexsort((-shares, voted != poll.winners[lines], lines))
    votes: list[dict[str, float]] = [{} for _ in poll.winners]
    for line, theme, share in zip(
        *(a[order].tolist() for a in (lines, voted, shares)), strict=True
    ):
        votes[line][themes[theme]] = share
    return votes


def _second(votes: dict[str, float]) -> str | None:
    if len(votes) < 2:
        return None
    (_, first_share), (second, share) = islice(votes.items(), 2)
    return second if share >= max(_SECOND_SHARE, _SECOND_RATIO * first_share) else None
