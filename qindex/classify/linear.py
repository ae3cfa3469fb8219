"""Theme scores from a linear model over terms, pairs of terms, and where terms were said.

A feature is a 64-bit hash of its text, so the model needs no list of phrases and does not depend
on how words are numbered.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from qindex.classify import svm
from qindex.classify.scorers import Batch, Contributions, TrainingSet
from qindex.runtime.arrays import F32, F64, I64, U64, offsets_of, rows_of
from qindex.text.terms import BLANK, Terms
from qindex.text.transcripts import Transcripts, hash_texts

MOST_FEATURES = 1 << 18
# What each kind of feature weighs, chosen on the development splits.
_TERM, _PAIR, _PLACED, _OPENING = 1.0, 0.5, 0.3, 0.75
# Callers state their business first, so a term among the first so many words is a feature again.
_OPENINGS = (10, 40)
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Said(NamedTuple):
    """Every feature said in some calls: its hash, its kind's weight, and at which token."""

    keys: U64
    kinds: F32
    tokens: I64


def features_said(transcripts: Transcripts, terms: Terms) -> Said:
    hashes, calls = hash_texts(terms.texts), rows_of(transcripts.offsets)
    spoken = np.array([text != BLANK for text in terms.texts], bool)[terms.layers]
    layers, tokens = np.nonzero(spoken)
    words, placed = hashes[terms.layers[0]], np.flatnonzero(spoken[0])
    turns = rows_of(offsets_of(transcripts.turn_lengths))
    paired = np.flatnonzero(spoken[0, 1:] & spoken[0, :-1] & (turns[1:] == turns[:-1]))
    place = np.arange(len(calls)) - transcripts.offsets[calls]
    quarters = ((4 * place + 2) // np.diff(transcripts.offsets)[calls]).astype(np.uint64)
    parts = [
        (hashes[terms.layers[layers, tokens]], _TERM, tokens),
        (words[paired] * _MIX + words[paired + 1], _PAIR, paired),
        ((words + quarters + 1)[placed], _PLACED, placed),
    ]
    for size in _OPENINGS:
        early = placed[place[placed] < size]
        parts.append((words[early] + size, _OPENING, early))
    return Said(
        np.concatenate([keys for keys, _, _ in parts]),
        np.concatenate([np.full(len(keys), kind, np.float32) for keys, kind, _ in parts]),
        np.concatenate([tokens for _, _, tokens in parts]),
    )


@dataclass(frozen=True, eq=False)
class LinearModel:
    """For each feature in the sorted `keys`, its weight and its coefficient for each theme."""

    keys: U64
    weights: F32
    coefficients: F32
    intercepts: F32

    @classmethod
    def fit(cls, training: TrainingSet) -> "LinearModel":
        transcripts, terms, themes = training.transcripts, training.terms, training.themes
        theme_count, cost = len(training.stats.themes), training.settings.cost
        said = features_said(transcripts, terms)
        keys, columns = np.unique_inverse(said.keys)
        counts = _counts(transcripts, said.tokens, columns, len(keys))
        calls = np.bincount(counts.indices, minlength=len(keys))
        kinds = np.empty(len(keys), np.float32)
        kinds[columns] = said.kinds
        useful = np.flatnonzero((calls > 1) | (kinds == _TERM))
        kept = np.sort(useful[np.argsort(-calls[useful], kind="stable")[:MOST_FEATURES]])
        weights = kinds[kept] * (
            1 + np.log((len(themes) + 1) / (calls[kept] + 1), dtype=np.float32)
        )
        table = _unit_rows(counts[:, kept], weights)
        coefficients, intercepts = svm.train(table, themes, theme_count, cost)
        # The SVM aims at -1 and 1; votes go from 0 to 1.
        coefficients /= 2
        intercepts[:] = (intercepts + 1) / 2
        return cls(keys[kept], weights, coefficients, intercepts)

    def score(self, batch: Batch) -> F64:
        transcripts, terms = batch.transcripts, batch.terms
        features = self.features(transcripts, *self.look_up(features_said(transcripts, terms)))
        return np.asarray(features @ self.coefficients + self.intercepts, np.float64)

    def explain(self, batch: Batch, themes: I64) -> Contributions:
        transcripts, terms, size = batch.transcripts, batch.terms, len(batch.transcripts.tokens)
        said = features_said(transcripts, terms)
        known, columns = self.look_up(said._replace(tokens=np.arange(len(said.keys))))
        tokens = said.tokens[known]
        values = self.features(transcripts, tokens, columns).toarray()[0]
        coefficients = self.coefficients[columns][:, themes]
        each = (values[columns] / np.bincount(columns)[columns])[:, None] * coefficients

        # A pair's two words take half each. Pairs are what is lost when every word is a turn.
        apart = replace(transcripts, turn_lengths=np.ones(size, np.uint32))
        is_pair = ~np.isin(said.keys[known], features_said(apart, terms).keys)
        parts = np.zeros((size, len(themes)))
        np.add.at(parts, tokens, each / 2)
        np.add.at(parts, tokens + is_pair, each / 2)
        names = [terms.texts[term] for term in terms.layers[0]]
        return Contributions([*names, None], np.vstack([parts, self.intercepts[themes]]))

    def has_shape(self, terms: int, themes: int) -> bool:
        return self.intercepts.shape == (themes,)

    def look_up(self, said: Said) -> tuple[I64, I64]:
        """The tokens at which known features were said, and those features' positions."""
        order = np.argsort(said.keys)  # searching in order stays in the cache
        columns = np.searchsorted(self.keys, said.keys[order])
        known = np.flatnonzero(columns < len(self.keys))
        known = known[self.keys[columns[known]] == said.keys[order[known]]]
        return said.tokens[order[known]], columns[known]

    def features(self, transcripts: Transcripts, tokens: I64, columns: I64) -> Any:
        return _unit_rows(_counts(transcripts, tokens, columns, len(self.keys)), self.weights)

    def is_valid(self) -> bool:
        shape = len(self.keys), len(self.intercepts)
        return self.coefficients.shape == shape and self.weights.shape == self.keys.shape


def _counts(transcripts: Transcripts, tokens: I64, columns: I64, width: int) -> Any:
    """A sparse matrix of how often each call said each feature."""
    from scipy.sparse import csr_array

    places = rows_of(transcripts.offsets).astype(np.int32)[tokens], columns.astype(np.int32)
    return csr_array((np.ones(len(tokens), np.float32), places), shape=(len(transcripts), width))


def _unit_rows(counts: Any, weights: F32) -> Any:
    """Replace counts by sublinear TF-IDF, with rows of unit length."""
    rows = rows_of(counts.indptr)
    values = (1 + np.log(counts.data)) * weights[counts.indices]
    counts.data[:] = values / np.sqrt(np.bincount(rows, values**2))[rows]
    return counts
