"""Reading a CRAM file into a buffer. htslib decodes; a kernel drives it, free of the GIL."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, kernel
from allelic.jit.htslib_cram import (
    END_OF_READS,
    UNPLACED,
    Decoder,
    build_index,
    is_complete,
    sam_read1,
)
from allelic.jit.native import address, copy_memory
from allelic.reads.bgzf import bytes_at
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
from allelic.reads.index import Checkpoints, find_index, foreign_index, read_cram_index
from allelic.reads.records import Layout, distance_to_mate
from allelic.reads.scratch import check_room
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK

_HEADER_CONTAINER_AT = 26  # after the file definition (CRAM specification, section 6)
_MOST_UNINDEXED_BYTES = 300  # the last container's header, and the end-of-file container
_BYTES_PER_LANDMARK = 5  # at most; that header has one for each of its slices
_local = threading.local()


@dataclass(frozen=True)
class CramFile:
    name: str  # as the user gave it
    path: Path
    layout: Layout
    checkpoints: Checkpoints
    index: Path
    reference: Path

    @classmethod
    def open(
        cls, name: str, path: Path, layout: Layout, reference: Path, scratch: Path
    ) -> "CramFile":
        """Use the file's index, or build one in the scratch folder if it has none."""
        if not is_complete(path):
            raise AllelicError(f"{name} is truncated: it lacks CRAM's end-of-file container")
        if not (index := find_index(path, ".crai")):
            index = scratch / f"{layout.file}.crai"
            if not build_index(path, index):
                check_room(scratch)
                raise unsorted(name)
        checkpoints, last, slices = read_cram_index(index, name, len(layout.contig_of))
        last = last or _HEADER_CONTAINER_AT
        end = last + int.from_bytes(bytes_at(path, last, 4), "little")  # by the container's length
        unindexed = path.stat().st_size - end
        most = _MOST_UNINDEXED_BYTES + _BYTES_PER_LANDMARK * slices
        if checkpoints.end >> 16 not in (0, end) or not 0 <= unindexed < most:
            raise foreign_index(name)
        return cls(name, path, layout, checkpoints, index, reference)

    def read(self, buffer: Buffer, query: Query) -> Iterator[None]:
        """Add the query's reads to the buffer, and yield at each of its pauses."""
        decoder = self._decoder()
        first, last = query.start >> CONTIG_SHIFT, (query.end - 1) >> CONTIG_SHIFT
        occupied = self.checkpoints.occupied
        contigs = (first + np.flatnonzero(occupied[first : last + 1])).tolist()
        if last >= len(occupied) and self.checkpoints.unplaced:
            contigs.append(UNPLACED)
        # Reading straight on is faster, but must not stray into a contig that cannot be decoded.
        straight_on = len(contigs) > 1 and -1 not in self.layout.contig_of[occupied]
        for contig in contigs[:1] if straight_on else contigs:
            start = query.start & POSITION_MASK if contig == first else 0
            end = query.end - (contig << CONTIG_SHIFT) if contig == last else POSITION_MASK
            if query.turn:  # a slice's span stops at the contig's end, though its reads run on
                start = min(start, int(self.layout.contig_lengths[contig]) - 1)
            decoder.seek(contig, start, end, straight_on)
            yield from self._read_on(decoder, buffer, query)

    def _decoder(self) -> Decoder:
        """This thread's. A file with another layout gets a new one, as it may need read groups."""
        if getattr(_local, "cram", None) is not self:
            needs_groups = len(self.layout.group_hashes) > 0
            opened = Decoder(self.path, self.index, self.reference, read_groups=needs_groups)
            if not opened.file:
                raise AllelicError(f"cannot open {self.name}")
            if not (opened.header and opened.index):
                raise foreign_index(self.name)
            _local.cram, _local.decoder = self, opened
        decoder: Decoder = _local.decoder
        return decoder

    def _read_on(self, decoder: Decoder, buffer: Buffer, query: Query) -> Iterator[None]:
        buffer.rewind()
        status = Status.FULL
        while status in (Status.FULL, Status.PAUSED):
            buffer.reserve(in_window=int(decoder.record["l_data"][0]))
            handles = decoder.file, decoder.header
            status = _decode(*handles, decoder.record, buffer.store, self.layout, query)
            if status == Status.PAUSED:
                yield
        if status == Status.UNSORTED:
            raise unsorted(self.name)
        if status in (Status.BAD_BLOCK, Status.BAD_RECORD):
            raise AllelicError(
                f"cannot decode {self.name}: it is corrupt, or `reference` is not the FASTA "
                "that it was written against"
            )


@kernel
def _decode(
    file: int, header: int, records: Array, store: Store, layout: Layout, query: Query
) -> Status:
    """Copy records into the store. One that does not fit waits in ``records`` for the next call."""
    record, state = records[0], store.state[0]
    while True:
        if record.l_data == 0:
            result = sam_read1(file, header, address(records))
            if result < 0:
                return Status.DONE if result == END_OF_READS else Status.BAD_BLOCK
        end = record.l_data
        if end + SPARE_BYTES > len(store.window) or not can_admit(store, end):
            return Status.FULL
        copy_memory(address(store.window), record.data, end)
        read = store.reads[state.reads]
        read.flag, read.mapq = record.flag, record.qual
        read.operations, read.length = record.n_cigar, record.l_qseq
        mate = record.mtid, record.mpos, record.isize
        read.to_mate = distance_to_mate(read, record.tid, record.pos, mate)
        read.name, read.name_length = 0, record.l_qname - record.l_extranul
        read.cigar = read.name + record.l_qname
        read.bases = read.cigar + 4 * read.operations
        record.l_data = 0
        status = admit(store, record.tid, record.pos, end, layout, query)
        if status != Status.GOING:
            return status
        if state.bases >= state.pause:
            return Status.PAUSED
