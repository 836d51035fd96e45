"""Loci: groups of alleles that lie too close to be genotyped apart.

Where a group starts and ends depends only on the alleles nearby, so every shard draws the same.
"""

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, LONGEST_SPAN, Alleles
from allelic.jit.compiled import Array, Row, row_type, view
from allelic.reads.batch import Batch
from allelic.reads.scan import SUBSTITUTE
from allelic.reads.spans import Keys, Spans, contains

KINDS = SNV, INDEL, IN_REPEAT = range(3)
WIDEST_LOCUS = 96  # from its first allele's position to its last's
MOST_ALLELES = 60  # each is a bit of a haplotype's mask
REACH = 768  # no locus bears on a position farther than this from its start
MARGIN = 2560  # the farthest that a read can lie from a locus and still bear on it

_SNV_REACH, _INDEL_REACH = 1, 8  # neighbours within a codon, or an indel's flank, are joined
_LEAST_LOG_ODDS = -2.5  # of a locus's best allele. Weaker ones are candidates only beside it
# SNVs that are plain in the reads reach farther, since they may be parts of one complex allele. In
# that, six bases in a row match the reference by a chance of 1 in 4,000.
_PLAIN_SNV_REACH, _PLAIN_READS = 3, 2
_LONG_CHAIN, _FIXED_CUTS = 256, 1024  # a chain of alleles so long is cut on a grid of this step

assert WIDEST_LOCUS + LONGEST_SPAN <= REACH
# A cut depends on the alleles that reach into its part of a chain, and each of those on far clips.
assert _FIXED_CUTS // 2 + LONGEST_SPAN + 2 * LONGEST_INDEL <= MARGIN

Locus = Row
Loci = Array
LOCUS = row_type(
    key="i8",  # of its first allele's position
    block="i8",
    start="i4",
    end="i4",
    first_allele="i4",
    alleles="i4",
    kind="u1",  # SNV; INDEL if it has one; IN_REPEAT if it has one in a repeat
)


@view
def alleles_of(alleles: Alleles, locus: Locus) -> Alleles:
    return alleles[locus.first_allele : locus.first_allele + locus.alleles]


def find_loci(batch: Batch, alleles: Alleles, spans: Spans, block_size: int, most: int) -> Loci:
    """The loci that start in the spans. Only at one position can they exceed ``most`` alleles."""
    if len(alleles) == 0:
        return np.empty(0, LOCUS)
    position, is_indel = alleles["position"].astype(np.int64), alleles["kind"] != SUBSTITUTE
    is_plain = (alleles["score"] > 0) & (alleles["reads"] >= _PLAIN_READS)
    reach = np.where(is_indel, _INDEL_REACH, np.where(is_plain, _PLAIN_SNV_REACH, _SNV_REACH))
    reached = np.maximum.accumulate(alleles["end"] + reach)
    needed = np.minimum.accumulate((alleles["start"] - reach)[::-1])[::-1]
    starts_locus = np.r_[True, needed[1:] >= reached[:-1]]
    keys = batch.keys_of(position)
    first, last = _ranges(starts_locus)
    large = (position[last - 1] - position[first] > WIDEST_LOCUS) | (last - first > most)
    for start, end in zip(first[large].tolist(), last[large].tolist(), strict=True):
        starts_locus[start:end] = _cuts(keys[start:end], alleles[start:end], most)

    first, last = _ranges(starts_locus)
    loci = np.empty(len(first), LOCUS)
    loci["key"], loci["block"] = keys[first], keys[first] // block_size
    loci["start"] = np.minimum.reduceat(alleles["start"], first)
    loci["end"] = np.maximum.reduceat(alleles["end"], first)
    loci["first_allele"], loci["alleles"] = first, np.minimum(last - first, MOST_ALLELES)
    kinds = np.where(is_indel, np.where(alleles["context"], IN_REPEAT, INDEL), SNV)
    loci["kind"] = np.maximum.reduceat(kinds, first)
    promising = np.maximum.reduceat(alleles["score"], first) > _LEAST_LOG_ODDS
    return loci.compress(promising & contains(spans, loci["key"]))


def _ranges(starts: Array) -> tuple[Array, Array]:
    first = np.flatnonzero(starts)
    return first, np.r_[first[1:], len(starts)]


def _cuts(keys: Keys, alleles: Alleles, most: int) -> Array:
    """Split a chain that is too large, always at its widest gap, and never within a position."""
    moved = np.diff(keys, prepend=-1) > 0
    gaps = alleles["start"] - np.maximum.accumulate(np.r_[0, alleles["end"][:-1]])
    gaps = np.where(moved, gaps, np.iinfo(np.int32).min)
    cuts: Array = np.arange(len(keys)) == 0
    if keys[-1] - keys[0] > _LONG_CHAIN:  # a shard may see only a part of it
        cuts |= np.diff((keys + _FIXED_CUTS // 2) // _FIXED_CUTS, prepend=-1) > 0
    pending = list(zip(*_ranges(cuts), strict=True))
    while pending:
        start, end = pending.pop()
        width = keys[end - 1] - keys[start]
        if width > WIDEST_LOCUS or (width and end - start > most):
            cut = start + 1 + gaps[start + 1 : end].argmax()
            cuts[cut] = True
            pending += [(start, cut), (cut, end)]
    return cuts
