"""SAM lines from a kernel."""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import helper
from allelic.simulate.aligner import UNPLACED, span
from allelic.simulate.genome import Bytes, Ints

PAIRED, PROPER, REVERSE, MATE_REVERSE, FIRST, SECOND = 1, 2, 16, 32, 64, 128
READ_GROUP = "1"

TAB, ZERO, MINUS, PHRED_ZERO = b"\t0-!"
ALIGNED, INSERTED, DELETED, CLIPPED = b"MIDS"
_CONTIG_PREFIX, _SAME_CONTIG, _NO_MATE, _TAGS = (
    np.frombuffer(text.encode(), np.uint8)
    for text in ("chr", "\t=\t", "\t*\t", f"\tRG:Z:{READ_GROUP}\n")
)


class Read(NamedTuple):
    bases: Bytes
    qualities: Bytes
    places: Ints  # see ``aligner``


class Fields(NamedTuple):
    name: int
    flag: int
    contig: int
    origin: int  # where the contig starts in the genome
    mapping_quality: int
    mate_start: int
    insert: int


@helper
def write_read(text: Bytes, at: int, read: Read, size: int, fields: Fields) -> int:
    """Write the first ``size`` bases as a line at ``text[at:]``, and return where it ends."""
    name, flag, contig, origin, mapping_quality, mate_start, insert = fields
    at = _number(text, at, name, TAB)
    at = _number(text, at, flag, TAB)
    at = _number(text, _words(text, at, _CONTIG_PREFIX), contig + 1, TAB)
    at = _number(text, at, span(read.places[:size])[0] - origin + 1, TAB)
    at = _number(text, at, mapping_quality, TAB)
    at = _cigar(text, at, read.places[:size])
    at = _words(text, at, _SAME_CONTIG if flag & PAIRED else _NO_MATE)
    at = _number(text, at, mate_start - origin + 1 if flag & PAIRED else 0, TAB)
    at = _number(text, at, insert, TAB)
    for index in range(size):
        text[at + index] = read.bases[index]
        text[at + size + 1 + index] = read.qualities[index] + PHRED_ZERO
    text[at + size] = TAB
    return _words(text, at + 2 * size + 1, _TAGS)


@helper
def _cigar(text: Bytes, at: int, places: Ints) -> int:
    previous, aligned, unplaced = UNPLACED, 0, 0
    for place in places:
        if place == UNPLACED:
            unplaced += 1
            continue
        deleted = 0 if previous == UNPLACED else place - previous - 1
        if aligned and (unplaced or deleted):
            at, aligned = _number(text, at, aligned, ALIGNED), 0
        if unplaced:
            at = _number(text, at, unplaced, CLIPPED if previous == UNPLACED else INSERTED)
        if deleted:
            at = _number(text, at, deleted, DELETED)
        previous, aligned, unplaced = place, aligned + 1, 0
    at = _number(text, at, aligned, ALIGNED)
    return _number(text, at, unplaced, CLIPPED) if unplaced else at


@helper
def _number(text: Bytes, at: int, value: int, suffix: int) -> int:
    if value < 0:
        text[at] = MINUS
        at, value = at + 1, -value
    scale = 1
    while scale * 10 <= value:
        scale *= 10
    while scale:
        text[at] = ZERO + value // scale % 10
        at, scale = at + 1, scale // 10
    text[at] = suffix
    return at + 1


@helper
def _words(text: Bytes, at: int, words: Bytes) -> int:
    for index in range(len(words)):
        text[at + index] = words[index]
    return at + len(words)
