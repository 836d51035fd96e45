"""The M-step for error rates: of bases, of gaps, and of slips in repeats."""

import numpy as np

from allelic.calling.calibration.shrinkage import BY_COPIES, blend, excess, over, within
from allelic.calling.calibration.tallies import Exposure, Trust, count_errors
from allelic.calling.model import CLEAN
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch
from allelic.reads.records import NO_QUALITY, QUALITIES
from allelic.reads.scan import GOOD_QUALITY, Differences

_QUALITY = np.arange(QUALITIES)
_BY_QUALITY = [
    within(width, np.where(_QUALITY == NO_QUALITY, 1000, _QUALITY)) for width in (20, 5, 1.5, 0.1)
]
_TIERS = np.array([_QUALITY < GOOD_QUALITY, _QUALITY >= GOOD_QUALITY])
_DISOWNED = 4  # below this quality a sequencer marks bases, such as a failed tail, as unusable
_PSEUDO_SLIPS = 12.0  # more than for other errors, since one miscalled repeat brings many
_PSEUDO_GAP_BASES = 20.0
_VARIANT_GAPS = 4.0  # true indels can raise the rough rate of gaps by up to this factor


def fit_errors_roughly(models: Array, batch: Batch, found: Differences, exposure: Exposure) -> None:
    """A start for EM, where every difference counts as an error.

    That is near the truth except in repeats, which vary so often that slips follow other gaps.
    """
    everywhere = Trust(np.zeros(len(batch.reference), np.int32), np.ones((1, len(models))))
    errors = count_errors(batch, found, exposure, everywhere)
    usual = models["gap_error"].sum(axis=1)
    _fit_bases(models, errors, exposure.bases)
    _fit_gaps(models, errors, exposure.bases)
    factor = np.maximum(models["gap_error"].sum(axis=1) / usual / _VARIANT_GAPS, 1)
    models["slip_error"] *= factor[:, None, None, None]


def fit_errors(
    models: Array, batch: Batch, found: Differences, exposure: Exposure, loci: Array, calls: Array
) -> None:
    """Count each difference by the chance that no variant or artefact explains it."""
    widths = loci["end"] - loci["start"]
    locus = np.arange(len(loci)).repeat(widths)
    locus_at = np.full(len(batch.reference), len(loci), np.int32)
    locus_at[np.arange(len(locus)) + (loci["start"] - widths.cumsum() + widths)[locus]] = locus
    chances = (1 - calls["variant"]) * calls["explanations"][..., CLEAN]
    trust = Trust(locus_at, np.vstack([chances, np.ones(len(models))]))
    errors = count_errors(batch, found, exposure, trust)
    _fit_bases(models, errors, exposure.bases)
    _fit_gaps(models, errors, exposure.bases)
    _fit_slips(models, errors)


def _fit_bases(models: Array, errors: Array, bases: Array) -> None:
    rates, by_quality = models["base_error"], bases.sum(axis=2)
    models["poor_bases"] = by_quality[:, :GOOD_QUALITY].sum(axis=1) / (by_quality.sum(axis=1) + 1)
    reported = rates[:, :_DISOWNED].copy()
    rates *= excess(errors["by_quality"], rates * by_quality, _BY_QUALITY)

    shape = len(models), 2, 4, 4, 4, 4  # tier, the base before last, the last, this one, as read
    expected = ((rates[:, None] * _TIERS) @ bases).reshape(*shape[:-1], 1) * (1 - np.eye(4)) / 3
    factor = excess(errors["by_context"].reshape(shape), expected, [over(2, 3), over(2), over()])
    models["substitution"] *= factor.reshape(models["substitution"].shape)

    # Disowned bases are right on average but wrong together. Some files have no other quality.
    has_others = 2 * by_quality[:, :_DISOWNED].sum(axis=1) < by_quality.sum(axis=1)
    rates[has_others, :_DISOWNED] = reported[has_others]


def _fit_gaps(models: Array, errors: Array, bases: Array) -> None:
    expected = models["gap_error"] * bases.sum(axis=(1, 2))[:, None]
    models["gap_error"] *= excess(errors["gaps"], expected, [over(1), over(1), over()])
    extra = errors["gap_bases"] - errors["gaps"].sum(axis=1)
    models["gap_extension"] = blend(
        models["gap_extension"], extra, errors["gap_bases"], _PSEUDO_GAP_BASES
    )


def _fit_slips(models: Array, errors: Array) -> None:
    expected = models["slip_error"] * errors["spanning"][:, None]
    poolings = [over(1, 2, 3), over(1, 3), BY_COPIES[0], *BY_COPIES]
    models["slip_error"] *= excess(errors["slips"], expected, poolings, _PSEUDO_SLIPS)
    extra = errors["slipped_units"] - errors["slips"].sum(axis=(1, 2, 3))
    models["slip_extension"] = blend(
        models["slip_extension"], extra, errors["slipped_units"], _PSEUDO_GAP_BASES
    )
