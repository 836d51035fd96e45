"""The M-step for whole loci: how common each artefact is, and what true variants look like."""

import numpy as np

from allelic.calling.calibration.shrinkage import blend
from allelic.calling.inference import Inference
from allelic.calling.model import CLEAN, KINDS, SNV
from allelic.jit.compiled import Array

_PSEUDO_VARIANTS, _PSEUDO_READS, _PSEUDO_PAIRS = 10.0, 300.0, 20_000.0
_PSEUDO_ARTEFACTS, _PSEUDO_TRAITS = 100.0, 150.0
_PSEUDO_SAMPLES, _OUTBRED_ODDS = 10, 200
_LINKED_LOCI = 5  # neighbouring loci are inherited together, so so many count as one
_INBREEDING_GRID = np.array([0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 0.9, 0.98], "f4")
_INNER_STEPS = 12
_LEAST_SEEN = 0.1
_STRETCH, _ARTEFACTS_PER_STRETCH = 512, 2
_WELL_COVERED = 60  # a deeper locus weighs no more


def fit_artefacts(models: Array, last: Array, inference: Inference) -> Array:
    """Fit the artefacts' odds, and return the (loci, samples) calls as they are under those odds.

    These weights converge slowly, so they get several steps on the same likelihoods.
    """
    calls = inference.genotypes.calls.reshape(len(inference.loci), len(models)).copy()
    for kind in KINDS:
        chosen = np.flatnonzero(inference.loci["kind"] == kind)
        of_kind = calls.take(chosen, axis=0)
        variant = of_kind["variant"] * of_kind["informative"]
        artefacts = (1 - of_kind["variant"])[..., None] * of_kind["explanations"]
        stands_for = _representation(of_kind, artefacts, inference.loci["key"][chosen])
        odds = before = last["artefact_odds"][:, kind]
        for _ in range(_INNER_STEPS):
            factor = (odds / before).astype(np.float32)
            scale = 1 / (variant + np.einsum("lse,se->ls", artefacts, factor) + 1e-30)
            expected = np.einsum("lse,lse,ls->se", artefacts, stands_for, scale) * factor
            variants = (variant * scale).sum(axis=0)[:, None]
            odds = blend(models["artefact_odds"][:, kind], expected, variants, _PSEUDO_ARTEFACTS)
            odds[:, CLEAN] = 1
        models["artefact_odds"][:, kind] = odds
        scale = np.where(of_kind["informative"], scale, 1)
        for field in ("variant", "homozygous", "confidence"):
            of_kind[field] = np.minimum(of_kind[field] * scale, 1)
        shares = of_kind["explanations"] * factor
        of_kind["explanations"] = shares / (shares.sum(axis=2, keepdims=True) + 1e-30)
        calls[chosen] = of_kind
    return calls


def _representation(calls: Array, artefacts: Array, keys: Array) -> Array:
    """(loci, samples, explanations) how many of the genome's artefacts each one seen stands for."""
    # An artefact is seldom a candidate until it has two reads.
    reads = calls["artefact_reads"]
    seen = np.maximum(1 - np.exp(-reads) * (1 + reads), _LEAST_SEEN)
    # One bad stretch of the genome brings many artefacts, but says little about the rest.
    stretch = np.unique(keys // _STRETCH, return_inverse=True)[1]
    together = np.zeros(calls.shape, np.float32)
    np.add.at(together, stretch, artefacts[..., CLEAN + 1 :].sum(axis=2))
    crowding = np.maximum(together[stretch] / _ARTEFACTS_PER_STRETCH, 1)
    weights: Array = ((calls["main_reads"] > 1) / crowding)[..., None] / seen
    return weights


def fit_true_loci(models: Array, inference: Inference, calls: Array) -> None:
    """Zygosity, traits, and the balance of a heterozygote's reads."""
    ploidy = inference.genotypes.ploidy.reshape(calls.shape)
    variant, several = calls["variant"] * calls["informative"], (ploidy > 1) * calls["informative"]
    homozygous, variants = ((calls[f] * several).sum(axis=0) for f in ("homozygous", "variant"))
    models["homozygous"] = blend(models["homozygous"], homozygous, variants, _PSEUDO_VARIANTS)

    main = calls["main"].astype(int)
    heterozygous = (ploidy == 2) & (main > 0) & (calls["best"] == main * (main + 1) // 2)
    own, reads = calls["main_reads"], calls["main_reads"] + calls["reference_reads"].astype(float)
    damping = np.minimum(1, _WELL_COVERED / np.maximum(reads, 1))
    for kind in KINDS:
        of_kind = (inference.loci["kind"] == kind)[:, None]
        traits, weight = models["traits"][:, kind], variant * of_kind
        levels = calls["traits"][..., None] == np.arange(traits.shape[-1])
        seen = np.einsum("ls,lstb->stb", weight, levels)
        traits[:] = blend(traits, seen, weight.sum(axis=0)[:, None, None], _PSEUDO_TRAITS)

        weight = heterozygous * of_kind * calls["confidence"] * damping
        balance = models["allele_balance"][:, kind]
        balance[:] = blend(
            balance, (weight * own).sum(axis=0), (weight * (reads - own)).sum(axis=0), _PSEUDO_READS
        )
        if kind == SNV:
            fraction = (balance / (1 + balance)).clip(0.3, 0.7)
            scatter = (own - reads * fraction) ** 2 / (fraction * (1 - fraction)) - reads
            scatter = (weight * damping * scatter).sum(axis=0)
            pairs = (weight * damping * reads * (reads - 1)).sum(axis=0)
            models["overdispersion"] = blend(
                models["overdispersion"], scatter, pairs, _PSEUDO_PAIRS
            )


def fit_inbreeding(models: Array, calls: Array) -> None:
    """Each sample's posterior mean over a grid, with the average sample's evidence as its prior."""
    support = np.array([np.log1p(f * calls["for_descent"]).sum(axis=0) for f in _INBREEDING_GRID])
    support += support.mean(axis=1, keepdims=True) * min(_PSEUDO_SAMPLES, len(models) - 1)
    support = support / _LINKED_LOCI + np.log(np.where(_INBREEDING_GRID, 1, _OUTBRED_ODDS))[:, None]
    weights = np.exp(support - support.max(axis=0))
    models["inbreeding"] = _INBREEDING_GRID @ weights / weights.sum(axis=0)
