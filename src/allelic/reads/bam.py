"""Reading a BAM file into a buffer."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper, kernel
from allelic.jit.libdeflate import decompressor
from allelic.jit.native import address, copy_memory, load_i32, load_u32
from allelic.reads.bgzf import (
    CORRUPT,
    INCOMPLETE,
    LARGEST_BLOCK,
    MAGIC,
    block_size,
    bytes_at,
    inflate_block,
)
from allelic.reads.buffer import (
    SPARE_BYTES,
    Buffer,
    Query,
    Status,
    Store,
    admit,
    can_admit,
    unsorted,
)
from allelic.reads.index import Checkpoints, find_index, foreign_index, read_bam_index
from allelic.reads.records import LARGEST_RECORD, Layout, parse_record
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY

# Reading starts small, since a query may want one block, and doubles until system calls are rare.
_FIRST_CHUNK, _LARGEST_CHUNK = 2 * LARGEST_BLOCK, 1 << 20


@dataclass(frozen=True)
class BamFile:
    name: str  # as the user gave it
    path: Path
    layout: Layout
    checkpoints: Checkpoints
    first: int  # the virtual offset of the first record

    @classmethod
    def open(cls, name: str, path: Path, layout: Layout, first_record: int) -> "BamFile":
        """Use the file's index, or find checkpoints by reading it through if it has none."""
        contigs = len(layout.contig_of)
        only_start = Checkpoints(
            np.array([0]),
            np.array([first_record]),
            np.array([True]),
            np.zeros(contigs, np.bool_),
            first_record,
        )
        bam = cls(name, path, layout, only_start, first_record)
        if not (index := find_index(path, ".bai", ".csi")):
            return replace(bam, checkpoints=bam._survey(first_record))
        checkpoints = read_bam_index(index, name, contigs)
        bam._check_last_record_ends_at(checkpoints.end or first_record)
        return replace(bam, checkpoints=checkpoints) if checkpoints.end else bam

    def read(self, buffer: Buffer, query: Query) -> Iterator[None]:
        """Add the query's reads to the buffer, and yield at each of its pauses.

        An index entry could point past some of them. So unless the index vouches for it twice, the
        first record there must start before the query does, or else an earlier entry is tried.
        """
        for offset, vouched in chain(self.checkpoints.before(query.start), [(self.first, True)]):
            latest = LAST_KEY if vouched or offset == self.first else query.start
            for status, _ in self._chunks(buffer, query, offset, latest=latest):
                if status == Status.PAUSED:
                    yield
            if buffer.state["latest_start"] == LAST_KEY:
                return

    def _chunks(
        self,
        buffer: Buffer,
        query: Query,
        offset: int,
        largest: int = _LARGEST_CHUNK,
        latest: int = LAST_KEY,
    ) -> Iterator[tuple[Status, int]]:
        """Decode from a virtual offset, yielding the status and file position after each chunk."""
        buffer.rewind()
        buffer.state["parsed"] += offset & 0xFFFF
        buffer.state["latest_start"] = latest
        position, size, status = offset >> 16, _FIRST_CHUNK, Status.GOING
        with self.path.open("rb", buffering=0) as file, decompressor() as inflater:
            while status not in (Status.DONE, Status.OVERSHOT):
                packed = np.frombuffer(os.pread(file.fileno(), size, position), np.uint8)
                buffer.reserve(in_window=LARGEST_BLOCK)
                status, used = _decode(inflater, packed, buffer.store, self.layout, query)
                position, size = position + used, min(2 * size, largest)
                if status == Status.GOING and not used:
                    finished = len(packed) == 0 and buffer.state["parsed"] == buffer.state["filled"]
                    status = Status.DONE if finished else Status.BAD_RECORD
                self._raise_for(status, position, buffer)
                yield status, position

    def _raise_for(self, status: Status, position: int, buffer: Buffer) -> None:
        if status == Status.UNSORTED:
            raise unsorted(self.name)
        if status == Status.BAD_BLOCK:
            raise AllelicError(f"{self.name} is corrupt: bad compressed block at byte {position:,}")
        if status == Status.BAD_RECORD:
            raise AllelicError(
                f"{self.name} is corrupt: the lengths of a record do not add up, in the block at "
                f"byte {position - buffer.state['block_size']:,}"
            )

    def _check_last_record_ends_at(self, offset: int) -> None:
        """Another file's index all but never agrees with this file about where its reads end."""
        if offset == self.path.stat().st_size << 16:  # older indexers count the end-of-file block
            return
        if offset < 0 or bytes_at(self.path, offset >> 16, len(MAGIC)) != MAGIC:
            raise foreign_index(self.name)
        buffer = Buffer.emptied()
        placed = Query(0, len(self.layout.contig_of) << CONTIG_SHIFT, LAST_KEY, own_end=LAST_KEY)
        try:
            next(self._chunks(buffer, placed, offset))
        except AllelicError as error:
            if buffer.state["filled"]:  # the block is sound, so the offset into it is not
                raise foreign_index(self.name) from error
            raise
        if buffer.store.fates.any():
            raise foreign_index(self.name)

    def _survey(self, first_record: int) -> Checkpoints:
        buffer, contigs = Buffer.emptied(), len(self.layout.contig_of)
        points, occupied, state = [(0, first_record)], np.zeros(contigs, np.bool_), buffer.state
        as_stored = replace(self, layout=self.layout._replace(contig_of=np.arange(contigs)))
        for _, position in as_stored._chunks(
            buffer, Query(0, LAST_KEY), first_record, _FIRST_CHUNK
        ):
            occupied[buffer.store.reads["start"][: state["reads"]] >> CONTIG_SHIFT] = True
            state["reads"] = state["kept"] = 0
            into_block = state["block_length"] - (state["filled"] - state["parsed"])
            if 0 <= into_block < LARGEST_BLOCK:
                offset = (position - state["block_size"]) << 16 | into_block
                points.append((state["farthest_key"], offset))
        keys, offsets = np.array(points).T.copy()
        return Checkpoints(keys, offsets, np.ones(len(keys), np.bool_), occupied, int(offsets[-1]))


@helper
def _admit_whole_records(store: Store, layout: Layout, query: Query) -> Status:
    data, state = store.window, store.state[0]
    while state.parsed + 4 <= state.filled:
        at = state.parsed
        end = at + 4 + load_u32(data, at)
        if end - at > LARGEST_RECORD:
            return Status.BAD_RECORD
        if end > state.filled:
            break
        if not can_admit(store, end - at):
            return Status.FULL
        if not parse_record(data, at, end, store.reads[state.reads]):
            return Status.BAD_RECORD
        status = admit(store, load_i32(data, at + 4), load_i32(data, at + 8), end, layout, query)
        if status != Status.GOING:
            return status
        state.parsed = end
        if state.bases >= state.pause:
            return Status.PAUSED
    return Status.GOING


@kernel
def _decode(
    inflater: int, packed: Array, store: Store, layout: Layout, query: Query
) -> tuple[Status, int]:
    """Inflate and parse block by block, while each is in cache. Returns the bytes consumed too."""
    state, at = store.state[0], 0
    while True:
        status = _admit_whole_records(store, layout, query)
        size = block_size(packed, at)
        if status != Status.GOING or size == INCOMPLETE:
            return status, at
        if size == CORRUPT:
            return Status.BAD_BLOCK, at
        if 0 < state.parsed <= state.filled:  # the start of a record moves to that of the window
            origin, state.filled = address(store.window), state.filled - state.parsed
            copy_memory(origin, origin + state.parsed, state.filled)
            state.parsed = 0
        if state.filled + LARGEST_BLOCK + SPARE_BYTES > len(store.window):
            return Status.FULL, at
        length = inflate_block(inflater, packed[at : at + size], store.window[state.filled :])
        if length == CORRUPT:
            return Status.BAD_BLOCK, at
        state.filled += length
        state.block_size, state.block_length = size, length
        at += size
