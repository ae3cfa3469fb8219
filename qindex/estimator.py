"""An index as a scikit-learn classifier of texts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from qindex.calls import Call
from qindex.errors import InputError
from qindex.factories import build
from qindex.inputs import as_calls
from qindex.options import Search
from qindex.runtime.arrays import F64, I64
from qindex.settings import DEFAULT_SYSTEM, System

Texts = Iterable[str | Call]

_SETTINGS = ("k", "vote", "segments", "spread", "absent", "words_per_theme")


class QuaternionClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify texts or calls by their nearest training calls. It needs no vectoriser.

    Args:
        system: a built-in system's name, a TOML file, or `Settings`.
        k: how many neighbours vote. Here and below, None keeps the system's value.
        vote: how their votes are weighted.
        segments: how a call is cut into four parts.
        spread: the setting of that name, for the weighted distance.
        absent: how the angle treats a word that only one of two calls has.
        words_per_theme: how many words of each theme make up the vocabulary; 0 keeps all.
        settings: any other fields of `Settings`.
        search: "exact", "approx", or "auto" for whichever does less work.

    Attributes:
        classes_: the sorted labels, in the order of `predict_proba`'s columns.
        class_prior_: their shares in training: the answer for a text with no neighbour.
        index_: the index. Its ids are training positions, and its themes positions in `classes_`.
    """

    def __init__(
        self,
        system: System = DEFAULT_SYSTEM,
        *,
        k: int | None = None,
        vote: str | None = None,
        segments: str | None = None,
        spread: float | None = None,
        absent: str | None = None,
        words_per_theme: int | None = None,
        settings: Mapping[str, Any] | None = None,
        search: Search = "auto",
    ) -> None:
        self.system = system
        self.k = k
        self.vote = vote
        self.segments = segments
        self.spread = spread
        self.absent = absent
        self.words_per_theme = words_per_theme
        self.settings = settings
        self.search = search

    def fit(self, X: Texts, y: ArrayLike) -> Self:  # noqa: N803 (scikit-learn's name)
        """Index the texts or calls in `X` with the labels in `y`."""
        calls, targets = _calls(X), column_or_1d(y, warn=True)
        check_consistent_length(calls, targets)
        check_classification_targets(targets)
        classes, themes, counts = np.unique(targets, return_inverse=True, return_counts=True)
        # Ties are broken by id, so zero-padding makes that the order of position.
        numbered = (
            replace(call, id=f"{position:09}", label=f"{theme:09}", other_labels=())
            for position, (call, theme) in enumerate(zip(calls, themes.tolist(), strict=True))
        )
        chosen = {name: value for name in _SETTINGS if (value := getattr(self, name)) is not None}
        self.index_ = build(numbered, self.system, **{**(self.settings or {}), **chosen})
        self.classes_: NDArray[Any] = classes
        self.class_prior_: F64 = counts / len(calls)
        return self

    def predict(self, X: Texts) -> NDArray[Any]:  # noqa: N803
        """The class of each text."""
        winners: I64 = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Texts) -> F64:  # noqa: N803
        """Each class's share of the vote, with shape (texts, classes)."""
        check_is_fitted(self)
        results = self.index_.query(_calls(X), top=0, search=self.search)
        shares = np.zeros((len(results), len(self.classes_)))
        for row, result in zip(shares, results, strict=True):
            if result.label is None:
                row[:] = self.class_prior_
                continue
            row[list(map(int, result.votes))] = list(result.votes.values())
            # A tied vote goes to the nearer neighbour, and `argmax` has to agree.
            if row.argmax() != int(result.label):
                row[int(result.label)] = np.nextafter(row.max(), 2)
        return shares

    def kneighbors(
        self,
        X: Texts | None = None,  # noqa: N803
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[F64, I64] | I64:
        """The distances and positions of the nearest training calls, a row for each text.

        Without `X`, those of each training call, itself left out. Calls that share no word are
        never neighbours, so a row can run out: as in SciPy's trees, it then ends in distances of
        infinity and the position one past the last.
        """
        check_is_fitted(self)
        index = self.index_
        depth = index.settings.k if n_neighbors is None else n_neighbors
        prepared = index.ask(k=depth, top=depth, vote="count", search=self.search)
        ids = (call.id for call in index.calls())
        results = list(prepared.answer_stored(ids) if X is None else prepared.answer(_calls(X)))
        distances = np.full((len(results), depth), np.inf)
        positions = np.full((len(results), depth), len(index), np.int64)
        for row, result in enumerate(results):
            found = result.neighbors
            distances[row, : len(found)] = [neighbor.distance for neighbor in found]
            positions[row, : len(found)] = [int(neighbor.id) for neighbor in found]
        return (distances, positions) if return_distance else positions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _calls(texts: Texts) -> list[Call]:
    # Looping over a string or a data frame would give its letters or its column names.
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise InputError("X must be a list or one column of texts or calls")
    return list(as_calls(texts))
