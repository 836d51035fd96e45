"""The mixture's classes, default settings and priors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from allelic.errors import UsageError

Triple = tuple[float, float, float]

GENOTYPES = ("AA", "AB", "BB")
START_PI = (0.80, 0.15, 0.05)
START_MU = (0.99, 0.5, 0.01)
EPSILON = 0.01
THRESHOLD = 0.9
MAX_ITERATIONS = 1000


def triple(name: str, values: Iterable[float], lowest: float, highest: float) -> Triple:
    """One value for each class, checked against its range."""
    try:
        aa, ab, bb = map(float, values)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{name} takes three numbers, for AA, AB and BB") from None
    if not all(lowest <= value <= highest for value in (aa, ab, bb)):
        raise UsageError(f"each value of {name} must lie from {lowest:g} to {highest:g}")
    return aa, ab, bb


def weights(name: str, values: Iterable[float]) -> Triple:
    """Three weights that sum to 1, give or take the rounding of typed numbers."""
    aa, ab, bb = triple(name, values, 0, 1)
    if not math.isclose(total := aa + ab + bb, 1, abs_tol=0.011):
        raise UsageError(f"{name} must sum to 1, not {total:g}")
    return aa / total, ab / total, bb / total


@dataclass(frozen=True)
class Priors:
    """Beta(α, β) on each class's μ, and Dirichlet(δ) on π."""

    alpha: Triple = (10, 5, 1)
    beta: Triple = (1, 5, 10)
    delta: Triple = (8, 2, 2)

    def __post_init__(self) -> None:
        # Below 1 the density is infinite at an edge, and the posterior has no maximum.
        for name in ("alpha", "beta", "delta"):
            object.__setattr__(self, name, triple(name, getattr(self, name), 1, 1e12))


PRIORS = Priors()
