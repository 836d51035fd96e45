"""Thinning piles, so that depth cannot exhaust memory.

Each fragment draws a lot between 0 and 1 from its name. Each position of a pile keeps a share of
its reads, which follows from the depth around it alone: those whose lot is below that share. So the
reads that count at a position are a fair sample of all that cover it, whatever they show, wherever
they start and however the work is split. A read is dropped once it counts at none of its positions.
"""

from collections import Counter
from functools import cached_property

import numpy as np

from allelic.jit.compiled import Array, helper, kernel, row_type
from allelic.jit.native import unsigned
from allelic.reads.alignments import Alignments
from allelic.reads.buffer import BASES_PER_RECORD, Buffer
from allelic.reads.cigars import stretches_of
from allelic.reads.records import Fate, Read, Reads
from allelic.reads.spans import CONTIG_SHIFT, Keys, Spans, contains, contig_of, every_key, merged

MOST_DEPTH = 4000  # of a wide pile; the reads of a shard then take about 200 MB
_MOST_FOR_ALL = 8000  # the samples of a cohort share this, as they all have piles in one place
# The default cap of bcftools mpileup. Each sample keeps that much, and a pile of MAPQ 0 no more:
# its reads say next to nothing, and its copies differ so often that it is the dearest to call.
_LEAST_DEPTH = 250
_USUAL_LENGTH = 150  # shorter reads take more memory for their depth, and count for more
_UNIT = 16  # the weight of a usual read. Weights are whole, so that their order cannot change a sum
# A narrow pile costs less, and is usually an amplicon. It may be deeper by as many times as it
# would fit into the ground this far to either side: 100,000x, if it is 200 bases wide.
_NEIGHBOURHOOD = 2500
_SHORTEST_REACH = 512  # longer than any short read, so that one second try is enough
_GAP = 1 << 24  # between contigs on the line of places; no read reaches half as far off its own
_READS_AT_ONCE = 1 << 16  # so that the working arrays stay small
_BUNDLE = 16  # reads
_LOT_BITS = 24  # as many as a float32 holds

THINNED = row_type(sample="i8", key="i8", share="f4")
Places = Array  # every sample's copy of the genome, laid out on one line


def lots_of(fragments: Array) -> Array:
    top_bits: Array = fragments.view(np.uint64) >> np.uint64(64 - _LOT_BITS)
    return top_bits.astype(np.float32) / np.float32(1 << _LOT_BITS)


class Thinning:
    """Follows the depth of the reads that pass through a buffer, and drops those not needed.

    Shares only fall as more reads are seen, so what is dropped early would be dropped at the end.
    """

    def __init__(self, alignments: Alignments, wanted: Spans, counted: Spans) -> None:
        self._alignments, self._wanted, self._counted = alignments, merged(wanted), counted
        fair_share = _MOST_FOR_ALL // len(alignments.samples)
        self._most = min(MOST_DEPTH, max(fair_share, _LEAST_DEPTH)) * alignments.depth_factor
        misplaced = 10 ** (np.arange(256) / -10)
        self._by_mapq = _UNIT * (1 + misplaced * max(self._most / _LEAST_DEPTH - 1, 0))
        self._tested = self._measured = self._first_recent = 0  # rows of the buffer
        self._longest = 0  # the span of a wanted read
        self._edges: Places = np.empty(0, np.int64)
        self._depths: Array = np.empty(0, np.int64)  # weighted, from each edge to the next

    def measure(self, buffer: Buffer) -> bool:
        """Take in the buffer's new reads, and say whether there is a pile."""
        if not (self._measured or self._might_pile(buffer.reads)):
            return False
        reads, self._measured = buffer.reads[self._measured :], len(buffer.reads)
        spans = (reads["end"] - reads["start"])[self._is_wanted(reads)]
        self._longest = max(self._longest, int(spans.max(initial=0)))
        stretches, owners = self._placed(buffer, reads)
        edges, changes = np.empty((2, stretches.size), np.int64)
        count = _list_changes(reads, self._by_mapq, stretches, owners, edges, changes)
        self._edges, where = np.unique(np.r_[self._edges, edges[:count]], return_inverse=True)
        changes = np.r_[np.diff(self._depths, prepend=0), changes[:count]]
        self._depths = np.bincount(where, changes).cumsum().astype(np.int64)
        return self.has_pile

    @property
    def has_pile(self) -> bool:
        return bool((self._depths > _UNIT * self._most).any())

    @property
    def reach(self) -> int:
        """How far from a pile depth must be known, to settle the fate of each read in it."""
        return _NEIGHBOURHOOD + max(_SHORTEST_REACH, 1 << self._longest.bit_length())

    def is_settled_by(self, spans: Spans) -> bool:
        """Whether the reads of these spans are all that bear on the piles."""
        piles = self._keys(merged(self._deep()[0]))[1] + np.array([-self.reach, self.reach - 1])
        edges = merged(spans).ravel().searchsorted(piles, "right")
        return bool((edges[:, 0] % 2).all() and (edges[:, 0] == edges[:, 1]).all())

    def drop_surplus(self, buffer: Buffer, *, only_recent: bool) -> None:
        """``only_recent`` spares the reads whose surroundings were settled last time."""
        first = self._first_recent if only_recent else 0
        reads = buffer.reads[first:]
        places, shares = self._shares()
        drawn = np.zeros(len(reads), np.bool_)
        for low in range(0, len(reads), _READS_AT_ONCE):
            some = slice(low, low + _READS_AT_ONCE)
            stretches, owners = self._placed(buffer, reads[some])
            at, lots = places.searchsorted(stretches[:, 0]), lots_of(reads["fragment"][some])
            _draw(stretches, owners, at, places, shares, lots, drawn[some])

        starts = reads["start"][~drawn]
        is_copy = contig_of(starts) != starts >> CONTIG_SHIFT  # of a read that wraps around
        lost = np.count_nonzero(contains(self._counted, starts) & ~is_copy)
        buffer.store.fates[[Fate.USED, Fate.THINNED]] += -lost, lost
        buffer.keep(drawn & self._is_wanted(reads), first)
        self._measured = len(buffer.reads)
        if len(reads := buffer.reads[first:]):
            near = reads["end"] + _NEIGHBOURHOOD >= reads["start"][-1]
            self._first_recent = first + int((near & (reads["file"] == reads["file"][-1])).argmax())

    def thinned(self) -> Array:
        """A THINNED row for each position at which a sample was thinned."""
        places, shares = self._shares()
        rows = np.empty(len(places), THINNED)
        (rows["sample"], rows["key"]), rows["share"] = self._keys(places), shares
        return rows

    def _might_pile(self, reads: Reads) -> bool:
        """A quick test: some file has its share of a pile starting under one read."""
        if any(len(source.circles) for source in self._alignments.sources):  # they are out of order
            return len(reads) > 0
        groups = {(group.file, group.sample) for group in self._alignments.groups}
        share = self._most // max(Counter(sample for _, sample in groups).values())
        reads, self._tested = reads[max(self._tested - share - 1, 0) :], len(reads)
        return _has_crowd(reads, self._by_mapq, _UNIT * share)

    def _is_wanted(self, reads: Reads) -> Array:
        edges = self._wanted.ravel()
        after = edges.searchsorted(reads["start"], "right")
        wanted: Array = (after % 2 == 1) | (edges.searchsorted(reads["end"]) > after)
        return wanted

    def _deep(self) -> tuple[Places, Array]:
        """The steps of the depth that are above the cap: their two ends, and their height."""
        deep = np.flatnonzero(self._depths > _UNIT * self._most)
        return np.column_stack([self._edges[deep], self._edges[deep + 1]]), self._depths[deep]

    def _shares(self) -> tuple[Places, Array]:
        steps, depths = self._deep()
        places = every_key(steps)
        low, high = (places.searchsorted(places + by) for by in (-_NEIGHBOURHOOD, _NEIGHBOURHOOD))
        allowed = _UNIT * self._most * 2 * _NEIGHBOURHOOD / (high - low)
        shares = (allowed / depths.repeat(steps[:, 1] - steps[:, 0])).astype(np.float32)
        return places[shares < 1], shares[shares < 1]

    def _placed(self, buffer: Buffer, reads: Reads) -> tuple[Places, Array]:
        """The reads' stretches as places, and the read of each."""
        stretches, owners = stretches_of(buffer.store.data, reads)
        contigs = contig_of(reads["start"])
        shifts = reads["sample"] * self._stride + self._origins[contigs] - (contigs << CONTIG_SHIFT)
        return stretches + shifts[owners, None], owners

    def _keys(self, places: Places) -> tuple[Array, Keys]:
        samples, along = np.divmod(places, self._stride)
        contigs = self._origins.searchsorted(along + _GAP // 2, "right") - 1
        return samples, (contigs << CONTIG_SHIFT) + along - self._origins[contigs]

    @cached_property
    def _origins(self) -> Places:
        origins: Places = np.r_[0, (self._alignments.reference.lengths + _GAP).cumsum()]
        return origins + _GAP // 2

    @property
    def _stride(self) -> np.int64:
        return np.int64(self._origins[-1])


@helper
def _weight(read: Read, by_mapq: Array) -> int:
    if read.length >= _USUAL_LENGTH:
        return int(by_mapq[read.mapq])
    dearer = (1 + BASES_PER_RECORD / read.length) / (1 + BASES_PER_RECORD / _USUAL_LENGTH)
    return int(by_mapq[read.mapq] * dearer)


@kernel
def _has_crowd(reads: Reads, by_mapq: Array, most: int) -> bool:
    """It takes a file's reads in bundles, which is quicker and errs only toward a crowd."""
    starts, ends = np.empty(len(reads), np.int64), np.empty(len(reads), np.int64)
    sums, files = np.empty(len(reads) + 1, np.int64), np.empty(len(reads), np.int64)
    index = bundles = sums[0] = 0
    while index < len(reads):
        leader, end, weight, last = reads[index], 0, 0, min(index + _BUNDLE, len(reads))
        while index < last and reads[index].file == leader.file:
            end, weight = max(end, reads[index].end), weight + _weight(reads[index], by_mapq)
            index += 1
        starts[bundles], ends[bundles], files[bundles] = leader.start, end, leader.file
        sums[bundles + 1], bundles = sums[bundles] + weight, bundles + 1
    last = 0
    for first in range(bundles):
        while last < bundles and starts[last] < ends[first] and files[last] == files[first]:
            last += 1
        if sums[last] - sums[first] > most:
            return True
    return False


@kernel
def _list_changes(
    reads: Reads, by_mapq: Array, stretches: Places, owners: Array, edges: Places, changes: Array
) -> int:
    """Where the depth changes, and by how much. In a pile, most are merged with the one before."""
    count = 0
    for side in range(2):
        for index in range(len(stretches)):
            if count == 0 or edges[count - 1] != stretches[index, side]:
                edges[count], changes[count], count = stretches[index, side], 0, count + 1
            weight = _weight(reads[owners[index]], by_mapq)
            changes[count - 1] += -weight if side else weight
    return count


@kernel
def _draw(
    stretches: Places,
    owners: Array,
    at: Array,
    places: Places,
    shares: Array,
    lots: Array,
    drawn: Array,
) -> None:
    """Mark the reads that count somewhere. ``at`` is where each stretch starts among the places."""
    for index in range(len(stretches)):
        first, read = at[index], owners[index]
        last = first + stretches[index, 1] - stretches[index, 0] - 1
        if last < first:
            continue
        if last >= len(places) or places[last] != stretches[index, 1] - 1:  # part is not thinned
            drawn[read] = True
            continue
        lot, counts = lots[read], False
        for place in range(unsigned(first), unsigned(last + 1)):
            counts |= lot < shares[place]
        drawn[read] |= counts
