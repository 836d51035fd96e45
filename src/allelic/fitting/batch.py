"""Many small maximisations at once, a column each, so that NumPy's loops run along the long axis.

The variables are non-negative and fall into groups, each of which keeps its sum.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_CACHED_NUMBERS = 1 << 16


class Derivatives(NamedTuple):
    value: Floats  # (problems,)
    gradient: Floats  # (variables, problems)
    information: Floats  # (variables, variables, problems): minus the Hessian


class Objective(Protocol):
    """A function to maximise for each column of ``x``, which is (variables, problems)."""

    @property
    def together(self) -> Floats:
        """(variables, variables): 1 where two variables are in the same group, else 0."""

    def value(self, x: Floats) -> Floats: ...

    def derivatives(self, x: Floats) -> Derivatives: ...

    def take(self, columns: Ints) -> Self:
        """The objective of some of the problems."""


class Move(NamedTuple):
    """Where one round took each problem."""

    x: Floats
    converged: Bools
    evaluations: Ints


class Solution(NamedTuple):
    x: Floats
    converged: Bools
    evaluations: Ints
    iterations: Ints


Problem = TypeVar("Problem", bound=Objective)


def chunks(x: Floats) -> Iterator[Ints]:
    """The columns of ``x``, in runs whose matrices fit in the processor's cache."""
    variables, problems = x.shape
    size = max(_CACHED_NUMBERS // variables**2, 32)
    return (np.arange(first, min(first + size, problems)) for first in range(0, problems, size))


def converge(
    step: Callable[[Problem, Floats], Move], objective: Problem, start: Floats, *, rounds: int
) -> Solution:
    """Repeat ``step`` on each problem until it converges, for at most ``rounds`` rounds."""
    zeros = np.zeros(start.shape[1], np.intp)
    solution = Solution(start.copy(), zeros.astype(bool), zeros, zeros.copy())
    for columns in chunks(start):
        x, part = start.take(columns, axis=1), objective.take(columns)
        evaluations = np.zeros_like(columns)
        for number in range(1, rounds + 1):
            x, converged, spent = step(part, x)
            evaluations += spent
            if number < rounds and not converged.any():
                continue
            solution.x[:, columns] = x
            solution.converged[columns] = converged
            solution.evaluations[columns] = evaluations
            solution.iterations[columns] = number
            if converged.all():
                break
            left = np.flatnonzero(~converged)
            x, part = x.take(left, axis=1), part.take(left)
            columns, evaluations = columns[left], evaluations[left]
    return solution


def outer(left: Floats, right: Floats) -> Floats:
    """Each problem's outer product, as (variables, variables, problems)."""
    return left[:, None] * right[None]


def centre(together: Floats) -> Floats:
    """Equal shares within each group, as a column."""
    sizes: Floats = together.sum(axis=1, keepdims=True)
    return 1 / sizes


def directions(together: Floats) -> Floats:
    """(variables, parameters): each but the last of a group can rise, at the last one's expense."""
    free = np.triu(together, 1).sum(axis=1) > 0
    basis: Floats = (np.eye(len(free)) - together * ~free[:, None])[:, free]
    return basis


def any_row(flags: Bools) -> Bools:
    """For each column, whether any of its flags is set."""
    return np.asarray(flags.any(axis=0))
