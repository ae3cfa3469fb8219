"""The one rule for what may not cross a split between training and testing.

Every call gets a split key, and calls that share a key stay on one side. Copies of a text share a
key, and so do the calls of one group, such as one customer's. Evaluation, tuning, comparison and
calibration all split by these keys, and score each distinct text once.

The functions work on arrays with a row for each call, so they serve one shard or many:

    digests   a hash of the call's words
    groups    a hash of its group, or 0 if it has none
    themes    its theme's number, or -1 if it has no label
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from xxhash import xxh3_64_intdigest

from qindex.runtime.arrays import F64, I64, U64, Bools

FOLDS = 5

# A group with more distinct texts than this is a team, unless it is a small part of one theme.
_SMALL_GROUP = 10
_TEAM_SHARE_OF_THEME = 1 / 3
_ONE_THEME_PURITY = 0.8
# A text found in more groups than this is boilerplate, such as a voicemail greeting.
_MAX_GROUPS_PER_TEXT = 2
# A text is frequent if it is this share of the calls, and this many times as common as most texts.
_FREQUENT_SHARE = 0.01
_FREQUENT_RATIO = 10


class SplitColumns(NamedTuple):
    """The arrays that `leaking` needs. `keys` comes from `split_keys`."""

    digests: U64
    groups: U64
    keys: U64


class Fold(NamedTuple):
    """Rows to fit on, and rows to score."""

    training: I64
    held_out: I64


class Splittable(Protocol):
    """What `folds` needs of a `Corpus`."""

    @property
    def labelled(self) -> Bools: ...

    @property
    def split_columns(self) -> SplitColumns: ...

    def sample(self, count: int, seed: int, among: Bools | None) -> I64: ...


def hash_groups(groups: Sequence[str | None]) -> U64:
    """A hash of each group's name, and 0 for None."""
    hashes = (0 if group is None else xxh3_64_intdigest(group.encode()) for group in groups)
    return np.fromiter(hashes, np.uint64, len(groups))


def split_keys(digests: U64, groups: U64, themes: I64) -> U64:
    """A key for each call. It does not depend on the order of the calls.

    Calls that are connected by shared texts and groups get the least of their group hashes. Every
    other call gets its digest. A group connects nothing if it is really a team (see `_teams`), and
    a boilerplate text does not connect the groups that it occurs in.
    """
    keys = digests.copy()
    rows = np.flatnonzero(groups)
    if not len(rows):
        return keys
    _, text = np.unique(digests, return_inverse=True)
    names, group = np.unique(groups[rows], return_inverse=True)
    texts = int(text.max()) + 1

    linking = ~_teams(text, themes, rows, group)[group]
    edges = _count_pairs(text[rows[linking]], group[linking])
    kept = np.bincount(edges.left)[edges.left] <= _MAX_GROUPS_PER_TEXT
    edge_text, edge_group = edges.left[kept], edges.right[kept]

    root = _least_connected_group(edge_text, edge_group, len(names))
    root_of_text = np.full(texts, -1)
    root_of_text[edge_text] = root[edge_group]
    # Short common texts can chain many groups into a component too large to hold out.
    sizes = np.bincount(root_of_text[root_of_text >= 0], minlength=len(names))
    too_large = sizes > max(texts / FOLDS, _SMALL_GROUP)
    root_of_call = root_of_text[text]
    linked = (root_of_call >= 0) & ~too_large[root_of_call]
    keys[linked] = names[root_of_call[linked]]
    return keys


def leaking(stored: SplitColumns, test_digests: U64, test_groups: U64) -> Bools:
    """Which stored calls share a key with a test call, and so would give its answer away.

    Ids play no part: the same text under any id is a copy.
    """
    in_real_group = (stored.keys != stored.digests) & (stored.groups != 0)
    shared = np.isin(stored.digests, test_digests)
    shared |= in_real_group & np.isin(stored.groups, test_groups)
    return np.isin(stored.keys, stored.keys[shared])


def draws(keys: U64, seed: int) -> F64:
    """A pseudo-random number in [0, 1) for each key, which depends on that key and seed alone."""
    mixed = keys + np.uint64(xxh3_64_intdigest(str(seed).encode()))
    for _ in range(2):
        mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93
    return (mixed >> 11) / (1 << 53)


def sampling_draws(digests: U64, keys: U64, seed: int) -> F64:
    """Like `draws`, but each copy of a frequent text gets a draw of its own.

    The calls with the lowest draws are then a fair sample: it holds whole groups, and greetings in
    their true proportion and not all or none of them. Give the calls in a canonical order, such as
    by id, because copies are numbered in that order.
    """
    frequent = np.flatnonzero(_is_frequent(digests))
    frequent = frequent[np.argsort(digests[frequent], kind="stable")]
    copies = digests[frequent]
    keys = keys.copy()
    keys[frequent] = copies + (np.arange(len(copies)) - np.searchsorted(copies, copies)).astype(
        np.uint64
    )
    return draws(keys, seed)


def distinct_rows(digests: U64) -> I64:
    """The first row of each distinct text, in ascending order."""
    return np.sort(np.unique(digests, return_index=True)[1])


def folds(
    calls: Splittable, seed: int, max_training: int, max_held_out: int, *, reverse: bool = False
) -> Iterator[Fold]:
    """Cross-validation folds over the labelled calls. No key is on both sides of one.

    Each distinct text is held out once. Training keeps its copies, so that the fold's model is like
    the real one. For the same reason a frequent text, such as a greeting, is never held out.

    Folds are yielded until `max_held_out` calls have been held out. With `reverse` they start from
    the other end of the seeded order, so on a large corpus they hold out different calls.
    """
    digests, _, keys = calls.split_columns
    rows = calls.sample(len(keys), seed, calls.labelled)
    scorable = np.zeros(len(keys), np.bool_)
    scorable[rows[distinct_rows(digests[rows])]] = True
    scorable &= ~_is_frequent(digests)
    if reverse:
        rows = rows[::-1]
    candidates = rows[scorable[rows]]
    position = np.flatnonzero(scorable[rows])
    run_ends = np.append(np.flatnonzero(np.diff(keys[candidates])) + 1, len(candidates))
    size = min(-(-len(candidates) // FOLDS), max_held_out)
    start = 0
    while start < min(len(candidates), max_held_out):
        stop = int(run_ends[np.searchsorted(run_ends, min(start + size, len(candidates)))])
        rest = np.concatenate([rows[position[stop - 1] :], rows[: position[start]]])
        training = rest[~np.isin(keys[rest], keys[candidates[start:stop]])][:max_training]
        if len(training):
            yield Fold(training, candidates[start:stop][:max_held_out])
        start = stop


def _is_frequent(digests: U64) -> Bools:
    """Which calls have a text that is far more common than the others."""
    if not len(digests):
        return np.zeros(0, np.bool_)
    _, text, copies = np.unique(digests, return_inverse=True, return_counts=True)
    least = max(_FREQUENT_SHARE * len(digests), _FREQUENT_RATIO * float(np.median(copies)))
    return np.asarray(copies[text] >= least)


class _Pairs(NamedTuple):
    """Distinct pairs, sorted by `left` and then `right`, and how often each occurred."""

    left: I64
    right: I64
    counts: I64


def _count_pairs(left: I64, right: I64) -> _Pairs:
    width = int(right.max(initial=0)) + 1
    pairs, counts = np.unique(left * width + right, return_counts=True)
    return _Pairs(pairs // width, pairs % width, counts)


def _teams(text: I64, themes: I64, rows: I64, group: I64) -> Bools:
    """Which groups are really teams. `group` numbers the group of each of `rows`.

    Holding a team out would remove much of a theme, or much of the index, to prevent no leak. A
    group is a team if any of these holds, counting each distinct text once:

    - It is larger than a fold.
    - It is not small, and it either spans themes or holds a large share of one.
    - It holds a large share of a theme, and so do the groups of most calls.
    """
    groups = int(group.max()) + 1
    sizes = np.bincount(_count_pairs(group, text[rows]).left)
    teams = sizes > (text.max() + 1) / FOLDS

    # An example is a distinct pair of a theme and a text.
    labelled = np.flatnonzero(themes >= 0)
    codes = themes.astype(np.int64) * len(text) + text
    examples = np.unique(codes[labelled])
    example_theme = examples // len(text)
    has_label = themes[rows] >= 0
    members = _count_pairs(group[has_label], np.searchsorted(examples, codes[rows[has_label]]))
    cells = _count_pairs(members.left, example_theme[members.right])

    share_of_theme = cells.counts / np.bincount(example_theme)[cells.right]
    dominant = np.zeros(groups, np.bool_)
    dominant[cells.left[share_of_theme > _TEAM_SHARE_OF_THEME]] = True
    largest_cell = np.zeros(groups, np.int64)
    np.maximum.at(largest_cell, cells.left, cells.counts)
    mixed = largest_cell < _ONE_THEME_PURITY * np.bincount(members.left, minlength=groups)

    teams |= (sizes > _SMALL_GROUP) & (mixed | dominant)
    if sizes[dominant].sum() > sizes.sum() / 2:
        teams |= dominant
    return np.asarray(teams)


def _least_connected_group(edge_text: I64, edge_group: I64, groups: int) -> I64:
    """For each group, the least group that shared texts connect it to. Edges are sorted by text."""
    shared = np.flatnonzero(edge_text[1:] == edge_text[:-1])
    if not len(shared):
        return np.arange(groups)
    # Imported here because most corpora never get this far, and the import is slow.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = np.ones(len(shared)), (edge_group[shared], edge_group[shared + 1])
    _, component = connected_components(coo_array(links, (groups, groups)), directed=False)
    least: I64 = np.unique(component, return_index=True)[1][component]
    return least
