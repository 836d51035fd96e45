"""How far the log-likelihood may fall within an interval, when few people show the allele.

The usual z²/2 is for large counts. With none seen it ends the interval at 1.92 copies, although
two are missed 14% of the time. So the fall is the one at which a Poisson count's profile interval
ends where Garwood's (1936) exact interval does, and it fades to z²/2 as the count grows.
"""

from statistics import NormalDist

import numpy as np
from scipy.special import gammaincinv, rel_entr

from allelic.fitting.batch import Bools, Floats, Ints, any_row
from allelic.phenotypes.likelihood import Likelihood, Terms

_MANY = 50  # people; fading over so many keeps 94% or more in benchmarks/coverage.py


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def allowed_fall(people: Floats, level: float) -> Floats:
    usual, few = critical_value(level) ** 2 / 2, np.minimum(people, _MANY)
    bound = gammaincinv(few + 1, (1 + level) / 2)
    exact = bound - few + rel_entr(few, bound)
    falls: Floats = usual + (exact - usual) * (1 - few / _MANY)
    return falls


def allele_witnesses(likelihood: Likelihood) -> Floats:
    """(alleles, populations): the people who must have it or, if fewer, who must have another."""
    support = _support(likelihood.terms)
    at_locus = support.sum(axis=2) @ likelihood.together > 0
    another = at_locus & (np.einsum("tii->ti", support) == 0)
    own, others = (shown.T @ likelihood.counts for shown in (_proves(likelihood.terms), another))
    fewer: Floats = np.minimum(own, others)
    return fewer


def class_witnesses(
    likelihood: Likelihood, terms: Terms, factors: Ints, p: Floats, people: Floats
) -> Floats:
    """(classes, populations): the people in or out of a class, or who show its rarest allele."""
    share, alleles = terms.values(p)[factors].prod(axis=0), allele_witnesses(likelihood)
    needed = any_row(_proves(terms)[factors])
    rarest = [alleles[own].min(axis=0) if own.any() else 0 * alleles[0] for own in needed]
    most: Floats = np.maximum(people * np.minimum(share, 1 - share).clip(0), rarest)
    return most


def _support(terms: Terms) -> Floats:
    return terms.quadratic + terms.linear[:, :, None] * np.eye(terms.linear.shape[1])


def _proves(terms: Terms) -> Bools:
    """(terms, alleles): whether every genotype of the term has the allele."""
    support = _support(terms)
    having = 2 * support.sum(axis=2) - np.einsum("tii->ti", support)
    proves: Bools = having == support.sum(axis=(1, 2))[:, None]
    return proves
