"""Why a call got its theme: the words, where they were said, and what the neighbours said."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from qindex.classify.attribution import MEANING, Credits, credit_terms, likeness
from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.vote import Vote
from qindex.passages import split_passages, term_scores, tokenize_passages
from qindex.results import Explanation, Reason
from qindex.runtime.arrays import I64
from qindex.settings import Settings
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts

_REASONS = 8
_SNIPPET_WORDS = 12
_NEGLIGIBLE = 1e-9


def explain(
    classifier: Neighbourhood, query: Queries, vote: Vote, listed: I64, settings: Settings
) -> Explanation | None:
    """Explain one query's vote, and quote its `listed` neighbours. None if it has none."""
    winner, shares = int(vote.winners[0]), vote.shares[0]
    listed = listed[listed >= 0]
    if winner < 0 and not len(listed):
        return None
    snippets = _snippets(classifier, query, listed)
    if winner < 0:
        return Explanation(None, 0.0, [], 0.0, 0.0, snippets)

    others = np.where(np.arange(len(shares)) == winner, 0, shares)
    rival = int(others.argmax()) if others.any() else None
    lead = np.zeros(len(shares))
    lead[winner] = 1
    if rival is not None:
        lead[rival] = -1
    score, credits = float(lead @ shares), Credits()
    if (total := vote.totals[0][winner]) > 0:
        credits = credit_terms(classifier, query, vote, lead * shares[winner] / total, settings)
    meaning = credits.get(MEANING, 0.0)
    baseline = credits.pop(None, 0.0) + credits.pop(MEANING, 0.0) if credits else score

    ranked = sorted(
        ((word, share) for word, share in credits.items() if word and abs(share) > _NEGLIGIBLE),
        key=lambda pair: (-round(abs(pair[1]), 9), pair[0]),
    )
    reasons = _reasons(classifier, query, vote, rival, dict(ranked[:_REASONS]))
    return Explanation(
        rival=None if rival is None else classifier.model.themes[rival],
        score=score,
        words=sorted(reasons, key=lambda reason: -round(reason.share, 9)),
        other_words=sum((share for _, share in ranked[_REASONS:]), 0.0),
        baseline=baseline,
        snippets=snippets,
        meaning=meaning,
    )


def _reasons(
    classifier: Neighbourhood,
    query: Queries,
    vote: Vote,
    rival: int | None,
    shares: Mapping[str, float],
) -> list[Reason]:
    """Set each word beside the nearest voter that said it, for the theme that the word favours."""
    asked, voters = classifier.model.terms(query.transcripts), vote.voters.rows[0]
    voters = voters[voters >= 0]
    terms_of = cache(partial(_stored_terms, classifier))
    terms, similar = likeness(classifier, query, voters)
    has_term = dict(zip(terms, similar > 0, strict=True))
    reasons = []
    for word, share in shares.items():
        favoured = rival if share < 0 and rival is not None else vote.winners[0]
        has_theme = (classifier.theme_table[voters] == favoured).any(axis=1)
        rows = voters[has_theme & has_term.get(word, False)].tolist()
        witness = classifier.calls.ids[rows[0]] if rows else None
        their_places = _places(terms_of(rows[0]), word) if rows else []
        written = query.transcripts.spellings.spell(word)
        reasons.append(Reason(written, share, _places(asked, word), witness, their_places))
    return reasons


def _places(terms: Terms, word: str) -> list[float]:
    """Where one call said a term, from 0 at its start to 1 at its end."""
    if word not in terms.texts:
        return []
    is_said = (terms.layers == terms.texts.index(word)).any(axis=0)
    return [round((token + 0.5) / len(is_said), 3) for token in np.flatnonzero(is_said).tolist()]


def _snippets(classifier: Neighbourhood, query: Queries, rows: I64) -> dict[str, str]:
    if not len(rows):
        return {}
    words, parts = likeness(classifier, query, rows)
    return {
        classifier.calls.ids[row]: _snippet(
            classifier, query, row, dict(zip(words, column, strict=True))
        )
        for row, column in zip(rows.tolist(), parts.T.tolist(), strict=True)
    }


def _snippet(
    classifier: Neighbourhood, query: Queries, row: int, shares: Mapping[str, float]
) -> str:
    """The passage of a stored call that does most to make it like the query."""
    passages = split_passages(classifier.read_turns(row), _SNIPPET_WORDS)
    tokenized = tokenize_passages(passages)
    scores = term_scores(tokenized, classifier.model.terms(tokenized), shares)
    embedder, rows = classifier.model.embedder, np.array([row])
    if embedder and query.dense and len(passages) > 1:
        meaning = classifier.meaning(query, rows[None])[0, 0]
        if meaning > classifier.overlaps(query, rows)[0] / 2:  # it is near mainly by meaning
            scores = embedder.cosines([each.text for each in passages], query.dense.embeddings[0])
    return passages[int(scores.argmax())].text if passages else ""


def _stored_terms(classifier: Neighbourhood, row: int) -> Terms:
    return classifier.model.terms(Transcripts.from_turns([classifier.read_turns(row)]))
