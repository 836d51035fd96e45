"""The robust fit: a beta-binomial mixture whose classes are held to their meaning.

EM would crawl here, since a table may leave out nearly all of its AA loci, so this climbs the
log-posterior by Newton's method. A point has nine unbounded coordinates: two log-odds for π, then
three each for μ and ρ and one for the share of hot spots, which a sigmoid squeezes into their
ranges on the log-odds scale.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_expit, logit, softmax

from allelic.fitting.batch import Derivatives, Ints
from allelic.fitting.iterate import iterate
from allelic.fitting.newton import newton_step
from allelic.mixture.beta_binomial import BetaBinomial
from allelic.mixture.model import LOWEST_ERROR_RATE, Fit, Model, Round
from allelic.mixture.selection import Selection
from allelic.mixture.settings import FitOptions, Priors
from allelic.mixture.steps import Floats, bayes, floats, log_prior

MU_RANGES = ((0.9, 1 - LOWEST_ERROR_RATE), (0.35, 0.65), (LOWEST_ERROR_RATE, 0.2))
# AB and BB stay wide, or at great depth the tail of AA would claim the loci between them.
RHO_RANGES = ((1e-4, 0.05), (0.01, 0.1), (0.01, 0.2))
HOT_SPOT_RANGE = (1e-6, 0.4)

_LOWEST, _HIGHEST = logit(floats([*MU_RANGES, *RHO_RANGES, HOT_SPOT_RANGE])).T
_SPAN = _HIGHEST - _LOWEST
_NUDGE = 1e-4
# Newton's variables are shares: π, and each rate's place in its range with the rest of that range.
_LOG_ODDS = block_diag(floats([[-1, 1, 0], [-1, 0, 1]]), *[floats([[-1, 1]])] * 7)


class _Point(NamedTuple):
    coordinates: Floats
    model: Model
    log_posterior: float
    gradient: Floats


class Posterior:
    """The log-posterior of a table, as a surface over the nine coordinates."""

    together = block_diag(np.ones((3, 3)), *[np.ones((2, 2))] * 7)

    def __init__(self, table: Selection, priors: Priors) -> None:
        self._table, self._priors = table, priors
        self._counts = BetaBinomial(table.ref_count, table.depth)

    def at(self, coordinates: Floats) -> _Point:
        pi = softmax(np.append(0, coordinates[:2]))
        squeezed = coordinates[2:]
        place = expit(squeezed)
        rates = expit(_LOWEST + _SPAN * place)
        model = Model(pi, rates[:3], rates[3:6], float(rates[6]))
        log_likelihood, sizes, by_rate = self._score(pi, rates[:3], rates[3:6], rates[6])
        # A weak prior towards the middle of each range settles a class that has no loci.
        centring = np.sum(log_expit(squeezed) + log_expit(-squeezed))
        value = log_likelihood + log_prior(pi, model.mu, self._priors) + centring

        alpha, beta, delta = floats([self._priors.alpha, self._priors.beta, self._priors.delta])
        sizes += delta - 1
        by_rate[:3] += (alpha - 1) / model.mu - (beta - 1) / (1 - model.mu)
        by_squeezed = by_rate * rates * (1 - rates) * _SPAN * place * (1 - place) + 1 - 2 * place
        gradient = np.append((sizes - pi * sizes.sum())[1:], by_squeezed)
        return _Point(coordinates, model, float(value), gradient)

    def _score(
        self, pi: Floats, mu: Floats, rho: Floats, hot_spots: float
    ) -> tuple[float, Floats, Floats]:
        """The log-likelihood, each class's loci, and the derivatives by μ, ρ and hot spots."""
        ordinary = self._counts.log_likelihoods(mu, rho)
        mixed = self._counts.with_hot_spots(ordinary, hot_spots)
        gamma, log_probability = bayes(pi, mixed)
        log_likelihood, loci = self._table.weigh(log_probability)

        # The derivatives are those of the complete data, at the expected memberships.
        members, deep = gamma * loci[:, np.newaxis], self._counts.deep
        sizes, deep_aa = members.sum(axis=0), members[deep, 0].sum()
        members[deep, 0] *= (1 - hot_spots) * np.exp(ordinary[deep, 0] - mixed[deep, 0])
        by_hot_spots = (deep_aa - members[deep, 0].sum() / (1 - hot_spots)) / hot_spots
        by_mu, by_rho = self._counts.score(mu, rho, members)
        return log_likelihood, sizes, np.hstack([by_mu, by_rho, by_hot_spots])

    def take(self, columns: Ints) -> Self:
        return self

    def value(self, x: Floats) -> Floats:
        return floats([self.at(_coordinates(x)).log_posterior if x.min() > 0 else -np.inf])

    def derivatives(self, x: Floats) -> Derivatives:
        point = self.at(_coordinates(x))
        nudged = point.coordinates + _NUDGE * np.eye(len(point.coordinates))
        hessian = floats([self.at(near).gradient - point.gradient for near in nudged]) / _NUDGE
        slopes = _LOG_ODDS / x.T
        gradient = point.gradient @ slopes
        information = np.diag(gradient / x[:, 0]) - slopes.T @ (hessian + hessian.T) @ slopes / 2
        return Derivatives(floats([point.log_posterior]), gradient[:, None], information[..., None])

    def climb(self, point: _Point) -> _Point:
        weights = np.exp(_LOG_ODDS.clip(0).T @ point.coordinates)[:, None]
        return self.at(_coordinates(newton_step(self, weights / (self.together @ weights)).x))


def _coordinates(x: Floats) -> Floats:
    return _LOG_ODDS @ np.log(x[:, 0])


def fit_beta_binomial(table: Selection, settings: FitOptions) -> Fit:
    posterior = Posterior(table, settings.priors)
    trace = iterate(
        posterior.climb,
        posterior.at(_start(floats(settings.pi), floats(settings.mu))),
        until=lambda before, after: after.log_posterior - before.log_posterior < settings.epsilon,
        max_iterations=settings.max_iterations,
    )
    rounds = tuple(Round(point.model, point.log_posterior) for point in trace.states[1:])
    return Fit(trace.last.model, trace.last.model, rounds, trace.converged, table.cut)


def _start(pi: Floats, mu: Floats) -> Floats:
    """The coordinates of π, of μ moved well inside its ranges, and of the rest in their middle."""
    place = ((logit(mu) - _LOWEST[:3]) / _SPAN[:3]).clip(0.1, 0.9)
    return np.concatenate([np.log(pi[1:] / pi[0]), logit(place), np.zeros(4)])
