"""Repeat a step until it converges, and keep what each round reached."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

State = TypeVar("State")


@dataclass(frozen=True)
class Trace(Generic[State]):
    """The course of an iteration. ``states[0]`` is the start, and ``states[n]`` follows round n."""

    states: tuple[State, ...]
    converged: bool

    @property
    def last(self) -> State:
        return self.states[-1]

    @property
    def iterations(self) -> int:
        return len(self.states) - 1


def iterate(
    step: Callable[[State], State],
    start: State,
    *,
    until: Callable[[State, State], bool],
    max_iterations: int = 1000,
) -> Trace[State]:
    """Apply ``step`` until ``until(before, after)`` holds, or for ``max_iterations`` rounds."""
    states = [start]
    for _ in range(max_iterations):
        states.append(step(states[-1]))
        if until(states[-2], states[-1]):
            return Trace(tuple(states), converged=True)
    return Trace(tuple(states), converged=False)
