"""The prior of those who enter a pedigree from the population.

Where one of a couple has an allele, it exists, and the other may well have it too. So a founder's
copies are drawn from Pólya's urn after their partner's.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES
from allelic.genetics.genotypes import genotype_priors
from allelic.jit.compiled import Array, subroutine

# The haplotypes of each genotype, by ploidy. A haploid has its one twice over.
_PAIRS = [(low, high) for high in range(MOST_HAPLOTYPES + 1) for low in range(high + 1)]
COPIES = np.array([[(0, 0)] * len(_PAIRS), [(each, each) for each in range(len(_PAIRS))], _PAIRS])
_LEAST_ALIKE = 1e-4  # frequencies are never surer than if they rested on 10,000 copies


class Urn(NamedTuple):
    shares: Array  # (haplotypes,)
    after: Array  # the same, once the partner's copies are added
    genotype: Array


def new_urn() -> Urn:
    shares, after = np.empty((2, MOST_HAPLOTYPES + 1))
    return Urn(shares, after, np.empty(2, np.int64))


@subroutine
def fill_urn(priors: Array, ploidy: int, haplotypes: int, urn: Urn) -> float:
    """Set the shares that a sample's priors imply, and return the chance that copies are alike."""
    total, heterozygous, expected = 1e-300, 0.0, 1e-300
    for haplotype in range(haplotypes):
        urn.shares[haplotype] = 0.0
    for index in range(len(priors)):
        total += priors[index]
        heterozygous += priors[index] * (COPIES[ploidy, index, 0] != COPIES[ploidy, index, 1])
        for copy in range(2):
            urn.shares[COPIES[ploidy, index, copy]] += priors[index] / 2
    for haplotype in range(haplotypes):
        urn.shares[haplotype] /= total
        expected += urn.shares[haplotype] * (1 - urn.shares[haplotype])
    # A haploid cannot show it; a half is what the neutral spectrum gives a rare allele.
    return max(1 - heterozygous / total / expected, _LEAST_ALIKE) if ploidy == 2 else 0.5


@subroutine
def draw(
    ploidy: int, partner: tuple[int, int], haplotypes: int, alike: float, urn: Urn, out: Array
) -> None:
    """Each genotype's chance, after a ``partner`` of some ploidy and genotype."""
    if ploidy == 0:
        out[0] = 1.0
        return
    # Copies are alike because few others tell the frequencies, or beyond that by inbreeding.
    known, (added, genotype) = max(1 / alike - 1, 1.0), partner
    outbred = (1 - alike) * (known + 1) / known
    for haplotype in range(haplotypes):
        urn.after[haplotype] = urn.shares[haplotype] * known / (known + added)
    for copy in range(added):
        urn.after[COPIES[added, genotype, copy]] += 1 / (known + added)
    alike = 1 - outbred * (known + added) / (known + added + 1)
    genotype_priors(urn.after, haplotypes, ploidy, alike, urn.genotype, out)
