"""The likelihood in every cell of a batch. A genotype is the fractions k / ploidy."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.evidence.fragments import TELLING, Evidence, fragments_of, likelihoods_of
from allelic.calling.genotypes import Hypotheses, Likelihoods, genotypes_of
from allelic.calling.likelihood.contaminant import Mixing, new_mixing, with_contaminant
from allelic.calling.likelihood.fractions import (
    LEAST_LOG_LIKELIHOOD,
    LEAST_SUPPORT,
    Scratch,
    new_scratch,
)
from allelic.calling.likelihood.survey import (
    EXPLANATION_COUNT,
    TRAIT_COUNT,
    Cell,
    Survey,
    mapping_quality,
    survey_cell,
)
from allelic.calling.model.artefacts import PARALOGOUS_READS, TOUCHED, TRACE, Libraries
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type, view

LEAST_SUPPORTING_SHARE = 0.15  # with LEAST_SUPPORT, what a user would see in a genome browser
_LEAST_INFORMATION = 0.1  # in nats; less would round to a PL of 0

Finding = Row
FINDING = row_type(
    supported="i8",  # a bit for each allele that has real support
    opposed="i8",  # and for each whose absence has
    main="i2",  # the haplotype, other than the reference, with the most reads
    main_mapq="u1",
    main_reads="i4",
    reference_reads="i4",
    traits=("u1", TRAIT_COUNT),  # the main haplotype's bins
    explanations=("f4", EXPLANATION_COUNT),  # their shares, if the genotype is the reference's
    contaminant="f4",  # and the rest, which is a contaminant's
)


class Findings(NamedTuple):
    """What the M-step and FILTER need to know of the artefacts, and the priors do not."""

    cells: Array  # (loci, samples) FINDING rows
    winners: Array  # by genotype, the likeliest explanation of the reads


def weigh_genotypes(
    hypotheses: Hypotheses, evidence: Evidence, libraries: Libraries
) -> tuple[Likelihoods, Findings]:
    shape, size = hypotheses.ploidy.shape, hypotheses.size
    likelihoods = Likelihoods(
        hypotheses, np.zeros(size), np.zeros(shape, np.bool_), np.zeros(shape, np.float32)
    )
    findings = Findings(np.zeros(shape, FINDING), np.zeros(size, np.uint8))
    scratch = new_scratch(evidence.sizes.max(initial=0))
    _weigh_genotypes(evidence, libraries, scratch, new_mixing(), likelihoods, findings)
    if shape[1] > 1:  # a contaminant's alleles recur in a cohort too
        likelihoods.paralogous[:] += findings.cells["contaminant"]
    return likelihoods, findings


def weigh_fractions(
    hypotheses: Hypotheses,
    evidence: Evidence,
    libraries: Libraries,
    cell: tuple[int, int],
    fractions: Array,
) -> tuple[Array, Array]:
    """One cell's log-likelihood for each row of ``fractions``, and each explanation's share."""
    out = np.empty(len(fractions)), np.empty((len(fractions), EXPLANATION_COUNT))
    scratch = new_scratch(evidence.sizes[cell])
    _weigh_fractions(hypotheses, evidence, libraries, cell, fractions, scratch, new_mixing(), out)
    return out


@view
def cell_at(hypotheses: Hypotheses, evidence: Evidence, number: int, sample: int) -> Cell:
    locus, masks = hypotheses.loci[number], masks_of(hypotheses.haplotypes, number)
    return Cell(
        alleles_of(hypotheses.alleles, locus),
        masks,
        fragments_of(evidence, number, sample),
        likelihoods_of(evidence, number, sample, len(masks)),
        locus.kind,
        hypotheses.ploidy[number, sample],
        evidence.excess_depth[number, sample],
    )


@helper
def _find_support(cell: Cell, counts: Array, finding: Finding) -> None:
    """A fragment is for an allele, or against it, if every haplotype that it fits agrees."""
    haplotypes = len(cell.masks)
    for bit in range(len(cell.alleles)):
        counts[bit, 0] = counts[bit, 1] = 0
    for index in range(len(cell.fragments)):
        in_all, in_any = -1, 0
        for haplotype in range(haplotypes):
            if cell.likelihoods[index * haplotypes + haplotype] > TELLING:
                in_all, in_any = in_all & cell.masks[haplotype], in_any | cell.masks[haplotype]
        for bit in range(len(cell.alleles)):
            counts[bit, 0] += ~in_any >> bit & 1
            counts[bit, 1] += in_all >> bit & 1
    for bit in range(len(cell.alleles)):
        against, in_favour = counts[bit, 0], counts[bit, 1]
        enough = max(LEAST_SUPPORT, LEAST_SUPPORTING_SHARE * (against + in_favour))
        finding.opposed |= int(against >= enough) << bit
        finding.supported |= int(in_favour >= enough) << bit


@helper
def _describe_main(haplotypes: int, survey: Survey, finding: Finding) -> None:
    main = min(1, haplotypes - 1)
    for haplotype in range(2, haplotypes):
        main = haplotype if survey.support[haplotype] > survey.support[main] else main
    finding.main, finding.main_mapq = main, mapping_quality(survey, main)
    finding.main_reads, finding.reference_reads = survey.support[main], survey.support[0]
    for trait in range(TRAIT_COUNT):
        finding.traits[trait] = survey.bins[main, trait] if survey.support[main] else 0


@helper
def _set_fractions(cell: Cell, genotype: Array, fractions: Array) -> None:
    for haplotype in range(len(cell.masks)):
        fractions[haplotype] = 0.0
    for copy in range(cell.ploidy):
        fractions[genotype[copy]] += 1 / cell.ploidy


@helper
def likeliest(shares: Array) -> int:
    best = 0
    for each in range(EXPLANATION_COUNT):
        best = each if shares[each] > shares[best] else best
    return best


@kernel
def _weigh_genotypes(
    evidence: Evidence,
    libraries: Libraries,
    scratch: Scratch,
    mixing: Mixing,
    out: Likelihoods,
    findings: Findings,
) -> None:
    genotype, counts = np.empty(MOST_PLOIDY, np.int64), np.empty((64, 2), np.int64)
    for number in range(len(out.of.loci)):
        for sample in range(len(libraries)):
            if out.of.ploidy[number, sample] == 0 or evidence.sizes[number, sample] == 0:
                continue
            cell, finding = (
                cell_at(out.of, evidence, number, sample),
                findings.cells[number, sample],
            )
            survey_cell(libraries[sample], cell, scratch.survey)
            _describe_main(len(cell.masks), scratch.survey, finding)
            if len(cell.fragments) >= LEAST_SUPPORT:
                _find_support(cell, counts, finding)

            part, best, worst = genotypes_of(out.of, number, sample), -math.inf, math.inf
            first_genotype(genotype, cell.ploidy)
            for at in range(part.start, part.stop):
                _set_fractions(cell, genotype, scratch.fractions)
                out.logs[at], foreign = with_contaminant(libraries[sample], cell, scratch, mixing)
                findings.winners[at] = likeliest(scratch.shares)
                if at == part.start:
                    for each in range(EXPLANATION_COUNT):
                        finding.explanations[each] = scratch.shares[each]
                        if TOUCHED[each] == PARALOGOUS_READS:
                            out.paralogous[number, sample] += scratch.shares[each]
                    finding.contaminant = foreign
                    finding.explanations[TRACE] = max(scratch.shares[TRACE] - foreign, 0.0)
                best, worst = max(best, out.logs[at]), min(worst, out.logs[at])
                next_genotype(genotype, cell.ploidy)
            out.informative[number, sample] = best - worst > _LEAST_INFORMATION
            for at in range(part.start, part.stop):
                out.logs[at] = max(out.logs[at] - best, LEAST_LOG_LIKELIHOOD)


@kernel
def _weigh_fractions(
    hypotheses: Hypotheses,
    evidence: Evidence,
    libraries: Libraries,
    where: tuple[int, int],
    fractions: Array,
    scratch: Scratch,
    mixing: Mixing,
    out: tuple[Array, Array],
) -> None:
    number, sample = where
    cell, (logs, shares) = cell_at(hypotheses, evidence, number, sample), out
    survey_cell(libraries[sample], cell, scratch.survey)
    for row in range(len(fractions)):
        for haplotype in range(len(cell.masks)):
            scratch.fractions[haplotype] = fractions[row, haplotype]
        logs[row], _ = with_contaminant(libraries[sample], cell, scratch, mixing)
        for each in range(EXPLANATION_COUNT):
            shares[row, each] = scratch.shares[each]
