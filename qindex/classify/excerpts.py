"""Cut short excerpts from calls, to train and calibrate on queries of every length."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, offsets_of, rows_of
from qindex.text.transcripts import Transcripts

_OPENING_SHARE = 0.7


class Excerpts(NamedTuple):
    """Some excerpts, and where each of their tokens is in the calls that they were cut from."""

    transcripts: Transcripts
    sources: I64


def random_excerpts(
    calls: Transcripts, rows: I64, min_words: int, rng: np.random.Generator
) -> Excerpts:
    """An excerpt of each of these rows, which must ascend. Lengths are uniform on a log scale.

    Most are openings, as a call in progress is, and the rest start anywhere. Half keep their turns,
    and half become one turn, as typed text is.
    """
    lengths = np.diff(calls.offsets)[rows]
    size_draws, opening_draws, start_draws, turn_draws = rng.random((4, len(rows)))
    sizes = min_words * (lengths / min_words) ** size_draws
    sizes = np.minimum(np.rint(sizes), lengths).astype(np.int64)
    skipped = (start_draws * (lengths - sizes + 1)).astype(np.int64)
    starts = calls.offsets[rows] + np.where(opening_draws < _OPENING_SHARE, 0, skipped)

    offsets = offsets_of(sizes)
    owners = rows_of(offsets)
    sources = np.arange(len(owners)) + (starts - offsets[:-1])[owners]
    # In an excerpt of one turn, every token counts as being in the first token's turn.
    places = np.where(turn_draws[owners] < 0.5, sources, starts[owners])
    turns = np.searchsorted(offsets_of(calls.turn_lengths), places, side="right") - 1
    turns, firsts, turn_lengths = np.unique(turns, return_index=True, return_counts=True)
    transcripts = replace(
        calls,
        tokens=calls.tokens[sources],
        offsets=offsets,
        turn_speakers=calls.turn_speakers[turns],
        turn_lengths=turn_lengths.astype(np.uint32),
        turn_offsets=np.searchsorted(firsts, offsets),
    )
    return Excerpts(transcripts, sources)
