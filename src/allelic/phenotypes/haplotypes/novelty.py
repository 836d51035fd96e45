"""What a haplotype that nobody else shows is likely to be.

It is drawn allele by allele, each given the one other locus that foretells it best, as C does B.
That is a tree in the manner of Chow and Liu (1968). It learns from each lineage once, not from its
copies, since a new haplotype resembles the rare and not the common.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.lists import Lists

ROOT, UNKNOWN = -1, -1  # as a parent, and as an allele
_PSEUDOCOUNTS = 2.0 ** np.arange(24)  # the weights that are tried for the loci's being independent
_MOST_LINEAGES = 100_000  # to learn from


class Tree(NamedTuple):
    """An allele's chance is its margin times the spare share, plus its own share if it has one."""

    order: Array  # of the loci, each after its parent
    parents: Array  # [loci]
    margins: Array  # [loci, width]
    spare: Array  # [loci, width], by the parent's allele
    partners: Lists  # the alleles seen with it, listed at locus × width + the parent's allele
    shares: Array  # of each partner


class _Link(NamedTuple):
    """How one locus's allele depends on another's."""

    gain: float  # in log-likelihood over independence, for each lineage
    parent: int
    spare: Array
    rows: Array  # the parent's allele, for each partner
    partners: Array
    shares: Array


def learn_tree(lineages: Array, margins: Array) -> Tree:
    """``lineages`` is [lineages, loci], and ``margins`` are the alleles' shares of new ones.

    Guessed alleles are ``UNKNOWN``, or the tree would learn its own guesses.
    """
    lineages, width = lineages[:: len(lineages) // _MOST_LINEAGES + 1], margins.shape[1]
    none = np.empty(0, np.int32)
    unlinked = _Link(-np.inf, ROOT, np.ones(width), none, none, np.empty(0))
    links, order, left = [unlinked] * len(margins), [0], list(range(1, len(margins)))
    while left:  # Prim's algorithm
        for locus in left:
            link = _link(lineages, order[-1], locus, margins[locus])
            links[locus] = max(links[locus], link, key=lambda link: link.gain)
        order.append(max(left, key=lambda locus: links[locus].gain))
        left.remove(order[-1])
    _, parents, spare, rows, partners, shares = zip(*links, strict=True)
    sizes = np.concatenate([np.bincount(some, minlength=width) for some in rows])
    listed = Lists.of_sizes(sizes, np.concatenate(partners))
    return Tree(
        np.array(order), np.array(parents), margins, np.array(spare), listed, np.concatenate(shares)
    )


def _link(lineages: Array, parent: int, locus: int, margin: Array) -> _Link:
    """With the pseudocount that best foretells each lineage from the others."""
    width = np.int32(len(margin))
    known = lineages[(lineages[:, [parent, locus]] != UNKNOWN).all(axis=1)]
    keys, counts = np.unique(known[:, parent] * width + known[:, locus], return_counts=True)
    rows, partners = np.divmod(keys, width)
    totals, weights = np.bincount(rows, counts, width), _PSEUDOCOUNTS[:, None]
    ratios = ((counts - 1) / margin[partners] + weights) / (totals[rows] - 1 + weights)
    gains = np.log(ratios) @ counts / max(len(known), 1)
    weight = _PSEUDOCOUNTS[::-1][gains[::-1].argmax()]
    shares = counts / (totals[rows] + weight)
    return _Link(gains.max(), parent, weight / (totals + weight), rows, partners, shares)
