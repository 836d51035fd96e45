"""The beta-binomial: a binomial whose μ varies from locus to locus, with correlation ρ."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, zeta

from allelic.mixture.steps import Floats, floats, log_choose


class BetaBinomial:
    """The distribution at T fixed counts, for evaluating at many μ and ρ, each of shape (K,).

    Each term depends on one of x, N − x and N, so it is worked out once per distinct value.
    """

    def __init__(self, ref_count: ArrayLike, depth: ArrayLike) -> None:
        x, n = np.broadcast_arrays(floats(ref_count).ravel(), floats(depth).ravel())
        self._log_choose = log_choose(n, x)
        self._counts = [np.unique(count, return_inverse=True) for count in (x, n - x, n)]

    def log_likelihoods(self, mu: Floats, rho: Floats) -> Floats:
        """The log-probability of each locus in each class, of shape (T, K)."""
        reference, other, both = self._terms(gammaln, mu, rho)
        return floats(self._log_choose + reference + other - both).T

    def slopes(self, mu: Floats, rho: Floats) -> Floats:
        """Its derivatives by the two ``shapes``, as (2, K, T)."""
        reference, other, both = self._terms(digamma, mu, rho)
        return floats([reference - both, other - both])

    def curvatures(self, mu: Floats, rho: Floats, members: Floats) -> Floats:
        """Its second derivatives, summed over the ``members`` (K, T), as (2, 2, K)."""
        reference, other, both = np.vecdot(self._terms(lambda z: zeta(2, z), mu, rho), members)
        return floats([[reference - both, -both], [-both, other - both]])

    def _terms(self, function: Callable[[Floats], Floats], mu: Floats, rho: Floats) -> list[Floats]:
        a, b = shapes(mu, rho)[..., np.newaxis]
        return [
            (function(values + shape) - function(shape)).take(index, axis=1)
            for (values, index), shape in zip(self._counts, (a, b, a + b), strict=True)
        ]


def shapes(mu: Floats, rho: Floats) -> Floats:
    """The Beta distribution's a and b."""
    return floats([mu, 1 - mu]) * (1 / rho - 1)
