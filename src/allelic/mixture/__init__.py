"""Genotypes from allele counts: a mixture of three classes, AA, AB and BB.

The six steps of the binomial mixture's EM are public functions over NumPy arrays. ``fit`` runs
them, checks that each class kept its meaning, and turns to a beta-binomial mixture if one did not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from allelic.mixture.settings import GENOTYPES, FitOptions, Priors

if TYPE_CHECKING:
    from allelic.mixture.choice import fit
    from allelic.mixture.histogram import Histogram
    from allelic.mixture.model import Calls, Fit, Model
    from allelic.mixture.result import Genotyping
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
    "GENOTYPES",
    "Calls",
    "Fit",
    "FitOptions",
    "Genotyping",
    "Histogram",
    "Model",
    "Priors",
    "fit",
    "likelihoods",
    "log_likelihood",
    "log_likelihoods",
    "log_posterior",
    "responsibilities",
    "update_mu",
    "update_pi",
]


def __getattr__(name: str) -> object:
    # The command's help reads the settings, and must not wait for NumPy and SciPy.
    if name in __all__:
        for source in ("steps", "histogram", "model", "choice", "result"):
            if hasattr(module := import_module(f"{__name__}.{source}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
