"""The likelihood of each genotype: a mixture over the artefacts that may lie on top of it.

An artefact makes some of a locus's reads show a haplotype that the genotype lacks. Its prior is
paid once for the locus, however many reads it explains.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes, masks_of
from allelic.calling.evidence.fragments import Evidence, fragments_of, likelihoods_of
from allelic.calling.genotyping.artefacts import (
    Survey,
    depth_ratio,
    judge_traits,
    new_survey,
    set_shares,
    sum_traits,
)
from allelic.calling.genotyping.genotypes import Genotypes, cell_start, novelty, set_allele_priors
from allelic.calling.model import CLEAN, EXPLANATIONS, SNV, TRAITS, temper
from allelic.genetics.genotypes import first_genotype, genotype_count, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel
from allelic.reads.scan import SUBSTITUTE

_EXPLANATIONS, _TRAITS = len(EXPLANATIONS), len(TRAITS)
# By explanation: whether its poor reads may show any haplotype, and not just one;
_SCATTERS = np.array([0, 0, 0, 1, 1, 0, 0, 0], np.float64)
# and what stands for the allele's prior when it brings no new allele, as when reads show REF.
_NOTHING_NEW = np.array([1, 0.02, 0.02, 0.005, 0.005, 0.3, 0.1, 0.1])
_ARTEFACT_CLUSTERING = 100.0  # artefacts bring neighbouring alleles more readily than variants do
_LIKELIEST_ARTEFACT = 0.3
_SAFE_PRODUCT = 32  # fragments whose likelihoods can be multiplied without underflow
_LEAST_LOG_LIKELIHOOD = -600.0


class Scratch(NamedTuple):
    survey: Survey
    balance: Array  # (haplotypes,)
    allele_priors: Array
    genotype: Array
    products: Array  # (explanations,)
    table: Array  # (genotypes, explanations) each one's share, in the last cell


def new_scratch(evidence: Evidence, genotypes: Genotypes) -> Scratch:
    samples = len(genotypes.calls) // max(len(genotypes.first) - 1, 1)
    return Scratch(
        new_survey(evidence.sizes.max(initial=0)),
        np.empty(MOST_HAPLOTYPES + 1),
        np.empty(64),
        np.empty(MOST_PLOIDY, np.int64),
        np.empty(_EXPLANATIONS),
        np.empty((np.diff(genotypes.first).max(initial=0) // max(samples, 1), _EXPLANATIONS)),
    )


@helper
def _set_balance(model: Row, alleles: Array, locus: Row, masks: Array, balance: Array) -> None:
    """How readily each haplotype's reads are aligned, against the reference's."""
    indels = 0
    for bit in range(locus.alleles):
        indels |= int(alleles[locus.first_allele + bit].kind != SUBSTITUTE) << bit
    for haplotype in range(len(masks)):
        kind = locus.kind if masks[haplotype] & indels else SNV
        balance[haplotype] = model.allele_balance[kind] if masks[haplotype] else 1.0


@helper
def _intruder(ploidy: int, haplotypes: int, scratch: Scratch) -> int:
    """The haplotype with the most reads of those that the genotype lacks, or -1."""
    best, most = -1, 0
    for haplotype in range(haplotypes):
        lacking = True
        for copy in range(ploidy):
            lacking &= scratch.genotype[copy] != haplotype
        if lacking and scratch.survey.support[haplotype] > most:
            best, most = haplotype, scratch.survey.support[haplotype]
    return best


@helper
def _multiply(
    likelihoods: Array,
    span: tuple[int, int],
    haplotypes: int,
    ploidy: int,
    intruder: int,
    scratch: Scratch,
) -> None:
    """The likelihood of a span of the fragments under each explanation of one genotype."""
    genotype, products, survey, total = scratch.genotype, scratch.products, scratch.survey, 0.0
    for copy in range(ploidy):
        total += scratch.balance[genotype[copy]]
    for explanation in range(_EXPLANATIONS):
        products[explanation] = 1.0
    for index in range(*span):
        row, own, scattered = likelihoods[index * haplotypes :], 0.0, 0.0
        for copy in range(ploidy):
            own += scratch.balance[genotype[copy]] * row[genotype[copy]]
        own /= total
        if intruder < 0:
            products[CLEAN] *= own
            continue
        for haplotype in range(haplotypes * (haplotypes > 2 and survey.poor[index] > 0)):
            lacking = (haplotype != genotype[0]) & (haplotype != genotype[ploidy - 1])
            scattered = max(
                scattered, (row[haplotype] * lacking - row[intruder]) * survey.poor[index]
            )
        shares, gain = survey.shares[index], row[intruder] - own
        for explanation in range(_EXPLANATIONS):
            products[explanation] *= own + shares[explanation] * (
                gain + _SCATTERS[explanation] * scattered
            )


@helper
def _explain(
    model: Row,
    likelihoods: Array,
    haplotypes: int,
    ploidy: int,
    intruder: int,
    scratch: Scratch,
    out: Array,
) -> float:
    """Write each explanation's tempered likelihood to ``out``, and return the log of their unit."""
    count, possible = len(likelihoods) // haplotypes, _EXPLANATIONS if intruder >= 0 else 1
    power, peak = temper(model, count), -math.inf
    for explanation in range(_EXPLANATIONS):
        out[explanation] = 0.0
    for first in range(0, count, _SAFE_PRODUCT):
        span = first, min(first + _SAFE_PRODUCT, count)
        _multiply(likelihoods, span, haplotypes, ploidy, intruder, scratch)
        for explanation in range(possible):
            product = scratch.products[explanation]
            out[explanation] += product if power == 1 else power * math.log(product)
    if power == 1:  # so few reads that no logarithm was needed
        return 0.0
    for explanation in range(possible):
        peak = max(peak, out[explanation])
    for explanation in range(possible):
        out[explanation] = math.exp(max(out[explanation] - peak, _LEAST_LOG_LIKELIHOOD))
    return peak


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
    """The log-likelihood of ``scratch.genotype``. ``out`` gets each explanation's share of it."""
    intruder, known = _intruder(ploidy, len(masks), scratch), 0
    log_unit, total = _explain(model, likelihoods, len(masks), ploidy, intruder, scratch, out), 0.0
    if intruder >= 0:
        for copy in range(ploidy):
            known |= masks[scratch.genotype[copy]]
        prior = novelty(masks[intruder], known, scratch.allele_priors, _ARTEFACT_CLUSTERING)
        odds, foreignness = model.artefact_odds[kind], scratch.survey.foreignness[intruder]
        for explanation in range(1, _EXPLANATIONS):
            chance = prior if masks[intruder] & ~known else _NOTHING_NEW[explanation]
            out[explanation] *= min(
                chance * odds[explanation] * foreignness[explanation], _LIKELIEST_ARTEFACT
            )
    for explanation in range(_EXPLANATIONS):
        total += out[explanation]
    for explanation in range(_EXPLANATIONS):
        out[explanation] /= total
    return log_unit + math.log(total)


@helper
def _summarise(call: Row, haplotypes: int, scratch: Scratch) -> None:
    """Keep what the M-step needs."""
    survey, main = scratch.survey, min(1, haplotypes - 1)
    for haplotype in range(2, haplotypes):
        main = haplotype if survey.support[haplotype] > survey.support[main] else main
    call.main, call.main_reads, call.reference_reads = main, survey.support[main], survey.support[0]
    for trait in range(_TRAITS):
        call.traits[trait] = survey.bins[main, trait]
    for explanation in range(_EXPLANATIONS):
        call.artefact_reads[explanation] = survey.reads[explanation]
        call.explanations[explanation] = scratch.table[0, explanation]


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
        number, sample, ploidy = cell // len(models), cell % len(models), genotypes.ploidy[cell]
        if ploidy == 0 or evidence.sizes[cell] == 0:
            continue
        locus, model, masks = loci[number], models[sample], masks_of(haplotypes, number)
        fragments = fragments_of(evidence, cell)
        likelihoods = likelihoods_of(evidence, cell, len(masks))
        kind, depth = locus.kind, depth_ratio(candidates.coverage[sample], locus)
        set_allele_priors(model, candidates.alleles, locus, scratch.allele_priors)
        _set_balance(model, candidates.alleles, locus, masks, scratch.balance)
        set_shares(fragments, ploidy, scratch.survey)
        sum_traits(fragments, likelihoods, len(masks), scratch.survey)
        judge_traits(model.traits[kind], depth, len(masks), scratch.survey)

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
        _summarise(genotypes.calls[cell], len(masks), scratch)
        genotypes.calls[cell].informative = best - worst > 0.1
        for index in range(len(out)):
            out[index] = max(out[index] - best, _LEAST_LOG_LIKELIHOOD)
