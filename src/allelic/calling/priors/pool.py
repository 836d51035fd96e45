"""The prior of a pool: a spectrum of the fractions at which its alleles lie."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Hypotheses
from allelic.calling.likelihood.fractions import LEAST_SUPPORT
from allelic.calling.model.artefacts import CLEAN, Libraries
from allelic.calling.model.spectrum import FRACTIONS, hot_spot_chances, on_the_grid
from allelic.calling.model.variation import CLUSTERING, TYPICAL, Variations, haplotype_rate
from allelic.jit.compiled import Array, kernel

_LEAST_FRAGMENTS = 2.5  # two may be copies of one molecule, or chimeras of one paralog
# A rejected allele keeps a record below this chance of absence, or from this share of the reads.
_WORTH_A_LOOK, _LEAST_SUPPORTING_SHARE = 0.9, 0.01
_LIKELIEST = 0.3  # of any one haplotype, so that its absence stays likelier


class Pools(NamedTuple):
    """By SHARE row. The reference's haplotype is always present."""

    shares: Array
    masks: Array
    absent: Array  # the posterior probability
    by_fraction: Array  # (shares, FRACTIONS) that of being present there
    winners: Array  # what explains its reads if it is absent

    @property
    def supported(self) -> Array:
        """Whether it may be real, or is too common for errors and is put down to an artefact."""
        is_common = self.shares["fraction"] >= _LEAST_SUPPORTING_SHARE
        is_common &= (self.shares["fragments"] >= LEAST_SUPPORT) & (self.winners != CLEAN)
        return np.asarray((self.absent < _WORTH_A_LOOK) | is_common)


def in_pools(
    hypotheses: Hypotheses, shares: Array, libraries: Libraries, variation: Variations
) -> Pools:
    sample, haplotypes = shares["sample"], hypotheses.haplotypes
    masks = haplotypes.masks[haplotypes.first[shares["locus"]] + shares["haplotype"]]
    typical = np.empty(len(shares))
    _set_typical_rates(hypotheses, shares, masks, typical)
    priors = on_the_grid(variation["spectrum"])[sample] * typical[:, None]
    priors /= np.maximum(priors.sum(axis=1, keepdims=True) / _LIKELIEST, 1)
    priors[shares["fragments"] < _LEAST_FRAGMENTS] = 0
    spread = libraries["error_spread"][sample, hypotheses.loci["kind"][shares["locus"]]]
    hot_spots = hot_spot_chances(shares["error_rate"].clip(1e-8), spread)
    present, noise = priors * shares["by_fraction"], (hot_spots * shares["by_fraction"]).sum(axis=1)
    total = present.sum(axis=1) + noise + shares["absent"] + 1e-300
    winners = np.where(noise > shares["absent"], CLEAN, shares["winner"])
    return Pools(
        shares, masks, (noise + shares["absent"]) / total, present / total[:, None], winners
    )


def smallest_visible(library: Array, variation: Array, depth: float, error_rate: float) -> float:
    """The least fraction at which a transition with its expected reads would be called, or 1."""
    rates = FRACTIONS + error_rate

    def likelihood(rate: Array) -> Array:
        """(FRACTIONS, …) Poisson, against its peak."""
        reads = depth * rates[:, None]
        return np.asarray(np.exp(reads * np.log(rate * depth / reads) + reads - rate * depth))

    odds = on_the_grid(variation["spectrum"]) * TYPICAL["snv_rate"][0, 1]
    odds -= hot_spot_chances(np.array(error_rate), np.array(library["error_spread"][0]))
    is_called = likelihood(rates) @ odds > likelihood(np.array([error_rate]))[:, 0]
    is_called &= depth * FRACTIONS >= _LEAST_FRAGMENTS
    return float(FRACTIONS[is_called].min(initial=1))


@kernel
def _set_typical_rates(hypotheses: Hypotheses, shares: Array, masks: Array, out: Array) -> None:
    for row in range(len(out)):
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[shares[row].locus])
        out[row] = haplotype_rate(TYPICAL[0], alleles, masks[row], shares[row].known, CLUSTERING)
