"""Fitting each sample's model by EM, on a bounded sample of its reads.

The E-step is the caller itself. The M-step shrinks every estimate toward its prior and toward
its neighbours, so that a small panel is as safe as a genome.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from allelic.calling.candidates import find_candidates
from allelic.calling.inference import Inference, Settings, infer, prepare
from allelic.calling.model import (
    CLEAN,
    GAINS_CPG,
    GOOD_QUALITY,
    INDEL,
    LOSES_CPG,
    SNV,
    TRANSITION,
    TRANSVERSION,
    model_bounds,
    prior_models,
)
from allelic.calling.repeats import COPIES, PERIODS
from allelic.calling.tallies import Exposure, Trust, count_errors, measure_exposure
from allelic.compiled import Array
from allelic.fitting.iterate import Trace, iterate
from allelic.reads.alignments import Alignments
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.plan import sample_batch
from allelic.reads.records import NO_QUALITY, QUALITIES, N
from allelic.reads.scan import SUBSTITUTE, Differences
from allelic.reads.spans import EVERYWHERE

SAMPLED_BASES, _LEAST_BASES_PER_SAMPLE = 32_000_000, 150_000
_MOST_ROUNDS, _SETTLED = 8, 0.05
_PSEUDO_EVENTS = 4.0  # the weight of a prior rate
_PSEUDO_VARIANTS, _PSEUDO_READS, _PSEUDO_PAIRS = 10.0, 300.0, 20_000.0
_PSEUDO_ARTEFACTS, _PSEUDO_TRAITS = 100.0, 150.0
_DETECTION = 0.45  # a variant under d reads is missed with chance exp(-d times this)

Pooling = Callable[[Array], Array]


class Round(NamedTuple):
    models: Array
    variants: float  # expected among the sampled reads, in all samples
    change: float  # the largest relative change of a leading parameter


def fit_models(alignments: Alignments, settings: Settings) -> Trace[Round]:
    samples = len(alignments.samples)
    bases = max(SAMPLED_BASES, _LEAST_BASES_PER_SAMPLE * samples)
    batch = sample_batch(alignments, bases // len(alignments.sources))
    found, exposure = prepare(batch, settings), measure_exposure(batch)
    prior, settings = prior_models(samples), replace(settings, gvcf=False)

    def step(last: Round) -> Round:
        candidates = find_candidates(batch, found, last.models, settings.ploidy.highest)
        inference = infer(batch, found, candidates, EVERYWHERE, last.models, settings, phased=False)
        models = prior.copy()
        _fit_errors(models, batch, found, exposure, _trust(batch, inference))
        _fit_variation(models, batch, exposure, inference)
        _fit_loci(models, inference)
        _measure_reads(models, batch, inference.candidates.coverage)
        _tidy(models)
        variants = float(inference.genotypes.calls["variant"].sum())
        return Round(models, variants, _change(last.models, models, exposure))

    # At first every difference counts as an error, which is near the truth for any instrument.
    start = prior.copy()
    no_loci = Trust(np.zeros(len(batch.reference), np.int32), np.ones((1, samples)))
    _fit_errors(start, batch, found, exposure, no_loci)
    _tidy(start)
    return iterate(
        step,
        Round(start, 0.0, np.inf),
        until=lambda _, after: after.change < _SETTLED,
        max_iterations=_MOST_ROUNDS,
    )


def _tidy(models: Array) -> None:
    """Keep parameters in bounds, and to four digits, so that a saved model is the model used."""
    values = models.view(np.float64).reshape(len(models), -1)
    values.clip(*(bound.reshape(1).view(np.float64) for bound in model_bounds()), out=values)
    scale = 10 ** (3 - np.floor(np.log10(values)))
    values[:] = np.rint(values * scale) / scale


def _change(before: Array, after: Array, exposure: Exposure) -> float:
    share = exposure.bases.sum(axis=2) / np.maximum(exposure.bases.sum(axis=(1, 2)), 1)[:, None]
    ratios = [
        (share * np.log(after["base_error"] / before["base_error"])).sum(axis=1),
        np.log(after["slip_error"] / before["slip_error"])[:, :, 0, 4:20].mean(axis=(1, 2)),
        np.log(after["snv_rate"] / before["snv_rate"]).mean(axis=1),
    ]
    return float(np.abs(ratios).mean(axis=1).max())


def _shrunk(observed: Array, expected: Array, poolings: Sequence[Pooling]) -> Array:
    """The factor by which events exceed their prior, refined over ever smaller neighbourhoods."""
    factor = np.ones_like(observed)
    for pool in poolings:
        factor *= (pool(observed) + _PSEUDO_EVENTS) / (pool(expected * factor) + _PSEUDO_EVENTS)
    return factor


def _over(*axes: int) -> Pooling:
    return lambda counts: counts.sum(axis=axes, keepdims=True)


def _within(width: float, places: Array) -> Pooling:
    """Pool along the last axis, with weights that fall off over about ``width``."""
    weights = np.exp(-(((places[:, None] - places) / width) ** 2) / 2)
    return lambda counts: counts @ weights


_QUALITY_SCALE = np.r_[np.arange(NO_QUALITY), 1000]
_LOG_COPIES = np.log(np.arange(COPIES) + 1)
_BY_QUALITY = [_within(width, _QUALITY_SCALE) for width in (20, 5, 1.5, 0.1)]
_BY_COPIES = [_within(width, _LOG_COPIES) for width in (1.0, 0.3, 0.1)]


def _fit_errors(
    models: Array, batch: Batch, found: Differences, exposure: Exposure, trust: Trust
) -> None:
    errors = count_errors(batch, found, exposure, trust)
    bases = exposure.bases.sum(axis=2)
    rates = models["base_error"]
    rates *= _shrunk(errors["by_quality"], rates * bases, _BY_QUALITY)

    tiers = np.array([np.arange(QUALITIES) < GOOD_QUALITY, np.arange(QUALITIES) >= GOOD_QUALITY])
    by_context = (rates[:, None] * tiers) @ exposure.bases
    shape = len(models), 2, 4, 4, 4, 4  # tier, the base before last, the last, this one, as read
    expected = by_context.reshape(*shape[:-1], 1) * (1 - np.eye(4)) / 3
    factor = _shrunk(
        errors["by_context"].reshape(shape), expected, [_over(2, 3), _over(2), _over()]
    )
    models["substitution"] *= factor.reshape(models["substitution"].shape)

    gaps = models["gap_error"] * bases.sum(axis=1, keepdims=True)
    models["gap_error"] *= _shrunk(errors["gaps"], gaps, [_over(1), _over(1), _over()])
    slips = models["slip_error"] * errors["spanning"][:, None]
    poolings = [_over(1, 2, 3), _over(1, 3), _BY_COPIES[0], *_BY_COPIES]
    models["slip_error"] *= _shrunk(errors["slips"], slips, poolings)
    for field, events, units in (
        ("gap_extension", errors["gaps"].sum(axis=1), errors["gap_bases"]),
        ("slip_extension", errors["slips"].sum(axis=(1, 2, 3)), errors["slipped_units"]),
    ):
        models[field] = _blend(models[field], units - events, units, 5 * _PSEUDO_EVENTS)


def _blend(prior: Array, part: Array, whole: Array, weight: float) -> Array:
    """A ratio, as if the prior's had been seen in ``weight`` more cases."""
    ratio: Array = (part + prior * weight) / (whole + weight)
    return ratio


def _trust(batch: Batch, inference: Inference) -> Trust:
    loci = inference.loci
    calls = inference.genotypes.calls.reshape(len(loci), len(batch.first_read) - 1)
    locus_at = np.full(len(batch.reference), len(loci), np.int32)
    widths = loci["end"] - loci["start"]
    number = np.arange(len(loci)).repeat(widths)
    locus_at[np.arange(widths.sum()) + (loci["start"] - widths.cumsum() + widths)[number]] = number
    chances = (1 - calls["variant"]) * calls["explanations"][..., CLEAN]
    return Trust(locus_at, np.vstack([chances, np.ones(calls.shape[1])]))


def _fit_variation(models: Array, batch: Batch, exposure: Exposure, inference: Inference) -> None:
    """The rates of true variants: those found, over the places where they could have been."""
    loci, haplotypes = inference.loci, inference.haplotypes
    calls = inference.genotypes.calls.reshape(len(loci), len(models))
    locus = np.arange(len(loci)).repeat(loci["alleles"])
    bit = np.arange(len(locus)) - (loci["alleles"].cumsum() - loci["alleles"])[locus]
    alleles = inference.candidates.alleles[loci["first_allele"][locus] + bit]
    main = haplotypes.masks[haplotypes.first[:-1, None] + calls["main"]]
    carried = (main[locus] >> bit[:, None] & 1) * calls["variant"][locus]

    # Classes: four of SNVs, then indels outside repeats, then indels by period and copies.
    in_repeat = 5 + (alleles["context"].astype(int) - 1) * COPIES + alleles["copies"]
    indel_class = np.where(alleles["context"], in_repeat, 4)
    found = np.zeros((5 + PERIODS * COPIES, len(models)))
    np.add.at(
        found, np.where(alleles["kind"] == SUBSTITUTE, alleles["context"], indel_class), carried
    )
    detected = 1 - np.exp(-_DETECTION / GRAIN * inference.candidates.coverage)
    places = detected @ _places_by_grain(batch.reference)
    start, period, length = exposure.repeats.T
    repeat_class = (period - 1) * COPIES + np.minimum(length // period, COPIES - 1)
    repeats = np.zeros((PERIODS * COPIES, len(models)))
    np.add.at(repeats, repeat_class, detected.T[start // GRAIN])

    snvs, plain, slipped = found[:4].T, found[4], found[5:].T.reshape(-1, PERIODS, COPIES)
    overall = _shrunk(snvs, models["snv_rate"] * places, [_over(1), _over(1)])[:, 0]
    for field in ("snv_rate", "indel_rate", "repeat_rate"):
        models[field] = (models[field].T * overall).T
    models["snv_rate"] *= _shrunk(snvs, models["snv_rate"] * places, [_over()])
    models["indel_rate"] *= _shrunk(
        plain, models["indel_rate"] * places[:, TRANSVERSION] / 2, [_over()]
    )
    expected = models["repeat_rate"].clip(max=1) * repeats.T.reshape(slipped.shape)
    models["repeat_rate"] *= _shrunk(slipped, expected, [_over(1, 2), *_BY_COPIES[:2]])


def _places_by_grain(reference: Array) -> Array:
    """(grains, 4) the substitutions of each class that the reference allows."""
    a, c, g, t = (reference == code for code in (1, 2, 4, 8))
    before_g, after_c = np.roll(g, -1), np.roll(c, 1)
    places = np.empty((len(reference) // GRAIN, 4), np.float32)
    known, loses, gains = (
        mask.reshape(-1, GRAIN).sum(axis=1, dtype=np.uint8)
        for mask in (reference != N, c & before_g | g & after_c, t & before_g | a & after_c)
    )
    places[:, TRANSVERSION], places[:, TRANSITION] = 2 * known, known - loses - gains
    places[:, LOSES_CPG], places[:, GAINS_CPG] = loses, gains
    return places


def _fit_loci(models: Array, inference: Inference) -> None:
    """What variant loci look like: their zygosity, balance and traits, and the artefacts beside."""
    shape = len(inference.loci), len(models)
    calls, ploidy = (
        inference.genotypes.calls.reshape(shape),
        inference.genotypes.ploidy.reshape(shape),
    )
    variant = calls["variant"] * calls["informative"]
    homozygous = (calls["homozygous"] * calls["informative"] * (ploidy > 1)).sum(axis=0)
    share = _blend(
        models["homozygous"], homozygous, (variant * (ploidy > 1)).sum(axis=0), _PSEUDO_VARIANTS
    )
    models["homozygous"] = share

    main = calls["main"].astype(int)
    simple_het = (ploidy == 2) & (calls["best"] == main * (main + 1) // 2) & (main > 0)
    heterozygous = simple_het * calls["confidence"]
    own, reference = calls["main_reads"].astype(float), calls["reference_reads"].astype(float)
    scatter = pairs = np.zeros(len(models))
    for kind in (SNV, INDEL):
        of_kind = (inference.loci["has_indel"] == (kind == INDEL))[:, None]
        weight, reads = heterozygous * of_kind, own + reference
        # A deep locus weighs no more than a well-covered one.
        even = weight * np.minimum(1, 50 / np.maximum(reads, 1))
        balance = _blend(
            models["allele_balance"][:, kind],
            (even * own).sum(0),
            (even * reference).sum(0),
            _PSEUDO_READS,
        )
        models["allele_balance"][:, kind] = balance
        if kind == SNV:
            fraction = balance / (1 + balance)
            excess = (own - reads * fraction) ** 2 / (fraction * (1 - fraction)) - reads
            even *= np.minimum(1, 100 / np.maximum(reads, 1))
            scatter, pairs = (even * excess).sum(axis=0), (even * reads * (reads - 1)).sum(axis=0)

        variants = (variant * of_kind).sum(axis=0)[:, None]
        artefacts = (((1 - calls["variant"]) * of_kind)[..., None] * calls["explanations"]).sum(
            axis=0
        )
        odds = _blend(models["artefact_odds"][:, kind], artefacts, variants, _PSEUDO_ARTEFACTS)
        models["artefact_odds"][:, kind, 1:] = odds[:, 1:]
        traits, levels = models["traits"][:, kind], np.arange(models["traits"].shape[-1])
        seen = np.einsum("ls,lstb->stb", variant * of_kind, calls["traits"][..., None] == levels)
        traits[:] = _blend(traits, seen, variants[..., None], _PSEUDO_TRAITS)
    models["overdispersion"] = _blend(models["overdispersion"], scatter, pairs, _PSEUDO_PAIRS)


def _measure_reads(models: Array, batch: Batch, coverage: Array) -> None:
    reads = np.diff(batch.first_read)
    bases, covered = coverage.sum(axis=1, dtype=float), np.count_nonzero(coverage, axis=1)
    models["depth"] = bases / GRAIN / np.maximum(covered, 1)
    models["read_length"] = np.where(reads, bases / np.maximum(reads, 1), models["read_length"])
