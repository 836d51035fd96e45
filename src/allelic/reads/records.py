"""Alignment records (SAM specification, section 4.2): their layout, validation and filtering.

A READ row holds the offsets of one record's parts, and exists only once its lengths are known to
add up, so later kernels index without checks.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from allelic.jit.compiled import Array, Row, helper, row_type
from allelic.jit.native import load_i32, load_i64, load_u8, load_u16, load_u32
from allelic.reads.spans import CONTIG_SHIFT

PAIRED, PROPER_PAIR, UNMAPPED, MATE_UNMAPPED, REVERSE, MATE_REVERSE = 1, 2, 4, 8, 16, 32
SECOND_MATE, SECONDARY, FAILED_QC, DUPLICATE, SUPPLEMENTARY = 128, 256, 512, 1024, 2048

MATCH, INSERT, DELETE, SKIP, SOFT_CLIP, HARD_CLIP, PAD, EQUAL, DIFFERENT = range(9)
_ALIGNED = 1 << MATCH | 1 << EQUAL | 1 << DIFFERENT
_ON_READ = _ALIGNED | 1 << INSERT | 1 << SOFT_CLIP
_ON_REFERENCE = _ALIGNED | 1 << DELETE | 1 << SKIP

BASES = "=ACMGRSVTWYHKDBN"  # a base's code is its place here, so A, C, G, T are 1, 2, 4, 8
SAME_AS_REFERENCE, N = 0, 15
TOP_QUALITY, NO_QUALITY, QUALITIES = 93, 94, 95  # 93 is the highest that SAM can write

NO_SAMPLE = -1
LARGEST_RECORD = 1 << 28  # bytes; far above the longest real read, so more means damage
_FIXED_PART = 36  # bytes of a record before its name
_NO_NAME = ord("*")
_FARTHEST = (1 << 31) - 1
_READ_GROUP_TAG = int.from_bytes(b"RGZ", "little")
_LONG_CIGAR_TAG = int.from_bytes(b"CGB", "little")
_TEXT, _HEX, _ARRAY, _UNSIGNED_WORDS, _SIGNED_WORDS = b"ZHBIi"
_VALUE_SIZE = np.zeros(256, np.int8)
_VALUE_SIZE[list(b"AcCsSiIfd")] = 1, 1, 1, 2, 2, 4, 4, 4, 8
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # that of Vigna's xorshift64*

READ = row_type(
    start="i8",  # a key when read from the file; an index into the reference once in a batch
    end="i8",
    name="i8",  # this and the next two are offsets into the data
    cigar="i8",
    bases="i8",
    fragment="i8",  # a hash of its name, and so equal for its mate
    operations="i4",
    length="i4",
    sample="i4",
    profile="i4",  # the error rates that it follows, which belong to its read group
    file="i4",
    to_mate="i4",  # see distance_to_mate
    flag="u2",
    name_length="u1",
    mapq="u1",
)
Reads = Array  # READ rows
Read = Row  # one of them
Data = Array  # the bytes of the records that they point into
Codes = Array  # bases, each as its place in BASES
Fates = Array  # how many reads met each Fate


class Fate(IntEnum):
    """What became of a read."""

    USED = 0
    UNMAPPED = 1
    SECONDARY = 2
    FAILED_QC = 3
    DUPLICATE = 4
    LOW_MAPQ = 5
    NO_ALIGNED_BASES = 6
    OFF_THE_CONTIG = 7
    NO_READ_GROUP = 8
    THINNED = 9


class Layout(NamedTuple):
    """How one file's contigs and read groups map to the run's contigs and samples."""

    file: int
    contig_of: Array  # -1 where the reference lacks the contig
    contig_lengths: Array
    circular: Array  # whether each contig is
    group_hashes: Array  # empty where all the file's groups are treated alike
    group_owners: Array  # (groups + 1, 2) sample and profile; the last is for any other read


@helper
def operation(data: Data, read: Read, index: int) -> tuple[int, int]:
    """The kind and length of one CIGAR operation."""
    word = load_u32(data, read.cigar + 4 * index)
    return word & 15, word >> 4


@helper
def set_operation(data: Data, read: Read, index: int, kind: int, length: int) -> None:
    for byte in range(4):
        data[read.cigar + 4 * index + byte] = (length << 4 | kind) >> 8 * byte & 255


@helper
def is_aligned(kind: int) -> int:
    return _ALIGNED >> kind & 1


@helper
def on_read(kind: int) -> int:
    return _ON_READ >> kind & 1


@helper
def on_reference(kind: int) -> int:
    return _ON_REFERENCE >> kind & 1


@helper
def base_at(data: Data, read: Read, offset: int) -> int:
    return load_u8(data, read.bases + (offset >> 1)) >> (4 - 4 * (offset & 1)) & 15


@helper
def qualities_start(read: Read) -> int:
    start: int = read.bases + (read.length + 1 >> 1)
    return start


@helper
def quality_at(data: Data, read: Read, offset: int) -> int:
    quality = load_u8(data, qualities_start(read) + offset)
    return NO_QUALITY if quality == 255 else min(quality, TOP_QUALITY)


@helper
def is_acgt(code: int) -> int:
    return 0b100010110 >> code & 1


@helper
def base_index(code: Any) -> Any:
    """0 to 3 for the codes of A, C, G and T. Other codes give some index in that range."""
    return (code >> 1) - (code >> 3) & 3


@helper
def mixed(digest: int, value: int) -> int:
    """One step of a 64-bit hash."""
    digest = (digest ^ value) * _HASH_MULTIPLIER
    return digest ^ (digest >> 32 & 0xFFFFFFFF)


@helper
def name_hash(read: Read) -> int:
    """Equal for the reads of one fragment. Two files may use one name for different fragments."""
    return mixed(read.fragment, read.file + 1)


@helper
def hash_name(data: Data, read: Read) -> int:
    """0 if the read has no name. The data has spare bytes after its last record."""
    if read.name_length <= 2 and load_u8(data, read.name) in (0, _NO_NAME):
        return 0
    digest = 1
    for offset in range(0, read.name_length, 8):
        word = load_i64(data, read.name + offset)
        digest = mixed(digest, word << 8 * max(0, offset + 8 - read.name_length))
    return digest


def text_hash(text: bytes) -> int:
    """The hash by which ``set_owner`` knows a read group."""
    digest = 0
    for byte in text:
        digest = (digest * 257 + byte) % (1 << 64)
    return digest - (digest >> 63 << 64)


@helper
def _find_tag(data: Data, read: Read, end: int, wanted: int) -> int:
    """The offset of a tag's value, or -1."""
    at = qualities_start(read) + read.length
    while at + 4 <= end:
        tag = load_u32(data, at) & 0xFFFFFF
        kind = tag >> 16
        at += 3
        if tag == wanted:
            return int(at)
        if (kind == _TEXT) | (kind == _HEX):
            while at < end and load_u8(data, at):
                at += 1
            at += 1
        elif kind == _ARRAY and at + 5 <= end:
            at += 5 + _VALUE_SIZE[load_u8(data, at)] * load_u32(data, at + 1)
        else:
            at += _VALUE_SIZE[kind]
    return -1


@helper
def distance_to_mate(read: Read, contig: int, position: int, mate: tuple[int, int, int]) -> int:
    """How far ahead the mate starts; at most 0 if the insert is short enough for an overlap."""
    mate_contig, mate_position, insert = mate
    if mate_contig >= 0 and mate_contig != contig:
        return _FARTHEST
    distance = mate_position - position if mate_position >= 0 else 0
    return distance if abs(insert) >= 2 * read.length else min(distance, 0)


@helper
def parse_record(data: Data, at: int, end: int, read: Read) -> bool:
    """Fill ``read`` from the BAM record at ``data[at:end]``. False if its parts do not fit."""
    if end - at < _FIXED_PART:
        return False
    read.name_length, read.mapq = load_u8(data, at + 12), load_u8(data, at + 13)
    read.operations, read.flag = load_u16(data, at + 16), load_u16(data, at + 18)
    read.length = load_i32(data, at + 20)
    mate = load_i32(data, at + 24), load_i32(data, at + 28), load_i32(data, at + 32)
    read.to_mate = distance_to_mate(read, load_i32(data, at + 4), load_i32(data, at + 8), mate)
    read.name = at + _FIXED_PART
    read.cigar = read.name + read.name_length
    read.bases = read.cigar + 4 * read.operations
    if read.name_length == 0 or read.length < 0 or qualities_start(read) + read.length > end:
        return False
    if read.operations and load_u32(data, read.cigar) == read.length << 4 | SOFT_CLIP:
        value = _find_tag(data, read, end, _LONG_CIGAR_TAG)
        if value >= 0 and load_u8(data, value) in (_UNSIGNED_WORDS, _SIGNED_WORDS):
            if value + 5 > end or value + 5 + 4 * load_u32(data, value + 1) > end:
                return False
            read.cigar, read.operations = value + 5, load_u32(data, value + 1)
    return True


@helper
def measure_cigar(data: Data, read: Read) -> tuple[int, int]:
    """The reference length and aligned bases of a read, or -1 twice if its CIGAR is invalid."""
    on_bases = span = aligned = 0
    for index in range(read.operations):
        kind, length = operation(data, read, index)
        if kind > DIFFERENT:
            return -1, -1
        on_bases += length * on_read(kind)
        span += length * on_reference(kind)
        aligned += length * is_aligned(kind)
    if read.length and read.operations and on_bases != read.length and not read.flag & UNMAPPED:
        return -1, -1
    return min(span, 1 << CONTIG_SHIFT - 1), aligned


@helper
def set_owner(data: Data, read: Read, end: int, layout: Layout) -> None:
    """Set a read's sample, which may be NO_SAMPLE, and its profile."""
    group, groups = 0, len(layout.group_hashes)
    if groups:
        at, digest = _find_tag(data, read, end, _READ_GROUP_TAG), 0
        while 0 <= at < end and load_u8(data, at):
            digest = digest * 257 + load_u8(data, at)
            at += 1
        while group < groups and layout.group_hashes[group] != digest:
            group += 1
    read.sample, read.profile = layout.group_owners[group, 0], layout.group_owners[group, 1]


@helper
def fate_by_flags(read: Read, least_mapq: int) -> Fate:
    if read.flag & UNMAPPED:
        return Fate.UNMAPPED
    if read.flag & SECONDARY:
        return Fate.SECONDARY
    if read.flag & FAILED_QC:
        return Fate.FAILED_QC
    if read.flag & DUPLICATE:
        return Fate.DUPLICATE
    return Fate.LOW_MAPQ if read.mapq < least_mapq else Fate.USED
