"""Find themes that should be merged, and themes that should be split."""

from collections import Counter, defaultdict

import numpy as np

from qindex.discovery import discover
from qindex.errors import InputError
from qindex.index import Index
from qindex.results import Merge, Part, Split
from qindex.runtime.arrays import I64

# How many of each call's nearest neighbours count towards a suggested merge.
NEIGHBOURS = 10

_MIN_THEME_CALLS = 5
_MIN_MIXING = 0.8
_MIN_SHARE_IN_PAIR = 0.5

_SAMPLE_CALLS = 6_000
_MIN_PART_CALLS, _MIN_PART_SHARE, _MIN_PART_PURITY = 10, 0.15, 0.6
_PART_WORDS, _PART_EXAMPLES = 6, 3


def suggest_merges(names: list[str], themes: I64, neighbour_themes: I64) -> list[Merge]:
    """The pairs of themes whose calls are each other's neighbours as often as within one theme.

    Args:
        names: the themes' names.
        themes: each call's position in `names`, or -1 if it has no label.
        neighbour_themes: the same for each call's nearest labelled calls, of shape (calls, k).
    """
    own = np.broadcast_to(themes[:, None], neighbour_themes.shape)
    known = (own >= 0) & (neighbour_themes >= 0)
    pairs, counts = np.unique_counts(own[known] * len(names) + neighbour_themes[known])
    links = Counter(
        {
            divmod(pair, len(names)): n
            for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)
        }
    )
    sizes = np.bincount(themes[themes >= 0], minlength=len(names)).tolist()
    all_links = np.bincount(own[known], minlength=len(names)).tolist()
    merges = []
    for small, large in links:
        if sizes[small] < _MIN_THEME_CALLS or (sizes[small], small) >= (sizes[large], large):
            continue
        from_small = links[small, small] + links[small, large]
        from_large = links[large, small] + links[large, large]
        # Were they one theme, a neighbour would be of each in proportion to its size.
        share = sizes[small] / (sizes[small] + sizes[large])
        expected = from_small * (1 - share) + from_large * share
        mixing = (links[small, large] + links[large, small]) / expected
        if mixing >= _MIN_MIXING and from_small >= _MIN_SHARE_IN_PAIR * all_links[small]:
            merges.append(Merge(names[small], names[large], min(mixing, 1.0)))
    return sorted(merges, key=lambda merge: (-merge.mixing, merge.theme, merge.into))


def suggest_splits(index: Index) -> list[Split]:
    """The themes that `discover`, which sees no labels, cuts into several large groups."""
    sample = index.sample(_SAMPLE_CALLS, seed=0) if index.themes else None
    if sample is None or len(sample) < 2 * _MIN_PART_CALLS:
        return []
    settings = index.settings
    try:
        found = discover(
            index.calls(sample.ids), mask=False, exclude=settings.exclude, classes=settings.classes
        )
    except InputError:  # no labelled call has a word
        return []
    label_of, sizes = dict(zip(sample.ids, sample.labels, strict=True)), Counter(sample.labels)
    parts: dict[str, list[Part]] = defaultdict(list)
    for group in found.groups:
        [(theme, calls)] = Counter(label_of[id_] for id_ in group.ids).most_common(1)
        least = max(_MIN_PART_CALLS, _MIN_PART_SHARE * sizes[theme], _MIN_PART_PURITY * group.size)
        if theme is not None and calls >= least:
            ids = [id_ for id_ in (*group.example_ids, *group.core) if label_of[id_] == theme]
            examples = list(dict.fromkeys(ids))[:_PART_EXAMPLES]
            parts[theme].append(Part(calls / sizes[theme], group.words[:_PART_WORDS], examples))
    return [
        Split(theme, parts[theme])
        for theme in sorted(parts, key=lambda theme: (-sizes[theme], theme))
        if len(parts[theme]) > 1
    ]
