"""The likelihood of a read given a haplotype, summed over alignments by a banded pair HMM.

Besides ordinary gaps, a read may stutter by whole units at each tandem repeat of the haplotype.
Row r of the table is a base of the read; cell k of that row is base r + k of the haplotype, counted
from the band's first diagonal. A matching base has likelihood 1. Each lane holds one read, with the
rates of that read's profile. The recursion is the forward algorithm of Durbin, Eddy, Krogh and
Mitchison (1998), chapter 4.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.model.errors import (
    CONTEXTS,
    DELETION,
    INSERTION,
    LIKELIEST_STUTTER,
    MOST_UNITS,
    RUN_CLASSES,
    USUAL_UNITS,
    Profile,
    by_ordinary_gaps,
    damage_between,
    is_damaged,
    is_gap_prone,
    run_word,
)
from allelic.calling.repeats import copies_class, stutters
from allelic.jit.compiled import Array, helper
from allelic.jit.lanes import LANES, full_of_lanes, load, spread, store
from allelic.jit.native import load_u8, unsigned
from allelic.reads.records import (
    REVERSE,
    SECOND_MATE,
    Data,
    Read,
    base_at,
    base_index,
    is_acgt,
    quality_at,
)
from allelic.reads.scan import GOOD_QUALITY

MOST_ROWS = 2048  # room for the widest locus with its longest insertion on either side
_LONGEST_TAIL = 0.7  # factors multiply, and this keeps their product a chance
_ANY_BASE = 4
_OPEN_INSERTION, _LONGER_INSERTION, _OPEN_DELETION, _LONGER_DELETION, _CLOSE = range(5)
# Values start high and have a floor, since float32 arithmetic is slow near zero.
_START, _FLOOR = 1e30, 1e-26
_ROWS_AT_ONCE, _LOW = 64, 1e10  # after so many rows, a lane that has sunk this low is raised again


class Aligner(NamedTuple):
    """One thread's scratch space."""

    rows: Array  # (lanes, 2) the rows that each read takes
    emissions: Array  # (rows × 5, lanes) each read base given A, C, G, T or N
    gaps: Array  # (5, lanes)
    stutters: Array  # (haplotypes, repeats, 2 × units + 1, lanes) staying; then each gain and loss
    matched: Array  # (cells, lanes), as are the next two
    inserted: Array
    deleted: Array
    scales: Array  # (lanes,) what turns those three into likelihoods
    units: int


def new_aligner(haplotypes: int, repeats: int, *, gap_prone: bool = False) -> Aligner:
    zero = np.float32(0)
    return Aligner(
        rows=np.zeros((LANES, 2), np.int64),
        emissions=full_of_lanes(5 * MOST_ROWS, np.float32(1 / 4)),
        gaps=full_of_lanes(5, zero),
        stutters=full_of_lanes((haplotypes, repeats, 2 * MOST_UNITS + 1), zero),
        matched=full_of_lanes(MOST_ROWS, zero),
        inserted=full_of_lanes(MOST_ROWS, zero),
        deleted=full_of_lanes(MOST_ROWS, zero),
        scales=np.empty(LANES),
        units=MOST_UNITS if gap_prone else USUAL_UNITS,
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
def _run_error(
    profile: Profile, loss: int, columns: Array, start: int, length: int, reverse: int
) -> float:
    """The chance that a run of equal bases changes its length, beyond ordinary gaps' doing so."""
    step, flip = (-1, 3) if reverse else (1, 0)  # the complement of an index is 3 less it
    first, last = (start + length - 1, start) if reverse else (start, start + length - 1)
    base = columns[start] & 3 ^ flip
    before, after = columns[first - step] & 3 ^ flip, columns[last + step] & 3 ^ flip
    factor, factors = 1.0, profile.run_context[loss]
    for side in range(2):
        outer = columns[last + 2 * step if side else first - 2 * step] & 3 ^ flip
        factor *= factors[side, min(length, RUN_CLASSES) - 1, run_word(base, before, after, outer)]
    if stutters(1, length):
        return float(factor * profile.stutter[loss, 0, copies_class(1, length)])
    return float(max(factor - 1, 0.0) * by_ordinary_gaps(profile, loss, length))


@helper
def set_stutters(
    profile: Profile,
    columns: Array,
    repeats: Array,
    reverse: int,
    aligner: Aligner,
    haplotype: int,
    lane: int,
) -> None:
    """Set a lane's chances for one haplotype. Its repeats may include runs too short to stutter."""
    by_context, out = is_gap_prone(profile), aligner.stutters[haplotype]
    most = MOST_UNITS if by_context else USUAL_UNITS
    for index in range(len(repeats)):
        start, period, length = repeats[index, 0], repeats[index, 1], repeats[index, 2]
        copies, staying = copies_class(period, length), 1.0
        for loss in range(DELETION, INSERTION - 1, -1):
            extension = profile.stutter_extension
            chance = profile.stutter[loss, period - 1, copies] * stutters(period, length)
            if by_context and period == 1:
                chance = _run_error(profile, loss, columns, start, length, reverse)
                extension = min(extension * profile.run_extension[loss, copies], _LONGEST_TAIL)
            chance = min(chance, LIKELIEST_STUTTER * staying)
            staying, chance = staying - chance, chance * (1 - extension)
            for units in range(1, aligner.units + 1):
                out[index, 2 * units - 1 + loss, lane] = chance
                chance *= extension * (units + 1 < copies and units < most)
        out[index, 0, lane] = staying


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
    # In the order of sequencing, so that the two bases before each are its context.
    offset, step, flip = (last - 1, -1, 3) if read.flag & REVERSE else (first, 1, 0)
    context, damaged, is_second = 0, is_damaged(profile), read.flag & SECOND_MATE != 0
    following = base_at(data, read, offset)
    for _ in range(last - first):
        base, quality = following, unsigned(quality_at(data, read, offset))
        following = base_at(data, read, min(max(offset + step, 0), read.length - 1))
        error, shown = profile.base_error[quality], base_index(base) ^ flip
        # Poor bases come in runs, where the bases before are no sure context.
        odds = error / (1 - error)
        by_context = odds * (quality >= GOOD_QUALITY)
        flat, at = (
            (odds - by_context) * (1 / 3) if is_acgt(base) else 1.0,
            5 * (row + offset - first),
        )
        before, after = context >> 2 & 3, base_index(following) ^ flip
        for true in range(4):
            factor = profile.substitution[1, unsigned(context | true), unsigned(shown)]
            chance = min(by_context * factor + flat, 1.0)
            if damaged:
                chance += damage_between(profile, before, true, after, shown, is_second)
            aligner.emissions[unsigned(at + (true ^ flip)), unsigned(lane)] = min(chance, 1.0)
        aligner.emissions[unsigned(at + (shown ^ flip)), unsigned(lane)] = 1.0
        offset, context = offset + step, (context | shown) << 2 & CONTEXTS - 1


@helper
def _advance(columns: Array, row: int, width: int, aligner: Aligner) -> None:
    """Replace the row before with this one."""
    gaps, floor = aligner.gaps, spread(np.float32(_FLOOR))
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
    repeats: Array, by_repeat: Array, first_column: int, width: int, aligner: Aligner
) -> None:
    """Let a row jump ahead by whole units, which loses them, or back, which reads them again."""
    matched = aligner.matched
    for index in range(len(repeats)):
        before, period = repeats[index, 0] - 1 - first_column, repeats[index, 1]
        if not 0 <= before < width:
            continue
        chances, arriving = by_repeat[index], load(matched, before)
        staying = arriving * load(chances, 0)
        for units in range(1, aligner.units + 1):
            cell = before + units * period
            if cell < width:
                ahead = load(matched, cell)
                staying = staying + ahead * load(chances, 2 * units - 1)
                store(matched, cell, ahead + arriving * load(chances, 2 * units))
        store(matched, before, staying)


@helper
def _raise(lane: int, width: int, aligner: Aligner) -> None:
    """Hundreds of noisy bases would take even the right haplotype down to the floor."""
    peak = 0.0
    for cell in range(width):
        peak = max(peak, aligner.matched[cell, lane])
    if peak < _LOW:
        aligner.scales[lane] *= peak / _START
        for cell in range(width):
            aligner.matched[cell, lane] *= _START / peak
            aligner.inserted[cell, lane] *= _START / peak
            aligner.deleted[cell, lane] *= _START / peak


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
        store(aligner.matched, cell, spread(np.float32(_FLOOR)))
        store(aligner.inserted, cell, spread(np.float32(_FLOOR)))
        store(aligner.deleted, cell, spread(np.float32(_FLOOR)))
    row, last = MOST_ROWS, 0
    for lane in range(lanes):
        row, last = min(row, aligner.rows[lane, 0]), max(last, aligner.rows[lane, 1])
        aligner.scales[lane] = 1 / _START
    while row < last:  # on to the next row at which some read starts or ends
        until = min(last, (row // _ROWS_AT_ONCE + 1) * _ROWS_AT_ONCE)
        for lane in range(lanes):
            start, end = aligner.rows[lane, 0], aligner.rows[lane, 1]
            until = min(until, start if start > row else end if end > row else last)
            for cell in range(width * (start == row)):
                aligner.matched[cell, lane] = _START
        for current in range(row, until):
            _advance(columns[diagonal:], current, width, aligner)
            _stutter(repeats, aligner.stutters[haplotype], diagonal + current, width, aligner)
        row = until
        for lane in range(lanes):
            if aligner.rows[lane, 1] == row:
                total = 0.0
                for cell in range(width):
                    total += aligner.matched[cell, lane]
                out[lane, haplotype] = total * aligner.scales[lane]
            elif row % _ROWS_AT_ONCE == 0 and aligner.rows[lane, 0] < row < aligner.rows[lane, 1]:
                _raise(lane, width, aligner)
