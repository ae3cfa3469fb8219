"""Answer an analyst's question with the stored calls that match it, each with a passage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qindex.classify.classifier import Queries
from qindex.errors import UsageError
from qindex.passages import split_passages, term_scores, tokenize_passages
from qindex.results import Match, Passage
from qindex.runtime.arrays import F64
from qindex.text.masking import PLACEHOLDERS, mask_text
from qindex.text.tokenizer import words_of

if TYPE_CHECKING:
    from qindex.filters.conditions import Where
    from qindex.index import Index

_PASSAGE_WORDS = 30
# An index chooses its own weight for comparing whole calls, and that can be near 0. A typed
# question seldom has the caller's words, so here the embeddings always lead.
_DENSE_WEIGHT = 0.9


def search_text(
    index: "Index", text: str, *, top: int = 10, where: "Where | None" = None
) -> list[Match]:
    """Find the stored calls that best match a few words or a question.

    Args:
        index: of any system. Labelled and unlabelled calls are searched alike.
        text: what to look for. Personal data in it is ignored if the index masks such data.
        top: the most calls to return.
        where: search only the calls that meet these conditions, such as "date>=2026-03-01".

    Returns:
        One match for each call found, the best first.

    Raises:
        UsageError: the text is blank or has only masked data, `top` is under 1, or a condition is
            not valid.
    """
    if not text.strip():
        raise UsageError("give some words to search for")
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}")
    query = index.encode([_without_personal_data(text) if index.settings.mask else text])
    if query.dense:
        query = replace(query, dense=query.dense._replace(weight=_DENSE_WEIGHT))
    found = index.search(query, top, "exact", where=where)
    calls = list(index.calls(found.ids[0]))
    passages = [split_passages(call.turns, _PASSAGE_WORDS) for call in calls]
    scores = _score(query, [passage for some in passages for passage in some])
    per_call = np.split(scores, np.cumsum([len(some) for some in passages], dtype=int))
    return [
        Match(call.id, call.label, distance, some[int(own.argmax())], dict(call.metadata))
        for call, distance, some, own in zip(
            calls, found.distances[0], passages, per_call[:-1], strict=True
        )
    ]


def _without_personal_data(text: str) -> str:
    """Drop what masking would replace, because its placeholder matches everyone else's data too.

    A placeholder that the user typed is kept.
    """
    unwanted = [placeholder for placeholder in PLACEHOLDERS.values() if placeholder not in text]
    # Dropping one item can join the digits around it into another.
    while (masked := mask_text(text)) != text:
        for placeholder in unwanted:
            masked = masked.replace(placeholder, " ")
        if not words_of(masked):
            raise UsageError(
                "this index masks long numbers and e-mail addresses, so they cannot be searched "
                "for; search for other words, or filter on metadata"
            )
        text = masked
    return text


def _score(query: Queries, passages: Sequence[Passage]) -> F64:
    """The IDF-weighted share of the query's terms in each passage, blended with its cosine."""
    model, asked = query.model, query.quaternions.terms
    idf = model.vocabulary.idf[model.vocabulary.look_up(asked)[0]]
    weights = dict(zip(asked, (idf / max(idf.sum(), 1e-9)).tolist(), strict=True))
    tokenized = tokenize_passages(passages)
    scores = term_scores(tokenized, model.terms(tokenized), weights)
    if query.dense is None or model.embedder is None:
        return scores
    cosines = model.embedder.cosines([each.text for each in passages], query.dense.embeddings[0])
    return (1 - _DENSE_WEIGHT) * scores + _DENSE_WEIGHT * cosines
