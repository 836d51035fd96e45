"""Genotypes of haplotypes: where their probabilities are kept, and one sample's prior."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import allele_prior
from allelic.calling.discovery.haplotypes import UNSEEN, Haplotypes, masks_of
from allelic.calling.model import EXPLANATIONS, FEW_FOREIGN, FOREIGN_COPY, TRAITS
from allelic.genetics.genotypes import first_genotype, genotype_count, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type

UNPHASED = -1
CLUSTERING = 12.0  # variants come in clusters more often than chance would have it
_LIKELIEST_ALLELE = 0.3

CALL = row_type(
    best="i4",  # the likeliest genotype, in VCF order
    confidence="f4",  # its probability
    variant="f4",  # the probability of any genotype but the reference's
    homozygous="f4",  # the probability of a homozygous variant
    informative="?",  # whether the reads favour any genotype
    main="i2",  # the haplotype, other than the reference, with the most reads
    main_reads="i4",
    reference_reads="i4",
    traits=("u1", len(TRAITS)),  # the main haplotype's bins
    explanations=("f4", len(EXPLANATIONS)),  # their shares, if the genotype is the reference's
    artefact_reads=("f4", len(EXPLANATIONS)),  # how many reads each would be expected to affect
    for_descent="f4",  # in a cohort, the likelihood ratio for identity by descent, less one
    phase_set="i4",  # the first locus of the set, or UNPHASED
    swapped="?",  # whether the genotype's second haplotype lies on the set's first chromosome
    linked="?",  # whether the set holds another locus
)


class Genotypes(NamedTuple):
    ploidy: Array  # (cells,)
    first: Array  # (loci + 1,) where each locus's (samples, genotypes) table starts
    log_likelihoods: Array
    posteriors: Array
    calls: Array  # (cells,) CALL rows


def new_genotypes(haplotypes: Haplotypes, ploidy: Array) -> Genotypes:
    """``ploidy`` is (loci, samples)."""
    counts, highest = np.diff(haplotypes.first), int(ploidy.max(initial=0))
    widths = np.array(
        [math.comb(n + highest - 1, highest) for n in range(1, counts.max(initial=0) + 1)], np.int64
    )
    first = np.r_[0, np.cumsum(widths[counts - 1] * ploidy.shape[1])]
    calls = np.zeros(ploidy.size, CALL)
    return Genotypes(ploidy.ravel(), first, np.zeros(first[-1]), np.zeros(first[-1]), calls)


@helper
def cell_start(genotypes: Genotypes, locus: int, sample: int, samples: int) -> int:
    """Where a cell's genotypes start, in the log-likelihoods and the posteriors."""
    width = (genotypes.first[locus + 1] - genotypes.first[locus]) // samples
    return int(genotypes.first[locus] + sample * width)


@helper
def foreign_share(call: Row) -> float:
    """The chance that foreign reads are at work, if the genotype is the reference's."""
    return float(call.explanations[FEW_FOREIGN] + call.explanations[FOREIGN_COPY])


@helper
def nth_genotype(index: int, ploidy: int, genotype: Array) -> None:
    first_genotype(genotype, ploidy)
    for _ in range(index):
        next_genotype(genotype, ploidy)


@helper
def set_allele_priors(model: Row, alleles: Array, locus: Row, priors: Array) -> None:
    for bit in range(locus.alleles):
        priors[bit] = allele_prior(model, alleles[locus.first_allele + bit])


@helper
def novelty(mask: int, known: int, priors: Array, clustering: float) -> float:
    """The prior of a haplotype's alleles, other than those already ``known``."""
    chance, bit, has_neighbour = 1.0, 0, mask & known != 0
    if mask == UNSEEN:
        return 0.0
    while (mask & ~known) >> bit:
        if (mask & ~known) >> bit & 1:
            chance *= min(priors[bit] * (clustering if has_neighbour else 1), _LIKELIEST_ALLELE)
            has_neighbour = True
        bit += 1
    return chance


@helper
def own_priors(
    homozygous: float, masks: Array, priors: Array, ploidy: int, genotype: Array, out: Array
) -> None:
    """Each genotype's prior from one sample's own rates of variation, into ``out``."""
    harmonic = 0.0
    for copies in range(1, ploidy):
        harmonic += 1 / copies
    first_genotype(genotype, ploidy)
    total, count = 0.0, genotype_count(len(masks), ploidy)
    for index in range(count):
        chance, known, reference_copies = 1.0, 0, 0
        for copy in range(ploidy):
            chance *= novelty(masks[genotype[copy]], known, priors, CLUSTERING)
            known |= masks[genotype[copy]]
            reference_copies += genotype[copy] == 0
        if known and ploidy > 1:
            if genotype[0] == genotype[ploidy - 1]:
                chance *= homozygous
            else:  # in a polyploid, k copies are k times rarer than one
                chance *= (1 - homozygous) / harmonic / min(ploidy - reference_copies, ploidy - 1)
        out[index] = chance
        total += chance
        next_genotype(genotype, ploidy)
    for index in range(count):
        out[index] /= total


@kernel
def set_own_priors(
    alleles: Array,
    loci: Array,
    haplotypes: Haplotypes,
    models: Array,
    genotypes: Genotypes,
    out: Array,
) -> None:
    priors, genotype = np.empty(64), np.empty(MOST_PLOIDY, np.int64)
    for number in range(len(loci)):
        masks = masks_of(haplotypes, number)
        for sample in range(len(models)):
            ploidy, model = genotypes.ploidy[number * len(models) + sample], models[sample]
            if ploidy:
                set_allele_priors(model, alleles, loci[number], priors)
                start = cell_start(genotypes, number, sample, len(models))
                own_priors(model.homozygous, masks, priors, ploidy, genotype, out[start:])


@kernel
def decide(haplotypes: Haplotypes, priors: Array, genotypes: Genotypes) -> None:
    """Bayes' rule: set the posteriors, and each cell's call."""
    loci, genotype = len(haplotypes.first) - 1, np.empty(MOST_PLOIDY, np.int64)
    samples, posteriors = len(genotypes.calls) // max(loci, 1), genotypes.posteriors
    for cell in range(len(genotypes.calls)):
        number, ploidy, call = cell // samples, genotypes.ploidy[cell], genotypes.calls[cell]
        if ploidy == 0:
            continue
        start = cell_start(genotypes, number, cell % samples, samples)
        count = genotype_count(haplotypes.first[number + 1] - haplotypes.first[number], ploidy)
        total, best, homozygous = 1e-300, start, 0.0
        first_genotype(genotype, ploidy)
        for at in range(start, start + count):
            posteriors[at] = priors[at] * math.exp(genotypes.log_likelihoods[at])
            total += posteriors[at]
            best = at if posteriors[at] > posteriors[best] else best
            homozygous += posteriors[at] * (0 < genotype[0] == genotype[ploidy - 1])
            next_genotype(genotype, ploidy)
        for at in range(start, start + count):
            posteriors[at] /= total
        call.best, call.confidence = best - start, posteriors[best]
        call.variant, call.homozygous = 1 - posteriors[start], homozygous / total
