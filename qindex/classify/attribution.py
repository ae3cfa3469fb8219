"""Share out a call's lead, of its theme over the runner-up, among the terms that it said."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from qindex.classify.centroids import Centroids
from qindex.classify.classifier import Classifier, Queries
from qindex.classify.linear import LinearModel, features_said
from qindex.classify.vote import Vote
from qindex.quaternions.quantisation import GRADE_BITS
from qindex.runtime.arrays import F64, I64
from qindex.search.searcher import Searcher
from qindex.settings import Settings

# What each term adds to a lead. Under None is what no term does: a linear model's intercepts.
Credits = dict[str | None, float]


def likeness(classifier: Classifier, query: Queries, rows: I64) -> tuple[list[str], F64]:
    """One query's terms, and each one's part in its likeness to each of some stored calls.

    The parts have shape (terms, rows), and each column adds up to 1. Every term searches those
    calls as a query of its own, so the parts come from the same kernels as the distances.
    """
    # Under "far", a similarity is in proportion to the sum over shared terms.
    model, stored = classifier.model, classifier.quaternions.take(rows)
    settings = model.settings.changed(absent="far")
    searcher = Searcher(stored, model.vocabulary, settings, np.arange(len(rows)))
    vectors = searcher.weigh(query.quaternions)
    count = len(vectors.entries)
    singly = vectors._replace(
        offsets=np.arange(count + 1),
        scales=vectors.scales.repeat(count),
        term_counts=np.ones(count, np.float32),
    )
    found = searcher.exact(singly, len(rows))
    terms, ranks = np.nonzero(found.rows >= 0)
    parts = np.zeros((count, len(rows)))
    # A call that shares terms only at angle π still votes, and owes that to each of them alike.
    parts[terms, found.rows[terms, ranks]] = found.similarities[terms, ranks] + 1e-15
    texts = model.vocabulary.terms
    return [texts[term] for term in vectors.entries >> GRADE_BITS], parts / parts.sum(axis=0)


def credit_terms(
    classifier: Classifier, query: Queries, poll: Vote, lead: F64, settings: Settings
) -> Credits:
    """Credits that add up to `lead @ poll.totals[0]`, for one query and its poll."""
    model = classifier.model
    scores = model.scores(query.transcripts, query.quaternions)
    scored = np.zeros_like(lead) if scores is None else settings.blend * scores[0]
    voting = poll.voters.rows[0] >= 0
    voters = poll.voters.rows[0][voting]

    # A voter's say goes to the terms that made it near.
    terms, parts = likeness(classifier, query, voters)
    says = poll.says[0][voting, None] * (classifier.themes[voters, None] == np.arange(len(lead)))
    sources = [(list[str | None](terms), parts @ says, poll.totals[0] - scored)]
    if model.centroids:
        sources.append((*_by_centroids(classifier, model.centroids, query), scored))
    if model.linear:
        sources.append((*_by_linear_model(classifier, model.linear, query), scored))

    credits: Credits = defaultdict(float)
    for names, by_theme, totals in sources:
        # Blending rescales each theme's sum, so the terms' parts are rescaled to match.
        sums = by_theme.sum(axis=0)
        scales = np.divide(totals, sums, out=np.zeros_like(totals), where=sums != 0)
        for name, credit in zip(names, (by_theme @ (scales * lead)).tolist(), strict=True):
            credits[name] += credit
    return credits


def _by_centroids(
    classifier: Classifier, centroids: Centroids, query: Queries
) -> tuple[list[str | None], F64]:
    """Each term's part in the cosine with each theme."""
    model = classifier.model
    features = centroids.features(query.quaternions, model.vocabulary, model.settings)
    parts = features.data[:, None] * centroids.vectors[features.indices]
    return [model.vocabulary.terms[term] for term in features.indices], parts.astype(np.float64)


def _by_linear_model(
    classifier: Classifier, linear: LinearModel, query: Queries
) -> tuple[list[str | None], F64]:
    """Each token's part in the score for each theme, then the intercepts."""
    transcripts = query.transcripts
    terms, size = classifier.model.terms(transcripts), len(transcripts.tokens)
    said = features_said(transcripts, terms)
    known, columns = linear.look_up(said._replace(tokens=np.arange(len(said.keys))))
    tokens = said.tokens[known]
    values = linear.features(transcripts, tokens, columns).toarray()[0]
    each = (values[columns] / np.bincount(columns)[columns])[:, None] * linear.coefficients[columns]

    # A pair's two words take half each. Pairs are what is lost when every word is a turn.
    apart = replace(transcripts, turn_lengths=np.ones(size, np.uint32))
    is_pair = ~np.isin(said.keys[known], features_said(apart, terms).keys)
    parts = np.zeros((size, len(linear.intercepts)))
    np.add.at(parts, tokens, each / 2)
    np.add.at(parts, tokens + is_pair, each / 2)
    names = [terms.texts[term] for term in terms.layers[0]]
    return [*names, None], np.vstack([parts, linear.intercepts])
