"""Collapsed copies: a crowd of seeming heterozygotes, where the reads lie deeper than around them.

A paralog that the reference lacks may map perfectly well, so that each of its alleles alone looks
like a heterozygote. A divergent haplotype, as in HLA, is as crowded, but it is no deeper.
"""

import numpy as np

from allelic.calling.genotypes import Likelihoods
from allelic.calling.priors.neighbourhood import Territory
from allelic.calling.priors.posteriors import Posteriors, posteriors_under
from allelic.jit.compiled import Array

_NEAR = 300  # bases on each side, within which loci are a crowd
_LEAST_CROWD = 3  # other loci
# The log odds of a paralog against a person's own haplotypes: for the least crowd, for each locus
# more, and at most, since both kinds can be as dense. They were tuned on reads aligned by bwa.
_LEAST_LOG_ODDS, _PER_LOCUS, _MOST_LOG_ODDS = -8.0, 1.0, -1.0
_EXCESS = 0.5  # of the depth, from a copy on one chromosome
_SMOOTHING = np.ones(5) / 5  # grains: about a fragment's length
_MAD = 1.4826  # standard deviations, in a median absolute deviation
_LEAST_SCATTER = 0.08  # of depth, against its median; GC content alone moves it so much
_OWN = 0.05  # the share of such a crowd that is the person's own


def with_collapsed_copies(
    likelihoods: Likelihoods, posteriors: Posteriors, territory: Territory
) -> Posteriors:
    loci, calls = likelihoods.of.loci, posteriors.calls
    heterozygous = (calls["variant"] - calls["homozygous"]) * (likelihoods.of.ploidy == 2)
    seeming = heterozygous + (1 - calls["variant"]) * likelihoods.paralogous > 0.5
    before = np.vstack([np.zeros((1, seeming.shape[1]), int), seeming.cumsum(axis=0)])
    keys, blocks = loci["key"], loci["block"]
    first = np.maximum(keys.searchsorted(keys - _NEAR), blocks.searchsorted(blocks))
    last = np.minimum(keys.searchsorted(keys + _NEAR), blocks.searchsorted(blocks, "right"))
    crowds = before[last] - before[first] - seeming
    numbers, samples = np.nonzero((heterozygous > 0.01) & (crowds >= _LEAST_CROWD))
    if len(numbers) == 0:
        return posteriors

    log_odds = _LEAST_LOG_ODDS + _PER_LOCUS * (crowds[numbers, samples] - _LEAST_CROWD)
    log_odds = log_odds.clip(max=_MOST_LOG_ODDS) + _by_depth(territory, numbers, samples)
    # The likelihood has allowed for the weak cases, so only what is beyond even odds is added.
    share = (1 - _OWN) * heterozygous[numbers, samples] * np.tanh(log_odds.clip(0) / 2)
    # The reference's prior is raised by as much as gives it that share of the posterior.
    places, priors = likelihoods.of.first[numbers, samples], posteriors.priors.copy()
    had = posteriors.probabilities[places].clip(1e-200)
    priors[places] *= 1 + share / (1 - share) / had
    found, calls = posteriors_under(priors, likelihoods), calls.copy()
    calls[numbers, samples] = found.calls[numbers, samples]  # a pedigree's others stay as they are
    return found._replace(calls=calls)


def _by_depth(territory: Territory, numbers: Array, samples: Array) -> Array:
    """The log-likelihood ratio of an excess. Where depth is uneven, as in an exome, it is small."""
    grains, ratios = territory.grains[numbers], np.zeros(len(numbers))
    cells = territory.blocks[grains] * len(territory.coverage) + samples
    for cell in np.unique(cells).tolist():
        (block, sample), chosen = divmod(cell, len(territory.coverage)), cells == cell
        first, last = territory.blocks.searchsorted([block, block + 1])
        own = territory.coverage[sample, first:last]
        depths = np.convolve(own, _SMOOTHING)[len(_SMOOTHING) // 2 :][: len(own)]
        covered = np.sort(depths[own > 0])
        if len(covered):
            usual = covered[len(covered) // 2]
            scatter = max(_MAD * (1 - covered[len(covered) // 4] / usual), _LEAST_SCATTER)
            excess = depths[grains[chosen] - first] / usual - 1
            ratios[chosen] = (np.minimum(excess, 2 * _EXCESS) - _EXCESS / 2) * _EXCESS / scatter**2
    return ratios
