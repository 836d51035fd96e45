"""The plain fit: EM for the binomial mixture, on the six public steps."""

import numpy as np

from allelic.fitting.iterate import iterate
from allelic.mixture.histogram import Histogram
from allelic.mixture.model import Fit, Model, Round
from allelic.mixture.settings import FitOptions
from allelic.mixture.steps import log_posterior, responsibilities, update_mu, update_pi


def fit_binomial(counts: Histogram, settings: FitOptions) -> Fit:
    x, n, loci = counts.ref_count, counts.depth, counts.loci
    priors, epsilon = settings.priors, settings.epsilon

    def scored(model: Model) -> Round:
        return Round(model, log_posterior(x, n, model.pi, model.mu, priors=priors, loci=loci))

    def step(last: Round) -> Round:
        gamma = responsibilities(x, n, last.model.pi, last.model.mu)
        pi = update_pi(gamma, priors=priors, loci=loci) if len(counts) else last.model.pi
        mu = update_mu(gamma, x, n, priors=priors, loci=loci)
        return scored(Model(pi, np.where(np.isnan(mu), last.model.mu, mu)))

    trace = iterate(
        step,
        scored(Model(np.divide(settings.pi, sum(settings.pi)), np.array(settings.mu))),
        until=lambda before, after: abs(after.log_posterior - before.log_posterior) < epsilon,
        max_iterations=settings.max_iterations,
    )
    return Fit(trace.last.model, trace.states[-2].model, trace.states[1:], trace.converged)
