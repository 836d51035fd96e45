"""EM to the nearest maximum of the likelihood, and the search among its many maxima."""

import math
from typing import NamedTuple

import numpy as np

from allelic.fitting.squarem import best_stride, leap_from
from allelic.jit.compiled import Array, in_numpy
from allelic.phenotypes.haplotypes.phases import Phases

MOST_ROUNDS = 2000
_EXTINCT = 1e-9  # expected copies, below which EM no longer carries a haplotype along
_PLAIN_STEPS = 4  # before the first leap, while most haplotypes are dying out


class Summit(NamedTuple):
    frequencies: Array
    log_likelihood: float
    converged: bool


def climb(phases: Phases, start: Array, tolerance: float) -> Summit:
    """EM until a round gains less than ``tolerance`` in log-likelihood for each person.

    A round takes two steps and leaps along them, unless that would lose height.
    """
    alive, point, genes = np.arange(len(start)), start / start.sum(), 2 * phases.people.sum()
    height, longest = -math.inf, 4.0
    for round in range(MOST_ROUNDS):
        if 3 * np.count_nonzero(kept := point * genes > _EXTINCT) < 2 * len(point):
            phases, alive, point = phases.with_haplotypes(kept), alive[kept], point[kept]
        before = height
        once, height = phases.count_genes(point)
        if converged := height - before < tolerance * genes / 2 and round > _PLAIN_STEPS:
            break
        if round < _PLAIN_STEPS:
            point = once
            continue
        twice, floor = phases.count_genes(once)
        speed, bend = once - point, twice - 2 * once + point
        stride = in_numpy(best_stride)(speed @ speed, bend @ bend, longest)
        leap = np.maximum(in_numpy(leap_from)(point, once, twice, stride), twice / 10)
        landed, reached = phases.count_genes(leap / leap.sum())
        longest = 4 * stride if reached >= floor else max(stride / 4, 2.0)
        point = np.maximum(landed if reached >= floor else twice, _EXTINCT / 10 / genes)
    frequencies = np.zeros(len(start))
    frequencies[alive] = point
    return Summit(frequencies, height, converged)
