"""A locus set up for realignment: its haplotypes as columns, and its reads as rows."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Alleles
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Masks, spell
from allelic.calling.discovery.loci import Locus, alleles_of
from allelic.calling.discovery.observations import FLANK, Observation
from allelic.calling.evidence.realign import (
    MOST_ROWS,
    Aligner,
    align,
    column_code,
    new_aligner,
    set_gaps,
    set_read,
    set_stutters,
)
from allelic.calling.model.errors import Profiles
from allelic.calling.repeats import find_repeats
from allelic.jit.compiled import Array, helper, row_type
from allelic.jit.lanes import LANES
from allelic.reads.batch import Batch
from allelic.reads.records import DELETE, INSERT, Codes, N

_SLACK = 4  # diagonals on each side of those that the haplotypes need
_CLOSE = 6  # a read of another haplotype needs its true likelihood only within this many bases
_MOST_REPEATS = 48  # in one window; any more get ordinary gaps
_MOST_REFERENCE = 400  # on each side of a locus, to stay within a batch's padding
_NO_PROFILE = -1

_SHAPE = row_type(inserted="i8", deleted="i8", repeats="i8")
_EXTENT = row_type(
    haplotypes="i8",
    inserted="i8",  # the most that any haplotype inserts, and deletes
    deleted="i8",
    margin="i8",  # columns before the locus
)


class Window(NamedTuple):
    extent: Array  # one row
    shapes: Array  # a row for each haplotype
    columns: Array  # (haplotypes, columns)
    repeats: Array  # (haplotypes, repeats, 3) first column, period and length
    bases: Array  # scratch
    profiles: Array  # (lanes,) whose rates each lane has
    aligner: Aligner


def new_window() -> Window:
    return Window(
        extent=np.zeros(1, _EXTENT),
        shapes=np.zeros(MOST_HAPLOTYPES, _SHAPE),
        columns=np.empty((MOST_HAPLOTYPES, 4 * MOST_ROWS), np.uint8),
        repeats=np.empty((MOST_HAPLOTYPES, _MOST_REPEATS, 3), np.int64),
        bases=np.empty(4 * MOST_ROWS, np.uint8),
        profiles=np.empty(LANES, np.int64),
        aligner=new_aligner(MOST_HAPLOTYPES, _MOST_REPEATS),
    )


@helper
def _measure(alleles: Alleles, locus: Locus, masks: Masks, window: Window) -> None:
    extent = window.extent[0]
    extent.haplotypes, extent.inserted, extent.deleted = len(masks), 0, 0
    for haplotype in range(len(masks)):
        inserted = deleted = 0
        for bit in range(locus.alleles):
            allele = alleles[locus.first_allele + bit]
            inserted += (masks[haplotype] >> bit & 1) * allele.length * (allele.kind == INSERT)
            deleted += (masks[haplotype] >> bit & 1) * allele.length * (allele.kind == DELETE)
        shape = window.shapes[haplotype]
        shape.inserted, shape.deleted = min(inserted, LONGEST_INDEL), min(deleted, LONGEST_INDEL)
        extent.inserted = max(extent.inserted, shape.inserted)
        extent.deleted = max(extent.deleted, shape.deleted)
    extent.margin = FLANK + 2 * (extent.inserted + extent.deleted) + 3 * _SLACK


@helper
def lay_out(
    reference: Codes, candidates: Candidates, locus: Locus, masks: Masks, window: Window
) -> None:
    _measure(candidates.alleles, locus, masks, window)
    margin, bases = window.extent[0].margin, window.bases
    flank, needed = min(margin, _MOST_REFERENCE), locus.end - locus.start + 2 * margin
    alleles, span = alleles_of(candidates.alleles, locus), (locus.start - flank, locus.end + flank)
    for haplotype in range(len(masks)):
        size = spell(reference, alleles, candidates.pool, masks[haplotype], span, bases)
        for column in range(needed + window.extent[0].inserted):
            at = column - (margin - flank)
            window.columns[haplotype, column] = column_code(bases[at] if 0 <= at < size else N)
        repeats, shape = window.repeats[haplotype], window.shapes[haplotype]
        shape.repeats = find_repeats(bases[flank - FLANK : size - flank + FLANK], repeats)
        for index in range(shape.repeats):
            repeats[index, 0] += margin - FLANK
    for lane in range(LANES):
        window.profiles[lane] = _NO_PROFILE


@helper
def load_read(
    batch: Batch, locus: Locus, profiles: Profiles, row: Observation, window: Window, lane: int
) -> None:
    """Load a read's bases over the locus, with any clipped ones that could belong there."""
    read, extent = batch.reads[row.read], window.extent[0]
    profile, lead = profiles[read.profile], extent.inserted
    if window.profiles[lane] != read.profile:
        window.profiles[lane] = read.profile
        set_gaps(profile, window.aligner, lane)
        for haplotype in range(extent.haplotypes):
            repeats = window.repeats[haplotype, : window.shapes[haplotype].repeats]
            set_stutters(profile, repeats, window.aligner, haplotype, lane)
    low, high = locus.start - FLANK, locus.end + FLANK
    before = min(row.first, row.start - low + lead) if low < row.start == read.start else 0
    after = min(read.length - row.last, high - row.end + lead) if high > row.end == read.end else 0
    first, first_row = row.first - before, lead + row.start - low - before
    last = min(row.last + after, first + high - low + 2 * (lead + _SLACK) - first_row)
    set_read(profile, batch.data, read, first, last, first_row, window.aligner, lane)


@helper
def align_reads(window: Window, lanes: int, out: Array) -> None:
    """Write the likelihoods of the loaded reads to ``out[lane, haplotype]``."""
    extent = window.extent[0]
    straight = extent.margin - FLANK - extent.inserted
    for haplotype in range(extent.haplotypes):
        shape = window.shapes[haplotype]
        below = shape.deleted + min(extent.inserted, _CLOSE) + _SLACK
        above = shape.inserted + min(extent.deleted, _CLOSE) + _SLACK
        columns, repeats = window.columns[haplotype], window.repeats[haplotype, : shape.repeats]
        band = straight - below, below + above + 1
        align(columns, repeats, band, haplotype, lanes, window.aligner, out)
