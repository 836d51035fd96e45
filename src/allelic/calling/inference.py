"""One pass of inference over a batch: candidates, loci, haplotypes, evidence, genotypes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.clips import align_clips
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes, choose_haplotypes
from allelic.calling.discovery.loci import MOST_ALLELES, find_loci
from allelic.calling.discovery.observations import Observations, observe
from allelic.calling.evidence.fragments import Evidence, weigh
from allelic.calling.genotyping.genotypes import Genotypes, decide, new_genotypes, set_own_priors
from allelic.calling.genotyping.mixture import new_scratch, set_likelihoods
from allelic.calling.genotyping.neighbourhood import use_neighbourhood
from allelic.calling.genotyping.phase import link_loci, use_phase
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.masking import mask_poor_bases
from allelic.reads.scan import Differences, check_reference, scan

_MOST_GENOTYPES = 600
_SURE_ENOUGH_TO_GUIDE, _SURE_ENOUGH_TO_PHASE = 0.95, 0.6
_SHORTEST_BLOCK, _LONGEST_BLOCK = 1 << 12, 1 << 18
_USUAL_BLOCK, _READS_PER_BLOCK, _MOST_BASES_PER_BLOCK = 1 << 14, 8, 150e6


@dataclass(frozen=True)
class Settings:
    """What shapes the calls, besides the reads and the models."""

    ploidy: Ploidy
    groups: Array  # each sample's population
    population_prior: bool = True
    least_base_quality: int = 0
    gvcf: bool = False


class Inference(NamedTuple):
    candidates: Candidates
    loci: Array
    observations: Observations
    haplotypes: Haplotypes
    evidence: Evidence
    genotypes: Genotypes
    frequencies: Array  # of the haplotypes in a cohort; empty for one sample


def block_size(models: Array) -> int:
    """The grid that bounds phase sets. A block is always called whole, and so always alike."""
    wanted = max(_USUAL_BLOCK, _READS_PER_BLOCK * models["read_length"].max())
    size = min(wanted, _MOST_BASES_PER_BLOCK / max(models["depth"].sum(), 1))
    return min(max(1 << int(math.log2(max(size, 1))), _SHORTEST_BLOCK), _LONGEST_BLOCK)


def prepare(batch: Batch, settings: Settings) -> Differences:
    """Mend the batch's alignments, and list where they differ from the reference."""
    if settings.least_base_quality:
        mask_poor_bases(batch.data, batch.reads, settings.least_base_quality)
    align_clips(batch)
    found = scan(batch)
    check_reference(batch, found)
    return found


def infer(
    batch: Batch,
    found: Differences,
    candidates: Candidates,
    spans: Array,
    models: Array,
    settings: Settings,
    *,
    phased: bool = True,
    forced: Callable[[Candidates, Array], Haplotypes] | None = None,
) -> Inference:
    """Genotype the loci that start in the spans. ``forced`` gives haplotypes they must have."""
    ploidy = settings.ploidy.highest
    most = most_haplotypes(ploidy)
    # Every forced allele needs a haplotype, and some must be left for what the reads show.
    most_alleles = MOST_ALLELES if forced is None else 2 * most // 3
    loci = find_loci(batch, candidates.alleles, spans, block_size(models), most_alleles)
    observations = observe(batch, found, candidates, loci)
    haplotypes = choose_haplotypes(
        batch.reference,
        candidates,
        loci,
        observations,
        ploidy=ploidy,
        most=most,
        forced=forced(candidates, loci) if forced else None,
        unseen=settings.gvcf,
    )
    evidence = weigh(batch, candidates, loci, observations, haplotypes, models)
    genotypes = new_genotypes(haplotypes, settings.ploidy.at(loci["key"]))
    scratch = new_scratch(evidence, genotypes)
    set_likelihoods(candidates, loci, haplotypes, evidence, models, scratch, genotypes)

    priors, frequencies = np.zeros_like(genotypes.posteriors), np.empty(0)
    set_own_priors(candidates.alleles, loci, haplotypes, models, genotypes, priors)
    if len(models) > 1:
        from allelic.calling.genotyping.cohort import population_priors

        mixed = priors if settings.population_prior else priors.copy()
        frequencies = population_priors(
            candidates.alleles, loci, haplotypes, models, settings.groups, genotypes, mixed
        )
    decide(haplotypes, priors, genotypes)
    if phased:
        fragments = observations.fragments
        phases = link_loci(haplotypes, evidence, genotypes, fragments, _SURE_ENOUGH_TO_GUIDE)
        use_phase(haplotypes, evidence, models, phases, genotypes, priors)
        if len(models) == 1 or not settings.population_prior:
            grains = batch.positions_of(loci["key"]) // GRAIN
            blocks = batch.keys_of(np.arange(0, len(batch.reference), GRAIN)) // block_size(models)
            use_neighbourhood(
                grains, blocks, candidates.coverage, haplotypes, models, genotypes, priors
            )
        decide(haplotypes, priors, genotypes)
        link_loci(haplotypes, evidence, genotypes, fragments, _SURE_ENOUGH_TO_PHASE)
    return Inference(candidates, loci, observations, haplotypes, evidence, genotypes, frequencies)


def most_haplotypes(ploidy: int) -> int:
    counts = range(2, MOST_HAPLOTYPES + 1)
    return max(n for n in counts if math.comb(n + ploidy - 1, ploidy) <= _MOST_GENOTYPES)
