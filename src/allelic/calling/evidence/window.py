"""A locus set up for realignment: its haplotypes as columns, and its reads as rows."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, LONGEST_REPEAT, LONGEST_SPAN, Alleles
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import LONGEST_SPELLING, MOST_HAPLOTYPES, Masks, spell
from allelic.calling.discovery.loci import SNV, WIDEST_LOCUS, Locus, alleles_of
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
from allelic.calling.model.errors import MOST_UNITS, Profiles, is_gap_prone
from allelic.calling.repeats import add_short_runs, copies_class, find_repeats
from allelic.jit.compiled import Array, helper, in_numpy, row_type
from allelic.jit.lanes import LANES
from allelic.reads.batch import GRAIN, PADDING, Batch
from allelic.reads.records import DELETE, INSERT, REVERSE, Codes, N

_SLACK = 4  # diagonals on each side of those that the haplotypes need
_CLOSE = 6  # a read of another haplotype needs its true likelihood only within this many bases
_MOST_REPEATS, _MOST_RUNS = 48, 256  # in one window; any more get ordinary gaps
_MOST_REFERENCE = 300  # on each side of a locus: the longest short read
_CONTEXT = 3  # an allele changes the context of runs that start within so many bases
_JUDGED_BASES = 60  # a noisy read's fit is stated for so many, or any long stretch would fit ill
_NO_PROFILE = -1

# Kernels check no index, so the longest allele must fit in a batch and in the aligner's tables.
_WIDEST = LONGEST_REPEAT + WIDEST_LOCUS + LONGEST_SPAN
_WIDEST_MARGIN = FLANK + 4 * LONGEST_INDEL + 3 * MOST_UNITS
_COLUMNS = _WIDEST + 2 * _WIDEST_MARGIN + LONGEST_INDEL
assert GRAIN + LONGEST_SPAN + _MOST_REFERENCE <= PADDING
assert _WIDEST + 2 * (FLANK + LONGEST_INDEL + MOST_UNITS) <= MOST_ROWS  # a read's bases
assert 2 * (LONGEST_INDEL + _CLOSE + MOST_UNITS + 1) <= MOST_ROWS  # a band's cells

_SHAPE = row_type(inserted="i8", deleted="i8", repeats="i8")
_EXTENT = row_type(
    haplotypes="i8",
    inserted="i8",  # the most that any haplotype inserts, and deletes
    deleted="i8",
    margin="i8",  # columns before the locus
    end="i8",  # the column after it, in the reference
)


class Window(NamedTuple):
    extent: Array  # one row
    shapes: Array  # a row for each haplotype
    columns: Array  # (haplotypes, columns)
    repeats: Array  # (haplotypes, repeats, 3) first column, period and length
    bases: Array  # scratch
    profiles: Array  # (lanes,) whose rates each lane has, and on which strand
    scatters: Array  # (lanes,) the correlation between such reads here
    slack: int  # _SLACK, or more for reads that wander
    by_context: bool  # whether any profile's gaps depend on their context
    aligner: Aligner


def new_window(profiles: Profiles) -> Window:
    gap_prone = any(map(in_numpy(is_gap_prone), profiles))
    repeats = _MOST_REPEATS + _MOST_RUNS * gap_prone
    return Window(
        extent=np.zeros(1, _EXTENT),
        shapes=np.zeros(MOST_HAPLOTYPES, _SHAPE),
        columns=np.empty((MOST_HAPLOTYPES, _COLUMNS), np.uint8),
        repeats=np.empty((MOST_HAPLOTYPES, repeats, 3), np.int64),
        bases=np.empty(LONGEST_SPELLING + 2 * _MOST_REFERENCE, np.uint8),
        profiles=np.empty(LANES, np.int64),
        scatters=np.zeros(LANES),
        slack=MOST_UNITS if gap_prone else _SLACK,
        by_context=gap_prone,
        aligner=new_aligner(MOST_HAPLOTYPES, repeats, gap_prone=gap_prone),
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
    extent.margin = FLANK + 2 * (extent.inserted + extent.deleted) + 3 * window.slack
    extent.end = extent.margin + locus.end - locus.start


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
        realigned = bases[flank - FLANK : size - flank + FLANK]
        shape.repeats = find_repeats(realigned, repeats)
        if window.by_context:
            shape.repeats = add_short_runs(realigned, FLANK - _CONTEXT, repeats, shape.repeats)
        for index in range(shape.repeats):
            repeats[index, 0] += margin - FLANK
    for lane in range(LANES):
        window.profiles[lane] = _NO_PROFILE


@helper
def _most_copies(window: Window) -> int:
    """Of any repeat of the reference that overlaps the locus."""
    copies = 1
    for index in range(window.shapes[0].repeats):
        repeat = window.repeats[0, index]
        start, period, length = repeat[0], repeat[1], repeat[2]
        if start + length > window.extent[0].margin and start < window.extent[0].end:
            copies = max(copies, copies_class(period, length))
    return copies


@helper
def load_read(
    batch: Batch,
    locus: Locus,
    profiles: Profiles,
    row: Observation,
    window: Window,
    lane: int,
) -> None:
    """Load a read's bases over the locus, with any clipped ones that could belong there."""
    read, extent = batch.reads[row.read], window.extent[0]
    profile, lead = profiles[read.profile], extent.inserted
    reverse = int(window.by_context and read.flag & REVERSE != 0)
    if window.profiles[lane] != 2 * read.profile + reverse:
        window.profiles[lane] = 2 * read.profile + reverse
        set_gaps(profile, window.aligner, lane)
        for haplotype in range(extent.haplotypes):
            repeats = window.repeats[haplotype, : window.shapes[haplotype].repeats]
            set_stutters(
                profile,
                window.columns[haplotype],
                repeats,
                reverse,
                window.aligner,
                haplotype,
                lane,
            )
        scatters = is_gap_prone(profile) and locus.kind != SNV
        window.scatters[lane] = profile.run_scatter[_most_copies(window)] if scatters else 0.0
    low, high = locus.start - FLANK, locus.end + FLANK
    before = min(row.first, row.start - low + lead) if low < row.start == read.start else 0
    after = min(read.length - row.last, high - row.end + lead) if high > row.end == read.end else 0
    first, first_row = row.first - before, lead + row.start - low - before
    last = min(row.last + after, first + high - low + 2 * (lead + window.slack) - first_row)
    set_read(profile, batch.data, read, first, last, first_row, window.aligner, lane)


@helper
def align_reads(window: Window, lanes: int, out: Array) -> None:
    """Write the likelihoods of the loaded reads to ``out[lane, haplotype]``."""
    extent = window.extent[0]
    straight = extent.margin - FLANK - extent.inserted
    for haplotype in range(extent.haplotypes):
        shape = window.shapes[haplotype]
        below = shape.deleted + min(extent.inserted, _CLOSE) + window.slack
        above = shape.inserted + min(extent.deleted, _CLOSE) + window.slack
        columns, repeats = window.columns[haplotype], window.repeats[haplotype, : shape.repeats]
        band = straight - below, below + above + 1
        align(columns, repeats, band, haplotype, lanes, window.aligner, out)
    if not window.by_context:
        return
    for lane in range(lanes):
        bases, best = window.aligner.rows[lane, 1] - window.aligner.rows[lane, 0], 1e-300
        for haplotype in range(extent.haplotypes):
            best = max(best, out[lane, haplotype])
        if bases > _JUDGED_BASES:
            for haplotype in range(extent.haplotypes):
                out[lane, haplotype] *= best ** (_JUDGED_BASES / bases - 1)
