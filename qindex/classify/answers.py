"""Turn each query's neighbours into its result: theme, confidence, status and explanation."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import structs

from qindex.callers import likely_names, without_possessive
from qindex.calls import Call
from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.confidence import Confidence, carried_over
from qindex.classify.confidence_features import confidence_features
from qindex.classify.explanation import explain
from qindex.classify.novelty import unusual_words
from qindex.classify.vote import Vote, among_voters
from qindex.corpus import CallLabels
from qindex.quaternions.distance import distance_of
from qindex.results import Neighbor, Result, ReviewReason, Status
from qindex.runtime.arrays import Objects
from qindex.search.searcher import TopK
from qindex.settings import Settings
from qindex.text.folding import fold_word


class AnswerOptions(Protocol):
    """The query options that `answer` reads."""

    @property
    def settings(self) -> Settings:
        """The index's settings, with any changes for this query."""

    @property
    def top(self) -> int: ...

    @property
    def max_distance(self) -> float | None: ...

    @property
    def is_filtered(self) -> bool:
        """Whether conditions exclude some stored calls."""

    @property
    def explain(self) -> bool: ...


class Answers(NamedTuple):
    results: list[Result]
    vote: Vote


def answer(
    classifier: Neighbourhood,
    calls: Sequence[Call],
    queries: Queries,
    nearest: TopK,
    voters: TopK,
    confidence: Confidence | None,
    options: AnswerOptions,
    *,
    stored: bool = False,
) -> Answers:
    """One result for each call, and the vote behind it.

    Args:
        classifier: holds at least the stored calls that `nearest` and `voters` refer to.
        queries: the calls, encoded by that classifier.
        nearest: the nearest stored calls, labelled or not.
        voters: the nearest labelled ones, enough for both the query's `k` and the index's.
        stored: the calls are stored ones. The linear model has learnt their labels, so it is left
            out, and the neighbours decide alone.
    """
    model, settings = classifier.model, options.settings
    if stored and model.linear:
        settings = settings.changed(blend=0.0)
    voters = voters.within(options.max_distance)
    shown = nearest.within(options.max_distance).first(options.top)
    scores = queries.scores()
    vote = calibrated = classifier.vote(voters.first(settings.k), scores, settings)
    if scores is not None and options.is_filtered:
        vote = among_voters(vote)  # the scorer knows themes that the conditions exclude

    confidences: Sequence[float | None] = [None] * len(calls)
    reasons: list[ReviewReason] = ["too-few-labels"] * len(calls)
    threshold = np.inf
    if confidence:
        # Confidence was calibrated with the index's own k and vote rule, so it judges that vote.
        if (settings.k, settings.vote) != (model.settings.k, model.settings.vote):
            own = model.settings.changed(blend=settings.blend)
            calibrated = classifier.vote(voters.first(own.k), scores, own)
        features = confidence_features(classifier, queries, calibrated)
        confidences = carried_over(confidence.predict(features), calibrated, vote).tolist()
        reasons = confidence.reasons(features)
        threshold = confidence.threshold(settings.target_accuracy, settings.review_rate)

    labels, votes = classifier.labels(vote), _votes(vote, model.themes)
    neighbors = _neighbors(classifier.calls, shown)
    results = []
    for row, call in enumerate(calls):
        probability = None if labels[row] is None else confidences[row]
        reason = "too-few-labels" if labels[row] is None else reasons[row]
        status: Status = "review"
        if labels[row] is None and not neighbors[row]:
            status = "no-match"
        elif probability is not None and probability >= threshold:
            status = "accepted"
        result = Result(
            id=call.id,
            label=labels[row],
            confidence=probability,
            status=status,
            votes=votes[row],
            neighbors=neighbors[row],
            metadata=dict(call.metadata),
            second=None,
            reason=reason if status == "review" else None,
            group=call.group,
        )
        if status != "accepted":
            words = unusual_words(queries.quaternions, row, queries.model.vocabulary)
            names = set(map(fold_word, likely_names(call.text))) if words else set()
            spell = queries.transcripts.spellings_in(row).spell
            words = [spell(word) for word in words if without_possessive(word) not in names]
            result = structs.replace(result, unusual_words=words)
        if options.explain:
            query = queries.take(np.array([row]))
            why = explain(classifier, query, vote.take(np.array([row])), shown.rows[row], settings)
            result = structs.replace(result, explanation=why)
        results.append(result)
    return Answers(results, vote)


def listed(nearest: TopK, ids: Objects) -> tuple[list[list[str]], list[list[float]]]:
    """The neighbours' ids and distances as lists, without padding. `ids` has the rows' shape."""
    named, distances = ids.tolist(), distance_of(nearest.similarities).tolist()
    for query, last in enumerate(nearest.rows[:, -1:].tolist()):
        if last == [-1]:
            count = np.count_nonzero(nearest.rows[query] >= 0)
            del named[query][count:], distances[query][count:]
    return named, distances


def _neighbors(calls: CallLabels, nearest: TopK) -> list[list[Neighbor]]:
    labels = calls.labels
    return [
        [Neighbor(id_, labels[row], distance) for id_, distance, row in zip(*query, strict=False)]
        for query in zip(
            *listed(nearest, calls.id_array[nearest.rows]), nearest.rows.tolist(), strict=True
        )
    ]


def _votes(vote: Vote, themes: list[str]) -> list[dict[str, float]]:
    """Each query's themes that have a share: the winner, then the rest by their shares."""
    rows, voted = np.nonzero(vote.shares)
    shares = vote.shares[rows, voted]
    order = np.lexsort((-shares, voted != vote.winners[rows], rows))
    votes: list[dict[str, float]] = [{} for _ in vote.winners]
    for query, theme, share in zip(
        *(a[order].tolist() for a in (rows, voted, shares)), strict=True
    ):
        votes[query][themes[theme]] = share
    return votes
