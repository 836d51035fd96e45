"""The profile log-likelihood of one or two alleles on a grid, for drawing."""

import numpy as np

from allelic.fitting.batch import Floats
from allelic.fitting.newton import maximise
from allelic.phenotypes.likelihood import Likelihood
from allelic.phenotypes.model import Model


def profile(model: Model, counts: Floats, near: Floats, alleles: list[int], at: Floats) -> Floats:
    """The highest log-likelihood with ``alleles``, of one locus, fixed at each column of ``at``.

    The others start in the proportions of ``near``. Points outside the simplex give NaN.
    """
    together = model.together.copy()
    together[alleles], together[:, alleles] = 0, 0
    others = together @ model.together[alleles[0]] > 0
    together[alleles, alleles] = 1  # an allele in a group of its own keeps its frequency
    inside = np.flatnonzero((at > 0).all(axis=0) & (at.sum(axis=0) < 1))
    x = np.repeat(0.99 * near + 0.01 * model.centre, len(inside), axis=1)
    x[alleles] = at[:, inside]
    x[others] *= (1 - x[alleles].sum(axis=0)) / x[others].sum(axis=0)
    free = model.likelihood(counts).take(np.zeros_like(inside))
    fixed = Likelihood(free.terms, free.counts, together)
    values = np.full(at.shape[1], np.nan)
    values[inside] = fixed.value(maximise(fixed, x))
    return values
