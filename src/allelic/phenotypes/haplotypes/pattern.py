"""New haplotypes that fit some strands: their total chance, a draw, and the likeliest.

Call ``start_pattern``, ``narrow`` it by any other strands, and ``weigh`` it before the others.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper, subroutine
from allelic.phenotypes.haplotypes.lists import find, in_common, items_of
from allelic.phenotypes.haplotypes.novelty import ROOT, Tree
from allelic.phenotypes.haplotypes.strands import Strands


class Pattern(NamedTuple):
    """The alleles that are allowed at each locus."""

    sizes: Array  # [loci]
    alleles: Array  # [loci, width]
    below: Array  # [loci, width]: given each, the chance that the loci below it in the tree fit
    chances: Array  # [width]: of one locus's alleles, given its parent's
    places: Array  # scratch, for in_common


def new_pattern(strands: Strands) -> Pattern:
    shape = loci, width = strands.sets.shape[1], strands.width
    lists = np.empty(loci, np.int32), np.empty(shape, np.int32)
    return Pattern(*lists, np.empty(shape), np.empty(width), np.empty((width, 2), np.int32))


@helper
def start_pattern(pattern: Pattern, strands: Strands, strand: int) -> None:
    for locus in range(len(pattern.sizes)):
        alleles = items_of(strands.alleles, strands.sets[strand, locus])
        pattern.sizes[locus] = len(alleles)
        for at in range(len(alleles)):
            pattern.alleles[locus, at] = alleles[at]


@helper
def narrow(pattern: Pattern, strands: Strands, strand: int) -> bool:
    """Keep what also fits this strand, and say whether that is still several haplotypes."""
    is_open = False
    for locus in range(len(pattern.sizes)):
        if pattern.sizes[locus] > 1:
            allowed = pattern.alleles[locus, : pattern.sizes[locus]]
            theirs = items_of(strands.alleles, strands.sets[strand, locus])
            pattern.sizes[locus] = in_common(allowed, theirs, pattern.places)
            for at in range(pattern.sizes[locus]):
                allowed[at] = allowed[pattern.places[at, 0]]
            is_open |= pattern.sizes[locus] > 1
    return is_open


@subroutine
def weigh(pattern: Pattern, tree: Tree) -> float:
    """The chance that a new haplotype fits, by Felsenstein's pruning."""
    for locus in range(len(pattern.sizes)):
        for at in range(pattern.sizes[locus]):
            pattern.below[locus, at] = 1.0
    unlinked = 1.0
    for locus in tree.order[::-1]:
        allowed, parent = pattern.alleles[locus, : pattern.sizes[locus]], tree.parents[locus]
        below, unlinked = pattern.below[locus], 0.0
        for at in range(len(allowed)):
            unlinked += tree.margins[locus, allowed[at]] * below[at]
        if parent == ROOT or unlinked > 1 - 1e-13:  # all is allowed, whatever the parent has
            continue
        for place in range(pattern.sizes[parent]):
            given = pattern.alleles[parent, place]
            row, chance = locus * len(below) + given, tree.spare[locus, given] * unlinked
            shares, places = tree.shares[tree.partners.first[row] :], pattern.places
            for at in range(in_common(items_of(tree.partners, row), allowed, places)):
                chance += shares[places[at, 0]] * below[places[at, 1]]
            pattern.below[parent, place] *= chance
    return unlinked


@subroutine
def _weigh_alleles(pattern: Pattern, tree: Tree, locus: int, haplotype: Array) -> float:
    """Write ``chances``, given the haplotype's allele at the parent, and return their sum."""
    given = 0 if tree.parents[locus] == ROOT else haplotype[tree.parents[locus]]
    allowed, chances = pattern.alleles[locus, : pattern.sizes[locus]], pattern.chances
    for at in range(len(allowed)):
        chances[at] = tree.spare[locus, given] * tree.margins[locus, allowed[at]]
    row, places, total = locus * len(chances) + given, pattern.places, 0.0
    for at in range(in_common(items_of(tree.partners, row), allowed, places)):
        chances[places[at, 1]] += tree.shares[tree.partners.first[row] + places[at, 0]]
    for at in range(len(allowed)):
        chances[at] *= pattern.below[locus, at]
        total += chances[at]
    return total


@helper
def draw(pattern: Pattern, tree: Tree, haplotype: Array) -> None:
    for locus in tree.order:
        at = 0
        if pattern.sizes[locus] > 1:
            left = np.random.random() * _weigh_alleles(pattern, tree, locus, haplotype)
            while at < pattern.sizes[locus] - 1 and left >= pattern.chances[at]:
                left, at = left - pattern.chances[at], at + 1
        haplotype[locus] = pattern.alleles[locus, at]


@helper
def list_likeliest(
    pattern: Pattern, tree: Tree, unseen: Array, floor: float, out: Array, shares: Array
) -> int:
    """Write and count the haplotypes that have ``floor`` of the pattern's chance, or else one.

    Each grows by its best allele in place, and by any other as a new row.
    None has an ``unseen`` allele.
    """
    count, shares[0] = 1, 1.0
    for locus in tree.order:
        for row in range(count):
            scale = shares[row] / _weigh_alleles(pattern, tree, locus, out[row])
            size = pattern.sizes[locus]
            size -= pattern.alleles[locus, size - 1] == unseen[locus]
            best = pattern.chances[:size].argmax()
            for at in range(size):
                share = scale * pattern.chances[at]
                if at == best:
                    out[row, locus], shares[row] = pattern.alleles[locus, at], share
                elif share >= floor and count < len(shares):
                    for other in range(len(tree.order)):
                        out[count, other] = out[row, other]
                    out[count, locus], shares[count] = pattern.alleles[locus, at], share
                    count += 1
    return count


@helper
def chance_of(haplotype: Array, tree: Tree) -> float:
    chance = 1.0
    for locus in range(len(haplotype)):
        given = 0 if tree.parents[locus] == ROOT else haplotype[tree.parents[locus]]
        row = locus * tree.margins.shape[1] + given
        at = find(items_of(tree.partners, row), haplotype[locus])
        share = tree.shares[tree.partners.first[row] + at] if at >= 0 else 0.0
        chance *= tree.spare[locus, given] * tree.margins[locus, haplotype[locus]] + share
    return chance
