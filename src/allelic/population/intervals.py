"""Profile-likelihood intervals for any allele's or phenotype's frequency t.

Adding λ imagined people who have it (or who lack it) to the sample moves the maximum to the most
likely p for some higher (or lower) t, so λ traces the profile. Each bound is where the real
sample's likelihood has fallen by z²/2. This needs no derivative in t, so it holds on the boundary.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from allelic.fitting.batch import Bools, Derivatives, Floats, Ints, chunks, outer
from allelic.fitting.newton import maximise
from allelic.population.likelihood import Likelihood, Terms, log_sum, share
from allelic.population.maximum import Maxima
from allelic.population.model import Model

_MAX_ROUNDS = 80
_LONGEST_STRIDE = 3.0  # in ln λ
_TOLERANCE = 1e-6  # in ln z


@dataclass(frozen=True)
class _Tilted:
    """ℓ + λ ln t, or ℓ + λ ln(1 − t), where t is a product of terms."""

    likelihood: Likelihood
    terms: Terms
    factors: Ints  # (factors, problems)
    upward: Bools
    weight: Floats

    @property
    def together(self) -> Floats:
        return self.likelihood.together

    def take(self, columns: Ints) -> Self:
        own = (self.factors[:, columns], self.upward[columns], self.weight[columns])
        return type(self)(self.likelihood.take(columns), self.terms, *own)

    def favoured(self, x: Floats) -> Floats:
        """The frequency of the imagined people: t or 1 − t."""
        return self._target(x).value

    def value(self, x: Floats) -> Floats:
        return self.likelihood.value(x) + log_sum(self.weight[None], self.favoured(x)[None])

    def derivatives(self, x: Floats) -> Derivatives:
        real, (t, slope, curvature) = self.likelihood.derivatives(x), self._target(x)
        pull = share(self.weight, t)
        return Derivatives(
            real.value + self.weight * np.log(t),
            real.gradient + pull * slope,
            real.information + pull * (outer(slope, slope) / t - curvature),
        )

    def _target(self, x: Floats) -> Derivatives:
        """The favoured frequency with its gradient and Hessian, by the product rule."""
        sign = np.where(self.upward, 1.0, -1.0)
        t, slope, curvature = sign, np.zeros_like(x), np.zeros((len(x), *x.shape))
        for factor in self.factors:
            matrix, linear = self.terms.quadratic[factor].T, self.terms.linear[factor].T
            half = np.einsum("ijb,jb->ib", matrix, x)
            f, df = ((half + linear) * x).sum(axis=0), 2 * half + linear
            curvature = curvature * f + outer(slope, df) + outer(df, slope) + 2 * t * matrix
            t, slope = t * f, slope * f + t * df
        return Derivatives(t + ~self.upward, slope, curvature)


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def allele_intervals(model: Model, likelihood: Likelihood, maxima: Maxima, level: float) -> Floats:
    """The lower and upper bounds, as (2, alleles, populations)."""
    size = len(model.alleles)
    terms = Terms(np.zeros((size, size, size)), np.eye(size))
    return _intervals(model, likelihood, maxima, terms, np.arange(size)[None], level)


def class_intervals(model: Model, likelihood: Likelihood, maxima: Maxima, level: float) -> Floats:
    """The lower and upper bounds, as (2, classes, populations)."""
    return _intervals(model, likelihood, maxima, model.terms, model.factors, level)


def _intervals(
    model: Model, likelihood: Likelihood, maxima: Maxima, terms: Terms, factors: Ints, level: float
) -> Floats:
    z, size = critical_value(level), len(maxima.value)
    # Every hill that reaches into the confidence region is followed down.
    near = maxima.rival_drop < 0.999 * z**2 / 2
    hills = np.hstack([maxima.p, maxima.rivals[:, near]])
    owners = np.hstack([np.arange(size), maxima.rival_of[near]])
    upward, target, hill = np.indices((2, factors.shape[1], len(owners))).reshape(3, -1)
    starts, reach = hills[:, hill], np.zeros((2, factors.shape[1], size))
    for at in chunks(starts):
        population = owners[hill[at]]
        own = (factors[:, target[at]], upward[at] > 0, np.ones(len(at)))
        tilted = _Tilted(likelihood.take(population), terms, *own)
        found = _furthest(model, tilted, starts[:, at], maxima.value[population] - z**2 / 2)
        np.maximum.at(reach, (upward[at], target[at], population), found)
    return np.stack([1 - reach[0], reach[1]])


def _furthest(model: Model, tilted: _Tilted, top: Floats, floor: Floats) -> Floats:
    """The highest favoured frequency at which the log-likelihood is still ``floor``.

    The secant method finds ln λ, since the logarithm of the drop is nearly linear in it.
    """
    people, first = tilted.likelihood.counts.sum(axis=0), tilted.favoured(top)
    summit = tilted.likelihood.value(top)
    allowed, tolerance = summit - floor, np.maximum(_TOLERANCE, 1e-14 * np.abs(floor))
    certain = 1 - np.maximum(1e-7 * (1 - first), 1e-15)
    inside = top + (first <= 0) * (model.centre - top) / (people + 10)
    odds = np.maximum(first, 0) / np.maximum(1 - first, 1e-15)
    tilt = np.log(allowed + np.sqrt(2 * allowed * people * odds))
    low, high = np.full_like(tilt, -np.inf), np.full_like(tilt, np.inf)
    last_tilt, last_miss = np.full_like(tilt, np.nan), np.full_like(tilt, np.nan)
    result, left = np.ones_like(tilt), np.flatnonzero(first < certain)
    for _ in range(_MAX_ROUNDS):
        if not left.size:
            break
        tilted.weight[left] = np.exp(tilt[left])
        part = tilted.take(left)
        x = maximise(part, inside[:, left])
        t, drop = part.favoured(x), summit[left] - part.likelihood.value(x)
        miss = np.log(np.maximum(drop / allowed[left], 1e-12)) / 2
        short, hit = miss < 0, np.abs(miss) < tolerance[left]
        # Until the bound is hit, the nearest point beyond it stands in: wide is the safe side.
        result[left[~short | hit]] = t[~short | hit]
        inside[:, left[short]] = x[:, short]
        low[left[short]], high[left[~short]] = tilt[left[short]], tilt[left[~short]]
        following = _secant(*(v[left] for v in (tilt, last_tilt, last_miss, low, high)), miss)
        last_tilt[left], last_miss[left], tilt[left] = tilt[left], miss, following
        ended = hit | (short & (t >= certain[left])) | (high[left] - low[left] < 1e-7)
        left = left[~ended]
    return result


def _secant(
    at: Floats, before: Floats, missed: Floats, low: Floats, high: Floats, miss: Floats
) -> Floats:
    """The next guess, or the middle of the bracket if the secant leaves it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.maximum(np.nan_to_num((miss - missed) / (at - before), nan=1.0), 1e-3)
        guess = at - np.clip(miss / slope, -_LONGEST_STRIDE, _LONGEST_STRIDE)
        stalled = np.isfinite(low + high) & (np.abs(miss) > np.abs(missed) / 2)
        return np.where((low < guess) & (guess < high) & ~stalled, guess, (low + high) / 2)
