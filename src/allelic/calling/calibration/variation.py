"""The M-step for the rates of true variants: those found, over the places they could have been."""

import numpy as np

from allelic.calling.calibration.exposure import (
    CLASSES,
    FIRST_REPEAT,
    PLAIN_INDEL,
    Exposure,
    repeat_class,
)
from allelic.calling.calibration.libraries import Expected
from allelic.calling.calibration.shrinkage import BY_COPIES, blend, excess, over
from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Hypotheses, starts_of
from allelic.calling.inference import Inference
from allelic.calling.model.variation import CLUSTERING, Variations, complex_rate, haplotype_rate
from allelic.calling.priors.cohort import Population
from allelic.jit.compiled import Array, kernel
from allelic.reads.batch import GRAIN
from allelic.reads.scan import SUBSTITUTE

_PSEUDO_VARIANTS = 10.0  # the weight of the prior share of homozygotes; tuned
_PSEUDO_PAIRS = 300.0  # and of the prior patchiness, in pairs of neighbours: about 100 kb's worth
_PATCH = 128  # grains: the 8 kb over which a locus has neighbours
_SEES_ALL = 4  # the depth from which most variants are found
_PSEUDO_SAMPLES = 10  # how many samples' evidence the cohort's mean is worth to each; tuned
_OUTBRED_ODDS = 200  # of no inbreeding, against each other point of the grid; tuned
_LINKED_LOCI = 5  # neighbouring loci are inherited together, so so many count as one
_INBREEDING_GRID = np.array([0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 0.9, 0.98], "f4")


def fit_variation(
    variation: Variations,
    last: Variations,
    inference: Inference,
    expected: Expected,
    exposure: Exposure,
) -> None:
    hypotheses, variant = inference.likelihoods.of, expected.variant * expected.counted
    _fit_zygosity(variation, hypotheses, expected, exposure)
    _fit_patchiness(variation, inference, expected)
    places = exposure.heterozygous
    places = places + variation["homozygous"][:, None] * (exposure.homozygous - places)

    main = hypotheses.haplotypes.masks[
        hypotheses.haplotypes.first[:-1, None] + inference.findings.cells["main"]
    ]
    at_once = np.zeros(main.shape)
    _set_complex_shares(hypotheses, main, last, at_once)
    found = _count_alleles(hypotheses, main, variant * (1 - at_once))

    # A genome that is rich or poor in SNVs is so in other variants too.
    snvs = slice(PLAIN_INDEL)
    overall = excess(found[:, snvs], variation["snv_rate"] * places[:, snvs], [over(1), over(1)])
    plain, repeats = slice(PLAIN_INDEL, FIRST_REPEAT), slice(FIRST_REPEAT, None)
    for rates, events, classes, poolings in (
        (variation["snv_rate"], found[:, snvs], snvs, [over()]),
        (variation["indel_rate"], found[:, plain], plain, [over()]),
        (variation["complex_rate"], (variant * at_once).sum(axis=0), plain, [over()]),
        (variation["repeat_rate"], found[:, repeats], repeats, [over(1, 2), *BY_COPIES[:2]]),
    ):
        rates[:] = np.minimum(rates.T * overall[:, 0], 1).T
        possible = places[:, classes].reshape(rates.shape)
        rates *= excess(events.reshape(rates.shape), rates * possible, poolings)


def _fit_zygosity(
    variation: Variations, hypotheses: Hypotheses, expected: Expected, exposure: Exposure
) -> None:
    """Shallow reads miss more heterozygotes than homozygotes, so each counts by its exposure."""
    counted = expected.counted & (hypotheses.ploidy > 1)
    variants, homozygous = ((each * counted).sum(axis=0) for each in expected[:2])
    seen = (exposure.heterozygous[:, PLAIN_INDEL] + 1) / (exposure.homozygous[:, PLAIN_INDEL] + 1)
    share = homozygous / (homozygous + (variants - homozygous) / seen + 1e-30)
    # Only the fragments beyond the second tell the two apart, as ``seen`` near its least shows.
    weight = variants * seen**2
    variation["homozygous"] = blend(
        variation["homozygous"], share * weight, weight, _PSEUDO_VARIANTS
    )


def _fit_patchiness(variation: Variations, inference: Inference, expected: Expected) -> None:
    """By the method of moments, from how the calls of each zygosity scatter between patches."""
    coverage = inference.candidates.coverage.clip(max=_SEES_ALL * GRAIN)
    room = np.add.reduceat(coverage, np.arange(0, coverage.shape[1], _PATCH), axis=1).T
    patch = inference.likelihoods.of.loci["start"] // (_PATCH * GRAIN)
    scatter, pairs = np.zeros((2, len(variation)))
    for chances in (expected.homozygous, expected.variant - expected.homozygous):
        seen = np.zeros(room.shape)
        np.add.at(seen, patch, chances)
        even = room * seen.sum(axis=0) / (room.sum(axis=0) + 1)
        scatter += ((seen - even) ** 2).sum(axis=0) - (chances**2).sum(axis=0)
        pairs += (even**2).sum(axis=0)
    variation["patchiness"] = blend(variation["patchiness"], scatter, pairs, _PSEUDO_PAIRS)


@kernel
def _set_complex_shares(
    hypotheses: Hypotheses, masks: Masks, variation: Variations, out: Array
) -> None:
    """The chance that each cell's haplotype, if it has several alleles, arose in one mutation."""
    for number in range(len(masks)):
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
        for sample in range(len(variation)):
            mask, rates = masks[number, sample], variation[sample]
            if mask & mask - 1:
                either = haplotype_rate(rates, alleles, mask, 0, CLUSTERING) + 1e-300
                out[number, sample] = complex_rate(rates, alleles, mask) / either


def _count_alleles(hypotheses: Hypotheses, masks: Masks, weights: Array) -> Array:
    """(samples, classes) the alleles of each cell's haplotype, summed with that cell's weight."""
    loci = hypotheses.loci
    locus = np.arange(len(loci)).repeat(loci["alleles"])
    bit = np.arange(len(locus)) - starts_of(loci["alleles"])[locus]
    alleles = hypotheses.alleles.take(loci["first_allele"][locus] + bit)
    context = alleles["context"].astype(int)
    indel_class = np.where(context, repeat_class(context, alleles["copies"]), PLAIN_INDEL)
    classes = np.where(alleles["kind"] == SUBSTITUTE, context, indel_class)
    carried = (masks[locus] >> bit[:, None] & 1) * weights[locus]
    return np.array([np.bincount(classes, column, CLASSES) for column in carried.T], float)


def fit_inbreeding(variation: Variations, population: Population) -> None:
    """Each sample's posterior mean over a grid, with the average sample's evidence as its prior."""
    support = np.array([np.log1p(f * population.for_descent).sum(axis=0) for f in _INBREEDING_GRID])
    support += support.mean(axis=1, keepdims=True) * min(_PSEUDO_SAMPLES, len(variation) - 1)
    support = support / _LINKED_LOCI + np.log(np.where(_INBREEDING_GRID, 1, _OUTBRED_ODDS))[:, None]
    weights = np.exp(support - support.max(axis=0))
    variation["inbreeding"] = _INBREEDING_GRID @ weights / weights.sum(axis=0)
