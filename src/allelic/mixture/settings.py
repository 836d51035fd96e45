"""The mixture's classes, priors and starting values, each checked as it is set."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from allelic.errors import UsageError

ByClass = tuple[float, ...]  # for AA, AB and BB
PerClass = Iterable[float] | Mapping[str, float]

GENOTYPES = ("AA", "AB", "BB")
FAMILIES = ("auto", "binomial", "beta-binomial")
THRESHOLD = 0.9
PLOT_DEPTH = 40
MOST_ITERATIONS = 10_000


def in_order(values: PerClass) -> ByClass:
    """A mapping's values for AA, AB and BB. What is not three numbers is left to ``by_class``."""
    if isinstance(values, Mapping):
        return tuple(values[name] for name in GENOTYPES if name in values)
    return tuple(values) if isinstance(values, Iterable) else ()


def by_class(name: str, values: Iterable[float], lowest: float, highest: float) -> ByClass:
    try:
        aa, ab, bb = map(float, values)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{name} takes three numbers, for AA, AB and BB") from None
    if not all(lowest <= value <= highest for value in (aa, ab, bb)):
        raise UsageError(f"each value of {name} must lie from {lowest:g} to {highest:g}")
    return aa, ab, bb


def weights(name: str, values: Iterable[float]) -> ByClass:
    """Three weights that sum to 1, give or take the rounding of typed numbers."""
    shares = by_class(name, values, 0, 1)
    if not math.isclose(total := math.fsum(shares), 1, abs_tol=0.011):
        raise UsageError(f"{name} must sum to 1, not {total:g}")
    return tuple(share / total for share in shares)


@dataclass(frozen=True)
class Priors:
    """Beta(α, β) on each class's μ, and Dirichlet(δ) on π."""

    alpha: ByClass = (10, 5, 1)
    beta: ByClass = (1, 5, 10)
    delta: ByClass = (8, 2, 2)

    def __post_init__(self) -> None:
        # Below 1 the density is infinite at an edge, and the posterior has no maximum.
        for name in ("alpha", "beta", "delta"):
            by_class(f"`{name}`", getattr(self, name), 1, 1e12)


PRIORS = Priors()


@dataclass(frozen=True)
class FitOptions:
    """A fit starts at ``pi`` and ``mu``, and ends when it gains less than ``epsilon``."""

    family: str = "auto"
    pi: ByClass = (0.80, 0.15, 0.05)
    mu: ByClass = (0.99, 0.5, 0.01)
    priors: Priors = PRIORS
    epsilon: float = 0.01
    max_iterations: int = 1000

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise UsageError(f"`family` is one of {', '.join(FAMILIES)}, not {self.family!r}")
        pi, mu = weights("`pi`", self.pi), by_class("`mu`", self.mu, 0, 1)
        if 0 in pi or 0 in mu or 1 in mu:
            raise UsageError("start `pi` and `mu` strictly between 0 and 1, or EM cannot move them")
        if not mu[0] > mu[1] > mu[2]:
            raise UsageError("`mu` is the chance of a reference read, so it falls from AA to BB")
        if not 0 < self.epsilon < math.inf:
            raise UsageError("`epsilon` must be a number above 0")
        if not 0 < self.max_iterations <= MOST_ITERATIONS:
            raise UsageError(f"`max_iterations` must lie from 1 to {MOST_ITERATIONS:,}")


DEFAULTS = FitOptions()
