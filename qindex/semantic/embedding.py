"""Embed whole calls: each window is encoded, and a call is the mean of its windows."""

from collections.abc import Iterable, Sequence

import numpy as np

from qindex.encoders import Encoder
from qindex.errors import EncoderError
from qindex.runtime.arrays import F16, F32, Numbering, batches
from qindex.runtime.progress import step
from qindex.runtime.threads import in_parallel
from qindex.semantic.windows import split_windows

_CALLS_AT_ONCE = 8192  # bounds the memory that the windows' embeddings take
_WINDOWS_PER_TASK = 64


def embed_calls(encoder: Encoder, calls: Sequence[Iterable[str]], width: int) -> F16:
    """A unit vector for each call, or zeros for a call with no text.

    Args:
        calls: each call's turns, as text.
        width: the number of dimensions that the encoder gives.
    """
    embeddings = np.zeros((len(calls), width), np.float16)
    with step("Embedding calls", len(calls)) as advance:
        for start in range(0, len(calls), _CALLS_AT_ONCE):
            windows = [split_windows(turns) for turns in calls[start : start + _CALLS_AT_ONCE]]
            owners = np.repeat(np.arange(len(windows)), [len(some) for some in windows])
            # A repeated window, such as a scripted greeting, is encoded once.
            distinct = Numbering[str]()
            numbers = distinct.of([window for some in windows for window in some])
            texts, vectors = list(distinct), np.zeros((len(distinct), width), np.float32)
            lengths = np.array([len(text) for text in texts], np.float32)

            # Tasks hold windows of like length, which an encoder can batch without padding.
            tasks = list(batches(np.argsort(lengths, kind="stable").tolist(), _WINDOWS_PER_TASK))
            inputs = ([texts[number] for number in task] for task in tasks)
            encoded = in_parallel(lambda some: encode_texts(encoder, some), inputs)
            done, total, reported = 0.0, lengths.sum(), 0
            for task, task_vectors in zip(tasks, encoded, strict=True):
                vectors[task] = task_vectors * lengths[task, None]
                done += lengths[task].sum()
                advance(int(len(windows) * done / total) - reported)
                reported = int(len(windows) * done / total)

            sums = np.zeros((len(windows), width), np.float32)
            np.add.at(sums, owners, vectors[numbers])
            embeddings[start : start + len(windows)] = unit_rows(sums)
    return embeddings


def encode_texts(encoder: Encoder, texts: list[str]) -> F32:
    """Call an encoder, check what it returns, and scale each row to unit length."""
    returned = encoder.encode(texts)
    try:
        vectors = np.asarray(returned, np.float32)
    except (TypeError, ValueError):
        vectors = np.zeros(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise EncoderError("an encoder must return one row of finite numbers for each text")
    return unit_rows(vectors)


def unit_rows(vectors: F32) -> F32:
    """Rows scaled to unit length. A row of zeros stays as it is."""
    scaled: F32 = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    return scaled
