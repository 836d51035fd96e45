"""The six steps of EM for the binomial mixture.

Locus i has ``ref_count`` x_i reference reads among ``depth`` N_i; both have shape (T,). Its
genotype k is AA, AB or BB, with weight ``pi`` π_k and reference-read probability ``mu`` μ_k; both
have shape (3,). Where a step sums over loci, ``loci`` (T,) says how many each row stands for.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln, gammaln, xlog1py, xlogy

from allelic.mixture.settings import PRIORS, Priors

Floats = NDArray[np.float64]


def likelihoods(ref_count: ArrayLike, depth: ArrayLike, mu: ArrayLike) -> Floats:
    """Step 1: L_ik = Binomial(x_i; N_i, μ_k), of shape (T, 3).

    These underflow at depths in the thousands, so the later steps use ``log_likelihoods``.
    """
    return np.exp(log_likelihoods(ref_count, depth, mu))


def log_likelihoods(ref_count: ArrayLike, depth: ArrayLike, mu: ArrayLike) -> Floats:
    """ln L_ik, of shape (T, 3). At μ = 0 or 1 it takes 0 · ln 0 as 0."""
    x, n, mu = column(ref_count), column(depth), floats(mu)
    return floats(log_choose(n, x) + xlogy(x, mu) + xlog1py(n - x, -mu))


def log_likelihood(
    ref_count: ArrayLike, depth: ArrayLike, pi: ArrayLike, mu: ArrayLike, *, loci: ArrayLike = 1
) -> float:
    """Step 2: ℓ = Σ_i ln Σ_k π_k L_ik."""
    _, per_locus = bayes(pi, log_likelihoods(ref_count, depth, mu))
    return float(np.sum(floats(loci) * per_locus))


def responsibilities(
    ref_count: ArrayLike, depth: ArrayLike, pi: ArrayLike, mu: ArrayLike
) -> Floats:
    """Step 3, the E-step: γ_ik = π_k L_ik / Σ_j π_j L_ij, of shape (T, 3)."""
    gamma, _ = bayes(pi, log_likelihoods(ref_count, depth, mu))
    return gamma


def update_pi(gamma: ArrayLike, *, priors: Priors = PRIORS, loci: ArrayLike = 1) -> Floats:
    """Step 4: π_k ∝ Σ_i γ_ik + δ_k − 1."""
    members = np.sum(column(loci) * floats(gamma), axis=0) + priors.delta - 1
    return floats(members / members.sum())


def update_mu(
    gamma: ArrayLike,
    ref_count: ArrayLike,
    depth: ArrayLike,
    *,
    priors: Priors = PRIORS,
    loci: ArrayLike = 1,
) -> Floats:
    """Step 5: μ_k = (Σ_i γ_ik x_i + α_k − 1) / (Σ_i γ_ik N_i + α_k + β_k − 2).

    A class with no reads and a flat prior has no maximum, and gets NaN.
    """
    members, x, n = column(loci) * floats(gamma), column(ref_count), column(depth)
    reference = np.sum(members * x, axis=0) + (floats(priors.alpha) - 1)
    other = np.sum(members * (n - x), axis=0) + (floats(priors.beta) - 1)
    with np.errstate(invalid="ignore"):
        return floats(reference / (reference + other))


def log_posterior(
    ref_count: ArrayLike,
    depth: ArrayLike,
    pi: ArrayLike,
    mu: ArrayLike,
    *,
    priors: Priors = PRIORS,
    loci: ArrayLike = 1,
) -> float:
    """Step 6: ℓ + ln Dirichlet(π; δ) + Σ_k ln Beta(μ_k; α_k, β_k), constants included."""
    return log_likelihood(ref_count, depth, pi, mu, loci=loci) + float(log_prior(pi, mu, priors))


def log_prior(pi: ArrayLike, mu: ArrayLike, priors: Priors) -> Floats:
    alpha, beta, delta = floats([priors.alpha, priors.beta, priors.delta])
    dirichlet = gammaln(delta.sum()) + np.sum(
        xlogy(delta - 1, floats(pi)) - gammaln(delta), axis=-1
    )
    betas = xlogy(alpha - 1, floats(mu)) + xlog1py(beta - 1, -floats(mu)) - betaln(alpha, beta)
    return floats(dirichlet + betas.sum(axis=-1))


def bayes(pi: ArrayLike, log_likelihoods: Floats) -> tuple[Floats, Floats]:
    """Each locus's class probabilities (T, 3) and ln Σ_k π_k L_ik (T,), without underflow."""
    with np.errstate(divide="ignore"):
        joint = np.asfortranarray(log_likelihoods + np.log(floats(pi)))  # rows reduce faster
    largest = joint.max(axis=1, keepdims=True)
    scaled = np.exp(joint - largest)
    total = scaled.sum(axis=1, keepdims=True)
    return scaled / total, (largest + np.log(total))[:, 0]


def log_choose(n: Floats, x: Floats) -> Floats:
    return floats(gammaln(n + 1) - gammaln(x + 1) - gammaln(n - x + 1))


def floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)


def column(values: ArrayLike) -> Floats:
    return floats(values).reshape(-1, 1)
