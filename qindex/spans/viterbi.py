"""Give each window of a call a theme: the Viterbi algorithm, with a cost for every switch.

The states of a call are the themes that it may have. They come as a table with a row for each call,
padded with -1. A path gives each window a state, as a column of that table.
"""

from typing import NamedTuple

import numpy as np

from qindex.runtime.arrays import F32, F64, I64
from qindex.runtime.kernels import inline, kernel

# Both are in the units of the emissions, and were chosen on the development splits.
SWITCH_COST = 2.0
# A new theme starts where it is first mentioned. The neutral windows before that, such as thanks
# and "anything else?", belong to the old theme, which gets this bonus for each window.
_INERTIA = 0.25


class Emissions(NamedTuple):
    """Each window's score for each theme. Call i has rows offsets[i]:offsets[i + 1] of `scores`."""

    offsets: I64
    scores: F32


def best_paths(emissions: Emissions, states: I64) -> I64:
    """Each window's state on its call's best path. Every call needs at least one state.

    Each switch is then moved to where the new theme is taken up.
    """
    paths = np.empty(len(emissions.scores), np.int64)
    _decode(emissions, states, _Trellis.sized_for(emissions, states), paths)
    return paths


def state_gains(emissions: Emissions, states: I64) -> F64:
    """How much worse each call's best path is without each state.

    The gain is infinite for a call's only state and for padding, which cannot be dropped.
    """
    gains = np.full(states.shape, np.inf)
    _leave_each_out(emissions, states.copy(), _Trellis.sized_for(emissions, states), gains)
    return gains


class _Trellis(NamedTuple):
    """Working arrays for one call. Every switch costs the same, so no table of pointers is needed.

    Attributes:
        totals, entered: for each state, the score of the best path that is in it now, and the
            window at which that path entered it.
        best_state, best_state_start: for each window, the state of the best path that ends there,
            and the window at which that path entered it.
    """

    totals: F64
    entered: I64
    best_state: I64
    best_state_start: I64

    @classmethod
    def sized_for(cls, emissions: Emissions, states: I64) -> "_Trellis":
        width, longest = states.shape[1], int(np.diff(emissions.offsets).max(initial=0))
        sizes = width, longest, longest
        return cls(np.empty(width), *(np.empty(size, np.int64) for size in sizes))


@inline
def _forward(scores: F32, states: I64, trellis: _Trellis) -> float:
    """Fill the trellis for one call, and return its best path's score."""
    totals, entered = trellis.totals, trellis.entered
    for state in range(len(states)):
        totals[state], entered[state] = 0.0, 0
    best = 0.0
    for window in range(len(scores)):
        switched, best, leader = best - SWITCH_COST, -np.inf, 0
        for state, theme in enumerate(states):
            if theme < 0:
                continue
            if totals[state] < switched:
                totals[state], entered[state] = switched, window
            totals[state] += scores[window, theme]
            if totals[state] > best:
                best, leader = totals[state], state
        trellis.best_state[window], trellis.best_state_start[window] = leader, entered[leader]
    return best


@kernel
def _decode(emissions: Emissions, states: I64, trellis: _Trellis, paths: I64) -> None:
    for call in range(len(states)):
        first, stop = emissions.offsets[call], emissions.offsets[call + 1]
        _forward(emissions.scores[first:stop], states[call], trellis)
        left = stop - first
        while left:
            state, start = trellis.best_state[left - 1], trellis.best_state_start[left - 1]
            for window in range(start, left):
                paths[first + window] = state
            left = start
        _move_switches(emissions.scores[first:stop], states[call], paths[first:stop])


@kernel
def _leave_each_out(emissions: Emissions, states: I64, trellis: _Trellis, gains: F64) -> None:
    for call in range(len(states)):
        scores = emissions.scores[emissions.offsets[call] : emissions.offsets[call + 1]]
        best = _forward(scores, states[call], trellis)
        for state, theme in enumerate(states[call]):
            if theme >= 0:
                states[call, state] = -1
                gains[call, state] = best - _forward(scores, states[call], trellis)
                states[call, state] = theme


@inline
def _move_switches(scores: F32, states: I64, path: I64) -> None:
    """Choose each switch again, with the bonus for the old theme. Every run keeps a window."""
    start, switch = 0, _end_of_run(path, 0)
    while switch < len(path):
        old, new, end = path[start], path[switch], _end_of_run(path, switch)
        lead, best = 0.0, -np.inf
        for window in range(start, end - 1):
            lead += scores[window, states[old]] - scores[window, states[new]] + _INERTIA
            if lead > best:
                best, switch = lead, window + 1
        for window in range(start, end):
            path[window] = old if window < switch else new
        start, switch = switch, end


@inline
def _end_of_run(path: I64, start: int) -> int:
    end = start
    while end < len(path) and path[end] == path[start]:
        end += 1
    return end
