"""The population prior: what the other samples say about each sample's genotype.

Frequencies come from gene counting over the likelihoods (Li 2011). Each sample is left out of its
own prior, or one noisy sample would vouch for itself. So is its family, if it has one.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Masks, masks_of
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Likelihoods, genotypes_of
from allelic.calling.model.variation import (
    CLUSTERING,
    VARIATION,
    Variation,
    Variations,
    haplotype_rate,
)
from allelic.calling.priors.allele_copies import AlleleCopies, expect_copies, new_allele_copies
from allelic.calling.priors.posteriors import Posteriors, posteriors_under
from allelic.genetics.gene_counting import count_genes
from allelic.genetics.genotypes import genotype_priors
from allelic.genetics.site_workspace import Workspace, new_workspace
from allelic.jit.compiled import Array, helper, kernel

_COPIES_FROM_COHORT = 2.0  # how far a group's frequencies lean on the whole cohort's: one person
_BEYOND_DOUBT = 60.0  # a log ratio that keeps doubles in range


class Population(NamedTuple):
    frequencies: Array  # of every locus's haplotypes, in the whole cohort
    for_descent: Array  # (loci, samples) the likelihood ratio for identity by descent, less one


class _Cohort(NamedTuple):
    groups: Array  # by sample
    kin: Array  # by sample, the first of its family
    group_count: int  # 0 if there is only one
    variation: Variations
    mean: Variations  # one row


class _Others(NamedTuple):
    """What is known of a locus without each sample's own reads."""

    presence: Array  # (samples, haplotypes) the chance that each exists at all
    frequencies: Array  # (samples, haplotypes)
    copies: Array  # (samples,) how many allele copies those rest on
    unseen: Array  # (haplotypes,) the copies that stand for those not seen: one of the reference


def in_population(
    likelihoods: Likelihoods,
    alone: Posteriors,
    variation: Variations,
    groups: Array,
    kin: Array | None = None,
) -> tuple[Posteriors, Population]:
    """Replace the priors of each sample ``alone`` by those of its group."""
    hypotheses, samples, most = likelihoods.of, len(variation), MOST_HAPLOTYPES + 1
    width = int(np.diff(hypotheses.first.ravel(), append=hypotheses.size).max(initial=0))
    mean = VARIATION.priors(1)
    for name in VARIATION.declared:
        mean[name] = variation[name].mean(axis=0)
    kin = np.arange(samples) if kin is None else kin
    cohort = _Cohort(groups, kin, int(groups.max() + groups.any()), variation, mean)
    others = _Others(
        presence=np.ones((samples, most)),
        frequencies=np.zeros((samples, most)),
        copies=np.empty(samples),
        unseen=np.ones(most),
    )
    population = Population(
        np.empty(len(hypotheses.haplotypes.masks)), np.zeros(hypotheses.ploidy.shape, np.float32)
    )
    counts, work = new_allele_copies(samples, width, most), new_workspace(samples, width, most)
    priors = alone.priors.copy()
    _set_priors(likelihoods, cohort, counts, others, work, population, priors)
    return posteriors_under(priors, likelihoods), population


@helper
def _pool_kin(kin: Array, haplotypes: int, counts: AlleleCopies) -> None:
    """Give each sample the sums over its family, which are then left out as its own would be."""
    for table in (counts.copies, counts.log_ratios):
        for sample in range(len(kin)):
            for haplotype in range(haplotypes if kin[sample] != sample else 0):
                table[kin[sample], haplotype] += table[sample, haplotype]
        for sample in range(len(kin)):
            for haplotype in range(haplotypes if kin[sample] != sample else 0):
                table[sample, haplotype] = table[kin[sample], haplotype]


@helper
def _set_presence(
    variation: Variation, alleles: Alleles, masks: Masks, counts: AlleleCopies, others: _Others
) -> None:
    """Weigh the evidence for each haplotype against a prior in which k copies are k times rarer."""
    for haplotype in range(1, len(masks)):
        prior = haplotype_rate(variation, alleles, masks[haplotype], 0, CLUSTERING)
        others.unseen[haplotype] = prior
        prior *= 2 / math.sqrt(max(counts.copies[-1, haplotype], 1.0))
        for sample in range(len(others.copies)):
            log_ratio = counts.log_ratios[-1, haplotype] - counts.log_ratios[sample, haplotype]
            odds = prior * math.exp(min(log_ratio, _BEYOND_DOUBT))
            others.presence[sample, haplotype] = odds / (1 + odds)


@helper
def _leave_out(
    sample: int, haplotypes: int, in_group: bool, counts: AlleleCopies, others: _Others
) -> None:
    """The chance that one of a sample's copies is each haplotype, given the other samples' copies.

    A group's counts lean on the whole cohort's frequencies, which were found before them.
    """
    shares, total = others.frequencies[sample], 0.0
    for haplotype in range(haplotypes):
        copies = max(counts.copies[-1, haplotype] - counts.copies[sample, haplotype], 0.0)
        extra = _COPIES_FROM_COHORT * shares[haplotype] if in_group else others.unseen[haplotype]
        shares[haplotype] = copies * others.presence[sample, haplotype] + extra
        total += shares[haplotype]
    for haplotype in range(haplotypes):
        shares[haplotype] /= total
    others.copies[sample] = total


@helper
def _replace(paralogous: float, population: Array, priors: Array) -> None:
    before = after = 1e-300
    for index in range(len(priors)):
        before += priors[index] * (index > 0)
        after += population[index] * (index > 0)
        priors[index] = population[index]
    # A paralog's alleles recur as true ones do, so they grow likelier or rarer with them.
    priors[0] *= 1 + paralogous * (after / before - 1)


@kernel
def _set_priors(
    likelihoods: Likelihoods,
    cohort: _Cohort,
    counts: AlleleCopies,
    others: _Others,
    work: Workspace,
    population: Population,
    priors: Array,
) -> None:
    hypotheses, samples, f = likelihoods.of, len(cohort.groups), cohort.mean[0].inbreeding
    for number in range(len(hypotheses.loci)):
        masks, ploidy = masks_of(hypotheses.haplotypes, number), hypotheses.ploidy[number]
        for sample in range(samples):
            logs = likelihoods.logs[genotypes_of(hypotheses, number, sample)]
            for index in range(len(logs)):
                counts.likelihoods[sample, index] = math.exp(logs[index])

        for group in range(-1, cohort.group_count):  # first the whole cohort
            for sample in range(samples):
                is_member = group < 0 or cohort.groups[sample] == group
                counted = is_member and likelihoods.informative[number, sample]
                counts.ploidy[sample] = ploidy[sample] if counted else 0
            frequencies = counts.frequencies
            count_genes(counts.likelihoods, counts.ploidy, len(masks), f, f, frequencies, work)
            expect_copies(population.for_descent[number], len(masks), f, counts)
            _pool_kin(cohort.kin, len(masks), counts)
            if group < 0:
                alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
                _set_presence(cohort.mean[0], alleles, masks, counts, others)
                first = hypotheses.haplotypes.first[number]
                for index in range(len(masks)):
                    population.frequencies[first + index] = frequencies[index]
            for sample in range(samples):
                if group < 0 or cohort.groups[sample] == group:
                    _leave_out(sample, len(masks), group >= 0, counts, others)

        for sample in range(samples):
            if ploidy[sample] == 0:
                continue
            # Frequencies from few copies are unsure, which favours homozygotes as inbreeding does.
            outbred = 1 - cohort.variation[sample].inbreeding
            alike = 1 - outbred * (1 - 1 / (others.copies[sample] + 1))
            shares, genotype = others.frequencies[sample], counts.genotype
            genotype_priors(shares, len(masks), ploidy[sample], alike, genotype, counts.priors)
            own = priors[genotypes_of(hypotheses, number, sample)]
            _replace(likelihoods.paralogous[number, sample], counts.priors, own)
