"""The E-step's counts of errors."""

from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.exposure import TRUSTED_MAPQ, Exposure
from allelic.calling.discovery.alleles import ALLELE, LONGEST_INDEL, Allele, Alleles, describe
from allelic.calling.discovery.candidates import read_allele
from allelic.calling.model.errors import CONTEXTS, Profiles, complement, context_at, damage_at
from allelic.calling.repeats import COPIES, PERIODS, copies_class
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import (
    DELETE,
    QUALITIES,
    REVERSE,
    Codes,
    Read,
    base_index,
)
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, Differences

_ANCHOR = 12  # bases on each side of a repeat, without which an aligner may hide a stutter
_LONGEST_ERROR = 8  # bases or units; a longer gap is a variant or a misplaced read

TALLY = row_type(
    by_quality=("f8", QUALITIES),
    by_context=("f8", (2, CONTEXTS, 4)),
    gaps=("f8", 2),
    gap_bases="f8",
    stutters=("f8", (2, PERIODS, COPIES)),
    stuttered_units="f8",
    spanning=("f8", (PERIODS, COPIES)),  # reads across each class of repeat
)


class Trust(NamedTuple):
    """How sure it is that a sample has the reference's sequence at each position."""

    locus_at: Array  # (reference,) a row of the chances; the last for places outside every locus
    chances: Array  # (loci + 1, samples)


def count_errors(
    profiles: Profiles, batch: Batch, found: Differences, exposure: Exposure, trust: Trust
) -> Array:
    """A TALLY row for each profile, without what its damage explains."""
    errors = np.zeros(len(exposure.bases), TALLY)
    first_repeat = exposure.repeats[:, 0].searchsorted(batch.reads["start"] + _ANCHOR)
    scratch = np.empty(1, ALLELE), np.empty(LONGEST_INDEL, np.uint8)
    _count_errors(profiles, batch, found, exposure.repeats, first_repeat, trust, *scratch, errors)
    return errors


@helper
def _spans(read: Read, start: int, end: int) -> bool:
    return bool(read.start + _ANCHOR <= start and end + _ANCHOR <= read.end)


@helper
def _count_indel(read: Read, allele: Allele, weight: float, tally: Row) -> None:
    loss = int(allele.kind == DELETE)
    if allele.context == 0:
        weight *= allele.length <= _LONGEST_ERROR
        tally.gaps[loss] += weight
        tally.gap_bases += weight * allele.length
    elif _spans(read, allele.position + 1, allele.position + 1 + allele.context * allele.copies):
        units = allele.length // allele.context
        tally.stutters[loss, allele.context - 1, allele.copies] += weight * (
            units <= _LONGEST_ERROR
        )
        tally.stuttered_units += weight * units * (units <= _LONGEST_ERROR)


@kernel
def _count_errors(
    profiles: Profiles,
    batch: Batch,
    found: Differences,
    repeats: Array,
    first_repeat: Array,
    trust: Trust,
    alleles: Alleles,
    pool: Codes,
    errors: Array,
) -> None:
    reference, allele = batch.reference, alleles[0]
    for index in range(len(batch.reads)):
        read = batch.reads[index]
        if read.mapq < TRUSTED_MAPQ:
            continue
        tally, reverse = errors[read.profile], read.flag & REVERSE
        for row in range(found.first[index], found.first[index + 1]):
            difference = found.rows[row]
            position = difference.position
            weight = trust.chances[trust.locus_at[position], read.sample]
            if difference.kind == SUBSTITUTE:
                profile, true = profiles[read.profile], reference[position]
                damage = damage_at(profile, read.flag, reference, position, true, difference.base)
                weight /= 1 + 3 * damage / profile.base_error[difference.quality]
                context = context_at(reference, position, true, reverse)
                base = base_index(difference.base)
                tier = int(difference.quality >= GOOD_QUALITY)
                tally.by_quality[difference.quality] += weight
                tally.by_context[tier, context, complement(base) if reverse else base] += weight
            elif read_allele(batch, read, difference, allele, pool, 0, 0):
                describe(allele, reference, pool)
                _count_indel(read, allele, weight, tally)
        for repeat in range(first_repeat[index], len(repeats)):
            start, period, length = repeats[repeat, 0], repeats[repeat, 1], repeats[repeat, 2]
            if start >= read.end:
                break
            if _spans(read, start, start + length):
                weight = trust.chances[trust.locus_at[start], read.sample]
                tally.spanning[period - 1, copies_class(period, length)] += weight
