"""How a sample's genome differs from the reference, and so how likely a haplotype is.

The priors are round figures for an outbred human: about one SNV in 750 bases, twice as many
transitions as transversions, a CpG ten times as mutable, and an indel for every six SNVs.
"""

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Allele, Alleles
from allelic.calling.model.parameters import Parameter, Parameters
from allelic.calling.model.spectrum import OCTAVES
from allelic.calling.repeats import rising_with_length
from allelic.jit.compiled import Array, Row, helper, subroutine
from allelic.reads.records import DELETE, INSERT
from allelic.reads.scan import SUBSTITUTE

Variation = Row
Variations = Array

VARIATION = Parameters(
    snv_rate=Parameter((2.2e-4, 6e-4, 8e-3, 1.6e-3), 1e-9, 0.1),  # per base and allele, by class
    indel_rate=Parameter(6e-5, 1e-9, 0.05),  # per base, outside repeats
    # Per repeat, by period and copies. Most repeats of over 20 bases vary between people.
    repeat_rate=Parameter(rising_with_length(ceiling=0.89, midpoint=16.5) + 2e-4, 1e-9, 0.9),
    complex_rate=Parameter(2e-5, 1e-9, 0.05),  # mutations that replace several bases, per base
    homozygous=Parameter(0.38, 0.02, 0.98),  # the share of variants
    # The variance of the local rate of variants, over its mean squared. 1 is exponential, as the
    # time to two chromosomes' common ancestor is.
    patchiness=Parameter(1.0, 0.01, 10),
    # In a pool, the alleles in each octave of fractions, against the variants of a typical genome.
    spectrum=Parameter(np.full(OCTAVES, 0.1), 1e-6, 1e3),
    inbreeding=Parameter(0.01, 0.01, 0.98),  # against a cohort's allele frequencies
)
# Never fitted: the yardstick by which candidates are chosen and artefacts are counted.
TYPICAL = VARIATION.priors(1)

UNSEEN = 1 << 62  # the mask of a gVCF's <NON_REF>
CLUSTERING = 12.0  # how much likelier an allele is beside another; tuned
_LIKELIEST_ALLELE = 0.3  # so that the reference stays the likeliest length of any repeat
_NOVEL_SHARE = 0.25  # an insertion that copies nothing is one of several that could be made
# Indels of n bases are rarer by a power of n; tuned. Half of each size are insertions.
_SIZE_SHARES = np.arange(LONGEST_INDEL + 1).clip(1) ** -1.35
_SIZE_SHARES /= 2 * _SIZE_SHARES[1:].sum()
# A repeat mutates by steps (Ohta and Kimura 1973), so its length is off by a geometric number of
# units, and by more the longer it is. The rest leap as other indels do. Both fit HG002's chr20.
_ANOTHER_STEP, _LEAPING = rising_with_length(ceiling=0.65, midpoint=17), 0.1
_SIZE_SUM = np.pi**2 / 6 - 1  # of 1 / n², from n = 2


@helper
def share_of_units(allele: Allele, units: int) -> float:
    """Of the changes to an allele's repeat, those that gain so many units; or that lose them."""
    another = _ANOTHER_STEP[allele.context - 1, allele.copies]
    by_steps = (1 - another) / 2 * another ** float(units - 1)
    return float((1 - _LEAPING) * by_steps + _LEAPING * _SIZE_SHARES[min(units, LONGEST_INDEL)])


@helper
def allele_rate(variation: Variation, allele: Allele) -> float:
    """The chance that a sample carries this allele."""
    if allele.kind == SUBSTITUTE:
        return float(variation.snv_rate[allele.context])
    if allele.context:
        rate = variation.repeat_rate[allele.context - 1, allele.copies]
        return float(rate * share_of_units(allele, allele.length // allele.context))
    rate = variation.indel_rate * (_NOVEL_SHARE if allele.novel else 1.0)
    return float(rate * _SIZE_SHARES[allele.length])


@helper
def _growth(allele: Allele) -> int:
    return int(allele.length * (int(allele.kind == INSERT) - int(allele.kind == DELETE)))


@helper
def growth_of(alleles: Alleles, mask: int) -> int:
    """How much longer a haplotype is than the reference."""
    growth = 0
    for bit in range(len(alleles)):
        growth += _growth(alleles[bit]) * (mask >> bit & 1)
    return growth


@helper
def complex_rate(variation: Variation, alleles: Alleles, mask: int) -> float:
    """The chance of the one mutation that replaces all the bases which a mask's alleles span.

    One of n bases is rarer by n². Half keep their length, and any new sequence is as likely.
    What it adds in length is priced as a novel insertion is.
    """
    start, end, growth = -1, 0, growth_of(alleles, mask)
    for bit in range(len(alleles)):
        if mask >> bit & 1:
            allele = alleles[bit]
            first = allele.position + (allele.kind != SUBSTITUTE)
            start = first if start < 0 else start
            end = max(end, first + allele.length * (allele.kind != INSERT))
    added = end - start + growth
    size = max(end - start, added, 2)
    of_shape = 1 / (size * size * _SIZE_SUM) / (4 * (size - 1) if growth else 2)
    # The first and last new bases differ from the old ones, so each has three choices.
    of_bases = (4 / 3) ** 2 * 0.25 ** float(min(added, end - start))
    return float(variation.complex_rate * of_shape * of_bases * (_NOVEL_SHARE if growth > 0 else 1))


@subroutine
def haplotype_rate(
    variation: Variation, alleles: Alleles, mask: int, known: int, clustering: float
) -> float:
    """The chance of a haplotype's alleles beyond those ``known``: each alone, or all at once."""
    if mask == UNSEEN:
        return 0.0
    chance, new, has_neighbour = 1.0, mask & ~known, mask & known != 0
    for bit in range(len(alleles)):
        if new >> bit & 1:
            rate = allele_rate(variation, alleles[bit]) * (clustering if has_neighbour else 1.0)
            chance, has_neighbour = chance * min(rate, _LIKELIEST_ALLELE), True
    is_several = new & new - 1
    return chance + complex_rate(variation, alleles, new) if is_several else chance
