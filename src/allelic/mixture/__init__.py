"""Genotypes from allele counts: a mixture of three classes, AA, AB and BB.

The six steps of the binomial mixture's EM are public functions over NumPy arrays. ``fit`` runs
them, checks that each class kept its meaning, and turns to a beta-binomial mixture if one did not.
"""

from allelic.mixture.choice import FAMILIES, fit
from allelic.mixture.histogram import Histogram
from allelic.mixture.model import Calls, Fit, Model, Round
from allelic.mixture.priors import GENOTYPES, Priors
from allelic.mixture.steps import (
    likelihoods,
    log_likelihood,
    log_likelihoods,
    log_posterior,
    responsibilities,
    update_mu,
    update_pi,
)

__all__ = [
    "FAMILIES",
    "GENOTYPES",
    "Calls",
    "Fit",
    "Histogram",
    "Model",
    "Priors",
    "Round",
    "fit",
    "likelihoods",
    "log_likelihood",
    "log_likelihoods",
    "log_posterior",
    "responsibilities",
    "update_mu",
    "update_pi",
]
