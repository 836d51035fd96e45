"""The population prior: what the other samples say about each sample's genotype."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes, masks_of
from allelic.calling.genotyping.genes import Genes, expect_genes, new_genes
from allelic.calling.genotyping.genotypes import (
    CLUSTERING,
    Genotypes,
    cell_start,
    foreign_share,
    novelty,
    set_allele_priors,
)
from allelic.genetics.gene_counting import count_genes
from allelic.genetics.genotypes import genotype_count, genotype_priors
from allelic.genetics.site_workspace import Workspace, new_workspace
from allelic.jit.compiled import Array, Row, helper, kernel

_GENES_FROM_COHORT = 2.0  # how far a group's frequencies lean on the whole cohort's
_BEYOND_DOUBT = 60.0


class _Cohort(NamedTuple):
    groups: Array  # by sample
    group_count: int  # 0 if there is only one
    inbreeding: float  # the samples' mean
    frequencies: Array  # of every locus's haplotypes


class _Others(NamedTuple):
    """What is known of a locus without each sample's own reads."""

    presence: Array  # (samples, haplotypes) the chance that each exists at all
    frequencies: Array  # (samples, haplotypes)
    genes: Array  # (samples,) how many genes those rest on
    unseen: Array  # (haplotypes,) the copies that stand for those not seen: one of the reference
    allele_priors: Array


def population_priors(
    alleles: Array,
    loci: Array,
    haplotypes: Haplotypes,
    models: Array,
    groups: Array,
    genotypes: Genotypes,
    priors: Array,
) -> Array:
    """Replace each sample's own ``priors`` by the population's. Returns haplotype frequencies."""
    samples, most = len(models), MOST_HAPLOTYPES + 1
    width = int(np.diff(genotypes.first).max(initial=0)) // samples
    cohort = _Cohort(
        groups=groups,
        group_count=int(groups.max() + groups.any()),
        inbreeding=float(models["inbreeding"].mean()),
        frequencies=np.empty(len(haplotypes.masks)),
    )
    others = _Others(
        presence=np.ones((samples, most)),
        frequencies=np.zeros((samples, most)),
        genes=np.empty(samples),
        unseen=np.ones(most),
        allele_priors=np.empty(64),
    )
    genes, work = new_genes(samples, width, most), new_workspace(samples, width, most)
    _set_priors(alleles, loci, haplotypes, models, cohort, genotypes, genes, others, work, priors)
    return cohort.frequencies


@helper
def _set_presence(masks: Array, genes: Genes, others: _Others) -> None:
    """Weigh the evidence for each haplotype against a prior in which k copies are k times rarer."""
    for haplotype in range(1, len(masks)):
        prior = novelty(masks[haplotype], 0, others.allele_priors, CLUSTERING)
        others.unseen[haplotype] = prior
        prior *= 2 / math.sqrt(max(genes.copies[-1, haplotype], 1.0))
        for sample in range(len(others.genes)):
            log_ratio = genes.log_ratios[-1, haplotype] - genes.log_ratios[sample, haplotype]
            odds = prior * math.exp(min(log_ratio, _BEYOND_DOUBT))
            others.presence[sample, haplotype] = odds / (1 + odds)


@helper
def _leave_out(sample: int, haplotypes: int, in_group: bool, genes: Genes, others: _Others) -> None:
    """The chance that a sample's gene is each haplotype, given the other samples' genes.

    A group's counts lean on the whole cohort's frequencies, which were found before them.
    """
    shares, total = others.frequencies[sample], 0.0
    for haplotype in range(haplotypes):
        copies = max(genes.copies[-1, haplotype] - genes.copies[sample, haplotype], 0.0)
        extra = _GENES_FROM_COHORT * shares[haplotype] if in_group else others.unseen[haplotype]
        shares[haplotype] = copies * others.presence[sample, haplotype] + extra
        total += shares[haplotype]
    for haplotype in range(haplotypes):
        shares[haplotype] /= total
    others.genes[sample] = total


@helper
def _replace(call: Row, population: Array, priors: Array) -> None:
    before = after = 1e-300
    for index in range(len(priors)):
        before += priors[index] * (index > 0)
        after += population[index] * (index > 0)
        priors[index] = population[index]
    # Foreign alleles recur in a cohort as true ones do, so they grow likelier or rarer with them.
    priors[0] *= 1 + foreign_share(call) * (after / before - 1)


@kernel
def _set_priors(
    alleles: Array,
    loci: Array,
    haplotypes: Haplotypes,
    models: Array,
    cohort: _Cohort,
    genotypes: Genotypes,
    genes: Genes,
    others: _Others,
    work: Workspace,
    priors: Array,
) -> None:
    samples, f = len(models), cohort.inbreeding
    for number in range(len(loci)):
        masks, cells = masks_of(haplotypes, number), slice(number * samples, (number + 1) * samples)
        calls, ploidy, count = genotypes.calls[cells], genotypes.ploidy[cells], len(masks)
        for sample in range(samples):
            logs = genotypes.log_likelihoods[cell_start(genotypes, number, sample, samples) :]
            for index in range(genotype_count(count, ploidy[sample])):
                genes.likelihoods[sample, index] = math.exp(logs[index])

        for group in range(-1, cohort.group_count):  # first the whole cohort
            for sample in range(samples):
                member = calls[sample].informative and (group < 0 or cohort.groups[sample] == group)
                genes.ploidy[sample] = ploidy[sample] * member
            count_genes(genes.likelihoods, genes.ploidy, count, f, f, genes.frequencies, work)
            expect_genes(calls, count, f, genes)
            if group < 0:
                set_allele_priors(models[0], alleles, loci[number], others.allele_priors)
                _set_presence(masks, genes, others)
                for index in range(count):
                    cohort.frequencies[haplotypes.first[number] + index] = genes.frequencies[index]
            for sample in range(samples):
                if group < 0 or cohort.groups[sample] == group:
                    _leave_out(sample, count, group >= 0, genes, others)

        for sample in range(samples):
            if ploidy[sample] == 0:
                continue
            # Frequencies from few genes are unsure, which favours homozygotes as inbreeding does.
            alike = 1 - (1 - models[sample].inbreeding) * (1 - 1 / (others.genes[sample] + 1))
            shares = others.frequencies[sample]
            own = priors[cell_start(genotypes, number, sample, samples) :]
            genotype_priors(shares, count, ploidy[sample], alike, genes.genotype, genes.priors)
            _replace(calls[sample], genes.priors, own[: genotype_count(count, ploidy[sample])])
