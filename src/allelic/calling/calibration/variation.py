"""The M-step for the rates of true variants: those found, over the places they could have been."""

from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.shrinkage import BY_COPIES, excess, over
from allelic.calling.inference import Inference
from allelic.calling.model import DETECTION, GAINS_CPG, LOSES_CPG, TRANSITION, TRANSVERSION
from allelic.calling.repeats import COPIES, PERIODS
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN
from allelic.reads.records import N
from allelic.reads.scan import SUBSTITUTE

# The classes of variant: four of SNVs, indels outside repeats, then indels by period and copies.
_PLAIN_INDEL, _FIRST_REPEAT = 4, 5
_CLASSES = _FIRST_REPEAT + PERIODS * COPIES


class Places(NamedTuple):
    """Where the reference allows each class of variant."""

    by_grain: Array  # (grains, 5) the classes outside repeats
    repeat_grains: Array
    repeat_classes: Array


def survey_places(reference: Array, repeats: Array) -> Places:
    a, c, g, t = (reference == code for code in (1, 2, 4, 8))
    before_g, after_c = np.roll(g, -1), np.roll(c, 1)
    known, loses, gains = (
        mask.reshape(-1, GRAIN).sum(axis=1, dtype=np.uint8)
        for mask in (reference != N, c & before_g | g & after_c, t & before_g | a & after_c)
    )
    places = np.empty((len(known), _FIRST_REPEAT), np.float32)
    places[:, TRANSVERSION], places[:, TRANSITION] = 2 * known, known - loses - gains
    places[:, LOSES_CPG], places[:, GAINS_CPG], places[:, _PLAIN_INDEL] = loses, gains, known
    start, period, length = repeats.T
    return Places(
        places, start // GRAIN, _repeat_class(period, np.minimum(length // period, COPIES - 1))
    )


def fit_variation(models: Array, inference: Inference, calls: Array, places: Places) -> None:
    found = _count_variants(inference, calls)
    detected = 1 - np.exp(-DETECTION / GRAIN * inference.candidates.coverage)
    possible = _by_class(places.repeat_classes, detected.T[places.repeat_grains])
    possible[:, :_FIRST_REPEAT] = detected @ places.by_grain

    snvs, indels, repeats = models["snv_rate"], models["indel_rate"][:, None], models["repeat_rate"]
    # A genome that is rich or poor in SNVs is so in indels too.
    overall = excess(found[:, :4], snvs * possible[:, :4], [over(1), over(1)])[:, :1]
    for rates, classes, poolings in (
        (snvs, slice(_PLAIN_INDEL), [over()]),
        (indels, slice(_PLAIN_INDEL, _FIRST_REPEAT), [over()]),
        (repeats, slice(_FIRST_REPEAT, None), [over(1, 2), *BY_COPIES[:2]]),
    ):
        rates[:] = np.minimum(rates.T * overall[:, 0], 1).T
        expected = rates * possible[:, classes].reshape(rates.shape)
        rates *= excess(found[:, classes].reshape(rates.shape), expected, poolings)


def _count_variants(inference: Inference, calls: Array) -> Array:
    """(samples, classes) the expected alleles of each locus's main haplotype."""
    loci, haplotypes = inference.loci, inference.haplotypes
    locus = np.arange(len(loci)).repeat(loci["alleles"])
    bit = np.arange(len(locus)) - (loci["alleles"].cumsum() - loci["alleles"])[locus]
    alleles = inference.candidates.alleles.take(loci["first_allele"][locus] + bit)
    main = haplotypes.masks[haplotypes.first[:-1, None] + calls["main"]]
    context = alleles["context"].astype(int)
    indel_class = np.where(context, _repeat_class(context, alleles["copies"]), _PLAIN_INDEL)
    classes = np.where(alleles["kind"] == SUBSTITUTE, context, indel_class)
    return _by_class(classes, (main[locus] >> bit[:, None] & 1) * calls["variant"][locus])


def _repeat_class(period: Array, copies: Array) -> Array:
    classes: Array = _FIRST_REPEAT + (period - 1) * COPIES + copies
    return classes


def _by_class(classes: Array, weights: Array) -> Array:
    """Sum the rows of a (things, samples) table into (samples, classes)."""
    return np.array([np.bincount(classes, column, _CLASSES) for column in weights.T], float)
