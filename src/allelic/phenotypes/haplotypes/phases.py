"""The ways in which people's typings can be phased, and gene counting over them.

A kind is all the people who have the same typings. One of its phases is two strands. A strand has
a set of alleles at each locus, so it holds one haplotype if they are unambiguous, and otherwise
many. The two strands of a phase are the same or disjoint, and the work of a step follows the sum
of their sizes, not the product.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, kernel
from allelic.phenotypes.haplotypes.lists import Lists


class Phases(NamedTuple):
    people: Array  # [kinds]: how many are of each
    pairs: Lists  # for each kind, [phases, 2] strands
    strands: Lists  # of haplotypes

    def count_genes(self, frequencies: Array) -> tuple[Array, float]:
        """One step of EM: the next frequencies, and the log-likelihood of these."""
        shares = self.strand_frequencies(frequencies)
        pulls, copies = np.zeros(len(shares)), np.zeros(len(frequencies))
        log_likelihood = _count_genes(self, frequencies, shares, pulls, copies)
        return copies / copies.sum(), log_likelihood

    def strand_frequencies(self, frequencies: Array) -> Array:
        shares = np.empty(len(self.strands.first) - 1)
        _add_members(self.strands, frequencies, shares)
        return shares

    def largest_shares(self, frequencies: Array) -> Array:
        """The most that each haplotype makes up of any strand."""
        smallest = np.full(len(frequencies), np.inf)
        _smallest_strands(self.strands, self.strand_frequencies(frequencies), smallest)
        shares: Array = frequencies / smallest
        return shares

    def commonest_members(self, frequencies: Array) -> Array:
        order = np.argsort(-frequencies, kind="stable")
        ranks = order.argsort().astype(np.int32)[self.strands.items]
        return order[np.minimum.reduceat(ranks, self.strands.first[:-1])]

    def joint(self, shares: Array) -> Array:
        """Each phase's probability, if the strands have these frequencies."""
        one, other = self.pairs.items.T
        joint: Array = shares[one] * shares[other] * (1 + (one != other))
        return joint

    def posteriors(self, frequencies: Array) -> Array:
        """Each phase's probability, given its kind."""
        joint = self.joint(self.strand_frequencies(frequencies))
        joint /= self.pairs.sums(joint).repeat(self.pairs.sizes())
        return joint

    def with_haplotypes(self, kept: Array) -> "Phases":
        """With only these haplotypes, renumbered, and the phases that still have some."""
        first, members = self.strands.filter(kept[self.strands.items])
        strands = Lists(first, (kept.cumsum(dtype=np.int32) - 1)[members])
        is_filled, (one, other) = strands.sizes() > 0, self.pairs.items.T
        return self._replace(strands=strands).with_phases(is_filled[one] & is_filled[other])

    def reordered(self, order: Array) -> "Phases":
        """With the haplotypes renumbered, so that they come in this order."""
        first, members = self.strands
        return self._replace(strands=Lists(first, order.argsort().astype(np.int32)[members]))

    def with_phases(self, kept: Array) -> "Phases":
        """With only these phases, and their strands renumbered."""
        first, pairs = self.pairs.filter(kept)
        sizes, is_used = self.strands.sizes(), self.strands_in(pairs)
        strands = Lists.of_sizes(sizes[is_used], self.strands.items[is_used.repeat(sizes)])
        renumbered = Lists(first, (is_used.cumsum(dtype=np.int32) - 1)[pairs])
        return Phases(self.people, renumbered, strands)

    def strands_in(self, pairs: Array) -> Array:
        """Whether each strand is in one of these phases."""
        is_used = np.zeros(len(self.strands.first) - 1, bool)
        is_used[pairs] = True
        return is_used


@kernel
def _add_members(strands: Lists, frequencies: Array, shares: Array) -> None:
    for strand in range(len(shares)):
        share = 0.0
        for member in range(strands.first[strand], strands.first[strand + 1]):
            share += frequencies[strands.items[member]]
        shares[strand] = share


@kernel
def _smallest_strands(strands: Lists, shares: Array, smallest: Array) -> None:
    for strand in range(len(shares)):
        for member in strands.items[strands.first[strand] : strands.first[strand + 1]]:
            smallest[member] = min(smallest[member], shares[strand])


@kernel
def _count_genes(
    phases: Phases, frequencies: Array, shares: Array, pulls: Array, copies: Array
) -> float:
    """``pulls`` takes the derivative of the log-likelihood by each strand's frequency."""
    people, (first_pair, pairs), (first_member, members) = phases
    log_likelihood = 0.0
    for kind in range(len(people)):
        chance = 0.0
        for pair in range(first_pair[kind], first_pair[kind + 1]):
            one, other = pairs[pair, 0], pairs[pair, 1]
            chance += (1 + (one != other)) * shares[one] * shares[other]
        log_likelihood += people[kind] * math.log(chance)
        weight = people[kind] / chance
        for pair in range(first_pair[kind], first_pair[kind + 1]):
            one, other = pairs[pair, 0], pairs[pair, 1]
            pulls[one] += (1 + (one != other)) * weight * shares[other]
            pulls[other] += (1 + (one != other)) * weight * shares[one]
    for strand in range(len(shares)):
        for member in range(first_member[strand], first_member[strand + 1]):
            copies[members[member]] += pulls[strand] * frequencies[members[member]]
    return log_likelihood
