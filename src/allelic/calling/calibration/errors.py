"""The M-step for error rates: of bases, of gaps, and of stutter in repeats."""

import numpy as np

from allelic.calling.calibration.damage import fit_damage
from allelic.calling.calibration.exposure import Exposure
from allelic.calling.calibration.libraries import Expected
from allelic.calling.calibration.runs import fit_runs
from allelic.calling.calibration.shrinkage import blend, excess, over, within
from allelic.calling.calibration.stutter import PSEUDO_GAP_BASES, count_at_variants, fit_stutter
from allelic.calling.calibration.tallies import Trust, count_errors
from allelic.calling.discovery.alleles import TRANSITION, TRANSVERSION
from allelic.calling.genotypes import starts_of
from allelic.calling.inference import Inference
from allelic.calling.model.errors import Profiles
from allelic.calling.model.variation import TYPICAL
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch
from allelic.reads.records import DELETE, INSERT, NO_QUALITY, QUALITIES
from allelic.reads.scan import GOOD_QUALITY, Differences
from allelic.reads.spans import depths_at

_QUALITY = np.arange(QUALITIES)
# Qualities are pooled over ever narrower widths, so that a rare one follows its neighbours.
_BY_QUALITY = [
    within(width, np.where(_QUALITY == NO_QUALITY, 1000, _QUALITY)) for width in (20, 5, 1.5, 0.1)
]
_TIERS = np.array([_QUALITY < GOOD_QUALITY, _QUALITY >= GOOD_QUALITY])
_DISOWNED = 4  # below this quality a sequencer marks bases, such as a failed tail, as unusable
_COMMON_SHARE, _COMMON_READS = 0.2, 8  # a gap in so many reads is at first taken for a variant
_VARIANT_GAPS = 4.0  # true indels can raise the rough rate of gaps by up to this factor
# The share of a typical genome's reads' bases that show an SNV; CpG adds a fifth.
_VARIANT_BASES = (
    1.2
    * TYPICAL["snv_rate"][0, [TRANSVERSION, TRANSVERSION, TRANSITION]].sum()
    * (1 + TYPICAL["homozygous"][0])
    / 2
)


def fit_errors_roughly(
    profiles: Profiles, batch: Batch, found: Differences, exposure: Exposure
) -> None:
    """A start for EM, where every difference beyond a typical genome's counts as an error.

    That is near the truth except in repeats, which vary so often that stutter follows other gaps.
    """
    everywhere = Trust(
        np.zeros(len(batch.reference), np.int32), np.ones((1, len(batch.first_read) - 1))
    )
    fit_damage(profiles, batch, found, exposure, everywhere)
    errors = count_errors(profiles, batch, found, exposure, _but_for_common_gaps(batch, found))
    usual, bases = profiles["gap_error"].sum(axis=1), exposure.bases.sum(axis=2)
    differences = errors["by_quality"].copy()
    errors["by_quality"] = np.maximum(differences - _VARIANT_BASES * bases, differences / 4)
    _fit_bases(profiles, errors, exposure.bases)
    _fit_gaps(profiles, errors, exposure.bases)
    factor = np.maximum(profiles["gap_error"].sum(axis=1) / usual / _VARIANT_GAPS, 1)
    profiles["stutter"] *= factor[:, None, None, None]


def _but_for_common_gaps(batch: Batch, found: Differences) -> Trust:
    """In a small panel a few true indels outnumber all errors, and would then pass for stutter."""
    is_gap = (found.rows["kind"] == INSERT) | (found.rows["kind"] == DELETE)
    positions, reads = np.unique(found.rows["position"][is_gap], return_counts=True)
    depths = depths_at(batch.reads["start"], batch.reads["end"], positions)
    is_common = np.zeros(len(batch.reference), np.int32)
    is_common[positions] = reads >= np.maximum(_COMMON_SHARE * depths, _COMMON_READS)
    return Trust(is_common, np.outer([1.0, 0.0], np.ones(len(batch.first_read) - 1)))


def fit_errors(
    profiles: Profiles,
    last: Profiles,
    batch: Batch,
    found: Differences,
    exposure: Exposure,
    inference: Inference,
    expected: Expected,
) -> None:
    """Count each difference by the chance that no variant or artefact explains it."""
    loci = inference.likelihoods.of.loci
    widths = loci["end"] - loci["start"]
    locus = np.arange(len(loci)).repeat(widths)
    locus_at = np.full(len(batch.reference), len(loci), np.int32)
    locus_at[np.arange(len(locus)) + (loci["start"] - starts_of(widths))[locus]] = locus
    elsewhere = np.ones(len(batch.first_read) - 1)
    trust = Trust(locus_at, np.vstack([expected.only_errors, elsewhere]))
    # The worst sites of damage, and of a context, pass for artefacts until its rate is known.
    unless_variant = Trust(locus_at, np.vstack([1 - expected.variant, elsewhere]))
    fit_damage(profiles, batch, found, exposure, unless_variant)
    errors = count_errors(profiles, batch, found, exposure, trust)
    _fit_bases(profiles, errors, exposure.bases)
    _fit_gaps(profiles, errors, exposure.bases)
    confident = errors["by_quality"][:, GOOD_QUALITY:].sum(axis=1) + errors["gaps"].sum(axis=1)
    confident += errors["stutters"].sum(axis=(1, 2, 3))
    per_base = confident / (exposure.bases.sum(axis=(1, 2)) + 1)
    profiles["mismatches"] = 100 * (per_base + profiles["damaged"])
    count_at_variants(last, batch.reads, inference, errors)
    fit_stutter(profiles, errors, len(exposure.repeats))
    fit_runs(profiles, batch, found, unless_variant)


def _fit_bases(profiles: Profiles, errors: Array, bases: Array) -> None:
    rates, by_quality = profiles["base_error"], bases.sum(axis=2)
    profiles["poor_bases"] = by_quality[:, :GOOD_QUALITY].sum(axis=1) / (by_quality.sum(axis=1) + 1)
    reported = rates[:, :_DISOWNED].copy()
    rates *= excess(errors["by_quality"], rates * by_quality, _BY_QUALITY)

    shape = len(profiles), 2, 4, 4, 4, 4  # tier, the base before last, the last, this one, as read
    expected = ((rates[:, None] * _TIERS) @ bases).reshape(*shape[:-1], 1) * (1 - np.eye(4)) / 3
    factor = excess(errors["by_context"].reshape(shape), expected, [over(2, 3), over(2), over()])
    profiles["substitution"] *= factor.reshape(profiles["substitution"].shape)

    # Disowned bases are right on average but wrong together. Some files have no other quality.
    has_others = 2 * by_quality[:, :_DISOWNED].sum(axis=1) < by_quality.sum(axis=1)
    rates[has_others, :_DISOWNED] = reported[has_others]


def _fit_gaps(profiles: Profiles, errors: Array, bases: Array) -> None:
    expected = profiles["gap_error"] * bases.sum(axis=(1, 2))[:, None]
    profiles["gap_error"] *= excess(errors["gaps"], expected, [over(1), over(1), over()])
    extra = errors["gap_bases"] - errors["gaps"].sum(axis=1)
    profiles["gap_extension"] = blend(
        profiles["gap_extension"], extra, errors["gap_bases"], PSEUDO_GAP_BASES
    )
