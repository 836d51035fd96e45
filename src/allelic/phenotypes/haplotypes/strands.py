"""A population's strands, indexed so that any haplotype finds those that it fits."""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper
from allelic.phenotypes.haplotypes.lists import Lists, in_common, items_of
from allelic.phenotypes.haplotypes.locus import Locus
from allelic.phenotypes.haplotypes.search import Candidates


class Strands(NamedTuple):
    sets: Array  # [strands, loci], numbered across all loci
    is_vague: Array  # [strands]: whether several haplotypes fit
    alleles: Lists  # of each set
    holders: Lists  # the sets that hold each allele, listed at locus × width + allele
    width: int  # the most alleles at a locus
    # A trie of the rows of sets. Node 0 is its root, item n is node n + 1, and strands come last.
    branches: Lists
    nodes: Array  # scratch, for the nodes that a haplotype reaches
    places: Array  # scratch, for in_common


def index_strands(candidates: Candidates) -> Strands:
    by_locus = list(map(_with_unseen, candidates.loci))
    counts = [len(sets.first) - 1 for sets in by_locus]
    width = max(map(len, candidates.margins)) + 1
    alleles = Lists.of_sizes(
        np.concatenate([sets.sizes() for sets in by_locus]),
        np.concatenate([sets.items for sets in by_locus]),
    )
    keys = np.arange(len(counts)).repeat(counts)[alleles.owners()] * width + alleles.items
    holders = Lists.of_sizes(
        np.bincount(keys, minlength=len(counts) * width),
        alleles.owners()[keys.argsort(kind="stable")],
    )
    sets = candidates.stage.sets + np.cumsum([0, *counts[:-1]], dtype=np.int32)
    branches = _trie(sets := sets.astype(np.int32, copy=False))
    scratch = np.empty(len(branches.items) + 1, np.int32), np.empty((max(counts), 2), np.int32)
    is_vague = (alleles.sizes() > 1)[sets].any(axis=1)
    return Strands(sets, is_vague, alleles, holders, width, branches, *scratch)


def _with_unseen(locus: Locus) -> Lists:
    """The sets. That of an untyped copy ends with one more allele, for all that nobody shows."""
    sets, unseen = locus.sets, len(locus.alleles)
    is_open = (sets.sizes() == unseen) & (unseen > 1)
    items = np.insert(sets.items, sets.first[1:][is_open], unseen)
    return Lists.of_sizes(sets.sizes() + is_open, items)


def _trie(sets: Array) -> Lists:
    sizes, labels, starts_node = [], [], np.arange(len(sets)) == 0
    for column in sets.T:
        parents = np.flatnonzero(starts_node)
        starts_node[1:] |= column[1:] != column[:-1]
        sizes.append(np.add.reduceat(starts_node, parents, dtype=np.int32))
        labels.append(column[starts_node])
    return Lists.of_sizes(np.concatenate(sizes), np.concatenate(labels))


@helper
def find_strands(strands: Strands, haplotype: Array) -> int:
    """Count the strands that a haplotype fits, and write them to the front of ``nodes``."""
    nodes, branches, start, end = strands.nodes, strands.branches, 0, 1
    nodes[0] = 0
    for locus in range(len(haplotype)):
        holders = items_of(strands.holders, locus * strands.width + haplotype[locus])
        reached = end
        for node in nodes[start:end]:
            for at in range(in_common(items_of(branches, node), holders, strands.places)):
                nodes[reached] = branches.first[node] + strands.places[at, 0] + 1
                reached += 1
        start, end = end, reached
    for at in range(end - start):
        nodes[at] = nodes[start + at] - (len(branches.first) - 1)
    return end - start
