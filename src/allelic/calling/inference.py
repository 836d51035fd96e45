"""One pass of inference over a batch, through the three layers: evidence, likelihood, priors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.clips import align_clips
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Haplotypes, choose_haplotypes
from allelic.calling.discovery.loci import MOST_ALLELES, Loci, find_loci
from allelic.calling.discovery.observations import Observations, observe
from allelic.calling.evidence.fragments import Evidence, weigh
from allelic.calling.genotypes import Hypotheses, Likelihoods, list_hypotheses
from allelic.calling.likelihood.cells import Findings, weigh_genotypes
from allelic.calling.likelihood.phase import UNPHASED, Phases, link_loci, phase_gains
from allelic.calling.likelihood.pools import weigh_pools
from allelic.calling.minor_alleles import with_minor_alleles
from allelic.calling.model.variation import Variations
from allelic.calling.model.whole import Model
from allelic.calling.primers import mask_primers
from allelic.calling.priors.cohort import Population, in_population
from allelic.calling.priors.collapsed import with_collapsed_copies
from allelic.calling.priors.family import in_families
from allelic.calling.priors.neighbourhood import Territory, with_neighbourhood
from allelic.calling.priors.pool import Pools, in_pools
from allelic.calling.priors.posteriors import Posteriors, posteriors_under
from allelic.calling.priors.sample import each_alone
from allelic.files.primers import Primers
from allelic.genetics.families import Families
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.masking import mask_poor_bases
from allelic.reads.scan import Differences, check_reference, scan
from allelic.reads.spans import Spans

_MOST_GENOTYPES = 600  # of one cell, which bounds the work at a locus
_STRAINS = 8  # the haplotypes that a locus of a pool is given room for, as if they were its copies
_SURE_ENOUGH_TO_GUIDE = 0.95  # for a heterozygote's phase to bear on its neighbours' genotypes
_SURE_ENOUGH_TO_PHASE = 0.6  # for its phase to be written
# A block is long enough for several reads to link its loci, and short enough to hold in memory.
_SHORTEST_BLOCK, _USUAL_BLOCK, _LONGEST_BLOCK = 1 << 12, 1 << 14, 1 << 18
_READS_PER_BLOCK, _MOST_BASES_PER_BLOCK = 8, 150e6


@dataclass(frozen=True)
class Design:
    """What shapes the calls, besides the reads and the model."""

    ploidy: Ploidy
    groups: Array  # each sample's population
    population_prior: bool = True
    least_base_quality: int = 0
    gvcf: bool = False
    primers: Primers | None = None
    families: Families | None = None


class Inference(NamedTuple):
    candidates: Candidates
    observations: Observations
    evidence: Evidence
    likelihoods: Likelihoods
    findings: Findings
    posteriors: Posteriors
    population: Population | None  # of a cohort
    pools: Pools | None = None
    descent: Array | None = None  # under a pedigree, (loci, samples) DESCENT rows


def block_size(model: Model) -> int:
    """The grid on which loci are phased. A block is always called whole, and so always alike."""
    wanted = max(_USUAL_BLOCK, _READS_PER_BLOCK * model.libraries["read_length"].max())
    size = min(wanted, _MOST_BASES_PER_BLOCK / max(model.libraries["depth"].sum(), 1))
    return min(max(1 << int(math.log2(max(size, 1))), _SHORTEST_BLOCK), _LONGEST_BLOCK)


def prepare(batch: Batch, design: Design) -> Differences:
    """Mend the batch's alignments, and list where they differ from the reference."""
    if design.least_base_quality:
        mask_poor_bases(batch.data, batch.reads, design.least_base_quality)
    mask_primers(batch, design.primers)
    align_clips(batch)
    found = scan(batch)
    check_reference(batch, found)
    return found


def gather_evidence(
    batch: Batch,
    found: Differences,
    candidates: Candidates,
    spans: Spans,
    model: Model,
    design: Design,
    *,
    forced: Callable[[Candidates, Loci], Haplotypes] | None = None,
) -> tuple[Observations, Hypotheses, Evidence]:
    """The loci that start in the spans, their haplotypes, and each fragment's likelihoods."""
    most = most_haplotypes(design.ploidy.highest)
    # Every forced allele needs a haplotype, and some must be left for what the reads show.
    most_alleles = MOST_ALLELES if forced is None else 2 * most // 3
    loci = find_loci(batch, candidates.alleles, spans, block_size(model), most_alleles)
    observations = observe(batch, found, candidates, loci)
    haplotypes = choose_haplotypes(
        batch.reference,
        candidates,
        loci,
        observations,
        ploidy=_STRAINS if design.ploidy.pooled.all() else design.ploidy.highest,
        most=most,
        forced=forced(candidates, loci) if forced else None,
        unseen=design.gvcf,
    )
    hypotheses = list_hypotheses(
        loci, candidates.alleles, haplotypes, design.ploidy.at(loci["key"])
    )

    evidence = weigh(batch, candidates, loci, observations, haplotypes, model.profiles)
    return observations, hypotheses, evidence


def infer(
    batch: Batch,
    found: Differences,
    candidates: Candidates,
    spans: Spans,
    model: Model,
    design: Design,
    *,
    forced: Callable[[Candidates, Loci], Haplotypes] | None = None,
) -> Inference:
    """Genotype each locus that starts in the spans. ``forced`` gives haplotypes they must have."""
    if design.ploidy.pools_among(batch.island_keys, np.diff(batch.island_starts)):
        candidates = with_minor_alleles(batch, found, candidates, model, design.ploidy)
    observations, hypotheses, evidence = gather_evidence(
        batch, found, candidates, spans, model, design, forced=forced
    )
    loci = hypotheses.loci
    likelihoods, findings = weigh_genotypes(hypotheses, evidence, model.libraries)
    posteriors, population = apply_priors(likelihoods, model.variation, design)
    pools, pooled = None, design.ploidy.pooled_at(loci["key"])
    if pooled.any():
        shares = weigh_pools(hypotheses, evidence, model.libraries, pooled)
        pools = in_pools(hypotheses, shares, model.libraries, model.variation)
        kept = pools.supported  # so each gets a record, as any allele with real support does
        cells = shares["locus"][kept], shares["sample"][kept]
        np.bitwise_or.at(findings.cells["supported"], cells, pools.masks[kept])
    return Inference(
        candidates, observations, evidence, likelihoods, findings, posteriors, population, pools
    )


def apply_priors(
    likelihoods: Likelihoods, variation: Variations, design: Design
) -> tuple[Posteriors, Population | None]:
    """Each sample's own rates, and in a cohort the others' alleles."""
    alone = each_alone(likelihoods, variation)
    if len(variation) == 1:
        return alone, None
    kin = design.families.kin if design.families else None
    jointly, population = in_population(likelihoods, alone, variation, design.groups, kin)
    return jointly if design.population_prior else alone, population


def with_neighbours(inference: Inference, batch: Batch, model: Model, design: Design) -> Inference:
    """Let each locus learn from the others of its block: by their phase, and by their number."""
    likelihoods, evidence, before = inference.likelihoods, inference.evidence, inference.posteriors
    phases = link_loci(likelihoods, evidence, _confident(inference, _SURE_ENOUGH_TO_GUIDE))
    gains = phase_gains(likelihoods, evidence, model.libraries, phases)
    territory = Territory(
        grains=batch.positions_of(likelihoods.of.loci["key"]) // GRAIN,
        blocks=batch.keys_of(np.arange(0, len(batch.reference), GRAIN)) // block_size(model),
        coverage=inference.candidates.coverage,
    )
    priors, descent = before.priors * gains, None
    if design.families:
        after, descent = in_families(likelihoods, before.priors, design.families, gains, phases)
    elif inference.population and design.population_prior:  # which knows better than the neighbours
        after = posteriors_under(priors, likelihoods)
    else:
        after = with_neighbourhood(likelihoods, before, model.variation, territory, priors)
    after = with_collapsed_copies(likelihoods, after, territory)
    return inference._replace(posteriors=after, descent=descent)


def phase_calls(inference: Inference) -> Phases:
    genotypes = _confident(inference, _SURE_ENOUGH_TO_PHASE)
    return link_loci(inference.likelihoods, inference.evidence, genotypes)


def _confident(inference: Inference, least: float) -> Array:
    calls = inference.posteriors.calls
    is_sure = (calls["confidence"] >= least) & inference.likelihoods.informative
    return np.where(is_sure, calls["best"], UNPHASED)


def most_haplotypes(ploidy: int) -> int:
    counts = range(2, MOST_HAPLOTYPES + 1)
    return max(n for n in counts if math.comb(n + ploidy - 1, ploidy) <= _MOST_GENOTYPES)
