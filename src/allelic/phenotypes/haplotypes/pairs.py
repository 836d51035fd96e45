"""Each kind of person's likely pairs of haplotypes, as everyone else's typings foretell them.

The maximum-likelihood frequencies would not do: they fit a rare haplotype to its only carrier, and
give nothing to its rivals.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper, kernel
from allelic.phenotypes.haplotypes.lists import Lists, items_of
from allelic.phenotypes.haplotypes.pattern import (
    Pattern,
    chance_of,
    list_likeliest,
    new_pattern,
    start_pattern,
    weigh,
)
from allelic.phenotypes.haplotypes.posterior import Posterior, sample_posterior
from allelic.phenotypes.haplotypes.search import Candidates

LIKELY = 0.01  # the least probability of a listed pair, unless it is a person's best
_MOST_MEMBERS = round(8 / LIKELY)  # of a strand: as many seen and new ones as can reach its floor
_STRANDS_AT_ONCE = 10_000


class Pairs(NamedTuple):
    listed: Lists  # for each kind, [pairs, 2] haplotypes, by falling probability
    chances: Array
    haplotypes: Array  # [haplotypes, loci]


class _Members(NamedTuple):
    haplotypes: Array  # [members, loci]
    shares: Array  # of their strand


def likely_pairs(candidates: Candidates, seed: int) -> Pairs:
    phases = candidates.stage.phases.pairs
    posterior = sample_posterior(candidates, np.random.default_rng(seed))
    sizes, members = _likely_members(posterior, phases)
    strands = Lists.of_sizes(sizes, np.empty(0))
    order = np.lexsort((-members.shares, strands.owners()))
    first = np.zeros_like(phases.first)
    room = len(first) * round(1 / LIKELY)  # only what is filled takes memory
    pairs, chances = Lists(first, np.empty((room, 2), np.int32)), np.empty(room)
    _list_pairs(phases, posterior.phases, strands.first, members.shares[order], pairs, chances)
    pairs, chances = Lists(first, pairs.items[: first[-1]]), chances[: first[-1]]
    haplotypes = members.haplotypes[order][:, candidates.given]
    order = np.lexsort((-chances, pairs.owners()))
    return Pairs(Lists(first, pairs.items[order]), chances[order], haplotypes)


def _likely_members(posterior: Posterior, phases: Lists) -> tuple[Array, _Members]:
    """How many haplotypes of each strand could be in a listed pair, and those haplotypes."""
    strands, haplotypes = posterior.strands, posterior.members.items
    is_wanted = posterior.phases >= LIKELY
    is_wanted[phases.largest(posterior.phases)] = True
    highest = np.zeros(len(strands.sets))  # the probability of each strand's likeliest phase
    for side in phases.items[is_wanted].T:
        np.maximum.at(highest, side, np.maximum(posterior.phases[is_wanted], LIKELY))
    sizes, wanted = np.zeros(len(highest), np.int64), np.flatnonzero(highest)
    room, parts = _STRANDS_AT_ONCE * _MOST_MEMBERS, []
    out = _Members(np.empty((room, haplotypes.shape[1]), np.int16), np.empty(room))
    for start in range(0, len(wanted), _STRANDS_AT_ONCE):
        some, pattern = wanted[start : start + _STRANDS_AT_ONCE], new_pattern(strands)
        count = _list_members(posterior, some, highest, pattern, sizes, out)
        parts.append([column[:count].copy() for column in out])
    return sizes, _Members(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _list_members(
    posterior: Posterior,
    wanted: Array,
    highest: Array,
    pattern: Pattern,
    sizes: Array,
    out: _Members,
) -> int:
    count = 0
    for strand in wanted:
        tree, members = posterior.trees[posterior.halves[strand]], posterior.members
        seen = posterior.shares[members.first[strand] : members.first[strand + 1]]
        # A share has two parts, and a pair from one strand has two orders.
        floor, rest = LIKELY / highest[strand] / 4, max(1 - seen.sum(), 0.0)
        haplotypes, shares = out.haplotypes[count:], out.shares[count : count + _MOST_MEMBERS]
        start_pattern(pattern, posterior.strands, strand)
        whole = weigh(pattern, tree)
        new = size = list_likeliest(
            pattern, tree, posterior.unseen, floor / rest, haplotypes, shares
        )
        for row in range(new):
            shares[row] *= rest
        for at, haplotype in enumerate(items_of(members, strand)):
            row = _row_of(haplotype, haplotypes[:new])
            if row < new:
                shares[row] += seen[at]
            elif seen[at] >= min(floor, shares[0]) and size < len(shares):
                is_named = True
                for locus in range(len(haplotype)):
                    haplotypes[size, locus] = haplotype[locus]
                    is_named &= haplotype[locus] != posterior.unseen[locus]
                shares[size] = seen[at] + rest * chance_of(haplotype, tree) / whole
                size += is_named
        sizes[strand], count = size, count + size
    return count


@helper
def _row_of(haplotype: Array, rows: Array) -> int:
    """The number of rows, if it is none of them."""
    for row in range(len(rows)):
        locus = 0
        while locus < len(haplotype) and rows[row, locus] == haplotype[locus]:
            locus += 1
        if locus == len(haplotype):
            return row
    return len(rows)


@kernel
def _list_pairs(
    phases: Lists, posteriors: Array, first: Array, shares: Array, out: Lists, chances: Array
) -> None:
    """Each strand's members start at ``first``, and come by falling share."""
    for kind in range(len(phases.first) - 1):
        count, best = out.first[kind], -1.0
        for phase in range(phases.first[kind], phases.first[kind + 1]):
            one, other = phases.items[phase, 0], phases.items[phase, 1]
            for left in range(first[one], first[one + 1]):
                start = left if one == other else first[other]
                for right in range(start, first[other + 1]):
                    product = posteriors[phase] * shares[left] * shares[right]
                    chance = product * (1 + (one == other and left != right))
                    if 2 * product < min(LIKELY, best):
                        break
                    # An unlikely best waits in the next place, until a likely pair takes it.
                    if chance >= LIKELY or chance > best:
                        out.items[count, 0] = min(left, right)
                        out.items[count, 1] = max(left, right)
                        chances[count], best = chance, max(best, chance)
                        count += chance >= LIKELY
        out.first[kind + 1] = max(count, out.first[kind] + 1)
