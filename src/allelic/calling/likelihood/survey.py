"""What makes each artefact plausible in a cell: which reads it could touch, and their traits."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Masks
from allelic.calling.discovery.loci import SNV
from allelic.calling.evidence.fragments import BACKWARD, FORWARD, TELLING, TOP_MAPQ, Fragments
from allelic.calling.evidence.long_alleles import copied_bases, long_alleles
from allelic.calling.model.artefacts import (
    AMBIGUOUS,
    ENDING_READS,
    EXCESS_DEPTH,
    FORWARD_READS,
    LEAST_OTHER_STRAND,
    LOW_MAPQ,
    MISMATCHES,
    MOST_PLOIDY,
    ODDNESS,
    PARALOG_TRAITS,
    PARALOGOUS_READS,
    REVERSE_READS,
    SHARE_TOUCHED,
    SHARES,
    TOUCHED,
    TRAIT_EDGES,
    Library,
    temper,
)
from allelic.jit.compiled import Array, helper
from allelic.jit.lanes import LANES, full_of_lanes
from allelic.reads.scan import SUBSTITUTE

EXPLANATION_COUNT, TRAIT_COUNT = len(SHARES), len(TRAIT_EDGES)
# A strand's errors take this much more of its poor reads, and of the other strand's; tuned.
_IF_POOR, _OTHER_STRAND_IF_POOR, _LARGEST_SHARE = 0.6, 0.2, 0.95
_ENDING = SHARE_TOUCHED[ENDING_READS]
_READ_END = 8  # bases, within which an aligner takes mismatches in place of a gap or a clip
_NEARLY_ALL, _NO_CHANCE = 0.9, 20  # the share and the number of reads that end where amplicons do
_AGREEING = 0.4  # of the fragments: well above the quarter that a motif would leave
_LONGEST_ALIGNED = 2 / 3  # of a read's length: aligners clip at any longer insertion
# Beyond chance, the log of the depth differs so much between neighbouring stretches. It is wholly
# off, as at a target's edge, this often.
_DEPTH_SPREAD, _ODD_DEPTH = 0.08, 0.02
_DOUBLES_THE_DEPTH = 0.5  # a smaller share of paralogous reads shows half as clearly in the depth
# How far an allele's MAPQ speaks for paralogs: a half at 7, and a hundredth at 19; tuned. At face
# value it would cap the QUAL of every variant from an aligner whose usual MAPQ is 30 or 40.
_AMBIGUITY = np.exp(-((np.arange(TOP_MAPQ + 1) / 9) ** 2))

assert EXPLANATION_COUNT <= LANES  # they are weighed at once


class Cell(NamedTuple):
    """One sample at one locus."""

    alleles: Alleles
    masks: Masks
    fragments: Fragments
    likelihoods: Array  # (fragments × haplotypes,)
    kind: int
    ploidy: int
    excess_depth: float


class Survey(NamedTuple):
    """Of one cell. Tables by haplotype have a last row for all the fragments."""

    shares: Array  # (fragments, explanations) the chance that the artefact made each fragment
    rates: Array  # (haplotypes, explanations) of bringing each, against a typical genome's
    balance: Array  # (haplotypes,) how readily its reads are aligned, against the reference's
    copies: Array  # (haplotypes,) that it adds of a duplication whose reads all pile on the one
    support: Array  # (haplotypes,) the fragments that favour only this one
    sums: Array  # (haplotypes, traits + 1) over those fragments; the last is of MAPQ²
    bins: Array  # (haplotypes, traits)
    possible: Array  # (explanations,)
    power: Array  # (1,) to which the likelihood is raised, since the fragments are correlated


def new_survey(fragments: int) -> Survey:
    most = MOST_HAPLOTYPES + 2
    return Survey(
        shares=full_of_lanes(fragments, 0.0),
        rates=np.empty((most, EXPLANATION_COUNT)),
        balance=np.empty(most),
        copies=np.empty(most),
        support=np.empty(most, np.int64),
        sums=np.empty((most, TRAIT_COUNT + 1)),
        bins=np.zeros((most, TRAIT_COUNT), np.int64),
        possible=np.empty(EXPLANATION_COUNT, np.bool_),
        power=np.empty(1),
    )


@helper
def _set_balance(library: Library, cell: Cell, survey: Survey) -> None:
    indels = piled = 0
    for bit in range(len(cell.alleles)):
        indels |= int(cell.alleles[bit].kind != SUBSTITUTE) << bit
        piled |= (
            int(copied_bases(cell.alleles[bit]) > _LONGEST_ALIGNED * library.read_length) << bit
        )
    for haplotype in range(len(cell.masks)):
        mask = cell.masks[haplotype]
        kind = cell.kind if mask & indels else SNV
        survey.balance[haplotype] = library.allele_balance[kind] if mask else 1.0
        survey.copies[haplotype] = mask & piled != 0


@helper
def log_depth_likelihood(cell: Cell, survey: Survey, fractions: Array) -> float:
    """No read speaks against a duplication that is longer than the reads, but the depth may."""
    expected, has_one = 1.0, False
    for haplotype in range(len(cell.masks)):
        expected += fractions[haplotype] * survey.copies[haplotype]
        has_one |= survey.copies[haplotype] > 0
    if not (has_one and cell.excess_depth):
        return 0.0
    variance = _DEPTH_SPREAD**2 + 1 / len(cell.fragments)
    return math.log(
        math.exp(-(math.log(cell.excess_depth / expected) ** 2) / (2 * variance)) + _ODD_DEPTH
    )


@helper
def _set_shares(cell: Cell, survey: Survey) -> None:
    fragments, scale = cell.fragments, min(1.0, 2 / cell.ploidy)
    at_ends = forward = backward = 0
    for index in range(len(fragments)):
        at_ends += fragments[index].to_end < _READ_END
        forward += fragments[index].strands != BACKWARD
        backward += fragments[index].strands != FORWARD
    # Where every read ends at the same place, as in amplicons, that is no cause for doubt.
    unusual_end = (1 - at_ends / len(fragments)) * min(1.0, scale / _ENDING)
    # Under a motif that one strand mostly misreads, few overlapping mates would agree.
    mates_agree = forward + backward - len(fragments) > max(_AGREEING * len(fragments), _NO_CHANCE)
    mates_agree &= cell.ploidy > 1  # a haploid has no heterozygote to lose to a motif
    # Where an amplicon's mates just meet, an indel upstream decides which of them reaches a base,
    # so each haplotype may be read on one strand alone.
    mates_meet = at_ends > max(_NEARLY_ALL * len(fragments), _NO_CHANCE)
    for each in range(EXPLANATION_COUNT):
        other_strand = backward if TOUCHED[each] == FORWARD_READS else forward
        can_show = other_strand >= LEAST_OTHER_STRAND[each]
        can_show &= not (mates_meet and FORWARD_READS <= TOUCHED[each] <= REVERSE_READS)
        can_show &= not (mates_agree and LEAST_OTHER_STRAND[each])
        survey.possible[each] = can_show and cell.ploidy <= MOST_PLOIDY[each]
    for index in range(len(fragments)):
        fragment = fragments[index]
        for each in range(EXPLANATION_COUNT):
            share = SHARES[each] * scale
            if TOUCHED[each] == ENDING_READS:
                share = SHARES[each] * unusual_end * (fragment.to_end < _READ_END)
            elif FORWARD_READS <= TOUCHED[each] <= REVERSE_READS:
                if fragment.strands == (FORWARD if TOUCHED[each] == FORWARD_READS else BACKWARD):
                    share = min(SHARES[each] + _IF_POOR * fragment.poor, _LARGEST_SHARE) * scale
                else:
                    share = _OTHER_STRAND_IF_POOR * fragment.poor * scale
            survey.shares[index, each] = share


@helper
def _sum_traits(cell: Cell, survey: Survey) -> None:
    haplotypes = len(cell.masks)
    for haplotype in range(haplotypes + 1):
        survey.support[haplotype] = 0
        for trait in range(TRAIT_COUNT + 1):
            survey.sums[haplotype, trait] = 0.0
    for index in range(len(cell.fragments)):
        fragment, favourite, rivals = cell.fragments[index], 0, 0
        for haplotype in range(haplotypes):
            is_rival = cell.likelihoods[index * haplotypes + haplotype] > TELLING
            favourite, rivals = favourite + haplotype * is_rival, rivals + is_rival
        for row in (haplotypes, favourite):
            survey.support[row] += 1
            survey.sums[row, MISMATCHES] += fragment.mismatches
            survey.sums[row, ODDNESS] += fragment.odd
            survey.sums[row, LOW_MAPQ] += TOP_MAPQ - fragment.mapq
            survey.sums[row, TRAIT_COUNT] += float(fragment.mapq) * fragment.mapq
            if rivals > 1:
                break


@helper
def mapping_quality(survey: Survey, haplotype: int) -> int:
    """The root mean square MAPQ of the fragments that favour a haplotype."""
    return int(math.sqrt(survey.sums[haplotype, TRAIT_COUNT] / max(survey.support[haplotype], 1)))


@helper
def _trait_bin(cell: Cell, survey: Survey, haplotype: int, trait: int) -> int:
    own, everyone = survey.support[haplotype], len(cell.masks)
    value, others = survey.sums[haplotype, trait] / max(own, 1), survey.support[everyone] - own
    if trait == EXCESS_DEPTH:
        value = 1.0 if long_alleles(cell.alleles) else cell.excess_depth
    elif trait != LOW_MAPQ:
        rest = survey.sums[everyone, trait] - survey.sums[haplotype, trait]
        value = value - rest / others if others else 0.0
    level = 0
    for edge in range(TRAIT_EDGES.shape[1]):
        level += value >= TRAIT_EDGES[trait, edge]
    return level


@helper
def _discounted(ratio: float) -> float:
    """A read's odd traits go together, so they count only to the power of three quarters."""
    return ratio if ratio < 1 else math.sqrt(ratio * math.sqrt(ratio))


@helper
def _set_rates(library: Library, cell: Cell, survey: Survey, haplotype: int) -> None:
    """Weigh a haplotype's traits, as a paralog's against a true variant's."""
    of_reads = of_depth = 1.0
    for trait in range(TRAIT_COUNT):
        level = survey.bins[haplotype, trait] = _trait_bin(cell, survey, haplotype, trait)
        ratio = PARALOG_TRAITS[trait, level] / library.traits[cell.kind, trait, level]
        if trait == EXCESS_DEPTH:
            of_depth = ratio
        else:
            of_reads *= ratio
    of_reads = _discounted(of_reads)
    ambiguity = _AMBIGUITY[mapping_quality(survey, haplotype)]
    for each in range(EXPLANATION_COUNT):
        rate = library.artefact_rate[cell.kind, each]
        if TOUCHED[each] == PARALOGOUS_READS:
            rate *= of_reads * (
                of_depth if SHARES[each] >= _DOUBLES_THE_DEPTH else math.sqrt(of_depth)
            )
            rate += AMBIGUOUS[each] * ambiguity
        survey.rates[haplotype, each] = rate * survey.possible[each]


@helper
def survey_cell(library: Library, cell: Cell, survey: Survey) -> None:
    scatter = 0.0
    for index in range(1, len(cell.fragments)):
        scatter += cell.fragments[index].scatter
    survey.power[0] = 1 / (1 / temper(library, len(cell.fragments)) + scatter)
    _set_balance(library, cell, survey)
    _set_shares(cell, survey)
    _sum_traits(cell, survey)
    for haplotype in range(len(cell.masks)):
        if survey.support[haplotype]:
            _set_rates(library, cell, survey, haplotype)
