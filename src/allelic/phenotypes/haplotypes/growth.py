"""Adds a locus to the phases and haplotypes of the loci before it."""

import math
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper, kernel
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.locus import Locus
from allelic.phenotypes.haplotypes.phases import Phases

MOST_PHASES, MOST_MEMBERS = 12_000_000, 30_000_000  # so that a fit needs about 2 GB at most
_FLOORS = (0.0, 1e-5, 1e-4, 1e-3, 1e-2, 0.1)


class TooAmbiguousError(AllelicError):
    def __init__(self, locus: Locus, limit: str) -> None:
        super().__init__(
            f"with {locus.name}, the typings are past the limit of {limit}; use fewer `loci` or "
            "`fields`, split the people with `by`, or leave out those with the vaguest typings"
        )


class Stage(NamedTuple):
    """The people over the loci so far."""

    phases: Phases
    kind: Array  # [people]

    @classmethod
    def before_any_locus(cls, people: int) -> "Stage":
        first, pair = np.array([0, 1]), np.zeros((1, 2), np.int32)
        lists = Lists(first, pair), Lists(first, pair[0, :1])
        phases = Phases(np.full(1, float(people)), *lists, np.zeros(1, np.float32))
        return cls(phases, np.zeros(people, np.int64))


class Extension:
    """A stage's phases with one more locus. Its haplotypes are still to be chosen.

    A new haplotype is known by its key: its parent times the locus's alleles, plus its allele.
    """

    def __init__(self, stage: Stage, locus: Locus, allele_frequencies: Array) -> None:
        self._locus, self._old, self._allele_frequencies = locus, stage.phases, allele_frequencies
        typings, sets = len(locus.is_typed), len(locus.sets.first) - 1
        keys, self._kind = np.unique(stage.kind * typings + locus.typing, return_inverse=True)
        parents, typing = np.divmod(keys, typings)
        room = 2 * self._old.pairs.sizes()[parents] @ locus.blocks.sizes()[typing]
        if room > 2 * MOST_PHASES:
            raise TooAmbiguousError(locus, f"{MOST_PHASES:,} phases")
        pairs = Lists(np.zeros(len(keys) + 1, np.int64), np.empty((room, 2), np.int64))
        _extend(self._old.pairs, parents, locus.blocks, typing, sets, pairs)
        strands, numbers = _numbered(pairs.items[: pairs.first[-1]].ravel())
        self._pairs = Lists(pairs.first, numbers.reshape(-1, 2))
        self._strands = np.column_stack(np.divmod(strands, sets)).astype(np.int32)

    def propose(self, frequencies: Array, budget: int) -> Array:
        """The keys of the haplotypes that someone could carry, in order.

        If those of ambiguous strands exceed the budget, each strand offers only its likeliest.
        """
        strands, sets = self._old.strands, self._locus.sets
        sizes = strands.sizes()[self._strands[:, 0]] * sets.sizes()[self._strands[:, 1]]
        most = 1 << 30
        while most > 1 and np.minimum(sizes[sizes > 1], most).sum() > budget:
            most = min(most, int(sizes.max())) // 2
        keys = np.empty(np.minimum(sizes, most).sum(), np.int64)
        strands = strands.likeliest_first(frequencies)
        sets = sets.likeliest_first(self._allele_frequencies)
        count = _propose(self._strands, strands, sets, most, len(self._locus.alleles), keys)
        return distinct(keys[:count])

    def with_haplotypes(self, keys: Array, guess: Array | None = None) -> Stage:
        """The new stage. Each strand takes all of these haplotypes that fit it.

        If that is too many, it takes those whose ``guess`` reaches some share of its commonest's.
        """
        parents, alleles = np.divmod(keys, len(self._locus.alleles))
        known = max(self._old.strands.items.max(), parents[-1]) + 1
        children = Lists.of_sizes(np.bincount(parents, minlength=known), alleles.astype(np.int32))
        first = np.zeros(len(self._strands) + 1, np.int64)
        strands = Lists(first, np.empty(MOST_MEMBERS, np.int32))  # only what is filled takes memory
        sources = self._strands, self._old.strands, self._locus.sets, children
        guess, floors = (np.empty(0), _FLOORS[:1]) if guess is None else (guess, _FLOORS)
        if not any(_gather(*sources, guess, floor, strands) for floor in floors):
            raise TooAmbiguousError(self._locus, f"{MOST_MEMBERS:,} haplotypes in ambiguous phases")
        people, is_filled = np.bincount(self._kind).astype(np.float64), strands.sizes() > 0
        strands = Lists(first, strands.items[: first[-1]])
        phases = Phases(people, self._pairs, strands, self._log_breadths())
        one, other = self._pairs.items.T
        return Stage(phases.with_phases(is_filled[one] & is_filled[other]), self._kind)

    def _log_breadths(self) -> Array:
        sets, (parents, chosen) = self._locus.sets, self._strands.T
        logs = np.log(sets.sums(self._allele_frequencies[sets.items])).astype(np.float32)
        breadths: Array = self._old.log_breadths[parents] + logs[chosen]
        return breadths


def distinct(keys: Array) -> Array:
    """In order. ``np.unique`` hashes first, which is far slower for millions of keys."""
    keys = np.sort(keys)
    return keys[np.r_[True, keys[1:] != keys[:-1]]]


def _numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and each one's number. NumPy's needs twice the memory."""
    order = keys.argsort()
    keys = keys[order]
    is_new, numbers = np.r_[True, keys[1:] != keys[:-1]], np.empty(len(keys), np.int32)
    numbers[order] = is_new.cumsum(dtype=np.int32) - 1
    return keys[is_new], numbers


@kernel
def _extend(
    old: Lists, parents: Array, blocks: Lists, typing: Array, sets: int, new: Lists
) -> None:
    """Write each kind's phases. A strand's key is its parent times ``sets``, plus its set."""
    count = 0
    for kind in range(len(parents)):
        for pair in range(old.first[parents[kind]], old.first[parents[kind] + 1]):
            one, other = old.items[pair, 0] * sets, old.items[pair, 1] * sets
            for block in range(blocks.first[typing[kind]], blocks.first[typing[kind] + 1]):
                ways = 1 + (one != other and blocks.items[block, 0] != blocks.items[block, 1])
                for way in range(ways):
                    new.items[count, 0] = one + blocks.items[block, way]
                    new.items[count, 1] = other + blocks.items[block, 1 - way]
                    count += 1
        new.first[kind + 1] = count


@kernel
def _propose(strands: Array, old: Lists, sets: Lists, most: int, alleles: int, keys: Array) -> int:
    count = 0
    for strand in range(len(strands)):
        parents = old.items[old.first[strands[strand, 0]] : old.first[strands[strand, 0] + 1]]
        choices = sets.items[sets.first[strands[strand, 1]] : sets.first[strands[strand, 1] + 1]]
        parents = parents[: max(int(math.sqrt(most)), most // len(choices))]
        for parent in parents:
            for allele in choices[: most // len(parents)]:
                keys[count] = parent * alleles + allele
                count += 1
    return count


@kernel
def _gather(
    strands: Array,
    old: Lists,
    sets: Lists,
    children: Lists,
    frequencies: Array,
    floor: float,
    new: Lists,
) -> bool:
    """Write each strand's haplotypes. False if they do not fit."""
    count = 0
    for strand in range(len(strands)):
        choices = sets.items[sets.first[strands[strand, 1]] : sets.first[strands[strand, 1] + 1]]
        for member in range(old.first[strands[strand, 0]], old.first[strands[strand, 0] + 1]):
            start = children.first[old.items[member]]
            alleles = children.items[start : children.first[old.items[member] + 1]]
            if count + len(alleles) > len(new.items):
                return False
            # Both lists are in order, so each of the shorter is looked up in the longer.
            is_few = len(choices) < len(alleles)
            for index in range(min(len(choices), len(alleles))):
                at = _find(alleles, choices[index]) if is_few else _find(choices, alleles[index])
                if at >= 0:
                    new.items[count] = start + (at if is_few else index)
                    count += 1
        taken = new.items[new.first[strand] : count]
        count = new.first[strand + 1] = new.first[strand] + _keep_common(taken, frequencies, floor)
    return True


@helper
def _keep_common(members: Array, frequencies: Array, floor: float) -> int:
    """Move those above the floor to the front, and count them."""
    if floor == 0:
        return len(members)
    highest, count = 0.0, 0
    for member in members:
        highest = max(highest, frequencies[member])
    for member in members:
        members[count] = member
        count += frequencies[member] >= floor * highest
    return count


@helper
def _find(ordered: Array, value: int) -> int:
    low, size = 0, len(ordered)
    while size > 1:
        low, size = low + size // 2 * (ordered[low + size // 2] <= value), size - size // 2
    return low if ordered[low] == value else -1
