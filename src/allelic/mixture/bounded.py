"""The robust fit: a beta-binomial mixture whose classes are held to their meaning.

EM would crawl here, since a table may leave out nearly all of its AA loci, so this climbs the
log-posterior by Newton's method, over the coordinates that ``classes`` defines.
"""

from typing import NamedTuple, Self

import numpy as np

from allelic.fitting.batch import Derivatives, Ints
from allelic.fitting.iterate import iterate
from allelic.fitting.newton import newton_step
from allelic.mixture import classes
from allelic.mixture.beta_binomial import BetaBinomial, shapes
from allelic.mixture.classes import COORDINATES, FITTED, MINOR, Classes
from allelic.mixture.model import AA, AB, Fit, Round
from allelic.mixture.selection import Selection
from allelic.mixture.settings import FitOptions, Priors
from allelic.mixture.steps import Floats, bayes, floats

_NUDGE = 1e-4  # of a coordinate, for derivatives by differences
_AXES, (_I, _J) = np.eye(COORDINATES), np.triu_indices(COORDINATES, 1)
# Ahead and behind on each axis, ahead on each two, and not at all.
_NUDGES = _NUDGE * np.vstack([_AXES, -_AXES, _AXES[_I] + _AXES[_J], np.zeros(COORDINATES)])
_WIDTH = 80  # Newton's variables are pairs of shares, each linear in a coordinate from −40 to 40
_PAIRS = np.kron(_AXES, [_WIDTH / 2, -_WIDTH / 2])
_STRIDE = 2  # a longer step can leap to where two classes have changed places
_NOISY_FRACTION = 0.05  # up to here, the errors of real amplicons can have a shoulder
_SHOULDER_LOCI = 10  # fewer are no group


class _Point(NamedTuple):
    coordinates: Floats
    classes: Classes
    log_posterior: float
    gamma: Floats  # (classes, pairs)
    loci: Floats  # (pairs,): as counted, or as expected if left out


class Posterior:
    """The log-posterior of a table, as a surface over the coordinates."""

    together = floats(np.kron(_AXES, np.ones((2, 2))))

    def __init__(self, table: Selection, priors: Priors) -> None:
        self._table, self._priors = table, priors
        self._counts = BetaBinomial(table.ref_count, table.depth)
        self._ladder = self._counts.log_likelihoods(classes.LADDER_MU, classes.LADDER_RHO)
        self._last: _Point | None = None

    def at(self, coordinates: Floats) -> _Point:
        if self._last and np.abs(self._last.coordinates - coordinates).max() < 1e-12:
            return self._last
        here = Classes.at(coordinates, self._table)
        fitted = self._counts.log_likelihoods(here.mu, here.rho)
        gamma, log_probability = bayes(here.weights, np.hstack([fitted, self._ladder]))
        log_likelihood, loci = self._table.weigh(log_probability)
        value = log_likelihood + float(here.log_prior(self._priors))
        self._last = _Point(coordinates, here, value, gamma.T, loci)
        return self._last

    def slope_and_curvature(self, point: _Point) -> tuple[Floats, Floats]:
        """The gradient and the Hessian, by Louis's identity (1982).

        They are exact in each class's log-weight and shapes. How those follow from the coordinates
        costs nothing to evaluate, so that part is taken by differences.
        """
        here, gamma = point.classes, point.gamma
        slopes = self._counts.slopes(here.mu, here.rho)
        scores = np.vstack([gamma, *(slopes * gamma[:FITTED])])
        gradient, members = scores @ point.loci, gamma[:FITTED] * point.loci

        own = np.concatenate([np.ones_like(slopes[:1]), slopes])
        within = np.einsum("ikt,jkt->ijk", own * members, own)
        within[1:, 1:] += self._counts.curvatures(here.mu, here.rho, members)
        rows = np.add.outer([0, len(gamma), len(gamma) + FITTED], np.arange(FITTED))
        hessian = np.diag(gradient)
        hessian[rows[:, np.newaxis], rows] = within
        hessian -= self._table.information(scores, point.loci)

        near = Classes.at(point.coordinates + _NUDGES, self._table)
        prior = near.log_prior(self._priors)[:, np.newaxis]
        natural = np.hstack([np.log(near.weights), *shapes(near.mu, near.rho), prior])
        gradient = np.append(gradient, 1)
        change = natural - natural[-1]
        ahead, behind, both = np.split(change[:-1], [COORDINATES, 2 * COORDINATES])
        jacobian = (ahead - behind) / (2 * _NUDGE)
        bend = np.diag((ahead + behind) @ gradient)
        bend[_I, _J] = bend[_J, _I] = (both - ahead[_I] - ahead[_J]) @ gradient
        of_classes = jacobian[:, :-1]  # the last column is the prior's
        return jacobian @ gradient, of_classes @ hessian @ of_classes.T + bend / _NUDGE**2

    def take(self, columns: Ints) -> Self:
        return self

    def value(self, x: Floats) -> Floats:
        return floats([self.at(_PAIRS @ x[:, 0]).log_posterior])

    def derivatives(self, x: Floats) -> Derivatives:
        point = self.at(_PAIRS @ x[:, 0])
        gradient, hessian = self.slope_and_curvature(point)
        # A mixture's surface has saddles, so each axis is made to climb, and by a stride at most.
        curvatures, axes = np.linalg.eigh(hessian)
        curvatures = np.maximum(np.abs(curvatures), np.abs(gradient @ axes) / _STRIDE)
        information = _PAIRS.T @ (axes * curvatures) @ axes.T @ _PAIRS
        value = floats([point.log_posterior])
        return Derivatives(value, (gradient @ _PAIRS)[:, np.newaxis], information[..., np.newaxis])

    def climb(self, point: _Point) -> _Point:
        shares = 0.5 + np.outer(point.coordinates, [1, -1]).reshape(-1, 1) / _WIDTH
        return self.at(_PAIRS @ newton_step(self, shares).x[:, 0])


def fit_beta_binomial(table: Selection, settings: FitOptions) -> Fit:
    """The highest of the summits that the starts lead to."""
    posterior, epsilon = Posterior(table, settings.priors), settings.epsilon
    traces = []
    for start in classes.starts(settings, table):
        traces.append(
            iterate(
                posterior.climb,
                posterior.at(start),
                until=lambda before, after: after.log_posterior - before.log_posterior < epsilon,
                max_iterations=settings.max_iterations,
            )
        )
        if not table.cut and traces[0].last.classes.mu[MINOR] < 1 - classes.LOW_FRACTION:
            break  # errors and variants cannot have changed places
    trace = max(traces, key=lambda trace: trace.last.log_posterior)
    shoulder = _shoulder(trace.last, table)
    minor = AA if shoulder else AB
    rounds = tuple(Round(p.classes.model(minor), p.log_posterior) for p in trace.states[1:])
    return Fit(rounds[-1].model, rounds[-1].model, rounds, trace.converged, table.cut, shoulder)


def _shoulder(point: _Point, table: Selection) -> float:
    """The minor class's fraction if it is low and most members are lost in the noise, else 0."""
    if (fraction := 1 - point.classes.mu[MINOR]) > _NOISY_FRACTION:
        return 0.0
    members = point.gamma[MINOR] * point.loci
    clear = point.classes.model().call(table.ref_count, table.depth).is_snv
    is_lost = members[~clear].sum() > max(members[clear].sum(), _SHOULDER_LOCI)
    return float(fraction) if is_lost else 0.0
