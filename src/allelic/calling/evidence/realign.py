"""The likelihood of a read given a haplotype, summed over alignments by a banded pair HMM.

Besides ordinary gaps, a read may slip by whole units at each tandem repeat of the haplotype.
Row r of the table is a base of the read; cell k of that row is base r + k of the haplotype, counted
from the band's first diagonal. A matching base has likelihood 1.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.evidence.lanes import LANES, load, spread, store
from allelic.calling.model import DELETION, INSERTION
from allelic.calling.repeats import copies_class
from allelic.compiled import Array, Row, helper
from allelic.reads.records import base_at, base_index, is_acgt, quality_at

MOST_ROWS = 1024
_MOST_SLIPPED_UNITS = 3
_ANY_BASE = 4
# Values start high and have a floor, since float32 arithmetic is slow near zero.
_START, _FLOOR = 1e30, 1e-26


class Aligner(NamedTuple):
    """One thread's scratch space."""

    emissions: Array  # (rows × 5, lanes) each read base given A, C, G, T or N
    rows: Array  # (lanes, 2) the rows that each read takes
    matched: Array  # (cells, lanes), as are the next two
    inserted: Array
    deleted: Array


class Slips(NamedTuple):
    """Jumps between the columns of each haplotype."""

    columns: Array  # (haplotypes, slips, 2) from and to
    chances: Array  # (haplotypes, slips)
    sizes: Array  # (haplotypes,)


def new_aligner() -> Aligner:
    def table(rows: int) -> Array:
        return np.full((rows, LANES), 1 / 4, np.float32)

    states = (table(MOST_ROWS) for _ in range(3))
    return Aligner(table(5 * MOST_ROWS), np.zeros((LANES, 2), np.int64), *states)


def new_slips(haplotypes: int, repeats: int) -> Slips:
    shape = haplotypes, repeats * (2 * _MOST_SLIPPED_UNITS + 1)
    return Slips(np.empty((*shape, 2), np.int64), np.empty(shape), np.zeros(haplotypes, np.int64))


@helper
def set_slips(model: Row, repeats: Array, offset: int, slips: Slips, haplotype: int) -> None:
    """Give a haplotype the slips of its repeats, whose starts count from column ``offset``."""
    count = 0
    for index in range(len(repeats)):
        before, period = offset + repeats[index, 0] - 1, repeats[index, 1]
        copies = copies_class(period, repeats[index, 2])
        gain = model.slip_error[INSERTION, period - 1, copies]
        loss = model.slip_error[DELETION, period - 1, copies]
        units = min(_MOST_SLIPPED_UNITS, copies - 1)
        # Losses skip ahead, what is left stays, and gains come back to read some units again.
        for step in range(2 * units + 1):
            size, chance = abs(step - units), loss if step < units else gain
            for _ in range(size - 1):
                chance *= model.slip_extension
            chance = chance * (1 - model.slip_extension) if size else -gain - loss
            slips.columns[haplotype, count, 0] = before + size * period * (step > units)
            slips.columns[haplotype, count, 1] = before + size * period * (step < units)
            slips.chances[haplotype, count] = chance
            count += 1
    slips.sizes[haplotype] = count


@helper
def set_read(
    model: Row, data: Array, read: Row, first: int, last: int, row: int, aligner: Aligner, lane: int
) -> None:
    """Put bases ``first`` to ``last`` of a read in a lane, from ``row`` on."""
    aligner.rows[lane, 0], aligner.rows[lane, 1] = row, row + last - first
    for offset in range(first, last):
        base, error = base_at(data, read, offset), model.base_error[quality_at(data, read, offset)]
        mismatch = error / (3 - 3 * error) if is_acgt(base) else 1.0
        at = 5 * (row + offset - first)
        for index in range(4):
            aligner.emissions[at + index, lane] = mismatch
        aligner.emissions[at + base_index(base), lane] = 1.0


@helper
def column_code(base: int) -> int:
    return base_index(base) if is_acgt(base) else _ANY_BASE


@helper
def _advance(model: Row, columns: Array, row: int, width: int, aligner: Aligner) -> None:
    """Replace the row before with this one."""
    open_insertion = spread(model.gap_error[INSERTION] / 4)
    open_deletion = spread(model.gap_error[DELETION])
    longer_insertion, longer_deletion = spread(model.gap_extension / 4), spread(model.gap_extension)
    close, floor = spread(1 - model.gap_extension), spread(_FLOOR)
    matched = deleted = floor
    for cell in range(width):
        deleted = open_deletion * matched + longer_deletion * deleted
        gapped = load(aligner.inserted, cell) + load(aligner.deleted, cell)
        emission = load(aligner.emissions, 5 * row + columns[row + cell])
        matched = emission * (load(aligner.matched, cell) + close * gapped) + floor
        above = open_insertion * load(aligner.matched, cell + 1)
        store(aligner.inserted, cell, above + longer_insertion * load(aligner.inserted, cell + 1))
        store(aligner.matched, cell, matched)
        store(aligner.deleted, cell, deleted)


@helper
def align(
    model: Row,
    columns: Array,
    band: tuple[int, int],
    slips: Slips,
    haplotype: int,
    lanes: int,
    aligner: Aligner,
    out: Array,
) -> None:
    """Write each lane's likelihood to ``out[lane, haplotype]``. Reads may start and end anywhere.

    ``columns`` are the haplotype's column codes; ``band`` is its first diagonal and its width.
    """
    diagonal, width = band
    for cell in range(width + 1):
        store(aligner.matched, cell, spread(_FLOOR))
        store(aligner.inserted, cell, spread(_FLOOR))
        store(aligner.deleted, cell, spread(_FLOOR))
    row = last = 0
    for lane in range(lanes):
        last = max(last, aligner.rows[lane, 1])
    while row < last:
        until = last
        for lane in range(lanes):
            start, end = aligner.rows[lane, 0], aligner.rows[lane, 1]
            until = min(until, start if start > row else end if end > row else last)
            for cell in range(width * (start == row)):
                aligner.matched[cell, lane] = _START
        for current in range(row, until):
            _advance(model, columns[diagonal:], current, width, aligner)
            for index in range(slips.sizes[haplotype]):
                source = slips.columns[haplotype, index, 0] - diagonal - current
                target = slips.columns[haplotype, index, 1] - diagonal - current
                if 0 <= source < width and 0 <= target < width:
                    moved = spread(slips.chances[haplotype, index]) * load(aligner.matched, source)
                    store(aligner.matched, target, load(aligner.matched, target) + moved)
        row = until
        for lane in range(lanes):
            if aligner.rows[lane, 1] == row:
                total = 0.0
                for cell in range(width):
                    total += aligner.matched[cell, lane]
                out[lane, haplotype] = total / _START
