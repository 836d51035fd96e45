"""Alleles so long that their reads are clipped, and that a haplotype gives more reads or fewer."""

import math

from allelic.calling.discovery.alleles import Allele, Alleles
from allelic.calling.discovery.clips import LONGEST_GAP
from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.discovery.loci import Locus
from allelic.calling.evidence.window import Window
from allelic.jit.compiled import Array, helper
from allelic.reads.batch import GRAIN
from allelic.reads.records import INSERT, PAIRED, Read

_CROSSING = 0.95  # of a read's length, the share over which it can show a junction
_PAIR_LENGTH = 2.7  # a usual fragment, in reads: 400 bases for 150
_MOST_PLACES = 3  # a read fits either if it is no more than so many times likelier under one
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
def copied_bases(allele: Allele) -> int:
    """How many a long duplication repeats, or 0 for any other allele."""
    copied = min(allele.length, allele.end - allele.position)
    return int(copied) if allele.kind == INSERT and copied > LONGEST_GAP else 0


@helper
def duplicated_depth(coverage: Array, alleles: Alleles) -> float:
    """The depth in the longest duplication over that around it, or 0 if that tells nothing."""
    start = copied = 0
    for bit in range(len(alleles)):
        if copied_bases(alleles[bit]) > copied:
            start, copied = alleles[bit].position, copied_bases(alleles[bit])
    if copied == 0:
        return 0.0
    first, last = (start + GRAIN // 2) // GRAIN, (start + copied + GRAIN // 2) // GRAIN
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
def _uncrossed(locus: Locus, read: Read, growth: int) -> float:
    """The weight, against the reference's 1, of a fragment that misses an insertion's junction.

    Each that crosses it is twice as likely under two copies as under one. The others just offset
    that where the share of crossing fragments lies between those which one copy and two would give.
    """
    mates, length = (2, _PAIR_LENGTH * read.length) if read.flag & PAIRED else (1, read.length)
    crossing = _CROSSING * mates * read.length
    others = (locus.end - locus.start + length) / math.log(2) + growth - crossing
    return float(1 / (2 ** (1 + crossing / others) - 1))


@helper
def allow_for_length(
    window: Window, locus: Locus, read: Read, coverage: Array, values: Array
) -> None:
    """Even out a read's likelihoods.

    A deletion has one junction where the reference has two and all the bases between, so only the
    reads over one junction speak against it. Some of an insertion's reads cross its junction,
    so those that do not are the less likely; that tells one copy of a long duplication from two.
    """
    from_left = coverage[locus.start // GRAIN - 1] >= coverage[locus.end // GRAIN + 1] / 2
    is_counted = read.start <= locus.start if from_left else read.end >= locus.end
    for haplotype in range(1, window.extent[0].haplotypes):
        shape = window.shapes[haplotype]
        growth = shape.inserted - shape.deleted
        if shape.deleted > LONGEST_GAP and not is_counted:
            values[haplotype] = max(values[haplotype], values[0])
        elif growth > LONGEST_GAP and values[haplotype] < _MOST_PLACES * values[0]:
            values[haplotype] = min(values[haplotype], values[0]) * _uncrossed(locus, read, growth)


@helper
def best_fit(masks: Masks, values: Array) -> int:
    """The mask of the haplotype under which a read is likeliest."""
    best = 0
    for haplotype in range(len(masks)):
        best = haplotype if values[haplotype] > values[best] else best
    return int(masks[best])
