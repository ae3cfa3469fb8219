"""Mask, tokenize, count and compress a batch of calls. Batches are independent of each other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qindex.calls import Call
from qindex.classify.model import count_quaternions
from qindex.corpus import Record, prepare_calls
from qindex.quaternions.forward import ForwardIndex
from qindex.runtime.arrays import F16, I64, U32, U64
from qindex.semantic.embedder import Embedder
from qindex.settings import Settings
from qindex.store.shard import Shard
from qindex.store.texts import TextBlocks, TextWriter, Verify
from qindex.text.transcripts import hash_texts

_BATCH_CHARACTERS = 1 << 21
_CALL_CHARACTERS = 50  # added to each call's length, for its fixed overhead


class CallArrays(NamedTuple):
    """Per-call arrays. `digests` holds a hash of each call's words."""

    id_hashes: U64
    digests: U64
    word_counts: U32


class Batch(NamedTuple):
    """Analysed calls that are ready to go into a shard.

    The arrays may hold other calls too, and `rows` selects the batch's own. `records` is the
    exception: it has exactly one item for each of the `rows`.
    """

    rows: I64
    records: list[Record]
    arrays: CallArrays
    embeddings: NDArray[np.float16] | None
    texts: TextBlocks
    verify_text: Verify
    terms: list[str]
    forward: ForwardIndex


class Analyser(NamedTuple):
    """Turns calls into batches. Its fields determine everything that is stored about a call.

    Attributes:
        keeps_embeddings: whether `reanalyse` may reuse stored embeddings (same encoder).
    """

    settings: Settings
    chunks: list[str]
    embedder: Embedder | None = None
    keeps_embeddings: bool = True

    @classmethod
    def for_settings(cls, settings: Settings, previous: Embedder | None = None) -> "Analyser":
        """An analyser with no chunks yet. `previous` made the embeddings of any stored calls."""
        if not settings.encoder:
            return cls(settings, [])
        is_unchanged = previous is not None and previous.name == settings.encoder
        embedder = previous if previous and is_unchanged else Embedder.load(settings.encoder)
        keeps = previous is not None and embedder.is_same(previous)
        return cls(settings.changed(encoder=embedder.name), [], embedder, keeps)

    def analyse(self, calls: Sequence[Call], embeddings: F16 | None = None) -> Batch:
        records = list(map(Record.from_call, calls))
        masked, transcripts = prepare_calls(calls, mask=self.settings.mask)
        for row, call in enumerate(masked):
            if call.metadata is not calls[row].metadata:
                records[row] = Record.from_call(call)
        quaternions = count_quaternions(transcripts, self.settings, self.chunks)
        if self.embedder and embeddings is None:
            embeddings = self.embedder.embed(masked, transcripts)
        arrays = CallArrays(
            hash_texts([record.id for record in records]),
            transcripts.digests,
            np.diff(transcripts.offsets).astype(np.uint32),
        )
        texts = TextWriter()
        for call, id_hash in zip(masked, arrays.id_hashes.tolist(), strict=True):
            texts.add(call.turns, id_hash)
        return Batch(
            rows=np.arange(len(calls)),
            records=records,
            arrays=arrays,
            embeddings=embeddings,
            texts=texts.finish(),
            verify_text=lambda start, stop: None,
            terms=quaternions.terms,
            forward=ForwardIndex.pack(quaternions, self.settings.segments),
        )

    def reanalyse(self, shard: Shard, rows: I64) -> Batch:
        """Analyse stored calls again from their text."""
        stored = shard.embeddings if self.embedder and self.keeps_embeddings else None
        return self.analyse(shard.calls(rows), None if stored is None else stored[rows])


def stored_batch(shard: Shard, rows: I64) -> Batch:
    """A batch of these ascending rows of a shard, without analysing them again."""
    shard.verify_rows(int(rows[0]), int(rows[-1]) + 1)
    return Batch(
        rows,
        shard.records(rows),
        CallArrays(shard.id_hashes, shard.digests, shard.word_counts),
        shard.embeddings,
        shard.texts,
        shard.verify_text,
        shard.terms,
        shard.unverified_forward,
    )


def in_batches(calls: Iterable[Call]) -> Iterator[list[Call]]:
    batch, size = [], 0
    for call in calls:
        batch.append(call)
        size += _CALL_CHARACTERS + _characters(call)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _characters(call: Call) -> int:
    try:
        return sum([len(turn.text) for turn in call.turns])
    except (AttributeError, TypeError):
        return 0  # `analyse` reports the invalid call
