"""Learn chunks by extending keywords while their Gini purity rises."""

import numpy as np

from qindex.runtime.arrays import F64, I64, Bools
from qindex.settings import Settings
from qindex.text.chunks import GAP, MAX_WORDS, FluentTerms, hash_rows
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts


def learn_chunks(
    transcripts: Transcripts, terms: Terms, keywords: Bools, themes: I64, settings: Settings
) -> list[str]:
    """Grow chunks from the keywords, and list them longest first, then purest first.

    A chunk grows by a word on either side while that raises its purity by `chunk_gain` and
    leaves it in `chunk_calls` calls. `themes` numbers each call's theme, or is -1.
    """
    fluent = FluentTerms.from_terms(transcripts, terms, settings)
    calls = np.searchsorted(transcripts.offsets, fluent.positions, side="right") - 1
    spoken = (fluent.terms != GAP) & (themes[calls] >= 0)
    starts = np.flatnonzero(spoken)
    # ngrams[i] is the id of the n-gram of the current length that starts at i, or GAP.
    ngrams = np.where(spoken, fluent.terms, GAP)
    purity, _ = _purities(ngrams[starts], calls[starts], themes, len(terms.texts))
    kept = keywords.copy()
    learnt: list[tuple[int, float, str]] = []

    for length in range(2, MAX_WORDS + 1):
        # An n-gram must beat the lower purity of its two (n-1)-grams, among those that were kept.
        to_beat = np.append(np.where(kept & (purity < 1), purity, np.inf), np.inf)[ngrams]
        to_beat = np.minimum(to_beat[:-1], to_beat[1:])
        starts = np.flatnonzero((to_beat < np.inf) & spoken[:-1])
        windows = fluent.terms[starts[:, None] + np.arange(length)]
        whole = (windows != GAP).all(axis=1)
        starts, windows = starts[whole], windows[whole]
        keys, numbers = np.unique_inverse(hash_rows(windows.T.astype(np.uint64)))
        examples = np.empty(len(keys), np.int64)
        examples[numbers] = np.arange(len(numbers))
        purity, coverage = _purities(numbers, calls[starts], themes, len(examples))
        gain = purity - to_beat[starts[examples]]
        kept = (coverage >= settings.chunk_calls) & (gain >= settings.chunk_gain) & (gain > 0)
        for ngram in np.flatnonzero(kept):
            text = " ".join(terms.texts[term] for term in windows[examples[ngram]])
            learnt.append((-length, -purity[ngram], text))
        ngrams = np.full(len(spoken), GAP)
        ngrams[starts] = numbers
    return [text for _, _, text in sorted(learnt)]


def _purities(ngrams: I64, calls: I64, themes: I64, count: int) -> tuple[F64, I64]:
    """Each n-gram's Gini purity and document frequency, from a list of its occurrences."""
    ngrams, calls = np.divmod(np.unique_counts(ngrams * len(themes) + calls).values, len(themes))
    width = themes.max() + 1
    pairs, in_theme = np.unique_counts(ngrams * width + themes[calls])
    coverage = np.bincount(ngrams, minlength=count)
    squares = np.bincount(pairs // width, in_theme**2, minlength=count)
    return squares / np.maximum(coverage, 1) ** 2, coverage
