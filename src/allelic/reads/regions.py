"""Regions as users write them, in ``-r`` or in a BED file, as spans of keys."""

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from allelic.compiled import Array
from allelic.errors import AllelicError
from allelic.formats.output import StrPath
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, merged

_NUMBER = r"\d{1,3}(?:,\d{3})+(?!\d|:)|\d+"
_RANGE = re.compile(rf":({_NUMBER})(-({_NUMBER})?)?(?=,|$)")
_FIELD = re.compile(r'[^\s,;"]+')
_ONE_BASED_SUFFIXES = {".tsv", ".tab", ".txt", ".vcf", ".interval_list", ".list", ".intervals"}


def region_spans(
    reference: Reference, regions: str | Iterable[str] | None, regions_file: StrPath | None
) -> Array | None:
    """The union of the regions given in either way, or None if there are none."""
    if regions is None and regions_file is None:
        return None
    texts = [regions] if isinstance(regions, str) else list(regions or ())
    found = [region for text in texts for region in _parse_list(text.strip(), reference)]
    if regions_file is None:
        return _spans(found, "-r")
    return _spans([*found, *_read_file(Path(regions_file), reference)], regions_file)


def file_spans(path: StrPath, reference: Reference) -> Array:
    return _spans(list(_read_file(Path(path), reference)), path)


def _spans(found: list[tuple[int, int, int]], source: StrPath) -> Array:
    if not any(start < end for _, start, end in found):
        raise AllelicError(f"{source} holds no regions")
    contig, start, end = np.array(found, np.int64).T
    return merged((np.column_stack([start, end]) + (contig << CONTIG_SHIFT)[:, None])[start < end])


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


def _read_file(path: Path, reference: Reference) -> Iterator[tuple[int, int, int]]:
    """BED is 0-based. As in bcftools, positions in a table with another suffix are 1-based."""
    raw = path.read_bytes()
    raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    one_based = bool(_ONE_BASED_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]})
    one_based &= ".bed" not in path.name.lower()
    started = False
    for number, line in enumerate(raw.decode("utf-8-sig", "replace").splitlines(), 1):
        fields = _FIELD.findall(line.replace(",", "") if "\t" in line else line)
        where = f"line {number} of {path}"
        if not fields or fields[0].startswith(("#", "@")) or fields[0] in ("track", "browser"):
            continue
        if len(fields) > 1 and fields[1].isdecimal():
            if fields[0] not in reference.numbers:
                raise unknown_contig(where, fields[0], reference)
            if len(fields) > 2 and fields[2].isdecimal():
                start, end = max(int(fields[1]) - one_based, 0), int(fields[2])
            elif one_based or len(fields) == 2:
                start, end = int(fields[1]) - 1, int(fields[1])
            else:
                raise AllelicError(f"{where}: the end, {fields[2]}, is not a whole number")
            yield _checked(where, reference.numbers[fields[0]], start, end, reference)
        elif (len(fields) == 1 and fields[0].rpartition(":")[0] in reference.numbers) or (
            len(fields) == 1 and fields[0] in reference.numbers
        ):
            yield from _parse_list(fields[0], reference)
        elif started or fields[0] in reference.numbers:
            raise AllelicError(f"{where}: expected a contig, a start and an end, not {line!r}")
        else:
            continue  # a title, or the names of the columns
        started = True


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
