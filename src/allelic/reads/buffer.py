"""The growing store of records that a file's decoder fills, and the test that admits one.

A decoder writes into a small window, which stays in the processor's cache. Only what is needed of
an admitted record is copied from there.
"""

import threading
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper, kernel, row_type
from allelic.jit.native import address, copy_memory
from allelic.reads.cigars import hide_gaps_off_contig, tidy_cigar
from allelic.reads.records import (
    READ,
    REVERSE,
    SECOND_MATE,
    SUPPLEMENTARY,
    Data,
    Fate,
    Fates,
    Layout,
    Read,
    Reads,
    fate_by_flags,
    hash_name,
    measure_cigar,
    mixed,
    qualities_start,
    set_owner,
)
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY
from allelic.reads.unmapped import MATE, MOST_MATES, Mates, add_mate

SPARE_BYTES = 64  # kernels load whole words, which may reach past a record's end
BASES_PER_RECORD = 100  # a record's name, fields and row take the memory of so many bases
_MOST_IDLE_BYTES = 96 << 20  # a buffer that held more, as for a pile, gives its memory back
FIRST_BYTES = 384 << 20  # untouched pages cost nothing, whereas growing means copying
# Merged files may hold a record two or three times. A name that runs on longer names no fragment.
_MOST_REPEATS = 2
_READS_TO_RENAME = 256  # those before it was found out are among the last so many

_STATE = row_type(
    filled="i8",  # bytes of the window in use
    parsed="i8",  # where the next record starts in it
    kept="i8",  # bytes of data in use
    reads="i8",
    mates="i8",
    bases="i8",  # in all the reads admitted, even those dropped since
    pause="i8",  # decoders pause once there are this many
    per_read="i8",  # added to the bases of each
    last_key="i8",
    farthest_key="i8",
    latest_start="i8",  # if the first record read starts later, the index may have misled us
    rank="i8",  # of the last admitted read, among those with its start
    ranked_key="i8",
    last_names=("i8", 4),  # by mate and strand
    repeats=("i8", 4),  # of each of those
    common_name="i8",  # one that has turned out to say nothing
    block_size="i8",  # the last BGZF block, before and after inflating
    block_length="i8",
)


class Status(IntEnum):
    """Why a decoder returned."""

    GOING = 0
    DONE = 1
    FULL = 2
    PAUSED = 3
    UNSORTED = 4
    BAD_RECORD = 5
    BAD_BLOCK = 6
    OVERSHOT = 7


class Query(NamedTuple):
    """Which reads to admit, in the file's own keys."""

    start: int
    end: int
    earliest: int = 0  # reads that start sooner were admitted by the query before
    own_start: int = 0  # reads that start in this range are tallied; margins belong to others
    own_end: int = 0
    least_mapq: int = 0
    turn: int = 0  # how far to move the reads back, on a circular contig

    def shifted(self, by: int) -> "Query":
        start, end, earliest, own_start, own_end = (key + by for key in self[:5])
        return Query(start, end, earliest, own_start, own_end, self.least_mapq, self.turn)


class Store(NamedTuple):
    window: Data
    data: Data
    reads: Reads
    state: Array
    fates: Fates
    mates: Mates


class Buffer:
    """Records and their READ rows. Its memory is reused, since fresh pages are slow to fill."""

    _local = threading.local()

    def __init__(self) -> None:
        data, reads = np.empty(FIRST_BYTES, np.uint8), np.empty(FIRST_BYTES >> 8, READ)
        fates, mates = np.zeros(len(Fate), np.int64), np.empty(MOST_MATES, MATE)
        window = np.empty(FIRST_BYTES >> 10, np.uint8)
        self.store = Store(window, data, reads, np.zeros(1, _STATE), fates, mates)
        self.state = self.store.state[0]

    @classmethod
    def emptied(cls) -> "Buffer":
        """This thread's buffer. Whatever was read into it before is no longer valid."""
        if not hasattr(cls._local, "buffer") or cls._local.buffer.state["kept"] > _MOST_IDLE_BYTES:
            cls._local.buffer = cls()
        buffer: Buffer = cls._local.buffer
        buffer.store.state.fill(0)
        buffer.store.fates.fill(0)
        buffer.state["pause"] = LAST_KEY
        return buffer

    @property
    def reads(self) -> Reads:
        return self.store.reads[: self.state["reads"]]

    def pause_after(self, bases: int) -> None:
        self.state["pause"] = self.state["bases"] + bases

    def keep(self, chosen: Array, first: int = 0) -> None:
        """Of the reads from ``first`` on, keep the chosen ones and free the others' memory."""
        if not chosen.all():
            _keep(self.store, chosen, first)

    def forget_from(self, first: int) -> None:
        """Undo the admission of the last reads."""
        self.state["bases"] -= self.reads["length"][first:].sum()
        self.keep(np.zeros(len(self.reads) - first, np.bool_), first)

    def rewind(self) -> None:
        """Empty the window, before reading from another place."""
        self.state["filled"] = self.state["parsed"] = 0
        self.state["last_key"] = self.state["last_names"] = 0
        self.state["latest_start"] = self.state["ranked_key"] = LAST_KEY

    def reserve(self, *, in_window: int = 0, in_data: int = 0) -> None:
        """Make room for so many more bytes, and for admitting all that the window can hold."""
        store, filled, kept = self.store, self.state["filled"], self.state["kept"]
        window = _with_room(store.window, filled, in_window + SPARE_BYTES)
        data = _with_room(store.data, kept, max(in_data, len(window)) + SPARE_BYTES)
        reads = _with_room(store.reads, self.state["reads"], 1)
        self.store = store._replace(window=window, data=data, reads=reads)


def unsorted(path: object) -> AllelicError:
    return AllelicError(
        f"{path} is not sorted by position; run: samtools sort -o sorted.bam {path}"
    )


def _with_room(array: Array, used: int, more: int) -> Array:
    if used + more <= len(array):
        return array
    larger = np.empty(2 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


@helper
def can_admit(store: Store, size: int) -> bool:
    state = store.state[0]
    return bool(
        state.reads < len(store.reads) and state.kept + size + SPARE_BYTES <= len(store.data)
    )


@helper
def _append(store: Store, source: Data, read: Read) -> None:
    """Move a record to the end of the data, without its tags."""
    state = store.state[0]
    end = max(qualities_start(read) + read.length, read.cigar + 4 * read.operations)
    copy_memory(address(store.data) + state.kept, address(source) + read.name, end - read.name)
    shift = state.kept - read.name
    read.name, read.cigar, read.bases = state.kept, read.cigar + shift, read.bases + shift
    state.reads, state.kept = state.reads + 1, end + shift


@kernel
def _keep(store: Store, chosen: Array, first: int) -> None:
    state = store.state[0]
    state.reads, state.kept = first, store.reads[first].name
    for index in range(len(chosen)):
        if chosen[index]:
            store.reads[state.reads] = store.reads[first + index]
            _append(store, store.data, store.reads[state.reads])


@helper
def _fragment_of(store: Store, read: Read) -> int:
    """A read whose name is missing, or is that of every read, is a fragment by itself."""
    state, name = store.state[0], hash_name(store.window, read)
    state.rank = state.rank + 1 if read.start == state.ranked_key else 0
    state.ranked_key = read.start
    if name != state.common_name and not read.flag & SUPPLEMENTARY:
        kind = 2 * int(read.flag & SECOND_MATE != 0) + int(read.flag & REVERSE != 0)
        is_repeat = state.last_names[kind] == name + read.sample
        state.repeats[kind] = state.repeats[kind] + 1 if is_repeat else 0
        state.last_names[kind] = name + read.sample
        if state.repeats[kind] > _MOST_REPEATS:
            state.common_name = name
            for index in range(max(state.reads - _READS_TO_RENAME, 0), state.reads):
                if store.reads[index].fragment == mixed(name, 1):
                    store.reads[index].fragment = mixed(mixed(name, 1), 1 + index)
    if name in (0, state.common_name):
        name = mixed(mixed(read.start, 1), state.rank)
    return mixed(name, 1)


@helper
def _place(store: Store, read: Read, contig: int, position: int, span: int, layout: Layout) -> None:
    """Complete the row of an admitted read."""
    tidy_cigar(store.window, read)
    if layout.circular[contig]:
        length = layout.contig_lengths[contig]
        read.to_mate = 0  # a mate that seems far away may overlap it across the origin
        if position < 0 or position + span > length:
            hide_gaps_off_contig(store.window, read, position, length)
    read.start = (layout.contig_of[contig] << CONTIG_SHIFT) + position
    read.end, read.file = read.start + span, layout.file
    read.fragment = _fragment_of(store, read)


@helper
def admit(
    store: Store, contig: int, position: int, end: int, layout: Layout, query: Query
) -> Status:
    """Keep or drop the parsed record that ends at ``window[end]``. Its row is the next free one."""
    state = store.state[0]
    read = store.reads[state.reads]
    span, aligned = measure_cigar(store.window, read)
    contigs = len(layout.contig_of)
    if span < 0 or position < -1 or not -1 <= contig < contigs:
        return Status.BAD_RECORD
    placed = contig >= 0 and position >= 0
    key = (contig << CONTIG_SHIFT) + max(position, 0) if contig >= 0 else contigs << CONTIG_SHIFT
    if key < state.last_key:
        return Status.UNSORTED
    if key > state.latest_start:
        return Status.OVERSHOT
    state.latest_start = LAST_KEY
    if key >= query.end:
        return Status.DONE
    state.last_key, state.farthest_key = key, max(state.farthest_key, key + max(span, 1))

    fate = fate_by_flags(read, query.least_mapq) if placed else Fate.UNMAPPED
    if fate == Fate.USED:
        length = layout.contig_lengths[contig]
        overhang = max(read.length, length) if layout.circular[contig] else read.length
        set_owner(store.window, read, end, layout)
        if aligned == 0 or read.length == 0:
            fate = Fate.NO_ALIGNED_BASES
        elif position >= length or position + span > length + overhang:
            fate = Fate.OFF_THE_CONTIG
        elif read.sample < 0:
            fate = Fate.NO_READ_GROUP
    if query.own_start <= key < query.own_end and key + max(span, 1) > query.start:
        store.fates[fate.value] += 1
    if fate == Fate.USED and key >= query.earliest and key + span > query.start:
        _place(store, read, contig, position - query.turn, span, layout)
        _append(store, store.window, read)
        state.bases += read.length + state.per_read
    elif fate == Fate.UNMAPPED and placed and key >= max(query.earliest, query.start):
        key = (layout.contig_of[contig] << CONTIG_SHIFT) + position
        state.mates = add_mate(store.window, read, key, store.mates, state.mates)
    return Status.GOING
