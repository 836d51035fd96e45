"""The population prior: what the other samples say about each sample's genotype."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes
from allelic.calling.genotyping.genotypes import CLUSTERING, Genotypes, novelty, set_allele_priors
from allelic.compiled import Array, helper, kernel
from allelic.formats.ploidy import MOST_PLOIDY
from allelic.population.gene_counting import Workspace, count_genes, new_workspace
from allelic.population.variant_genotypes import (
    first_genotype,
    genotype_count,
    genotype_priors,
    next_genotype,
)

# A site's own inbreeding coefficient is noisy, so the prior never rules out either zygosity.
_LEAST_INBREEDING, _MOST_INBREEDING = 0.02, 0.9
_GENES_FROM_COHORT = 2.0  # how far a group's frequencies lean on the whole cohort's


class _Scratch(NamedTuple):
    likelihoods: Array  # (samples, genotypes)
    ploidy: Array  # (samples,) 0 for a sample outside the group, or without evidence
    copies: Array  # (samples, haplotypes) expected
    others: Array  # (samples, haplotypes) frequencies among the other samples
    totals: Array  # (haplotypes,), as are the next three
    log_ratios: Array  # of the likelihood with a haplotype to that without it
    without: Array
    frequencies: Array
    inbreeding: Array  # (samples,)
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
    """Mix the population into each sample's own ``priors``. Returns the haplotypes' frequencies."""
    samples, most = len(models), MOST_HAPLOTYPES + 1
    width = int(np.diff(genotypes.first).max(initial=0)) // samples
    scratch = _Scratch(
        np.empty((samples, width)),
        np.empty(samples, np.int64),
        *(np.zeros((samples, most)) for _ in range(2)),
        *(np.empty(most) for _ in range(4)),
        np.empty(samples),
        np.empty(width),
        np.empty(64),
        np.empty(MOST_PLOIDY, np.int64),
    )
    frequencies, work = np.empty(len(haplotypes.masks)), new_workspace(samples, width, most)
    group_count = int(groups.max()) + 1 if groups.any() else 0
    _mix_in(
        alleles,
        loci,
        haplotypes,
        models,
        groups,
        group_count,
        genotypes,
        scratch,
        work,
        frequencies,
        priors,
    )
    return frequencies


@helper
def _expect(haplotypes: int, inbreeding: float, scratch: _Scratch) -> float:
    """Each sample's expected copies of each haplotype at the estimates. Returns their total."""
    genes, priors_for = 0.0, 0
    for haplotype in range(haplotypes):
        scratch.totals[haplotype] = scratch.log_ratios[haplotype] = 0.0
    for sample in range(len(scratch.ploidy)):
        ploidy, copies, genotype = scratch.ploidy[sample], scratch.copies[sample], scratch.genotype
        for haplotype in range(haplotypes):
            copies[haplotype] = scratch.without[haplotype] = 0.0
        if ploidy == 0:
            continue
        if ploidy != priors_for:
            genotype_priors(
                scratch.frequencies, haplotypes, ploidy, inbreeding, genotype, scratch.priors
            )
            priors_for = ploidy
        total = 1e-300
        first_genotype(genotype, ploidy)
        for index in range(genotype_count(haplotypes, ploidy)):
            joint, held = scratch.priors[index] * scratch.likelihoods[sample, index], 0
            total += joint
            for copy in range(ploidy):
                copies[genotype[copy]] += joint
                held |= 1 << genotype[copy]
            for haplotype in range(1, haplotypes):
                scratch.without[haplotype] += joint * (1 - (held >> haplotype & 1))
            next_genotype(genotype, ploidy)
        genes += ploidy
        for haplotype in range(haplotypes):
            copies[haplotype] /= total
            scratch.totals[haplotype] += copies[haplotype]
            if haplotype and scratch.frequencies[haplotype]:
                absent = 1 - scratch.frequencies[haplotype]
                expected = inbreeding * absent + (1 - inbreeding) * absent ** float(ploidy)
                scratch.log_ratios[haplotype] += (
                    math.log(
                        (expected + 1e-300) * total / (scratch.without[haplotype] + 1e-300) + 1e-300
                    )
                    if absent > 1e-9
                    else 50.0
                )
    return genes


@helper
def _presence(masks: Array, scratch: _Scratch, out: Array) -> None:
    """The chance that each haplotype exists at all, given that k copies are k times rarer than one."""
    out[0] = 1.0
    for haplotype in range(1, len(masks)):
        prior = novelty(masks[haplotype], 0, scratch.allele_priors, CLUSTERING)
        odds = 2 * prior / math.sqrt(max(scratch.totals[haplotype], 1.0))
        odds *= math.exp(min(scratch.log_ratios[haplotype], 200.0))
        out[haplotype] = odds / (1 + odds)


@helper
def _leave_one_out(sample: int, presence: Array, lean: float, scratch: _Scratch) -> None:
    others, total = scratch.others[sample], 0.0
    for haplotype in range(len(presence)):
        copies = max(scratch.totals[haplotype] - scratch.copies[sample, haplotype], 0.0)
        others[haplotype] = copies * presence[haplotype] + lean * others[haplotype]
        total += others[haplotype]
    others[0] += 1e-9
    for haplotype in range(len(presence)):
        others[haplotype] /= total + 1e-9


@kernel
def _mix_in(
    alleles: Array,
    loci: Array,
    haplotypes: Haplotypes,
    models: Array,
    groups: Array,
    group_count: int,
    genotypes: Genotypes,
    scratch: _Scratch,
    work: Workspace,
    frequencies: Array,
    priors: Array,
) -> None:
    samples, presence = len(models), np.empty(MOST_HAPLOTYPES + 1)
    for number in range(len(loci)):
        first, count = (
            haplotypes.first[number],
            haplotypes.first[number + 1] - haplotypes.first[number],
        )
        start, genes = genotypes.first[number], 0.0
        width = (genotypes.first[number + 1] - start) // samples
        for sample in range(samples):
            for index in range(width):
                scratch.likelihoods[sample, index] = math.exp(
                    genotypes.log_likelihoods[start + sample * width + index]
                )
        for group in range(-1, group_count):  # first the whole cohort
            for sample in range(samples):
                cell = number * samples + sample
                member = genotypes.calls[cell].informative and (
                    group < 0 or groups[sample] == group
                )
                scratch.ploidy[sample] = genotypes.ploidy[cell] * member
            inbreeding, _ = count_genes(
                scratch.likelihoods, scratch.ploidy, count, 0.0, 1.0, scratch.frequencies, work
            )
            counted = _expect(count, min(inbreeding, _MOST_INBREEDING), scratch)
            if group < 0:
                genes = counted
                set_allele_priors(models[0], alleles, loci[number], scratch.allele_priors)
                _presence(haplotypes.masks[first : first + count], scratch, presence)
                for haplotype in range(count):
                    frequencies[first + haplotype] = scratch.frequencies[haplotype]
            for sample in range(samples):
                if group < 0 or groups[sample] == group:
                    _leave_one_out(
                        sample, presence[:count], _GENES_FROM_COHORT * (group >= 0), scratch
                    )
                    scratch.inbreeding[sample] = min(
                        max(inbreeding, _LEAST_INBREEDING), _MOST_INBREEDING
                    )

        for sample in range(samples):
            cell = number * samples + sample
            ploidy = genotypes.ploidy[cell]
            if ploidy:
                genotype_priors(
                    scratch.others[sample],
                    count,
                    ploidy,
                    scratch.inbreeding[sample],
                    scratch.genotype,
                    scratch.priors,
                )
                # The more genes have been seen, the less likely is an allele that none of them has.
                own = ploidy / (genes + ploidy * (not genotypes.calls[cell].informative))
                for index in range(genotype_count(count, ploidy)):
                    at = start + sample * width + index
                    priors[at] = own * priors[at] + (1 - own) * scratch.priors[index]
