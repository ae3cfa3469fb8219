"""Answer an analyst's question with the stored calls that match it, each with a passage."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from qindex.calls import Turn
from qindex.classify.model import Model
from qindex.errors import UsageError
from qindex.passages import split_passages, term_scores, tokenize_passages
from qindex.results import Match, Passage
from qindex.runtime.arrays import F64
from qindex.text.transcripts import Transcripts

if TYPE_CHECKING:
    from qindex.filters.conditions import Where
    from qindex.index import Index

_PASSAGE_WORDS = 30


def search_text(
    index: "Index", text: str, *, top: int = 10, where: "Where | None" = None
) -> list[Match]:
    """Find the stored calls that best match a few words or a question.

    Args:
        index: of any system. Labelled and unlabelled calls are searched alike.
        text: what to look for.
        top: the most calls to return.
        where: search only the calls that meet these conditions, such as "date>=2026-03-01".

    Returns:
        One match for each call found, the best first.

    Raises:
        UsageError: the text is blank, `top` is under 1, or a condition is not valid.
    """
    if not text.strip():
        raise UsageError("give some words to search for")
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}")
    found = index.search([text], top, "exact", where=where)
    calls = list(index.calls(found.ids[0]))
    passages = [split_passages(call.turns, _PASSAGE_WORDS) for call in calls]
    scores = _score(index.model, text, [passage for some in passages for passage in some])
    per_call = np.split(scores, np.cumsum([len(some) for some in passages], dtype=int))
    return [
        Match(call.id, call.label, distance, some[int(own.argmax())], dict(call.metadata))
        for call, distance, some, own in zip(
            calls, found.distances[0], passages, per_call[:-1], strict=True
        )
    ]


def _score(model: Model, text: str, passages: Sequence[Passage]) -> F64:
    """The share of the question's terms, weighted by IDF, that each passage has."""
    asked = model.count(Transcripts.from_turns([[Turn("", text)]])).terms
    idf = model.vocabulary.idf[model.vocabulary.look_up(asked)[0]]
    weights = dict(zip(asked, (idf / max(idf.sum(), 1e-9)).tolist(), strict=True))
    tokenized = tokenize_passages(passages)
    return term_scores(tokenized, model.terms(tokenized), weights)
