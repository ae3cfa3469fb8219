"""Split a call into short passages of its own text, and score them against weighted terms."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from qindex.calls import Turn
from qindex.results import Passage
from qindex.runtime.arrays import F64, rows_of
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts

# Scripts that are written without spaces are cut every so many characters.
_WORD = re.compile(r"[^\s\u3000-\u9fff]{1,40}|\S{1,2}")


def word_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each word as it is written, with its punctuation."""
    return [word.span() for word in _WORD.finditer(text)]


def split_passages(turns: Sequence[Turn], words: int) -> list[Passage]:
    """Each turn that has any text, or overlapping parts of it if it has more than `words` words.

    Parts overlap by at least half, so a short phrase is whole in one of them.
    """
    passages = []
    for number, turn in enumerate(turns):
        spans = word_spans(turn.text)
        if not spans:
            continue
        last_start = max(len(spans) - words, 0)
        for first in np.linspace(0, last_start, 1 + math.ceil(2 * last_start / words), dtype=int):
            last = min(first + words, len(spans)) - 1
            text = " ".join(turn.text[spans[first][0] : spans[last][1]].split())
            passages.append(Passage(text, number, turn.speaker, turn.start))
    return passages


def tokenize_passages(passages: Sequence[Passage]) -> Transcripts:
    """A row for each passage."""
    return Transcripts.from_turns([Turn("", passage.text)] for passage in passages)


def term_scores(passages: Transcripts, terms: Terms, weights: Mapping[str, float]) -> F64:
    """For each passage, the total weight of the distinct terms in it."""
    term_weights = np.array([weights.get(text, 0.0) for text in terms.texts])
    width = max(len(terms.texts), 1)
    rows, columns = np.divmod(np.unique(rows_of(passages.offsets) * width + terms.layers), width)
    return np.bincount(rows, term_weights[columns], len(passages)).astype(np.float64)
