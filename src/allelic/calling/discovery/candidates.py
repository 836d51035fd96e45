"""The alleles that are worth genotyping: those that errors alone would seldom produce.

They are judged against a typical genome's variation, so that a sample's own rates bear on no PL.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import (
    ALLELE,
    LONGEST_INDEL,
    Allele,
    Alleles,
    describe,
    last_touched,
    normalise,
)
from allelic.calling.discovery.assembly import assemble_clips
from allelic.calling.discovery.long_reads import long_read_alleles
from allelic.calling.discovery.proposals import Proposal, with_proposals
from allelic.calling.model.errors import Profile, garbled, poorness, substitution_error
from allelic.calling.model.variation import TYPICAL, allele_rate
from allelic.calling.model.whole import Model
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.records import DELETE, INSERT, SKIP, Codes, Read, base_at
from allelic.reads.scan import GOOD_QUALITY, NEARBY, SUBSTITUTE, Differences, fill_depth

# A source of further candidates is given those that the alignments show, and the coverage.
Source = Callable[[Batch, Differences, Alleles, Array], Iterable[Proposal]]
SOURCES: tuple[Source, ...] = (assemble_clips, long_read_alleles)

NO_ALLELE = -1
LEAST_LOG_ODDS = -5.0  # under 1%; a weaker allele is never called, and changes no call
_SNV_SHARE, _INDEL_SHARE = 0.9, 0.5  # the least that an allele gets, of its fair share of reads
_ANCHOR = 20  # bases that an aligner needs around an indel before it reports one
_SMALLEST_ERROR = 1e-8  # no one read is surer than this, since it may be chimeric
_RIVAL_SHARE = 0.4  # of the reads of a repeat's best allele; tuned
_SEVERAL_READS = 3  # tuned
_LEAST_SPANNING = 0.2  # the share of reads that is taken to span any indel

TALLY = row_type(
    next="i4",  # another allele at the same position
    sample="i4",
    reads="i4",
    carriers="i4",
    weight="f4",  # of this sample's reads
    pooled="f4",  # the log ratios of the carriers
)


class Candidates(NamedTuple):
    alleles: Alleles  # ALLELE rows, sorted by key
    pool: Codes  # the bases of insertions
    keys: Array  # the allele that each difference shows, or NO_ALLELE
    seen: Array  # ALLELE rows of all that any read shows, in no order
    coverage: Array  # (samples, reference / GRAIN) bases read in each grain of the reference


def find_candidates(
    batch: Batch, found: Differences, model: Model, ploidy: int, *, all_at: int | None = None
) -> Candidates:
    """``all_at`` is a position whose alleles are kept however unlikely they are."""
    inserted = found.rows["length"][found.rows["kind"] == INSERT].clip(max=LONGEST_INDEL).sum()
    room = np.empty(len(found.rows) + 1, ALLELE)
    seen = Candidates(
        room,
        np.empty(inserted + 1, np.uint8),
        np.empty(len(found.rows), np.int64),
        room,
        np.empty((len(model.libraries), len(batch.reference) // GRAIN), np.float32),
    )
    count = _score_alleles(batch, found, model, ploidy, seen, np.empty(len(room), TALLY))
    alleles = seen.alleles[:count]
    if all_at is not None:
        alleles["score"][alleles["position"] == all_at] = 0
    chosen = alleles["score"] > LEAST_LOG_ODDS
    kept = np.flatnonzero(chosen | _rival_lengths(alleles, chosen))
    shown, pool = alleles.take(kept[alleles["key"][kept].argsort()]), seen.pool
    proposals = [each for source in SOURCES for each in source(batch, found, shown, seen.coverage)]
    if proposals:
        shown, pool = with_proposals(shown, pool, proposals, batch.reference)
    return seen._replace(alleles=shown, pool=pool, seen=alleles)


def _rival_lengths(alleles: Alleles, chosen: Array) -> Array:
    """Where a repeat seems to vary, its other common lengths must be in the contest."""
    in_repeat = np.flatnonzero((alleles["kind"] != SUBSTITUTE) & (alleles["context"] > 0))
    positions, repeat = np.unique(alleles["position"][in_repeat], return_inverse=True)
    reads, most = alleles["reads"][in_repeat], np.zeros(len(positions), np.int32)
    np.maximum.at(most, repeat, reads * chosen[in_repeat])
    rivals = np.zeros(len(alleles), np.bool_)
    rivals[in_repeat] = (most[repeat] > 0) & (reads >= np.maximum(_RIVAL_SHARE * most[repeat], 2))
    return rivals


@helper
def read_allele(
    batch: Batch,
    read: Read,
    difference: Row,
    allele: Allele,
    pool: Codes,
    pooled: int,
    leftmost: int,
) -> bool:
    """Fill ``allele`` from a difference, with any inserted bases at ``pool[pooled:]``."""
    if difference.kind == SKIP or difference.length > LONGEST_INDEL:
        return False
    allele.kind, allele.base, allele.length = difference.kind, difference.base, difference.length
    allele.position = difference.position - (difference.kind != SUBSTITUTE)
    allele.inserted, allele.score, allele.reads, allele.proposal = pooled, -math.inf, 0, 0
    if difference.kind == INSERT:
        for at in range(difference.length):
            pool[pooled + at] = base_at(batch.data, read, difference.offset + at)
    return normalise(allele, batch.reference, pool, leftmost)


@helper
def _error_rate(
    profile: Profile, allele: Allele, read: Read, quality: int, reference: Codes
) -> float:
    if allele.kind == SUBSTITUTE:
        at, base = allele.position, allele.base
        return substitution_error(profile, read.flag, quality, reference, at, reference[at], base)
    loss = int(allele.kind == DELETE)
    if allele.context:
        rate = profile.stutter[loss, allele.context - 1, allele.copies]
        extension = profile.stutter_extension
        extra = allele.length // allele.context - 1
    else:
        rate, extension, extra = profile.gap_error[loss], profile.gap_extension, allele.length - 1
    return float(rate * extension ** float(extra))


@helper
def _log_ratio(read_length: float, allele: Allele, tally: Row, depth: int, ploidy: int) -> float:
    """How much better a variant explains one sample's reads than errors do."""
    fraction = min(_SNV_SHARE if allele.kind == SUBSTITUTE else _INDEL_SHARE, ploidy / 2) / ploidy
    others = float(max(depth - tally.reads, 0))
    if allele.kind != SUBSTITUTE:
        span = allele.end - allele.start + allele.length * (allele.kind == INSERT) + _ANCHOR
        spanning = max(_LEAST_SPANNING, 1 - span / read_length)
        # Reads that do not span it show no error either. Alleles of a read or two are many and
        # seldom win, so they get no allowance for that.
        if tally.reads >= _SEVERAL_READS:
            others = max(depth * spanning - tally.reads, 0.0)
        else:
            fraction *= spanning
    fraction = max(fraction, tally.reads / (tally.reads + others + 0.5))
    return float(tally.weight + tally.reads * math.log(fraction) + others * math.log(1 - fraction))


@helper
def add_evidence(allele: Allele, tally: Row, log_ratio: float, samples: int) -> None:
    """Add one sample's evidence. An allele's first carrier is rare; each next one is less so."""
    log_prior = math.log(allele_rate(TYPICAL[0], allele))
    rarity = math.log(samples) if samples > 1 else 0.0
    allele.score = max(allele.score, log_prior + log_ratio - rarity)
    if log_ratio > 0 and samples > 1:
        gain = log_ratio + math.log(tally.carriers + 1) - rarity
        if gain > 0:
            tally.carriers += 1
            tally.pooled += gain
            allele.score = max(allele.score, log_prior + tally.pooled)


@helper
def _sum_grains(depth: Array, coverage: Array) -> None:
    for grain in range(len(coverage)):
        total, part = 0, depth[grain * GRAIN : (grain + 1) * GRAIN]
        for position in range(GRAIN):
            total += part[position]
        coverage[grain] = total


@kernel
def _score_alleles(
    batch: Batch, found: Differences, model: Model, ploidy: int, seen: Candidates, tallies: Array
) -> int:
    """Give every allele that any read shows its log odds, and return how many there are."""
    alleles, reference = seen.alleles, batch.reference
    first_at, depth = np.empty(len(reference), np.int32), np.empty(len(reference), np.int32)
    in_sample = np.empty(len(alleles), np.int32)
    for position in range(len(reference)):
        first_at[position] = NO_ALLELE
    count = pooled = 0
    samples = len(model.libraries)
    for sample in range(samples):
        read_length, shown = model.libraries[sample].read_length, 0
        first, last = batch.first_read[sample], batch.first_read[sample + 1]
        for index in range(first, last):
            read = batch.reads[index]
            profile, leftmost = model.profiles[read.profile], 0
            for row in range(found.first[index], found.first[index + 1]):
                difference, new = found.rows[row], alleles[count]
                if not read_allele(batch, read, difference, new, seen.pool, pooled, leftmost):
                    seen.keys[row] = NO_ALLELE
                    continue
                if new.kind != SUBSTITUTE or difference.quality >= GOOD_QUALITY:
                    leftmost = last_touched(new) + (new.kind == INSERT)
                seen.keys[row], known = new.key, first_at[new.position]
                while known != NO_ALLELE and alleles[known].key != new.key:
                    known = tallies[known].next
                if known == NO_ALLELE:
                    describe(new, reference, seen.pool)
                    tally = tallies[count]
                    tally.next, first_at[new.position] = first_at[new.position], count
                    tally.sample, tally.carriers, tally.pooled = -1, 0, 0.0
                    known, count = count, count + 1
                    pooled += new.length * (new.kind == INSERT)
                tally = tallies[known]
                if tally.sample != sample:
                    tally.sample, tally.reads, tally.weight = sample, 0, 0.0
                    in_sample[shown] = known
                    shown += 1
                error = _error_rate(profile, alleles[known], read, difference.quality, reference)
                error += garbled(poorness(profile, difference.poor / NEARBY))
                tally.reads += 1
                tally.weight -= math.log(max(error, _SMALLEST_ERROR))

        fill_depth(batch.reads, found, first, last, depth)
        _sum_grains(depth, seen.coverage[sample])
        for index in range(shown):
            allele, tally = alleles[in_sample[index]], tallies[in_sample[index]]
            if tally.reads > allele.reads:
                allele.reads, allele.weight = tally.reads, tally.weight
            log_ratio = _log_ratio(read_length, allele, tally, depth[allele.position], ploidy)
            if log_ratio > LEAST_LOG_ODDS:
                add_evidence(allele, tally, log_ratio, samples)
    return count
