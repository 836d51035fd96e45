"""Local assembly, where reads are clipped at one place and no single gap has explained them.

A contig leaves the reference at its pile of clips. If it comes back to the reference nearby, or
overlaps the contig of a pile that faces it, that spells an allele.
Unmapped mates may bridge two contigs that do not meet.
"""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Alleles
from allelic.calling.discovery.bridges import bridged
from allelic.calling.discovery.contigs import (
    ACGT,
    ANCHOR,
    LEAST_READS,
    LONGEST_CLIP,
    MOST_DIFFERENT,
    SEED,
    Contig,
    list_clips,
    stack_piles,
)
from allelic.calling.discovery.proposals import Proposal, trimmed
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, PADDING, Batch
from allelic.reads.records import Codes
from allelic.reads.scan import Differences
from allelic.reads.unmapped import bases_of

_LEAST_OVERLAP = 10  # of two contigs that face each other; there are few ways to try
_LONGEST_FRAGMENT = 800  # so an insertion's mates are filed no farther off
_MOST_MATES = 256  # for one bridge, which bounds the work

assert LONGEST_INDEL + ANCHOR + LONGEST_CLIP <= PADDING  # the search around a pile


def assemble_clips(
    batch: Batch, found: Differences, _: Alleles, coverage: Array
) -> Iterator[Proposal]:
    clips, open_ended = list_clips(batch, found), []
    for contig in stack_piles(batch, clips, coverage):
        spelled = _back_to_reference(contig, batch.reference)
        if spelled and _is_confirmed(*spelled, contig.step, clips.entries[int(contig.step < 0)]):
            yield from _allele(*spelled, contig.reads, batch.reference, coverage)
        else:
            open_ended.append(contig)
    facing = [contig for contig in open_ended if contig.step < 0]
    places = [contig.place for contig in facing]
    for left in open_ended[: len(open_ended) - len(facing)]:
        first, last = (bisect_left(places, left.place + by) for by in (-ANCHOR, LONGEST_INDEL))
        for right in facing[first:last]:
            ends = left.bases, right.bases[::-1]
            if bases := _joined(*ends) or _through_mates(*ends, left.place, batch):
                spelled = left.place - ANCHOR, right.place + ANCHOR, bases
                yield from _allele(*spelled, left.reads + right.reads, batch.reference, coverage)


def _back_to_reference(contig: Contig, reference: Codes) -> tuple[int, int, bytes] | None:
    """The stretch that a contig replaces, if its last seed to match nearby does so only once."""
    place, step, reach = contig.place, contig.step, LONGEST_INDEL + len(contig.bases)
    nearby = reference[place - reach : place + reach].tobytes()[::step]
    for end in range(len(contig.bases), ANCHOR + SEED - 1, -SEED // 3):
        seed = contig.bases[end - SEED : end]
        if (at := nearby.find(seed)) >= 0 and nearby.find(seed, at + 1) < 0:
            if len(contig.bases) - end > 2 * SEED:  # it leaves again, so the match was a repeat's
                return None
            ends = place - step * ANCHOR, place + step * (at + SEED - reach)
            start, stop = ends[::step]
            return start, stop, contig.bases[:end][::step]
    return None


def _is_confirmed(start: int, end: int, bases: bytes, step: int, entries: Array) -> bool:
    """Whether a clipped read is aligned from where a contig comes back to the reference.

    If none is, the contig is of a new copy of a repeat, such as an Alu, that resembles one nearby.
    """
    low = end - len(bases) if step > 0 else start
    return bool(entries[low : low + len(bases)].any())


def _joined(left: bytes, right: bytes) -> bytes:
    """Two contigs that overlap in exactly one way, or nothing.

    A contig's tip rests on one read, so each gives the half of the overlap that is nearer its pile.
    """
    sizes = np.arange(_LEAST_OVERLAP, min(len(left), len(right)) + 1)
    one, other = np.frombuffer(left, np.uint8), np.frombuffer(right, np.uint8)
    matches = sum(np.convolve((one == code)[::-1] * 1.0, other == code) for code in ACGT)
    overlaps = sizes[sizes - np.take(matches, sizes - 1) <= MOST_DIFFERENT * sizes].tolist()
    if len(overlaps) != 1:
        return b""
    return left[: len(left) - overlaps[0] // 2] + right[overlaps[0] - overlaps[0] // 2 :]


def _through_mates(left: bytes, right: bytes, place: int, batch: Batch) -> bytes:
    distances = np.abs(batch.mates["key"] - batch.keys_of(np.array([place])))
    near = np.flatnonzero(distances < _LONGEST_FRAGMENT)
    if len(near) < LEAST_READS:
        return b""
    nearest = near[distances[near].argsort(kind="stable")[:_MOST_MATES]]
    return bridged(left, right, bases_of(batch.mates.take(nearest)))


def _allele(
    start: int, end: int, bases: bytes, reads: int, reference: Codes, coverage: Array
) -> Iterator[Proposal]:
    if spelled := trimmed(start, end, bases, reference):
        # Kernels look around both ends, so both must lie by reads and not deep in the padding.
        grains = (spelled[0] - ANCHOR) // GRAIN, (spelled[1] + ANCHOR) // GRAIN
        if coverage[:, grains].any(axis=0).all():
            yield Proposal(*spelled, reads)
