"""Profile-likelihood intervals for any allele's or phenotype's frequency t.

Adding λ imagined people who have it (or who lack it) to the sample moves the maximum to the most
likely p for some higher (or lower) t, so λ traces the profile. Each bound is where the real
sample's likelihood has fallen as far as ``rarity`` allows. This needs no derivative in t, so it
holds on the boundary.

Where the profile is not concave the maximum would jump. More imagined people, in the fitted
proportions, act as ballast against that. They too depend on t alone, so the profile is unchanged.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from allelic.fitting.batch import Bools, Derivatives, Floats, Ints, centre, chunks, outer
from allelic.fitting.newton import maximise
from allelic.phenotypes.likelihood import Likelihood, Terms, log_sum, share
from allelic.phenotypes.maximum import Maxima, scattered
from allelic.phenotypes.rarity import allele_witnesses, allowed_fall, class_witnesses

_MAX_ROUNDS = 80
_LONGEST_STRIDE = 3.0  # in ln λ
_BALLAST = 4  # imagined people for each real one
_OTHER_STARTS = 3
_VAST = 1e8  # imagined people for each real one, who take t as far as it can go
_TOLERANCE = 1e-6  # in ln z


@dataclass(frozen=True)
class _Tilted:
    """ℓ + a ln t + b ln(1 − t), where t is a product of terms."""

    likelihood: Likelihood
    terms: Terms
    factors: Ints  # (factors, problems)
    imagined: Floats  # a and b: (2, problems)

    @property
    def together(self) -> Floats:
        return self.likelihood.together

    def take(self, columns: Ints) -> Self:
        own = (self.factors[:, columns], self.imagined[:, columns])
        return type(self)(self.likelihood.take(columns), self.terms, *own)

    def target(self, x: Floats) -> Floats:
        t: Floats = np.prod([self._factor(index, x)[0] for index in self.factors], axis=0)
        return np.minimum(t, 1)

    def value(self, x: Floats) -> Floats:
        return self.likelihood.value(x) + self.tilt(self.target(x))

    def derivatives(self, x: Floats) -> Derivatives:
        t, slope, curvature = self._factor(self.factors[0], x)
        for f, df, d2f in (self._factor(index, x) for index in self.factors[1:]):
            curvature = curvature * f + outer(slope, df) + outer(df, slope) + t * d2f
            t, slope = t * f, slope * f + t * df
        shares = np.stack([t, 1 - t])
        pulls, real = share(self.imagined, shares), self.likelihood.derivatives(x)
        pull, stiffness = pulls[0] - pulls[1], share(pulls, shares).sum(axis=0)
        return Derivatives(
            real.value + self.tilt(t),
            real.gradient + pull * slope,
            real.information + stiffness * outer(slope, slope) - pull * curvature,
        )

    def _factor(self, index: Ints, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Each problem's own term, with its gradient and Hessian."""
        matrix, linear = self.terms.quadratic[index].T, self.terms.linear[index].T
        half = np.einsum("ijb,jb->ib", matrix, x)
        return ((half + linear) * x).sum(axis=0), 2 * half + linear, 2 * matrix

    def tilt(self, t: Floats) -> Floats:
        having, lacking = self.imagined
        with np.errstate(divide="ignore"):  # log1p, since b may be vast where t is tiny
            without: Floats = lacking * np.log1p(-t * (lacking > 0))
        return log_sum(having[None], t[None]) + without


def allele_intervals(likelihood: Likelihood, maxima: Maxima, level: float) -> Floats:
    """The lower and upper bounds, as (2, alleles, populations)."""
    size = len(maxima.p)
    terms = Terms(np.zeros((size, size, size)), np.eye(size))
    falls = allowed_fall(allele_witnesses(likelihood), level)
    return _intervals(likelihood, maxima, terms, np.arange(size)[None], falls)


def product_intervals(
    likelihood: Likelihood,
    maxima: Maxima,
    terms: Terms,
    factors: Ints,
    people: Floats,
    level: float,
) -> Floats:
    """The bounds of each column of ``factors``, a class, as (2, classes, populations)."""
    witnesses = class_witnesses(likelihood, terms, factors, maxima.p, people)
    return _intervals(likelihood, maxima, terms, factors, allowed_fall(witnesses, level))


def _intervals(
    likelihood: Likelihood, maxima: Maxima, terms: Terms, factors: Ints, falls: Floats
) -> Floats:
    size = len(maxima.value)
    hills = np.hstack([maxima.p, maxima.rivals])
    owners = np.hstack([np.arange(size), maxima.rival_of])
    # Every hill that reaches into the confidence region is followed down.
    near = np.hstack([np.zeros(size), maxima.rival_drop]) < 0.999 * falls[:, owners]
    upward, target, hill = np.nonzero(np.array([near, near]))
    tops, bounds = hills[:, hill], np.full((2, *falls.shape), np.nan)
    for at in chunks(tops):
        population, up = owners[hill[at]], upward[at] > 0
        own = (factors[:, target[at]], np.zeros((2, len(at))))
        tilted = _Tilted(likelihood.take(population), terms, *own)
        floor = maxima.value[population] - falls[target[at], population]
        found = _bound(tilted, up, tops[:, at], floor)
        np.fmin.at(bounds[0], (target[at][~up], population[~up]), found[~up])
        np.fmax.at(bounds[1], (target[at][up], population[up]), found[up])
    return bounds


def _bound(tilted: _Tilted, up: Bools, top: Floats, floor: Floats) -> Floats:
    """The highest t (or the lowest, where not ``up``) whose log-likelihood reaches ``floor``."""
    found = _follow(tilted, up, top, top, floor)
    short = np.flatnonzero(found != up)
    if tilted.likelihood.is_concave or not short.size:
        return found
    # Another ridge may reach further than the one that leads down from the top.
    for start in scattered(tilted.together, _OTHER_STARTS).T:
        part = tilted.take(short)
        x = maximise(part, np.repeat(start[:, None], len(short), axis=1))
        higher = part.value(x) > floor[short] + part.tilt(found[short]) + 1e-4
        if (at := short[higher]).size:
            other = _follow(tilted.take(at), up[at], top[:, at], x[:, higher], floor[at])
            found[at] = np.where((other > found[at]) == up[at], other, found[at])
    return found


def _follow(tilted: _Tilted, up: Bools, top: Floats, start: Floats, floor: Floats) -> Floats:
    """Tilt until the log-likelihood falls to ``floor``, and leave ``tilted`` at that tilt.

    The secant method finds ln λ, since the logarithm of the drop is nearly linear in it.
    """
    people, first = tilted.likelihood.counts.sum(axis=0), tilted.target(top)
    summit, room = tilted.likelihood.value(top), np.abs(up - first)
    allowed, tolerance = summit - floor, np.maximum(_TOLERANCE, 1e-14 * np.abs(floor))
    weight = 0 if tilted.likelihood.is_concave else _BALLAST
    ballast, side = weight * people * np.stack([first, 1 - first]), np.stack([up, ~up])
    odds = (1 - room) / np.maximum(room, 1e-15)
    tilt = np.log((1 + weight) * (allowed + np.sqrt(2 * allowed * people * odds)))
    if tilted.imagined.any():  # another ridge is taken up where the first one ended
        tilt = np.log((tilted.imagined - ballast).sum(axis=0))
    inside = start + (room > 1 - 1e-15) * (centre(tilted.together) - start) / (people + 10)
    low, high = np.full_like(tilt, -np.inf), np.full_like(tilt, np.inf)
    last_tilt, last_miss = np.full_like(tilt, np.nan), np.full_like(tilt, np.nan)
    result, left = up.astype(float), np.flatnonzero(room > 1e-15)
    for _ in range(_MAX_ROUNDS):
        if not left.size:
            break
        tilted.imagined[:, left] = (ballast + side * np.exp(tilt))[:, left]
        part = tilted.take(left)
        x = maximise(part, inside[:, left])
        t, drop = part.target(x), summit[left] - part.likelihood.value(x)
        miss = np.log(np.maximum(drop / allowed[left], 1e-12)) / 2
        short, hit = miss < 0, np.abs(miss) < tolerance[left]
        # Until the bound is hit, the nearest point beyond it stands in: wide is the safe side.
        result[left[~short | hit]] = t[~short | hit]
        inside[:, left[short]] = x[:, short]
        low[left[short]], high[left[~short]] = tilt[left[short]], tilt[left[~short]]
        following = _secant(miss, *(v[left] for v in (tilt, last_tilt, last_miss, low, high)))
        last_tilt[left], last_miss[left], tilt[left] = tilt[left], miss, following
        at_end = short & (np.abs(up[left] - t) <= np.maximum(1e-6 * room[left], 1e-15))
        # Some phenotypes cannot reach 1: at most half of all people are AB.
        at_most = (
            short & ~at_end & up[left] & (last_tilt[left] > np.log(_VAST * (people[left] + 1)))
        )
        result[left[at_most]] = t[at_most]
        left = left[~(hit | at_end | at_most | (high[left] - low[left] < _TOLERANCE))]
    return result


def _secant(
    miss: Floats, at: Floats, before: Floats, missed: Floats, low: Floats, high: Floats
) -> Floats:
    """The next guess, or the middle of the bracket if the secant leaves it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.maximum(np.nan_to_num((miss - missed) / (at - before), nan=1.0), 1e-3)
        guess = at - np.clip(miss / slope, -_LONGEST_STRIDE, _LONGEST_STRIDE)
        stalled = np.isfinite(low + high) & (np.abs(miss) > np.abs(missed) / 2)
        return np.where((low < guess) & (guess < high) & ~stalled, guess, (low + high) / 2)
