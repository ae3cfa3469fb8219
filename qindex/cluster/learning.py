"""Each change to a sharded index, as a function from one edition to the next. None writes."""

import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from qindex.classify.classifier import Classifier
from qindex.classify.held_out import CONFIDENCE_SAMPLE, CONFIDENCE_SEED, fit_confidence
from qindex.cluster.census import Census, labelled_sample, take_census
from qindex.cluster.choosing import choice_of, dropping, rows_chosen, rows_named
from qindex.cluster.edition import Edition
from qindex.cluster.ids import drop_replaced, number_derived
from qindex.cluster.pieces import Edit, Piece
from qindex.cluster.workers import Workers
from qindex.corpus import Corpus
from qindex.engine.building import is_calibrated_for
from qindex.engine.changes import checked_relabelling, outgrown, relabelled
from qindex.engine.filters import Where, check_spared
from qindex.engine.snapshot import Upkeep
from qindex.errors import InputError, UsageError
from qindex.results import Change
from qindex.runtime.arrays import I64
from qindex.settings import Settings


def check_shardable(settings: Settings) -> None:
    if settings.chunks or settings.scores != "none":
        raise UsageError(
            f"the system {settings.system} learns chunks or theme scores, which cannot be "
            "sharded; build it as one file, or use a system such as weighted or ssq"
        )


def build(drafts: Sequence[Piece], settings: Settings, workers: Workers) -> Edition:
    if not drafts:
        raise InputError("there are no calls to index")
    pieces, census = _admit(drafts, settings, False, workers)
    return _learn(pieces, census, settings, census.usage.size, workers)


def add(
    old: Edition, drafts: Sequence[Piece], replacing: bool, workers: Workers
) -> tuple[Edition, Change]:
    if not drafts:
        return old, Change()
    settings = old.model.settings
    pieces, census = _admit([*old.pieces, *drafts], settings, replacing, workers)
    size = census.usage.size
    replaced = len(old) + sum(draft.size for draft in drafts) - size
    if replaced or settings.selects_terms or not is_calibrated_for(old.upkeep, size):
        new = _learn(pieces, census, settings, min(old.upkeep.fitted, size), workers)
    else:
        new = Edition(pieces, census.model(settings), old.confidence, old.upkeep)
    due = outgrown(new.upkeep.fitted, size)
    return new, Change(added=size - len(old), replaced=replaced, refit_due=due)


def remove(
    old: Edition, ids: Collection[str], where: Where | None, workers: Workers
) -> tuple[Edition, Change]:
    pieces = old.pieces
    rows = rows_named(pieces, ids, workers) if ids else [np.zeros(0, np.int64)] * len(pieces)

    def meeting(conditions: Where) -> list[I64]:
        return rows_chosen(pieces, choice_of(conditions, pieces, workers), workers)

    if where:
        check_spared(where, lambda condition: any(map(len, meeting(condition))))
        rows = list(map(np.union1d, rows, meeting(where)))
    erased = sum(map(len, rows))
    if not erased:
        return old, Change()
    if erased == len(old):
        raise InputError("that would erase every call; delete the index and its shards instead")
    return relearn(old, dropping(pieces, rows), workers), Change(removed=erased)


def relabel(
    old: Edition, labels: Mapping[str, str | None], themes: Mapping[str, str], workers: Workers
) -> tuple[Edition, Change]:
    edit = partial(relabelled, *checked_relabelling(labels, themes, old.model.themes))
    if labels:
        rows_named(old.pieces, labels, workers)  # refuses an unknown id
    counts = list(workers.map(_labels_changed, old.pieces, edit))
    if not any(counts):
        return old, Change()
    pieces = [
        piece.edited(edit) if count else piece
        for piece, count in zip(old.pieces, counts, strict=True)
    ]
    return relearn(old, pieces, workers), Change(relabelled=sum(counts))


def refit(old: Edition, settings: Settings, workers: Workers) -> tuple[Edition, Change]:
    check_shardable(settings)
    return build([piece.edited(_afresh) for piece in old.pieces], settings, workers), Change()


def relearn(old: Edition, pieces: list[Piece], workers: Workers) -> Edition:
    """The edition of what is left of the old one's pieces, with no trace of the rest."""
    settings = old.model.settings
    census = take_census(pieces, settings, workers)
    return _learn(pieces, census, settings, min(old.upkeep.fitted, census.usage.size), workers)


def _admit(
    given: Sequence[Piece], settings: Settings, replacing: bool, workers: Workers
) -> tuple[list[Piece], Census]:
    """The pieces, with each id in only one of them, and their census."""
    pieces, census = list(given), take_census(given, settings, workers)
    if len(census.repeated):
        numbered = number_derived(pieces, census.repeated, workers)
        if numbered != pieces:
            pieces, census = numbered, take_census(numbered, settings, workers)
    if len(census.repeated):
        pieces = drop_replaced(pieces, census.repeated, replacing, workers)
        census = take_census(pieces, settings, workers)
    return pieces, census


def _learn(
    pieces: list[Piece], census: Census, settings: Settings, fitted: int, workers: Workers
) -> Edition:
    """The weights are new, so every shard's recall has to be measured again."""
    sample = labelled_sample(pieces, CONFIDENCE_SAMPLE, CONFIDENCE_SEED, workers)
    confidence = fit_confidence(Classifier.fit(sample, settings)) if len(sample) else None
    uncalibrated = [replace(piece, calibration=None) for piece in pieces]
    upkeep = Upkeep(fitted, census.usage.size)
    return Edition(uncalibrated, census.model(settings), confidence, upkeep)


def _labels_changed(piece: Piece, edit: Edit) -> int:
    calls = piece.calls()
    return sum(map(operator.ne, edit(calls).labels, calls.labels))


def _afresh(calls: Corpus) -> Corpus:
    """An edit that changes no call, and so only has the shard counted and sketched again."""
    return calls
