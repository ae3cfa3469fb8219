"""Where in a call each word lies, and which of the four segments that puts it in."""

import re

import numpy as np

from qindex.runtime.arrays import I64, U8, rows_of
from qindex.runtime.kernels import kernel
from qindex.settings import Segments
from qindex.text.transcripts import Transcripts

# A row for each part of a call, a column for each segment that the part counts in.
SEGMENTS_OF_PART: dict[Segments, I64] = {
    "symmetric": np.array([[1, 0, 0, 1], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]]),
    "left-right": np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]]),
    "speaker": np.eye(4, dtype=np.int64),
}

_AGENT = re.compile(r"agent|operator|advis[eo]r|assistant|conseill[eè]r|opérat", re.IGNORECASE)


def parts_of(transcripts: Transcripts, segments: Segments, start: int, stop: int) -> U8:
    """The part that each word of calls start:stop lies in."""
    offsets = transcripts.offsets[start : stop + 1] - transcripts.offsets[start]
    parts = np.empty(offsets[-1], np.uint8)
    if segments == "speaker":
        _halves_by_side(offsets, _sides(transcripts, start, stop), parts)
    else:
        _equal_parts(offsets, len(SEGMENTS_OF_PART[segments]), parts)
    return parts


@kernel
def _equal_parts(offsets: I64, count: int, parts: U8) -> None:
    """Word p of L lies where its middle does: quarter (4p+2)//L, or fifth (10p+5)//2L."""
    for call in range(len(offsets) - 1):
        words = parts[offsets[call] : offsets[call + 1]]
        for part in range(count):
            words[(2 * len(words) * part + count - 1) // (2 * count) :] = part


def _sides(transcripts: Transcripts, start: int, stop: int) -> U8:
    """0 for each of the agent's words and 1 for the rest.

    If no speaker's name marks them as the agent, the first speaker is taken to be the agent.
    """
    turn_offsets = transcripts.turn_offsets[start : stop + 1]
    turns = slice(turn_offsets[0], turn_offsets[-1])
    speakers, calls = transcripts.turn_speakers[turns], rows_of(turn_offsets)
    named = np.array([bool(_AGENT.search(name)) for name in transcripts.speakers], bool)[speakers]
    opens = speakers == transcripts.turn_speakers[turn_offsets[calls]]
    agent = np.where(np.bincount(calls, named)[calls] > 0, named, opens)
    return np.repeat(~agent, transcripts.turn_lengths[turns]).view(np.uint8)


@kernel
def _halves_by_side(offsets: I64, sides: U8, parts: U8) -> None:
    for call in range(len(offsets) - 1):
        for side in range(2):
            total = said = 0
            for at in range(offsets[call], offsets[call + 1]):
                total += sides[at] == side
            for at in range(offsets[call], offsets[call + 1]):
                if sides[at] == side:
                    parts[at] = 2 * side + (2 * said + 1) // total
                    said += 1
