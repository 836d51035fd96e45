"""The samples' genotypes of haplotypes, seen from one site: its GT, depths and probabilities."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, UNSEEN, masks_of
from allelic.calling.evidence.fragments import TELLING, Evidence
from allelic.calling.genotyping.genotypes import UNPHASED, Genotypes, cell_start, nth_genotype
from allelic.calling.inference import Inference
from allelic.calling.output.sites import NO_ALLELE, Sites
from allelic.genetics.genotypes import (
    first_genotype,
    genotype_count,
    genotype_index,
    next_genotype,
)
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.spans import POSITION_MASK

# One sample at one site. Its lists are in the tables of a Marginals.
VIEW = row_type(
    absent="f8",  # the probability that it has none of the ALT alleles
    confidence="f8",  # the probability of the called genotype
    phase_start="i8",  # 1-based, or 0 if unphased
    depth="i4",
    ploidy="i2",
    known="?",  # whether there is a call
    heterozygous="?",
    carrier="?",
)


class Marginals(NamedTuple):
    """Each table runs through the sites, then the samples, then what is named beside it."""

    views: Array  # (sites, samples) VIEW rows
    called: Array  # (sites, samples, highest ploidy) alleles, in the order of the phase
    first_allele: Array  # (sites + 1,) counting one sample
    first_genotype: Array
    frequencies: Array  # alleles, not by sample
    depths: Array  # alleles, strands
    log_likelihoods: Array  # genotypes
    posteriors: Array


class _Scratch(NamedTuple):
    allele_of: Array  # (haplotypes,) the site's allele that each one carries, or NO_ALLELE
    stand_in: Array  # (haplotypes,) the same, with the site's name for any other allele
    genotype: Array
    alleles: Array
    phase_starts: Array  # (cells,) by the first locus of a phase set, its first position
    heterozygous_sites: Array  # (cells,) likewise


def marginalise(inference: Inference, sites: Sites, samples: int) -> Marginals:
    ploidy, cells = int(inference.genotypes.ploidy.max(initial=1)), len(inference.genotypes.calls)
    alleles = sites.rows["alleles"].astype(np.int64)
    counts = [math.comb(n + ploidy - 1, ploidy) for n in range(alleles.max(initial=0) + 1)]
    first_allele = np.r_[0, alleles.cumsum()]
    first_genotype = np.r_[0, np.array(counts, np.int64)[alleles].cumsum()]
    marginals = Marginals(
        np.zeros((len(alleles), samples), VIEW),
        np.zeros((len(alleles), samples, ploidy), np.int16),
        first_allele,
        first_genotype,
        np.zeros(first_allele[-1]),
        np.zeros((first_allele[-1] * samples, 2), np.int32),
        np.full(first_genotype[-1] * samples, -np.inf),
        np.zeros(first_genotype[-1] * samples),
    )
    scratch = _Scratch(
        np.empty(MOST_HAPLOTYPES + 1, np.int64),
        np.empty(MOST_HAPLOTYPES + 1, np.int64),
        np.empty(MOST_PLOIDY, np.int64),
        np.empty(MOST_PLOIDY, np.int64),
        np.zeros(cells, np.int64),
        np.zeros(cells, np.int64),
    )
    _marginalise(inference, sites, scratch, marginals)
    return marginals


@helper
def table_start(first: Array, site: int, sample: int, samples: int) -> int:
    """Where a sample's alleles or genotypes start, by ``first_allele`` or ``first_genotype``."""
    return int(first[site] * samples + sample * (first[site + 1] - first[site]))


@helper
def _map_haplotypes(site: Row, site_masks: Array, masks: Array, scratch: _Scratch) -> None:
    for haplotype in range(len(masks)):
        found = NO_ALLELE
        for allele in range(site.alleles - 1, -1, -1):
            same = site_masks[site.first_allele + allele] == masks[haplotype] & site.bits
            found = allele if same else found
        scratch.stand_in[haplotype] = site.other if found == NO_ALLELE else found
        scratch.allele_of[haplotype] = scratch.stand_in[haplotype] if site.bits & UNSEEN else found


@helper
def _index_of(ploidy: int, scratch: _Scratch) -> int:
    """The site's number for ``scratch.genotype``. Sorts its alleles into ``scratch.alleles``."""
    alleles = scratch.alleles
    for copy in range(ploidy):
        allele, place = scratch.stand_in[scratch.genotype[copy]], copy
        while place and alleles[place - 1] > allele:
            alleles[place] = alleles[place - 1]
            place -= 1
        alleles[place] = allele
    return NO_ALLELE if alleles[0] == NO_ALLELE else genotype_index(alleles, ploidy)


@helper
def _count_depths(evidence: Evidence, cell: int, allele_of: Array, depths: Array) -> None:
    """Count a fragment for an allele if every haplotype that it fits has that allele."""
    for index in range(evidence.sizes[cell]):
        at, allele, rivals = evidence.first_likelihood[cell] + index * len(allele_of), NO_ALLELE, 0
        for haplotype in range(len(allele_of)):
            if evidence.likelihoods[at + haplotype] > TELLING:
                rivals += rivals == 0 or allele_of[haplotype] != allele
                allele = allele_of[haplotype]
        if rivals == 1 and allele != NO_ALLELE:
            depths[allele, evidence.fragments[evidence.first[cell] + index].strand] += 1


@helper
def _sum_genotypes(
    genotypes: Genotypes,
    span: tuple[int, int],
    view: Row,
    listed: int,
    scratch: _Scratch,
    out: Marginals,
    at: int,
) -> None:
    """Add the genotypes in ``span`` to the site's, from ``at``. ``listed`` counts real alleles."""
    first_genotype(scratch.genotype, view.ploidy)
    for source in range(*span):
        index, has_alt = _index_of(view.ploidy, scratch), False
        if index != NO_ALLELE:
            best = max(out.log_likelihoods[at + index], genotypes.log_likelihoods[source])
            out.log_likelihoods[at + index] = best
            out.posteriors[at + index] += genotypes.posteriors[source]
        for copy in range(view.ploidy):
            has_alt |= 0 < scratch.alleles[copy] < listed
        view.absent += genotypes.posteriors[source] * (not has_alt)
        next_genotype(scratch.genotype, view.ploidy)


@helper
def _set_call(call: Row, view: Row, posteriors: Array, scratch: _Scratch, called: Array) -> None:
    nth_genotype(call.best, view.ploidy, scratch.genotype)
    view.confidence = posteriors[_index_of(view.ploidy, scratch)]
    view.carrier = scratch.alleles[view.ploidy - 1] > 0
    view.heterozygous = scratch.alleles[0] != scratch.alleles[view.ploidy - 1]
    for copy in range(view.ploidy):
        called[view.ploidy - 1 - copy if call.swapped else copy] = scratch.stand_in[
            scratch.genotype[copy]
        ]


@kernel
def _marginalise(inference: Inference, sites: Sites, scratch: _Scratch, out: Marginals) -> None:
    genotypes, samples = inference.genotypes, out.views.shape[1]
    for index in range(len(sites.rows)):
        site = sites.rows[index]
        masks = masks_of(inference.haplotypes, site.locus)
        _map_haplotypes(site, sites.masks, masks, scratch)
        for haplotype in range(len(masks) * (samples > 1)):
            if scratch.stand_in[haplotype] != NO_ALLELE:
                frequency = inference.frequencies[
                    inference.haplotypes.first[site.locus] + haplotype
                ]
                out.frequencies[out.first_allele[index] + scratch.stand_in[haplotype]] += frequency
        for sample in range(samples):
            cell, view = site.locus * samples + sample, out.views[index, sample]
            call = genotypes.calls[cell]
            view.ploidy, view.depth = genotypes.ploidy[cell], inference.evidence.sizes[cell]
            view.known = call.informative
            depths = out.depths[table_start(out.first_allele, index, sample, samples) :]
            _count_depths(inference.evidence, cell, scratch.allele_of[: len(masks)], depths)
            if view.ploidy == 0:
                continue
            start = cell_start(genotypes, site.locus, sample, samples)
            at = table_start(out.first_genotype, index, sample, samples)
            span = (start, start + genotype_count(len(masks), view.ploidy))
            listed = site.alleles - (site.bits & UNSEEN != 0)
            _sum_genotypes(genotypes, span, view, listed, scratch, out, at)
            if view.known:
                _set_call(call, view, out.posteriors[at:], scratch, out.called[index, sample])
            if view.heterozygous and call.phase_set != UNPHASED:
                leader = call.phase_set * samples + sample
                scratch.heterozygous_sites[leader] += 1
                scratch.phase_starts[leader] = (
                    scratch.phase_starts[leader] or (site.key & POSITION_MASK) + 1
                )
                view.phase_start = leader + 1

    # A phase set needs two sites. Until now a view has held its set's leader, plus one.
    for index in range(len(sites.rows)):
        for sample in range(samples):
            view = out.views[index, sample]
            leader = view.phase_start - 1
            phased = leader >= 0 and scratch.heterozygous_sites[leader] > 1
            view.phase_start = scratch.phase_starts[leader] if phased else 0
