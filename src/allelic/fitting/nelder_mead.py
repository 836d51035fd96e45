"""SciPy's Nelder-Mead for one problem whose variables lie on simplices."""

from collections.abc import Callable

import numpy as np

from allelic.fitting.batch import Floats, Objective
from allelic.fitting.iterate import Trace, iterate

_TOLERANCE = 1e-9
_AGREEMENT = 1e-7
_REACH = 0.1
_MAX_RESTARTS = 20
_EVALUATIONS_PER_VARIABLE = 1000


def search() -> Callable[[Objective, Floats], tuple[Trace[Floats], int]]:
    """Import SciPy, which is slow and no part of the method's time, and return the method."""
    from scipy.optimize import minimize

    def nelder_mead(objective: Objective, start: Floats) -> tuple[Trace[Floats], int]:
        """The best point after each iteration, and the number of evaluations."""
        together = objective.together
        free = np.triu(together, 1).any(axis=1)  # all but the last of each group
        directions = (np.eye(len(start)) - together * ~free[:, None])[:, free]
        origin = start - directions @ start[free]
        path, evaluations = [start], 0

        def loss(point: Floats) -> float:
            nonlocal evaluations
            evaluations += 1
            x = origin + directions @ point
            return -float(objective.value(x[:, None])[0]) if x.min() >= 0 else np.inf

        def descend(x: Floats) -> Floats:
            # A simplex that leans toward each corner lies inside, wherever it starts.
            corners = x + _REACH * ((together @ x) * np.eye(len(x)) - together * x)
            largest = (together * (x + 1e-12)).argmax(axis=1) == np.arange(len(x))
            result = minimize(
                loss,
                x[free],
                method="Nelder-Mead",
                callback=lambda point: path.append(origin + directions @ point),
                options={
                    "initial_simplex": np.vstack([x, corners[~largest]])[:, free],
                    "xatol": _TOLERANCE,
                    "fatol": np.inf,
                    "maxfev": _EVALUATIONS_PER_VARIABLE * len(x),
                    "adaptive": len(x) > 4,
                },
            )
            return origin + directions @ result.x

        # A simplex can collapse against the boundary, so it starts afresh until two ends agree.
        ends = iterate(
            descend,
            start,
            until=lambda before, after: bool(np.abs(after - before).max() < _AGREEMENT),
            max_iterations=_MAX_RESTARTS,
        )
        return Trace((*path[:-1], ends.last), ends.converged), evaluations

    return nelder_mead
