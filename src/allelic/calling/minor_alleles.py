"""Candidates in pools: any allele that good reads show more often than errors would."""

import numpy as np

from allelic.calling.discovery.candidates import NO_ALLELE, Candidates
from allelic.calling.discovery.proposals import merged
from allelic.calling.model.damage import damage_cells
from allelic.calling.model.errors import CONTEXTS
from allelic.calling.model.whole import Model
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, Differences
from allelic.reads.spans import depths_at

_LEAST_READS = 3
_LEAST_LOG_RATIO = 5.0  # against errors; no spectrum is rich enough for less to be called


def good_differences(batch: Batch, found: Differences, candidates: Candidates) -> tuple[Array, ...]:
    """For each allele that good bases show in a sample: row of ``seen``, sample, reads, depth."""
    is_good = (found.rows["kind"] != SUBSTITUTE) | (found.rows["quality"] >= GOOD_QUALITY)
    is_good &= candidates.keys != NO_ALLELE
    samples = batch.reads["sample"].repeat(np.diff(found.first))[is_good]
    order, count = candidates.seen["key"].argsort(), len(candidates.coverage)
    rows = order[candidates.seen["key"][order].searchsorted(candidates.keys[is_good])]
    cells, reads = np.unique(rows * count + samples, return_counts=True)
    rows, samples = np.divmod(cells, count)
    return rows, samples, reads, _depths(batch, samples, candidates.seen["position"][rows])


def _depths(batch: Batch, samples: Array, positions: Array) -> Array:
    size, reads = len(batch.reference) + GRAIN, batch.reads
    origins = reads["sample"].astype(np.int64) * size
    return depths_at(origins + reads["start"], origins + reads["end"], samples * size + positions)


def usual_error_rates(model: Model) -> Array:
    """By sample, the chance that a good base is misread as one given other."""
    rates = np.full(len(model.libraries), np.inf)
    misread = model.profiles["mismatches"] / 100 - model.profiles["damaged"]
    np.minimum.at(rates, model.sample_of_profile, misread.clip(1e-8) / 3)
    return rates


def _of_substitutions(batch: Batch, model: Model, alleles: Array, samples: Array) -> Array:
    """The usual rates, with the damage that each allele's context has on half of the molecules."""
    damage = np.zeros((len(model.libraries), CONTEXTS, 4))
    np.maximum.at(damage, model.sample_of_profile, model.profiles["damage"])
    top, bottom = (
        damage[samples, *damage_cells(batch.reference, alleles["position"], alleles["base"], flip)]
        for flip in (False, True)
    )
    own = (top + bottom) / 2
    return np.asarray(usual_error_rates(model)[samples] + own)


def with_minor_alleles(
    batch: Batch, found: Differences, candidates: Candidates, model: Model, ploidy: Ploidy
) -> Candidates:
    rows, samples, reads, depths = good_differences(batch, found, candidates)
    alleles = candidates.seen.take(rows)
    of_indel = np.exp(-alleles["weight"] / alleles["reads"])
    rates = np.where(
        alleles["kind"] == SUBSTITUTE, _of_substitutions(batch, model, alleles, samples), of_indel
    )
    errors = np.minimum(depths.clip(1) * rates, reads)
    log_ratios = reads * np.log(reads / errors) - reads + errors  # Poisson
    chosen = (log_ratios > _LEAST_LOG_RATIO) & (reads >= _LEAST_READS)
    keys = batch.keys_of(alleles["position"][chosen])
    minor = alleles[chosen][ploidy.pooled_at(keys)[np.arange(len(keys)), samples[chosen]]]
    minor["score"] = np.maximum(minor["score"], 0)  # enough for a locus of its own
    both, _ = merged(candidates.alleles, candidates.pool[:0], minor, candidates.pool)
    return candidates._replace(alleles=both)
