"""The E-step's counts of errors, and of the chances that reads had to make them."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import ALLELE, LONGEST_INDEL, describe
from allelic.calling.discovery.candidates import read_allele
from allelic.calling.model import CONTEXTS, complement, context_at
from allelic.calling.repeats import COPIES, PERIODS, copies_class, find_repeats
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.jit.native import load_u8
from allelic.reads.batch import Batch
from allelic.reads.records import (
    DELETE,
    NO_QUALITY,
    QUALITIES,
    REVERSE,
    N,
    base_index,
    is_aligned,
    on_read,
    on_reference,
    operation,
    qualities_start,
)
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, Differences

_TRUSTED_MAPQ = 20
_ANCHOR = 12  # bases on each side of a repeat, without which an aligner may hide a slip
_LONGEST_ERROR = 8

ERRORS = row_type(
    by_quality=("f8", QUALITIES),
    by_context=("f8", (2, CONTEXTS, 4)),
    gaps=("f8", 2),
    gap_bases="f8",
    slips=("f8", (2, PERIODS, COPIES)),
    slipped_units="f8",
    spanning=("f8", (PERIODS, COPIES)),  # reads across each class of repeat
)


class Exposure(NamedTuple):
    bases: Array  # (samples, qualities, contexts)
    repeats: Array  # (repeats, 3) start, period and length, by start


class Trust(NamedTuple):
    """How sure it is that a sample has the reference's sequence at each position."""

    locus_at: Array  # (reference,) a row of the chances; the last for places outside every locus
    chances: Array  # (loci + 1, samples)


def measure_exposure(batch: Batch) -> Exposure:
    bases = np.zeros((len(batch.first_read) - 1, QUALITIES, CONTEXTS + 1), np.int32)
    repeats = np.empty((len(batch.reference) // 4, 3), np.int64)
    repeats = repeats[: _count_bases(batch, bases, repeats)]
    return Exposure(bases[..., :CONTEXTS], repeats[repeats[:, 0].argsort(kind="stable")])


def count_errors(batch: Batch, found: Differences, exposure: Exposure, trust: Trust) -> Array:
    """An ERRORS row for each sample."""
    errors = np.zeros(len(batch.first_read) - 1, ERRORS)
    first_repeat = exposure.repeats[:, 0].searchsorted(batch.reads["start"] + _ANCHOR)
    scratch = np.empty(1, ALLELE), np.empty(LONGEST_INDEL, np.uint8)
    _count_errors(batch, found, exposure.repeats, first_repeat, trust, *scratch, errors)
    return errors


@kernel
def _count_bases(batch: Batch, bases: Array, repeats: Array) -> int:
    """Count the aligned bases by quality and context, and find the reference's repeats."""
    reference = batch.reference
    contexts = np.empty((2, len(reference)), np.uint8)
    for reverse in range(2):
        for position in range(2, len(reference) - 2):
            context = context_at(reference, position, reference[position], reverse)
            contexts[reverse, position] = CONTEXTS if reference[position] == N else context
    for index in range(len(batch.reads)):
        read = batch.reads[index]
        position, at = read.start, qualities_start(read)
        counts, strand = bases[read.sample], contexts[int(read.flag & REVERSE != 0)]
        for step in range(read.operations * (read.mapq >= _TRUSTED_MAPQ)):
            kind, length = operation(batch.data, read, step)
            for offset in range(length * is_aligned(kind)):
                quality = min(load_u8(batch.data, at + offset), NO_QUALITY)
                counts[quality, load_u8(strand, position + offset)] += 1
            position += length * on_reference(kind)
            at += length * on_read(kind)
    return find_repeats(reference, repeats)


@helper
def _spans(read: Row, start: int, end: int) -> bool:
    return bool(read.start + _ANCHOR <= start and end + _ANCHOR <= read.end)


@helper
def _count_indel(read: Row, allele: Row, weight: float, tally: Row) -> None:
    loss = int(allele.kind == DELETE)
    if allele.context == 0:
        weight *= allele.length <= _LONGEST_ERROR
        tally.gaps[loss] += weight
        tally.gap_bases += weight * allele.length
    elif _spans(read, allele.position + 1, allele.position + 1 + allele.context * allele.copies):
        units = allele.length // allele.context
        tally.slips[loss, allele.context - 1, allele.copies] += weight * (units <= _LONGEST_ERROR)
        tally.slipped_units += weight * units * (units <= _LONGEST_ERROR)


@kernel
def _count_errors(
    batch: Batch,
    found: Differences,
    repeats: Array,
    first_repeat: Array,
    trust: Trust,
    alleles: Array,
    pool: Array,
    errors: Array,
) -> None:
    reference, allele = batch.reference, alleles[0]
    for index in range(len(batch.reads)):
        read = batch.reads[index]
        if read.mapq < _TRUSTED_MAPQ:
            continue
        tally, reverse = errors[read.sample], read.flag & REVERSE
        for row in range(found.first[index], found.first[index + 1]):
            difference = found.rows[row]
            position = difference.position
            weight = trust.chances[trust.locus_at[position], read.sample]
            if difference.kind == SUBSTITUTE:
                context = context_at(reference, position, reference[position], reverse)
                base = base_index(difference.base)
                tier = int(difference.quality >= GOOD_QUALITY)
                tally.by_quality[difference.quality] += weight
                tally.by_context[tier, context, complement(base) if reverse else base] += weight
            elif read_allele(batch, read, difference, allele, pool, 0):
                describe(allele, reference, pool)
                _count_indel(read, allele, weight, tally)
        for repeat in range(first_repeat[index], len(repeats)):
            start, period, length = repeats[repeat, 0], repeats[repeat, 1], repeats[repeat, 2]
            if start >= read.end:
                break
            if _spans(read, start, start + length):
                weight = trust.chances[trust.locus_at[start], read.sample]
                tally.spanning[period - 1, copies_class(period, length)] += weight
