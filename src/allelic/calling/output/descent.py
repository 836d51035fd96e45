"""What a pedigree adds to a child's records: phase by transmission, and new mutations."""

import numpy as np

from allelic.calling.likelihood.phase import UNPHASED
from allelic.calling.output.sites import NO_LOCUS
from allelic.calling.priors.family import NO_CHILD
from allelic.calling.priors.founders import COPIES
from allelic.jit.compiled import Array

_SURE_ENOUGH = np.log(99)  # the odds on which parent gave which allele, for the phase to be written
_LEAST_DOUBT = 1e-4  # of one locus, so that a wrong genotype cannot turn a whole phase set


def phased_by_descent(phases: Array, calls: Array, ploidy: Array, descent: Array) -> Array:
    """Move each heterozygote whose parents tell its phase into one set, after the last locus.

    Its father's haplotype comes first. One that they cannot tell follows its own set's others.
    """
    pairs = COPIES[2, calls["best"] * (ploidy == 2)]
    is_phased = (phases["set"] != UNPHASED) & (pairs[..., 0] != pairs[..., 1])
    paternal = descent["paternal"].clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
    own, sign = np.log(paternal / (1 - paternal)) * is_phased, np.where(phases["swapped"], -1, 1)
    sets, votes = (phases["set"], np.arange(ploidy.shape[1])), np.zeros(ploidy.shape)
    np.add.at(votes, sets, own * sign)
    odds = np.where(np.abs(own) > _SURE_ENOUGH, own, votes[sets] * sign)
    is_told, moved = is_phased & (np.abs(odds) > _SURE_ENOUGH), phases.copy()
    moved["set"][is_told], moved["swapped"][is_told] = len(phases), odds[is_told] < 0
    return moved


def chance_inherited(sites: Array, descent: Array) -> Array:
    """(sites, samples) the probability that nothing at a site is new, or NO_CHILD."""
    chances = np.full((len(sites), descent.shape[1]), float(NO_CHILD))
    chosen = np.flatnonzero(sites["locus"] != NO_LOCUS)
    own = descent[sites["locus"][chosen]]
    is_elsewhere = own["changed"] & sites["bits"][chosen, None] == 0
    chances[chosen] = np.where(is_elsewhere & (own["inherited"] >= 0), 1, own["inherited"])
    return chances
