"""The CRAM decoder of the htslib inside pysam, for kernels to drive."""

import ctypes
import weakref
from ctypes import c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
import pysam
import pysam.libchtslib as libchtslib
from pysam.version import __version__ as pysam_version

from allelic.jit.cache import unsupported
from allelic.jit.compiled import Array, row_type
from allelic.jit.native import c_functions

# The first fields of bam1_t, in sam.h. ``_check_layout`` holds them against the library's own.
_RECORD = row_type(
    pos="i8", tid="i4", bin="u2", qual="u1", l_extranul="u1", flag="u2", l_qname="u2",
    n_cigar="u4", l_qseq="i4", mtid="i4", mpos="i8", isize="i8", id="u8", data="i8", l_data="i4",
)  # fmt: skip
END_OF_READS = -1  # as sam_read1 returns it
UNPLACED = -2  # HTS_IDX_NOCOOR: the contig of reads that have none
_NO_RANGE = np.array([(-3, 0, 0)], row_type(refid="i4", start="i8", end="i8"))  # a cram_range
_DECODE_MD, _REQUIRED_FIELDS, _RANGE_WITHOUT_SEEK = 0, 18, 23  # of hts_fmt_option, in hts.h
_ALL_BUT_TAGS, _READ_GROUP = 0x7FF, 0x1000  # of sam_fields, in hts.h

sam_read1 = c_functions(libchtslib.__file__)("sam_read1", "int", "pointer", "pointer", "pointer")
_htslib = ctypes.CDLL(libchtslib.__file__)
for _name in ("hts_open", "sam_hdr_read", "sam_index_load2", "sam_itr_queryi", "bam_init1"):
    getattr(_htslib, _name).restype = c_void_p
_htslib.hts_set_opt.argtypes = [c_void_p, c_int]


def is_complete(path: Path) -> bool:
    """Whether the file ends with the end-of-file container."""
    file = c_void_p(_htslib.hts_open(bytes(path), b"r"))
    complete: int = _htslib.hts_check_EOF(file)
    _htslib.hts_close(file)
    return complete > 0


def build_index(path: Path, index: Path) -> bool:
    return not _htslib.sam_index_build2(bytes(path), bytes(index), 0)


class Decoder:
    """An open CRAM file, for one thread. A handle that could not be made is 0."""

    def __init__(self, path: Path, index: Path, reference: Path, *, read_groups: bool) -> None:
        _check_layout()
        pysam.set_verbosity(0)
        self.file = self.header = self.index = 0
        if not (file := c_void_p(_htslib.hts_open(bytes(path), b"r"))):
            return
        _htslib.hts_set_fai_filename(file, bytes(reference))
        fields = _ALL_BUT_TAGS | (_READ_GROUP if read_groups else 0)
        _htslib.hts_set_opt(file, _REQUIRED_FIELDS, fields)
        _htslib.hts_set_opt(file, _DECODE_MD, 0)
        self.file, self.header = file.value or 0, _htslib.sam_hdr_read(file) or 0
        self.index = _htslib.sam_index_load2(file, bytes(path), bytes(index)) or 0
        record, self.record = _new_record()
        handles = file, c_void_p(self.header), c_void_p(self.index)
        weakref.finalize(self, _close, *handles, record).atexit = False

    def seek(self, contig: int, start: int, end: int, straight_on: bool) -> None:
        """With ``straight_on``, reading goes on past the end of the range."""
        found = _htslib.sam_itr_queryi(c_void_p(self.index), contig, c_int64(start), c_int64(end))
        _htslib.hts_itr_destroy(c_void_p(found))
        if straight_on:
            _htslib.hts_set_opt(self.file, _RANGE_WITHOUT_SEEK, _NO_RANGE.ctypes)
        self.record["l_data"] = 0


def _new_record() -> tuple[c_void_p, Array]:
    """A bam1_t that htslib owns, and a view of it as an array of one row."""
    record = _htslib.bam_init1()
    memory = (ctypes.c_char * _RECORD.itemsize).from_address(record)
    return c_void_p(record), np.frombuffer(memoryview(memory), _RECORD)


def _close(file: c_void_p, header: c_void_p, index: c_void_p, record: c_void_p) -> None:
    _htslib.bam_destroy1(record)
    _htslib.hts_idx_destroy(index)
    _htslib.sam_hdr_destroy(header)
    _htslib.hts_close(file)


@cache
def _check_layout() -> None:
    """Have htslib fill a record, and find each value where we would look for it."""
    record, view = _new_record()
    name, cigar, bases = b"ab", ctypes.pointer(ctypes.c_uint32(5 << 4)), b"ACGTA"
    place, mate = (11, c_int64(12), 13), (14, c_int64(15), c_int64(16))
    sequence = c_size_t(len(bases)), bases, None, c_size_t(0)
    _htslib.bam_set1(record, c_size_t(2), name, 99, *place, c_size_t(1), cigar, *mate, *sequence)
    expected = {"flag": 99, "tid": 11, "pos": 12, "qual": 13, "mtid": 14, "mpos": 15, "isize": 16}
    expected |= {"l_qname": 4, "l_extranul": 1, "n_cigar": 1, "l_qseq": 5, "l_data": 16}
    agrees = all(view[field][0] == value for field, value in expected.items())
    agrees = agrees and ctypes.string_at(int(view["data"][0])) == name
    _htslib.bam_destroy1(record)
    if not agrees:
        raise unsupported("pysam", pysam_version)
