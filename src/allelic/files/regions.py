"""Regions as users write them, in an option or in a file, as spans of keys."""

import csv
import operator
import re
from collections.abc import Iterable, Iterator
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

_NUMBER = r"\d{1,3}(?:,\d{3})+(?!\d|:)|\d+"
_RANGE = re.compile(rf":({_NUMBER})(-({_NUMBER})?)?(?=,|$)")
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
_ONE_BASED_SUFFIXES = {".tsv", ".tab", ".txt", ".vcf", ".interval_list", ".list", ".intervals"}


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
    return _spans([*found, *_read_file(regions_file, reference)], regions_file)


def file_spans(path: StrPath, reference: Reference) -> Spans:
    return _spans(list(_read_file(path, reference)), path)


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
        start, end = max(operator.index(first) - 1, 0), operator.index(last)
    except (TypeError, ValueError):
        raise UsageError(
            f"cannot read {region!r} in `regions`; write 'chr1:1000-2000' or ('chr1', 1000, 2000)"
        ) from None
    if str(name) not in reference.numbers:
        raise unknown_contig("the region", name, reference)
    return [_checked(f"the region {region}", reference.numbers[str(name)], start, end, reference)]


def _parse_list(text: str, reference: Reference) -> Iterator[tuple[int, int, int]]:
    """Regions between commas. Commas also group digits, and colons occur in contig names."""
    while text:
        cuts = [match.start() for match in re.finditer(r"[:,]|$", text)]
        for cut in reversed(cuts[:8]):
            bounds = _RANGE.match(text, cut)
            if text[:cut] in reference.numbers and (bounds or text[cut : cut + 1] != ":"):
                break
        else:
            if text[: cuts[0]] not in reference.numbers:
                raise unknown_contig("the region", text[: cuts[0]], reference)
            raise AllelicError(f"cannot read the region {text}; write it as chr1:1000-2000")
        contig = reference.numbers[text[:cut]]
        start, end = 1, int(reference.lengths[contig])
        if bounds:
            first, dash, last = (part and part.replace(",", "") for part in bounds.groups())
            start, end = int(first), int(last) if last else end if dash else int(first)
            cut = bounds.end()
        yield _checked(f"the region {text[:cut]}", contig, max(start - 1, 0), end, reference)
        text = text[cut + 1 :].lstrip()


def _read_file(path: StrPath, reference: Reference) -> Iterator[tuple[int, int, int]]:
    """BED is 0-based. As in bcftools, positions in a table with another suffix are 1-based."""
    from allelic.files.typed_lines import typed_lines

    suffixes = {suffix.lower() for suffix in Path(path).suffixes[-2:]}
    one_based = bool(_ONE_BASED_SUFFIXES & suffixes) and ".bed" not in suffixes
    numbers, lengths, started = reference.numbers, reference.lengths.tolist(), False
    columns: list[int] = []
    for number, line in typed_lines(path):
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
            if line.startswith("@") or line.split()[0] in ("track", "browser"):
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
