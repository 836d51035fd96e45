"""What the reads would have given each site's samples, from their records: depths and phase."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.discovery.loci import Loci, Locus
from allelic.calling.join.alleles import DROPPED, Listed
from allelic.calling.join.cells import Cell, Cells, listed_bits, shift_of
from allelic.calling.join.stored import call_of, depth_of, phreds_of
from allelic.calling.output.marginals import Marginals, View
from allelic.calling.output.sites import NO_ALLELE, Site, Sites
from allelic.jit.compiled import Array, helper, kernel

_NO_ROW = -1
_BY_DESCENT = 1  # the phase set of what a pedigree tells


class Carried(NamedTuple):
    """(sites, samples) each, from the record or block that speaks for the sample at the site."""

    stranded: Array
    shares: Array
    flags: Array
    has_mapq: Array  # (sites,) whether any of them does


def add_depths(listed: Listed, loci: Loci, cells: Cells, sites: Sites, out: Marginals) -> Carried:
    """Fill in the views. A block gives its least depth, all of it for the reference."""
    rows, views = np.empty(out.views.shape, np.int64), out.views
    masks = np.empty(listed.stored.rows["alleles"].max(), np.int64)
    _add(listed, loci, cells, sites.rows, sites.masks, masks, rows, out)

    def of_rows(name: str, otherwise: float) -> Array:
        values = listed.stored.rows[name]
        return np.where(rows == _NO_ROW, values.dtype.type(otherwise), values[rows])

    # Blocks have no MAPQ, so their fragments are given the mean of the records'.
    squares = of_rows("mapq", 0).astype(float) ** 2
    known = views["depth"] * (squares > 0)
    mean = (squares * known).sum(axis=1) / known.sum(axis=1).clip(1)
    views["mapq_squares"] = mean[:, None] * views["depth"]
    stranded = of_rows("stranded", 0) | (views["depth"] == 0)
    return Carried(stranded, of_rows("share", 1), of_rows("flags", 0), known.sum(axis=1) > 0)


@helper
def _row_for(listed: Listed, cell: Cell, locus: Locus, site: Site, masks: Masks) -> int:
    """The record that lists one of the site's alleles, or else whatever covers its position."""
    key, chosen = site.position + shift_of(listed, locus), _NO_ROW
    bits = site.bits | cell.own * (cell.common & site.bits != 0)
    for row in range(cell.first, cell.last):
        record = listed.stored.rows[row]
        if not record.is_block and listed_bits(listed, row, locus, masks) & bits:
            return row
        chosen = row if record.key <= key < record.end else chosen
    return chosen


@helper
def _allele_of(mask: int, cell: Cell, site: Site, site_masks: Masks) -> int:
    mask = cell.common if mask > 0 and mask & ~cell.own == 0 else mask
    for allele in range(site.alleles if mask != DROPPED else 0):
        if site_masks[site.first_allele + allele] == mask & site.bits:
            return allele
    return NO_ALLELE


@helper
def _set_phase(
    stored_call: Array, phase_set: int, alleles: Array, view: View, called: Array
) -> None:
    """A heterozygote keeps its record's phase if it is still the same genotype.

    One that its parents have phased stays as it is.
    """
    if view.phase_set == _BY_DESCENT:
        return
    for copy in range(1, view.ploidy):
        for place in range(copy, 0, -1):
            before, here = called[place - 1], called[place]
            called[place - 1], called[place] = min(before, here), max(before, here)
    view.phase_set = 0
    if phase_set and view.heterozygous and view.ploidy == len(stored_call) == 2:
        one, other = alleles[stored_call[0]], alleles[stored_call[1]]
        if min(one, other) == called[0] and max(one, other) == called[1]:
            called[0], called[1], view.phase_set = one, other, phase_set


@kernel
def _add(
    listed: Listed,
    loci: Loci,
    cells: Cells,
    sites: Array,
    site_masks: Masks,
    masks: Masks,
    rows: Array,
    out: Marginals,
) -> None:
    for index in range(len(sites)):
        site, locus = sites[index], loci[sites[index].locus]
        for sample in range(rows.shape[1]):
            cell = cells[site.locus, sample]
            view, called = out.views[index, sample], out.called[index, sample]
            row = rows[index, sample] = _row_for(listed, cell, locus, site, masks)
            record, depths = listed.stored.rows[max(row, 0)], out.depths[view.first_allele :]
            is_record = row != _NO_ROW and not record.is_block
            view.depth = record.depth if row != _NO_ROW else 0
            if is_record:
                listed_bits(listed, row, locus, masks)
                for allele in range(record.alleles):
                    masks[allele] = own = _allele_of(masks[allele], cell, site, site_masks)
                    for strand in range(0 if own == NO_ALLELE else 2):
                        depths[own, strand] += depth_of(listed.stored, record, allele, strand)
            elif row != _NO_ROW and phreds_of(listed.stored, record)[1] > 0:
                depths[0, 0] = view.depth
            _set_phase(
                call_of(listed.stored, record), record.phase_set * is_record, masks, view, called
            )
            for copy in range(view.ploidy if view.known else 0):
                reads = depths[called[copy]]
                view.attested |= called[copy] > 0 and reads[0] + reads[1] > 0
