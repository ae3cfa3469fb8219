"""Attribute the winning theme's lead over the runner-up to the query's terms."""

from collections import defaultdict

import numpy as np

from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.scorers import Contributions
from qindex.classify.vote import Vote
from qindex.runtime.arrays import F64, I64
from qindex.search.overlap import term_products
from qindex.settings import Settings

# What each term adds to a lead. The key None holds what is due to no term, such as call length.
Credits = dict[str | None, float]
MEANING = "(meaning)"  # the key for what the sentence embeddings add. No term has brackets.


def likeness(classifier: Neighbourhood, query: Queries, rows: I64) -> tuple[list[str], F64]:
    """One query's terms, and each one's share of its similarity to each of some stored calls.

    The shares have shape (terms, rows). A column adds up to 1, or to 0 if no term is shared.
    """
    terms, products = term_products(classifier.weighted, query.vectors, rows)
    texts = classifier.model.vocabulary.terms
    return [texts[term] for term in terms], products / np.maximum(products.sum(axis=0), 1e-300)


def credit_terms(
    classifier: Neighbourhood, query: Queries, vote: Vote, lead: F64, settings: Settings
) -> Credits:
    """Credits that add up to `lead @ vote.totals[0]`, for one query and its vote."""
    model = classifier.model
    scores = query.scores()
    scored = np.zeros_like(lead) if scores is None else settings.blend * scores[0]
    voting = vote.voters.rows[0] >= 0
    voters = vote.voters.rows[0][voting]

    # A voter's weight is split among the terms that made it near.
    themes = np.flatnonzero(lead)
    terms, parts = likeness(classifier, query, voters)
    labels = classifier.theme_table[voters]
    portions = (labels[:, :, None] == themes).sum(axis=1) / (labels >= 0).sum(axis=1)[:, None]
    weights = vote.weights[0][voting, None] * portions
    if query.dense:
        similarities = vote.voters.similarities[0][voting]
        meaning = np.minimum(classifier.meaning(query, voters[None]) / similarities, 1)
        terms, parts = [*terms, MEANING], np.vstack([parts * (1 - meaning), meaning])
    sources = [(Contributions(list(terms), parts @ weights), (vote.totals[0] - scored)[themes])]
    if query.dense and model.dense and scores is not None:
        dense = settings.blend * query.dense.weight * model.dense.score(query.dense.embeddings)
        sources.append((Contributions([MEANING], dense[:, themes]), dense[0, themes]))
        scored = scored - dense[0]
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
