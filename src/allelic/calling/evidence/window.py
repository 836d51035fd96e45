"""A locus set up for realignment: its haplotypes as columns, and its reads as rows."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, spell
from allelic.calling.discovery.observations import FLANK
from allelic.calling.evidence.realign import (
    MOST_ROWS,
    Aligner,
    Slips,
    align,
    column_code,
    new_aligner,
    new_slips,
    set_read,
    set_slips,
)
from allelic.calling.repeats import find_repeats
from allelic.compiled import Array, Row, helper, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import DELETE, INSERT, N

_SLACK = 4  # diagonals on each side of those that the haplotypes need
_MOST_REPEATS = 48
_MOST_REFERENCE = 400  # on each side of a locus, to stay within a batch's padding

_SHAPE = row_type(inserted="i8", deleted="i8", repeats="i8")
_EXTENT = row_type(haplotypes="i8", inserted="i8", deleted="i8", margin="i8")


class Window(NamedTuple):
    extent: (
        Array  # one row: the most that a haplotype inserts and deletes; columns before the locus
    )
    shapes: Array  # a row for each haplotype
    columns: Array  # (haplotypes, columns)
    bases: Array
    repeats: Array  # (haplotypes, repeats, 3)
    aligner: Aligner
    slips: Slips


def new_window() -> Window:
    return Window(
        np.zeros(1, _EXTENT),
        np.zeros(MOST_HAPLOTYPES, _SHAPE),
        np.empty((MOST_HAPLOTYPES, 4 * MOST_ROWS), np.uint8),
        np.empty(4 * MOST_ROWS, np.uint8),
        np.empty((MOST_HAPLOTYPES, _MOST_REPEATS, 3), np.int64),
        new_aligner(),
        new_slips(MOST_HAPLOTYPES, _MOST_REPEATS),
    )


@helper
def lay_out(
    reference: Array, candidates: Candidates, locus: Row, masks: Array, window: Window
) -> None:
    extent = window.extent[0]
    extent.haplotypes, extent.inserted, extent.deleted = len(masks), 0, 0
    for haplotype in range(len(masks)):
        inserted = deleted = 0
        for bit in range(locus.alleles):
            allele = candidates.alleles[locus.first_allele + bit]
            inserted += (masks[haplotype] >> bit & 1) * allele.length * (allele.kind == INSERT)
            deleted += (masks[haplotype] >> bit & 1) * allele.length * (allele.kind == DELETE)
        shape = window.shapes[haplotype]
        shape.inserted, shape.deleted = min(inserted, LONGEST_INDEL), min(deleted, LONGEST_INDEL)
        extent.inserted = max(extent.inserted, shape.inserted)
        extent.deleted = max(extent.deleted, shape.deleted)

    extent.margin = FLANK + 2 * (extent.inserted + extent.deleted) + 3 * _SLACK
    flank = min(extent.margin, _MOST_REFERENCE)
    for haplotype in range(len(masks)):
        size = spell(reference, candidates, locus, masks[haplotype], flank, window.bases)
        for column in range(
            max(size, locus.end - locus.start + 2 * extent.margin + extent.inserted)
        ):
            at = column - (extent.margin - flank)
            window.columns[haplotype, column] = column_code(
                window.bases[at] if 0 <= at < size else N
            )
        inner = window.bases[flank - FLANK : size - flank + FLANK]
        window.shapes[haplotype].repeats = find_repeats(inner, window.repeats[haplotype])


@helper
def use_model(model: Row, window: Window) -> None:
    extent = window.extent[0]
    for haplotype in range(extent.haplotypes):
        repeats = window.repeats[haplotype, : window.shapes[haplotype].repeats]
        set_slips(model, repeats, extent.margin - FLANK, window.slips, haplotype)


@helper
def load_read(batch: Batch, locus: Row, model: Row, row: Row, window: Window, lane: int) -> None:
    """Load a read's bases over the locus, with any clipped ones that could belong there."""
    read, lead = batch.reads[row.read], window.extent[0].inserted
    low, high = locus.start - FLANK, locus.end + FLANK
    before = min(row.first, row.start - low + lead) if low < row.start == read.start else 0
    after = min(read.length - row.last, high - row.end + lead) if high > row.end == read.end else 0
    first, first_row = row.first - before, lead + row.start - low - before
    last = min(row.last + after, first + high - low + 2 * (lead + _SLACK) - first_row)
    set_read(model, batch.data, read, first, last, first_row, window.aligner, lane)


@helper
def align_reads(model: Row, window: Window, lanes: int, out: Array) -> None:
    """Write the likelihoods of the loaded reads to ``out[lane, haplotype]``."""
    extent = window.extent[0]
    straight = extent.margin - FLANK - extent.inserted
    for haplotype in range(extent.haplotypes):
        shape = window.shapes[haplotype]
        below, above = shape.deleted + extent.inserted, shape.inserted + extent.deleted
        band = straight - below - _SLACK, below + above + 2 * _SLACK + 1
        columns = window.columns[haplotype]
        align(model, columns, band, window.slips, haplotype, lanes, window.aligner, out)
