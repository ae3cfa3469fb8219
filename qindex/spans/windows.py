"""Cut calls into windows: the units of text that each get one theme."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import I64, offsets_of, rows_of
from qindex.text.transcripts import Transcripts

_LONG_TURN = 40
# The most words in a window, for a long turn and for a call that is one short turn.
_LONG_WINDOW, _SHORT_WINDOW = 8, 4


class Windows(NamedTuple):
    """Runs of tokens in some transcripts. Call i has windows offsets[i]:offsets[i + 1].

    Attributes:
        starts, lengths: each window's first token, and how many it has.
        turns: the turn that each window lies in, counted across all the transcripts.
    """

    offsets: I64
    starts: I64
    lengths: I64
    turns: I64

    def take(self, calls: I64) -> "Windows":
        counts = np.diff(self.offsets)[calls]
        return self.regroup(ranges(self.offsets[calls], counts), offsets_of(counts))

    def regroup(self, chosen: I64, offsets: I64) -> "Windows":
        """New calls, of which call i has the windows chosen[offsets[i]:offsets[i + 1]]."""
        return Windows(offsets, self.starts[chosen], self.lengths[chosen], self.turns[chosen])


def cut_windows(transcripts: Transcripts) -> Windows:
    """A window is a turn. A long turn, or a call's only turn, is cut into equal runs of words."""
    lengths = transcripts.turn_lengths.astype(np.int64)
    turn_counts = np.diff(transcripts.turn_offsets)
    is_alone = np.repeat(turn_counts == 1, turn_counts)
    short_turn_limits = np.where(is_alone, _SHORT_WINDOW, _LONG_TURN)
    limits = np.where(lengths > _LONG_TURN, _LONG_WINDOW, short_turn_limits)
    pieces = np.maximum(-(-lengths // limits), 1)
    first_windows = offsets_of(pieces)
    turns = rows_of(first_windows)
    piece = np.arange(len(turns)) - first_windows[turns]
    starts = offsets_of(lengths)[turns] + lengths[turns] * piece // pieces[turns]
    window_lengths = np.diff(starts, append=len(transcripts.tokens))
    return Windows(first_windows[transcripts.turn_offsets], starts, window_lengths, turns)


def excerpts(transcripts: Transcripts, windows: Windows) -> Transcripts:
    """The calls that the windows make up, with each window as a turn."""
    return replace(
        transcripts,
        tokens=transcripts.tokens[ranges(windows.starts, windows.lengths)],
        offsets=offsets_of(windows.lengths)[windows.offsets],
        turn_speakers=transcripts.turn_speakers[windows.turns],
        turn_lengths=windows.lengths.astype(np.uint32),
        turn_offsets=windows.offsets,
    )


def ranges(starts: I64, lengths: I64) -> I64:
    """The ranges starts[i]:starts[i] + lengths[i], end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
