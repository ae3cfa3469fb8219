"""The k-nearest-neighbour graph of some calls, and its communities."""

from dataclasses import dataclass, replace
from typing import Any

import graspologic_native
import numpy as np
from scipy import sparse

from qindex.classify.classifier import Classifier
from qindex.corpus import Corpus
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import I64
from qindex.settings import Settings

Matrix = Any  # a scipy.sparse.csr_array, which has no type stubs

NEIGHBOURS = 15
# Communities at this resolution stand in for labels when the term weights are learnt.
_WEIGHTING_RESOLUTION = 1.5
# A fine partition has a resolution of one for this many calls, so its communities keep about the
# same size however many calls there are.
_CALLS_PER_RESOLUTION = 180
_MIN_FINE_RESOLUTION = 6.0


@dataclass(frozen=True, eq=False)
class CallGraph:
    """Calls linked to their nearest neighbours.

    Attributes:
        links: symmetric, of shape (calls, calls). A nearer neighbour has a heavier link.
        vectors: the calls' term weights at unit length, of shape (calls, terms).
    """

    classifier: Classifier
    links: Matrix
    vectors: Matrix

    @classmethod
    def fit(cls, calls: Corpus, settings: Settings, groups: I64 | None = None) -> "CallGraph":
        """Index the calls, with `groups` as their labels, and search for each one's neighbours."""
        labels: list[str | None] = [None] * len(calls)
        if groups is not None:
            labels = [str(group) for group in groups.tolist()]
        relabelled = replace(calls, labels=labels, other_labels=[])
        classifier = Classifier.fit(relabelled, settings.changed(scores="none"))
        rows, vectors = _search(classifier, calls, NEIGHBOURS + 1)
        rows[rows == np.arange(len(calls))[:, None]] = -1
        links = _links(rows, len(calls))
        return cls(classifier, (links + links.T).tocsr(), _unit_rows(classifier, vectors))

    def __len__(self) -> int:
        return len(self.classifier.calls)

    def reweighted(self, seed: int) -> "CallGraph":
        """The graph again, with more weight on the terms that tell its communities apart."""
        groups = self.communities(_WEIGHTING_RESOLUTION, seed)
        return CallGraph.fit(self.classifier.calls, self.classifier.model.settings, groups)

    def links_from(self, calls: Corpus) -> Matrix:
        """The links from other calls to this graph's, of shape (len(calls), len(self))."""
        return _links(_search(self.classifier, calls, NEIGHBOURS)[0], len(self))

    @property
    def fine_resolution(self) -> float:
        """A resolution at which a community seldom holds two themes."""
        return max(len(self) / _CALLS_PER_RESOLUTION, _MIN_FINE_RESOLUTION)

    def communities(self, resolution: float, seed: int) -> I64:
        """Each call's Leiden community, numbered from 0. A call with no link is one by itself."""
        if not self.links.nnz:
            return np.arange(len(self))
        _, community_of = graspologic_native.leiden_csr(
            self.links.indptr.astype(np.int64),
            self.links.indices.astype(np.int32),
            self.links.data,
            len(self),
            resolution=resolution,
            iterations=2,
            seed=seed,
        )
        return renumber(np.array([community_of[row] for row in range(len(self))]))


def membership(groups: I64) -> Matrix:
    """The one-hot matrix of shape (calls, groups)."""
    return sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))


def renumber(groups: I64) -> I64:
    """The same partition, numbered from 0 without gaps."""
    return np.unique(groups, return_inverse=True)[1].astype(np.int64)


def _search(classifier: Classifier, calls: Corpus, k: int) -> tuple[I64, Vectors]:
    """The rows of each call's k nearest, padded with -1, and the calls as they were encoded."""
    queries = classifier.encode(calls.transcripts, calls.embeddings)
    return classifier.nearest(queries, k).rows, queries.vectors


def _links(rows: I64, width: int) -> Matrix:
    """Weigh each link by 1/√rank. Unlike similarities, ranks do not depend on a call's length."""
    found = rows >= 0
    weights = 1 / np.sqrt(np.cumsum(found, axis=1)[found])
    return sparse.csr_array((weights, (np.nonzero(found)[0], rows[found])), (len(rows), width))


def _unit_rows(classifier: Classifier, vectors: Vectors) -> Matrix:
    matrix = vectors.to_matrix(classifier.model.vocabulary.weights)
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix
