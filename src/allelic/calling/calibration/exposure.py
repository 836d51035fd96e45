"""The chances that the sampled reads had to show an error, and to show a variant."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import GAINS_CPG, LOSES_CPG, TRANSITION, TRANSVERSION
from allelic.calling.evidence.depth import fragment_depths
from allelic.calling.likelihood.cells import LEAST_SUPPORTING_SHARE
from allelic.calling.model.artefacts import SHARE_TOUCHED, SHARES, TOUCHED
from allelic.calling.model.errors import CONTEXTS, context_at
from allelic.calling.repeats import COPIES, PERIODS, find_repeats
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array, kernel
from allelic.jit.native import load_u8
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.records import (
    NO_QUALITY,
    QUALITIES,
    REVERSE,
    SECOND_MATE,
    Codes,
    N,
    is_aligned,
    on_read,
    on_reference,
    operation,
    qualities_start,
)

TRUSTED_MAPQ = 20  # a read that is placed less surely tells of the genome, and not of the sequencer
# One read cannot tell a variant from an error, or a homozygote from a heterozygote, so rates of
# variation are fitted only to the variants that two show.
LEAST_READS = 2
# The classes of variant: four of SNVs, indels outside repeats, then indels by period and copies.
PLAIN_INDEL, FIRST_REPEAT = 4, 5
CLASSES = FIRST_REPEAT + PERIODS * COPIES
_GOOD_READS = 0.9  # the share whose base is good enough to help make a candidate
_SPACING = 8  # of the positions whose depths are tallied
_DEEPEST = 100  # more reads would change no chance below by much, at any ploidy
_DEPTHS = np.arange(_DEEPEST + 1)
_WAYS = np.cumprod(
    [np.ones(len(_DEPTHS)), *((_DEPTHS - k) / (k + 1) for k in _DEPTHS[:-1])], axis=0
)


class Exposure(NamedTuple):
    bases: Array  # (profiles, qualities, contexts)
    by_mate: Array  # (profiles, 2) the bases of first mates, and of second
    repeats: Array  # (repeats, 3) start, period and length, by start
    # (samples, classes) the places where a variant of that zygosity would have LEAST_READS
    heterozygous: Array
    homozygous: Array
    artefacts: Array  # (samples, explanations) the chance to see each, over that of a homozygote


def repeat_class(period: Array, copies: Array) -> Array:
    classes: Array = FIRST_REPEAT + (period - 1) * COPIES + copies
    return classes


def measure_exposure(batch: Batch, profiles: int, ploidy: Ploidy) -> Exposure:
    bases = np.zeros((profiles, QUALITIES, CONTEXTS + 1), np.int32)
    by_mate = np.zeros((profiles, 2))
    repeats = np.empty((len(batch.reference) // 4, 3), np.int64)
    repeats = repeats[: _count_bases(batch, bases, by_mate, repeats)]
    repeats = repeats[repeats[:, 0].argsort(kind="stable")]

    by_grain, (start, period, length) = _places_by_grain(batch.reference), repeats.T
    classes = repeat_class(period, np.minimum(length // period, COPIES - 1))
    places = np.empty((2, ploidy.copies.shape[1], CLASSES))
    seen = np.empty(len(by_grain), np.float32)
    depths = np.empty((ploidy.copies.shape[1], len(_DEPTHS)))
    variant_chances = cache(partial(_chance_of, LEAST_READS))
    for sample, copies in enumerate(ploidy.copies.max(axis=0).clip(1).tolist()):
        _, depth = fragment_depths(batch, sample)
        depths[sample] = np.bincount(depth[::_SPACING].clip(max=_DEEPEST), minlength=len(_DEPTHS))
        for zygosity, fraction in enumerate((1 / copies, 1)):
            _average_grains(depth, variant_chances(fraction), seen)
            places[zygosity, sample] = np.bincount(classes, seen[start // GRAIN], CLASSES)
            places[zygosity, sample, :FIRST_REPEAT] = seen @ by_grain
    shares = _GOOD_READS * SHARES * np.array(SHARE_TOUCHED)[TOUCHED]
    chances = np.array([_chance_of(least_artefact_reads(_DEPTHS), share) for share in shares])
    artefacts = depths @ chances.T / (depths @ variant_chances(1) + 1)[:, None]
    return Exposure(bases[..., :CONTEXTS], by_mate, repeats, places[0], places[1], artefacts)


def least_artefact_reads(depth: Array) -> Array:
    """An artefact with fewer reads is seldom a candidate, so it is neither counted nor expected."""
    least: Array = np.maximum(LEAST_READS, LEAST_SUPPORTING_SHARE * depth)
    return least


def _chance_of(least: Array | int, share: float) -> Array:
    """By depth, the binomial chance that at ``least`` so many reads show something."""
    reads = _DEPTHS[:, None]
    chances = _WAYS * share**reads * (1 - share) ** (_DEPTHS - reads).clip(0)
    tails: Array = (chances * (reads >= least)).sum(axis=0)
    return tails


def _places_by_grain(reference: Codes) -> Array:
    """(grains, FIRST_REPEAT) where the reference allows each class of variant outside repeats."""
    a, c, g, t = (reference == code for code in (1, 2, 4, 8))
    before_g, after_c = np.roll(g, -1), np.roll(c, 1)
    known, loses, gains = (
        mask.reshape(-1, GRAIN).sum(axis=1, dtype=np.uint8)
        for mask in (reference != N, c & before_g | g & after_c, t & before_g | a & after_c)
    )
    places = np.empty((len(known), FIRST_REPEAT), np.float32)
    places[:, TRANSVERSION], places[:, TRANSITION] = 2 * known, known - loses - gains
    places[:, LOSES_CPG], places[:, GAINS_CPG], places[:, PLAIN_INDEL] = loses, gains, known
    return places


@kernel
def _average_grains(depth: Array, by_depth: Array, out: Array) -> None:
    for grain in range(len(out)):
        total = 0.0
        for position in range(grain * GRAIN, (grain + 1) * GRAIN):
            total += by_depth[min(depth[position], _DEEPEST)]
        out[grain] = total / GRAIN


@kernel
def _count_bases(batch: Batch, bases: Array, by_mate: Array, repeats: Array) -> int:
    """Count the aligned bases by quality and context, and find the reference's repeats."""
    reference = batch.reference
    contexts = np.empty((2, len(reference)), np.uint8)
    for reverse in range(2):
        for position in range(2, len(reference) - 2):
            context = context_at(reference, position, reference[position], reverse)
            contexts[reverse, position] = CONTEXTS if reference[position] == N else context
    for index in range(len(batch.reads)):
        read = batch.reads[index]
        if read.mapq < TRUSTED_MAPQ:
            continue
        by_mate[read.profile, int(read.flag & SECOND_MATE != 0)] += read.length
        position, at = read.start, qualities_start(read)
        counts, strand = bases[read.profile], contexts[int(read.flag & REVERSE != 0)]
        for step in range(read.operations):
            kind, length = operation(batch.data, read, step)
            if is_aligned(kind):
                for offset in range(length):
                    quality = min(load_u8(batch.data, at + offset), NO_QUALITY)
                    counts[quality, load_u8(strand, position + offset)] += 1
            position += length * on_reference(kind)
            at += length * on_read(kind)
    return find_repeats(reference, repeats)
