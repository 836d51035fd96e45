"""The beta-binomial: a binomial whose μ varies from locus to locus, with correlation ρ."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln

from allelic.mixture.steps import Floats, floats, log_choose

# An error hot spot shows about 5% non-reference reads, and seldom more than 15%.
HOT_SPOT_MU, HOT_SPOT_RHO = 0.95, 0.02
# With fewer reads a hot spot looks like an unlucky heterozygote, and would cost true calls.
HOT_SPOT_DEPTH = 60


class BetaBinomial:
    """The distribution at fixed counts, for evaluating at many μ and ρ, each of shape (3,).

    Each term depends on one of x, N − x and N, so it is worked out once per distinct value.
    """

    def __init__(self, ref_count: ArrayLike, depth: ArrayLike) -> None:
        x, n = np.broadcast_arrays(floats(ref_count).ravel(), floats(depth).ravel())
        self.deep = np.flatnonzero(n >= HOT_SPOT_DEPTH)
        self._log_choose = log_choose(n, x)
        self._counts = [np.unique(count, return_inverse=True) for count in (x, n - x, n)]

    def log_likelihoods(self, mu: Floats, rho: Floats) -> Floats:
        """The log-probability of each locus in each class, of shape (T, 3)."""
        reference, other, both = (
            (gammaln(values + shape) - gammaln(shape)).take(index, axis=1)
            for (values, index), shape in zip(self._counts, _shapes(mu, rho), strict=True)
        )
        return floats(self._log_choose + reference + other - both).T

    def with_hot_spots(self, log_likelihoods: Floats, share: float) -> Floats:
        """The same, when this share of the deep AA loci are error hot spots."""
        mixed = log_likelihoods.copy(order="K")
        ordinary = log_likelihoods[self.deep, 0] + np.log1p(-share)
        mixed[self.deep, 0] = np.logaddexp(ordinary, self._hot_spot + np.log(share))
        return mixed

    @cached_property
    def _hot_spot(self) -> Floats:
        everywhere = self.log_likelihoods(floats([HOT_SPOT_MU]), floats([HOT_SPOT_RHO]))
        return floats(everywhere[self.deep, 0])

    def score(self, mu: Floats, rho: Floats, members: Floats) -> tuple[Floats, Floats]:
        """The derivatives by μ and by ρ of Σ_i members_ik · log-likelihood_ik."""
        reference, other, both = (
            np.vecdot(members.T, (digamma(values + shape) - digamma(shape)).take(index, axis=1))
            for (values, index), shape in zip(self._counts, _shapes(mu, rho), strict=True)
        )
        by_mu = (reference - other) * (1 / rho - 1)
        by_rho = (both - mu * reference - (1 - mu) * other) / rho**2
        return by_mu, by_rho


def _shapes(mu: Floats, rho: Floats) -> Floats:
    """The Beta distribution's a, b and a + b, each a column with a row for each class."""
    size = 1 / rho - 1
    return floats([mu * size, (1 - mu) * size, size])[:, :, np.newaxis]
