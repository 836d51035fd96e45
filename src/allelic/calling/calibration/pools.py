"""The M-step for pools: the spectrum of fractions, and how unevenly sites err."""

import numpy as np

from allelic.calling.calibration.libraries import Expected
from allelic.calling.calibration.shrinkage import blend, excess, over
from allelic.calling.discovery.loci import IN_REPEAT, SNV
from allelic.calling.inference import Inference
from allelic.calling.minor_alleles import good_differences
from allelic.calling.model.spectrum import FRACTIONS, OCTAVES, STEPS_PER_OCTAVE
from allelic.calling.model.variation import TYPICAL
from allelic.calling.model.whole import Model
from allelic.calling.priors.pool import Pools
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.scan import SUBSTITUTE, Differences

_PSEUDO_ALLELES = 1.0  # the weight of the prior spectrum, in each octave
_PSEUDO_PAIRS = 200.0  # and of the prior spread, in pairs of like errors at one site
_ENOUGH_STUTTERS, _PSEUDO_REPEATS = 5, 10.0  # reads that show a repeat's rate; the prior's weight
_MOST_OF_A_SITE = 30  # a site with more times its expected errors says no more


def with_minor_variants(inference: Inference) -> Inference:
    """A haploid's genotype takes minor alleles for artefacts, which must not raise their rates."""
    if inference.pools is None:
        return inference
    calls, shares = inference.posteriors.calls.copy(), inference.pools.shares
    has_none, alleles = 1 - calls["variant"], shares["haplotype"] > 0
    cells = shares["locus"][alleles], shares["sample"][alleles]
    np.multiply.at(has_none, cells, inference.pools.absent[alleles])
    calls["variant"] = 1 - has_none
    return inference._replace(posteriors=inference.posteriors._replace(calls=calls))


def of_the_majority(expected: Expected, inference: Inference) -> Expected:
    """The rates of variation are for a haploid's genotype. Minor alleles have their spectrum."""
    if inference.pools is None:
        return expected
    variant, shares = expected.variant.copy(), inference.pools.shares
    cells = shares["locus"], shares["sample"]
    variant[cells] = inference.posteriors.calls["variant"][cells]
    return expected._replace(variant=variant)


def fit_spectrum(
    model: Model, batch: Batch, inference: Inference, pools: Pools, ploidy: Ploidy
) -> None:
    """In each octave, the alleles found over those of a typical genome where they could be seen."""
    found = np.zeros((len(model.variation), OCTAVES))
    by_octave = pools.by_fraction.reshape(-1, OCTAVES, STEPS_PER_OCTAVE).sum(axis=2)
    np.add.at(found, pools.shares["sample"], by_octave)
    pooled = ploidy.pooled_at(batch.keys_of(np.arange(0, len(batch.reference), GRAIN))).T
    per_grain = GRAIN * (TYPICAL["snv_rate"][0] @ [2, 1, 0, 0] + 2 * TYPICAL["indel_rate"][0])
    fractions = FRACTIONS[STEPS_PER_OCTAVE // 2 :: STEPS_PER_OCTAVE]
    depths = inference.candidates.coverage * pooled / GRAIN
    seen = np.transpose([_chance_of_three(depths * each).sum(axis=1) for each in fractions])
    spectrum = model.variation["spectrum"]
    possible = spectrum * per_grain * seen
    # How far the commonest strain is from the reference says nothing of the others.
    for octaves in np.s_[:, :1], np.s_[:, 1:]:
        spectrum[octaves] *= excess(
            found[octaves], possible[octaves], [over(1), over()], _PSEUDO_ALLELES
        )


def _chance_of_three(reads: Array) -> Array:
    """Poisson, that an allele with so many expected reads has enough to be a candidate."""
    chances: Array = 1 - np.exp(-reads) * (1 + reads + reads * reads / 2)
    return chances


def fit_error_spread(
    model: Model, batch: Batch, found: Differences, inference: Inference, expected: Expected
) -> None:
    """For SNVs it is by moments: how much oftener than by chance two good reads share one."""
    rows, samples, reads, depths = good_differences(batch, found, inference.candidates)
    alleles, loci = inference.candidates.seen.take(rows), inference.likelihoods.of.loci
    locus = loci["start"].searchsorted(alleles["position"], "right") - 1
    inside = (locus >= 0) & (alleles["position"] < np.r_[loci["end"], 0][locus])
    weights = (alleles["kind"] == SUBSTITUTE) * (depths > 1) * 1.0
    weights[inside] *= expected.only_errors[locus[inside], samples[inside]]

    # Each kind of substitution has its own rate, which is its errors over all the bases read.
    kinds = (samples * 16 + batch.reference[alleles["position"]]) * 16 + alleles["base"]
    bases = inference.candidates.coverage.sum(axis=1)[samples] / 4
    usual = np.bincount(kinds, weights * reads)[kinds] / bases * depths
    others = np.minimum(reads - 1, _MOST_OF_A_SITE * usual + 1)
    pairs, by_chance = (
        np.bincount(samples, weights * reads * each, len(model.libraries))
        for each in (others, usual)
    )
    spread = model.libraries["error_spread"]
    ratio = blend(np.exp(spread[:, SNV] ** 2), pairs, by_chance, _PSEUDO_PAIRS)
    spread[:, SNV] = np.sqrt(np.log(ratio.clip(1)))

    stutters = (alleles["kind"] != SUBSTITUTE) & (alleles["context"] > 0)
    usual = depths * np.exp(-alleles["weight"] / alleles["reads"])
    for sample in np.unique(samples[stutters]).tolist():
        chosen = stutters & (samples == sample) & (usual >= _ENOUGH_STUTTERS)
        own = _variance_of_logs(reads[chosen], usual[chosen]) if chosen.any() else 0.0
        variance = blend(
            spread[sample, IN_REPEAT] ** 2, own * chosen.sum(), chosen.sum(), _PSEUDO_REPEATS
        )
        spread[sample, IN_REPEAT] = np.sqrt(variance)


def _variance_of_logs(reads: Array, usual: Array) -> float:
    """Of the repeats' own rates. It goes by two quantiles, which a few true indels do not move."""
    middle, above = np.quantile(np.log(reads / usual), [0.5, 0.84])
    return float(max((above - middle) ** 2 - np.mean(1 / reads), 0))
