"""Regions as users write them, in an option or in a file, as spans of keys."""

import csv
import operator
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from typing import cast

import numpy as np

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.table_numbers import parse_count
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, Spans, merged

# Text such as "chr1:1000-2000,chr2", or a contig, a first and a last position; counted from 1.
Region = str | tuple[str, int, int]
Regions = Region | Iterable[Region]

_SCALES = {"k": 3, "m": 6, "g": 9}  # powers of ten, as in samtools and bcftools
_NUMBER = r"\d{1,9}(?:\.\d+)?(?:[eE]\+?\d|[kKmMgG])|\d{1,3}(?:,\d{3})+(?!\d|:)|\d+"
_RANGE = re.compile(rf":({_NUMBER}|(?=-\d))(-({_NUMBER})?)?(?=,|$)")
_BRACED = re.compile(r"\{([^{}]+)\}(?=[:,]|$)")  # how SAM says to write a name that is ambiguous
_VCF_RECORD = re.compile(r"(\S+\t\d+)\t\S+\t[ACGTNacgtn]+\t[^\d\s]\S*\t[\d.e+-]+\t\S+\t")
_PLAIN = re.compile(r"(\S+)\t(\d{1,10})\t(\d{1,10})(?:\t|$)")
# In "chr1 1,000 2,000" the commas only group digits.
_SEPARATOR = re.compile(r'(?![^\s,;]+\s+\d)(?:"[^"]*"|[^,;"])*([,;])')
_NAMES = [
    re.compile(names, re.IGNORECASE)
    for names in (
        "chr|chrom|chromosome|contig|seqnames",
        "(chrom)?start|from",
        "(chrom)?end|stop|to",
    )
]
# BED and its kin count from 0, as do the spreadsheets that bcftools cannot read. Tables from 1.
_ZERO_BASED = re.compile(r"\.(bed\w*|\w+peak|csv|xls\w?|ods)(\.\w+)?$", re.IGNORECASE)
_ONE_BASED = re.compile(r"\.(tsv|tab|txt|list|intervals|interval_list)(\.\w+)?$", re.IGNORECASE)


def region_spans(
    reference: Reference, regions: Regions | None, regions_file: StrPath | None
) -> Spans | None:
    """The union of the regions given in either way, or None if there are none."""
    if regions is None and regions_file is None:
        return None
    listed = [] if regions is None else [regions] if isinstance(regions, str) else list(regions)
    if len(listed) > 1 and isinstance(listed[1], Integral):  # one tuple, outside any list
        listed = [cast(Region, tuple(listed))]
    found = [span for region in listed for span in _parse(cast(Region, region), reference)]
    if regions_file is None:
        return _spans(found, "`regions`")
    in_file = file_spans(regions_file, reference, usually_bed=False)  # as in bcftools
    return merged(np.r_[_spans(found, "`regions`"), in_file]) if found else in_file


def file_spans(path: StrPath, reference: Reference, *, usually_bed: bool) -> Spans:
    """The regions in a file, or the positions of the records of a VCF or BCF.

    ``usually_bed`` decides how to count where the suffix does not.
    """
    from allelic.files.panel import holds_variants, read_panel

    if Path(path).is_file() and holds_variants(path):
        return read_panel(path, reference, None).spans()
    name = Path(path).name
    is_bed = _ZERO_BASED.search(name) or (usually_bed and not _ONE_BASED.search(name))
    return _spans(list(_read_file(path, reference, one_based=not is_bed)), path)


def _spans(found: list[tuple[int, int, int]], source: StrPath) -> Spans:
    if not any(start < end for _, start, end in found):
        raise AllelicError(f"{source} holds no regions")
    contig, start, end = np.array(found, np.int64).T
    return merged((np.column_stack([start, end]) + (contig << CONTIG_SHIFT)[:, None])[start < end])


def _parse(region: Region, reference: Reference) -> Iterable[tuple[int, int, int]]:
    if isinstance(region, str):
        return _parse_list(region.strip(), reference)
    try:
        name, first, last = region
        first, last = operator.index(first), operator.index(last)
    except (TypeError, ValueError):
        raise UsageError(
            f"cannot read {region!r} in `regions`; write 'chr1:1000-2000' or ('chr1', 1000, 2000)"
        ) from None
    if str(name) not in reference.numbers:
        raise unknown_contig("the region", name, reference)
    return [
        _counted_from_one(
            f"the region {region}", reference.numbers[str(name)], first, last, reference
        )
    ]


def _parse_list(text: str, reference: Reference) -> Iterator[tuple[int, int, int]]:
    """Regions between commas. Commas also group digits, and colons occur in contig names."""
    while text:
        name, cut = _leading_contig(text, reference)
        contig = reference.numbers[name]
        start, end = 1, int(reference.lengths[contig])
        if bounds := _RANGE.match(text, cut):
            first, dash, last = bounds.groups()
            start = _position(first or "1")
            end, cut = _position(last) if last else end if dash else start, bounds.end()
        yield _counted_from_one(f"the region {text[:cut]}", contig, start, end, reference)
        text = text[cut + 1 :].lstrip()


def _leading_contig(text: str, reference: Reference) -> tuple[str, int]:
    """The longest name that starts the text and has a range or nothing after it, and its end."""
    cuts = [match.start() for match in re.finditer(r"[:,]|$", text)]
    braced = _BRACED.match(text)
    choices = [(braced[1], braced.end())] if braced else [(text[:cut], cut) for cut in cuts[:8]]
    for name, cut in reversed(choices):
        if name in reference.numbers and (_RANGE.match(text, cut) or text[cut : cut + 1] != ":"):
            return name, cut
    if choices[0][0] not in reference.numbers:
        raise unknown_contig("the region", choices[0][0], reference)
    raise AllelicError(f"cannot read the region {text}; write it as chr1:1000-2000")


def _position(text: str) -> int:
    power = _SCALES.get(text[-1].lower())
    return int(Decimal(text[:-1]).scaleb(power) if power else Decimal(text.replace(",", "")))


def _counted_from_one(
    where: str, contig: int, first: int, last: int, reference: Reference
) -> tuple[int, int, int]:
    # An end just before the start would otherwise pass as an empty span.
    return _checked(where, contig, max(first - 1, 0), last if last >= first else -1, reference)


def _read_file(
    path: StrPath, reference: Reference, one_based: bool
) -> Iterator[tuple[int, int, int]]:
    from allelic.files.typed_lines import typed_lines

    numbers, lengths, started = reference.numbers, reference.lengths.tolist(), False
    columns: list[int] = []
    for number, line in typed_lines(path):
        if one_based and (record := _VCF_RECORD.match(line)):  # from a pipe; its ID is no end
            line = record[1]
        if not columns and (plain := _PLAIN.match(line)) and plain[1] in numbers:  # for speed
            contig, start, end = numbers[plain[1]], int(plain[2]) - one_based, int(plain[3])
            if 0 <= start < end <= lengths[contig]:
                started = True
                yield contig, start, end
                continue
        cells, where = _cells(line), f"line {number} of {path}"
        if not (started or columns) and (columns := _named_columns(cells)):
            continue
        name, *cells = [cells[at] if at < len(cells) else "" for at in columns] or cells
        if name not in numbers:
            if line.startswith("@"):
                continue
            if line.split()[0] in ("track", "browser"):  # only BED has these
                one_based &= started
                continue
            if name.rpartition(":")[0] in numbers or (_RANGE.search(name) and " " not in name):
                yield from _parse_list(line.split()[0].strip('",;'), reference)
            elif started or columns or _is_row(line, cells, reference):
                raise unknown_contig(where, name, reference)
            else:
                continue  # a title
        elif not cells:
            yield numbers[name], 0, lengths[numbers[name]]
        else:
            start, end = _bounds(cells, one_based, where)
            yield _checked(where, numbers[name], start, end, reference)
        started = True


def _cells(line: str) -> list[str]:
    """Split at tabs, at commas or semicolons, or failing those at any white space."""
    if line.count("\t") > 1:
        cells = line.split("\t")
    elif separator := _SEPARATOR.match(line):
        cells = next(csv.reader([line.rstrip(",;")], delimiter=separator[1], skipinitialspace=True))
    else:
        cells = line.split()
    return [cell.strip(' "') for cell in cells]


def _named_columns(cells: list[str]) -> list[int]:
    """Where a header puts the contig, start and end. Empty if this line is no header."""
    found = [
        next((at for at, cell in enumerate(cells) if names.fullmatch(cell)), -1) for names in _NAMES
    ]
    return [] if -1 in found else found


def _is_row(line: str, cells: list[str], reference: Reference) -> bool:
    """Whether a line is meant as a region, and is not a title such as "Table 1 of 2"."""
    has_numbers = bool(cells) and all(cell[:1].isdecimal() for cell in cells[:2])
    return has_numbers or line.split()[0] in reference.numbers


def _bounds(cells: list[str], one_based: bool, where: str) -> tuple[int, int]:
    """A start and an end, or one position."""
    is_position = len(cells) == 1 or (one_based and not cells[1][:1].isdecimal())
    try:
        start, *end = (
            int(cell) if cell.isdecimal() else parse_count(cell, "\t")
            for cell in cells[: 2 - is_position]
        )
    except ValueError as error:
        raise AllelicError(f"{where}: expected a contig, a start and an end; {error}") from None
    return (start - 1, start) if is_position else (start - (one_based and start > 0), end[0])


def _checked(
    where: str, contig: int, start: int, end: int, reference: Reference
) -> tuple[int, int, int]:
    name, length = reference.contigs[contig], int(reference.lengths[contig])
    if start >= length or start < 0:
        raise AllelicError(f"{where} starts outside {name}, which has {length:,} bases")
    if end < start:
        raise AllelicError(f"{where} ends before it starts")
    return contig, start, min(end, length)


def unknown_contig(where: str, contig: str, reference: Reference) -> AllelicError:
    return AllelicError(
        f"{where} names {contig}, which is not in both the reads and {reference.name}; "
        f"their contigs are named like {reference.contigs[0]}"
    )
