"""Local priors: variants, and heterozygous ones above all, come in stretches.

Two chromosomes share a recent ancestor in some places and a distant one in others, so the calls
within a few kilobases say much about a locus that has few reads of its own.
"""

import math

import numpy as np

from allelic.calling.discovery.haplotypes import Haplotypes, masks_of
from allelic.calling.genotyping.genotypes import Genotypes, cell_start, foreign_share
from allelic.calling.model import DETECTION, TRANSITION, TRANSVERSION
from allelic.genetics.genotypes import first_genotype, genotype_count, next_genotype
from allelic.jit.compiled import Array, Row, helper, kernel
from allelic.reads.batch import GRAIN

_HETEROZYGOUS, _HOMOZYGOUS, _EXPECTED = range(3)
_FADE = math.exp(-GRAIN / 4000)
_PSEUDO_VARIANTS, _MOST_BOOST = 1.0, 3.0
_ALL_PER_PLAIN_SNV = 1.35  # loci of any kind, for each SNV outside CpG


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


@helper
def _weight(call: Row, zygosity: int) -> float:
    """How much a locus counts as one of that zygosity. Doubtful calls count for little."""
    return float(call.variant * (call.homozygous if zygosity else call.variant - call.homozygous))


@helper
def _factor(call: Row, zygosity: int, share: float, around: Array, grain: int) -> float:
    seen, expected = around[zygosity, grain] - _weight(call, zygosity), around[_EXPECTED, grain]
    return float(
        min((seen + _PSEUDO_VARIANTS) / (share * expected + _PSEUDO_VARIANTS), _MOST_BOOST)
    )


@kernel
def use_neighbourhood(
    grains: Array,
    blocks: Array,
    coverage: Array,
    haplotypes: Haplotypes,
    models: Array,
    genotypes: Genotypes,
    priors: Array,
) -> None:
    """Scale the diploid priors. ``grains`` is by locus, and ``blocks`` by grain."""
    here, around = np.empty((3, len(blocks))), np.empty((3, len(blocks)))
    pair, samples = np.empty(2, np.int64), len(models)
    for sample in range(samples):
        model = models[sample]
        rate = (2 * model.snv_rate[TRANSVERSION] + model.snv_rate[TRANSITION]) * _ALL_PER_PLAIN_SNV
        for grain in range(len(blocks)):
            here[_HETEROZYGOUS, grain] = here[_HOMOZYGOUS, grain] = 0.0
            here[_EXPECTED, grain] = rate * min(GRAIN, DETECTION / 2 * coverage[sample, grain])
        for number in range(len(grains)):
            call = genotypes.calls[number * samples + sample]
            for zygosity in range(2):
                here[zygosity, grains[number]] += _weight(call, zygosity)
        for row in range(3):
            _spread(here[row], blocks, around[row])

        for number in range(len(grains)):
            call, grain = genotypes.calls[number * samples + sample], grains[number]
            if genotypes.ploidy[number * samples + sample] != 2:
                continue
            heterozygous = _factor(call, _HETEROZYGOUS, 1 - model.homozygous, around, grain)
            homozygous = _factor(call, _HOMOZYGOUS, model.homozygous, around, grain)
            start = cell_start(genotypes, number, sample, samples)
            # A crowd of seeming heterozygotes is as much a sign of foreign reads.
            priors[start] *= 1 + foreign_share(call) * (heterozygous - 1)
            first_genotype(pair, 2)
            for index in range(1, genotype_count(len(masks_of(haplotypes, number)), 2)):
                next_genotype(pair, 2)
                priors[start + index] *= homozygous if pair[0] == pair[1] else heterozygous
