"""Evidence: the likelihood of each fragment given each haplotype of each locus."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, UNSEEN, Haplotypes, masks_of
from allelic.calling.discovery.observations import Observations, is_realigned
from allelic.calling.evidence.window import Window, align_reads, lay_out, load_read, new_window
from allelic.calling.model import context_at, garbled, poorness, substitution_error
from allelic.jit.compiled import Array, Row, helper, kernel, row_type, view
from allelic.jit.lanes import LANES
from allelic.jit.native import prefetch
from allelic.reads.batch import Batch
from allelic.reads.records import REVERSE, base_at, is_acgt, qualities_start, quality_at
from allelic.reads.scan import NEARBY, count_poor

FORWARD, BACKWARD, BOTH_STRANDS = 0, 1, 2
TOP_MAPQ = 60
TELLING = 0.4  # a fragment favours a haplotype if every other is less likely than this

_SMALLEST_LIKELIHOOD, _MISFIT = 1e-8, 1e-5
_AHEAD = 2 * LANES  # observations
# By MAPQ, the chance that a read is misplaced and shows the reference, or one given other allele.
_MISPLACED = np.minimum(10 ** np.outer(np.arange(TOP_MAPQ + 1), [-0.1, -0.13]), 0.5)

FRAGMENT = row_type(
    fragment="i4",
    mismatches="f4",
    poor="f4",
    to_end="u1",  # bases from the locus to the nearer end of the read
    strand="u1",  # of the first mate seen
    strands="u1",  # or BOTH_STRANDS
    mapq="u1",
    odd="?",
)


class Evidence(NamedTuple):
    """A cell is one sample at one locus: number ``locus × samples + sample``."""

    fragments: Array  # FRAGMENT rows
    likelihoods: Array  # for each cell a (fragments, haplotypes) table, whose rows peak at 1
    first: Array  # (cells,) where each cell's fragments start
    sizes: Array
    first_likelihood: Array


def weigh(
    batch: Batch,
    candidates: Candidates,
    loci: Array,
    observations: Observations,
    haplotypes: Haplotypes,
    models: Array,
) -> Evidence:
    sizes = np.diff(observations.first) * np.diff(haplotypes.first).repeat(len(models))
    evidence = Evidence(
        np.empty(len(observations.rows), FRAGMENT),
        np.empty(sizes.sum(), np.float32),
        observations.first[:-1],
        np.zeros(len(sizes), np.int64),
        sizes.cumsum() - sizes,
    )
    places = np.full(observations.fragments, -1, np.int32)
    _weigh(
        batch, candidates, loci, observations, haplotypes, models, new_window(), places, evidence
    )
    return evidence


@view
def fragments_of(evidence: Evidence, cell: int) -> Array:
    return evidence.fragments[evidence.first[cell] :][: evidence.sizes[cell]]


@view
def likelihoods_of(evidence: Evidence, cell: int, haplotypes: int) -> Array:
    return evidence.likelihoods[evidence.first_likelihood[cell] :][
        : evidence.sizes[cell] * haplotypes
    ]


@helper
def _poorness(data: Array, read: Row, row: Row, model: Row) -> float:
    """How far the worst stretch of a read over a locus exceeds the usual share of poor bases."""
    first = row.first - NEARBY // 2
    worst = before = count_poor(data, read, first)
    if row.last - row.first == 1:
        return poorness(model, worst / NEARBY)
    for start in range(first + NEARBY, row.last + NEARBY // 2, NEARBY):
        poor = count_poor(data, read, start)
        worst, before = max(worst, before + poor), poor
    return poorness(model, worst / (2 * NEARBY))


@helper
def _prefetch(batch: Batch, row: Row) -> None:
    read = batch.reads[row.read]
    prefetch(batch.data, read.bases + (row.first >> 1))
    prefetch(batch.data, qualities_start(read) + row.first - NEARBY)
    prefetch(batch.data, qualities_start(read) + row.last + NEARBY)


@helper
def _has_bases(batch: Batch, locus: Row, row: Row) -> bool:
    if row.first == row.last:
        return False
    return (
        is_realigned(locus) or is_acgt(base_at(batch.data, batch.reads[row.read], row.first)) == 1
    )


@helper
def _read_off(
    batch: Batch, alleles: Array, locus: Row, masks: Array, models: Array, row: Row, out: Array
) -> None:
    """The likelihoods of one read at a single position."""
    read = batch.reads[row.read]
    base, quality = base_at(batch.data, read, row.first), quality_at(batch.data, read, row.first)
    model, reverse = models[read.sample], read.flag & REVERSE
    for haplotype in range(len(masks)):
        true = batch.reference[locus.start]
        for bit in range(locus.alleles):
            true = alleles[locus.first_allele + bit].base if masks[haplotype] >> bit & 1 else true
        if base == true:
            out[haplotype] = 1 - model.base_error[quality]
        else:
            context = context_at(batch.reference, locus.start, true, reverse)
            out[haplotype] = substitution_error(model, quality, context, base, reverse)


@helper
def _normalise(values: Array, masks: Array, locus: Row, mapq: int, poor: float) -> None:
    """Scale a read's likelihoods to the best, and allow for its being misplaced or misread."""
    best, worst, known = 1e-300, 1.0, len(masks) - (masks[len(masks) - 1] == UNSEEN)
    for haplotype in range(known):
        best, worst = max(best, values[haplotype]), min(worst, values[haplotype])
    misplaced = _MISPLACED[min(mapq, TOP_MAPQ), int(values[0] < TELLING * best)]
    floor = misplaced + garbled(poor) + _SMALLEST_LIKELIHOOD
    if is_realigned(locus):  # a read that fits no haplotype well says little about which is best
        floor += _MISFIT * (1 / math.sqrt(math.sqrt(min(best, 1.0))) - 1)
    for haplotype in range(len(masks)):
        values[haplotype] = (values[haplotype] if haplotype < known else worst) / best + floor


@helper
def _add(
    read: Row,
    row: Row,
    poor: float,
    locus: Row,
    values: Array,
    cell: int,
    places: Array,
    evidence: Evidence,
) -> None:
    """Add a read to a cell, as a new fragment or to its mate. ``places`` has their last rows."""
    first, place = evidence.first[cell], places[row.fragment]
    is_new = not first <= place < first + evidence.sizes[cell]
    if is_new:
        place = places[row.fragment] = first + evidence.sizes[cell]
        evidence.sizes[cell] += 1
    fragment, strand = evidence.fragments[place], BACKWARD if read.flag & REVERSE else FORWARD
    to_end = min(max(min(locus.start - read.start, read.end - locus.end), 0), 255)
    if is_new:
        fragment.fragment, fragment.mismatches, fragment.odd = row.fragment, row.mismatches, row.odd
        fragment.to_end, fragment.poor, fragment.mapq = to_end, poor, min(read.mapq, TOP_MAPQ)
        fragment.strand = fragment.strands = strand
    else:
        fragment.to_end, fragment.poor = max(fragment.to_end, to_end), min(fragment.poor, poor)
        fragment.strands = strand if strand == fragment.strand else BOTH_STRANDS

    # Mates share any error of the library, so together they count as the surer one alone.
    at, peak = evidence.first_likelihood[cell] + (place - first) * len(values), 0.0
    for haplotype in range(len(values)):
        if not is_new:
            values[haplotype] = min(values[haplotype], evidence.likelihoods[at + haplotype])
        peak = max(peak, values[haplotype])
    for haplotype in range(len(values)):
        evidence.likelihoods[at + haplotype] = values[haplotype] / peak


@kernel
def _weigh(
    batch: Batch,
    candidates: Candidates,
    loci: Array,
    observations: Observations,
    haplotypes: Haplotypes,
    models: Array,
    window: Window,
    places: Array,
    evidence: Evidence,
) -> None:
    in_lane, likelihoods = np.empty(LANES, np.int64), np.empty((LANES, MOST_HAPLOTYPES + 1))
    rows = observations.rows
    for number in range(len(loci)):
        locus = loci[number]
        masks = masks_of(haplotypes, number)
        known = masks[: len(masks) - (masks[len(masks) - 1] == UNSEEN)]
        realigned, first_cell = is_realigned(locus), number * len(models)
        if realigned:
            lay_out(batch.reference, candidates, locus, known, window)
        index, last = observations.first[first_cell], observations.first[first_cell + len(models)]
        while index < last:
            lanes = 0
            while index < last and lanes < LANES:
                row = rows[index]
                _prefetch(batch, rows[min(index + _AHEAD, len(rows) - 1)])
                if _has_bases(batch, locus, row):
                    if realigned:
                        load_read(batch, locus, models, row, window, lanes)
                    else:
                        _read_off(
                            batch, candidates.alleles, locus, known, models, row, likelihoods[lanes]
                        )
                    in_lane[lanes], lanes = index, lanes + 1
                index += 1
            if realigned:
                align_reads(window, lanes, likelihoods)
            for lane in range(lanes):
                row, values = rows[in_lane[lane]], likelihoods[lane, : len(masks)]
                read = batch.reads[row.read]
                poor = _poorness(batch.data, read, row, models[read.sample])
                _normalise(values, masks, locus, read.mapq, poor)
                _add(read, row, poor, locus, values, first_cell + read.sample, places, evidence)
