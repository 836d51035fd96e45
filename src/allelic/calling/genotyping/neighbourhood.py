"""Local priors: variants, and heterozygous ones above all, come in stretches.

Two chromosomes share a recent ancestor in some places and a distant one in others, so the calls
within a few kilobases say much about a locus that has few reads of its own.
"""

import math

import numpy as np

from allelic.calling.discovery.haplotypes import Haplotypes
from allelic.calling.genotyping.genotypes import Genotypes, cell_start
from allelic.calling.model import DETECTION, TRANSITION, TRANSVERSION
from allelic.compiled import Array, helper, kernel
from allelic.population.variant_genotypes import first_genotype, genotype_count, next_genotype
from allelic.reads.batch import GRAIN

_FADE = math.exp(-GRAIN / 4000)
_PSEUDO_VARIANTS = 1.0
_MOST_BOOST = 3.0
_ALL_PER_PLAIN_SNV = 1.35  # loci of any kind, for each SNV outside CpG
_HETEROZYGOUS, _HOMOZYGOUS, _EXPOSURE = range(3)


@helper
def _spread(values: Array, blocks: Array, out: Array) -> None:
    """Each grain's sum over its block, weighted down with distance."""
    total = 0.0
    for grain in range(len(blocks)):
        total = values[grain] + total * _FADE * (blocks[grain] == blocks[max(grain - 1, 0)])
        out[grain] = total
    total = 0.0
    for grain in range(len(blocks) - 2, -1, -1):
        total = (values[grain + 1] + total) * _FADE * (blocks[grain] == blocks[grain + 1])
        out[grain] += total


@kernel
def use_neighbourhood(
    loci: Array,
    grains: Array,
    blocks: Array,
    coverage: Array,
    haplotypes: Haplotypes,
    models: Array,
    genotypes: Genotypes,
    priors: Array,
) -> None:
    """Scale the diploid priors. ``grains`` holds each locus's, and ``blocks`` each grain's block."""
    here, around = np.empty((3, len(blocks))), np.empty((3, len(blocks)))
    pair, factors, samples = np.empty(2, np.int64), np.empty(2), len(models)
    for sample in range(samples):
        model = models[sample]
        rate = (2 * model.snv_rate[TRANSVERSION] + model.snv_rate[TRANSITION]) * _ALL_PER_PLAIN_SNV
        for grain in range(len(blocks)):
            here[_HETEROZYGOUS, grain] = here[_HOMOZYGOUS, grain] = 0.0
            here[_EXPOSURE, grain] = rate * min(GRAIN, DETECTION / 2 * coverage[sample, grain])
        for number in range(len(loci)):
            call = genotypes.calls[number * samples + sample]
            here[_HETEROZYGOUS, grains[number]] += (call.variant - call.homozygous) * call.variant
            here[_HOMOZYGOUS, grains[number]] += call.homozygous * call.variant
        for row in range(3):
            _spread(here[row], blocks, around[row])

        for number in range(len(loci)):
            cell, grain = number * samples + sample, grains[number]
            if genotypes.ploidy[cell] != 2:
                continue
            call = genotypes.calls[cell]
            for zygosity in range(2):
                own = (call.homozygous if zygosity else call.variant - call.homozygous) * call.variant
                share = model.homozygous if zygosity else 1 - model.homozygous
                seen, expected = max(around[zygosity, grain] - own, 0.0), share * around[_EXPOSURE, grain]
                factors[zygosity] = min((seen + _PSEUDO_VARIANTS) / (expected + _PSEUDO_VARIANTS), _MOST_BOOST)
            start = cell_start(genotypes, number, sample, samples)
            first_genotype(pair, 2)
            for index in range(1, genotype_count(haplotypes.first[number + 1] - haplotypes.first[number], 2)):
                next_genotype(pair, 2)
                priors[start + index] *= factors[int(pair[0] == pair[1])]
