"""Score an index on held-out calls, with exact search beside approximate."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from qindex.calls import Call
from qindex.classify.classifier import Queries
from qindex.corpus import Corpus, checked_call
from qindex.errors import FEW_GROUPS, InputError
from qindex.evaluation import metrics
from qindex.evaluation.metrics import Confusion, Interval, Rejection, ThemeFigures
from qindex.evaluation.sweep import Point, sweep
from qindex.evaluation.theme_sets import ThemeSetFigures, nearest_label, theme_set_figures
from qindex.evaluation.timing import timed
from qindex.index import Index
from qindex.indexing.relabelling import respelled
from qindex.inputs import NewCalls, as_new_calls
from qindex.results import Found
from qindex.runtime.arrays import I64
from qindex.runtime.progress import step
from qindex.splits import FOLDS, distinct_rows, folds, leaking

_SEED = 0
_MAX_HELD_OUT = 5_000
_LATENCY_SAMPLE = 200
_THRESHOLDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Figures:
    """How the index did with one kind of search.

    Attributes:
        search: the search that was used. Approximate search may fall back to exact.
        recall: recall@k against exact search, where k is the evaluation's `depth`.
        p50_ms: the median latency of a single query, from text to theme.
        p95_ms: the 95th percentile of that latency.
        calls_per_second: throughput from text to theme, in one batch.
        searches_per_second: throughput of the search alone, in one batch.
        calibration_error: the expected calibration error, if the index has confidences.
        accepted: the share sent to review and the accuracy of the rest, at the index's threshold.
        rejection: the same at a range of thresholds.
        theme_sets: figures for each call's whole set of themes, if any scored call has several
            labels. The other figures then take any of a call's labels as a right answer.
    """

    search: Literal["exact", "approx"]
    accuracy: float
    accuracy_interval: Interval
    macro_f1: float
    recall: float
    p50_ms: float
    p95_ms: float
    calls_per_second: float
    searches_per_second: float
    calibration_error: float | None
    accepted: Rejection | None
    rejection: list[Rejection]
    themes: dict[str, ThemeFigures]
    confusions: list[Confusion]
    theme_sets: ThemeSetFigures | None


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns.

    Attributes:
        calls: how many calls were scored.
        indexed_calls: how many calls the index held while they were scored.
        held_out: stored calls that were set aside because they share a text or a group with a
            scored call. The model was fitted again without them.
        repeated: test calls that repeat the text of another. Each text is scored once.
        left_in_index: test calls that were not scored, because setting them all aside would have
            left almost no index.
        unlabelled: test calls that have no label to score against.
        unknown_themes: labels of scored calls that no indexed call has. They count as wrong.
        themes_changed: the share of calls whose theme differs between the two searches.
        sweep: recall against speed, if it was asked for.
    """

    system: str
    calls: int
    indexed_calls: int
    held_out: int
    repeated: int
    left_in_index: int
    unlabelled: int
    unknown_themes: list[str]
    depth: int
    exact: Figures
    approx: Figures
    themes_changed: float
    sweep: list[Point]


def evaluate(
    index: Index, test: NewCalls | None = None, *, depth: int = 10, with_sweep: bool = False
) -> Evaluation:
    """Measure an index's accuracy, confidence and speed. The index is not changed.

    Stored calls that share a text or a group with a scored call are set aside first, so no answer
    is given away. Each distinct text is scored once.

    Args:
        index: the index to score.
        test: labelled calls. Without them, a seeded fifth of the stored calls is held out.
        depth: the k of recall@k.
        with_sweep: also measure recall against speed for each shortlist.

    Returns:
        The figures for exact and for approximate search.

    Raises:
        InputError: the index or the test calls have too few labels.
    """
    given = [] if test is None else list(map(checked_call, as_new_calls(test)))
    calls = [call for call in given if call.label is not None]
    if test is not None and not calls:
        raise InputError(
            "no test call has a label; give labelled calls, or a table with `labels=...`"
        )
    tested, calls, repeated, left_in_index = _hold_out(index, calls)
    spelled = zip(calls, respelled([call.labels for call in calls], index.themes), strict=True)
    calls = [replace(call, label=labels[0], other_labels=labels[1:]) for call, labels in spelled]
    queries = tested.encode(calls)
    truth = tested.search(queries, depth, "exact")
    exact, exact_labels = _figures(tested, calls, queries, "exact", depth, truth)
    approx, approx_labels = _figures(tested, calls, queries, "approx", depth, truth)
    return Evaluation(
        system=index.settings.system,
        calls=len(calls),
        indexed_calls=len(tested),
        held_out=len(index) - len(tested),
        repeated=repeated,
        left_in_index=left_in_index,
        unlabelled=sum(call.label is None for call in given),
        unknown_themes=sorted(
            {label for call in calls for label in call.labels} - set(tested.themes)
        ),
        depth=depth,
        exact=exact,
        approx=approx,
        themes_changed=fmean(map(operator.ne, exact_labels, approx_labels)),
        sweep=sweep(tested, queries, depth) if with_sweep else [],
    )


class _Holdout(NamedTuple):
    """An index, and labelled calls that took no part in it."""

    tested: Index
    calls: list[Call]
    repeated: int = 0
    left_in_index: int = 0


def _hold_out(index: Index, test: list[Call]) -> _Holdout:
    if not index.themes:
        raise InputError("the index has no labels to evaluate; build it from labelled calls")
    tested: Index | None
    if not test:
        sample = index.sample(FOLDS * _MAX_HELD_OUT, _SEED)
        tested, rows = _hold_out_fold(index, sample)
        return _Holdout(tested, list(index.calls(sample.ids[row] for row in rows)))

    # Ids play no part in scoring, so a test file may repeat them.
    corpus = Corpus.to_store(
        (replace(call, id=str(n), metadata={}) for n, call in enumerate(test)),
        mask=index.settings.mask,
    )
    rows = distinct = distinct_rows(corpus.transcripts.digests)
    tested = _without_leaks(index, corpus)
    if tested is None or len(tested) < len(index) / FOLDS:
        # Nearly all stored calls are test calls too, so only a part of them can be held out.
        tested, rows = _hold_out_fold(index, corpus)
    calls = [test[row] for row in rows]
    return _Holdout(tested, calls, len(test) - len(distinct), len(distinct) - len(rows))


def _hold_out_fold(index: Index, corpus: Corpus) -> tuple[Index, I64]:
    """The index without one fold of `corpus`, and the rows of that fold."""
    for fold in folds(corpus, _SEED, len(corpus), _MAX_HELD_OUT):
        if (tested := _without_leaks(index, corpus.take(fold.held_out))) is not None:
            return tested, fold.held_out
    raise InputError(f"too few labelled calls to hold any out; give other test calls. {FEW_GROUPS}")


def _without_leaks(index: Index, test: Corpus) -> Index | None:
    """The index without the calls that give `test` away, or None if no label would be left."""
    digests, groups = test.transcripts.digests, test.group_hashes

    return index.excluding(lambda stored: leaking(stored, digests, groups))


def _figures(
    index: Index,
    calls: list[Call],
    queries: Queries,
    search: Literal["exact", "approx"],
    depth: int,
    truth: Found,
) -> tuple[Figures, list[str | None]]:
    with step(f"Evaluating {search} search"):
        index.query(calls[:1], search=search)  # warm up, so that loading kernels is not timed
        results, seconds = timed(index.query, calls, search=search)
        found, searching = timed(index.search, queries, depth, search)
        singles = calls[:: -(-len(calls) // _LATENCY_SAMPLE)]
        latencies = [1000 * timed(index.query, [call], search=search)[1] for call in singles]
        theme_sets = None
        if any(call.other_labels for call in calls):
            theme_sets = theme_set_figures(calls, index.query(calls, search=search, spans=True))

    predicted = [result.label for result in results]
    labels = list(map(nearest_label, calls, predicted))
    correct = list(map(operator.eq, labels, predicted))
    themes = metrics.theme_figures(labels, predicted)
    confidences = [result.confidence or 0.0 for result in results]
    calibrated = any(result.confidence is not None for result in results)
    rejection = partial(metrics.rejection, confidences, correct)
    figures = Figures(
        search=found.search,
        accuracy=fmean(correct),
        accuracy_interval=metrics.wilson_interval(sum(correct), len(correct)),
        macro_f1=fmean(theme.f1 for theme in themes.values()),
        recall=metrics.recall(found, truth),
        p50_ms=float(np.percentile(latencies, 50)),
        p95_ms=float(np.percentile(latencies, 95)),
        calls_per_second=len(calls) / seconds,
        searches_per_second=len(calls) / searching,
        calibration_error=metrics.calibration_error(confidences, correct) if calibrated else None,
        accepted=rejection(index.ask().threshold) if calibrated else None,
        rejection=list(map(rejection, _THRESHOLDS)) if calibrated else [],
        themes=themes,
        confusions=metrics.confusions(labels, predicted),
        theme_sets=theme_sets,
    )
    return figures, predicted
