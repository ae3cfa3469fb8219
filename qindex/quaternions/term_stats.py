"""Count how often each theme uses each term, and add up the counts of several shards."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qindex.quaternions.counts import Quaternions
from qindex.quaternions.forward import ForwardIndex, code_at, span_of, term_of
from qindex.runtime.arrays import I64, Numbering, group_rows
from qindex.runtime.kernels import kernel
from qindex.runtime.threads import in_parallel, thread_count
from qindex.text.vocabulary import TermStats, ThemeStats


def count_term_stats(
    quaternions: Quaternions,
    labels: Sequence[str | None],
    other_labels: Sequence[Sequence[str]] = (),
) -> TermStats:
    """The statistics of calls in memory, in their own term numbering."""
    names = Numbering[str | None]()
    members = dict(zip(names, group_rows(names.of(labels)), strict=False))
    # Any segments will do, because only the occurrences are read.
    forward = ForwardIndex.pack(quaternions, "symmetric")
    stats = count_members(forward, quaternions.terms, members)
    return with_other_labels(stats, forward, enumerate(other_labels))


def with_other_labels(
    stats: TermStats, forward: ForwardIndex, labelled: Iterable[tuple[int, Sequence[str]]]
) -> TermStats:
    """Also count multi-label rows under their other labels. Document frequencies are unchanged."""
    rows_of_theme: dict[str | None, list[int]] = defaultdict(list)
    for row, labels in labelled:
        for label in labels:
            rows_of_theme[label].append(row)
    if not rows_of_theme:
        return stats
    members = {name: np.array(rows) for name, rows in rows_of_theme.items()}
    themes = dict(stats.themes)
    for name, theme in count_members(forward, stats.terms, members).themes.items():
        themes[name] = _added(themes[name], theme) if name in themes else theme
    return replace(stats, themes=dict(sorted(themes.items())))


def count_members(
    forward: ForwardIndex, terms: list[str], members: Mapping[str | None, I64]
) -> TermStats:
    """Count terms by theme. `members` maps each theme to its rows, and None to unlabelled rows."""

    def count(names: list[str | None]) -> dict[str | None, ThemeStats]:
        counter = _Counter(np.zeros((len(terms), 2), np.int64), np.empty(len(terms) + 1, np.int64))
        return {name: counter.theme_stats(forward, members[name]) for name in names}

    by_size, threads = sorted(members, key=lambda name: len(members[name])), thread_count()
    threads = threads if len(forward.entries) > 1 << 20 else 1
    counted: dict[str | None, ThemeStats] = {}
    for part in in_parallel(count, [by_size[first::threads] for first in range(threads)]):
        counted |= part
    calls = np.zeros(len(terms), np.int64)
    for theme in counted.values():
        calls[theme.terms] += theme.calls
    labelled = {name: counted[name] for name in sorted(filter(None, counted))}
    return TermStats(terms, sum(map(len, members.values())), calls, labelled)


def add_term_stats(parts: Iterable[TermStats]) -> TermStats:
    """The statistics of all the parts' calls, with terms in the order of `by_frequency`."""
    terms, size, calls = Numbering[str](), 0, np.zeros(0, np.int64)
    themes: dict[str, ThemeStats] = {}
    for part in parts:
        numbers = terms.of(part.terms).astype(np.int64)
        calls = np.pad(calls, (0, len(terms) - len(calls)))
        calls[numbers] += part.calls
        size += part.size
        for name, theme in part.themes.items():
            theme = theme._replace(terms=numbers[theme.terms])
            themes[name] = _added(themes[name], theme) if name in themes else theme

    texts = list(terms)
    order, numbers = by_frequency(texts, calls)
    return TermStats(
        [texts[term] for term in order.tolist()],
        size,
        calls[order],
        {name: _renumbered(themes[name], numbers) for name in sorted(themes)},
    )


def by_frequency(terms: list[str], frequencies: I64) -> tuple[I64, I64]:
    """Order the terms in use by falling frequency, then by text.

    This order does not depend on the order of the calls, so it reveals nothing about an erased one.
    Returns the old number at each new position, and the new number of each term (-1 if unused).
    """
    by_text = np.array(sorted(np.flatnonzero(frequencies).tolist(), key=terms.__getitem__), int)
    order = by_text[np.argsort(-frequencies[by_text], kind="stable")]
    numbers = np.full(len(terms), -1)
    numbers[order] = np.arange(len(order))
    return order, numbers


def _renumbered(theme: ThemeStats, numbers: I64) -> ThemeStats:
    terms = numbers[theme.terms]
    order = np.argsort(terms)
    return ThemeStats(theme.size, terms[order], theme.calls[order], theme.occurrences[order])


def _added(one: ThemeStats, other: ThemeStats) -> ThemeStats:
    terms = np.union1d(one.terms, other.terms)
    calls, occurrences = np.zeros((2, len(terms)), np.int64)
    for theme in (one, other):
        positions = np.searchsorted(terms, theme.terms)
        calls[positions] += theme.calls
        occurrences[positions] += theme.occurrences
    return ThemeStats(one.size + other.size, terms, calls, occurrences)


class _Counter(NamedTuple):
    """Each term's calls and occurrences, all 0 between themes, and a list of the terms seen."""

    counts: I64
    seen: I64

    def theme_stats(self, forward: ForwardIndex, rows: I64) -> ThemeStats:
        terms = np.sort(self.seen[: _count(forward, rows, self)])
        stats = ThemeStats(len(rows), terms, self.counts[terms, 0], self.counts[terms, 1])
        self.counts[terms] = 0
        return stats


@kernel
def _count(forward: ForwardIndex, rows: I64, counter: _Counter) -> int:
    """Returns how many terms were seen."""
    seen = 0
    for row in rows:
        for at in range(*span_of(forward, row)):
            term = term_of(forward.entries[at])
            counter.seen[np.uint64(seen)] = term
            seen += counter.counts[term, 0] == 0
            counter.counts[term, 0] += 1
            counter.counts[term, 1] += forward.codebook.occurrences[code_at(forward, row, at)]
    return seen
