"""SciPy's Nelder-Mead for one problem whose variables lie on simplices, with −∞ outside them."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize

from allelic.fitting.batch import Bools, Floats, Objective, directions
from allelic.fitting.iterate import Trace, iterate

_TOLERANCE = 1e-9
_AGREEMENT = 1e-7
_ON_BOUNDARY = 1e-6
_REACH = 0.1
_MAX_RESTARTS = 20
_EVALUATIONS_PER_VARIABLE = 1000


def nelder_mead(
    objective: Objective, start: Floats, tolerance: float | None = None
) -> tuple[Trace[Floats], int]:
    """The best point after each iteration, and the number of evaluations.

    A simplex collapses against the boundary. So the search goes on within the face that it has
    met, and then starts afresh with every variable free, until two ends agree. With a
    ``tolerance`` it runs once, until the simplex's values differ by that share of their sum.
    """
    search = _Search(objective, start, tolerance)
    ends = iterate(
        search.descend,
        start,
        until=lambda before, after: bool(tolerance or abs(after - before).max() < _AGREEMENT),
        max_iterations=_MAX_RESTARTS,
    )
    return Trace((*search.path[:-1], ends.last), ends.converged), search.evaluations


class _Search:
    def __init__(self, objective: Objective, start: Floats, tolerance: float | None) -> None:
        self.objective, self.path, self.evaluations = objective, [start], 0
        self.tolerance = tolerance

    def loss(self, x: Floats) -> float:
        self.evaluations += 1
        return -float(self.objective.value(x[:, None])[0]) if x.min() >= 0 else np.inf

    def descend(self, x: Floats) -> Floats:
        together, moving = self.objective.together, np.ones(len(x), bool)
        while True:
            x = self._within(moving, x)
            if (x[moving] > _ON_BOUNDARY).all():
                return x
            moving &= x > _ON_BOUNDARY
            on_face = x * moving * (together @ x) / (together @ (x * moving))
            if self.loss(on_face) == np.inf:
                return x
            x = on_face

    def _within(self, moving: Bools, x: Floats) -> Floats:
        together = self.objective.together * np.outer(moving, moving)
        basis = directions(together)
        if not basis.size:
            return x
        free = basis.argmax(axis=0)
        origin = x - basis @ x[free]
        # A simplex that leans toward each corner but the nearest lies inside, wherever it starts.
        corners = x + _REACH * (np.diag(together @ x) - together * x)
        nearest = (together * x).argmax(axis=1) == np.arange(len(x))
        options: Any = {
            "initial_simplex": np.vstack([x, corners[moving & ~nearest]])[:, free],
            "xatol": np.inf if self.tolerance else _TOLERANCE,
            "fatol": self.tolerance or np.inf,
            "maxfev": _EVALUATIONS_PER_VARIABLE * len(x),
            "adaptive": len(free) > 3,
        }

        def loss(point: Floats) -> float:
            value = self.loss(origin + basis @ point)
            # A difference of half logarithms is the relative one, |a − b| / (|a| + |b|).
            return math.log(max(value, 1e-300)) / 2 if self.tolerance else value

        def record(xk: Floats) -> None:
            self.path.append(origin + basis @ xk)

        result = minimize(loss, x[free], method="Nelder-Mead", callback=record, options=options)
        end: Floats = origin + basis @ result.x
        return end
