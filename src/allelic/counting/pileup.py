"""Counting the bases at chosen positions. Reads visit those positions, and skip all others."""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper, kernel, row_type
from allelic.jit.native import load_u8, unsigned
from allelic.reads.batch import Batch, Positions
from allelic.reads.cigars import stretches_of
from allelic.reads.records import (
    Codes,
    Data,
    N,
    Reads,
    base_at,
    base_index,
    is_acgt,
    is_aligned,
    on_read,
    on_reference,
    operation,
    qualities_start,
)
from allelic.reads.scan import SUBSTITUTE, Differences
from allelic.reads.spans import Spans, merged

ANY_BASE = N  # a base code is also a set of bases

COUNT = row_type(
    key="i8", sample="i4", ref_count="i4", alt_count="i4", depth="i4", ref="u1", alt="u1"
)
Counts = Array  # COUNT rows


class Pileup(NamedTuple):
    """One sample's reads in a batch, and the least quality at which a base counts."""

    data: Data
    reads: Reads
    reference: Codes
    least_quality: int

    @classmethod
    def of(cls, batch: Batch, sample: int, least_quality: int) -> "Pileup":
        first, last = batch.first_read[sample : sample + 2]
        return cls(batch.data, batch.reads[first:last], batch.reference, least_quality)

    def covered(self) -> Spans:
        return merged(stretches_of(self.data, self.reads)[0])

    def differing(self, found: Differences, first_read: int) -> Positions:
        """The positions at which some base that counts is not the reference's."""
        marks = np.zeros(len(self.reference), np.bool_)
        _mark_substitutions(self, found.rows, found.first[first_read:], marks)
        return np.flatnonzero(marks)

    def tally(self, positions: Positions) -> Array:
        """(positions, 4) how many reads show A, C, G and T at each of the ascending positions."""
        tallies = np.zeros((len(positions), 4), np.int32)
        _count(self, positions, np.empty(len(self.reference) + 1, np.int32), tallies)
        return tallies


@kernel
def _mark_substitutions(pileup: Pileup, differences: Array, first: Array, marks: Array) -> None:
    for index in range(len(pileup.reads)):
        qualities = qualities_start(pileup.reads[index])
        for at in range(first[index], first[index + 1]):
            row = differences[at]
            if row.kind == SUBSTITUTE:
                quality = load_u8(pileup.data, qualities + row.offset)
                marks[row.position] |= quality >= pileup.least_quality


@kernel
def _count(pileup: Pileup, positions: Positions, before: Array, tallies: Array) -> None:
    _rank(positions, before)
    _tally(pileup, positions, before, tallies)


@kernel
def fill_counts(tallies: Array, rows: Counts) -> None:
    """A row's ``alt`` comes as the set of bases to choose from, and leaves as the commonest."""
    for site in range(len(rows)):
        row, ref = rows[site], rows[site].ref
        allowed, most = row.alt & ~ref, 0 if row.alt == ANY_BASE else -1
        row.alt = N
        if ref == N:
            continue
        for index in range(4):
            row.depth += tallies[site, index]
            if allowed >> index & 1 and tallies[site, index] > most:
                most = tallies[site, index]
                row.alt, row.alt_count = 1 << index, most
        row.ref_count = tallies[site, base_index(ref)]


@helper
def _rank(positions: Positions, before: Array) -> None:
    """How many of the positions lie before each place."""
    start = 0
    for site in range(len(positions) + 1):
        end = positions[site] + 1 if site < len(positions) else len(before)
        for place in range(unsigned(start), unsigned(end)):
            before[place] = site
        start = end


@helper
def _tally(pileup: Pileup, positions: Positions, before: Array, tallies: Array) -> None:
    data = pileup.data
    for index in range(len(pileup.reads)):
        read = pileup.reads[index]
        position, offset, qualities = read.start, 0, qualities_start(read)
        for step in range(read.operations):
            kind, length = operation(data, read, step)
            if is_aligned(kind):
                for site in range(unsigned(before[position]), unsigned(before[position + length])):
                    at = offset + positions[site] - position
                    base = base_at(data, read, at)
                    counts = is_acgt(base) & (load_u8(data, qualities + at) >= pileup.least_quality)
                    tallies[site, base_index(base)] += counts
            position += length * on_reference(kind)
            offset += length * on_read(kind)
