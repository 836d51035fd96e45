"""Newton's method for a batch of problems whose variables lie on simplices.

The step is the textbook's wherever that stays inside and climbs. Otherwise it is cut off at the
boundary and halved until it climbs, and a variable that presses on zero is held there (Bertsekas's
projected Newton method), so a maximum on the boundary is reached exactly.
"""

from typing import NamedTuple

import numpy as np

from allelic.fitting.batch import Bools, Floats, Move, Objective, chunks, converge, outer

MAX_ROUNDS = 200
_MAX_HALVINGS = 50
_NEAR_ZERO = 1e-3  # a variable below this may be held at the boundary
# These are relative to the size of the objective.
_ROUNDING = 1e-14  # a step may lose this much and still count as climbing
_SETTLED = 1e-15  # a step that promises less than this is the last
_FLAT = 1e-10  # a direction with less curvature has none


class _Chart(NamedTuple):
    """The derivatives when the largest variable of each group makes up the group's sum."""

    value: Floats
    gradient: Floats
    information: Floats
    dependent: Bools
    scale: Floats


class Spread(NamedTuple):
    variances: Floats  # (variables, problems)
    singular: Bools  # whether the objective is flat in some direction


def maximise(objective: Objective, start: Floats) -> Floats:
    """The local maximum that each column of ``start`` leads to."""
    return converge(newton_step, objective, start, rounds=MAX_ROUNDS).x


def newton_step(objective: Objective, x: Floats) -> Move:
    chart = _chart(objective, x)
    curvature = np.abs(np.einsum("iib->ib", chart.information))
    held = (x <= _NEAR_ZERO) & (x * curvature <= -chart.gradient)
    floor = _FLAT * (curvature + chart.scale)
    while True:
        inverse, _ = _invert(chart.information, ~(held | chart.dependent), floor, skip_flat=False)
        step = np.einsum("ijb,jb->ib", inverse, chart.gradient)
        # The others' steps must not count on a variable moving that has no room to.
        blocked = (x <= _NEAR_ZERO) & (x < -_NEAR_ZERO * step)
        if not blocked.any():
            break
        held |= blocked
    step -= x * (held & (chart.gradient <= 0))
    promise = (step * chart.gradient).sum(axis=0)
    step /= np.maximum(np.abs(step).max(axis=0), 1)
    moved = _climb(objective, x, step, chart)
    return moved._replace(converged=moved.converged | (promise <= _SETTLED * chart.scale))


def spread(objective: Objective, x: Floats) -> Spread:
    """Variances from the information at a maximum. Variables that press on zero count as known."""
    result = Spread(np.empty_like(x), np.empty(x.shape[1], bool))
    for columns in chunks(x):
        point = x.take(columns, axis=1)
        chart = _chart(objective.take(columns), point)
        free = ~chart.dependent & ((point > 0) | (chart.gradient > -1e-8 * chart.scale))
        floor = 100 * _FLAT * (np.abs(np.einsum("iib->ib", chart.information)) + chart.scale)
        inverse, result.singular[columns] = _invert(chart.information, free, floor, skip_flat=True)
        of_sums = objective.together @ np.einsum("ijb,ij->ib", inverse, objective.together)
        result.variances[:, columns] = np.einsum("iib->ib", inverse) + chart.dependent * of_sums
    return result


def _chart(objective: Objective, x: Floats) -> _Chart:
    value, gradient, information = objective.derivatives(x)
    together = objective.together
    ranked = x + 1e-9 * np.arange(len(x))[:, None]  # of equals, the last
    dependent = np.zeros(x.shape, bool)
    for group in (row > 0 for index, row in enumerate(together) if not row[:index].any()):
        dependent[group] = ranked[group] == ranked[group].max(axis=0)
    scale = np.abs(value) + np.abs((x * gradient).sum(axis=0))
    gradient = gradient - together @ (gradient * dependent)
    for _ in ("rows", "columns"):
        information = (information - together @ (information * dependent)).swapaxes(0, 1)
    return _Chart(value, gradient, information, dependent, scale)


def _invert(matrix: Floats, free: Bools, floor: Floats, *, skip_flat: bool) -> tuple[Floats, Bools]:
    """Invert the ``free`` rows and columns by sweeping, and say where a pivot was below ``floor``.

    Such a pivot is skipped, which gives a generalised inverse, or else made positive, which gives
    a direction that climbs.
    """
    swept = matrix * outer(free.astype(float), free.astype(float))
    singular = np.zeros(free.shape[1], bool)
    for index in np.flatnonzero(free.any(axis=1)):
        row = swept[index].copy()
        flat = row[index] <= floor[index]
        singular |= flat & free[index]
        used = free[index] & ~flat if skip_flat else free[index]
        reciprocal = used / np.maximum(np.abs(row[index]), floor[index])
        scaled = row * reciprocal
        swept -= outer(row, scaled)
        swept[index] = swept[:, index] = scaled
        swept[index, index] = -reciprocal
    return -swept, singular


def _climb(objective: Objective, x: Floats, step: Floats, chart: _Chart) -> Move:
    """Halve each step until it climbs. A problem where none does has converged."""
    together, dependent = objective.together, chart.dependent
    lowest = chart.value - _ROUNDING * chart.scale
    moved = Move(x.copy(), np.zeros(len(lowest), bool), np.ones(len(lowest), np.intp))
    left = np.arange(len(lowest))
    for _ in range(_MAX_HALVINGS):
        change = np.maximum(step, -x)
        trial = x + change - dependent * (together @ change)
        failed = ~((trial >= 0).all(axis=0) & (objective.value(trial) >= lowest))
        moved.x[:, left] = np.where(failed, x, trial)
        moved.evaluations[left] += 1
        if not failed.any():
            return moved
        again = np.flatnonzero(failed)
        objective, left, lowest = objective.take(again), left[again], lowest[again]
        x, step, dependent = x[:, again], step[:, again] / 2, dependent[:, again]
    moved.converged[left] = True
    return moved
