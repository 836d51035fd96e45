"""Alleles so long that their reads are clipped, and that a haplotype gives more reads or fewer."""

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.clips import LONGEST_GAP
from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.discovery.loci import Locus
from allelic.calling.evidence.window import Window
from allelic.jit.compiled import Array, helper
from allelic.reads.batch import GRAIN
from allelic.reads.records import Read

# A read's likelihood falls in proportion to its haplotype's length. But genotypes give haplotypes
# equal shares of the reads, and mates count once, which both favour two copies of a duplication.
# A higher power makes up for that; tuned on duplications of 100 to 500 bases, aligned by bwa.
_MOST_EXTRA_POWER, _EXTRA_POWER = 0.3, 1.6


@helper
def long_alleles(alleles: Alleles) -> int:
    """The mask of those that account for clipped reads and for unusual depth."""
    mask = 0
    for bit in range(len(alleles)):
        mask |= int(alleles[bit].proposal != 0 or alleles[bit].length > LONGEST_GAP) << bit
    return mask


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
