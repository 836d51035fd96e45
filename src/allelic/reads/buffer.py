"""The growing store of records that a file's decoder fills, and the test that admits one."""

import threading
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper, row_type
from allelic.reads.records import (
    READ,
    Data,
    Fate,
    Fates,
    Layout,
    Reads,
    fate_by_flags,
    measure_cigar,
    set_owner,
)
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY

SPARE_BYTES = 64  # kernels load whole words, which may reach past a record's end
FIRST_BYTES = 192 << 20  # untouched pages cost nothing, whereas growing means copying

_STATE = row_type(
    filled="i8",  # bytes of data in use
    parsed="i8",  # where the next record starts
    kept="i8",  # where the last admitted record ends
    reads="i8",
    bases="i8",
    last_key="i8",
    farthest_key="i8",
    block_size="i8",  # the last BGZF block, before and after inflating
    block_length="i8",
)


class Status(IntEnum):
    """Why a decoder returned."""

    GOING = 0
    DONE = 1
    FULL = 2
    QUOTA_MET = 3
    UNSORTED = 4
    BAD_RECORD = 5
    BAD_BLOCK = 6


class Query(NamedTuple):
    """Which reads to admit, in the file's own keys."""

    start: int
    end: int
    earliest: int = 0  # reads that start sooner were admitted by the query before
    own_start: int = 0  # reads that start in this range are tallied; margins belong to others
    own_end: int = 0
    least_mapq: int = 0
    quota: int = LAST_KEY  # stop once the buffer holds this many bases


class Store(NamedTuple):
    data: Data
    reads: Reads
    state: Array
    fates: Fates


class Buffer:
    """Records and their READ rows. Its memory is reused, since fresh pages are slow to fill."""

    _local = threading.local()

    def __init__(self) -> None:
        data, reads = np.empty(FIRST_BYTES, np.uint8), np.empty(FIRST_BYTES >> 9, READ)
        self.store = Store(data, reads, np.zeros(1, _STATE), np.zeros(len(Fate), np.int64))
        self.state = self.store.state[0]

    @classmethod
    def emptied(cls) -> "Buffer":
        """This thread's buffer. Whatever was read into it before is no longer valid."""
        if not hasattr(cls._local, "buffer"):
            cls._local.buffer = cls()
        buffer: Buffer = cls._local.buffer
        buffer.store.state.fill(0)
        buffer.store.fates.fill(0)
        return buffer

    def rewind(self) -> None:
        """Forget any bytes after the last admitted record, before reading from another place."""
        self.state["filled"] = self.state["parsed"] = self.state["kept"]
        self.state["last_key"] = 0

    def reserve(self, size: int) -> None:
        """Make room for ``size`` more bytes and for more reads."""
        data, reads = self.store.data, self.store.reads
        if self.state["filled"] + size + SPARE_BYTES > len(data):
            data = _grown(data, self.state["filled"], size + SPARE_BYTES)
        if self.state["reads"] == len(reads):
            reads = _grown(reads, len(reads), 1)
        self.store = self.store._replace(data=data, reads=reads)


def unsorted(path: object) -> AllelicError:
    return AllelicError(
        f"{path} is not sorted by position; run: samtools sort -o sorted.bam {path}"
    )


def _grown(array: Array, used: int, more: int) -> Array:
    larger = np.empty(2 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


@helper
def admit(
    store: Store, contig: int, position: int, end: int, layout: Layout, query: Query
) -> Status:
    """Keep or drop the parsed record that ends at ``data[end]``, whose row is the next free one."""
    state = store.state[0]
    read = store.reads[state.reads]
    span, aligned = measure_cigar(store.data, read)
    contigs = len(layout.contig_of)
    if span < 0 or position < -1 or not -1 <= contig < contigs:
        return Status.BAD_RECORD
    placed = contig >= 0 and position >= 0
    key = (contig << CONTIG_SHIFT) + max(position, 0) if contig >= 0 else contigs << CONTIG_SHIFT
    if key < state.last_key:
        return Status.UNSORTED
    if key >= query.end:
        return Status.DONE
    state.last_key, state.farthest_key = key, max(state.farthest_key, key + max(span, 1))

    fate = fate_by_flags(read, query.least_mapq) if placed else Fate.UNMAPPED
    if fate == Fate.USED:
        length = layout.contig_lengths[contig]
        set_owner(store.data, read, end, layout)
        if aligned == 0 or read.length == 0:
            fate = Fate.NO_ALIGNED_BASES
        elif position >= length or position + span > length + read.length:
            fate = Fate.OFF_THE_CONTIG
        elif read.sample < 0:
            fate = Fate.NO_READ_GROUP
    if query.own_start <= key < query.own_end and key + max(span, 1) > query.start:
        store.fates[fate.value] += 1
    if fate == Fate.USED and key >= query.earliest and key + span > query.start:
        if state.bases >= query.quota:
            return Status.QUOTA_MET
        read.start = (layout.contig_of[contig] << CONTIG_SHIFT) + position
        read.end, read.file = read.start + span, layout.file
        state.reads += 1
        state.bases += aligned
        state.kept = end
    return Status.GOING
