"""The likelihood of a read given a haplotype, summed over alignments by a banded pair HMM.

Besides ordinary gaps, a read may stutter by whole units at each tandem repeat of the haplotype.
Row r of the table is a base of the read; cell k of that row is base r + k of the haplotype, counted
from the band's first diagonal. A matching base has likelihood 1. Each lane holds one read, with the
rates of that read's profile. The recursion is the forward algorithm of Durbin, Eddy, Krogh and
Mitchison (1998), chapter 4.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.model.errors import DELETION, INSERTION, Profile
from allelic.calling.repeats import copies_class
from allelic.jit.compiled import Array, helper
from allelic.jit.lanes import LANES, load, spread, store
from allelic.jit.native import load_u8
from allelic.reads.records import Data, Read, base_at, base_index, is_acgt, quality_at

MOST_ROWS = 1024  # room for the widest locus with its longest insertion on either side
_MOST_UNITS = 3  # of one stutter; longer ones are as rare as ordinary gaps
_ANY_BASE = 4
_OPEN_INSERTION, _LONGER_INSERTION, _OPEN_DELETION, _LONGER_DELETION, _CLOSE = range(5)
# Values start high and have a floor, since float32 arithmetic is slow near zero.
_START, _FLOOR = 1e30, 1e-26


class Aligner(NamedTuple):
    """One thread's scratch space."""

    rows: Array  # (lanes, 2) the rows that each read takes
    emissions: Array  # (rows × 5, lanes) each read base given A, C, G, T or N
    gaps: Array  # (5, lanes)
    stutters: Array  # (haplotypes, repeats, 2 × units + 1, lanes) staying; then each gain and loss
    matched: Array  # (cells, lanes), as are the next two
    inserted: Array
    deleted: Array


def new_aligner(haplotypes: int, repeats: int) -> Aligner:
    def table(*shape: int) -> Array:
        return np.full((*shape, LANES), 1 / 4, np.float32)

    return Aligner(
        rows=np.zeros((LANES, 2), np.int64),
        emissions=table(5 * MOST_ROWS),
        gaps=table(5),
        stutters=np.zeros((haplotypes, repeats, 2 * _MOST_UNITS + 1, LANES), np.float32),
        matched=table(MOST_ROWS),
        inserted=table(MOST_ROWS),
        deleted=table(MOST_ROWS),
    )


@helper
def column_code(base: int) -> int:
    return base_index(base) if is_acgt(base) else _ANY_BASE


@helper
def set_gaps(profile: Profile, aligner: Aligner, lane: int) -> None:
    gaps = aligner.gaps
    gaps[_OPEN_INSERTION, lane] = profile.gap_error[INSERTION] / 4  # of any one base
    gaps[_LONGER_INSERTION, lane] = profile.gap_extension / 4
    gaps[_OPEN_DELETION, lane] = profile.gap_error[DELETION]
    gaps[_LONGER_DELETION, lane], gaps[_CLOSE, lane] = (
        profile.gap_extension,
        1 - profile.gap_extension,
    )


@helper
def set_stutters(
    profile: Profile, repeats: Array, aligner: Aligner, haplotype: int, lane: int
) -> None:
    for index in range(len(repeats)):
        stutters, period = aligner.stutters[haplotype, index], repeats[index, 1]
        copies = copies_class(period, repeats[index, 2])
        gain = profile.stutter[INSERTION, period - 1, copies]
        loss = profile.stutter[DELETION, period - 1, copies]
        stutters[0, lane], share = 1 - gain - loss, 1 - profile.stutter_extension
        for units in range(1, _MOST_UNITS + 1):
            stutters[2 * units - 1, lane], stutters[2 * units, lane] = gain * share, loss * share
            share *= profile.stutter_extension * (units + 1 < copies)


@helper
def set_read(
    profile: Profile,
    data: Data,
    read: Read,
    first: int,
    last: int,
    row: int,
    aligner: Aligner,
    lane: int,
) -> None:
    """Put bases ``first`` to ``last`` of a read in a lane, from ``row`` on."""
    aligner.rows[lane, 0], aligner.rows[lane, 1] = row, row + last - first
    for offset in range(first, last):
        base, error = (
            base_at(data, read, offset),
            profile.base_error[quality_at(data, read, offset)],
        )
        mismatch = error / (3 - 3 * error) if is_acgt(base) else 1.0
        emissions = aligner.emissions[5 * (row + offset - first) :]
        for index in range(4):
            emissions[index, lane] = mismatch
        emissions[base_index(base), lane] = 1.0


@helper
def _advance(columns: Array, row: int, width: int, aligner: Aligner) -> None:
    """Replace the row before with this one."""
    gaps, floor = aligner.gaps, spread(_FLOOR)
    open_insertion, longer_insertion = load(gaps, _OPEN_INSERTION), load(gaps, _LONGER_INSERTION)
    open_deletion, longer_deletion = load(gaps, _OPEN_DELETION), load(gaps, _LONGER_DELETION)
    close, matched, deleted = load(gaps, _CLOSE), floor, floor
    for cell in range(width):
        deleted = longer_deletion * deleted + open_deletion * matched
        gapped = load(aligner.inserted, cell) + load(aligner.deleted, cell)
        emission = load(aligner.emissions, 5 * row + load_u8(columns, row + cell))
        matched = emission * (load(aligner.matched, cell) + close * gapped) + floor
        above = open_insertion * load(aligner.matched, cell + 1)
        store(aligner.inserted, cell, above + longer_insertion * load(aligner.inserted, cell + 1))
        store(aligner.matched, cell, matched)
        store(aligner.deleted, cell, deleted)


@helper
def _stutter(
    repeats: Array, stutters: Array, first_column: int, width: int, matched: Array
) -> None:
    """Let a row jump ahead by whole units, which loses them, or back, which reads them again."""
    for index in range(len(repeats)):
        before, period = repeats[index, 0] - 1 - first_column, repeats[index, 1]
        if not 0 <= before < width:
            continue
        chances, arriving = stutters[index], load(matched, before)
        staying = arriving * load(chances, 0)
        for units in range(1, _MOST_UNITS + 1):
            cell = before + units * period
            if cell < width:
                ahead = load(matched, cell)
                staying = staying + ahead * load(chances, 2 * units - 1)
                store(matched, cell, ahead + arriving * load(chances, 2 * units))
        store(matched, before, staying)


@helper
def align(
    columns: Array,
    repeats: Array,
    band: tuple[int, int],
    haplotype: int,
    lanes: int,
    aligner: Aligner,
    out: Array,
) -> None:
    """Write each lane's likelihood to ``out[lane, haplotype]``. Reads may start and end anywhere.

    ``columns`` and ``repeats`` are the haplotype's; ``band`` is its first diagonal and its width.
    """
    diagonal, width = band
    for cell in range(width + 1):
        store(aligner.matched, cell, spread(_FLOOR))
        store(aligner.inserted, cell, spread(_FLOOR))
        store(aligner.deleted, cell, spread(_FLOOR))
    row, last = MOST_ROWS, 0
    for lane in range(lanes):
        row, last = min(row, aligner.rows[lane, 0]), max(last, aligner.rows[lane, 1])
    while row < last:  # on to the next row at which some read starts or ends
        until = last
        for lane in range(lanes):
            start, end = aligner.rows[lane, 0], aligner.rows[lane, 1]
            until = min(until, start if start > row else end if end > row else last)
            for cell in range(width * (start == row)):
                aligner.matched[cell, lane] = _START
        for current in range(row, until):
            _advance(columns[diagonal:], current, width, aligner)
            _stutter(
                repeats, aligner.stutters[haplotype], diagonal + current, width, aligner.matched
            )
        row = until
        for lane in range(lanes):
            if aligner.rows[lane, 1] == row:
                total = 0.0
                for cell in range(width):
                    total += aligner.matched[cell, lane]
                out[lane, haplotype] = total / _START
