"""The prior of a tandem repeat, which varies so often that its two lengths are not rare events.

The three numbers here fit the genotypes of HG002's repeats on chr20.
"""

from allelic.calling.discovery.alleles import Allele, Alleles
from allelic.calling.model.variation import Variation, growth_of, share_of_units
from allelic.jit.compiled import helper
from allelic.reads.scan import SUBSTITUTE

_SECOND_LENGTH = 1.2  # how much likelier a repeat is to have one, given that it has a first
_FROM_THE_FIRST = 0.6  # the share of second lengths that arose from the first
_PARTED = 0.5  # the share of homozygotes that further steps have parted, if a repeat always varies


@helper
def _rate(variation: Variation, allele: Allele) -> float:
    """The chance that an allele's repeat varies, or 0 if it changes none."""
    if allele.kind == SUBSTITUTE or allele.context == 0:
        return 0.0
    return float(variation.repeat_rate[allele.context - 1, allele.copies])


@helper
def _other_length(alleles: Alleles, bit: int, among: int) -> int:
    """The bit of another allele of the same repeat, or -1."""
    for other in range(len(alleles)):
        is_same = alleles[other].position == alleles[bit].position
        is_same &= alleles[other].context == alleles[bit].context
        if among >> other & 1 and is_same and alleles[other].kind != SUBSTITUTE:
            return other
    return -1


@helper
def weigh_lengths(
    variation: Variation, alleles: Alleles, mask: int, known: int, is_homozygous: bool
) -> tuple[float, int]:
    """A factor on a haplotype's rate, and the alleles that it prices in full.

    Those are further lengths of a repeat that has one among the ``known`` alleles.
    """
    factor, priced = 1.0, 0
    for bit in range(len(alleles)):
        allele, rate = alleles[bit], _rate(variation, alleles[bit])
        if not (rate and (mask & ~known) >> bit & 1):
            continue
        first = _other_length(alleles, bit, known & ~mask)
        if first < 0:  # a prior is against the reference's, which has the rest of the chance
            factor *= (1 - _PARTED * rate * is_homozygous) / (1 - rate)
            continue
        apart = abs(growth_of(alleles, 1 << bit) - growth_of(alleles, 1 << first))
        from_first = share_of_units(allele, max(apart // allele.context, 1))
        from_reference = share_of_units(allele, allele.length // allele.context)
        share = _FROM_THE_FIRST * from_first + (1 - _FROM_THE_FIRST) * from_reference
        factor, priced = factor * _SECOND_LENGTH * rate * share, priced | 1 << bit
    return factor, priced
