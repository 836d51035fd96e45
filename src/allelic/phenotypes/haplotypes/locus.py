"""The typings of one locus in one population, as arrays.

A typing is a list of blocks. A block is two sets of alleles, the same or disjoint, and stands for
every genotype with a copy from each. No genotype is in two blocks of a typing, so its probability
is a sum over blocks of products of the sets' frequencies, however many genotypes it allows.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.reader import Typed
from allelic.phenotypes.haplotypes.typings import UNTYPED, Alleles, says_something

AlleleSet = frozenset[int]
Genotypes = list[tuple[AlleleSet, AlleleSet]]


class Phasing(NamedTuple):
    """What is known of the phase, as ``~`` gives it.

    Each genotype of a phased typing has two bits, for the two ways in which its haplotypes can lie
    on a phase's strands. Each locus clears the bits that it contradicts, and one must be left.
    """

    own: Array  # [typings, bytes]: its bits
    kept: Array  # [blocks, 2, bytes]: the bits that remain, for each order of the block's sets


class Locus(NamedTuple):
    name: str
    alleles: list[str]
    sets: Lists  # of alleles, in rising order
    blocks: Lists  # for each typing, [blocks, 2] sets
    is_typed: Array  # [typings]: whether it says anything
    typing: Array  # [people]
    phasing: Phasing


def build_locus(name: str, typed: Typed, rows: Array, phase_bits: int) -> Locus:
    used, typing = np.unique(typed.of_person[rows], return_inverse=True)
    typings = [typed.typings[index] for index in used.tolist()]
    first_bits = [typed.phase_bits.get(index) for index in used.tolist()]
    copies = {copy for genotypes in typings for genotype in genotypes for copy in genotype}
    alleles, numbers = _distinguishable(copies - {UNTYPED})
    numbered = {copy: frozenset(numbers[allele] for allele in copy) for copy in copies}
    numbered[UNTYPED] = frozenset(range(len(alleles)))
    allowed = [[(numbered[one], numbered[other]) for one, other in each] for each in typings]
    sets: dict[AlleleSet, int] = {}
    blocks = [
        [
            (sets.setdefault(one, len(sets)), sets.setdefault(other, len(sets)))
            for one, other in (_blocks if first_bit is None else _phased_blocks)(genotypes)
        ]
        for genotypes, first_bit in zip(allowed, first_bits, strict=True)
    ]
    # Sets are renumbered in order, so that no result depends on how Python hashes.
    listed = sorted((sorted(members), number) for members, number in sets.items())
    rank = np.argsort([number for _, number in listed]).astype(np.int32)
    ranked = np.sort(rank[np.array(list(chain.from_iterable(blocks)))], axis=1)
    lists = Lists.of_sizes(list(map(len, blocks)), ranked)
    members = np.fromiter(chain.from_iterable(members for members, _ in listed), np.int32)
    in_order = Lists(lists.first, ranked[np.lexsort((*ranked.T, lists.owners()))])
    by_set = Lists.of_sizes([len(members) for members, _ in listed], members)
    examples = Lists(lists.first, members[by_set.first[in_order.items]])
    return Locus(
        name,
        alleles,
        by_set,
        in_order,
        np.array(list(map(says_something, typings))),
        typing.astype(np.int32),
        _phasing(allowed, first_bits, examples, phase_bits),
    )


def _phasing(
    typings: list[Genotypes], first_bits: list[int | None], blocks: Lists, bits: int
) -> Phasing:
    """``blocks`` has an allele of each set, which stands for the others."""
    own, kept = np.zeros((len(typings), bits), bool), np.ones((len(blocks.items), 2, bits), bool)
    for typing, (genotypes, first) in enumerate(zip(typings, first_bits, strict=True)):
        if first is None:
            continue
        ways = [way for genotype in genotypes for way in (genotype, genotype[::-1])]
        own[typing, first : first + len(ways)] = True
        for block in range(*blocks.first[typing : typing + 2]):
            a, b = blocks.items[block].tolist()
            kept[block, :, first : first + len(ways)] = [
                [x in one and y in other for one, other in ways] for x, y in ((a, b), (b, a))
            ]
    return Phasing(np.packbits(own, axis=-1), np.packbits(kept, axis=-1))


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


def _phased_blocks(genotypes: Genotypes) -> Genotypes:
    """Blocks whose sets each lie wholly inside or outside every copy, so that a phase does too."""
    copies, alike = list(chain.from_iterable(genotypes)), defaultdict(set)
    for allele in frozenset().union(*copies):
        alike[tuple(allele in copy for copy in copies)].add(allele)
    pairs = combinations_with_replacement(map(frozenset, alike.values()), 2)
    return [
        (a, b)
        for a, b in pairs
        if any((a <= one and b <= other) or (b <= one and a <= other) for one, other in genotypes)
    ]


def _blocks(genotypes: Genotypes) -> Genotypes:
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
