"""Make a snapshot from calls, or from an older snapshot and more calls."""

from collections.abc import Sequence
from typing import Any

from qindex.classify.classifier import Classifier
from qindex.classify.confidence import Confidence
from qindex.classify.held_out import fit_confidence
from qindex.corpus import Corpus
from qindex.engine.snapshot import Snapshot, Upkeep
from qindex.errors import InputError
from qindex.quaternions.counts import Quaternions
from qindex.runtime.progress import step
from qindex.search.approximate import Shortlister, Sketches
from qindex.search.autotune import Calibration, calibrate
from qindex.search.row_filter import NO_FILTER
from qindex.search.searcher import Searcher
from qindex.settings import Settings

Trials = Sequence[dict[str, Any]]

_SKETCH_SAMPLE = 10_000
_CALIBRATION_QUERIES = 400
_RECALIBRATE_AFTER = 1.01


def build_snapshot(
    calls: Corpus, settings: Settings, counted: Quaternions | None = None, trials: Trials = ()
) -> Snapshot:
    if not len(calls):
        raise InputError("there are no calls to index")
    classifier = Classifier.fit(calls, settings, counted)
    return sketched_snapshot(classifier, fit_confidence(classifier), trials)


def sketched_snapshot(
    classifier: Classifier, confidence: Confidence | None, trials: Trials = ()
) -> Snapshot:
    """Give a classifier what approximate search needs."""
    calls = classifier.calls
    with step("Learning the sketch"):
        sketches = Sketches.fit(classifier.searcher, calls.sample(_SKETCH_SAMPLE, seed=2))
    calibration = calibrate_shortlists(classifier, sketches)
    return _snapshot(
        classifier, sketches, calibration, confidence, Upkeep(len(calls), len(calls)), trials
    )


def rebuild_snapshot(old: Snapshot, calls: Corpus, counted: Quaternions | None = None) -> Snapshot:
    """Learn everything again for other calls or labels, under the same settings."""
    return build_snapshot(calls, old.model.settings, counted, old.trials)


def extend_snapshot(old: Snapshot, new: Corpus) -> Snapshot:
    """Add calls. Exact answers are then those of a fresh build; only the sketch is not relearnt.

    It is too, if the vocabulary is a selection or has chunks, as the new calls may change those.
    """
    settings, calls = old.model.settings, Corpus.join(old.calls, new)
    added = old.model.count(new.transcripts)
    counted = Quaternions.join([old.quaternions, added])
    if settings.selects_terms or settings.chunks:
        return rebuild_snapshot(old, calls, counted)
    classifier = Classifier.fit(calls, settings, counted)
    # The new calls' own small searcher weighs them alike, without laying out all the others.
    weigher = Searcher(added, classifier.model.vocabulary, settings, new.by_id)
    sketches = old.sketches.with_calls(weigher, weigher.space.calls)
    if is_calibrated_for(old.upkeep, len(calls)):
        return _snapshot(
            classifier, sketches, old.calibration, old.confidence, old.upkeep, old.trials
        )
    calibration = calibrate_shortlists(classifier, sketches)
    upkeep = Upkeep(old.upkeep.fitted, len(calls))
    return _snapshot(
        classifier, sketches, calibration, fit_confidence(classifier), upkeep, old.trials
    )


def is_calibrated_for(upkeep: Upkeep, calls: int) -> bool:
    """Whether the calibration still holds, now that there are so many calls."""
    return calls <= _RECALIBRATE_AFTER * upkeep.calibrated


def calibrate_shortlists(classifier: Classifier, sketches: Sketches) -> Calibration:
    with step("Calibrating the shortlists"):
        calls, searcher = classifier.calls, classifier.searcher
        rows = calls.sample(_CALIBRATION_QUERIES, seed=3)
        queries = searcher.space.calls.take(rows)
        return calibrate(
            Shortlister(searcher, sketches), queries, NO_FILTER.hiding(calls.rows_sharing_key(rows))
        )


def _snapshot(
    classifier: Classifier,
    sketches: Sketches,
    calibration: Calibration,
    confidence: Confidence | None,
    upkeep: Upkeep,
    trials: Trials,
) -> Snapshot:
    parts = classifier.calls, classifier.quaternions, classifier.model
    snapshot = Snapshot(*parts, sketches, calibration, confidence, upkeep, list(trials))
    vars(snapshot).update(vars(classifier))  # keeps the searcher, if one was laid out
    return snapshot
