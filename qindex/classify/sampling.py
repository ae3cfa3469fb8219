"""Choose the labelled calls that chunks, scorers and confidence are fitted on."""

import numpy as np

from qindex.runtime.arrays import F64, I64

TRAINING_SEED = 0
_MAX_WORDS = 8_000_000
# A call costs at least as much as this many words, which bounds a sample of very short calls.
_MIN_CALL_WORDS = 40
_CALLS_PER_THEME = 50


def training_rows(themes: I64, word_counts: I64, draws: F64) -> I64:
    """A uniform sample of the labelled calls, plus enough calls of each rare theme.

    The uniform part has at most 8 million words. Each theme's first 50 calls are added, within
    half as many words again, and every theme keeps at least one call.

    Args:
        themes: each call's theme number, or -1 if it has no label.
        word_counts: each call's length in words.
        draws: a uniform random number for each call, such as `Corpus.draws(TRAINING_SEED)`.

    Returns:
        Rows in order of their draws. Calls with equal draws keep the order they were given in,
        so list the calls by id for a result that does not depend on the order of the input.
    """
    rows = np.flatnonzero(themes >= 0)
    rows = rows[np.argsort(draws[rows], kind="stable")]
    costs = np.maximum(word_counts[rows], _MIN_CALL_WORDS)
    chosen = np.cumsum(costs) <= _MAX_WORDS
    if chosen.all():
        return rows

    ranks = ranks_within(themes[rows])
    extra = np.flatnonzero(~chosen & (ranks < _CALLS_PER_THEME))
    extra = extra[np.argsort(ranks[extra], kind="stable")]
    chosen[extra[np.cumsum(costs[extra]) <= _MAX_WORDS // 2]] = True
    sample: I64 = rows[chosen | (ranks == 0)]
    return sample


def ranks_within(groups: I64) -> I64:
    """For each item, how many earlier items are in the same group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
