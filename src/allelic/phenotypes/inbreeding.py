"""The inbreeding coefficient F: a phenotype's frequency is (1 − F) pᵀMp + F Σ M_ii p_i.

F may be negative, as far as leaves no homozygote with a negative frequency.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from allelic.fitting.batch import Bools, Derivatives, Floats, Ints
from allelic.fitting.newton import maximise, spread
from allelic.phenotypes.fit_tests import by_pattern
from allelic.phenotypes.likelihood import Likelihood, Terms, log_sum, share, squares
from allelic.phenotypes.model import Model

# An ever smaller share of a person in each homozygous class keeps its frequency positive.
_BARRIERS = (1e-1, 1e-3, 1e-5, 1e-7, 1e-9)
_ON_EDGE = 1e-7


class Coefficients(NamedTuple):
    estimate: Floats  # NaN where the data cannot identify F
    standard_error: Floats  # NaN there too, and at either end of F's range


@dataclass(frozen=True)
class _Inbred:
    """The variables are p, then 1 − F and 1 + F, which are a group of their own."""

    outbred: Terms
    autozygous: Terms
    counts: Floats
    present: Bools  # the other alleles stay at zero
    together: Floats

    def take(self, columns: Ints) -> Self:
        own = (self.counts[:, columns], self.present[:, columns])
        return type(self)(self.outbred, self.autozygous, *own, self.together)

    def frequencies(self, x: Floats) -> Floats:
        p, mixing = x[:-2], x[-2]
        blend: Floats = mixing * self.outbred.values(p) + (1 - mixing) * self.autozygous.values(p)
        return blend

    def value(self, x: Floats) -> Floats:
        return log_sum(self.counts, self.frequencies(x))

    def derivatives(self, x: Floats) -> Derivatives:
        p, mixing, values = x[:-2], x[-2], self.frequencies(x)
        weights = share(self.counts, values)
        excess = self.outbred.slopes(p) - self.autozygous.linear[:, :, None]
        slopes = np.zeros((len(values), *x.shape))
        slopes[:, :-2] = self.autozygous.linear[:, :, None] + mixing * excess
        slopes[:, -2] = self.outbred.values(p) - self.autozygous.values(p)
        curvature = np.zeros((len(x), *x.shape))
        curvature[:-2, :-2] = mixing * self.outbred.curvature(weights)
        curvature[-2, :-2] = curvature[:-2, -2] = np.einsum("tb,tib->ib", weights, excess)
        gradient = np.einsum("tb,tib->ib", weights, slopes)
        gradient[:-2][~self.present] = -1e30
        information = squares(slopes, share(weights, values)) - curvature
        return Derivatives(log_sum(self.counts, values), gradient, information)


def inbreeding(model: Model, counts: Floats, p: Floats, expected: Floats) -> Coefficients:
    """Estimate F wherever the information about it is not singular at F = 0."""
    pattern = (p > 0, expected > 0)
    with_f = by_pattern(partial(model.parameters, inbreeding=True), *pattern)
    columns = np.flatnonzero(with_f > by_pattern(model.parameters, *pattern))
    result = Coefficients(np.full(p.shape[1], np.nan), np.full(p.shape[1], np.nan))
    if columns.size:
        fitted = _fit(model.likelihood(counts[:, columns]), p[:, columns])
        result.estimate[columns], result.standard_error[columns] = fitted
    return result


def _fit(likelihood: Likelihood, p: Floats) -> Coefficients:
    size, identity = len(p), np.eye(len(p))
    homozygotes = Terms(identity[:, :, None] * identity[:, None], np.zeros((size, size)))
    terms = likelihood.terms.join(homozygotes)
    together = np.zeros((size + 2, size + 2))
    together[:-2, :-2], together[-2:, -2:] = likelihood.together, 1
    x = np.vstack([p, np.ones((2, p.shape[1]))])
    for barrier in _BARRIERS:
        counts = np.vstack([likelihood.counts, barrier * (p > 0)])
        objective = _Inbred(terms, terms.autozygous(), counts, p > 0, together)
        x = maximise(objective, x)
    variances, singular = spread(objective, x)
    emptied = (objective.frequencies(x)[-size:] <= _ON_EDGE * x[:-2]) & (p > 0)
    regular = ~emptied.any(axis=0) & (x[-2] > _ON_EDGE) & ~singular
    return Coefficients(1 - x[-2], np.sqrt(np.where(regular, variances[-2], np.nan)))
