"""Decide which themes a call really discusses, and in which of its windows.

Naive Bayes is cheap enough to score every window, and good at finding where the vocabulary changes,
but it confuses themes that are alike. So it only proposes the parts of a call. The index's own
classifier then names each part, and a part stays if both find it unlike the others.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from qindex.classify.model import Model
from qindex.runtime.arrays import F64, I64, offsets_of, rows_of
from qindex.spans.viterbi import (
    SWITCH_COST,
    Emissions,
    best_paths,
    state_gains,
)
from qindex.spans.windows import Windows, cut_windows, excerpts
from qindex.text.transcripts import Transcripts

# Takes parts of calls, and the call that each is from. Gives scores of shape (parts, themes), on
# the scale of the totals of a vote.
Classify = Callable[[Transcripts, I64], F64]

# The thresholds were chosen on the development splits. A gain is in naive Bayes units.
_MIN_PROPOSED_GAIN = 1.5
_MIN_STRENGTH = 5.5
# Gains grow with a call's length. Past this one, only the classifier can add to a part's strength.
_MAX_GAIN = 15.0
_MAX_PARTS = 12
_LEADERS = 4
_MIN_SECOND_RATIO, _MIN_SECOND_STRENGTH = 0.15, 3.0
_MAX_EMISSIONS = 1 << 23


class TopThemes(NamedTuple):
    """The leading themes of each call's vote. The winner is first, and is -1 if there is none.

    `ratios` are their scores over the winner's, both counted from the call's background score.
    """

    themes: I64
    ratios: F64

    @classmethod
    def of_vote(cls, totals: F64, winners: I64) -> "TopThemes":
        """`totals` has shape (calls, themes)."""
        if not totals.shape[1]:
            return cls(winners[:, None], np.zeros((len(winners), 1)))
        rows = np.arange(len(totals))[:, None]
        keys = -totals
        keys[rows, winners[:, None]] = -np.inf
        themes = np.argsort(keys, axis=1)[:, :_LEADERS]
        leading = np.maximum(totals[rows, themes] - _background(totals), 0)
        themes[:, 0] = winners
        return cls(themes, leading / np.maximum(leading[:, :1], 1e-9))


def _background(scores: F64) -> F64:
    """For each row, the score of a theme that is not discussed. A linear model's is below 0."""
    if scores.shape[1] <= _LEADERS:  # every theme may be discussed
        return np.asarray(2 * scores.min(axis=1, keepdims=True, initial=0))
    return np.minimum(np.partition(scores, -_LEADERS - 1)[:, [-_LEADERS - 1]], 0)


class Segmentation(NamedTuple):
    """The windows of some calls, each with a theme and how strongly its words speak for it."""

    calls: I64
    windows: Windows
    themes: I64
    salience: F64


def segment(
    model: Model, transcripts: Transcripts, top_themes: TopThemes, classify: Classify
) -> Iterator[Segmentation]:
    """Give a theme to every window of the calls that have a winner, a batch of calls at a time.

    A call with one theme keeps its winner.
    """
    winners = top_themes.themes[:, 0]
    for calls, windows, emissions in _scored(model, transcripts, np.flatnonzero(winners >= 0)):
        states = _propose(emissions, winners[calls])
        scores = _classify_parts(transcripts, windows, emissions, states, classify)
        labels = scores.argmax(axis=2)
        is_leader = labels[:, :, None] == top_themes.themes[calls, None]
        ratios = (is_leader * top_themes.ratios[calls, None]).sum(axis=2)
        _confirm(emissions, states, scores, labels, ratios)
        single = _count(states) == 1
        labels[single] = winners[calls[single], None]
        themes = labels[rows_of(windows.offsets), best_paths(emissions, states)]
        own = emissions.scores[np.arange(len(themes)), themes]
        yield Segmentation(calls, windows, themes, own - emissions.scores.mean(axis=1))


def second_themes(model: Model, transcripts: Transcripts, top_themes: TopThemes) -> I64:
    """Each call's second theme, or -1. This is the cheap test that every query runs.

    A runner-up in the vote is second if some run of windows speaks for it and against the winner,
    and another run does the opposite. Only calls with a strong runner-up are decoded.
    """
    seconds = np.full(len(top_themes.themes), -1)
    is_strong = (top_themes.ratios[:, 1:] >= _MIN_SECOND_RATIO) & (top_themes.themes[:, :1] >= 0)
    for calls, _, emissions in _scored(model, transcripts, np.flatnonzero(is_strong.any(axis=1))):
        themes, ratios = top_themes.themes[calls], top_themes.ratios[calls]
        strengths = np.zeros(themes.shape)
        for place in 1 + np.flatnonzero(is_strong[calls].any(axis=0)):
            gains = state_gains(emissions, themes.take([0, int(place)], axis=1)).min(axis=1)
            strength = np.minimum(gains, _MAX_GAIN) * np.sqrt(ratios[:, place])
            strengths[:, place] = strength * is_strong[calls, place - 1]
        strongest = themes[np.arange(len(calls)), strengths.argmax(axis=1)]
        seconds[calls] = np.where(strengths.max(axis=1) >= _MIN_SECOND_STRENGTH, strongest, -1)
    return seconds


def _scored(
    model: Model, transcripts: Transcripts, calls: I64
) -> Iterator[tuple[I64, Windows, Emissions]]:
    """Some calls' windows and emissions, in batches that bound the memory for many themes."""
    if not len(calls):
        return
    terms, theme_count = model.terms(transcripts), len(model.themes)
    numbers = model.vocabulary.look_up(terms.texts)[0][terms.layers[0]]
    every = cut_windows(transcripts)
    batch_numbers = np.cumsum(np.diff(every.offsets)[calls]) * theme_count // _MAX_EMISSIONS
    for batch in np.split(calls, np.flatnonzero(np.diff(batch_numbers)) + 1):
        windows = every.take(batch)
        scores = model.naive_bayes.score(numbers, windows.starts, windows.lengths, theme_count)
        yield batch, windows, Emissions(windows.offsets, scores)


def _propose(emissions: Emissions, winners: I64) -> I64:
    """The states of each call: the themes on its best path that gain enough to be worth a test."""
    calls, theme_count = len(winners), emissions.scores.shape[1]
    paths = best_paths(emissions, np.tile(np.arange(theme_count), (calls, 1)))
    sizes = np.zeros((calls, theme_count), np.int64)
    np.add.at(sizes, (rows_of(emissions.offsets), paths), 1)
    sizes[np.arange(calls), winners] += 1
    width = min(int(np.count_nonzero(sizes, axis=1).max()), _MAX_PARTS)
    states = np.argsort(-sizes, axis=1, kind="stable")[:, :width]
    states = np.where(np.take_along_axis(sizes, states, axis=1) > 0, states, -1)
    while _drop_weakest(states, state_gains(emissions, states), _MIN_PROPOSED_GAIN):
        pass
    return states


def _classify_parts(
    transcripts: Transcripts,
    windows: Windows,
    emissions: Emissions,
    states: I64,
    classify: Classify,
) -> F64:
    """Scores of shape (calls, states, themes), for the calls that have several states.

    A state's part is all the windows that it has on the best path, read as one call.
    """
    calls, theme_count = rows_of(windows.offsets), emissions.scores.shape[1]
    scores = np.zeros((states.size, theme_count))
    chosen = np.flatnonzero((_count(states) > 1)[calls])
    if len(chosen):
        parts = (calls * states.shape[1] + best_paths(emissions, states))[chosen]
        distinct, sizes = np.unique_counts(parts)
        grouped = windows.regroup(chosen[np.argsort(parts, kind="stable")], offsets_of(sizes))
        found = classify(excerpts(transcripts, grouped), distinct // states.shape[1])
        scores[distinct] = found - _background(found)
    return scores.reshape(*states.shape, theme_count)


def _confirm(emissions: Emissions, states: I64, scores: F64, labels: I64, ratios: F64) -> None:
    """Drop states until each one left is strong.

    A state's strength is its gain times the classifier's support. That is how far its part's label
    leads the other parts' labels in that part, plus the label's ratio in the whole call's vote.
    Both are relative to the best score, so the scale of a system's scores does not matter.
    """
    # Item [call, i, j] is the score, in part i, of part j's label.
    crossed = np.take_along_axis(scores, labels[:, None, :], axis=2)
    own = scores.max(axis=2)
    is_other = ~np.eye(states.shape[1], dtype=bool)
    while True:
        rivals = is_other & (states >= 0)[:, None, :]
        margins = (own - np.where(rivals, crossed, 0).max(axis=2)) / np.maximum(own, 0.1)
        support = np.where(margins > 0, margins + ratios, 0)
        gains = state_gains(emissions, states)
        # The last term breaks ties, as between two parts with one label, and keeps infinite gains.
        strengths = np.minimum(gains + SWITCH_COST, _MAX_GAIN) * support + 1e-9 * gains
        if not _drop_weakest(states, strengths, _MIN_STRENGTH):
            return


def _drop_weakest(states: I64, strengths: F64, threshold: float) -> bool:
    """Drop each call's weakest state if it is under the threshold. Returns whether any was."""
    calls = np.flatnonzero(strengths.min(axis=1) < threshold)
    states[calls, strengths[calls].argmin(axis=1)] = -1
    return len(calls) > 0


def _count(states: I64) -> I64:
    counts: I64 = np.count_nonzero(states >= 0, axis=1)
    return counts
