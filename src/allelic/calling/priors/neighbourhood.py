"""Local priors: variants, and heterozygous ones above all, come in stretches.

Two chromosomes share a recent ancestor in some places and a distant one in others, so the calls
within a few kilobases say much about a locus that has few reads of its own. A paralog's alleles
come in shorter stretches.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import TRANSITION, TRANSVERSION
from allelic.calling.genotypes import Likelihoods, genotypes_of
from allelic.calling.model.variation import Variation, Variations
from allelic.calling.priors.posteriors import Call, Posteriors, posteriors_under
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.batch import GRAIN

# The rows of the sums over neighbours. Two from _EXPECTED on are by zygosity too.
_HETEROZYGOUS, _HOMOZYGOUS, _PARALOGOUS, _EXPECTED, _ROWS = 0, 1, 2, 3, 5
# A neighbour's weight falls by e over 4 kb, or for a paralog over about a read's length; tuned.
_FADES = np.exp(-GRAIN / np.array([4000, 4000, 200, 4000, 4000]))
_BESIDE_PARALOG = 15.0  # how much likelier a paralog's allele is beside another; tuned
_MOST_BOOST = 3.0  # so that a run of false calls cannot feed itself; tuned
_ALL_PER_PLAIN_SNV = 1.35  # loci of any kind, for each SNV outside CpG, in a human
# The weight that each read of depth gives to a variant of each zygosity, as measured at 1x.
_SEEN_PER_READ = np.array([0.21, 0.45])


class Territory(NamedTuple):
    """Where the loci lie, on an axis of grains."""

    grains: Array  # by locus
    blocks: Array  # by grain; a locus has neighbours only in its own block
    coverage: Array  # (samples, grains) bases read


def with_neighbourhood(
    likelihoods: Likelihoods,
    posteriors: Posteriors,
    variation: Variations,
    territory: Territory,
    priors: Array,
) -> Posteriors:
    """Scale the diploids' ``priors`` by how many of the ``posteriors`` nearby are variants."""
    scaled = priors.copy()
    _scale(likelihoods, posteriors.calls, variation, territory, scaled)
    return posteriors_under(scaled, likelihoods)


@helper
def _spread(values: Array, blocks: Array, fade: float, out: Array) -> None:
    """Each grain's sum over its block, weighted down with distance."""
    total = 0.0
    for grain in range(len(blocks)):
        total = values[grain] + total * fade * (blocks[grain] == blocks[max(grain - 1, 0)])
        out[grain] = total
    total = 0.0
    for grain in range(len(blocks) - 2, -1, -1):
        total = (values[grain + 1] + total) * fade * (blocks[grain] == blocks[grain + 1])
        out[grain] += total


@helper
def _weight(call: Call, zygosity: int) -> float:
    """How much a locus counts as one of that zygosity. Doubtful calls count for little."""
    chance = call.homozygous if zygosity == _HOMOZYGOUS else call.variant - call.homozygous
    return float(call.variant * chance)


@helper
def _paralog_weight(call: Call, paralogous: float) -> float:
    return float((1 - call.variant) ** 2 * paralogous)


@helper
def _factor(call: Call, zygosity: int, variation: Variation, around: Array, grain: int) -> float:
    seen = around[zygosity, grain] - _weight(call, zygosity)
    expected = around[_EXPECTED + zygosity, grain]
    expected *= variation.homozygous if zygosity == _HOMOZYGOUS else 1 - variation.homozygous
    shape = 1 / variation.patchiness  # of the gamma prior on the local rate
    return float(min((seen + shape) / (expected + shape), _MOST_BOOST))


@kernel
def _scale(
    likelihoods: Likelihoods,
    calls: Array,
    variation: Variations,
    territory: Territory,
    priors: Array,
) -> None:
    grains, blocks, coverage = territory
    here, around = np.empty((_ROWS, len(blocks))), np.empty((_ROWS, len(blocks)))
    pair = np.empty(2, np.int64)
    for sample in range(len(variation)):
        snv_rate = variation[sample].snv_rate
        rate = (2 * snv_rate[TRANSVERSION] + snv_rate[TRANSITION]) * _ALL_PER_PLAIN_SNV
        for grain in range(len(blocks)):
            here[_HETEROZYGOUS, grain] = here[_HOMOZYGOUS, grain] = here[_PARALOGOUS, grain] = 0.0
            for zygosity in (_HETEROZYGOUS, _HOMOZYGOUS):
                seen = min(GRAIN, _SEEN_PER_READ[zygosity] * coverage[sample, grain])
                here[_EXPECTED + zygosity, grain] = rate * seen
        for number in range(len(grains)):
            paralogous = likelihoods.paralogous[number, sample]
            here[_PARALOGOUS, grains[number]] += _paralog_weight(calls[number, sample], paralogous)
            for zygosity in (_HETEROZYGOUS, _HOMOZYGOUS):
                here[zygosity, grains[number]] += _weight(calls[number, sample], zygosity)
        for row in range(_ROWS):
            _spread(here[row], blocks, _FADES[row], around[row])

        for number in range(len(grains)):
            if likelihoods.of.ploidy[number, sample] != 2:
                continue
            call, grain = calls[number, sample], grains[number]
            heterozygous = _factor(call, _HETEROZYGOUS, variation[sample], around, grain)
            homozygous = _factor(call, _HOMOZYGOUS, variation[sample], around, grain)
            part = genotypes_of(likelihoods.of, number, sample)
            # A crowd of seeming heterozygotes is as much a sign of a paralog.
            paralogous = likelihoods.paralogous[number, sample]
            paralogs = max(around[_PARALOGOUS, grain] - _paralog_weight(call, paralogous), 0.0)
            priors[part.start] *= 1 + paralogous * (heterozygous + _BESIDE_PARALOG * paralogs - 1)
            first_genotype(pair, 2)
            for at in range(part.start + 1, part.stop):
                next_genotype(pair, 2)
                priors[at] *= homozygous if pair[0] == pair[1] else heterozygous
