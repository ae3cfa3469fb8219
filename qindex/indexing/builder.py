"""Build a shard from batches of calls. New calls, merges and erasures all go through here.

The result depends only on the calls and their order, and not on how they were cut into batches.
A shard from which calls were erased is therefore the same as one that never had them.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qindex.calls import Call
from qindex.corpus import Record
from qindex.indexing.analysis import Analyser, Batch, CallArrays, in_batches, stored_batch
from qindex.quaternions.counts import Codebook
from qindex.quaternions.forward import ForwardIndex, check_count, renumber_terms
from qindex.quaternions.quantisation import EXACT_LEVELS, small_quaternions
from qindex.quaternions.term_stats import by_frequency
from qindex.runtime.arrays import I64, U32, Growing, Numbering, offsets_of
from qindex.runtime.progress import step
from qindex.runtime.threads import in_parallel
from qindex.search.inverted_index import Postings
from qindex.settings import Settings
from qindex.store import schema
from qindex.store.columns import Column, Metadata
from qindex.store.datasets import Dataset
from qindex.store.shard import Shard
from qindex.store.texts import TextWriter
from qindex.text.transcripts import hash_texts

# Batch sizes in words: for copying stored calls, and for analysing them again.
_COPIED_WORDS, _ANALYSED_WORDS = 1 << 24, 1 << 19


def build_shard(calls: Iterable[Call], analyser: Analyser) -> Shard:
    # With an embedder, batches run serially: it uses every core and reports progress itself.
    batches = (map if analyser.embedder else in_parallel)(analyser.analyse, in_batches(calls))
    return _build(batches, analyser.settings)


def merge_shards(shards: Sequence[Shard], analyser: Analyser, reanalyse: bool) -> Shard:
    """Merge the live calls of these shards into one shard, which has no sketches yet."""

    def batches() -> Iterator[Batch]:
        for shard in shards:
            pieces = _split(shard, _ANALYSED_WORDS if reanalyse else _COPIED_WORDS)
            if reanalyse:
                own = in_parallel(lambda rows, of=shard: analyser.reanalyse(of, rows), pieces)  # type: ignore[misc]
            else:
                own = (stored_batch(shard, rows) for rows in pieces)
            for batch in own:
                yield batch
                shard.release_pages()

    return _build(batches(), analyser.settings)


def encode_records(records: Sequence[Record]) -> dict[str, Dataset]:
    """The columns that calls are found by: ids, labels, groups and metadata."""
    return (
        encode_ids([each.id for each in records])
        | encode_labels([each.label for each in records], [e.other_labels for e in records])
        | schema.GROUPS.encode(Column.encode([each.group for each in records]))
        | schema.METADATA.encode(Metadata.encode([each.metadata for each in records]))
    )


def encode_ids(ids: Sequence[str]) -> dict[str, Dataset]:
    order = np.array(sorted(range(len(ids)), key=ids.__getitem__))
    hashes = schema.ID_HASHES.encode(hash_texts(ids))
    return schema.IDS.encode(ids) | schema.ID_ORDER.encode(order) | hashes


def encode_labels(
    labels: Sequence[str | None], other_labels: Sequence[Sequence[str] | None]
) -> dict[str, Dataset]:
    others = Column.encode([each or None for each in other_labels])
    return schema.LABELS.encode(Column.encode(labels)) | schema.OTHER_LABELS.encode(others)


def _split(shard: Shard, words: int) -> list[I64]:
    rows = shard.live_rows
    pieces = np.cumsum(shard.word_counts[rows] + 1, dtype=np.int64) // words
    return np.split(rows, np.flatnonzero(np.diff(pieces)) + 1) if len(rows) else []


def _build(batches: Iterable[Batch], settings: Settings) -> Shard:
    records, arrays, embeddings = list[Record](), list[CallArrays](), []
    texts, rows = TextWriter(), _ForwardWriter()
    for batch in batches:
        records += batch.records
        check_count(len(records))
        arrays.append(CallArrays._make(array[batch.rows] for array in batch.arrays))
        if batch.embeddings is not None:
            embeddings.append(batch.embeddings[batch.rows])
        texts.copy(batch.texts, batch.rows, batch.arrays.id_hashes, batch.verify_text)
        rows.add(batch)

    with step("Inverting"):
        terms, forward = rows.finish(settings)
        whole = CallArrays._make(map(np.concatenate, zip(*arrays, strict=True)))
        datasets = (
            encode_records(records)
            | schema.DIGESTS.encode(whole.digests)
            | schema.SOURCES.encode(Column.encode([each.source for each in records]))
            | schema.WORD_COUNTS.encode(whole.word_counts)
            | schema.EMBEDDINGS.encode(np.concatenate(embeddings) if embeddings else None)
            | schema.TEXTS.encode(texts.finish())
            | schema.TERMS.encode(terms)
            | schema.FORWARD.encode(forward)
            | schema.POSTINGS.encode(Postings.invert(forward, len(terms), settings))
        )
    return Shard.in_memory(len(records), datasets)


class _ForwardWriter:
    """Appends rows to a forward index. Terms and quaternions get their final numbers at the end."""

    def __init__(self) -> None:
        self._terms, self._quaternions = Numbering[str](), Numbering[bytes]()
        self._entries, self._codes = Growing(np.uint32), Growing(np.uint32)
        self._lengths, self._code_lengths = Growing(np.int64), Growing(np.int64)

    def add(self, batch: Batch) -> None:
        numbers = self._terms.of(batch.terms).astype(np.int64)
        check_count(len(self._terms))
        rows = batch.forward.take(batch.rows, numbers)
        used, codes = _compact(rows.codes, len(rows.codebook.norms))
        self._entries.extend(rows.entries)
        self._codes.extend(self._quaternions.of(rows.codebook.take(used).keys())[codes])
        self._lengths.extend(np.diff(rows.offsets))
        self._code_lengths.extend(np.diff(rows.code_offsets))

    def finish(self, settings: Settings) -> tuple[list[str], ForwardIndex]:
        keys = sorted(self._quaternions)
        codes = np.empty(len(keys), np.uint32)
        codes[self._quaternions.of(keys)] = EXACT_LEVELS + np.arange(len(keys))
        forward = ForwardIndex(
            offsets_of(self._lengths.array()),
            self._entries.array(),
            offsets_of(self._code_lengths.array()),
            codes[self._codes.array()],
            Codebook.concatenate([small_quaternions(settings.segments), Codebook.from_keys(keys)]),
        )
        terms = list(self._terms)
        order, numbers = by_frequency(terms, forward.frequencies(len(terms)))
        renumber_terms(forward.entries, numbers)
        return [terms[term] for term in order.tolist()], forward


def _compact(codes: U32, count: int) -> tuple[I64, I64]:
    """The codes in use, and each code's position among those."""
    is_used = np.zeros(count, np.bool_)
    is_used[codes] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]
