"""A sample's genotype of haplotypes, seen from one site: its GT, depths and probabilities."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES
from allelic.calling.evidence.fragments import TELLING
from allelic.calling.genotyping.genotypes import cell_start, nth_genotype
from allelic.calling.inference import Inference
from allelic.calling.output.sites import NO_ALLELE, Sites
from allelic.compiled import Array, Row, helper
from allelic.formats.ploidy import MOST_PLOIDY
from allelic.population.variant_genotypes import (
    first_genotype,
    genotype_count,
    genotype_index,
    next_genotype,
)


class Marginals(NamedTuple):
    allele_of: Array  # (haplotypes,) the site's allele that each haplotype carries
    exact: Array  # (haplotypes,) False where that is only the site's name for any other allele
    called: Array  # (samples, ploidy) alleles, in the order of the phase set's chromosomes
    depths: Array  # (samples, strands, alleles)
    log_likelihoods: Array  # (samples, genotypes)
    posteriors: Array
    genotype: Array  # scratch, as is the next
    sorted_alleles: Array


def new_marginals(samples: int, alleles: int, ploidy: int) -> Marginals:
    genotypes = math.comb(alleles + ploidy - 1, ploidy)
    return Marginals(
        np.empty(MOST_HAPLOTYPES + 1, np.int64),
        np.empty(MOST_HAPLOTYPES + 1, np.bool_),
        np.empty((samples, ploidy), np.int64),
        np.empty((samples, 2, alleles), np.int64),
        np.empty((samples, genotypes)),
        np.empty((samples, genotypes)),
        np.empty(MOST_PLOIDY, np.int64),
        np.empty(MOST_PLOIDY, np.int64),
    )


@helper
def map_haplotypes(site: Row, sites: Sites, masks: Array, out: Marginals) -> None:
    for haplotype in range(len(masks)):
        out.allele_of[haplotype], out.exact[haplotype] = site.other, False
        for allele in range(site.alleles - 1, -1, -1):
            if sites.masks[site.first_allele + allele] == masks[haplotype] & site.bits:
                out.allele_of[haplotype], out.exact[haplotype] = allele, True


@helper
def index_of(alleles: Array, ploidy: int, scratch: Array) -> int:
    """The VCF index of a genotype whose alleles come in any order. Sorts them into ``scratch``."""
    for copy in range(ploidy):
        allele, place = alleles[copy], copy
        while place and scratch[place - 1] > allele:
            scratch[place] = scratch[place - 1]
            place -= 1
        scratch[place] = allele
    return NO_ALLELE if scratch[0] == NO_ALLELE else genotype_index(scratch, ploidy)


@helper
def _count_depths(
    inference: Inference, site: Row, cell: int, haplotypes: int, depths: Array, out: Marginals
) -> None:
    evidence = inference.evidence
    for index in range(evidence.sizes[cell]):
        at, allele, rivals = evidence.first_likelihood[cell] + index * haplotypes, NO_ALLELE, 0
        for haplotype in range(haplotypes):
            if evidence.likelihoods[at + haplotype] > TELLING:
                carried = (
                    out.allele_of[haplotype]
                    if out.exact[haplotype] or site.other > 0
                    else NO_ALLELE
                )
                rivals += rivals == 0 or carried != allele
                allele = carried
        if rivals == 1 and allele != NO_ALLELE:
            depths[evidence.fragments[evidence.first[cell] + index].strand, allele] += 1


@helper
def marginalise(
    inference: Inference, site: Row, sample: int, samples: int, haplotypes: int, out: Marginals
) -> None:
    genotypes, cell = inference.genotypes, site.locus * samples + sample
    ploidy, call, start = (
        genotypes.ploidy[cell],
        genotypes.calls[cell],
        cell_start(genotypes, site.locus, sample, samples),
    )
    for allele in range(site.alleles):
        out.depths[sample, 0, allele] = out.depths[sample, 1, allele] = 0
    _count_depths(inference, site, cell, haplotypes, out.depths[sample], out)
    if ploidy == 0:
        return
    log_likelihoods, posteriors = out.log_likelihoods[sample], out.posteriors[sample]
    for index in range(genotype_count(site.alleles, ploidy)):
        log_likelihoods[index], posteriors[index] = -math.inf, 0.0
    alleles = out.called[sample]
    first_genotype(out.genotype, ploidy)
    for at in range(start, start + genotype_count(haplotypes, ploidy)):
        for copy in range(ploidy):
            alleles[copy] = out.allele_of[out.genotype[copy]]
        index = index_of(alleles, ploidy, out.sorted_alleles)
        if index != NO_ALLELE:
            log_likelihoods[index] = max(log_likelihoods[index], genotypes.log_likelihoods[at])
            posteriors[index] += genotypes.posteriors[at]
        next_genotype(out.genotype, ploidy)
    nth_genotype(call.best, ploidy, out.genotype)
    for copy in range(ploidy):
        alleles[ploidy - 1 - copy if call.swapped else copy] = out.allele_of[out.genotype[copy]]
