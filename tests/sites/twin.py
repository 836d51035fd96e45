"""Slow, obvious versions of the site estimates."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax


def genotypes(alleles, ploidy):
    combinations = itertools.combinations_with_replacement(range(alleles), ploidy)
    return sorted(combinations, key=lambda genotype: genotype[::-1])


def prior(genotype, frequencies, inbreeding):
    copies = Counter(genotype)
    orders = math.factorial(len(genotype)) / math.prod(map(math.factorial, copies.values()))
    independent = orders * math.prod(frequencies[allele] for allele in genotype)
    by_descent = frequencies[genotype[0]] if len(copies) == 1 else 0
    return (1 - inbreeding) * independent + inbreeding * by_descent


def log_likelihood(likelihoods, ploidy, frequencies, inbreeding=0.0):
    total = 0.0
    for copies in set(ploidy) - {0}:
        priors = [prior(g, frequencies, inbreeding) for g in genotypes(len(frequencies), copies)]
        rows = likelihoods[ploidy == copies, : len(priors)]
        total += np.log(rows[np.ptp(rows, axis=1) > 0] @ priors).sum()
    return total


def maximise(likelihoods, ploidy, alleles, inbreeding=0.0):
    def loss(logits):
        return -log_likelihood(likelihoods, ploidy, softmax([0, *logits]), inbreeding)

    best = minimize(loss, np.zeros(alleles - 1), method="BFGS", options={"gtol": 1e-7})
    return softmax([0, *best.x]), -best.fun


def sequence(rng, frequencies, ploidy, *, depth, inbreeding=0.0, error=0.01):
    """The genotype likelihoods of simulated samples, scaled so that each one's best is 1."""
    alleles = len(frequencies)
    likelihoods = np.zeros((len(ploidy), len(genotypes(alleles, max(ploidy)))))
    for copies in sorted(set(ploidy) - {0}):
        listed = genotypes(alleles, copies)
        doses = np.array([np.bincount(g, minlength=alleles) / copies for g in listed])
        chances = doses * (1 - error) + error / alleles
        priors = [prior(g, frequencies, inbreeding) for g in listed]
        true = rng.choice(len(listed), (ploidy == copies).sum(), p=priors)
        logs = rng.poisson(depth * chances[true]) @ np.log(chances).T
        likelihoods[ploidy == copies, : len(listed)] = np.exp(logs - logs.max(1, keepdims=True))
    return likelihoods
