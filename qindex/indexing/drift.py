"""Detect drift: decide whether the calls added since the last full fit warrant a refit."""

import numpy as np

from qindex.reader import IndexReader
from qindex.text.vocabulary import Vocabulary

_MOST_GROWTH = 1.25
_FEWEST_TO_JUDGE = 10  # fewer added calls are too noisy
# A refit is due once unseen terms are this many times as common as expected, plus this share.
_UNSEEN_RATIO, _UNSEEN_MARGIN = 1.5, 0.02


def refit_reason(reader: IndexReader, vocabulary: Vocabulary, fitted: int) -> str | None:
    """Why a refit is due, or None. It considers every call added since the last full fit.

    Args:
        fitted: how many calls there were at the last fit.
    """
    calls = len(reader)
    if calls > _MOST_GROWTH * fitted:
        return f"the index has grown from {fitted:,} calls to {calls:,}"
    if calls - fitted < _FEWEST_TO_JUDGE:
        return None
    added = reader.term_stats(first_row=fitted)
    numbers, _ = vocabulary.look_up(added.terms)
    old = np.rint((calls + 1) / np.exp(vocabulary.idf[:-1]))  # the document frequencies
    old[numbers] -= added.calls
    unseen = added.calls[old[numbers] == 0].sum() / max(added.calls.sum(), 1)
    # Good–Turing: the expected share of unseen terms is the share of postings with df = 1.
    expected = np.count_nonzero(old == 1) / max(old.sum(), 1)
    if unseen - _UNSEEN_MARGIN > _UNSEEN_RATIO * expected:
        return f"{unseen:.0%} of the added calls' words are new to the index"
    names, themes = reader.themes()
    known = {names[theme] for theme in np.unique(themes[:fitted]).tolist() if theme >= 0}
    new = set(names) - known
    for name, theme in sorted(added.themes.items(), key=lambda item: -item[1].size):
        if name in new and theme.size >= _FEWEST_TO_JUDGE:
            return f"the theme {name!r} is new to the index"
    return None
