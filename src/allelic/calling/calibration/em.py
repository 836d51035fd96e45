"""The EM loop (Dempster, Laird and Rubin 1977), on a bounded sample of the reads.

Its E-step is the caller itself.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.alone import BASES_ALONE, fit_contamination_alone
from allelic.calling.calibration.errors import fit_errors, fit_errors_roughly
from allelic.calling.calibration.exposure import Exposure, measure_exposure
from allelic.calling.calibration.libraries import fit_artefacts, fit_reads, fit_true_loci
from allelic.calling.calibration.pools import (
    fit_error_spread,
    fit_spectrum,
    of_the_majority,
    with_minor_variants,
)
from allelic.calling.calibration.read_groups import pool_read_groups
from allelic.calling.calibration.variation import fit_inbreeding, fit_variation
from allelic.calling.checks.contamination import estimate_contamination
from allelic.calling.checks.markers import MarkerSample, find_markers
from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.inference import Design, infer, prepare
from allelic.calling.model.whole import Model
from allelic.fitting.iterate import Trace, iterate
from allelic.reads.alignments import Alignments
from allelic.reads.sample import sample_batch
from allelic.reads.spans import EVERYWHERE

# The least gives a thousand variants at 30x. The most bounds the memory of a large cohort.
_BASES_PER_SAMPLE, _LEAST_BASES, _MOST_BASES = 150_000, 24_000_000, 300_000_000
_MOST_ROUNDS, _SETTLED = 8, 0.1  # a rate that is 10% off moves a quality by under half a unit
_COMMON_HOMOPOLYMERS = np.s_[:, :, 0, 4:20]


class Round(NamedTuple):
    model: Model
    variants: float  # expected among the sampled reads, in all samples
    change: float  # the largest relative change in a family of rates
    markers: MarkerSample = MarkerSample()  # among the sampled reads


def fit_model(alignments: Alignments, design: Design, *, is_tumour: bool = False) -> Trace[Round]:
    bases = min(max(_BASES_PER_SAMPLE * len(alignments.samples), _LEAST_BASES), _MOST_BASES)
    by_group = alignments.with_profiles(np.arange(len(alignments.groups)))
    batch = sample_batch(by_group, bases // len(alignments.sources))
    design = replace(design, gvcf=False, families=None)
    found = prepare(batch, design)
    sample_of_profile, profile_of_group = pool_read_groups(batch, found, alignments)
    batch.reads["profile"] = profile_of_group[batch.reads["profile"]]
    exposure = measure_exposure(batch, len(sample_of_profile), design.ploidy)

    blank = Model.prior(sample_of_profile, profile_of_group)
    fit_reads(blank.libraries, batch)

    def from_priors() -> Model:
        return Model._make(table.copy() for table in blank)

    def step(last: Round) -> Round:
        candidates = find_candidates(batch, found, last.model, design.ploidy.highest)
        inference = infer(batch, found, candidates, EVERYWHERE, last.model, design)
        evidence = inference.evidence
        markers = find_markers(inference.likelihoods, evidence.sizes, EVERYWHERE, evidence)
        model = from_priors()
        if not is_tumour:  # whose lost and gained copies would pass for contamination
            chosen = markers.markers(alignments.reference.contigs, len(alignments.samples))
            estimates = estimate_contamination(chosen, last.model)
            model.libraries["contamination"] = [each.share for each in estimates]
        expected = fit_artefacts(
            model.libraries, last.model.libraries, with_minor_variants(inference), exposure
        )
        fit_true_loci(model.libraries, inference, expected)
        majority = of_the_majority(expected, inference)
        fit_variation(model.variation, last.model.variation, inference, majority, exposure)
        if inference.population:
            fit_inbreeding(model.variation, inference.population)
        if inference.pools:
            fit_spectrum(model, batch, inference, inference.pools, design.ploidy)
        if design.ploidy.pooled.any() or is_tumour:
            fit_error_spread(model, batch, found, inference, expected)
        fit_errors(model.profiles, last.model.profiles, batch, found, exposure, inference, expected)
        model.tidy()
        change = _change(last.model, model, exposure)
        return Round(model, float(expected.variant.sum()), change, markers)

    start = from_priors()
    fit_errors_roughly(start.profiles, batch, found, exposure)
    start.tidy()
    trace = iterate(
        step,
        Round(start, 0.0, np.inf),
        until=lambda _, after: after.change < _SETTLED,
        max_iterations=_MOST_ROUNDS,
    )
    if bases < len(alignments.samples) * BASES_ALONE // 2:
        fit_contamination_alone(trace.last.model, alignments, design)
        trace.last.model.tidy()
    return trace


def _change(before: Model, after: Model, exposure: Exposure) -> float:
    errors = np.log(after.profiles["base_error"] / before.profiles["base_error"])
    stutter = np.log(after.profiles["stutter"] / before.profiles["stutter"])
    snvs = np.log(after.variation["snv_rate"] / before.variation["snv_rate"])
    bases = exposure.bases.sum(axis=2)
    families = [
        (errors * bases).sum(axis=1) / np.maximum(bases.sum(axis=1), 1),
        stutter[_COMMON_HOMOPOLYMERS].mean(axis=(1, 2)),
        snvs.mean(axis=1),
    ]
    return float(max(np.abs(family).mean() for family in families))
