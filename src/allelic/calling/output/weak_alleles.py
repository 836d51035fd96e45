"""Alleles that one sample's reads cannot call, but a cohort could: a gVCF lists them for ``join``.

They are weighed apart from the candidates, so a gVCF's calls are exactly those of a plain run.
"""

import math
from dataclasses import replace

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.discovery.loci import IN_REPEAT, SNV
from allelic.calling.genotypes import Likelihoods, genotypes_of
from allelic.calling.inference import Design, Inference, infer
from allelic.calling.model.variation import TYPICAL, UNSEEN, allele_rate
from allelic.calling.model.whole import Model
from allelic.calling.output.sites import Sites
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, kernel
from allelic.reads.batch import Batch
from allelic.reads.scan import SUBSTITUTE, Differences
from allelic.reads.spans import Spans

# An allele is weighed if its alignments make it this much likelier than the reference, as a log.
# Below that it is no evidence for a site, and a block states its likelihoods. Few of an indel's
# reads are aligned with the gap.
_LEAST_FOR_SNV, _LEAST_FOR_INDEL = -1.0, -5.0
_LEAST_LISTED = 0.0  # and listed, if the model's ratio is above this
_INDEL_FLANK = 8  # bases, in which an indel's misaligned reads show alleles that are not there


def infer_weak(
    batch: Batch,
    found: Differences,
    inference: Inference,
    sites: Sites,
    spans: Spans,
    model: Model,
    design: Design,
) -> Inference:
    """Loci clear of the sites' own, where the call is REF and the weak alleles are supported."""
    candidates, ploidy = inference.candidates, design.ploidy
    seen = candidates.seen
    least = np.where(seen["kind"] == SUBSTITUTE, _LEAST_FOR_SNV, _LEAST_FOR_INDEL)
    alleles = seen.compress(_log_ratios(seen) > least)
    alleles = alleles.take(alleles["key"].argsort())

    recorded = inference.likelihoods.of.loci[sites.rows["locus"]]
    flanks = _INDEL_FLANK * (recorded["kind"] != SNV)
    starts, ends = np.sort(recorded["start"] - flanks), np.sort(recorded["end"] + flanks)
    is_clear = starts.searchsorted(alleles["end"]) == ends.searchsorted(alleles["start"], "right")
    alleles = alleles[is_clear & ~ploidy.pooled_at(batch.keys_of(alleles["position"]))[:, 0]]
    alleles["score"] = 0

    design = replace(design, ploidy=replace(ploidy, pooled=np.zeros_like(ploidy.pooled)))
    weak = infer(batch, found, candidates._replace(alleles=alleles), spans, model, design)
    weak.posteriors.calls["best"] = 0
    has_reads = weak.evidence.sizes[:, 0] > 0
    weak.findings.cells["supported"][:, 0] = _likely_alleles(weak.likelihoods) * has_reads
    return weak


@kernel
def _log_ratios(alleles: Alleles) -> Array:
    """Their scores, less the priors."""
    ratios = np.empty(len(alleles))
    for index in range(len(alleles)):
        ratios[index] = alleles[index].score - math.log(allele_rate(TYPICAL[0], alleles[index]))
    return ratios


@kernel
def _likely_alleles(likelihoods: Likelihoods) -> Array:
    """By locus, a bit for each allele of the genotypes that are likely enough.

    A repeat lists its likeliest in any case, since a block counts reads that do not span it.
    """
    hypotheses, genotype = likelihoods.of, np.empty(MOST_PLOIDY, np.int64)
    bits = np.zeros(len(hypotheses.loci), np.int64)
    for number in range(len(bits)):
        masks, ploidy = masks_of(hypotheses.haplotypes, number), hypotheses.ploidy[number, 0]
        logs = likelihoods.logs[genotypes_of(hypotheses, number, 0)]
        best, likeliest = -math.inf, 0
        first_genotype(genotype, ploidy)
        for index in range(1, len(logs)):
            next_genotype(genotype, ploidy)
            held = 0
            for copy in range(ploidy):
                held |= masks[genotype[copy]]
            if not held & UNSEEN:
                bits[number] |= held if logs[index] > logs[0] + _LEAST_LISTED else 0
                best, likeliest = (logs[index], held) if logs[index] > best else (best, likeliest)
        if hypotheses.loci[number].kind == IN_REPEAT:
            bits[number] |= likeliest
    return bits
