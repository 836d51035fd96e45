"""The population prior: what the other samples say about each sample's genotype."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes, masks_of
from allelic.calling.genotyping.genotypes import (
    CLUSTERING,
    Genotypes,
    cell_start,
    foreign_share,
    novelty,
    set_allele_priors,
)
from allelic.compiled import Array, Row, helper, kernel
from allelic.formats.ploidy import MOST_PLOIDY
from allelic.population.gene_counting import count_genes
from allelic.population.site_workspace import Workspace, new_workspace
from allelic.population.variant_genotypes import (
    first_genotype,
    genotype_count,
    genotype_priors,
    next_genotype,
)

_GENES_FROM_COHORT = 2.0  # how far a group's frequencies lean on the whole cohort's
_TINY, _CERTAIN = 1e-300, 200.0


class _Cohort(NamedTuple):
    groups: Array  # by sample
    group_count: int  # 0 if there is only one
    inbreeding: float  # the samples' mean


class _Scratch(NamedTuple):
    likelihoods: Array  # (samples, genotypes)
    ploidy: Array  # (samples,) 0 for a sample outside the group, or without evidence
    copies: Array  # (samples, haplotypes) expected
    others: Array  # (samples, haplotypes) frequencies among the other samples
    genes: Array  # (samples,) how many genes those rest on
    totals: Array  # (haplotypes,) expected copies. The next five are by haplotype too
    log_ratios: Array  # of the likelihood with a haplotype to that without it
    without: Array
    frequencies: Array
    presence: Array
    unseen: Array  # the copies that stand for those not seen: one of the reference
    priors: Array  # (genotypes,)
    allele_priors: Array
    genotype: Array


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
    scratch = _Scratch(
        likelihoods=np.empty((samples, width)),
        ploidy=np.empty(samples, np.int64),
        copies=np.zeros((samples, most)),
        others=np.zeros((samples, most)),
        genes=np.empty(samples),
        totals=np.empty(most),
        log_ratios=np.empty(most),
        without=np.empty(most),
        frequencies=np.empty(most),
        presence=np.ones(most),
        unseen=np.ones(most),
        priors=np.empty(width),
        allele_priors=np.empty(64),
        genotype=np.empty(MOST_PLOIDY, np.int64),
    )
    frequencies, work = np.empty(len(haplotypes.masks)), new_workspace(samples, width, most)
    cohort = _Cohort(groups, int(groups.max() + groups.any()), float(models["inbreeding"].mean()))
    _mix_in(
        alleles, loci, haplotypes, models, cohort, genotypes, scratch, work, frequencies, priors
    )
    return frequencies


@helper
def _expect_sample(sample: int, haplotypes: int, inbreeding: float, scratch: _Scratch) -> float:
    """Add a sample's expected copies and log ratios.

    Returns how much likelier its reads are if its copies are identical by descent than if not.
    """
    ploidy, copies, genotype = scratch.ploidy[sample], scratch.copies[sample], scratch.genotype
    total, by_descent = _TINY, 0.0
    first_genotype(genotype, ploidy)
    for index in range(genotype_count(haplotypes, ploidy)):
        likelihood, held = scratch.likelihoods[sample, index], 0
        joint = scratch.priors[index] * likelihood
        total += joint
        if genotype[0] == genotype[ploidy - 1]:
            by_descent += scratch.frequencies[genotype[0]] * likelihood
        for copy in range(ploidy):
            copies[genotype[copy]] += joint
            held |= 1 << genotype[copy]
        for haplotype in range(1, haplotypes):
            scratch.without[haplotype] += joint * (1 - (held >> haplotype & 1))
        next_genotype(genotype, ploidy)

    for haplotype in range(haplotypes):
        copies[haplotype] /= total
        scratch.totals[haplotype] += copies[haplotype]
        if haplotype and scratch.frequencies[haplotype]:
            absent = none = 1 - scratch.frequencies[haplotype]
            for _ in range(1, ploidy):
                none *= absent
            prior, posterior = (
                none + inbreeding * (absent - none),
                scratch.without[haplotype] / total,
            )
            scratch.log_ratios[haplotype] += (
                math.log(prior / posterior) if posterior > _TINY else _CERTAIN
            )
    return float(by_descent * (1 - inbreeding) / max(total - inbreeding * by_descent, 1e-9 * total))


@helper
def _expect(calls: Array, haplotypes: int, inbreeding: float, scratch: _Scratch) -> None:
    """The E-step at the estimated frequencies."""
    priors_for = 0
    for haplotype in range(haplotypes):
        scratch.totals[haplotype] = scratch.log_ratios[haplotype] = 0.0
    for sample in range(len(calls)):
        ploidy = scratch.ploidy[sample]
        for haplotype in range(haplotypes):
            scratch.copies[sample, haplotype] = scratch.without[haplotype] = 0.0
        if ploidy:
            if ploidy != priors_for:
                frequencies, priors_for = scratch.frequencies, ploidy
                genotype_priors(
                    frequencies, haplotypes, ploidy, inbreeding, scratch.genotype, scratch.priors
                )
            calls[sample].for_descent = _expect_sample(sample, haplotypes, inbreeding, scratch) - 1


@helper
def _set_presence(masks: Array, scratch: _Scratch) -> None:
    """The chance that each haplotype exists at all, where k copies are k times rarer than one."""
    for haplotype in range(1, len(masks)):
        prior = novelty(masks[haplotype], 0, scratch.allele_priors, CLUSTERING)
        odds = 2 * prior / math.sqrt(max(scratch.totals[haplotype], 1.0))
        odds *= math.exp(min(scratch.log_ratios[haplotype], _CERTAIN))
        scratch.presence[haplotype], scratch.unseen[haplotype] = odds / (1 + odds), prior


@helper
def _leave_one_out(sample: int, haplotypes: int, in_group: bool, scratch: _Scratch) -> None:
    """The chance that a sample's gene is each haplotype, given the other samples' genes.

    A group's counts lean on the whole cohort's frequencies, which were found before them.
    """
    others, total = scratch.others[sample], 0.0
    for haplotype in range(haplotypes):
        copies = max(scratch.totals[haplotype] - scratch.copies[sample, haplotype], 0.0)
        extra = _GENES_FROM_COHORT * others[haplotype] if in_group else scratch.unseen[haplotype]
        others[haplotype] = copies * scratch.presence[haplotype] + extra
        total += others[haplotype]
    for haplotype in range(haplotypes):
        others[haplotype] /= total
    scratch.genes[sample] = total


@helper
def _replace(call: Row, population: Array, priors: Array) -> None:
    before = after = _TINY
    for index in range(len(priors)):
        before += priors[index] * (index > 0)
        after += population[index] * (index > 0)
        priors[index] = population[index]
    # Foreign alleles recur in a cohort as true ones do, so they grow likelier or rarer with them.
    priors[0] *= 1 + foreign_share(call) * (after / before - 1)


@kernel
def _mix_in(
    alleles: Array,
    loci: Array,
    haplotypes: Haplotypes,
    models: Array,
    cohort: _Cohort,
    genotypes: Genotypes,
    scratch: _Scratch,
    work: Workspace,
    frequencies: Array,
    priors: Array,
) -> None:
    samples, inbreeding = len(models), cohort.inbreeding
    for number in range(len(loci)):
        masks, cells = masks_of(haplotypes, number), slice(number * samples, (number + 1) * samples)
        calls, ploidy = genotypes.calls[cells], genotypes.ploidy[cells]
        for sample in range(samples):
            logs = genotypes.log_likelihoods[cell_start(genotypes, number, sample, samples) :]
            for index in range(genotype_count(len(masks), ploidy[sample])):
                scratch.likelihoods[sample, index] = math.exp(logs[index])

        for group in range(-1, cohort.group_count):  # first the whole cohort
            for sample in range(samples):
                member = calls[sample].informative and (group < 0 or cohort.groups[sample] == group)
                scratch.ploidy[sample] = ploidy[sample] * member
            estimates = scratch.frequencies
            count_genes(
                scratch.likelihoods,
                scratch.ploidy,
                len(masks),
                inbreeding,
                inbreeding,
                estimates,
                work,
            )
            _expect(calls, len(masks), inbreeding, scratch)
            if group < 0:
                set_allele_priors(models[0], alleles, loci[number], scratch.allele_priors)
                _set_presence(masks, scratch)
                for haplotype in range(len(masks)):
                    frequencies[haplotypes.first[number] + haplotype] = estimates[haplotype]
            for sample in range(samples):
                if group < 0 or cohort.groups[sample] == group:
                    _leave_one_out(sample, len(masks), group >= 0, scratch)

        for sample in range(samples):
            if ploidy[sample]:
                # Frequencies from few genes are unsure, which favours homozygotes as F does.
                alike = 1 - (1 - models[sample].inbreeding) * (1 - 1 / (scratch.genes[sample] + 1))
                others, own = (
                    scratch.others[sample],
                    priors[cell_start(genotypes, number, sample, samples) :],
                )
                genotype_priors(
                    others, len(masks), ploidy[sample], alike, scratch.genotype, scratch.priors
                )
                _replace(
                    calls[sample], scratch.priors, own[: genotype_count(len(masks), ploidy[sample])]
                )
