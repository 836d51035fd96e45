"""A batch: the reads of some spans, with the reference under them, on one compact axis.

The islands of reference that reads cover are laid end to end, so that kernels see one short
contig whatever they are given: a slice of a chromosome, an exome, or a thousand scaffolds.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, kernel
from allelic.reads.alignments import Alignments, Source
from allelic.reads.buffer import Buffer, Query
from allelic.reads.records import Codes, Data, Fates, Reads
from allelic.reads.reference import Reference
from allelic.reads.spans import LAST_KEY, Keys, Spans, rounded_out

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


def load_batch(
    alignments: Alignments, spans: Spans, *, margin: int = 0, counted: Spans | None = None
) -> Batch:
    """The reads within ``margin`` of the spans. Valid until this thread loads another batch.

    Its fates are those of the reads that start in the spans, and between the ends of ``counted``.
    """
    buffer, counted = Buffer.emptied(), spans if counted is None else counted
    for source in alignments.sources:
        earliest = 0
        for start, end in spans.tolist():
            own = max(start, int(counted[0, 0])), min(end, int(counted[-1, 1]))
            query = Query(start - margin, end + margin, earliest, *own, alignments.least_mapq)
            read_span(source, buffer, query)
            earliest = query.end
    return assemble(buffer, alignments)


def read_span(source: Source, buffer: Buffer, query: Query) -> bool:
    """Run a query that is in the run's keys. False if its quota cut it short."""
    for start, end, shift in source.pieces(query.start, query.end):
        own = query.own_start + shift, query.own_end + shift
        in_file = Query(start + shift, end + shift, query.earliest + shift, *own, *query[-2:])
        if not source.file.read(buffer, in_file):
            return False
    return True


def assemble(buffer: Buffer, alignments: Alignments) -> Batch:
    buffer.rewind()
    buffer.reserve(int(buffer.state["filled"]) // 2)  # for new CIGARs
    reads = buffer.store.reads[: buffer.state["reads"]]
    runs = np.empty((len(reads), 2), np.int64)
    count, in_order = _covered_runs(reads, runs)
    if not in_order:
        reads = reads.take(np.lexsort((reads["start"], reads["sample"])))
    islands = rounded_out(runs[:count] + np.array([-PADDING, PADDING]), GRAIN)
    keys, starts = islands[:, 0].copy(), np.r_[0, np.cumsum(islands[:, 1] - islands[:, 0])]
    first_read = np.zeros(len(alignments.samples) + 1, np.int64)
    _move_onto_islands(reads, keys, starts, first_read)
    return Batch(
        buffer.store.data,
        int(buffer.state["filled"]),
        reads,
        first_read.cumsum(),
        _codes(alignments.reference, islands),
        keys if len(keys) else np.array([LAST_KEY]),
        starts if len(keys) else np.zeros(2, np.int64),
        buffer.store.fates.copy(),
    )


def _codes(reference: Reference, islands: Spans) -> Array:
    return reference.codes(islands) if len(islands) else np.empty(0, np.uint8)


@kernel
def _covered_runs(reads: Reads, runs: Array) -> tuple[int, bool]:
    """Merge consecutive reads that lie close together, and see whether the reads are in order."""
    count, in_order = 0, True
    for index in range(len(reads)):
        read, before = reads[index], reads[max(index - 1, 0)]
        in_order &= read.sample > before.sample or (
            read.sample == before.sample and read.start >= before.start
        )
        if count and runs[count - 1, 0] <= read.start <= runs[count - 1, 1] + PADDING:
            runs[count - 1, 1] = max(runs[count - 1, 1], read.end)
        else:
            runs[count, 0], runs[count, 1] = read.start, read.end
            count += 1
    return count, in_order


@kernel
def _move_onto_islands(reads: Reads, keys: Keys, starts: Array, reads_by_sample: Array) -> None:
    island = 0
    for index in range(len(reads)):
        read = reads[index]
        if read.start < keys[island]:  # the next sample has begun
            island = 0
        while island + 1 < len(keys) and keys[island + 1] <= read.start:
            island += 1
        read.start += starts[island] - keys[island]
        read.end += starts[island] - keys[island]
        reads_by_sample[read.sample + 1] += 1
