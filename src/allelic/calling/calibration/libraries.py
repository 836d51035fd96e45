"""The M-step for a sample's loci: how common each artefact is, and what true variants look like."""

from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.exposure import (
    FIRST_REPEAT,
    LEAST_READS,
    PLAIN_INDEL,
    Exposure,
    least_artefact_reads,
)
from allelic.calling.calibration.shrinkage import blend
from allelic.calling.discovery.loci import IN_REPEAT, KINDS, SNV
from allelic.calling.evidence.depth import TELLING_MAPQ
from allelic.calling.inference import Inference
from allelic.calling.model.artefacts import CLEAN, Libraries
from allelic.calling.model.variation import TYPICAL
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch
from allelic.reads.sample import within_stretches

# The weight of each prior, in the units of its data. They were tuned so that 100 kb of reads move
# an estimate about half way.
_PSEUDO_READS, _PSEUDO_PAIRS = 300.0, 20_000.0
_PSEUDO_ARTEFACTS, _PSEUDO_TRAITS = 50.0, 60.0
_INNER_STEPS = 30  # the rates converge slowly, so they get several steps on the same likelihoods
_STRETCH, _EVENTS_PER_STRETCH = 512, 2  # about a fragment's length; more have one cause
_SHOWS_BALANCE = 16  # reads, at which under 1% of heterozygotes have too few of an allele to call
_SKEWS_BALANCE = 0.02  # a contaminant, who mostly has REF, then shifts it by more than its doubt
_NARROWEST_WINDOW = 8  # bases; an amplicon's reads start within fewer
_WELL_COVERED = 60  # a deeper locus weighs no more


class Expected(NamedTuple):
    """(loci, samples) the chance of each state, under the new rates of artefacts."""

    variant: Array
    homozygous: Array
    only_errors: Array  # neither a variant nor an artefact
    counted: Array  # whether the cell has a say in the rates


def fit_reads(libraries: Libraries, batch: Batch) -> None:
    """The depth and the length of reads.

    Depth is over the stretches that the reads are drawn from. The gaps that chance leaves in
    shallow data belong to those, and the holes between targets do not.
    """
    keys = batch.keys_of(batch.reads["start"])
    lengths = np.minimum(batch.reads["end"] - batch.reads["start"], batch.reads["length"])
    for library, first, last in zip(
        libraries, batch.first_read, batch.first_read[1:], strict=False
    ):
        length, gaps = lengths[first:last], np.diff(np.sort(keys[first:last]))
        if len(length) == 0:
            library["depth"] = 0
            continue
        is_hole = ~within_stretches(gaps, length.mean())
        stretches, within = np.r_[0, is_hole.cumsum()], np.r_[0, gaps * ~is_hole]
        widths, starts = np.bincount(stretches, within), np.bincount(stretches, within > 0)
        # Where reads start at most positions, a window is cut from deep reads and has no ramps.
        is_cut = (2 * starts > widths) & (widths >= _NARROWEST_WINDOW)
        library["depth"] = length.sum() / (widths + np.where(is_cut, 1, length.mean())).sum()
        # Where short and long reads are mixed, this is the length of the read that holds a base.
        profiles = np.unique(batch.reads["profile"][first:last], return_inverse=True)[1]
        bases = np.bincount(profiles, length)
        library["read_length"] = np.average(bases / np.bincount(profiles), weights=bases)


def fit_artefacts(
    libraries: Libraries, last: Libraries, inference: Inference, exposure: Exposure
) -> Expected:
    """A rate is the artefacts found, over the variants that a typical genome would have shown."""
    loci, findings = inference.likelihoods.of.loci, inference.findings.cells
    calls, informative = inference.posteriors.calls, inference.likelihoods.informative
    counted = informative & (findings["main_mapq"] >= TELLING_MAPQ)
    counted &= findings["main_reads"] >= LEAST_READS
    visible = counted & (findings["main_reads"] >= least_artefact_reads(inference.evidence.sizes))
    scales, only_errors = np.ones(calls.shape), np.empty(calls.shape)
    for kind, typical in zip(KINDS, _typical_variants(exposure), strict=True):
        chosen = np.flatnonzero(loci["kind"] == kind)
        variant = calls["variant"][chosen]
        artefacts = (1 - variant)[..., None] * findings["explanations"][chosen]
        found = (
            artefacts
            * (
                visible[chosen]
                / _crowding(
                    (1 - variant) * inference.likelihoods.paralogous[chosen], loci["key"][chosen]
                )
            )[..., None]
        )
        settled = variant + (1 - variant) * findings["contaminant"][chosen]
        rates = before = last["artefact_rate"][:, kind]
        for _ in range(_INNER_STEPS):
            factor = (rates / before).astype(np.float32)
            scale = 1 / (settled + np.einsum("lse,se->ls", artefacts, factor) + 1e-30)
            expected = np.einsum("lse,ls->se", found, scale) * factor
            priors = libraries["artefact_rate"][:, kind]
            rates = blend(priors, expected, typical, _PSEUDO_ARTEFACTS)
            rates[:, CLEAN] = 1
        libraries["artefact_rate"][:, kind] = rates
        scales[chosen] = np.where(informative[chosen], scale, 1)
        # The worst repeats pass for artefacts until their stutter is known, so those count too.
        as_errors = 1 - variant * scale if kind == IN_REPEAT else artefacts[..., CLEAN] * scale
        only_errors[chosen] = as_errors.clip(0)
    variant, homozygous = (
        np.minimum(calls[name] * scales, 1) for name in ("variant", "homozygous")
    )
    return Expected(variant, homozygous, only_errors, counted)


def _typical_variants(exposure: Exposure) -> list[Array]:
    """For each kind of locus, (samples, explanations): those where the artefact could be seen."""
    typical, places = TYPICAL[0], exposure.homozygous
    by_kind = (
        places[:, :PLAIN_INDEL] @ typical["snv_rate"],
        places[:, PLAIN_INDEL] * typical["indel_rate"],
        places[:, FIRST_REPEAT:] @ typical["repeat_rate"].ravel(),
    )
    return [variants[:, None] * exposure.artefacts for variants in by_kind]


def _crowding(chances: Array, keys: Array) -> Array:
    """One odd stretch of the genome brings many events, but says little about the rest."""
    stretch = np.unique(keys // _STRETCH, return_inverse=True)[1]
    together = np.zeros(chances.shape, np.float32)
    np.add.at(together, stretch, chances)
    crowding: Array = np.maximum(together[stretch] / _EVENTS_PER_STRETCH, 1)
    return crowding


def fit_true_loci(libraries: Libraries, inference: Inference, expected: Expected) -> None:
    """The traits of true variants, and the balance of a heterozygote's reads."""
    hypotheses, findings = inference.likelihoods.of, inference.findings.cells
    main, variant = findings["main"].astype(int), expected.variant * expected.counted
    has_main = inference.posteriors.calls["best"] == main * (main + 1) // 2
    heterozygous = (variant - expected.homozygous) * (has_main & (hypotheses.ploidy == 2))
    own, others = findings["main_reads"], findings["reference_reads"].astype(float)
    # A heterozygote is called only with reads of both alleles, so shallow ones seem balanced.
    reads = own + others
    heterozygous *= expected.counted & (reads >= _SHOWS_BALANCE)
    heterozygous *= libraries["contamination"] < _SKEWS_BALANCE
    damping = np.minimum(1, _WELL_COVERED / np.maximum(reads, 1))
    apart = variant / _crowding(variant, hypotheses.loci["key"])
    for kind in KINDS:
        of_kind = (hypotheses.loci["kind"] == kind)[:, None]
        traits, weight = libraries["traits"][:, kind], apart * of_kind
        levels = findings["traits"][..., None] == np.arange(traits.shape[-1])
        seen = np.einsum("ls,lstb->stb", weight, levels)
        traits[:] = blend(traits, seen, weight.sum(axis=0)[:, None, None], _PSEUDO_TRAITS)

        weight, balance = heterozygous * of_kind * damping, libraries["allele_balance"][:, kind]
        balance[:] = blend(
            balance, (weight * own).sum(axis=0), (weight * others).sum(axis=0), _PSEUDO_READS
        )
        if kind == SNV:  # by the method of moments for a beta-binomial
            fraction = (balance / (1 + balance)).clip(0.3, 0.7)
            scatter = (own - reads * fraction) ** 2 / (fraction * (1 - fraction)) - reads
            scatter = (weight * damping * scatter).sum(axis=0)
            pairs = (weight * damping * reads * (reads - 1)).sum(axis=0)
            prior = libraries["overdispersion"]
            libraries["overdispersion"] = blend(prior, scatter, pairs, _PSEUDO_PAIRS)
