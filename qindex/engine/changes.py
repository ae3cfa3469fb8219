"""Each change to an index, as a function from one snapshot to the next.

Erasing and relabelling learn everything again, so that no derived part keeps a trace of what was.
"""

import operator
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from qindex.corpus import Corpus, name_ids
from qindex.engine.building import extend_snapshot, rebuild_snapshot
from qindex.engine.snapshot import Snapshot
from qindex.errors import InputError
from qindex.results import Change
from qindex.runtime.arrays import U32, Bools

# A refit is due after this much growth. Fewer new calls than this are too noisy to judge.
_MOST_GROWTH, _FEWEST_TO_JUDGE = 1.25, 10
# It is also due once unseen words are this many times as common as expected, plus this share.
_UNSEEN_RATIO, _UNSEEN_MARGIN = 1.5, 0.02
_SURROGATE = re.compile("[\ud800-\udfff]")


def add(old: Snapshot, new: Corpus, replacing: bool) -> tuple[Snapshot, Change]:
    if not len(new):
        return old, Change()
    incoming = set(new.ids)
    repeated = np.array([id_ in incoming for id_ in old.calls.ids])
    if not repeated.any():
        grown = extend_snapshot(old, new)
        return grown, Change(added=len(new), refit_due=_drift(grown))
    if not replacing:
        raise already_stored(list(compress(old.calls.ids, repeated)))
    calls, count = Corpus.join(old.calls.without(repeated), new), int(repeated.sum())
    return rebuild_snapshot(old, calls), Change(added=len(new) - count, replaced=count)


def remove(old: Snapshot, erased: Bools) -> tuple[Snapshot, Change]:
    if not erased.any():
        return old, Change()
    if erased.all():
        raise InputError("that would erase every call; delete the index file instead")
    calls = old.calls.without(erased)
    return rebuild_snapshot(old, calls), Change(removed=int(erased.sum()))


def relabel(
    old: Snapshot, labels: Mapping[str, str | None], themes: Mapping[str, str]
) -> tuple[Snapshot, Change]:
    labels, themes = checked_relabelling(labels, themes, old.model.themes)
    old.calls.rows_of(labels)  # refuses an unknown id
    calls = relabelled(labels, themes, old.calls)
    changed = sum(map(operator.ne, calls.labels, old.calls.labels))
    if not changed:
        return old, Change()
    return rebuild_snapshot(old, calls, old.quaternions), Change(relabelled=changed)


def checked_relabelling(
    labels: Mapping[str, str | None], themes: Mapping[str, str], known: list[str]
) -> tuple[dict[str, str | None], dict[str, str]]:
    labels = {id_: None if label is None else _theme(label) for id_, label in labels.items()}
    themes = {before: _theme(after) for before, after in themes.items()}
    if unknown := themes.keys() - {*labels.values(), *known}:
        raise InputError(f"the index has no theme {min(unknown)!r}; `qindex info` lists them")
    return labels, themes


def relabelled(
    labels: Mapping[str, str | None], themes: Mapping[str, str], calls: Corpus
) -> Corpus:
    corrected = map(labels.get, calls.ids, calls.labels)
    return replace(calls, labels=[label and themes.get(label, label) for label in corrected])


def already_stored(ids: list[str]) -> InputError:
    return InputError(
        f"the index already has {name_ids(ids)}; use --replace to replace stored calls"
    )


def outgrown(fitted: int, calls: int) -> str | None:
    """Why a refit is due, if growth alone makes it so."""
    if calls > _MOST_GROWTH * fitted:
        return f"the index has grown from {fitted:,} calls to {calls:,}"
    return None


def _drift(snapshot: Snapshot) -> str | None:
    """Why a refit is due, judging all the calls added since the last, however few at a time."""
    fitted, labels = snapshot.upkeep.fitted, snapshot.calls.labels
    if reason := outgrown(fitted, len(labels)):
        return reason
    if len(labels) - fitted < _FEWEST_TO_JUDGE:
        return None
    before, added = np.split(snapshot.quaternions.term, [snapshot.quaternions.offsets[fitted]])
    # New terms are appended, so their numbers are above all the old ones.
    unseen = np.count_nonzero(added > before.max(initial=0)) / max(len(added), 1)
    excess = unseen - _UNSEEN_MARGIN
    if excess > 0 and excess > _UNSEEN_RATIO * _expected_unseen(before):
        return f"{unseen:.0%} of the added calls' words are new to the index"
    known = {None, *labels[:fitted]}
    for theme, count in Counter(labels[fitted:]).most_common():
        if theme not in known and count >= _FEWEST_TO_JUDGE:
            return f"the theme {theme!r} is new to the index"
    return None


def _expected_unseen(terms: U32) -> float:
    """Good–Turing: a like call has as many unseen terms as a stored one has terms of its own."""
    calls = np.zeros(int(terms.max(initial=0)) + 1, np.int64)
    np.add.at(calls, terms, 1)  # bincount would first copy them all to 64 bits
    return int(np.count_nonzero(calls == 1)) / max(len(terms), 1)


def _theme(name: object) -> str:
    """A name that a file can hold: not a subclass such as numpy's, nor undecoded bytes."""
    if not (isinstance(name, str) and name) or _SURROGATE.search(name):
        raise InputError(f"a theme's name must be some text, not {name!r}")
    return "".join(name)
