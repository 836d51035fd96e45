"""Estimates that lean on their prior and their neighbours, so that a small panel is safe."""

from collections.abc import Callable, Sequence

import numpy as np

from allelic.calling.repeats import COPIES
from allelic.jit.compiled import Array

Pooling = Callable[[Array], Array]


def blend(prior: Array, part: Array, whole: Array, weight: float) -> Array:
    """A ratio, as if the prior's had been seen in ``weight`` more cases."""
    ratio: Array = (part + prior * weight) / (whole + weight)
    return ratio


def excess(
    observed: Array, expected: Array, poolings: Sequence[Pooling], pseudo_events: float = 4.0
) -> Array:
    """The factor by which events exceed their prior, refined over ever smaller neighbourhoods.

    Each step is the posterior mean of a Poisson rate under a gamma prior. Four events' worth lets
    the prior be wrong by about half.
    """
    factor = np.ones(observed.shape)
    for pool in poolings:
        factor *= (pool(observed) + pseudo_events) / (pool(expected * factor) + pseudo_events)
    return factor


def over(*axes: int) -> Pooling:
    """Pool along whole axes. With none, each cell stands alone."""
    return lambda counts: counts.sum(axis=axes, keepdims=True)


def within(width: float, places: Array) -> Pooling:
    """Pool along the last axis, with weights that fall off over about ``width``."""
    weights = np.exp(-(((places[:, None] - places) / width) ** 2) / 2)
    return lambda counts: counts @ weights


# Repeats are pooled over ever narrower ratios of their copies.
BY_COPIES = [within(width, np.log(np.arange(COPIES) + 1)) for width in (1.0, 0.3, 0.1)]
