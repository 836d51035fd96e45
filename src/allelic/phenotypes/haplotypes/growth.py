"""Adds a locus to the phases and haplotypes of the loci before it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper, kernel
from allelic.phenotypes.haplotypes.lists import Lists, in_common, items_of
from allelic.phenotypes.haplotypes.locus import Locus, Phasing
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
    sets: Array  # [strands, loci]: each strand's set of alleles. The rows are in order
    coverage: Array  # [kinds]: the share of its chance that its phases hold, if loci are unlinked
    open_bits: Array  # [phases, bytes]: see ``Phasing``

    @classmethod
    def before_any_locus(cls, locus: Locus) -> "Stage":
        """Of the people whom this locus has."""
        first, pair, people = np.array([0, 1]), np.zeros((1, 2), np.int32), len(locus.typing)
        phases = Phases(np.full(1, float(people)), Lists(first, pair), Lists(first, pair[0, :1]))
        kind, sets = np.zeros(people, np.int64), np.zeros((1, 0), np.uint8)
        return cls(phases, kind, sets, np.ones(1), np.full_like(locus.phasing.own[:1], 255))

    def with_phases(self, kept: Array) -> "Stage":
        is_used = self.phases.strands_in(self.phases.pairs.items[kept])
        phases = self.phases.with_phases(kept)
        return Stage(phases, self.kind, self.sets[is_used], self.coverage, self.open_bits[kept])

    def unlinked_chances(self, loci: Sequence[Locus], margins: Sequence[Array]) -> Array:
        """Each phase's probability, if the loci were independent with these allele frequencies."""
        shares = np.ones(len(self.sets))
        for sets, locus, margin in zip(self.sets.T, loci, margins, strict=False):
            shares *= locus.sets.sums(margin[locus.sets.items])[sets]
        return self.phases.joint(shares)


class _Paired(NamedTuple):
    pairs: Lists
    open_bits: Array


class Extension:
    """A stage's phases with one more locus. Its haplotypes are still to be chosen.

    A new haplotype is known by its key: its parent times the locus's alleles, plus its allele.
    """

    def __init__(self, stage: Stage, locus: Locus, allele_frequencies: Array) -> None:
        self._locus, self._old, self._allele_frequencies = locus, stage.phases, allele_frequencies
        typings, sets = len(locus.is_typed), len(locus.sets.first) - 1
        keys, self._kind = np.unique(stage.kind * typings + locus.typing, return_inverse=True)
        parents, typing = np.divmod(keys, typings)
        self._old_sets, self._coverage = stage.sets, stage.coverage[parents]
        room = 2 * self._old.pairs.sizes()[parents] @ locus.blocks.sizes()[typing]
        if room > 2 * MOST_PHASES:
            raise TooAmbiguousError(locus, f"{MOST_PHASES:,} phases")
        pairs = Lists(np.zeros(len(keys) + 1, np.int64), np.empty((room, 2), np.int64))
        bits = np.empty((room, stage.open_bits.shape[1]), np.uint8)
        old, new = _Paired(self._old.pairs, stage.open_bits), _Paired(pairs, bits)
        _extend(old, parents, locus.blocks, locus.phasing, typing, sets, new)
        self._bits = bits[: pairs.first[-1]]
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
        parents, chosen = self._strands.T
        small = np.min_scalar_type(len(self._locus.sets.first))
        sets = np.column_stack([self._old_sets[parents], chosen.astype(small)])
        phases = Phases(people, self._pairs, strands)
        stage = Stage(phases, self._kind, sets, self._coverage, self._bits)
        kept = is_filled[self._pairs.items[:, 0]] & is_filled[self._pairs.items[:, 1]]
        return stage if kept.all() else stage.with_phases(kept)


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
    old: _Paired,
    parents: Array,
    blocks: Lists,
    phasing: Phasing,
    typing: Array,
    sets: int,
    new: _Paired,
) -> None:
    """Write each kind's phases. A strand's key is its parent times ``sets``, plus its set."""
    count, (first, pairs) = 0, old.pairs
    for kind in range(len(parents)):
        for pair in range(first[parents[kind]], first[parents[kind] + 1]):
            one, other = pairs[pair, 0] * sets, pairs[pair, 1] * sets
            for block in range(blocks.first[typing[kind]], blocks.first[typing[kind] + 1]):
                ways = 1 + (one != other and blocks.items[block, 0] != blocks.items[block, 1])
                for way in range(ways):
                    new.pairs.items[count, 0] = one + blocks.items[block, way]
                    new.pairs.items[count, 1] = other + blocks.items[block, 1 - way]
                    own = left = 0
                    for byte in range(old.open_bits.shape[1]):
                        bits = old.open_bits[pair, byte] & phasing.kept[block, way, byte]
                        new.open_bits[count, byte] = bits
                        own += phasing.own[typing[kind], byte] > 0
                        left += phasing.own[typing[kind], byte] & bits > 0
                    count += own == 0 or left > 0
        new.pairs.first[kind + 1] = count


@kernel
def _propose(strands: Array, old: Lists, sets: Lists, most: int, alleles: int, keys: Array) -> int:
    count = 0
    for strand in range(len(strands)):
        parents, choices = items_of(old, strands[strand, 0]), items_of(sets, strands[strand, 1])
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
    count, places = 0, np.empty((len(sets.items), 2), np.int32)
    for strand in range(len(strands)):
        choices = items_of(sets, strands[strand, 1])
        for parent in items_of(old, strands[strand, 0]):
            shared = in_common(items_of(children, parent), choices, places)
            if count + shared > len(new.items):
                return False
            for at in range(shared):
                new.items[count + at] = children.first[parent] + places[at, 0]
            count += shared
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
