"""Reading a CRAM file into a pile. htslib decodes; a kernel drives it, free of the GIL."""

import ctypes
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pysam
import pysam.libchtslib as libchtslib

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, kernel, row_type
from allelic.jit.native import address, c_functions, copy_memory
from allelic.reads.bgzf import bytes_at
from allelic.reads.index import Checkpoints, find_index, foreign_index, read_cram_index
from allelic.reads.pile import SPARE_BYTES, Pile, Query, Status, Store, admit, unsorted
from allelic.reads.records import Layout, distance_to_mate
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK

# These mirror htslib's public headers: bam1_t, cram_range, hts_fmt_option and sam_fields.
_RECORD = row_type(
    pos="i8", tid="i4", bin="u2", qual="u1", l_extranul="u1", flag="u2", l_qname="u2",
    n_cigar="u4", l_qseq="i4", mtid="i4", mpos="i8", isize="i8", id="u8",
    data="i8", l_data="i4", m_data="u4", mempolicy="u4",
)  # fmt: skip
_USER_OWNS_STRUCT, _END_OF_READS, _UNPLACED = 1, -1, -2
_NO_RANGE = np.array([(-3, 0, 0)], row_type(refid="i4", start="i8", end="i8"))
_DECODE_MD, _REQUIRED_FIELDS, _RANGE_WITHOUT_SEEK = 0, 18, 23
_ALL_BUT_TAGS, _READ_GROUP = 0x7FF, 0x1000
_HEADER_CONTAINER_AT = 26
_MOST_UNINDEXED_BYTES = 300  # the last container's header, and the end-of-file container

_sam_read1 = c_functions(libchtslib.__file__)("sam_read1", "int", "pointer", "pointer", "pointer")
_htslib = ctypes.CDLL(libchtslib.__file__)
for _name in ("hts_open", "sam_hdr_read", "sam_index_load2", "sam_itr_queryi"):
    getattr(_htslib, _name).restype = ctypes.c_void_p
_htslib.hts_set_opt.argtypes = [ctypes.c_void_p, ctypes.c_int]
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
        handle = ctypes.c_void_p(_htslib.hts_open(bytes(path), b"r"))
        complete = _htslib.hts_check_EOF(handle)
        _htslib.hts_close(handle)
        if complete <= 0:
            raise AllelicError(f"{name} is truncated: it lacks CRAM's end-of-file container")
        if not (index := find_index(path, ".crai")):
            index = scratch / f"{layout.file}.crai"
            if _htslib.sam_index_build2(bytes(path), bytes(index), 0):
                raise unsorted(name)
        checkpoints, last = read_cram_index(index, name, len(layout.contig_of))
        last = last or _HEADER_CONTAINER_AT
        end = last + int.from_bytes(bytes_at(path, last, 4), "little")  # by the container's length
        unindexed = path.stat().st_size - end
        if checkpoints.end >> 16 not in (0, end) or not 0 <= unindexed < _MOST_UNINDEXED_BYTES:
            raise foreign_index(name)
        return cls(name, path, layout, checkpoints, index, reference)

    def read(self, pile: Pile, query: Query) -> bool:
        """Add the query's reads to the pile. False if its quota cut them short."""
        if getattr(_local, "cram", None) is not self:
            _local.cram, _local.decoder = self, _Decoder(self)
        decoder: _Decoder = _local.decoder
        first, last = query.start >> CONTIG_SHIFT, (query.end - 1) >> CONTIG_SHIFT
        occupied = self.checkpoints.occupied
        contigs = (first + np.flatnonzero(occupied[first : last + 1])).tolist()
        if last >= len(occupied) and self.checkpoints.unplaced:
            contigs.append(_UNPLACED)
        # Reading straight on is faster, but must not stray into a contig that cannot be decoded.
        straight_on = len(contigs) > 1 and -1 not in self.layout.contig_of[occupied]
        for contig in contigs[:1] if straight_on else contigs:
            start = query.start & POSITION_MASK if contig == first else 0
            end = query.end - (contig << CONTIG_SHIFT) if contig == last else POSITION_MASK
            decoder.seek(contig, start, end, straight_on)
            if not self._read_on(decoder, pile, query):
                return False
        return True

    def _read_on(self, decoder: "_Decoder", pile: Pile, query: Query) -> bool:
        pile.rewind()
        status = Status.FULL
        while status == Status.FULL:
            pile.reserve(int(decoder.record["l_data"][0]))
            handles = decoder.file.value or 0, decoder.header.value or 0
            status = _decode(*handles, decoder.record, pile.store, self.layout, query)
        if status == Status.UNSORTED:
            raise unsorted(self.name)
        if status in (Status.BAD_BLOCK, Status.BAD_RECORD):
            raise AllelicError(
                f"cannot decode {self.name}: it is corrupt, or -f is not the reference that it "
                "was written against"
            )
        return status == Status.DONE


class _Decoder:
    """An open htslib handle on one file, for one thread."""

    def __init__(self, cram: CramFile) -> None:
        pysam.set_verbosity(0)
        path = bytes(cram.path)
        self.file = ctypes.c_void_p(_htslib.hts_open(path, b"r"))
        if not self.file:
            raise AllelicError(f"cannot open {cram.name}")
        _htslib.hts_set_fai_filename(self.file, bytes(cram.reference))
        fields = _ALL_BUT_TAGS | (_READ_GROUP if len(cram.layout.group_hashes) else 0)
        _htslib.hts_set_opt(self.file, _REQUIRED_FIELDS, fields)
        _htslib.hts_set_opt(self.file, _DECODE_MD, 0)
        self.header = ctypes.c_void_p(_htslib.sam_hdr_read(self.file))
        self.index = ctypes.c_void_p(_htslib.sam_index_load2(self.file, path, bytes(cram.index)))
        self.record = np.zeros(1, _RECORD)
        self.record["mempolicy"] = _USER_OWNS_STRUCT
        weakref.finalize(
            self, _close, self.file, self.header, self.index, self.record
        ).atexit = False
        if not (self.header and self.index):
            raise foreign_index(cram.name)

    def seek(self, contig: int, start: int, end: int, straight_on: bool) -> None:
        bounds = ctypes.c_int64(start), ctypes.c_int64(end)
        _htslib.hts_itr_destroy(
            ctypes.c_void_p(_htslib.sam_itr_queryi(self.index, contig, *bounds))
        )
        if straight_on:
            _htslib.hts_set_opt(self.file, _RANGE_WITHOUT_SEEK, _NO_RANGE.ctypes)
        self.record["l_data"] = 0


def _close(file: object, header: object, index: object, record: Array) -> None:
    _htslib.bam_destroy1(record.ctypes)
    _htslib.hts_idx_destroy(index)
    _htslib.sam_hdr_destroy(header)
    _htslib.hts_close(file)


@kernel
def _decode(
    file: int, header: int, records: Array, store: Store, layout: Layout, query: Query
) -> Status:
    """Copy records into the store. One that does not fit waits in ``records`` for the next call."""
    record, state = records[0], store.state[0]
    while True:
        if record.l_data == 0:
            result = _sam_read1(file, header, address(records))
            if result < 0:
                return Status.DONE if result == _END_OF_READS else Status.BAD_BLOCK
        end = state.kept + record.l_data
        if end + SPARE_BYTES > len(store.data) or state.reads == len(store.reads):
            return Status.FULL
        copy_memory(address(store.data) + state.kept, record.data, record.l_data)
        read = store.reads[state.reads]
        read.flag, read.mapq = record.flag, record.qual
        read.operations, read.length = record.n_cigar, record.l_qseq
        mate = record.mtid, record.mpos, record.isize
        read.to_mate = distance_to_mate(read, record.tid, record.pos, mate)
        read.name, read.name_length = state.kept, record.l_qname - record.l_extranul
        read.cigar = read.name + record.l_qname
        read.bases = read.cigar + 4 * read.operations
        record.l_data = 0
        status = admit(store, record.tid, record.pos, end, layout, query)
        state.filled = state.kept
        if status != Status.GOING:
            return status
