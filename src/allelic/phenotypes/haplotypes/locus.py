"""The typings of one locus in one population, as arrays.

A typing is a list of blocks. A block is two sets of alleles, the same or disjoint, and stands for
every genotype with a copy from each. No genotype is in two blocks of a typing, so its probability
is a sum over blocks of products of the sets' frequencies, however many genotypes it allows.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.typings import UNTYPED, Alleles, Typing, says_something

AlleleSet = frozenset[int]


class Locus(NamedTuple):
    name: str
    alleles: list[str]
    sets: Lists  # of alleles, in rising order
    blocks: Lists  # for each typing, [blocks, 2] sets
    is_typed: Array  # [typings]: whether it says anything
    typing: Array  # [people]


def build_locus(name: str, typings: Sequence[Typing], typing_of_person: Array) -> Locus:
    used, typing = np.unique(typing_of_person, return_inverse=True)
    typings = [typings[index] for index in used.tolist()]
    copies = {copy for genotypes in typings for genotype in genotypes for copy in genotype}
    alleles, numbers = _distinguishable(copies - {UNTYPED})
    numbered = {copy: frozenset(numbers[allele] for allele in copy) for copy in copies}
    numbered[UNTYPED] = frozenset(range(len(alleles)))
    sets: dict[AlleleSet, int] = {}
    blocks = [
        [
            (sets.setdefault(one, len(sets)), sets.setdefault(other, len(sets)))
            for one, other in _blocks([(numbered[a], numbered[b]) for a, b in genotypes])
        ]
        for genotypes in typings
    ]
    # Sets are renumbered in order, so that no result depends on how Python hashes.
    listed = sorted((sorted(members), number) for members, number in sets.items())
    rank = np.argsort([number for _, number in listed]).astype(np.int32)
    ranked = np.sort(rank[np.array(list(chain.from_iterable(blocks)))], axis=1)
    lists = Lists.of_sizes(list(map(len, blocks)), ranked)
    members = np.fromiter(chain.from_iterable(members for members, _ in listed), np.int32)
    return Locus(
        name,
        alleles,
        Lists.of_sizes([len(members) for members, _ in listed], members),
        Lists(lists.first, ranked[np.lexsort((*ranked.T, lists.owners()))]),
        np.array(list(map(says_something, typings))),
        typing.astype(np.int32),
    )


def _distinguishable(copies: Iterable[Alleles]) -> tuple[list[str], dict[str, int]]:
    """Names and numbers of alleles. Those that no typing tells apart are one."""
    company = defaultdict(list)
    for number, copy in enumerate(copies):
        for allele in copy:
            company[allele].append(number)
    alike = defaultdict(list)
    for allele in sorted(company, key=_natural):
        alike[tuple(company[allele])].append(allele)
    numbers = {allele: number for number, some in enumerate(alike.values()) for allele in some}
    return ["/".join(some) for some in alike.values()], numbers


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(6), name)


def _blocks(genotypes: list[tuple[AlleleSet, AlleleSet]]) -> list[tuple[AlleleSet, AlleleSet]]:
    """Cut genotypes that may overlap into blocks that do not."""
    if len(genotypes) == 1 and len({*genotypes[0]}) == 1 + frozenset.isdisjoint(*genotypes[0]):
        return genotypes
    partners: dict[int, AlleleSet] = defaultdict(frozenset)
    for genotype in genotypes:
        for one, other in (genotype, genotype[::-1]):
            for allele in one:
                partners[allele] = partners[allele] | other if partners[allele] else other
    alike = defaultdict(set)
    for allele, others in partners.items():
        alike[others].add(allele)
    pairs = combinations_with_replacement(alike.items(), 2)
    return [
        (frozenset(one), frozenset(other)) for (fits, one), (_, other) in pairs if other <= fits
    ]
