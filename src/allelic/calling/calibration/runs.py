"""The M-step for reads that gain and lose bases by context and strand, as nanopore reads do."""

from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.exposure import TRUSTED_MAPQ
from allelic.calling.calibration.shrinkage import BY_COPIES, excess, over
from allelic.calling.calibration.tallies import Trust
from allelic.calling.model.errors import (
    DELETION,
    INSERTION,
    LIKELIEST_STUTTER,
    RUN_CLASSES,
    RUN_WORDS,
    Profile,
    Profiles,
    by_ordinary_gaps,
    is_gap_prone,
    run_word,
)
from allelic.calling.repeats import COPIES, SHORTEST_RUN
from allelic.jit.compiled import Array, in_numpy
from allelic.reads.batch import Batch
from allelic.reads.cigars import stretches_of
from allelic.reads.records import DELETE, INSERT, REVERSE, Codes
from allelic.reads.scan import Differences
from allelic.reads.spans import depths_at

_INDEX = np.full(16, -1, np.int16)  # narrow, since there is a run for most bases of the reference
_INDEX[[1, 2, 4, 8]] = range(4)
# A deeper site weighs no more, and the prior weighs about as much as one strand of a heterozygote
# there, so that no one site sets a rate.
_WELL_COVERED, _PSEUDO_EVENTS = 50, 12.0
# The gaps due at a site that shows the scatter. With fewer, any pile of gaps is a misalignment, and
# with more, a missed variant would pass for scatter.
_TELLING_GAPS = 0.5, 5
_SHAPE = RUN_CLASSES, 4, 3, 3, 4  # length, base, neighbours before and after, the next base out
# The first side's factors also carry all that the two sides share.
_POOLINGS = (
    [over(1, 2, 3, 4), over(2, 3, 4), over(3, 4), over(4), over(0), over()],
    [over(0, 2), over(2), over()],
)


class _Runs(NamedTuple):
    """The reference's runs of equal bases."""

    starts: Array
    lengths: Array
    cells: Array  # (sides, strands, runs) each one's place in a side's table of factors
    known: Array  # whether its context is all ACGT


def fit_runs(profiles: Profiles, batch: Batch, found: Differences, trust: Trust) -> None:
    prone = [number for number, profile in enumerate(profiles) if in_numpy(is_gap_prone)(profile)]
    if not prone or len(batch.reads) == 0:
        return
    runs, reads = _find_runs(batch.reference), batch.reads
    stretches, owners = stretches_of(batch.data, reads)
    strands = np.where(reads["mapq"] >= TRUSTED_MAPQ, reads["flag"] & REVERSE != 0, -1)
    gaps = _gaps_in_runs(batch, found, runs)
    for number in prone:
        is_own = reads["profile"] == number
        if not is_own.any():
            continue
        weights = trust.chances[trust.locus_at[runs.starts], reads["sample"][is_own.argmax()]]
        weights, own_strands = weights * runs.known, np.where(is_own, strands, -1)
        depths = np.array(
            [
                depths_at(own[:, 0], own[:, 1], runs.starts)
                for own in (stretches[own_strands[owners] == strand] for strand in range(2))
            ]
        )
        weights = weights * _WELL_COVERED / np.maximum(depths.sum(axis=0), _WELL_COVERED)
        spanning = depths * weights
        moments = np.zeros((2, COPIES))
        for loss, (read, run, length) in gaps.items():
            counted = own_strands[read] >= 0
            events = own_strands[read[counted]], run[counted], length[counted]
            rates = _fit(profiles[number], loss, runs, spanning, weights[run[counted]], *events)
            seen = np.bincount(run[counted], minlength=len(weights))
            moments += _scatter(runs, weights, seen, depths, rates)
        scatter, (beyond_chance, possible) = profiles["run_scatter"][number], moments
        scatter *= beyond_chance.sum().clip(0) / (scatter @ possible + _PSEUDO_EVENTS)


def _find_runs(reference: Codes) -> _Runs:
    starts = np.flatnonzero(np.r_[True, reference[1:] != reference[:-1]])
    ends = np.r_[starts[1:], len(reference)]
    places = (starts, -2), (starts, -1), (starts, 0), (ends, 0), (ends, 1)
    word = np.array([_INDEX[reference.take(edge + by, mode="clip")] for edge, by in places])
    cells = [
        [in_numpy(run_word)(w[2], w[1], w[3], w[outer]) for w in (word % 4, 3 - word[::-1] % 4)]
        for outer in (0, 4)
    ]
    by_length = (np.minimum(ends - starts, RUN_CLASSES).astype(np.int16) - 1) * RUN_WORDS
    return _Runs(starts, ends - starts, by_length + np.array(cells), word.min(axis=0) >= 0)


def _gaps_in_runs(
    batch: Batch, found: Differences, runs: _Runs
) -> dict[int, tuple[Array, Array, Array]]:
    """For gains and for losses, the read, run and size of each gap that only resizes a run."""
    run_at, gaps = np.arange(len(runs.starts)).repeat(runs.lengths), {}
    for loss, kind in ((INSERTION, INSERT), (DELETION, DELETE)):
        index = np.flatnonzero(found.rows["kind"] == kind)
        rows, read = found.rows[index], found.first.searchsorted(index, "right") - 1
        position, length = rows["position"], rows["length"]
        if loss:
            run = run_at[position]
            resizes = run == run_at[position + length - 1]
        else:  # an insertion is judged by its two ends
            offsets = rows["offset"] + np.outer([0, 1], length - 1)
            packed = batch.data[batch.reads["bases"][read] + offsets // 2]
            first, last = np.where(offsets % 2, packed & 15, packed >> 4)
            run = run_at[position - (batch.reference[position] != first)]
            resizes = (first == last) & (first == batch.reference[runs.starts[run]])
        gaps[loss] = read[resizes], run[resizes], length[resizes]
    return gaps


def _fit(
    profile: Profile,
    loss: int,
    runs: _Runs,
    spanning: Array,
    weights: Array,
    strand: Array,
    run: Array,
    size: Array,
) -> Array:
    """Fit each side's factors in turn, to what the other has left unexplained.

    Returns the (strands, runs) rates.
    """
    copies, lengths = np.minimum(runs.lengths, COPIES - 1), np.arange(COPIES)
    by_length = np.where(
        lengths >= SHORTEST_RUN,
        profile["stutter"][loss, 0],
        in_numpy(by_ordinary_gaps)(profile, loss, lengths),
    )
    rates: Array = np.tile(by_length[copies], (2, 1))
    for side, cells in enumerate(runs.cells):
        seen = np.bincount(cells[strand, run], weights, RUN_CLASSES * RUN_WORDS).astype(float)
        due = np.bincount(cells.ravel(), (spanning * rates).ravel(), len(seen))
        factors = excess(seen.reshape(_SHAPE), due.reshape(_SHAPE), _POOLINGS[side], _PSEUDO_EVENTS)
        profile["run_context"][loss, side] = factors.reshape(RUN_CLASSES, RUN_WORDS)
        rates *= factors.ravel()[cells]

    bases = np.bincount(copies[run], weights * size, COPIES)
    further = (bases - np.bincount(copies[run], weights, COPIES)).astype(float)
    due = bases * profile["stutter_extension"]
    profile["run_extension"][loss] = excess(further, due, BY_COPIES, _PSEUDO_EVENTS)
    return rates.clip(max=LIKELIEST_STUTTER)


def _scatter(runs: _Runs, weights: Array, seen: Array, depths: Array, rates: Array) -> Array:
    """By length, how far the runs' gaps vary beyond chance, and how far they would if reads agreed.

    The ratio of the two is the correlation between reads, by the method of moments.
    """
    due, by_chance = (depths * rates).sum(axis=0), (depths * rates * (1 - rates)).sum(axis=0)
    moments = (seen - due) ** 2 - by_chance, by_chance * (depths.sum(axis=0) - 1)
    copies = np.minimum(runs.lengths, COPIES - 1)
    weights = weights**2 * ((due > _TELLING_GAPS[0]) & (due < _TELLING_GAPS[1]))
    return np.array([np.bincount(copies, weights * each, COPIES) for each in moments])
