"""Top-k search on words and sentence embeddings together.

    similarity = (1 − w) · (the quaternion similarity) + w · max(cosine, 0)³

Words and embeddings each give a candidate list, and both are reranked in full. A call on neither
list can score no more than the two lists' last scores combined. If the k-th best is not above that
upper bound, the search is repeated with longer lists. This is Fagin's threshold algorithm.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F16, F64, I64
from qindex.runtime.kernels import kernel
from qindex.search.dense import nearest_embeddings
from qindex.search.inverted_index import InvertedIndex
from qindex.search.query_table import QueryTable, exact_sum, load, unload
from qindex.search.rerank import SCORE_STEPS
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import Searcher, TopK
from qindex.search.topk import EXACT, Work

_GROWTH = 4  # the lists start at this multiple of k, and grow by it in each round
_CANDIDATES_AT_ONCE = 1 << 16
_FLOAT16_ERROR = 1.5e-3  # bound on the error of a cosine computed from float16 vectors

# Takes queries, k and a filter, and searches by words alone.
WordSearch = Callable[[Vectors, int, RowFilter], tuple[TopK, Work]]


class DenseQueries(NamedTuple):
    """The queries' embeddings, and the weight w of the embeddings in the similarity."""

    embeddings: F16
    weight: float

    def take(self, rows: I64) -> "DenseQueries":
        return self._replace(embeddings=self.embeddings[rows])


def dense_similarity(cosines: F64) -> F64:
    """max(cosine, 0)³. Unrelated calls have a sizeable cosine, and cubing brings it near 0."""
    clipped: F64 = np.clip(cosines, 0, 1)
    return clipped * clipped * clipped


def dense_gram_matrices(stored: F16, rows: I64) -> F64:
    """For each query's k rows, the k × k dense similarities among them. Row -1 gives 0."""
    vectors = _unit_vectors(stored, rows)
    return dense_similarity(vectors @ vectors.transpose(0, 2, 1))


def dense_similarities(stored: F16, queries: F16, rows: I64) -> F64:
    """Each query's dense similarity to each call in its row of `rows`. Row -1 gives 0."""
    distinct, positions = np.unique_inverse(rows)
    vectors, cosines = _unit_vectors(stored, distinct), np.empty(rows.shape)
    for query, vector in enumerate(_unit_vectors(queries, np.arange(len(queries)))):
        cosines[query] = vectors[positions[query]] @ vector
    return dense_similarity(cosines)


class HybridSearcher(NamedTuple):
    """Searches by words and embeddings. `embeddings` has a row for each of the searcher's calls."""

    searcher: Searcher
    embeddings: F16

    def search(
        self,
        queries: Vectors,
        dense: DenseQueries,
        k: int,
        row_filter: RowFilter,
        approximate: WordSearch | None = None,
    ) -> tuple[TopK, Work]:
        """The k nearest calls of each query, and the work of the search by words.

        If given, `approximate` does the first round's word search. Otherwise the result is exact.
        """
        count, k = len(dense.embeddings), min(k, len(self.searcher))
        top = TopK(np.full((count, k), -1), np.zeros((count, k)))
        terms, works = np.arange(len(self.searcher.index.weights)), list[Work]()
        pending, depth, by_words = np.arange(count), _GROWTH * k, approximate or self._exact
        while len(pending) or not works:
            depth, unsettled = min(depth, len(self.searcher)), []
            for some in np.array_split(pending, 1 + len(pending) * depth // _CANDIDATES_AT_ONCE):
                vectors, own_filter = queries.take(some, terms), row_filter.for_queries(some)
                listed, work = by_words(vectors, depth, own_filter)
                best, bounds = self._rerank(vectors, dense.take(some), listed, k, own_filter)
                top.rows[some], top.similarities[some] = best
                unsettled.append(some[(bounds > 0) & (bounds >= best.similarities[:, -1])])
                works.append(work)
            if depth == len(self.searcher):
                break
            pending, depth, by_words = np.concatenate(unsettled), _GROWTH * depth, self._exact
        return top, Work.total(works)

    def _exact(self, queries: Vectors, k: int, row_filter: RowFilter) -> tuple[TopK, Work]:
        return self.searcher.search(queries, k, row_filter, EXACT)

    def _rerank(
        self, queries: Vectors, dense: DenseQueries, by_words: TopK, k: int, row_filter: RowFilter
    ) -> tuple[TopK, F64]:
        """The best k on either list, and for each query an upper bound on every other call."""
        index, weight = self.searcher.index, dense.weight
        by_meaning, products = nearest_embeddings(
            self.embeddings, dense.embeddings, by_words.rows.shape[1], row_filter.allowed
        )
        last_cosines = products[:, -1].astype(np.float64) + _FLOAT16_ERROR
        bounds = weight * dense_similarity(last_cosines * dense.embeddings.any(axis=1))
        bounds += (1 - weight) * by_words.similarities[:, -1]

        rows = np.sort(np.hstack([by_words.rows, by_meaning]))
        rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = -1
        if len(row_filter.keys):
            rows[row_filter.keys[rows] == row_filter.excluded[:, None]] = -1
        self.searcher.verify_rows(rows[rows >= 0])
        word_scores = np.zeros(rows.shape)
        table = QueryTable.empty(len(index.postings.frequencies), _most_terms(queries))
        _fill_word_scores(index, queries, table, rows, word_scores)
        dense_scores = dense_similarities(self.embeddings, dense.embeddings, rows)
        combined = (1 - weight) * word_scores + weight * dense_scores
        scores = np.rint(combined * SCORE_STEPS) / SCORE_STEPS  # so that equal scores tie

        order = np.lexsort((index.ranks[rows], -scores))[:, :k]
        rows, scores = np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
        return TopK(np.where(scores > 0, rows, -1), scores), bounds


def _most_terms(queries: Vectors) -> int:
    return int(queries.term_counts.max(initial=0))


def _unit_vectors(embeddings: F16, rows: I64) -> F64:
    """These rows in double precision and of exactly unit length. Row -1 gives zeros."""
    vectors = np.zeros((*rows.shape, embeddings.shape[1]))
    vectors[rows >= 0] = embeddings[rows[rows >= 0]]
    vectors /= np.sqrt(np.maximum(np.vecdot(vectors, vectors), 1e-40))[..., None]
    return vectors


@kernel
def _fill_word_scores(
    index: InvertedIndex, queries: Vectors, table: QueryTable, rows: I64, scores: F64
) -> None:
    """The measure must be length-normalised, so that the sum is the similarity."""
    for query in range(len(rows)):
        slots = load(table, queries, query, index.weights, index.local_terms)
        for at, row in enumerate(rows[query]):
            if row >= 0:
                total, _ = exact_sum(
                    table, queries, index.calls, row, index.measure, index.closeness
                )
                scores[query, at] = min(total, 1.0)
        unload(table, slots)
