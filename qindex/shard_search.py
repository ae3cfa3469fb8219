"""Search one stored shard. This runs wherever the executor keeps the shard."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qindex.corpus import CallLabels
from qindex.quaternions.quantisation import LEVEL_BITS
from qindex.quaternions.vectors import Vectors
from qindex.runtime.arrays import F64, I64, Bools, Objects
from qindex.search.approximate import ApproximateSearcher, Effort, Sketches
from qindex.search.hybrid import DenseQueries, HybridSearcher
from qindex.search.inverted_index import NEEDED, ROW_GROUP_BITS, UNVERIFIED, VERIFIED
from qindex.search.rerank import EMPTY
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import Searcher, TopK
from qindex.search.topk import EXACT, Request, Work
from qindex.settings import Settings
from qindex.store import schema
from qindex.store.commit import ShardRef
from qindex.store.shard import Shard
from qindex.text.vocabulary import Vocabulary

# After this many queries, it is cheaper to verify the whole shard than to go on verifying lazily.
_LAZY_QUERIES = 16


class ShardSearcher(Searcher):
    """A searcher that verifies the parts of a mapped shard just before it reads them."""

    def __init__(self, ref: ShardRef, vocabulary: Vocabulary, settings: Settings) -> None:
        self._shard = shard = ref.shard
        shard.read(schema.TERMS, lambda terms: len(terms) == len(ref.term_numbers))
        calls = Vectors.with_norms(shard.unverified_forward, ref.norms, settings)
        postings = shard.unverified_postings
        super().__init__(calls, postings, ref.term_numbers, shard.id_order, vocabulary, settings)
        self.index.row_states[:] = UNVERIFIED
        self._is_verified, self._lazy_queries = False, _LAZY_QUERIES if shard.is_mapped else 0

    def run(self, request: Request) -> tuple[Work, Bools]:
        if not self._is_verified:
            self._lazy_queries -= len(request.query_ids)
            if self._lazy_queries < 0:
                self.verify_all()
            else:
                terms = self.index.local_terms[request.queries.forward.entries >> LEVEL_BITS]
                self._shard.verify_terms(np.unique(terms[terms >= 0]).tolist())
        # The kernel marks any unverified row group that it needs. Verify those and search again.
        while (outcome := super().run(request))[0].unverified:
            self._verify_groups(np.flatnonzero(self.index.row_states == NEEDED))
            request.heaps[request.query_ids] = EMPTY
        return outcome

    def verify_rows(self, rows: I64) -> None:
        if not self._is_verified:
            groups = np.unique(rows >> ROW_GROUP_BITS)
            self._verify_groups(groups[self.index.row_states[groups] != VERIFIED])

    def verify_all(self) -> None:
        self._shard.verify_terms()
        _ = self._shard.forward
        self.index.row_states[:], self._is_verified = VERIFIED, True

    def _verify_groups(self, groups: I64) -> None:
        for group in groups.tolist():
            stop = min(group + 1 << ROW_GROUP_BITS, len(self))
            self._shard.verify_rows(group << ROW_GROUP_BITS, stop)
            self.index.row_states[group] = VERIFIED


class Hits(NamedTuple):
    """A `TopK`, and the id of each of its rows. The ids break ties between shards."""

    rows: I64
    similarities: F64
    ids: Objects


class ShardQuery(NamedTuple):
    """A batch of queries. Each needs its top `depth` calls and its top `voters` labelled calls."""

    vectors: Vectors
    depth: int
    voters: int
    dense: DenseQueries | None = None


class ShardResults(NamedTuple):
    nearest: Hits
    voters: Hits
    work: Work


class OpenShard(Shard):
    """A shard that is kept open under one model, ready for queries."""

    def __init__(self, ref: ShardRef, vocabulary: Vocabulary, settings: Settings) -> None:
        vars(self).update(vars(ref.shard))
        self._arguments = ref, vocabulary, settings
        _ = self.datasets  # opened now, because a writer may delete the file at any time

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenShard, self._arguments

    def __sizeof__(self) -> int:
        """Report the full size, so that Dask moves queries to the shard and not the reverse."""
        return sum(dataset.unverified.nbytes for dataset in self.datasets.values())

    def search(
        self, effort: Effort | None, row_filter: RowFilter, query: ShardQuery
    ) -> ShardResults:
        """Search exactly if `effort` is None."""
        row_filter = row_filter.within(self.live)
        nearest, work = self._top_k(query.vectors, query.dense, query.depth, effort, row_filter)
        voters = nearest
        if query.voters and (labelled := self._labelled) is not None:
            voters = nearest.first(query.voters)
            again = np.flatnonzero(((voters.rows >= 0) & ~labelled[voters.rows]).any(axis=1))
            if len(again):
                vectors = query.vectors.take(again, np.arange(len(self.searcher.index.weights)))
                only_labelled = row_filter.within(labelled).for_queries(again)
                dense = query.dense and query.dense.take(again)
                found, _ = self._top_k(vectors, dense, query.voters, effort, only_labelled)
                voters.rows[again], voters.similarities[again] = found
        hits = self._hits(nearest)
        return ShardResults(hits, hits if voters is nearest else self._hits(voters), work)

    def neighbours(self, rows: I64) -> tuple[CallLabels, Vectors]:
        """The labels and vectors of these rows, for the vote."""
        return self.call_labels(rows), self.searcher.vectors(rows).with_small_codebook()

    @cached_property
    def searcher(self) -> ShardSearcher:
        ref, vocabulary, settings = self._arguments
        return ShardSearcher(ref._replace(shard=self), vocabulary, settings)

    @cached_property
    def approximate(self) -> ApproximateSearcher:
        return ApproximateSearcher(self.searcher, self._read_sketches)

    def verify(self) -> None:
        super().verify()
        self._read_sketches()

    def _read_sketches(self) -> Sketches:
        sketches = self.read(schema.SKETCHES, lambda it: it is not None and it.fits(self.searcher))
        assert sketches is not None
        return sketches

    @cached_property
    def _labelled(self) -> Bools | None:
        """Which rows have a label, or None if all do."""
        labelled = self.labels.codes >= 0
        return None if labelled.all() else labelled

    def _top_k(
        self,
        queries: Vectors,
        dense: DenseQueries | None,
        k: int,
        effort: Effort | None,
        row_filter: RowFilter,
    ) -> tuple[TopK, Work]:
        if dense is not None:

            def by_words(some: Vectors, depth: int, own: RowFilter) -> tuple[TopK, Work]:
                return self._top_k(some, None, depth, effort, own)

            shape = self.size, dense.embeddings.shape[1]
            stored = self.read(schema.EMBEDDINGS, lambda it: it is not None and it.shape == shape)
            assert stored is not None
            hybrid = HybridSearcher(self.searcher, stored)
            return hybrid.search(queries, dense, k, row_filter, by_words)
        if effort is None:
            return self.searcher.search(queries, k, row_filter, EXACT)
        return self.approximate.search(queries, k, effort, row_filter)

    def _hits(self, top: TopK) -> Hits:
        return Hits(*top, self.ids[top.rows])
