"""The allele copies that each sample of a cohort adds to a locus, at given frequencies."""

import math
from typing import NamedTuple

import numpy as np

from allelic.genetics.genotypes import (
    first_genotype,
    genotype_count,
    genotype_priors,
    next_genotype,
)
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, helper

_TINY, _CERTAIN = 1e-300, 100.0  # a probability, and a log ratio, that keep doubles in range


class AlleleCopies(NamedTuple):
    """The last row of ``copies`` and of ``log_ratios`` is the sum over the samples."""

    likelihoods: Array  # (samples, genotypes)
    ploidy: Array  # (samples,) 0 for a sample that is left out
    frequencies: Array  # (haplotypes,)
    copies: Array  # (samples + 1, haplotypes) expected
    log_ratios: Array  # of the likelihood with each haplotype to that without it
    priors: Array  # scratch, as are the next two
    without: Array
    genotype: Array


def new_allele_copies(samples: int, genotypes: int, haplotypes: int) -> AlleleCopies:
    return AlleleCopies(
        likelihoods=np.empty((samples, genotypes)),
        ploidy=np.empty(samples, np.int64),
        frequencies=np.empty(haplotypes),
        copies=np.empty((samples + 1, haplotypes)),
        log_ratios=np.empty((samples + 1, haplotypes)),
        priors=np.empty(genotypes),
        without=np.empty(haplotypes),
        genotype=np.empty(MOST_PLOIDY, np.int64),
    )


@helper
def _log_ratio(frequency: float, ploidy: int, inbreeding: float, lacking: float) -> float:
    """A sample's evidence for a haplotype: its prior chance of lacking it, over the posterior."""
    if frequency == 0:
        return 0.0
    absent = in_all = 1 - frequency
    for _ in range(1, ploidy):
        in_all *= absent
    prior = in_all + inbreeding * (absent - in_all)
    return min(math.log(prior / lacking), _CERTAIN) if lacking > _TINY else _CERTAIN


@helper
def _add_sample(sample: int, haplotypes: int, inbreeding: float, counts: AlleleCopies) -> float:
    """Returns how much likelier its reads are if its copies are identical by descent."""
    ploidy, copies, genotype = counts.ploidy[sample], counts.copies[sample], counts.genotype
    total, by_descent = _TINY, 0.0
    first_genotype(genotype, ploidy)
    for index in range(genotype_count(haplotypes, ploidy)):
        likelihood, held = counts.likelihoods[sample, index], 0
        joint = counts.priors[index] * likelihood
        total += joint
        if genotype[0] == genotype[ploidy - 1]:
            by_descent += counts.frequencies[genotype[0]] * likelihood
        for copy in range(ploidy):
            copies[genotype[copy]] += joint
            held |= 1 << genotype[copy]
        for haplotype in range(1, haplotypes):
            counts.without[haplotype] += joint * (1 - (held >> haplotype & 1))
        next_genotype(genotype, ploidy)

    for haplotype in range(haplotypes):
        copies[haplotype] /= total
        counts.copies[-1, haplotype] += copies[haplotype]
        if haplotype:
            lacking = counts.without[haplotype] / total
            log_ratio = _log_ratio(counts.frequencies[haplotype], ploidy, inbreeding, lacking)
            counts.log_ratios[sample, haplotype] = log_ratio
            counts.log_ratios[-1, haplotype] += log_ratio
    independent = max(total - inbreeding * by_descent, 1e-9 * total) / (1 - inbreeding)
    return float(by_descent / independent)


@helper
def expect_copies(
    for_descent: Array, haplotypes: int, inbreeding: float, counts: AlleleCopies
) -> None:
    """The E-step at ``counts.frequencies``. It sets ``for_descent`` as in ``Population``."""
    priors_for = 0
    for haplotype in range(haplotypes):
        counts.copies[-1, haplotype] = counts.log_ratios[-1, haplotype] = 0.0
    for sample in range(len(for_descent)):
        ploidy = counts.ploidy[sample]
        for haplotype in range(haplotypes):
            counts.copies[sample, haplotype] = counts.log_ratios[sample, haplotype] = 0.0
            counts.without[haplotype] = 0.0
        if ploidy and ploidy != priors_for:
            frequencies, priors_for = counts.frequencies, ploidy
            genotype_priors(
                frequencies, haplotypes, ploidy, inbreeding, counts.genotype, counts.priors
            )
        if ploidy:
            for_descent[sample] = _add_sample(sample, haplotypes, inbreeding, counts) - 1
