"""A batch: the reads of some spans, with the reference under them, on one compact axis.

The islands of reference that reads cover are laid end to end, so that kernels see one short
contig whatever they are given: a slice of a chromosome, an exome, or a thousand scaffolds. A
skip that crosses from one island to another is cut to its length on that axis.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.alignments import Alignments
from allelic.reads.buffer import Buffer
from allelic.reads.cigars import stretches_of
from allelic.reads.records import (
    READ,
    SKIP,
    Codes,
    Data,
    Fate,
    Fates,
    Read,
    Reads,
    on_reference,
    operation,
    set_operation,
)
from allelic.reads.reference import Reference
from allelic.reads.spans import LAST_KEY, Keys, Spans, clipped, rounded_out, widened
from allelic.reads.stream import fill
from allelic.reads.thinning import Thinning, lots_of
from allelic.reads.unmapped import MATE, Mates

Positions = Array  # places on a batch's axis

PADDING = 1024  # reference kept on both sides of each island; kernels never look farther
GRAIN = 64  # a key and its place in a batch are equal modulo this


class Batch(NamedTuple):
    data: Data
    free: int  # where the unused part of the data starts
    reads: Reads  # by sample and then by start
    first_read: Array  # (samples + 1,) each sample's range of the reads
    reference: Codes
    island_keys: Keys
    island_starts: Positions  # (islands + 1,) where each island starts in the reference
    fates: Fates
    thinned: Array  # ascending: sample × len(reference) + position, wherever a pile was thinned
    shares: Array  # of the reads that were kept there
    mates: Mates  # the unmapped ones, in no order

    def keys_of(self, positions: Positions) -> Keys:
        island = self.island_starts.searchsorted(positions, "right") - 1
        keys: Keys = positions + (self.island_keys - self.island_starts[:-1])[island]
        return keys

    def positions_of(self, keys: Keys) -> Positions:
        """Where keys fall on the batch's axis. One between islands gets the next island's start."""
        island = (self.island_keys.searchsorted(keys, "right") - 1).clip(0)
        start, end = self.island_starts[island], self.island_starts[island + 1]
        positions: Positions = (keys - self.island_keys[island] + start).clip(start, end)
        return positions

    def locate(self, keys: Keys) -> tuple[Positions, Array]:
        """The keys' positions, and which of them the batch really holds."""
        positions = self.positions_of(keys)
        held = positions < len(self.reference)
        held[held] = self.keys_of(positions[held]) == keys[held]
        return positions, held

    def shares_at(self, samples: Array, positions: Positions) -> Array:
        """The share of a sample's reads that count at a position: 1, unless it is in a pile."""
        cells = samples.astype(np.int64) * len(self.reference) + positions
        if len(self.thinned) == 0:
            return np.ones(cells.shape, np.float32)
        at = self.thinned.searchsorted(cells).clip(max=len(self.thinned) - 1)
        return np.where(self.thinned[at] == cells, self.shares[at], np.float32(1))

    def counts_at(self, reads: Array, positions: Positions) -> Array:
        """Whether each of these numbered reads counts at its position.

        A read that reaches out of a pile is kept for that part, and may not count in the pile.
        """
        shares = self.shares_at(self.reads["sample"][reads], positions)
        counts: Array = lots_of(self.reads["fragment"][reads]) < shares
        return counts

    def only(self, chosen: Array) -> "Batch":
        """The batch with only some of its reads."""
        first_read = np.r_[0, chosen.cumsum()][self.first_read]
        return self._replace(reads=self.reads.compress(chosen), first_read=first_read)


def load_batch(
    alignments: Alignments, spans: Spans, *, margin: int = 0, counted: Spans | None = None
) -> Batch:
    """The reads within ``margin`` of the spans, with piles thinned.

    Its fates are those of the reads that start in the spans, and between the ends of ``counted``.
    It is valid until this thread loads another batch.
    """
    own = spans if counted is None else clipped(spans, counted[0, 0], counted[-1, 1])
    counted, reach = spans if counted is None else counted, 0
    while (
        True
    ):  # a pile cannot be judged without its surroundings, so finding one means starting over
        buffer, thinning = Buffer.emptied(), Thinning(alignments, widened(spans, margin), own)
        for _ in fill(buffer, alignments, spans, margin + reach, counted):
            if thinning.measure(buffer):
                if thinning.reach > reach:
                    break
                thinning.drop_surplus(buffer, only_recent=True)
        else:
            is_settled = not thinning.measure(buffer) or thinning.reach <= reach
            if is_settled or thinning.is_settled_by(widened(spans, margin + reach)):
                return thinned_batch(buffer, alignments, thinning)
        reach = thinning.reach


def order_of(reads: Reads) -> Array | None:
    """What puts reads in order of sample and then of start, or None if they are in order."""
    return None if _is_in_order(reads) else np.lexsort((reads["start"], reads["sample"]))


def in_order(reads: Reads) -> Reads:
    order = order_of(reads)
    return reads if order is None else reads.take(order)


def assemble(buffer: Buffer, alignments: Alignments, reads: Reads) -> Batch:
    """Move some of the buffer's reads, which are in order, onto an axis of their own."""
    buffer.reserve(in_data=int(buffer.state["kept"]) // 2)  # for new CIGARs
    data = buffer.store.data
    runs, _ = stretches_of(data, reads)
    islands = rounded_out(widened(runs[: _join_neighbours(runs)], PADDING), GRAIN)
    keys, starts = islands[:, 0].copy(), np.r_[0, np.cumsum(islands[:, 1] - islands[:, 0])]
    first_read = np.zeros(len(alignments.samples) + 1, np.int64)
    _move_onto_islands(data, reads, keys, starts, first_read)
    return Batch(
        data,
        int(buffer.state["kept"]),
        reads,
        first_read.cumsum(),
        _codes(alignments.reference, islands),
        keys if len(keys) else np.array([LAST_KEY]),
        starts if len(keys) else np.zeros(2, np.int64),
        buffer.store.fates.copy(),
        np.empty(0, np.int64),
        np.empty(0, np.float32),
        buffer.store.mates[: buffer.state["mates"]],
    )


def without_reads(reference: Reference, spans: Spans, samples: int) -> Batch:
    """The reference around some spans, which may overlap."""
    islands = rounded_out(widened(spans, PADDING), GRAIN)
    return Batch(
        np.empty(0, np.uint8),
        0,
        np.empty(0, READ),
        np.zeros(samples + 1, np.int64),
        _codes(reference, islands),
        islands[:, 0].copy(),
        np.r_[0, np.cumsum(islands[:, 1] - islands[:, 0])],
        np.zeros(len(Fate), np.int64),
        np.empty(0, np.int64),
        np.empty(0, np.float32),
        np.empty(0, MATE),
    )


def thinned_batch(buffer: Buffer, alignments: Alignments, thinning: Thinning) -> Batch:
    """All that is left of the buffer's reads, once ``thinning`` has measured the last of them."""
    if not thinning.has_pile:
        return assemble(buffer, alignments, in_order(buffer.reads))
    thinning.drop_surplus(buffer, only_recent=False)
    batch, thinned = assemble(buffer, alignments, in_order(buffer.reads)), thinning.thinned()
    positions, held = batch.locate(thinned["key"])
    cells = thinned["sample"] * len(batch.reference) + positions
    return batch._replace(thinned=cells[held], shares=thinned["share"][held])


def _codes(reference: Reference, islands: Spans) -> Codes:
    return reference.codes(islands) if len(islands) else np.empty(0, np.uint8)


@helper
def bisect(values: Array, value: int) -> int:
    """Numba's own searchsorted imports SciPy on loading, which takes a third of a small run."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@helper
def key_of(batch: Batch, position: int) -> int:
    island = bisect(batch.island_starts, position + 1) - 1
    return int(position + batch.island_keys[island] - batch.island_starts[island])


@kernel
def _is_in_order(reads: Reads) -> bool:
    for index in range(1, len(reads)):
        read, before = reads[index], reads[index - 1]
        if (read.sample, read.start) < (before.sample, before.start):
            return False
    return True


@kernel
def _join_neighbours(runs: Spans) -> int:
    """Merge in place the consecutive runs that lie close together. Returns how many are left."""
    count = 0
    for index in range(len(runs)):
        start, end = runs[index, 0], runs[index, 1]
        if count and runs[count - 1, 0] <= start <= runs[count - 1, 1] + PADDING:
            runs[count - 1, 1] = max(runs[count - 1, 1], end)
        else:
            runs[count, 0], runs[count, 1] = start, end
            count += 1
    return count


@helper
def _shorten_skips(data: Data, read: Read, keys: Keys, starts: Positions, island: int) -> int:
    """Cut each skip to its length on the axis. Returns the island on which the read ends."""
    key = read.start
    for step in range(read.operations):
        kind, length = operation(data, read, step)
        key += length * on_reference(kind)
        if kind == SKIP:
            shift = starts[island] - keys[island]
            while island + 1 < len(keys) and keys[island + 1] <= key:
                island += 1
            set_operation(data, read, step, SKIP, length + starts[island] - keys[island] - shift)
    return island


@kernel
def _move_onto_islands(
    data: Data, reads: Reads, keys: Keys, starts: Positions, reads_by_sample: Array
) -> None:
    island = 0
    for index in range(len(reads)):
        read = reads[index]
        if read.start < keys[island]:  # the next sample has begun
            island = 0
        while island + 1 < len(keys) and keys[island + 1] <= read.start:
            island += 1
        last = island
        if island + 1 < len(keys) and keys[island + 1] < read.end:
            last = _shorten_skips(data, read, keys, starts, island)
        read.start += starts[island] - keys[island]
        read.end += starts[last] - keys[last]
        reads_by_sample[read.sample + 1] += 1
