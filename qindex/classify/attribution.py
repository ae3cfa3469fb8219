"""Share out a call's lead, of its theme over the runner-up, among the terms that it said."""

from collections import defaultdict

import numpy as np

from qindex.classify.classifier import Classifier, Queries
from qindex.classify.scorers import Contributions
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

    # A voter's weight is split among the terms that made it near.
    themes = np.flatnonzero(lead)
    terms, parts = likeness(classifier, query, voters)
    weights = poll.says[0][voting, None] * (classifier.themes[voters, None] == themes)
    sources = [(Contributions(list(terms), parts @ weights), (poll.totals[0] - scored)[themes])]
    if model.scorer:
        batch = model.batch(query.transcripts, query.quaternions)
        sources.append((model.scorer.explain(batch, themes), scored[themes]))

    credits: Credits = defaultdict(float)
    for (names, values), totals in sources:
        # Blending rescales each theme's sum, so the terms' parts are rescaled to match.
        sums = values.sum(axis=0)
        scales = np.divide(totals, sums, out=np.zeros_like(totals), where=sums != 0)
        for name, credit in zip(names, (values @ (scales * lead[themes])).tolist(), strict=True):
            credits[name] += credit
    return credits
