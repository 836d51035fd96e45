"""A mixture's parameters, the calls that they imply, and the record of how they were fitted."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from allelic.mixture import steps
from allelic.mixture.beta_binomial import BetaBinomial
from allelic.mixture.settings import GENOTYPES, THRESHOLD
from allelic.mixture.steps import Floats

NO_GENOTYPE = "NA"
LOWEST_ERROR_RATE = 1e-4


class Calls(NamedTuple):
    """What a model says of each locus."""

    is_snv: NDArray[np.bool_]  # (T,)
    genotypes: NDArray[np.str_]  # (T,): the likeliest class, or NA without reads
    posteriors: Floats  # (T, 3): the probabilities of AA, AB and BB


@dataclass(frozen=True)
class Model:
    """Each class's weight π, reference-read probability μ and, if beta-binomial, dispersion ρ."""

    pi: Floats
    mu: Floats
    rho: Floats | None = None
    hot_spots: float = 0.0  # if beta-binomial, the share of deep AA loci that are far noisier

    @property
    def family(self) -> str:
        return "binomial" if self.rho is None else "beta-binomial"

    def log_likelihoods(self, ref_count: ArrayLike, depth: ArrayLike) -> Floats:
        """The log-probability of each locus in each class, of shape (T, 3)."""
        if self.rho is None:
            return steps.log_likelihoods(ref_count, depth, self.mu)
        counts = BetaBinomial(ref_count, depth)
        ordinary = counts.log_likelihoods(self.mu, self.rho)
        return counts.with_hot_spots(ordinary, self.hot_spots) if self.hot_spots else ordinary

    def pmf(self, depth: int) -> Floats:
        """Each class's probability of 0 to ``depth`` reference reads, of shape (depth + 1, 3)."""
        return np.exp(self.log_likelihoods(np.arange(depth + 1), depth))

    def call(
        self, ref_count: ArrayLike, depth: ArrayLike, *, threshold: float = THRESHOLD
    ) -> Calls:
        """A locus is an SNV if γ_AB + γ_BB reaches the threshold and a read shows a variant."""
        gamma, _ = steps.bayes(self.pi, self.log_likelihoods(ref_count, depth))
        is_snv = (gamma[:, 1] + gamma[:, 2] >= threshold) & np.less(ref_count, depth)
        likeliest = np.take(GENOTYPES, gamma.argmax(axis=1))
        return Calls(is_snv, np.where(np.equal(depth, 0), NO_GENOTYPE, likeliest), gamma)

    def for_other_data(self) -> "Model":
        """With room for errors: at μ = 1, which clean counts give, one bad read is a sure SNV."""
        return replace(self, mu=self.mu.clip(LOWEST_ERROR_RATE, 1 - LOWEST_ERROR_RATE))


class Round(NamedTuple):
    """Where one iteration ended."""

    model: Model
    log_posterior: float


@dataclass(frozen=True)
class Fit:
    """A fitted model and its course. A model that was given, not fitted, has no rounds."""

    model: Model
    caller: Model = field(repr=False)  # gives the calls: in EM, the model of the last E-step
    rounds: tuple[Round, ...] = field(default=(), repr=False)
    converged: bool = True
    fewest_non_ref: int = 0  # if above 0, loci with fewer such reads were taken as left out
    reason: str = ""  # why the plain binomial fit is unsound, if it is
