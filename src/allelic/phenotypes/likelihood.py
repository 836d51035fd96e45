"""The log-likelihood ℓ = Σ n ln f of phenotype counts, where each f is quadratic in p.

Arrays have a column per population: p is (alleles, populations).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from allelic.fitting.batch import Derivatives, Floats, Ints, Move, outer

_EM_TOLERANCE = 1e-13
_FEW_ALLELES = 6


@dataclass(frozen=True)
class Terms:
    """Frequencies of the form f = pᵀ M p + hᵀ p. Males at an X-linked locus have only h."""

    quadratic: Floats  # M: (terms, alleles, alleles)
    linear: Floats  # h: (terms, alleles)

    def take(self, terms: Ints) -> "Terms":
        return Terms(self.quadratic[terms], self.linear[terms])

    def join(self, other: "Terms") -> "Terms":
        quadratic = np.concatenate([self.quadratic, other.quadratic])
        return Terms(quadratic, np.concatenate([self.linear, other.linear]))

    def values(self, p: Floats) -> Floats:
        """(terms, populations)"""
        pairs = outer(p, p).reshape(len(p) ** 2, -1)
        return self.quadratic.reshape(-1, len(pairs)) @ pairs + self.linear @ p

    def slopes(self, p: Floats) -> Floats:
        """(terms, alleles, populations)"""
        slopes = (self.quadratic.reshape(-1, len(p)) @ (2 * p)).reshape(*self.linear.shape, -1)
        slopes += self.linear[:, :, None]
        return slopes

    def curvature(self, weights: Floats) -> Floats:
        """The Hessian of Σ weight · f, as (alleles, alleles, populations)."""
        terms, alleles = self.linear.shape
        return (self.quadratic.reshape(terms, -1).T @ (2 * weights)).reshape(alleles, alleles, -1)

    def autozygous(self) -> "Terms":
        """The frequencies among people whose two alleles are identical by descent."""
        homozygotes = np.einsum("tii->ti", self.quadratic)
        return Terms(np.zeros_like(self.quadratic), self.linear + homozygotes)


@dataclass(frozen=True)
class Likelihood:
    terms: Terms
    counts: Floats  # (terms, populations)
    together: Floats

    def take(self, columns: Ints) -> Self:
        return type(self)(self.terms, self.counts.take(columns, axis=1), self.together)

    def value(self, x: Floats) -> Floats:
        return log_sum(self.counts, self.terms.values(x))

    def derivatives(self, x: Floats) -> Derivatives:
        values, slopes = self.terms.values(x), self.terms.slopes(x)
        weights = share(self.counts, values)
        return Derivatives(
            log_sum(self.counts, values),
            np.einsum("tb,tib->ib", weights, slopes),
            squares(slopes, share(weights, values)) - self.terms.curvature(weights),
        )

    @property
    def is_concave(self) -> bool:
        """Whether there is just one hill: ln pᵀMp is concave if M has one positive eigenvalue."""
        return bool((np.linalg.eigvalsh(self.terms.quadratic)[:, -2] < 1e-9).all())


def em_step(likelihood: Likelihood, p: Floats) -> Move:
    """Gene counting. An allele's expected number of copies in the sample is p · ∂ℓ/∂p."""
    terms = likelihood.terms
    weights = share(likelihood.counts, terms.values(p))
    copies = p * (np.einsum("ijb,jb->ib", terms.curvature(weights), p) + terms.linear.T @ weights)
    counted = copies / (likelihood.together @ copies)
    settled = np.abs(counted - p).max(axis=0) < _EM_TOLERANCE
    return Move(counted, settled, np.ones(len(settled), np.intp))


def share(part: Floats, whole: Floats) -> Floats:
    """part / whole, where a part of nothing is 0 whatever the whole."""
    ratio: Floats = part / np.maximum(whole, part == 0)
    return ratio


def log_sum(counts: Floats, frequencies: Floats) -> Floats:
    """Σ n ln f down each column, with 0 ln 0 = 0, and −∞ if someone is impossible."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(frequencies, counts == 0))
    total: Floats = np.einsum("tb,tb->b", counts, logs)
    return total


def squares(slopes: Floats, weights: Floats) -> Floats:
    """Σ weight · slope slopeᵀ over the terms."""
    weighted = slopes * weights[:, None]
    if slopes.shape[1] <= _FEW_ALLELES:
        products: Floats = np.einsum("tib,tjb->ijb", weighted, slopes)
        return products
    products = weighted.transpose(2, 1, 0) @ slopes.transpose(2, 0, 1)
    return products.transpose(1, 2, 0)
