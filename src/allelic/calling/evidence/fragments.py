"""Evidence: the likelihood of each fragment given each haplotype of each locus."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes, Masks, masks_of
from allelic.calling.discovery.loci import Loci, Locus, alleles_of
from allelic.calling.discovery.observations import FLANK, Observation, Observations, is_realigned
from allelic.calling.evidence.long_alleles import (
    allow_for_length,
    best_fit,
    duplicated_depth,
    long_alleles,
)
from allelic.calling.evidence.window import Window, align_reads, lay_out, load_read, new_window
from allelic.calling.model.errors import (
    Profile,
    Profiles,
    garbled,
    poorness,
    substitution_error,
)
from allelic.calling.model.variation import UNSEEN
from allelic.jit.compiled import Array, Row, helper, kernel, row_type, view
from allelic.jit.lanes import LANES
from allelic.jit.native import prefetch
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.records import REVERSE, Data, Read, base_at, is_acgt, qualities_start, quality_at
from allelic.reads.scan import NEARBY, count_poor

FORWARD, BACKWARD, BOTH_STRANDS = 0, 1, 2
TOP_MAPQ = 60  # bwa's and minimap2's
TELLING = 0.4  # a fragment favours a haplotype if every other is less likely than this

_SMALLEST_LIKELIHOOD = 1e-8  # no one read is surer than this, since it may be chimeric
_MISFIT = 1e-5  # the floor, per fourth root of how ill a read fits its best haplotype; tuned
_NEAR_GRAINS, _FAR_GRAINS = 6, 32  # the stretch on each side of a locus that gives its usual depth
_AHEAD = LANES  # observations
# By MAPQ, the chance that a read is misplaced and shows the reference, or one given other allele.
# The first is MAPQ's own definition. Its cap leaves reads misplaced alike to the likelihood.
_MISPLACED = np.minimum(10 ** np.outer(np.arange(TOP_MAPQ + 1), [-0.1, -0.13]), 0.1)

Fragments = Array
FRAGMENT = row_type(
    fragment="i4",
    mismatches="f4",
    poor="f4",
    scatter="f4",  # its correlation with other reads, where each site errs at a rate of its own
    to_end="u1",  # bases from the locus to the nearer end of the read
    strand="u1",  # of the first mate seen
    strands="u1",  # of the mate that decided, or BOTH_STRANDS if they agree
    mapq="u1",
    odd="?",
)


class Evidence(NamedTuple):
    """A cell is one sample at one locus."""

    fragments: Fragments
    likelihoods: Array  # for each cell a (fragments, haplotypes) table, whose rows peak at 1
    first: Array  # (loci, samples) where each cell's fragments start, as are the next three
    sizes: Array
    first_likelihood: Array
    excess_depth: Array  # over that of the better-covered side; at long alleles, duplicated_depth
    numbered: int  # fragment numbers are below this


def weigh(
    batch: Batch,
    candidates: Candidates,
    loci: Loci,
    observations: Observations,
    haplotypes: Haplotypes,
    profiles: Profiles,
) -> Evidence:
    shape = len(loci), len(candidates.coverage)
    sizes = np.diff(observations.first).reshape(shape) * np.diff(haplotypes.first)[:, None]
    evidence = Evidence(
        fragments=np.empty(len(observations.rows), FRAGMENT),
        likelihoods=np.empty(sizes.sum(), np.float32),
        first=observations.first[:-1].reshape(shape),
        sizes=np.zeros(shape, np.int64),
        first_likelihood=sizes.cumsum().reshape(shape) - sizes,
        excess_depth=np.empty(shape, np.float32),
        numbered=observations.fragments,
    )
    places = np.full(observations.fragments, -1, np.int32)
    _weigh(
        batch,
        candidates,
        loci,
        observations,
        haplotypes,
        profiles,
        new_window(profiles),
        places,
        evidence,
    )
    return evidence


@view
def fragments_of(evidence: Evidence, locus: int, sample: int) -> Fragments:
    return evidence.fragments[evidence.first[locus, sample] :][: evidence.sizes[locus, sample]]


@view
def likelihoods_of(evidence: Evidence, locus: int, sample: int, haplotypes: int) -> Array:
    start = evidence.first_likelihood[locus, sample]
    return evidence.likelihoods[start : start + evidence.sizes[locus, sample] * haplotypes]


@helper
def _excess_depth(coverage: Array, locus: Locus) -> float:
    """Where no read lies on either side, as around an amplicon, depth says nothing."""
    here, usual = locus.start // GRAIN, 0.0
    for step in (-1, 1):
        total, covered = 0.0, 0
        for grain in range(here + step * _NEAR_GRAINS, here + step * _FAR_GRAINS, step):
            if 0 <= grain < len(coverage) and coverage[grain]:
                total, covered = total + coverage[grain], covered + 1
        usual = max(usual, total / max(covered, 1))
    return float(coverage[here] / usual) if usual else 1.0


@helper
def _poorness(data: Data, read: Read, row: Observation, profile: Profile) -> float:
    """How far the worst stretch of a read over a locus exceeds the usual share of poor bases."""
    first = row.first - NEARBY // 2
    worst = before = count_poor(data, read, first)
    if row.last - row.first == 1:
        return poorness(profile, worst / NEARBY)
    for start in range(first + NEARBY, row.last + NEARBY // 2, NEARBY):
        poor = count_poor(data, read, start)
        worst, before = max(worst, before + poor), poor
    return poorness(profile, worst / (2 * NEARBY))


@helper
def _prefetch(batch: Batch, places: Array, row: Observation) -> None:
    read = batch.reads[row.read]
    prefetch(places, row.fragment)
    prefetch(batch.data, read.bases + (row.first >> 1))
    prefetch(batch.data, qualities_start(read) + row.first - NEARBY)
    prefetch(batch.data, qualities_start(read) + row.last + NEARBY)


@helper
def _has_bases(batch: Batch, row: Observation) -> bool:
    """Whether enough are left, of those not masked, to hold a read in place."""
    read, size, known = batch.reads[row.read], row.last - row.first, 0
    needed = min(size, FLANK)
    for offset in range(row.first, row.last):
        known += is_acgt(base_at(batch.data, read, offset))
        if known == needed:
            return True
    return False


@helper
def _read_off(
    batch: Batch,
    alleles: Alleles,
    locus: Locus,
    masks: Masks,
    profiles: Profiles,
    row: Observation,
    out: Array,
) -> None:
    """The likelihoods of one read at a single position."""
    read = batch.reads[row.read]
    base, quality = base_at(batch.data, read, row.first), quality_at(batch.data, read, row.first)
    profile = profiles[read.profile]
    for haplotype in range(len(masks)):
        true = batch.reference[locus.start]
        for bit in range(locus.alleles):
            true = alleles[locus.first_allele + bit].base if masks[haplotype] >> bit & 1 else true
        if base == true:
            out[haplotype] = 1 - profile.base_error[quality]
        else:
            out[haplotype] = substitution_error(
                profile, read.flag, quality, batch.reference, locus.start, true, base
            )


@helper
def _normalise(values: Array, masks: Masks, locus: Locus, mapq: int, poor: float) -> None:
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
def _to_end(read: Read, row: Observation, locus: Locus) -> int:
    """The bases beyond a locus's first that a read has, coming from the side where it has fewer.

    Clipped bases count where they are realigned.
    """
    before, after = locus.start - read.start, read.end - locus.end
    if is_realigned(locus):
        before = row.last - 1 - max(row.end - locus.end, 0)
        after = read.length - 1 - row.first - max(locus.start - row.start, 0)
    return int(min(max(min(before, after), 0), 255))


@helper
def _describe(
    read: Read, row: Observation, locus: Locus, profile: Profile, poor: float, out: Row
) -> None:
    out.fragment, out.odd, out.mapq = row.fragment, row.odd, min(read.mapq, TOP_MAPQ)
    out.mismatches = row.mismatches - profile.mismatches
    out.to_end, out.poor = _to_end(read, row, locus), poor
    out.strand = out.strands = BACKWARD if read.flag & REVERSE else FORWARD


@helper
def _add(
    mate: Row, values: Array, cell: tuple[int, int], places: Array, evidence: Evidence
) -> None:
    """Add a read to a cell, as a new fragment or to its mate. ``places`` has their last rows.

    ``mate`` describes it, and is the cell's next free row.
    """
    first, place = evidence.first[cell], places[mate.fragment]
    is_new = not first <= place < first + evidence.sizes[cell]
    if is_new:
        place = places[mate.fragment] = first + evidence.sizes[cell]
        evidence.sizes[cell] += 1
    else:
        both = evidence.fragments[place]
        both.to_end, both.poor = max(both.to_end, mate.to_end), min(both.poor, mate.poor)

    # Mates share any error of the library, so together they count as the surer one alone.
    at, peak = evidence.first_likelihood[cell] + (place - first) * len(values), 0.0
    before, in_first, in_second = evidence.likelihoods[at:], 1.0, 1.0
    for haplotype in range(len(values)):
        value = values[haplotype] if is_new else min(values[haplotype], before[haplotype])
        if value > peak and not is_new:
            in_first, in_second = before[haplotype], values[haplotype]
        values[haplotype], peak = value, max(peak, value)
    both = evidence.fragments[place]
    if not is_new and mate.strand != both.strand and in_second > TELLING:
        both.strands = BOTH_STRANDS if in_first > TELLING else mate.strand
    for haplotype in range(len(values)):
        evidence.likelihoods[at + haplotype] = values[haplotype] / peak


@kernel
def _weigh(
    batch: Batch,
    candidates: Candidates,
    loci: Loci,
    observations: Observations,
    haplotypes: Haplotypes,
    profiles: Profiles,
    window: Window,
    places: Array,
    evidence: Evidence,
) -> None:
    in_lane, likelihoods = np.empty(LANES, np.int64), np.empty((LANES, MOST_HAPLOTYPES + 1))
    rows, samples = observations.rows, len(candidates.coverage)
    for number in range(len(loci)):
        locus = loci[number]
        masks = masks_of(haplotypes, number)
        known = masks[: len(masks) - (masks[len(masks) - 1] == UNSEEN)]
        realigned, first_cell = is_realigned(locus), number * samples
        if realigned:
            lay_out(batch.reference, candidates, locus, known, window)
        alleles = alleles_of(candidates.alleles, locus)
        long = long_alleles(alleles)
        for sample in range(samples):
            coverage = candidates.coverage[sample]
            excess = duplicated_depth(coverage, alleles) if long else _excess_depth(coverage, locus)
            evidence.excess_depth[number, sample] = excess
        index, last = observations.first[first_cell], observations.first[first_cell + samples]
        while index < last:
            lanes = 0
            while index < last and lanes < LANES:
                row = rows[index]
                _prefetch(batch, places, rows[min(index + _AHEAD, len(rows) - 1)])
                if _has_bases(batch, row):
                    if realigned:
                        load_read(batch, locus, profiles, row, window, lanes)
                    else:
                        _read_off(
                            batch,
                            candidates.alleles,
                            locus,
                            known,
                            profiles,
                            row,
                            likelihoods[lanes],
                        )
                    in_lane[lanes], lanes = index, lanes + 1
                index += 1
            if realigned:
                align_reads(window, lanes, likelihoods)
            for lane in range(lanes):
                row, values = rows[in_lane[lane]], likelihoods[lane, : len(masks)]
                read = batch.reads[row.read]
                profile, cell = profiles[read.profile], (number, int(read.sample))
                poor = _poorness(batch.data, read, row, profile)
                if long:
                    allow_for_length(window, locus, read, candidates.coverage[read.sample], values)
                _normalise(values, masks, locus, read.mapq, poor)
                mate = evidence.fragments[evidence.first[cell] + evidence.sizes[cell]]
                _describe(read, row, locus, profile, poor, mate)
                mate.scatter = window.scatters[lane] if realigned else 0.0
                mate.odd &= not (long and long & best_fit(known, values))
                _add(mate, values, cell, places, evidence)
