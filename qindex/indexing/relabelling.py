"""Change the labels in shards, and choose one spelling for each theme."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qindex.errors import InputError
from qindex.indexing.builder import encode_labels
from qindex.indexing.drafts import Sink
from qindex.labels import commonest_spellings, label_key
from qindex.reader import IndexReader
from qindex.store.shard import Shard

_SURROGATE = re.compile("[\ud800-\udfff]")


class Relabelling(NamedTuple):
    """`labels` replaces all the labels of the ids that it names. Then `themes` renames themes."""

    labels: Mapping[str, tuple[str, ...]]
    themes: Mapping[str, str]


def relabel_shards(reader: IndexReader, change: Relabelling, sink: Sink) -> tuple[list[Shard], int]:
    """The shards after the change, and how many calls it affected."""
    if not (change.labels or change.themes):
        return reader.shards, 0
    outcomes = list(reader.map(_relabel, shared=(change, sink)))
    shards = [new or old for old, (new, _) in zip(reader.shards, outcomes, strict=True)]
    return shards, sum(count for _, count in outcomes)


def count_labels(reader: IndexReader) -> Counter[str]:
    return sum(reader.map(_count_labels), Counter[str]())


def respellings(counts: Mapping[str, int], known: Iterable[str]) -> dict[str, str]:
    """Map each variant spelling of a label to the stored spelling, or else to the commonest."""
    known = set(known)
    stored = {label_key(name): name for name in sorted(known, reverse=True)}
    chosen = {
        name: stored.get(label_key(name), commonest)
        for name, commonest in commonest_spellings(counts).items()
        if name not in known
    }
    return {name: spelling for name, spelling in chosen.items() if name != spelling}


def respelled(labels: Sequence[tuple[str, ...]], known: Iterable[str]) -> list[tuple[str, ...]]:
    """Each call's labels, as an index with the `known` themes would store them."""
    spelled = respellings(Counter(name for names in labels for name in names), known)
    return [tuple(dict.fromkeys(spelled.get(name, name) for name in names)) for names in labels]


def checked_theme(name: object) -> str:
    """Validate a theme's name, and return it as a plain `str` that UTF-8 can encode."""
    if not (isinstance(name, str) and name) or _SURROGATE.search(name):
        raise InputError(f"a theme's name must be some text, not {name!r}")
    return "".join(name)  # converts a subclass, such as numpy.str_, to str


def _count_labels(shard: Shard) -> Counter[str]:
    counts = Counter[str]()
    for column in (shard.labels, shard.other_labels):
        uses = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:]
        for value, count in zip(column.values, uses.tolist(), strict=True):
            counts.update(dict.fromkeys([value] if isinstance(value, str) else value, count))
    return counts


def _relabel(shard: Shard, change: Relabelling, sink: Sink) -> tuple[Shard | None, int]:
    given = {row: change.labels[id_] for id_, row in shard.find(change.labels).items()}
    renamed = shard.labels.map(np.array([v in change.themes for v in shard.labels.values]), False)
    affected = np.flatnonzero(renamed.astype(bool) | (shard.other_labels.codes >= 0))
    labels, others = shard.labels.take(slice(None)), shard.other_labels.take(slice(None))
    count = 0
    for row in {*given, *affected.tolist()}:
        old = () if labels[row] is None else (labels[row], *(others[row] or ()))
        new = tuple(dict.fromkeys(change.themes.get(name, name) for name in given.get(row, old)))
        labels[row], others[row] = new[0] if new else None, new[1:]
        count += new != old
    return sink(shard.with_datasets(encode_labels(labels, others))) if count else None, count
