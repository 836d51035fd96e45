"""Genotype likelihoods: all that the priors know of the reads."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import Haplotypes
from allelic.calling.discovery.loci import Loci
from allelic.genetics.genotypes import first_genotype, genotype_count, next_genotype
from allelic.jit.compiled import Array, helper


class Hypotheses(NamedTuple):
    """What each sample could have at each locus. A cell is one sample at one locus."""

    loci: Loci
    alleles: Alleles
    haplotypes: Haplotypes
    ploidy: Array  # (loci, samples)
    first: Array  # (loci, samples) where each cell's genotypes start, in VCF order
    size: int  # the genotypes of all cells


class Likelihoods(NamedTuple):
    of: Hypotheses
    logs: Array  # by genotype; each cell's peak at 0
    informative: Array  # (loci, samples) whether the reads favour any genotype
    # (loci, samples) the chance that some reads are paralogous, if the genotype is the reference's.
    # A paralog's alleles recur in a cohort and along the genome as true ones do.
    paralogous: Array


def genotype_counts(alleles: Array, ploidy: Array) -> Array:
    """``genotype_count`` of arrays that broadcast."""
    table = [
        [math.comb(count + copies - 1, copies) for copies in range(ploidy.max(initial=0) + 1)]
        for count in range(1, alleles.max(initial=1) + 1)
    ]
    counts: Array = np.array(table, float).clip(max=1 << 30).astype(np.int32)[alleles - 1, ploidy]
    return counts


def starts_of(sizes: Array) -> Array:
    """Where each item starts, if items of these sizes lie end to end."""
    starts: Array = sizes.cumsum(dtype=np.int64).reshape(sizes.shape) - sizes
    return starts


def list_hypotheses(
    loci: Loci, alleles: Alleles, haplotypes: Haplotypes, ploidy: Array
) -> Hypotheses:
    counts = genotype_counts(np.diff(haplotypes.first)[:, None], ploidy)
    return Hypotheses(loci, alleles, haplotypes, ploidy, starts_of(counts), int(counts.sum()))


@helper
def genotypes_of(hypotheses: Hypotheses, locus: int, sample: int) -> slice:
    """A cell's part of any array that is by genotype."""
    haplotypes = hypotheses.haplotypes.first[locus + 1] - hypotheses.haplotypes.first[locus]
    start = hypotheses.first[locus, sample]
    return slice(start, start + genotype_count(haplotypes, hypotheses.ploidy[locus, sample]))


@helper
def nth_genotype(index: int, ploidy: int, genotype: Array) -> None:
    first_genotype(genotype, ploidy)
    for _ in range(index):
        next_genotype(genotype, ploidy)
