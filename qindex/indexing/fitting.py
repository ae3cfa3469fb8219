"""Fit the model on all the shards, and prepare each shard for search under it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qindex import splits
from qindex.classify.classifier import Classifier
from qindex.classify.confidence import Confidence
from qindex.classify.fusion import FEW_LABELS, UNLABELLED_SAMPLE, choose_weights, with_spreading
from qindex.classify.held_out import fit_confidence
from qindex.classify.model import Model, fit_chunks, needs_sample
from qindex.corpus import Corpus
from qindex.distributed.executor import Executor
from qindex.indexing.analysis import Analyser
from qindex.indexing.builder import merge_shards
from qindex.indexing.drafts import ORIGINS, Sink
from qindex.quaternions.vectors import Norms
from qindex.reader import IndexReader, group_hashes
from qindex.runtime.arrays import F16, I64
from qindex.runtime.progress import step, track
from qindex.search.approximate import ApproximateSearcher, Sketches
from qindex.search.autotune import Trial, autotune
from qindex.search.row_filter import RowFilter
from qindex.settings import Settings
from qindex.shard_search import ShardSearcher
from qindex.store import schema
from qindex.store.commit import ShardRef
from qindex.store.shard import Shard
from qindex.text.vocabulary import Vocabulary

_SKETCH_SAMPLE, _SKETCH_SEED = 10_000, 2
_AUTOTUNE_QUERIES, _AUTOTUNE_SEED = 400, 3
_SPREADING_SEED = 4

Trials = tuple[Trial, ...]


class Fitter:
    """Fits the parts of one commit. The training sample is read once, and only if it is needed."""

    def __init__(
        self, shards: list[Shard], analyser: Analyser, executor: Executor, sink: Sink
    ) -> None:
        self._reader, self._analyser, self._sink = IndexReader(shards, executor), analyser, sink

    @cached_property
    def model(self) -> Model:
        settings, executor = self._analyser.settings, self._reader.executor
        sample = self._sample if needs_sample(settings) else Corpus.to_store([])
        chunks = fit_chunks(sample, settings)
        if chunks != self._analyser.chunks:
            analyser, groups = (
                self._analyser._replace(chunks=chunks, keeps_embeddings=True),
                [[each] for each in self._reader.shards],
            )
            shards = rewrite(groups, analyser, executor, self._sink, reanalyse=True)
            self._reader = IndexReader(shards, executor)
        unlabelled = self._unlabelled_embeddings()
        settings = choose_weights(settings, sample, unlabelled)
        model = Model.fit(settings, self._reader.term_stats(), sample, chunks)
        if settings.spreading and model.dense and unlabelled is not None:
            model = with_spreading(model, sample, unlabelled)
        return replace(model, embedder=self._analyser.embedder)

    def _unlabelled_embeddings(self) -> F16 | None:
        """A sample for label spreading, if the system has an encoder and few calls are labelled."""
        if not (self._analyser.embedder and 0 < len(self._sample) <= FEW_LABELS):
            return None
        rows = self._reader.sample_rows(UNLABELLED_SAMPLE, _SPREADING_SEED, labelled=False)
        return self._reader.call_labels(rows).embeddings if len(rows) else None

    def confidence(self) -> Confidence | None:
        if not len(self._sample):
            return None
        counted = self.model.count(self._sample.transcripts)
        return fit_confidence(Classifier(self._sample, counted, self.model))

    def shard_refs(self, known_trials: Mapping[int, Trials]) -> list[ShardRef]:
        """Prepare every shard for search under the model.

        `known_trials` maps a shard's position to recall measurements that can be reused.
        """
        executor = self._reader.executor
        weighting = executor.share(_Weighting(self.model.vocabulary, self.model.settings))
        trials = [known_trials.get(at) for at in range(len(self._reader.shards))]
        refs = self._reader.map(_prepare, trials, shared=(weighting, self._sink))
        return list(track(refs, "Weighting shards", len(trials)))

    @cached_property
    def _sample(self) -> Corpus:
        with step("Sampling calls"):
            return self._reader.corpus(self._reader.training_rows())


def rewrite(
    groups: Sequence[Sequence[Shard]],
    analyser: Analyser,
    executor: Executor,
    sink: Sink,
    *,
    reanalyse: bool = False,
) -> list[Shard]:
    """Merge each group into a new shard, leaving out deleted calls."""
    groups = [group for group in groups if any(map(len, group))]
    merged = executor.map(_merge, groups, analyser, reanalyse, sink)
    return list(track(merged, "Rewriting shards", len(groups)))


def _merge(shards: Sequence[Shard], analyser: Analyser, reanalyse: bool, sink: Sink) -> Shard:
    return sink(merge_shards(shards, analyser, reanalyse))


class _Weighting(NamedTuple):
    vocabulary: Vocabulary
    settings: Settings


def _prepare(shard: Shard, trials: Trials | None, weighting: _Weighting, sink: Sink) -> ShardRef:
    """Compute the shard's norms, sketch the calls that have no sketch, and measure recall."""
    numbers, weights = weighting.vocabulary.look_up(shard.terms)
    ref = ShardRef(shard, numbers, Norms.compute(shard.forward, weights, weighting.settings), ())
    sketches = shard.sketches
    is_sketched = sketches is not None and len(sketches) == shard.size
    if is_sketched and trials is not None:
        return ref._replace(trials=trials)

    searcher = ShardSearcher(ref, *weighting)
    searcher.verify_all()
    if sketches is None or not (is_sketched or sketches.ivfpq.suits(shard.size)):
        with step("Learning the sketch"):
            sketches = Sketches.fit(searcher, _sample(shard, _SKETCH_SAMPLE, _SKETCH_SEED))
        trials = None
    if not is_sketched:
        sketches = sketches.completed(searcher)
        finished = shard.with_datasets(schema.SKETCHES.encode(sketches), without=ORIGINS)
        # Deleted rows are never saved, so a shard that has any stays in memory.
        ref = ref._replace(shard=sink(finished) if shard.live is None else finished)
    if trials is None:
        with step("Measuring recall"):
            rows = _sample(shard, _AUTOTUNE_QUERIES, _AUTOTUNE_SEED)
            themes = shard.labels.codes.astype(np.int64)
            keys = splits.split_keys(shard.digests, group_hashes(shard), themes)
            row_filter = RowFilter(keys=keys, excluded=keys[rows]).within(shard.live)
            approximate = ApproximateSearcher(searcher, lambda: sketches)
            trials = autotune(approximate, searcher.vectors(rows), row_filter)
    return ref._replace(trials=trials)


def _sample(shard: Shard, count: int, seed: int) -> I64:
    """A seeded sample of up to `count` live rows with distinct texts."""
    rows = shard.live_rows
    rows = rows[splits.distinct_rows(shard.digests[rows])]
    return rows[np.argsort(splits.draws(shard.digests[rows], seed))[:count]]
