"""A scheme of amplicon primers: a BED file, as ARTIC and iVar write it."""

import re
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.regions import unknown_contig
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, Spans

LONGEST_PRIMER = 100  # three times a usual one; a longer row is an amplicon or an insert
_SIDE = re.compile(r"(.*)[_-](?:(left|f|fw|fwd)|right|r|rv|rev)(?:[_-].*)?", re.IGNORECASE)
_STRANDS = {"+": True, "-": False}


class Primers(NamedTuple):
    left: Spans  # by start; unlike most spans, they may overlap
    right: Spans
    amplicons: dict[str, tuple[int, int]]  # the keys between each pair's primers


def read_primers(path: StrPath, reference: Reference) -> Primers:
    """A primer's side is told by its strand or by its name. One with neither serves as both."""
    from allelic.files.typed_lines import typed_lines

    sides: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    inner: dict[str, dict[bool, list[int]]] = {}
    for number, line in typed_lines(path):
        cells = [cell.strip('"') for cell in re.split(r"[\s,;]+", line.strip(",;"))]
        is_row = len(cells) > 2 and cells[1].isdecimal() and cells[2].isdecimal()
        if not is_row and cells[0] not in reference.numbers and not any(sides.values()):
            continue  # a title, a header or a track line
        where = f"{path}, line {number:,}"
        if not is_row:
            raise AllelicError(f"{where}: expected a contig, and a primer's start and end")
        if cells[0] not in reference.numbers:
            raise unknown_contig(where, cells[0], reference)
        contig, start, end = reference.numbers[cells[0]], int(cells[1]), int(cells[2])
        if not (start < end <= min(start + LONGEST_PRIMER, reference.lengths[contig])):
            raise AllelicError(
                f"{where}: a primer lies within its contig and has 1 to {LONGEST_PRIMER} bases; "
                "give `primers` the primers, and not the amplicons"
            )
        named = _SIDE.fullmatch(cells[3]) if len(cells) > 3 else None
        strands = [_STRANDS[cell] for cell in cells[4:] if cell in _STRANDS]
        span = (contig << CONTIG_SHIFT) + start, (contig << CONTIG_SHIFT) + end
        for is_left in strands[:1] or ([bool(named[2])] if named else [True, False]):
            sides[is_left].append(span)
            if named:
                inner.setdefault(named[1], {}).setdefault(is_left, []).append(span[is_left])
    if not any(sides.values()):
        raise AllelicError(f"{path} holds no primers")
    left, right = (np.array(sorted(sides[each]), np.int64).reshape(-1, 2) for each in (True, False))
    pairs = {name: ends for name, ends in inner.items() if len(ends) == 2}
    return Primers(
        left, right, {n: (max(ends[True]), min(ends[False])) for n, ends in pairs.items()}
    )
