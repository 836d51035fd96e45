"""What a haplotype that nobody else shows is likely to be.

It is drawn allele by allele, each given the one earlier locus that foretells it best, as C does B.
That is a tree in the manner of Chow and Liu (1968). It learns from how often each haplotype has
arisen, not from its copies, since a new one resembles the rare and not the common.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array

_PSEUDOCOUNTS = 2.0 ** np.arange(24)  # the weights that are tried for the loci's being independent


class _Link(NamedTuple):
    """How one locus's allele depends on another's."""

    given: int  # the other locus
    keys: Array  # of the two alleles, in order
    shares: Array  # for each key, of the haplotypes with the given allele
    spare: Array  # for each given allele, the share that follows the allele frequencies
    log_likelihood: float


def novel_frequencies(
    haplotypes: Array, seen: Array, times: Array, margins: Sequence[Array]
) -> Array:
    """Each haplotype's share of the new ones.

    Those numbered ``seen`` have arisen so many ``times``. ``margins`` are the allele frequencies.
    """
    chances: Array = margins[0][haplotypes[:, 0]]
    for locus, margin in enumerate(margins[1:], 1):
        link = max(
            _links(haplotypes[seen], times, locus, margins), key=attrgetter("log_likelihood")
        )
        given, alleles = haplotypes[:, link.given], haplotypes[:, locus]
        keys = given * np.int32(len(margin)) + alleles
        at = link.keys.searchsorted(keys)
        shares = np.r_[link.shares, 0][at] * (np.r_[link.keys, -1][at] == keys)
        chances *= link.spare[given] * margin[alleles] + shares
    return chances


def _links(seen: Array, times: Array, locus: int, margins: Sequence[Array]) -> Iterator[_Link]:
    """Each is judged by how well it foretells each haplotype from the others."""
    size = np.int32(len(margins[locus]))
    for given in range(locus):
        keys, at = np.unique(seen[:, given] * size + seen[:, locus], return_inverse=True)
        counts = np.bincount(at, times)
        rows, alleles = np.divmod(keys, size)
        totals = np.bincount(rows, counts, len(margins[given]))
        for weight in _PSEUDOCOUNTS:
            left_out = (counts - 1 + weight * margins[locus][alleles]) / (totals[rows] - 1 + weight)
            shares, spare = counts / (totals[rows] + weight), weight / (totals + weight)
            yield _Link(given, keys, shares, spare, counts @ np.log(left_out))
