"""Phase between diploid loci that fragments link, and what it says about their genotypes.

A true heterozygote's alleles follow the two chromosomes, as its neighbours tell them apart.
Errors fall on both, and a run of reads from one chromosome says nothing about the other.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import Haplotypes, masks_of
from allelic.calling.evidence.fragments import Evidence, fragments_of, likelihoods_of
from allelic.calling.genotyping.genotypes import (
    UNPHASED,
    Genotypes,
    cell_start,
    foreign_share,
    nth_genotype,
)
from allelic.calling.model import temper
from allelic.genetics.genotypes import first_genotype, genotype_count, next_genotype
from allelic.jit.compiled import Array, Row, helper, kernel

_DOUBT = 0.004  # the least chance that a locus misleads about one fragment
_SUREST, _LARGEST_LOG_GAIN = 1e30, 60.0
_LEAST_LINK = math.log(30)
_UNRELATED = 0.005  # the chance that a true heterozygote does not follow its neighbours
_FOREIGN_NEIGHBOUR = 0.05  # that the neighbours of a foreign allele are foreign, yet called
_SAFE_PRODUCT = 1e-200


class Phases(NamedTuple):
    """By fragment number."""

    sets: Array  # the phase set that the fragment met first, or UNPHASED
    odds: Array  # that it comes from that set's first chromosome


def link_loci(
    haplotypes: Haplotypes,
    evidence: Evidence,
    genotypes: Genotypes,
    fragments: int,
    confidence: float,
) -> Phases:
    """Phase the heterozygotes that are called with at least that confidence."""
    phases = Phases(np.full(fragments, UNPHASED, np.int32), np.ones(fragments))
    _link(haplotypes, evidence, genotypes, confidence, np.zeros(len(haplotypes.first)), phases)
    return phases


@helper
def _odds(evidence: Evidence, cell: int, index: int, haplotypes: int, pair: Array) -> float:
    """That a fragment comes from the first of two haplotypes."""
    at = evidence.first_likelihood[cell] + index * haplotypes
    return float(
        (evidence.likelihoods[at + pair[0]] + _DOUBT)
        / (evidence.likelihoods[at + pair[1]] + _DOUBT)
    )


@helper
def _leading_set(fragments: Array, phases: Phases, votes: Array) -> int:
    """The phase set that most of these fragments belong to. ``votes`` starts and ends all zero."""
    best = UNPHASED
    for index in range(len(fragments)):
        chosen = phases.sets[fragments[index].fragment]
        if chosen != UNPHASED:
            votes[chosen] += 1
            best = chosen if best == UNPHASED or votes[chosen] > votes[best] else best
    for index in range(len(fragments)):
        votes[phases.sets[fragments[index].fragment]] = 0
    return best


@kernel
def _link(
    haplotypes: Haplotypes,
    evidence: Evidence,
    genotypes: Genotypes,
    confidence: float,
    votes: Array,
    phases: Phases,
) -> None:
    samples, pair = len(genotypes.calls) // max(len(haplotypes.first) - 1, 1), np.empty(2, np.int64)
    for cell in range(len(genotypes.calls)):
        number, call = cell // samples, genotypes.calls[cell]
        call.phase_set, call.swapped, call.linked = UNPHASED, False, False
        if call.confidence < confidence or not call.informative:
            continue
        call.phase_set = number
        if genotypes.ploidy[cell] != 2:
            continue
        nth_genotype(call.best, 2, pair)
        if pair[0] == pair[1]:
            continue
        count = len(masks_of(haplotypes, number))
        fragments = fragments_of(evidence, cell)
        neighbour, link = _leading_set(fragments, phases, votes), 0.0
        for index in range(len(fragments) * (neighbour != UNPHASED)):
            if phases.sets[fragments[index].fragment] == neighbour:
                there = phases.odds[fragments[index].fragment]
                here = _odds(evidence, cell, index, count, pair)
                link += math.log((there * here + 1) / (there + here))
        if abs(link) > _LEAST_LINK:
            call.phase_set, call.swapped = neighbour, link < 0
            call.linked = genotypes.calls[neighbour * samples + cell % samples].linked = True
        for index in range(len(fragments)):
            fragment, here = fragments[index].fragment, _odds(evidence, cell, index, count, pair)
            if phases.sets[fragment] == UNPHASED:
                phases.sets[fragment] = call.phase_set
            if phases.sets[fragment] == call.phase_set:
                odds = phases.odds[fragment] * (1 / here if call.swapped else here)
                phases.odds[fragment] = min(max(odds, 1 / _SUREST), _SUREST)


@helper
def _log_gain(likelihoods: Array, haplotypes: int, pair: Array, first_share: Array) -> float:
    """How much likelier a heterozygote's fragments are once their chromosomes are known."""
    straight = crossed = 1.0
    scale = 0.0
    for index in range(len(first_share)):
        one = likelihoods[index * haplotypes + pair[0]]
        other = likelihoods[index * haplotypes + pair[1]]
        lean = (2 * first_share[index] - 1) * (one - other) / (one + other)
        straight, crossed = straight * (1 + lean), crossed * (1 - lean)
        if not _SAFE_PRODUCT < straight + crossed < 1 / _SAFE_PRODUCT:
            total = straight + crossed
            straight, crossed, scale = straight / total, crossed / total, scale + math.log(total)
    return scale + math.log((straight + crossed) / 2)


@helper
def _set_shares(
    evidence: Evidence,
    cell: int,
    call: Row,
    haplotypes: int,
    neighbour: int,
    phases: Phases,
    pair: Array,
    out: Array,
) -> None:
    """The chance that each fragment is from a set's first chromosome, by the set's other loci."""
    nth_genotype(call.best, 2, pair)
    for index in range(len(out)):
        fragment, odds = evidence.fragments[evidence.first[cell] + index].fragment, 1.0
        if phases.sets[fragment] == neighbour:
            odds = phases.odds[fragment]
            if call.phase_set == neighbour:  # take back this locus's own say
                here = _odds(evidence, cell, index, haplotypes, pair)
                odds *= here if call.swapped else 1 / here
        out[index] = _DOUBT + (1 - 2 * _DOUBT) * odds / (1 + odds)


@kernel
def use_phase(
    haplotypes: Haplotypes,
    evidence: Evidence,
    models: Array,
    phases: Phases,
    genotypes: Genotypes,
    priors: Array,
) -> None:
    """Scale the heterozygotes' priors by how well they agree with other loci. PL stays as it is."""
    pair, votes = np.empty(2, np.int64), np.zeros(len(haplotypes.first))
    all_shares = np.empty(len(evidence.fragments))
    for cell in range(len(genotypes.calls)):
        number, sample, call = cell // len(models), cell % len(models), genotypes.calls[cell]
        neighbour = _leading_set(fragments_of(evidence, cell), phases, votes)
        alone = neighbour == UNPHASED or (neighbour == number and not call.linked)
        if alone or genotypes.ploidy[cell] != 2:
            continue
        count, shares = len(masks_of(haplotypes, number)), all_shares[: evidence.sizes[cell]]
        _set_shares(evidence, cell, call, count, neighbour, phases, pair, shares)
        start = cell_start(genotypes, number, sample, len(models))
        likelihoods = likelihoods_of(evidence, cell, count)
        power, main_gain = temper(models[sample], len(shares)), 1.0
        first_genotype(pair, 2)
        for at in range(start, start + genotype_count(count, 2)):
            if pair[0] != pair[1]:
                log_gain = power * _log_gain(likelihoods, count, pair, shares)
                gain = (1 - _UNRELATED) * math.exp(min(log_gain, _LARGEST_LOG_GAIN)) + _UNRELATED
                priors[at] *= gain
                main_gain = max(gain, 1.0) if pair[0] == 0 and pair[1] == call.main else main_gain
            next_genotype(pair, 2)
        # Foreign reads agree with each other as well as a chromosome's do.
        priors[start] *= 1 + foreign_share(call) * _FOREIGN_NEIGHBOUR * (main_gain - 1)
