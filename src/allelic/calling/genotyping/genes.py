"""What each sample of a cohort adds to a locus's genes, once its frequencies are estimated."""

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

_TINY, _CERTAIN = 1e-300, 100.0


class Genes(NamedTuple):
    """The last row of ``copies`` and of ``log_ratios`` is the sum over the samples."""

    likelihoods: Array  # (samples, genotypes)
    ploidy: Array  # (samples,) 0 for a sample that is left out
    frequencies: Array  # (haplotypes,)
    copies: Array  # (samples + 1, haplotypes) expected
    log_ratios: Array  # of the likelihood with each haplotype to that without it
    priors: Array  # scratch, as are the next two
    without: Array
    genotype: Array


def new_genes(samples: int, genotypes: int, haplotypes: int) -> Genes:
    return Genes(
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
def _add_sample(sample: int, haplotypes: int, inbreeding: float, genes: Genes) -> float:
    """Returns how much likelier its reads are if its copies are identical by descent."""
    ploidy, copies, genotype = genes.ploidy[sample], genes.copies[sample], genes.genotype
    total, by_descent = _TINY, 0.0
    first_genotype(genotype, ploidy)
    for index in range(genotype_count(haplotypes, ploidy)):
        likelihood, held = genes.likelihoods[sample, index], 0
        joint = genes.priors[index] * likelihood
        total += joint
        if genotype[0] == genotype[ploidy - 1]:
            by_descent += genes.frequencies[genotype[0]] * likelihood
        for copy in range(ploidy):
            copies[genotype[copy]] += joint
            held |= 1 << genotype[copy]
        for haplotype in range(1, haplotypes):
            genes.without[haplotype] += joint * (1 - (held >> haplotype & 1))
        next_genotype(genotype, ploidy)

    for haplotype in range(haplotypes):
        copies[haplotype] /= total
        genes.copies[-1, haplotype] += copies[haplotype]
        if haplotype:
            lacking = genes.without[haplotype] / total
            log_ratio = _log_ratio(genes.frequencies[haplotype], ploidy, inbreeding, lacking)
            genes.log_ratios[sample, haplotype] = log_ratio
            genes.log_ratios[-1, haplotype] += log_ratio
    independent = max(total - inbreeding * by_descent, 1e-9 * total) / (1 - inbreeding)
    return float(by_descent / independent)


@helper
def expect_genes(calls: Array, haplotypes: int, inbreeding: float, genes: Genes) -> None:
    """The E-step at ``genes.frequencies``."""
    priors_for = 0
    for haplotype in range(haplotypes):
        genes.copies[-1, haplotype] = genes.log_ratios[-1, haplotype] = 0.0
    for sample in range(len(calls)):
        ploidy = genes.ploidy[sample]
        for haplotype in range(haplotypes):
            genes.copies[sample, haplotype] = genes.log_ratios[sample, haplotype] = 0.0
            genes.without[haplotype] = 0.0
        if ploidy and ploidy != priors_for:
            frequencies, priors_for = genes.frequencies, ploidy
            genotype_priors(
                frequencies, haplotypes, ploidy, inbreeding, genes.genotype, genes.priors
            )
        if ploidy:
            calls[sample].for_descent = _add_sample(sample, haplotypes, inbreeding, genes) - 1
