"""Grow chunks from keywords, for as long as that makes them purer."""

import numpy as np

from qindex.runtime.arrays import F64, I64, Bools
from qindex.settings import Settings
from qindex.text.chunks import GAP, LONGEST, Speech, keys_of
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts


def learn_chunks(
    transcripts: Transcripts, terms: Terms, keywords: Bools, themes: I64, settings: Settings
) -> list[str]:
    """Grow chunks from the keywords, and list them longest first, then purest first.

    A chunk grows by a word on either side while that raises its purity by `chunk_gain` and
    leaves it in `chunk_calls` calls. `themes` numbers each call's theme, or is -1.
    """
    speech = Speech.of(transcripts, terms, settings)
    calls = np.searchsorted(transcripts.offsets, speech.positions, side="right") - 1
    spoken = (speech.terms != GAP) & (themes[calls] >= 0)
    starts = np.flatnonzero(spoken)
    # runs[i] numbers the run of the present length that starts at i, among those that are kept.
    runs = np.where(spoken, speech.terms, GAP)
    purity, _ = _purities(runs[starts], calls[starts], themes, len(terms.texts))
    kept = keywords.copy()
    learnt: list[tuple[int, float, str]] = []

    for length in range(2, LONGEST + 1):
        # The purity to beat: that of the head or the tail, whichever can grow and is lower.
        bar = np.append(np.where(kept & (purity < 1), purity, np.inf), np.inf)[runs]
        bar = np.minimum(bar[:-1], bar[1:])
        starts = np.flatnonzero((bar < np.inf) & spoken[:-1])
        windows = speech.terms[starts[:, None] + np.arange(length)]
        whole = (windows != GAP).all(axis=1)
        starts, windows = starts[whole], windows[whole]
        keys, numbers = np.unique_inverse(keys_of(windows.T.astype(np.uint64)))
        examples = np.empty(len(keys), np.int64)
        examples[numbers] = np.arange(len(numbers))
        purity, coverage = _purities(numbers, calls[starts], themes, len(examples))
        gain = purity - bar[starts[examples]]
        kept = (coverage >= settings.chunk_calls) & (gain >= settings.chunk_gain) & (gain > 0)
        for run in np.flatnonzero(kept):
            text = " ".join(terms.texts[term] for term in windows[examples[run]])
            learnt.append((-length, -purity[run], text))
        runs = np.full(len(spoken), GAP)
        runs[starts] = numbers
    return [text for _, _, text in sorted(learnt)]


def _purities(runs: I64, calls: I64, themes: I64, count: int) -> tuple[F64, I64]:
    """The Gini purity of each run, and how many calls have it, given each time it was said."""
    runs, calls = np.divmod(np.unique_counts(runs * len(themes) + calls).values, len(themes))
    width = themes.max() + 1
    pairs, in_theme = np.unique_counts(runs * width + themes[calls])
    coverage = np.bincount(runs, minlength=count)
    squares = np.bincount(pairs // width, in_theme**2, minlength=count)
    return squares / np.maximum(coverage, 1) ** 2, coverage
