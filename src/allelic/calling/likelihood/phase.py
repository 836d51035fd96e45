"""Phase between diploid loci that fragments link, and what it says about their genotypes.

A true heterozygote's alleles follow the two chromosomes, as its neighbours tell them apart.
Errors fall on both, and a run of reads from one chromosome says nothing about the other. This is
the idea of Longshot (Edge and Bansal 2019), with one greedy pass in place of its iteration.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.evidence.fragments import Evidence, Fragments, fragments_of, likelihoods_of
from allelic.calling.genotypes import Likelihoods, genotypes_of, nth_genotype
from allelic.calling.model.artefacts import Libraries, temper
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.jit.compiled import Array, Row, helper, kernel, row_type

UNPHASED = -1
_DOUBT = 0.004  # the least chance that a locus misleads about one fragment; tuned
LEAST_LINK = math.log(30)  # the odds that join two loci, which one clean fragment gives
_UNRELATED = 0.005  # the chance that a true heterozygote does not follow its neighbours; tuned
# That the neighbours of a paralog's allele are so too, yet called: about the share of false calls.
_PARALOGOUS_NEIGHBOUR = 0.003
_SUREST, _LARGEST_LOG_GAIN, _SAFE_PRODUCT = 1e30, 60.0, 1e-200  # these only keep doubles in range

Phase = Row
PHASE = row_type(
    set="i4",  # the first locus of its phase set, or UNPHASED
    swapped="?",  # whether the genotype's second haplotype lies on the set's first chromosome
    linked="?",  # whether the set holds another locus
)


class Phases(NamedTuple):
    genotypes: Array  # (loci, samples) the number of each cell's genotype, or UNPHASED if in doubt
    cells: Array  # (loci, samples) PHASE rows
    sets: Array  # by fragment number, the phase set that it met first, or UNPHASED
    odds: Array  # that the fragment comes from that set's first chromosome


def link_loci(likelihoods: Likelihoods, evidence: Evidence, genotypes: Array) -> Phases:
    """Phase the heterozygotes among ``genotypes``."""
    sets, odds = np.full(evidence.numbered, UNPHASED, np.int32), np.ones(evidence.numbered)
    phases = Phases(genotypes, np.zeros(genotypes.shape, PHASE), sets, odds)
    _link(likelihoods, evidence, np.zeros(len(genotypes) + 1), phases)
    return phases


def phase_gains(
    likelihoods: Likelihoods, evidence: Evidence, libraries: Libraries, phases: Phases
) -> Array:
    """By genotype, how much likelier the reads are once other loci tell their chromosomes."""
    gains = np.ones(likelihoods.of.size)
    _set_gains(likelihoods, evidence, libraries, phases, np.zeros(len(phases.cells) + 1), gains)
    return gains


@helper
def _odds(row: Array, pair: Array) -> float:
    """That a fragment with these likelihoods comes from the first of two haplotypes."""
    return float((row[pair[0]] + _DOUBT) / (row[pair[1]] + _DOUBT))


@helper
def link_odds(one: Any, other: Any) -> Any:
    """That two chromosomes are the same, from a fragment's odds of coming from each."""
    return (one * other + 1) / (one + other)


@helper
def _leading_set(fragments: Fragments, phases: Phases, votes: Array) -> int:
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


@helper
def _log_link(
    fragments: Fragments, table: Array, pair: Array, neighbour: int, phases: Phases
) -> float:
    """The log odds that a pair's first haplotype lies on a phase set's first chromosome."""
    link, haplotypes = 0.0, len(table) // len(fragments)
    for index in range(len(fragments)):
        if phases.sets[fragments[index].fragment] == neighbour:
            there = phases.odds[fragments[index].fragment]
            here = _odds(table[index * haplotypes :], pair)
            link += math.log(link_odds(there, here))
    return link


@helper
def _assign(fragments: Fragments, table: Array, pair: Array, phase: Phase, phases: Phases) -> None:
    """Add what a phased locus says of its fragments' chromosomes."""
    haplotypes = len(table) // len(fragments)
    for index in range(len(fragments)):
        fragment, here = fragments[index].fragment, _odds(table[index * haplotypes :], pair)
        if phases.sets[fragment] == UNPHASED:
            phases.sets[fragment] = phase.set
        if phases.sets[fragment] == phase.set:
            odds = phases.odds[fragment] * (1 / here if phase.swapped else here)
            phases.odds[fragment] = min(max(odds, 1 / _SUREST), _SUREST)


@kernel
def _link(likelihoods: Likelihoods, evidence: Evidence, votes: Array, phases: Phases) -> None:
    hypotheses, pair = likelihoods.of, np.empty(2, np.int64)
    for number in range(len(hypotheses.loci)):
        haplotypes = len(masks_of(hypotheses.haplotypes, number))
        for sample in range(hypotheses.ploidy.shape[1]):
            phase, genotype = phases.cells[number, sample], phases.genotypes[number, sample]
            phase.set = UNPHASED if genotype == UNPHASED else number
            if genotype == UNPHASED or hypotheses.ploidy[number, sample] != 2:
                continue
            nth_genotype(genotype, 2, pair)
            if pair[0] == pair[1]:
                continue
            fragments = fragments_of(evidence, number, sample)
            table = likelihoods_of(evidence, number, sample, haplotypes)
            neighbour = _leading_set(fragments, phases, votes)
            if neighbour != UNPHASED:
                link = _log_link(fragments, table, pair, neighbour, phases)
                if abs(link) > LEAST_LINK:
                    phase.set, phase.swapped = neighbour, link < 0
                    phase.linked = phases.cells[neighbour, sample].linked = True
            _assign(fragments, table, pair, phase, phases)


@helper
def _log_gain(table: Array, pair: Array, first_share: Array) -> float:
    """How much likelier a heterozygote's fragments are once their chromosomes are known."""
    straight = crossed = 1.0
    scale, haplotypes = 0.0, len(table) // len(first_share)
    for index in range(len(first_share)):
        one, other = table[index * haplotypes + pair[0]], table[index * haplotypes + pair[1]]
        lean = (2 * first_share[index] - 1) * (one - other) / (one + other)
        straight, crossed = straight * (1 + lean), crossed * (1 - lean)
        if not _SAFE_PRODUCT < straight + crossed < 1 / _SAFE_PRODUCT:
            total = straight + crossed
            straight, crossed, scale = straight / total, crossed / total, scale + math.log(total)
    return scale + math.log((straight + crossed) / 2)


@kernel
def _set_gains(
    likelihoods: Likelihoods,
    evidence: Evidence,
    libraries: Libraries,
    phases: Phases,
    votes: Array,
    gains: Array,
) -> None:
    hypotheses, pair = likelihoods.of, np.empty(2, np.int64)
    all_shares = np.empty(len(evidence.fragments))
    for number in range(len(hypotheses.loci)):
        haplotypes = len(masks_of(hypotheses.haplotypes, number))
        for sample in range(len(libraries)):
            phase, fragments = phases.cells[number, sample], fragments_of(evidence, number, sample)
            neighbour = _leading_set(fragments, phases, votes)
            alone = neighbour == UNPHASED or (neighbour == number and not phase.linked)
            if alone or hypotheses.ploidy[number, sample] != 2:
                continue

            # The chance that each fragment is from the first chromosome, by the set's other loci.
            table = likelihoods_of(evidence, number, sample, haplotypes)
            shares = all_shares[: len(fragments)]
            doubt = _DOUBT + libraries[sample].contamination  # whose reads follow neither
            nth_genotype(phases.genotypes[number, sample], 2, pair)
            for index in range(len(fragments)):
                fragment, odds = fragments[index].fragment, 1.0
                if phases.sets[fragment] == neighbour:
                    odds = phases.odds[fragment]
                    if phase.set == neighbour:  # take back this locus's own say
                        here = _odds(table[index * haplotypes :], pair)
                        odds *= here if phase.swapped else 1 / here
                shares[index] = doubt + (1 - 2 * doubt) * odds / (1 + odds)

            part, best_gain = genotypes_of(hypotheses, number, sample), 1.0
            power = temper(libraries[sample], len(fragments))
            first_genotype(pair, 2)
            for at in range(part.start, part.stop):
                if pair[0] != pair[1]:
                    log_gain = min(power * _log_gain(table, pair, shares), _LARGEST_LOG_GAIN)
                    gains[at] = (1 - _UNRELATED) * math.exp(log_gain) + _UNRELATED
                    best_gain = max(best_gain, gains[at])
                next_genotype(pair, 2)
            # A paralog's reads agree with each other as well as a chromosome's do.
            paralogous = likelihoods.paralogous[number, sample] * _PARALOGOUS_NEIGHBOUR
            gains[part.start] = 1 + paralogous * (best_gain - 1)
