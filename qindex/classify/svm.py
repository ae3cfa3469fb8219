"""Train a linear SVM for each theme against the rest, all of them in the same passes.

This is the problem of scikit-learn's `LinearSVC` (squared hinge loss), by the same dual coordinate
descent. That trains one theme after another; here a feature's coefficients lie side by side, so
one SIMD pass over a call serves every theme.
"""

from typing import Any, NamedTuple

import numpy as np

from qindex.runtime.arrays import F32, I64, U32
from qindex.runtime.kernels import add_multiple, inline, kernel
from qindex.runtime.threads import in_parallel, thread_count

_PASSES = 10  # more changed no accuracy on the development splits


class _Calls(NamedTuple):
    """A sparse table with rows of unit length, and the rows in the order that they are visited."""

    offsets: I64
    features: U32
    values: F32
    visits: I64


class _Machines(NamedTuple):
    """A column for each theme. The last row of `coefficients` is the intercepts.

    For each call, `sides` is 1 for its own theme and else -1, and `slacks` is 1 / (2 × its cost).
    `steps` is room for one row.
    """

    sides: F32
    slacks: F32
    duals: F32
    coefficients: F32
    steps: F32


def train(table: Any, themes: I64, theme_count: int, cost: float) -> tuple[F32, F32]:
    """Coefficients and intercepts. A theme's own calls cost more the fewer they are."""
    rng, (size, width) = np.random.default_rng(0), table.shape
    visits = np.concatenate([rng.permutation(size) for _ in range(_PASSES)])
    offsets, features = table.indptr.astype(np.int64), table.indices.astype(np.uint32)
    calls = _Calls(offsets, features, table.data, visits)
    sizes = np.bincount(themes)
    balance = size / np.count_nonzero(sizes) / sizes[themes, None]

    def train_some(columns: I64) -> F32:
        is_own = themes[:, None] == columns
        machines = _Machines(
            sides=np.where(is_own, 1, -1).astype(np.float32),
            slacks=(0.5 / cost / np.where(is_own, balance, 1)).astype(np.float32),
            duals=np.zeros(is_own.shape, np.float32),
            coefficients=np.zeros((width + 1, len(columns)), np.float32),
            steps=np.empty(len(columns), np.float32),
        )
        _descend(calls, machines)
        return machines.coefficients

    parts = np.array_split(np.arange(theme_count), min(thread_count(), theme_count))
    coefficients = np.hstack(list(in_parallel(train_some, parts)))
    return coefficients[:-1], coefficients[-1]


@kernel
def _descend(calls: _Calls, machines: _Machines) -> None:
    coefficients, steps = machines.coefficients, machines.steps
    for call in calls.visits:
        entries = range(calls.offsets[call], calls.offsets[call + 1])
        for theme, intercept in enumerate(coefficients[-1]):
            steps[theme] = intercept
        for at in entries:
            add_multiple(steps, calls.values[at], coefficients[calls.features[at]])
        _step(machines, call)
        for at in entries:
            add_multiple(coefficients[calls.features[at]], calls.values[at], steps)
        add_multiple(coefficients[-1], np.float32(1), steps)


@inline
def _step(machines: _Machines, call: int) -> None:
    """Move the call's duals to their best values, and replace its scores in `steps` by the move."""
    for theme, score in enumerate(machines.steps):
        side, slack = machines.sides[call, theme], machines.slacks[call, theme]
        dual = machines.duals[call, theme]
        # The 2 is the squared length of a row with its intercept's 1.
        best = max(dual - (side * score - 1 + slack * dual) / (2 + slack), 0)
        machines.duals[call, theme], machines.steps[theme] = best, (best - dual) * side
