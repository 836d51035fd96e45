"""Genotypes of any ploidy in VCF order, and their probabilities in a population.

A genotype is its alleles in ascending order. For a diploid, VCF order is 00, 01, 11, 02, 12, 22.
"""

import numpy as np
from numpy.typing import NDArray

from allelic.jit.compiled import helper

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_PLOIDY = 64
# Under a negative F, a homozygote keeps at least this share of its Hardy-Weinberg probability.
_SMALLEST_HOMOZYGOTE_SHARE = 1e-9


@helper
def genotype_count(alleles: int, ploidy: int) -> int:
    """The number of genotypes. Counts above 2^40 are cut short, so that none overflows."""
    if ploidy <= 2:  # the usual case, without a division
        return alleles * (alleles + 1) >> 1 if ploidy == 2 else alleles if ploidy else 1
    count = 1
    for copies in range(1, ploidy + 1):
        count = min(count * (alleles + copies - 1) // copies, 1 << 40)
    return count


@helper
def first_genotype(genotype: Ints, ploidy: int) -> None:
    for copy in range(ploidy):
        genotype[copy] = 0


@helper
def next_genotype(genotype: Ints, ploidy: int) -> None:
    """Step ``genotype[:ploidy]`` to the one that follows it in VCF order."""
    copy = 0
    while copy + 1 < ploidy and genotype[copy] == genotype[copy + 1]:
        genotype[copy] = 0
        copy += 1
    genotype[copy] += 1


@helper
def genotype_index(genotype: Ints, ploidy: int) -> int:
    """The place of ``genotype[:ploidy]`` in VCF order."""
    index = 0
    for copy in range(ploidy):
        index += genotype_count(genotype[copy], copy + 1)
    return index


@helper
def genotype_priors(
    frequencies: Floats, alleles: int, ploidy: int, inbreeding: float, genotype: Ints, out: Floats
) -> None:
    """Write each genotype's probability to ``out``, using ``genotype`` as scratch.

    With probability F all copies descend from one; otherwise they are drawn independently.
    """
    genotypes, total = genotype_count(alleles, ploidy), 0.0
    first_genotype(genotype, ploidy)
    for index in range(genotypes):
        independent, run = frequencies[genotype[0]], 1
        for copy in range(1, ploidy):
            run = run + 1 if genotype[copy] == genotype[copy - 1] else 1
            independent *= frequencies[genotype[copy]] * (copy + 1) / run
        prior = (1 - inbreeding) * independent
        if run == ploidy:
            prior += inbreeding * frequencies[genotype[0]]
            prior = max(prior, independent * _SMALLEST_HOMOZYGOTE_SHARE)
        out[index] = prior
        total += prior
        next_genotype(genotype, ploidy)
    if inbreeding < 0:
        for index in range(genotypes):
            out[index] /= total
