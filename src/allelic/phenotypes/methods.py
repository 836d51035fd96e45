"""The three classical methods, each from a given start, for comparison and for teaching."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np

from allelic.fitting import newton
from allelic.fitting.batch import Floats, Move, Solution, converge
from allelic.fitting.iterate import iterate
from allelic.phenotypes.likelihood import Likelihood, em_step

Step = Callable[[Likelihood, Floats], Move]

_STEPS: dict[str, tuple[Step, int]] = {
    "em": (em_step, 20_000),
    "newton": (newton.newton_step, newton.MAX_ROUNDS),
}


class Outcome(NamedTuple):
    solution: Solution
    value: Floats
    seconds: float  # for each population, on average


def solve(
    method: str, likelihood: Likelihood, start: Floats, tolerance: float | None = None
) -> Outcome:
    """Run a method on every population, each from its column of ``start``."""
    if method in _STEPS:
        step, rounds = _rule(method, tolerance)
        began = perf_counter()
        solution = converge(step, likelihood, start, rounds=rounds)
    else:
        from allelic.fitting.nelder_mead import nelder_mead  # SciPy is slow to load

        began = perf_counter()
        ends = []
        for column, point in enumerate(start.T):
            trace, evaluations = nelder_mead(likelihood.take(np.array([column])), point, tolerance)
            ends.append((trace.last, trace.converged, evaluations, trace.iterations))
        solution = Solution(*(np.array(values).T for values in zip(*ends, strict=True)))
    seconds = (perf_counter() - began) / start.shape[1]
    return Outcome(solution, likelihood.value(solution.x), seconds)


def path(method: str, likelihood: Likelihood, start: Floats, tolerance: float | None) -> Floats:
    """Where a method stands on one population at the start of each round: (alleles, rounds)."""
    if method not in _STEPS:
        from allelic.fitting.nelder_mead import nelder_mead

        return np.array(nelder_mead(likelihood, start[:, 0], tolerance)[0].states).T
    step, rounds = _rule(method, tolerance)
    trace = iterate(
        lambda move: step(likelihood, move.x),
        Move(start, np.array([False]), np.array([0])),
        until=lambda _, move: bool(move.converged[0]),
        max_iterations=rounds,
    )
    return np.hstack([move.x for move in trace.states])


def _rule(method: str, tolerance: float | None) -> tuple[Step, int]:
    """A method's step and its most rounds. A tolerance stops it sooner than its own test does."""
    step, rounds = _STEPS[method]
    if tolerance is None:
        return step, rounds

    def textbook(likelihood: Likelihood, x: Floats) -> Move:
        move = step(likelihood, x)
        before, after = likelihood.value(x), likelihood.value(move.x)
        settled = abs(after - before) <= tolerance * (abs(before) + abs(after))
        return move._replace(converged=move.converged | settled)

    return textbook, rounds
