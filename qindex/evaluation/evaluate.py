"""Exact search beside approximate, on calls whose labels the index has not learnt from."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal

import numpy as np

from qindex.calls import Call
from qindex.classify.held_out import FOLDS, Giveaways, folds
from qindex.corpus import Corpus, checked_call
from qindex.engine.inquiry import tokenize
from qindex.errors import FEW_GROUPS, InputError
from qindex.evaluation import metrics
from qindex.evaluation.metrics import Confusion, Rejection, ThemeFigures
from qindex.evaluation.sweep import Point, sweep
from qindex.evaluation.timing import timed
from qindex.index import Index
from qindex.results import Found
from qindex.runtime.arrays import U64, Bools
from qindex.runtime.progress import step

_SEED = 0
_MOST_HELD_OUT = 5_000
_TIMED_SINGLY = 200
_THRESHOLDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Figures:
    """How one search did. `search` is the one that was in fact taken.

    `recall` is at the evaluation's depth. Latencies are for one call, text in and theme out, and
    `calls_per_second` for a batch; `searches_per_second` is the search alone, in a batch.
    `accepted` is the row of the rejection table at the index's own threshold.
    """

    search: Literal["exact", "approx"]
    accuracy: float
    accuracy_interval: tuple[float, float]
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


@dataclass(frozen=True)
class Evaluation:
    """`calls` were scored against `indexed_calls`.

    `held_out` calls were taken out of the index first, and it was built again without them.
    `unlabelled` test calls could not be scored, and no stored call has the `unknown_themes`.
    """

    system: str
    calls: int
    indexed_calls: int
    held_out: int
    unlabelled: int
    unknown_themes: list[str]
    depth: int
    exact: Figures
    approx: Figures
    themes_changed: float
    sweep: list[Point]


def evaluate(
    index: Index, test: Iterable[Call] | None = None, *, depth: int = 10, with_sweep: bool = False
) -> Evaluation:
    """Score the index on test calls, or else on a seeded fifth of its own.

    A test call that the index also holds, or whose group it holds, is left out of the index.
    """
    if with_sweep:
        _ = index.snapshot  # a sharded index has none, and says so before any work
    given = [] if test is None else list(map(checked_call, test))
    calls = [call for call in given if call.label is not None]
    if test is not None and not calls:
        raise InputError("no test call has a label; give labelled calls, or a table with --labels")
    tested, calls = _apart(index, calls)
    queries = tested.encode(calls)
    truth = tested.search(queries, depth, "exact")
    exact, exact_labels = _figures(tested, calls, "exact", depth, truth)
    approx, approx_labels = _figures(tested, calls, "approx", depth, truth)
    return Evaluation(
        system=index.settings.system,
        calls=len(calls),
        indexed_calls=len(tested),
        held_out=len(index) - len(tested),
        unlabelled=sum(call.label is None for call in given),
        unknown_themes=sorted({call.label or "" for call in calls} - set(tested.themes)),
        depth=depth,
        exact=exact,
        approx=approx,
        themes_changed=fmean(map(operator.ne, exact_labels, approx_labels)),
        sweep=sweep(tested, queries, depth) if with_sweep else [],
    )


def _apart(index: Index, calls: list[Call]) -> tuple[Index, list[Call]]:
    """An index, and labelled calls that took no part in it."""
    ids, groups = [call.id for call in calls], [call.group for call in calls]
    if calls and (tested := index.excluding(Giveaways.of(ids, groups, tokenize(calls)).among)):
        return tested, calls
    if not index.themes:
        raise InputError("the index has no labels to evaluate; build it from labelled calls")
    sample = index.sample(FOLDS * _MOST_HELD_OUT, _SEED)
    for _, held in folds(sample, _SEED, len(sample), _MOST_HELD_OUT):
        if tested := index.excluding(partial(_in_families, sample.families[held])):
            return tested, list(sample.calls(held))
    raise InputError(f"too few labelled calls to hold any out; give test calls. {FEW_GROUPS}")


def _in_families(families: U64, stored: Corpus) -> Bools:
    return np.isin(stored.families, families)


def _figures(
    index: Index, calls: list[Call], search: Literal["exact", "approx"], depth: int, truth: Found
) -> tuple[Figures, list[str | None]]:
    with step(f"Evaluating {search} search"):
        index.query(calls[:1], search=search)  # loads the kernels, which is no query's cost
        results, seconds = timed(index.query, calls, search=search)
        found, searching = timed(index.search, index.encode(calls), depth, search)
        singles = calls[:: -(-len(calls) // _TIMED_SINGLY)]
        latencies = [1000 * timed(index.query, [call], search=search)[1] for call in singles]

    labels, predicted = [call.label or "" for call in calls], [result.label for result in results]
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
    )
    return figures, predicted
