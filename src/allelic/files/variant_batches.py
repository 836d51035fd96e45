"""VCF and BCF records as arrays. htslib parses them, driven by a kernel that is free of the GIL."""

import math
from typing import NamedTuple

import numpy as np

from allelic.files.text import COMMA, DOT, NEWLINE, TAB, constant, put_text
from allelic.jit.compiled import Array, Row, helper, kernel, row_type, view
from allelic.jit.htslib_variants import (
    ABSENT_FROM_HEADER,
    ABSENT_FROM_RECORD,
    END_OF_FILE,
    FLOAT,
    FLOAT_END,
    INTEGER,
    INTEGER_END,
    INTEGER_MISSING,
    STRING,
    UNPACK_ALLELES,
    bcf_read,
    bcf_unpack,
    compare,
    contig_name,
    find_byte,
    format_values,
    free,
    strlen,
    vcf_parse,
)
from allelic.jit.native import address, copy_memory

SITE = row_type(
    number=np.int64,  # of its line in a VCF, or of its record in a BCF
    contig=np.int64,  # an index into the batch's contigs
    position=np.int64,  # from 1
    length=np.int64,  # of the reference that it covers, which END may state
    alleles=np.int64,
    unspecified=np.int64,  # the number of its <NON_REF> or <*> allele, or 0
    label_end=np.int64,
)
VECTOR_END = np.finfo(np.float32).min  # pads a sample that has fewer values than the others
FINE, MALFORMED, WRONG_COLUMNS = range(3)

_MOST_BCF_RECORDS, _ENOUGH_BCF_VALUES = 50_000, 3 << 20  # what ends a batch
_NEEDED_COLUMNS, _FIXED_COLUMNS = 5, 8  # up to ALT, and up to INFO
_SPACE, _HASH = b" #"
_EMPTY_COLUMN, _NON_REF, _STAR = constant("\t."), constant("<NON_REF>"), constant("<*>")


class Fields(NamedTuple):
    """The chosen FORMAT fields. GT is in BCF's code, and any other missing value is NaN."""

    starts: Array  # [sites, fields]: where its values start, sample by sample
    widths: Array  # [sites, fields]: the values of each sample, or 0 if the record lacks it
    values: Array  # float32


class Variants(NamedTuple):
    sites: Array  # of SITE
    contigs: list[str]
    labels: Array  # a line for each site, with its ID, REF and ALT columns
    fields: Fields


class RecordError(Exception):
    """Its arguments are MALFORMED or WRONG_COLUMNS, and the record's number."""


class Source(NamedTuple):
    """Where a batch comes from: the next records of ``bcf``, or else the lines of ``text``."""

    bcf: int
    text: Array
    before: int  # lines or records
    samples: int
    keys: Array  # [fields, letters]: each one's name, as a C string
    kinds: Array  # [fields]: INTEGER or FLOAT


def source(bcf: int, text: Array, before: int, samples: int, integer: dict[str, bool]) -> Source:
    """``integer`` names the fields to read, and says which of them the header gives that type."""
    keys = np.array([key.encode() for key in integer], "S16").view(np.uint8).reshape(-1, 16)
    kinds = np.array([INTEGER if flag else FLOAT for flag in integer.values()], np.int64)
    return Source(bcf, text, before, samples, keys, kinds)


def read_batch(source: Source, header: int, record: Array) -> Variants:
    most = _MOST_BCF_RECORDS if source.bcf else np.count_nonzero(source.text == NEWLINE)
    sites, (starts, widths) = np.empty(most, SITE), np.empty((2, most, len(source.keys)), np.int64)
    problem, count, labels, values = _read(
        source, header, record, np.empty(1, STRING), sites, starts, widths
    )
    if problem:
        raise RecordError(problem, int(sites["number"][count]))
    sites = sites[:count]
    numbers, sites["contig"] = np.unique(sites["contig"], return_inverse=True)
    fields = Fields(starts[:count], widths[:count], values)
    return Variants(
        sites, [contig_name(header, number) for number in numbers.tolist()], labels, fields
    )


@kernel
def _read(
    source: Source,
    header: int,
    record: Array,
    line: Array,
    sites: Array,
    starts: Array,
    widths: Array,
) -> tuple[int, int, Array, Array]:
    """Returns what is wrong, if anything, and the good records' number, labels and values."""
    labels, values = np.empty(1 << 16, np.uint8), np.empty(2 * _ENOUGH_BCF_VALUES, np.float32)
    text = np.empty(len(source.text) + 4 * _FIXED_COLUMNS, np.uint8)
    fetched = np.zeros(2, np.int64)  # htslib's own buffer, and its size
    problem, number, count, at, labelled, filled = FINE, source.before, 0, 0, 0, 0
    while count < len(sites) and not problem:
        site = sites[count]
        site.number = number = number + 1
        if source.bcf:
            is_full = filled + labelled > _ENOUGH_BCF_VALUES
            status = END_OF_FILE if is_full else bcf_read(source.bcf, header, address(record))
            if status == END_OF_FILE:
                break
            problem = MALFORMED if status else FINE
        else:
            if at == len(source.text):
                break
            at, columns = _copy_line(source.text, at, text, line[0])
            if line[0].length == 0:
                continue
            if text[0] == _HASH or columns < _NEEDED_COLUMNS:
                problem = MALFORMED
            elif source.samples and columns != _FIXED_COLUMNS + 1 + source.samples:
                problem = WRONG_COLUMNS
            elif vcf_parse(address(line), header, address(record)):
                problem = MALFORMED
        if problem or record[0].n_allele == 0 or bcf_unpack(address(record), UNPACK_ALLELES):
            problem = problem or MALFORMED
            break
        labels = _with_room(labels, labelled + record[0].shared_bytes + 8)
        labelled = site.label_end = _describe(record[0], site, labels, labelled)
        problem = MALFORMED if labelled < 0 else FINE
        if len(source.keys) and record[0].n_fmt_and_sample >> 8 not in (0, source.samples):
            problem = WRONG_COLUMNS
        for field in range(0 if problem else len(source.keys)):
            key, kind, buffer = address(source.keys[field]), source.kinds[field], address(fetched)
            size = format_values(header, address(record), key, buffer, buffer + 8, kind)
            if size < 0 and size not in (ABSENT_FROM_HEADER, ABSENT_FROM_RECORD):
                problem = MALFORMED
            size = max(size, 0)
            values = _with_room(values, filled + size)
            copy_memory(address(values[filled:]), fetched[0], 4 * size)
            _make_floats(values[filled : filled + size], kind)
            starts[count, field], widths[count, field] = filled, size // max(source.samples, 1)
            filled += size
        count += not problem
    free(fetched[0])
    return problem, count, labels[:labelled], values[:filled]


@view
def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    copy_memory(address(larger), address(array), array.nbytes)
    return larger


@helper
def _copy_line(lines: Array, start: int, text: Array, line: Row) -> tuple[int, int]:
    """Trim a line and pad it to eight columns. Returns the next line and this one's columns."""
    after = end = find_byte(address(lines[start:]), NEWLINE, len(lines) - start) - address(lines)
    while end > start and lines[end - 1] <= _SPACE:
        end -= 1
    while start < end and lines[start] <= _SPACE:
        start += 1
    copied, columns = lines[start:end], 1
    for index in range(len(copied)):
        text[index] = copied[index]
        columns += copied[index] == TAB
    length = len(copied)
    for _ in range(columns if length else _FIXED_COLUMNS, _FIXED_COLUMNS):
        length = put_text(text, length, _EMPTY_COLUMN)
    text[length] = 0
    line.length, line.capacity, line.text = length, len(text), address(text)
    return after + 1, columns


@helper
def _describe(record: Row, site: Row, labels: Array, at: int) -> int:
    """Fill in a site and add its label. Returns where that ends, or -1 if it is no text."""
    site.contig, site.position, site.length = record.rid, record.pos + 1, record.rlen
    site.alleles, site.unspecified = record.n_allele, 0
    string = record.id
    for allele in range(-1, site.alleles):
        label = labels[at : at + strlen(string)]
        copy_memory(address(label), string, len(label))
        for letter in label:
            if letter < _SPACE or (letter == COMMA and allele >= 0):
                return -1
        if allele > 0 and (_equal(label, _NON_REF) or _equal(label, _STAR)):
            site.unspecified = allele
        string = record.als if allele < 0 else string + len(label) + 1
        at += len(label) + 1
        labels[at - 1] = TAB if allele < 1 else COMMA
    if site.alleles == 1:
        labels[at], at = DOT, at + 2
    labels[at - 1] = NEWLINE
    return at


@helper
def _equal(left: Array, right: Array) -> bool:
    return len(left) == len(right) and compare(address(left), address(right), len(left)) == 0


@helper
def _make_floats(values: Array, kind: int) -> None:
    for index in range(len(values)):
        stored = np.float32(values[index]).view(np.int32)
        if kind == INTEGER:
            values[index] = (
                np.float32(math.nan) if stored == INTEGER_MISSING else np.float32(stored)
            )
        if stored == (INTEGER_END if kind == INTEGER else FLOAT_END):
            values[index] = VECTOR_END


@helper
def sample_span(fields: Fields, site: int, field: int, sample: int) -> slice:
    """Where one sample's values are in ``fields.values``, without the padding."""
    start = end = fields.starts[site, field] + sample * fields.widths[site, field]
    while end < start + fields.widths[site, field] and fields.values[end] != VECTOR_END:
        end += 1
    return slice(start, end)
