"""Cells: which of a sample's records and blocks lie over each locus."""

import numpy as np

from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.discovery.loci import Loci, Locus
from allelic.calling.join.alleles import DROPPED, Listed, mask_of
from allelic.calling.join.stored import overlapping
from allelic.jit.compiled import Array, Row, helper, kernel, row_type

Cell = Row
Cells = Array  # (loci, samples)
_CELL = row_type(
    common="i8",  # a haplotype that the sample breaks into other alleles than most do, or 0
    own="i8",  # its own mask for that one
    first="i4",  # of the rows that may overlap the locus
    last="i4",
    ploidy="i4",  # of its row at the locus, or 0, as is the next
    depth="i4",
    has_records="?",  # and not only blocks
    is_crowded="?",  # whether the locus had no room for one of its haplotypes
)


def find_cells(listed: Listed, loci: Loci) -> Cells:
    cells = np.zeros((len(loci), len(listed.stored.first) - 1), _CELL)
    _find_cells(listed, loci, cells)
    return cells


@helper
def shift_of(listed: Listed, locus: Locus) -> int:
    """What turns a position near the locus into a key."""
    return int(locus.key - listed.alleles[locus.first_allele].position)


@helper
def listed_bits(listed: Listed, row: int, locus: Locus, masks: Masks) -> int:
    """Set the masks of a record's alleles, and return their union."""
    bits = 0
    for allele in range(listed.stored.rows[row].alleles):
        masks[allele] = mask_of(listed, row, allele, locus)
        bits |= max(masks[allele], 0)
    masks[listed.stored.rows[row].other] = DROPPED
    return bits


@kernel
def _find_cells(listed: Listed, loci: Loci, cells: Cells) -> None:
    for sample in range(cells.shape[1]):
        for number in range(len(loci)):
            locus, cell = loci[number], cells[number, sample]
            start, end = locus.start + shift_of(listed, locus), locus.end + shift_of(listed, locus)
            cell.first, cell.last = overlapping(listed.stored, sample, start, end)
            for row in range(cell.first, cell.last):
                record = listed.stored.rows[row]
                cell.has_records |= not record.is_block
                if row == cell.first or record.key <= locus.key:
                    cell.ploidy, cell.depth = record.ploidy, record.depth
