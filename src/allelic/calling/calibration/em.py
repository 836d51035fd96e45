"""The EM loop, on a bounded sample of the reads. Its E-step is the caller itself."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.errors import fit_errors, fit_errors_roughly
from allelic.calling.calibration.loci import fit_artefacts, fit_inbreeding, fit_true_loci
from allelic.calling.calibration.tallies import Exposure, measure_exposure
from allelic.calling.calibration.variation import fit_variation, survey_places
from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.inference import Settings, infer, prepare
from allelic.calling.model import model_bounds, prior_models
from allelic.fitting.iterate import Trace, iterate
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.plan import sample_batch
from allelic.reads.spans import EVERYWHERE

_BASES_PER_SAMPLE, _LEAST_BASES, _MOST_BASES = 150_000, 24_000_000, 300_000_000
_MOST_ROUNDS, _SETTLED = 8, 0.1
_DIGITS = 4


class Round(NamedTuple):
    models: Array
    variants: float  # expected among the sampled reads, in all samples
    change: float  # the largest relative change in a family of rates


def fit_models(alignments: Alignments, settings: Settings) -> Trace[Round]:
    samples = len(alignments.samples)
    bases = min(max(_BASES_PER_SAMPLE * samples, _LEAST_BASES), _MOST_BASES)
    batch = sample_batch(alignments, bases // len(alignments.sources))
    found, exposure = prepare(batch, settings), measure_exposure(batch)
    places = survey_places(batch.reference, exposure.repeats)
    settings = replace(settings, gvcf=False)

    def step(last: Round) -> Round:
        candidates = find_candidates(batch, found, last.models, settings.ploidy.highest)
        inference = infer(batch, found, candidates, EVERYWHERE, last.models, settings, phased=False)
        models = prior_models(samples)
        calls = fit_artefacts(models, last.models, inference)
        fit_true_loci(models, inference, calls)
        if samples > 1:
            fit_inbreeding(models, calls)
        fit_variation(models, inference, calls, places)
        fit_errors(models, batch, found, exposure, inference.loci, calls)
        _measure_reads(models, batch, candidates.coverage)
        _tidy(models)
        return Round(models, float(calls["variant"].sum()), _change(last.models, models, exposure))

    start = prior_models(samples)
    fit_errors_roughly(start, batch, found, exposure)
    _tidy(start)
    return iterate(
        step,
        Round(start, 0.0, np.inf),
        until=lambda _, after: after.change < _SETTLED,
        max_iterations=_MOST_ROUNDS,
    )


def _measure_reads(models: Array, batch: Batch, coverage: Array) -> None:
    reads = np.diff(batch.first_read)
    bases, covered = coverage.sum(axis=1, dtype=float), np.count_nonzero(coverage, axis=1)
    models["depth"] = bases / GRAIN / np.maximum(covered, 1)
    models["read_length"] = np.where(reads, bases / np.maximum(reads, 1), models["read_length"])


def _tidy(models: Array) -> None:
    """Keep parameters in bounds, and round them, so that a saved model is the model used."""
    values = models.view(np.float64).reshape(len(models), -1)
    values.clip(*(bound.reshape(1).view(np.float64) for bound in model_bounds()), out=values)
    scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(values)))
    values[:] = np.rint(values * scale) / scale


def _change(before: Array, after: Array, exposure: Exposure) -> float:
    def moved(field: str) -> Array:
        log_ratio: Array = np.log(after[field] / before[field])
        return log_ratio

    bases = exposure.bases.sum(axis=2)
    families = [
        (moved("base_error") * bases).sum(axis=1) / np.maximum(bases.sum(axis=1), 1),
        moved("slip_error")[:, :, 0, 4:20].mean(axis=(1, 2)),
        moved("snv_rate").mean(axis=1),
    ]
    return float(np.abs(families).mean(axis=1).max())
