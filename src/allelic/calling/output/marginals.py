"""The samples' genotypes of haplotypes, seen from one site: its GT, depths and probabilities."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles, last_touched
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Masks, masks_of
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.evidence.fragments import (
    TELLING,
    Evidence,
    Fragments,
    fragments_of,
    likelihoods_of,
)
from allelic.calling.genotypes import (
    Likelihoods,
    genotype_counts,
    genotypes_of,
    nth_genotype,
    starts_of,
)
from allelic.calling.inference import Inference, phase_calls
from allelic.calling.likelihood.cells import Findings
from allelic.calling.likelihood.phase import UNPHASED
from allelic.calling.model.variation import UNSEEN
from allelic.calling.output.descent import chance_inherited, phased_by_descent
from allelic.calling.output.sites import NO_ALLELE, NO_LOCUS, Site, Sites
from allelic.calling.output.strands import is_one_sided
from allelic.calling.priors.posteriors import Posteriors
from allelic.genetics.genotypes import first_genotype, genotype_index, next_genotype
from allelic.genetics.ploidy import Ploidy
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.spans import POSITION_MASK, Keys

_NO_FIT = -2
# An uncalled haplotype must fit a fragment this well to make it ambiguous. Where stutter is common,
# every read of a repeat fits the next length more than half as well.
_AS_GOOD = 0.8

# One sample at one site. Its lists are in the tables of a Marginals.
View = Row
VIEW = row_type(
    first_allele="i8",
    first_genotype="i8",
    present="i8",  # a bit for each of a pool's alleles that is called
    absent="f8",  # the probability that it has none of the ALT alleles
    confidence="f8",  # the probability of the called genotype
    inherited="f8",  # under a pedigree, the probability that nothing is new; or NO_CHILD
    mapq_squares="f8",
    phase_set="i4",  # the first locus of the set, or UNPHASED; at last, its position or 0
    depth="i4",
    genotypes="i4",
    ploidy="i2",
    winner="u1",  # the likeliest explanation of the reads, given the call
    known="?",  # whether there is a call
    kind="u1",  # of its locus, in a pool
    pooled="?",
    heterozygous="?",
    carrier="?",
    attested="?",  # whether a fragment favours one of its called ALT alleles
    rejects="?",  # whether it has real support for an allele that no genotype has
    divided="?",  # whether an allele and its absence both have real support
    one_sided="?",  # whether the site's carriers, taken together, show one strand's errors
)


class Marginals(NamedTuple):
    """Each table runs through the sites, then the samples, then what is named beside it."""

    views: Array  # (sites, samples) VIEW rows
    called: Array  # (sites, samples, highest ploidy) alleles, in the order of the phase
    frequencies: Array  # alleles, not by sample
    depths: Array  # alleles, strands
    dosages: Array  # alleles
    fractions: Array  # alleles, in a pool
    log_likelihoods: Array  # genotypes; each view's peak at 0
    posteriors: Array


class _Loci(NamedTuple):
    evidence: Evidence
    likelihoods: Likelihoods
    findings: Findings
    posteriors: Posteriors
    phases: Array
    frequencies: Array


class Scratch(NamedTuple):
    allele_of: Array  # (haplotypes,) the site's allele that each one carries, or NO_ALLELE
    stand_in: Array  # (haplotypes,) the same, with the site's name for any other allele
    genotype: Array
    alleles: Array


def new_scratch() -> Scratch:
    return Scratch(*np.empty((4, max(MOST_HAPLOTYPES + 1, MOST_PLOIDY)), np.int64))


def marginalise(
    inference: Inference, sites: Sites, ploidy: Ploidy, *, lone_sets: bool = False
) -> Marginals:
    """With ``lone_sets``, one heterozygote makes a phase set, which other blocks may yet join."""
    rows, hypotheses = sites.rows, inference.likelihoods.of
    copies, has_locus = ploidy.at(sites.labels.keys), rows["locus"] != NO_LOCUS
    copies[has_locus] = hypotheses.ploidy[rows["locus"][has_locus]]
    alleles, views = rows["alleles"][:, None], np.zeros(copies.shape, VIEW)
    views["ploidy"], views["phase_set"] = copies, UNPHASED
    views["genotypes"] = genotype_counts(alleles, copies)
    views["first_genotype"] = starts_of(views["genotypes"])
    views["first_allele"] = starts_of(np.broadcast_to(alleles, copies.shape))
    marginals = Marginals(
        views,
        called=np.zeros((*copies.shape, ploidy.highest), np.int16),
        frequencies=np.zeros(alleles.sum()),
        depths=np.zeros((alleles.sum() * copies.shape[1], 2), np.int32),
        dosages=np.zeros(alleles.sum() * copies.shape[1], np.float32),
        fractions=np.zeros(alleles.sum() * copies.shape[1], np.float32),
        log_likelihoods=np.zeros(views["genotypes"].sum()),
        posteriors=np.zeros(views["genotypes"].sum()),
    )
    phases = phase_calls(inference).cells
    if (descent := inference.descent) is not None:
        phases = phased_by_descent(phases, inference.posteriors.calls, hypotheses.ploidy, descent)
        views["inherited"] = chance_inherited(rows, descent)
    loci = _Loci(
        inference.evidence,
        inference.likelihoods,
        inference.findings,
        inference.posteriors,
        phases,
        inference.population.frequencies if inference.population else np.empty(0),
    )
    _marginalise(loci, rows, sites.masks, new_scratch(), marginals)
    find_one_sided(rows, marginals, views["known"])
    sets = np.zeros((len(phases) + 1, copies.shape[1], 2), np.int32)
    sets[..., 1] = lone_sets
    sets[-1] = 1  # the set that descent phases starts with its contig, whichever shard has a part
    _name_phase_sets(sites.labels.keys, marginals, sets)
    return marginals


def find_one_sided(sites: Array, out: Marginals, stranded: Array) -> None:
    by_site = is_one_sided(out.views, out.depths, sites["alleles"], stranded)
    out.views["one_sided"] = by_site[:, None]


@helper
def map_haplotypes(
    site: Site, site_masks: Masks, alleles: Alleles, masks: Masks, scratch: Scratch
) -> None:
    spanning = 0
    for bit in range(len(alleles)):
        if alleles[bit].position < site.position <= last_touched(alleles[bit]):
            spanning |= 1 << bit
    for haplotype in range(len(masks)):
        found = NO_ALLELE
        for index in range(site.alleles - 1, -1, -1):
            same = site_masks[site.first_allele + index] == masks[haplotype] & site.bits
            found = index if same else found
        if site.deleted != NO_ALLELE and masks[haplotype] & spanning:
            found = site.deleted
        scratch.stand_in[haplotype] = site.other if found == NO_ALLELE else found
        scratch.allele_of[haplotype] = scratch.stand_in[haplotype] if site.bits & UNSEEN else found


@helper
def _index_of(ploidy: int, scratch: Scratch) -> int:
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
def _favoured(row: Array, allele_of: Array, among: int, called: int) -> int:
    """The allele of all the haplotypes ``among`` those bits that a fragment fits, if they agree."""
    allele = _NO_FIT
    for haplotype in range(len(allele_of)):
        least = TELLING if called >> haplotype & 1 else _AS_GOOD
        if among >> haplotype & 1 and row[haplotype] > least:
            agrees = allele == _NO_FIT or allele == allele_of[haplotype]
            allele = allele_of[haplotype] if agrees else NO_ALLELE
    return allele


@helper
def _count_depths(
    fragments: Fragments, table: Array, called: int, allele_of: Array, view: View, out: Array
) -> None:
    """Count a fragment for an allele if every haplotype that it fits has that allele.

    The reference, the ``called`` haplotypes and those with an ALT allele are asked first. Others
    may spell much the same sequence in another way, and would leave no fragment to the call.
    """
    view.depth, first_asked = len(fragments), called | 1
    for haplotype in range(len(allele_of)):
        first_asked |= int(allele_of[haplotype] > 0) << haplotype
    for index in range(len(fragments)):
        fragment, row = fragments[index], table[index * len(allele_of) :]
        view.mapq_squares += float(fragment.mapq) * fragment.mapq
        allele = _favoured(row, allele_of, first_asked, called | 1)
        allele = _favoured(row, allele_of, ~first_asked, -1) if allele == _NO_FIT else allele
        if allele >= 0:
            out[view.first_allele + allele, fragment.strand] += 1


@helper
def _sum_genotypes(
    site: Site, view: View, logs: Array, probabilities: Array, scratch: Scratch, out: Marginals
) -> None:
    """A site's genotype has the sum of its locus's posteriors, and their best likelihood."""
    at, listed = view.first_genotype, site.alleles - (site.bits & UNSEEN != 0)
    best, total = -math.inf, 1e-300
    for index in range(at, at + view.genotypes):
        out.log_likelihoods[index] = -math.inf
    first_genotype(scratch.genotype, view.ploidy)
    for source in range(len(logs)):
        index, has_alt = _index_of(view.ploidy, scratch), False
        if index != NO_ALLELE:
            out.log_likelihoods[at + index] = max(out.log_likelihoods[at + index], logs[source])
            out.posteriors[at + index] += probabilities[source]
            best, total = max(best, logs[source]), total + probabilities[source]
            for copy in range(view.ploidy):
                out.dosages[view.first_allele + scratch.alleles[copy]] += probabilities[source]
        for copy in range(view.ploidy):
            has_alt |= 0 < scratch.alleles[copy] < listed
        view.absent += 0.0 if has_alt else probabilities[source]
        next_genotype(scratch.genotype, view.ploidy)
    for index in range(at, at + view.genotypes):
        out.log_likelihoods[index] = out.log_likelihoods[index] - best if view.known else 0.0
        out.posteriors[index] /= total
    for index in range(view.first_allele, view.first_allele + site.alleles):
        out.dosages[index] /= total
    view.confidence = total  # which the called genotype's share will scale


@helper
def _set_call(
    best: int, swapped: bool, view: View, scratch: Scratch, out: Marginals, called: Array
) -> None:
    nth_genotype(best, view.ploidy, scratch.genotype)
    view.confidence *= out.posteriors[view.first_genotype + _index_of(view.ploidy, scratch)]
    view.carrier = scratch.alleles[view.ploidy - 1] > 0
    view.heterozygous = scratch.alleles[0] != scratch.alleles[view.ploidy - 1]
    for copy in range(view.ploidy):
        allele = scratch.stand_in[scratch.genotype[copy]]
        called[view.ploidy - 1 - copy if swapped else copy] = allele
        reads = out.depths[view.first_allele + allele]
        view.attested |= allele > 0 and reads[0] + reads[1] > 0


@kernel
def _marginalise(
    loci: _Loci, sites: Array, site_masks: Masks, scratch: Scratch, out: Marginals
) -> None:
    hypotheses, samples = loci.likelihoods.of, out.views.shape[1]
    for index in range(len(sites)):
        site, number = sites[index], sites[index].locus
        if number == NO_LOCUS:
            continue
        masks = masks_of(hypotheses.haplotypes, number)
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
        map_haplotypes(site, site_masks, alleles, masks, scratch)
        if len(loci.frequencies):
            source = loci.frequencies[hypotheses.haplotypes.first[number] :]
            target = out.frequencies[out.views[index, 0].first_allele // samples :]
            for haplotype in range(len(masks)):
                if scratch.stand_in[haplotype] != NO_ALLELE:
                    target[scratch.stand_in[haplotype]] += source[haplotype]

        for sample in range(samples):
            view, fragments = out.views[index, sample], fragments_of(loci.evidence, number, sample)
            table = likelihoods_of(loci.evidence, number, sample, len(masks))
            best, called = loci.posteriors.calls[number, sample].best, 0
            nth_genotype(best, view.ploidy, scratch.genotype)
            for copy in range(view.ploidy):
                called |= 1 << scratch.genotype[copy]
            _count_depths(
                fragments, table, called, scratch.allele_of[: len(masks)], view, out.depths
            )
            if view.ploidy == 0:
                continue
            part = genotypes_of(hypotheses, number, sample)
            view.known = loci.likelihoods.informative[number, sample]
            logs, probabilities = loci.likelihoods.logs[part], loci.posteriors.probabilities[part]
            _sum_genotypes(site, view, logs, probabilities, scratch, out)
            if not view.known:
                continue
            phase = loci.phases[number, sample]
            _set_call(best, phase.swapped, view, scratch, out, out.called[index, sample])
            view.phase_set = phase.set if view.heterozygous else UNPHASED
            finding = loci.findings.cells[number, sample]
            view.winner = loci.findings.winners[part.start + best]
            view.rejects = finding.supported & site.rejected != 0
            view.divided = finding.supported & finding.opposed & site.bits != 0


@kernel
def _name_phase_sets(keys: Keys, out: Marginals, sets: Array) -> None:
    """A set needs two sites. ``sets`` gets each one's first position and its number of sites."""
    for index in range(len(keys)):
        for sample in range(out.views.shape[1]):
            if out.views[index, sample].phase_set != UNPHASED:
                counts = sets[out.views[index, sample].phase_set, sample]
                counts[0], counts[1] = counts[0] or (keys[index] & POSITION_MASK) + 1, counts[1] + 1
    for index in range(len(keys)):
        for sample in range(out.views.shape[1]):
            view, called = out.views[index, sample], out.called[index, sample]
            phased = view.phase_set != UNPHASED and sets[view.phase_set, sample, 1] > 1
            view.phase_set = sets[view.phase_set, sample, 0] if phased else 0
            if not phased:  # then the alleles are sorted
                for copy in range(1, view.ploidy):
                    for place in range(copy, 0, -1):
                        before, here = called[place - 1], called[place]
                        called[place - 1], called[place] = min(before, here), max(before, here)
