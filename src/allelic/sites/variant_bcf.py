"""Finds and parses the genotype fields in a BCF record (VCF specification, section 6)."""

import math

import numpy as np

from allelic.jit.compiled import Array, Row, helper, kernel
from allelic.jit.native import load_i32, load_i64, load_u8, load_u16, load_u32
from allelic.sites.estimates import GL, GT, PL
from allelic.sites.variant_fields import (
    BEST,
    CALLED,
    COMMA,
    DOT,
    FINE,
    MALFORMED,
    NEWLINE,
    TAB,
    WRONG_COLUMNS,
    Fields,
)

# Offsets in a record.
SHARED_LENGTH, SAMPLES_LENGTH, CONTIG, POSITION = 0, 4, 8, 12
ALLELE_COUNT, SAMPLE_COUNT, FIELD_COUNT, ID = 26, 28, 31, 32
INT8, INT16, INT32, FLOAT, TEXT = 1, 2, 3, 5, 7
LONG_VECTOR = 15
FLOAT_MISSING, FLOAT_END = 0x7F800001, 0x7F800002
_WIDTHS = np.array([0, 1, 2, 4, 0, 4, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0])


@kernel
def whole_records(data: Array) -> tuple[int, int]:
    """How many records are whole, and where the last of them ends."""
    count = at = 0
    while at + CONTIG <= len(data):
        end = at + CONTIG + load_u32(data, at + SHARED_LENGTH) + load_u32(data, at + SAMPLES_LENGTH)
        if end > len(data):
            break
        count, at = count + 1, end
    return count, at


@helper
def locate_bcf(data: Array, cursor: Row, fields: Fields, labels: Array, place: Array) -> int:
    """Read a whole record: ID, REF and ALT go to ``labels``, CHROM and POS to ``place``."""
    record, samples = cursor.at, len(fields.sources)
    at = record + CONTIG + load_u32(data, record + SHARED_LENGTH)
    cursor.at = end = at + load_u32(data, record + SAMPLES_LENGTH)
    if record + ID > at:
        return MALFORMED
    place[0], place[1] = load_i32(data, record + CONTIG), load_i32(data, record + POSITION) + 1
    cursor.alleles = load_u16(data, record + ALLELE_COUNT)
    if cursor.alleles == 0 or not _label(data, record + ID, at, cursor, labels):
        return MALFORMED
    field_count = load_u8(data, record + FIELD_COUNT)
    if field_count and load_u32(data, record + SAMPLE_COUNT) & 0xFFFFFF != samples:
        return WRONG_COLUMNS
    called = called_size = pl = pl_size = gl = gl_size = 0
    for _ in range(field_count):
        at, key = _typed_integer(data, at, end)
        at, kind, length = _vector(data, at, end)
        size = length * _WIDTHS[kind]
        if length < 0 or size * samples > end - at:
            return MALFORMED
        if key == fields.keys[GT]:
            called, called_size, fields.types[GT] = at, size, kind
        elif key == fields.keys[PL]:
            pl, pl_size, fields.types[PL] = at, size, kind
        elif key == fields.keys[GL]:
            gl, gl_size, fields.types[GL] = at, size, kind
        at += size * samples
    for row in (CALLED, BEST):
        starts, lengths = fields.starts[row], fields.lengths[row]
        for sample in range(samples):
            starts[sample], lengths[sample] = called + sample * called_size, called_size
            fields.sources[sample] = GT
    for source, start, size in ((GL, gl, gl_size), (PL, pl, pl_size)):
        if size:
            _prefer(data, start, size, source, fields)
    return FINE


@helper
def _prefer(data: Array, start: int, size: int, source: int, fields: Fields) -> None:
    """Make a field the best evidence of the samples that have it."""
    starts, lengths, kind = fields.starts[BEST], fields.lengths[BEST], fields.types[source]
    bits = 8 * _WIDTHS[kind]
    missing = FLOAT_MISSING if kind == FLOAT else 1 << bits - 1  # the vector's end is one more
    for sample in range(len(starts)):
        at = start + sample * size
        if not 0 <= (load_u32(data, at) & (1 << bits) - 1) - missing <= 1:
            starts[sample], lengths[sample], fields.sources[sample] = at, size, source


@helper
def _label(data: Array, at: int, end: int, cursor: Row, labels: Array) -> bool:
    out = cursor.labelled
    for column in range(max(cursor.alleles, 2) + 1):
        length = 0
        if column <= cursor.alleles:
            at, _, length = _vector(data, at, end)
        if not 0 <= length <= end - at:
            return False
        labels[out] = DOT
        for index in range(length):
            if data[at + index] in (TAB, NEWLINE) or (data[at + index] == COMMA and column > 1):
                return False
            labels[out + index] = data[at + index]
        at, out = at + length, out + max(length, 1) + 1
        labels[out - 1] = TAB if column < 2 else COMMA
    labels[out - 1], cursor.labelled = NEWLINE, out
    return True


@helper
def _vector(data: Array, at: int, end: int) -> tuple[int, int, int]:
    """Where a typed vector's values start, their type, and their number or -1."""
    if at >= end:
        return at, 0, -1
    kind, length = load_u8(data, at) & 15, load_u8(data, at) >> 4
    if length < LONG_VECTOR:
        return at + 1, kind, length
    at, length = _typed_integer(data, at + 1, end)
    return at, kind, length


@helper
def _typed_integer(data: Array, at: int, end: int) -> tuple[int, int]:
    kind = load_u8(data, at) & 15
    if at >= end or not INT8 <= kind <= INT32 or at + 1 + _WIDTHS[kind] > end:
        return end, -1
    return at + 1 + _WIDTHS[kind], _integer(data, at + 1, _WIDTHS[kind])


@helper
def _integer(data: Array, at: int, width: int) -> int:
    spare_bits = 64 - 8 * width
    return load_i64(data, at) << spare_bits >> spare_bits


@helper
def bcf_ploidy(data: Array, at: int, end: int, kind: int) -> int:
    """The number of alleles in a GT, or 0 for a lone missing one."""
    ploidy, width, first = 0, _WIDTHS[kind], at
    while at < end and _integer(data, at, width) >= 0:  # the vector's end is negative
        at, ploidy = at + width, ploidy + 1
    return 0 if ploidy == 1 and _integer(data, first, width) >> 1 == 0 else ploidy


@helper
def parse_bcf(
    data: Array, at: int, end: int, kind: int, is_genotype: bool, values: Array, first: int
) -> int:
    """Write a vector to ``values[first:]``, with NaN for missing. Returns its length, or -1."""
    if kind == TEXT:
        return -1
    count, width = 0, _WIDTHS[kind]
    missing = FLOAT_MISSING if kind == FLOAT else -1 << 8 * width - 1
    while at < end and _integer(data, at, width) != missing + 1:
        stored = _integer(data, at, width)
        if stored == missing or (is_genotype and stored >> 1 == 0):
            values[first + count] = math.nan
        elif kind == FLOAT:
            values[first + count] = np.int32(stored).view(np.float32)
        else:
            values[first + count] = (stored >> 1) - 1 if is_genotype else stored
        at, count = at + width, count + 1
    return count
