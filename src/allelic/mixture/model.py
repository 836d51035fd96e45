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
AA, AB, BB = range(3)


class Calls(NamedTuple):
    """What a model says of each locus."""

    is_snv: NDArray[np.bool_]  # (T,)
    genotypes: NDArray[np.str_]  # (T,): the likeliest class, or NA without reads
    posteriors: Floats  # (T, 3): the probabilities of AA, AB and BB


class Subclass(NamedTuple):
    """Loci of one genotype with a μ and ρ of their own: error hot spots, or minor variants."""

    genotype: int
    share: float  # of the genotype's loci
    mu: float
    rho: float
    least_depth: int = 0  # no shallower locus is a member


@dataclass(frozen=True)
class Model:
    """Each class's weight π, reference-read probability μ and, if beta-binomial, dispersion ρ."""

    pi: Floats
    mu: Floats
    rho: Floats | None = None
    subclasses: tuple[Subclass, ...] = ()  # if beta-binomial

    @property
    def hot_spots(self) -> float:
        """The share of the AA loci that have error rates of their own."""
        return sum(part.share for part in self.subclasses if part.genotype == AA)

    @property
    def minor(self) -> Subclass | None:
        """The largest subclass of AB: variants in far fewer than half of the reads."""
        parts = [part for part in self.subclasses if part.genotype == AB]
        return max(parts, key=lambda part: part.share, default=None)

    @property
    def family(self) -> str:
        return "binomial" if self.rho is None else "beta-binomial"

    def log_likelihoods(self, ref_count: ArrayLike, depth: ArrayLike) -> Floats:
        """The log-probability of each locus in each class, of shape (T, 3)."""
        if self.rho is None:
            return steps.log_likelihoods(ref_count, depth, self.mu)
        counts = BetaBinomial(ref_count, depth)
        mixed = counts.log_likelihoods(self.mu, self.rho)
        for genotype in {part.genotype for part in self.subclasses}:
            parts = [part[1:] for part in self.subclasses if part.genotype == genotype]
            share, mu, rho, least_depth = steps.floats(parts).T
            shares = (share[:, np.newaxis] * (np.ravel(depth) >= least_depth[:, np.newaxis])).T
            weights = np.column_stack([1 - shares.sum(axis=1), shares])
            each = np.column_stack([mixed[:, genotype], counts.log_likelihoods(mu, rho)])
            _, mixed[:, genotype] = steps.bayes(weights, each)
        return mixed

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
    shoulder: float = 0.0  # if above 0, the fraction of a minor class that was taken for errors
    reason: str = ""  # why the plain binomial fit is unsound, if it is
