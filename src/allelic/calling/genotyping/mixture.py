"""The likelihood of each genotype: a mixture over the artefacts that may lie on top of it.

An artefact makes some of a locus's reads show a haplotype that the genotype lacks. Its prior is
paid once for the locus, however many reads it explains.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates
from allelic.calling.evidence.fragments import BACKWARD, FORWARD, TOP_MAPQ, Evidence
from allelic.calling.genotyping.genotypes import Genotypes, cell_start, novelty, set_allele_priors
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes
from allelic.calling.model import (
    CLEAN,
    EXCESS_DEPTH,
    EXPLANATIONS,
    FEW_FOREIGN,
    FOREIGN_COPY,
    FOREIGN_TRAITS,
    FORWARD_BURST,
    INDEL,
    LOW_MAPQ,
    MINORITY,
    MISMATCHES,
    ODDNESS,
    READ_ENDS,
    REVERSE_BURST,
    SNV,
    TRACE,
    TRAIT_EDGES,
    TRAITS,
)
from allelic.compiled import Array, Row, helper, kernel
from allelic.formats.ploidy import MOST_PLOIDY
from allelic.population.variant_genotypes import first_genotype, genotype_count, next_genotype
from allelic.reads.batch import GRAIN
from allelic.reads.scan import SUBSTITUTE

TELLING = 0.4  # a fragment supports a haplotype if every other is less likely than this

_EXPLANATIONS = len(EXPLANATIONS)
_TRAITS = len(TRAITS)
_TRACE_SHARE, _MINORITY_SHARE = 0.06, 0.16
_BURST_SHARE, _POOR_BURST_SHARE, _END_SHARE = 0.2, 0.55, 0.5
_FEW_FOREIGN_SHARE, _FOREIGN_COPY_SHARE = 0.22, 0.5
_POOR_READ = 0.002
_READ_END = 8
_NOTHING_NEW = 0.3  # the prior of an artefact that shows only alleles of the genotype, or none
_NEAR_GRAINS, _FAR_GRAINS = 6, 16  # the stretch on each side of a locus that gives its usual depth
_SAFE_PRODUCT = 48  # fragments whose likelihoods can be multiplied without underflow
_LEAST_LOG_LIKELIHOOD = -600.0


class Scratch(NamedTuple):
    shares: Array  # (fragments, explanations) the chance that the artefact made each fragment
    support: Array  # (haplotypes + 1,) fragments; the last counts all of them, as in the next
    sums: Array  # (haplotypes + 1, traits)
    bins: Array  # (haplotypes, traits)
    foreignness: Array  # (haplotypes, explanations) how much the traits favour each
    balance: Array  # (haplotypes,)
    allele_priors: Array
    genotype: Array
    products: Array  # (explanations,)
    table: Array  # (genotypes, explanations) the last cell's log-likelihoods, priors included


def new_scratch(evidence: Evidence, genotypes: Genotypes) -> Scratch:
    most = MOST_HAPLOTYPES + 2
    samples = len(genotypes.calls) // max(len(genotypes.first) - 1, 1)
    return Scratch(
        np.zeros((evidence.count.max(initial=0), _EXPLANATIONS)),
        np.empty(most, np.int64),
        np.empty((most, _TRAITS)),
        np.empty((most, _TRAITS), np.int64),
        np.ones((most, _EXPLANATIONS)),
        np.empty(most),
        np.empty(64),
        np.empty(MOST_PLOIDY, np.int64),
        np.empty(_EXPLANATIONS),
        np.empty((np.diff(genotypes.first).max(initial=0) // max(samples, 1), _EXPLANATIONS)),
    )


@helper
def temper(model: Row, fragments: int) -> float:
    """Reads of one locus are correlated, so their evidence saturates with depth."""
    return float(1 / (1 + model.overdispersion * (fragments - 1)))


@helper
def set_balance(model: Row, alleles: Array, locus: Row, masks: Array, balance: Array) -> None:
    """How readily each haplotype's reads are aligned, against the reference's."""
    indels = 0
    for bit in range(locus.alleles):
        indels |= int(alleles[locus.first_allele + bit].kind != SUBSTITUTE) << bit
    for haplotype in range(len(masks)):
        kind = INDEL if masks[haplotype] & indels else SNV
        balance[haplotype] = model.allele_balance[kind] if masks[haplotype] else 1.0


@helper
def _depth_ratio(coverage: Array, locus: Row) -> float:
    """The depth at a locus over that of its better-covered side."""
    here, left, right = locus.start // GRAIN, 0.0, 0.0
    for distance in range(_NEAR_GRAINS, _FAR_GRAINS):
        left += coverage[max(here - distance, 0)]
        right += coverage[min(here + distance, len(coverage) - 1)]
    return float(coverage[here] * (_FAR_GRAINS - _NEAR_GRAINS) / max(left, right, 1.0))


@helper
def _survey(
    fragments: Array, likelihoods: Array, haplotypes: int, ploidy: int, scratch: Scratch
) -> None:
    """Sum the traits of each haplotype's fragments, and set each fragment's shares."""
    for haplotype in range(haplotypes + 1):
        scratch.support[haplotype] = 0
        for trait in range(_TRAITS):
            scratch.sums[haplotype, trait] = 0.0
    at_ends = 0
    for index in range(len(fragments)):
        at_ends += fragments[index].to_end < _READ_END
    scale = min(1.0, 2 / ploidy)
    for index in range(len(fragments)):
        fragment, favourite, rivals, worst = fragments[index], 0, 0, 1.0
        for haplotype in range(haplotypes):
            likelihood = likelihoods[index * haplotypes + haplotype]
            favourite = haplotype if likelihood == 1 else favourite
            rivals += likelihood > TELLING
            worst = min(worst, likelihood)
        for total in range(1 + (rivals == 1)):
            row = favourite if total else haplotypes
            scratch.support[row] += 1
            scratch.sums[row, MISMATCHES] += fragment.mismatches
            scratch.sums[row, ODDNESS] += fragment.odd
            scratch.sums[row, LOW_MAPQ] += TOP_MAPQ - fragment.mapq
        burst = (_POOR_BURST_SHARE if worst > _POOR_READ else _BURST_SHARE) * scale
        shares = scratch.shares[index]
        shares[TRACE], shares[MINORITY] = _TRACE_SHARE * scale, _MINORITY_SHARE * scale
        shares[FORWARD_BURST] = burst * (fragment.strands == FORWARD)
        shares[REVERSE_BURST] = burst * (fragment.strands == BACKWARD)
        # Where every read ends at the same place, as in amplicons, that is no cause for doubt.
        shares[READ_ENDS] = (
            _END_SHARE * (fragment.to_end < _READ_END) * (1 - at_ends / len(fragments))
        )
        shares[FEW_FOREIGN], shares[FOREIGN_COPY] = (
            _FEW_FOREIGN_SHARE * scale,
            _FOREIGN_COPY_SHARE * scale,
        )


@helper
def _judge_traits(
    model: Row, kind: int, depth_ratio: float, haplotypes: int, scratch: Scratch
) -> None:
    for haplotype in range(haplotypes):
        own, others = (
            scratch.support[haplotype],
            scratch.support[haplotypes] - scratch.support[haplotype],
        )
        ratio = 1.0
        for trait in range(_TRAITS):
            value = scratch.sums[haplotype, trait] / max(own, 1)
            if trait == EXCESS_DEPTH:
                scratch.foreignness[haplotype, FEW_FOREIGN], value = ratio, depth_ratio
            elif trait != LOW_MAPQ:
                rest = scratch.sums[haplotypes, trait] - scratch.sums[haplotype, trait]
                value = value - rest / others if others else 0.0
            level = 0
            for edge in range(TRAIT_EDGES.shape[1]):
                level += value >= TRAIT_EDGES[trait, edge]
            scratch.bins[haplotype, trait] = level
            ratio *= FOREIGN_TRAITS[trait, level] / model.traits[kind, trait, level]
        scratch.foreignness[haplotype, FOREIGN_COPY] = ratio


@helper
def _intruder(ploidy: int, haplotypes: int, scratch: Scratch) -> int:
    """The haplotype with the most reads of those that the genotype lacks, or -1."""
    best, most = -1, 0
    for haplotype in range(haplotypes):
        lacking = True
        for copy in range(ploidy):
            lacking &= scratch.genotype[copy] != haplotype
        if lacking and scratch.support[haplotype] > most:
            best, most = haplotype, scratch.support[haplotype]
    return best


@helper
def _explain(
    likelihoods: Array, haplotypes: int, ploidy: int, intruder: int, scratch: Scratch, out: Array
) -> None:
    """The log-likelihood of the fragments under each explanation of one genotype."""
    genotype, products, total = scratch.genotype, scratch.products, 0.0
    for copy in range(ploidy):
        total += scratch.balance[genotype[copy]]
    explanations = _EXPLANATIONS if intruder >= 0 else 1
    for explanation in range(_EXPLANATIONS):
        out[explanation] = 0.0
    count = len(likelihoods) // haplotypes
    for first in range(0, count, _SAFE_PRODUCT):
        for explanation in range(_EXPLANATIONS):
            products[explanation] = 1.0
        for index in range(first, min(first + _SAFE_PRODUCT, count)):
            own = 0.0
            for copy in range(ploidy):
                own += (
                    scratch.balance[genotype[copy]]
                    * likelihoods[index * haplotypes + genotype[copy]]
                )
            own /= total
            other = likelihoods[index * haplotypes + max(intruder, 0)]
            for explanation in range(_EXPLANATIONS):
                products[explanation] *= own + scratch.shares[index, explanation] * (other - own)
        for explanation in range(explanations):
            out[explanation] += math.log(products[explanation])


@helper
def _mix(
    model: Row,
    kind: int,
    masks: Array,
    likelihoods: Array,
    ploidy: int,
    scratch: Scratch,
    out: Array,
) -> float:
    """The log-likelihood of ``scratch.genotype``. ``out`` gets each explanation's part of it."""
    intruder = _intruder(ploidy, len(masks), scratch)
    _explain(likelihoods, len(masks), ploidy, intruder, scratch, out)
    power, known = temper(model, len(likelihoods) // len(masks)), 0
    peak = out[CLEAN] = out[CLEAN] * power
    if intruder < 0:
        for explanation in range(1, _EXPLANATIONS):
            out[explanation] = -math.inf
        return float(peak)
    for copy in range(ploidy):
        known |= masks[scratch.genotype[copy]]
    prior = min(novelty(masks[intruder], known, scratch.allele_priors), _NOTHING_NEW)
    for explanation in range(1, _EXPLANATIONS):
        odds = model.artefact_odds[kind, explanation] * scratch.foreignness[intruder, explanation]
        out[explanation] = out[explanation] * power + math.log(min(prior * odds, _NOTHING_NEW))
        peak = max(peak, out[explanation])
    total = 0.0
    for explanation in range(_EXPLANATIONS):
        total += math.exp(out[explanation] - peak)
    return float(peak + math.log(total))


@helper
def _summarise(call: Row, haplotypes: int, reference_likelihood: float, scratch: Scratch) -> None:
    """Keep what the M-step needs."""
    main = min(1, haplotypes - 1)
    for haplotype in range(2, haplotypes):
        main = haplotype if scratch.support[haplotype] > scratch.support[main] else main
    call.main, call.main_reads, call.reference_reads = (
        main,
        scratch.support[main],
        scratch.support[0],
    )
    for trait in range(_TRAITS):
        call.traits[trait] = scratch.bins[main, trait]
    for explanation in range(_EXPLANATIONS):
        expected = 0.0
        for index in range(scratch.support[haplotypes]):
            expected += scratch.shares[index, explanation]
        call.artefact_reads[explanation] = expected
        call.explanations[explanation] = math.exp(
            scratch.table[0, explanation] - reference_likelihood
        )


@kernel
def set_likelihoods(
    candidates: Candidates,
    loci: Array,
    haplotypes: Haplotypes,
    evidence: Evidence,
    models: Array,
    scratch: Scratch,
    genotypes: Genotypes,
) -> None:
    for cell in range(len(genotypes.calls)):
        number, sample = cell // len(models), cell % len(models)
        locus, model, call, ploidy = (
            loci[number],
            models[sample],
            genotypes.calls[cell],
            genotypes.ploidy[cell],
        )
        if ploidy == 0 or evidence.count[cell] == 0:
            continue
        masks = haplotypes.masks[haplotypes.first[number] : haplotypes.first[number + 1]]
        fragments = evidence.fragments[evidence.first[cell] :][: evidence.count[cell]]
        likelihoods = evidence.likelihoods[evidence.first_likelihood[cell] :][
            : len(fragments) * len(masks)
        ]
        kind = INDEL if locus.has_indel else SNV
        set_allele_priors(model, candidates.alleles, locus, scratch.allele_priors)
        set_balance(model, candidates.alleles, locus, masks, scratch.balance)
        _survey(fragments, likelihoods, len(masks), ploidy, scratch)
        _judge_traits(
            model, kind, _depth_ratio(candidates.coverage[sample], locus), len(masks), scratch
        )

        start = cell_start(genotypes, number, sample, len(models))
        out = genotypes.log_likelihoods[start : start + genotype_count(len(masks), ploidy)]
        best, worst = -math.inf, math.inf
        first_genotype(scratch.genotype, ploidy)
        for index in range(len(out)):
            out[index] = _mix(
                model, kind, masks, likelihoods, ploidy, scratch, scratch.table[index]
            )
            best, worst = max(best, out[index]), min(worst, out[index])
            next_genotype(scratch.genotype, ploidy)
        _summarise(call, len(masks), out[0], scratch)
        call.informative = best - worst > 0.1
        for index in range(len(out)):
            out[index] = max(out[index] - best, _LEAST_LOG_LIKELIHOOD)
