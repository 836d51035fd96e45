"""Alleles so long that their reads are clipped, and that a haplotype gives more reads or fewer."""

from allelic.calling.discovery.alleles import Allele, Alleles
from allelic.calling.discovery.clips import LONGEST_GAP
from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.discovery.loci import Locus
from allelic.calling.evidence.window import Window
from allelic.jit.compiled import Array, helper
from allelic.reads.batch import GRAIN
from allelic.reads.records import INSERT, Read

# A read's likelihood falls in proportion to its haplotype's length. But genotypes give haplotypes
# equal shares of the reads, and mates count once, which both favour two copies of a duplication.
# A higher power makes up for that; tuned on duplications of 100 to 500 bases, aligned by bwa.
_MOST_EXTRA_POWER, _EXTRA_POWER = 0.3, 1.6
_LONGEST_ALIGNED_GAP = 2 / 3  # of a read's length
_FLANK_GRAINS = 14  # on each side of a duplication, within a batch's padding
_MOST_UNEVEN = 1.5  # flanks that differ more are a target's edge or an amplicon's, and no yardstick


@helper
def long_alleles(alleles: Alleles) -> int:
    """The mask of those that account for clipped reads and for unusual depth."""
    mask = 0
    for bit in range(len(alleles)):
        mask |= int(alleles[bit].proposal != 0 or alleles[bit].length > LONGEST_GAP) << bit
    return mask


@helper
def doubles_depth(allele: Allele, read_length: float) -> bool:
    """Whether it is a duplication so long that the reads of both copies are aligned to the one."""
    is_long = allele.length > max(LONGEST_GAP, _LONGEST_ALIGNED_GAP * read_length)
    return bool(is_long and allele.kind == INSERT and not allele.novel)


@helper
def duplicated_depth(coverage: Array, allele: Allele) -> float:
    """The depth in a duplication over that around it, or 0 if the two sides do not agree."""
    first = (allele.position + GRAIN // 2) // GRAIN
    last = (allele.position + allele.length + GRAIN // 2) // GRAIN
    before = _mean(coverage[first - 1 - _FLANK_GRAINS : first - 1])
    after = _mean(coverage[last + 1 : last + 1 + _FLANK_GRAINS])
    if max(before, after) >= _MOST_UNEVEN * min(before, after):
        return 0.0
    return 2 * _mean(coverage[first:last]) / (before + after)


@helper
def _mean(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total / max(len(values), 1)


@helper
def allow_for_length(
    window: Window, locus: Locus, read: Read, coverage: Array, values: Array
) -> None:
    """Even out a read's likelihoods.

    A deletion has one junction where the reference has two and all the bases between, so only the
    reads over one junction speak against it. An insertion gives reads more places to start, so
    each is less likely; that alone tells one copy of a long duplication from two.
    """
    from_left = coverage[locus.start // GRAIN - 1] >= coverage[locus.end // GRAIN + 1] / 2
    is_counted = read.start <= locus.start if from_left else read.end >= locus.end
    places = locus.end - locus.start + read.length
    power = 1 + min(_EXTRA_POWER * (read.length / places) ** 2, _MOST_EXTRA_POWER)
    for haplotype in range(1, window.extent[0].haplotypes):
        shape = window.shapes[haplotype]
        growth = shape.inserted - shape.deleted
        if shape.deleted > LONGEST_GAP and not is_counted:
            values[haplotype] = max(values[haplotype], values[0])
        elif growth > LONGEST_GAP:
            values[haplotype] *= (1 + min(growth / places, 1)) ** -power


@helper
def best_fit(masks: Masks, values: Array) -> int:
    """The mask of the haplotype under which a read is likeliest."""
    best = 0
    for haplotype in range(len(masks)):
        best = haplotype if values[haplotype] > values[best] else best
    return int(masks[best])
