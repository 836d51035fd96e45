"""htslib's VCF and BCF functions, from the copy inside pysam, and the structs that they fill."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
import pysam.libchtslib as libchtslib

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, row_type
from allelic.jit.native import c_functions

# These mirror vcf.h, hts.h, bgzf.h and kstring.h.
RECORD = row_type(
    pos="i8", rlen="i8", rid="i4", qual="f4", n_info="u2", n_allele="u2", n_fmt_and_sample="u4",
    shared_bytes="i8", buffers_and_sizes="20i4", id="i8", als="i8", rest="17i4", errcode="i4",
)  # fmt: skip
STRING = row_type(length="i8", capacity="i8", text="i8")
INTEGER, FLOAT = 1, 2
UNPACK_ALLELES, END_OF_FILE, ABSENT_FROM_HEADER, ABSENT_FROM_RECORD = 1, -1, -1, -3
INTEGER_MISSING, INTEGER_END, FLOAT_END = -(2**31), 1 - 2**31, 0x7F800002
_BCF_FORMAT, _CONTIGS_IN_HEADER, _ID_PAIR_BYTES, _NO_EOF_BLOCK = 9, 24, 16, 1 << 18

_declare = c_functions(libchtslib.__file__)
vcf_parse = _declare("vcf_parse", "int", "pointer", "pointer", "pointer")
bcf_read = _declare("bcf_read", "int", "pointer", "pointer", "pointer")
bcf_unpack = _declare("bcf_unpack", "int", "pointer", "int")
format_values = _declare("bcf_get_format_values", "int", *["pointer"] * 5, "int")
free = _declare("hts_free", "void", "pointer")
strlen = _declare("strlen", "size", "pointer")
find_byte = _declare("memchr", "pointer", "pointer", "int", "size")
compare = _declare("memcmp", "int", "pointer", "pointer", "size")

_htslib, _pointer = ctypes.CDLL(libchtslib.__file__), ctypes.c_void_p
for _name in ("hdopen", "hts_hopen", "hts_get_bgzfp", "bgzf_hopen", "bcf_hdr_init"):
    getattr(_htslib, _name).restype = _pointer


class Stream(NamedTuple):
    """A file's content, inflated if it is gzipped or bgzipped."""

    bgzf: int
    bcf: int  # its htsFile if it is a BCF, or else 0

    @classmethod
    def open(cls, descriptor: int) -> "Stream":
        """Takes over the descriptor. htslib is given no name, which it could take for a URL."""
        _check_layout()
        file, form = _pointer(_htslib.hdopen(descriptor, b"r")), (ctypes.c_int * 16)()
        if _htslib.hts_detect_format(file, form) or form[1] != _BCF_FORMAT:
            stream = cls(_htslib.bgzf_hopen(file, b"r"), 0)
        else:
            bcf = _htslib.hts_hopen(file, b"", b"r")
            stream = cls(bcf and _htslib.hts_get_bgzfp(_pointer(bcf)), bcf)
        if not stream.bgzf:
            _htslib.hclose_abruptly(file)
            raise EOFError
        return stream

    def read(self, size: int) -> bytes:
        """Up to ``size`` bytes. Raises ``EOFError`` if the file is damaged."""
        data = np.empty(size, np.uint8)
        filled = _htslib.bgzf_read(_pointer(self.bgzf), _pointer(data.ctypes.data), _pointer(size))
        if filled < 0 or self.is_cut_short():
            raise EOFError
        return data[:filled].tobytes()

    def seek(self, offset: int) -> None:
        """Go to a virtual offset of a bgzipped file."""
        if _htslib.bgzf_seek(_pointer(self.bgzf), ctypes.c_int64(offset), 0):
            raise EOFError

    def is_cut_short(self) -> bool:
        """Whether reading has reached an end that lacks the end-of-file block."""
        return bool(ctypes.c_uint.from_address(self.bgzf).value & _NO_EOF_BLOCK)

    def close(self) -> None:
        (_htslib.hts_close if self.bcf else _htslib.bgzf_close)(_pointer(self.bcf or self.bgzf))


@contextmanager
def parser(header: bytes) -> Iterator[tuple[int, Array]]:
    """A parsed header and a record to read into, for one thread."""
    _htslib.hts_set_log_level(0)  # our own errors say what went wrong
    parsed, record = _htslib.bcf_hdr_init(b"r"), np.zeros(1, RECORD)
    try:
        if _htslib.bcf_hdr_parse(_pointer(parsed), ctypes.create_string_buffer(header)):
            raise EOFError
        yield parsed, record
    finally:
        _htslib.bcf_empty(_pointer(record.ctypes.data))
        _htslib.bcf_hdr_destroy(_pointer(parsed))


def contig_name(header: int, number: int) -> str:
    contigs = _pointer.from_address(header + _CONTIGS_IN_HEADER).value or 0
    name = ctypes.c_char_p.from_address(contigs + number * _ID_PAIR_BYTES).value or b""
    return name.decode(errors="replace")


@cache
def _check_layout() -> None:
    """Parse a known line, and look for it where ``RECORD`` says that it is."""
    line = ctypes.create_string_buffer(b"c\t7\tid\tAC\tG,T\t.\t.\t.", 64)
    string = np.array([(len(line.value), len(line), ctypes.addressof(line))], STRING)
    with parser(b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n") as both:
        header, record = both
        _htslib.vcf_parse(*map(_pointer, (string.ctypes.data, header, record.ctypes.data)))
        _htslib.bcf_unpack(_pointer(record.ctypes.data), UNPACK_ALLELES)
        found = record[["pos", "rlen", "n_allele", "errcode"]].item()
        if found != (6, 2, 3, 1) or ctypes.string_at(record["id"].item()) != b"id":
            raise AllelicError("this pysam's VCF records are not as expected; install pysam 0.24")
