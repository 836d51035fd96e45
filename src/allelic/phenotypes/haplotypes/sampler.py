"""Gibbs sampling of everyone's haplotypes, each kind's from the lineages that the others carry.

People who lack the same locus would hold each other to whichever allele was first guessed for it.
So each sweep also redraws each lineage's haplotype, from all that its carriers' typings allow.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper, kernel, row_type
from allelic.phenotypes.haplotypes.lists import Lists, items_of
from allelic.phenotypes.haplotypes.novelty import UNKNOWN, Tree, learn_tree
from allelic.phenotypes.haplotypes.pattern import (
    Pattern,
    chance_of,
    draw,
    narrow,
    new_pattern,
    start_pattern,
    weigh,
)
from allelic.phenotypes.haplotypes.search import Candidates
from allelic.phenotypes.haplotypes.strands import Strands, index_strands
from allelic.phenotypes.haplotypes.urn import (
    NONE,
    Urn,
    draw_lineage,
    draw_weights,
    enter,
    fill_urn,
    post,
    tally_lineages,
    weight_of,
)

_LEAST_CHANCE = 0.005  # of a phase or a haplotype in a sweep, to be tallied for a vague strand
HALVES = 2  # of the kinds. Each learns linkage from the other, so that nobody's phase backs itself

_COPY = row_type(strand="i4", lineage="i4", half="i1")


class _Kinds(NamedTuple):
    people: Array
    phases: Lists
    dropped: Array  # the chance that two new haplotypes give a phase that is not listed


class _Novelty(NamedTuple):
    trees: tuple[Tree, Tree]  # for each half
    chances: Array  # [strands, halves]: that a new haplotype fits
    pattern: Pattern


class Tally(NamedTuple):
    """Sums over sweeps."""

    phases: Array  # each one's probability, given its kind
    used: Array  # [strands, halves]: the probabilities of its phases


class Fits(NamedTuple):
    """How much of the use of vague strands goes to some haplotypes."""

    strands: Array
    haplotypes: Array
    chances: Array


class Sampler:
    def __init__(self, candidates: Candidates, rng: np.random.Generator) -> None:
        self._candidates, self._rng, self.strands = candidates, rng, index_strands(candidates)
        stage, people = candidates.stage, candidates.stage.phases.people.astype(np.int64)
        self._kinds = _Kinds(people, stage.phases.pairs, np.zeros(len(people)))
        self.copies = np.zeros(2 * people.sum(), _COPY)
        self.copies["half"] = (np.arange(len(people)) % HALVES).repeat(2 * people)
        self.copies["lineage"] = NONE
        self._haplotypes = candidates.haplotypes
        self._sizes = (candidates.frequencies * len(self.copies)).round().astype(np.int64)
        self.learn_novelty()

    def restart(self, doubted: int) -> None:
        """Keep only a shadow of each lineage, less so many copies, to guide the next sweep."""
        sizes = self._sizes - doubted
        self.copies["lineage"] = NONE
        order = _commonest_first(sizes)
        self._refill(self._haplotypes[order], sizes[order])

    def learn_novelty(self) -> None:
        """Learn from the present lineages what a new one is likely to be."""
        candidates, copies = self._candidates, self.copies[self.copies["lineage"] != NONE]
        known = self._known_alleles(copies)
        margins = _lineage_margins(known, candidates, self.strands.width)
        others = (copies["lineage"][copies["half"] != half] for half in range(HALVES))
        one, other = (
            learn_tree(known[np.flatnonzero(np.bincount(some))], margins) for some in others
        )
        stage = candidates.stage
        listed = stage.phases.pairs.sums(stage.unlinked_chances(candidates.loci, list(margins)))
        self._kinds.dropped[:] = listed * (1 / stage.coverage - 1)
        chances = np.zeros((len(self.strands.sets), HALVES))
        self.novelty = _Novelty((one, other), chances, new_pattern(self.strands))
        _weigh_strands(self._kinds.phases, self.strands, self.novelty)

    def _known_alleles(self, copies: Array) -> Array:
        """The lineages' haplotypes, with UNKNOWN where none of these copies is typed."""
        known, sizes = self._haplotypes.copy(), self.strands.alleles.sizes()
        for locus, margin in enumerate(self._candidates.margins if len(copies) else []):
            is_typed = sizes[self.strands.sets[copies["strand"], locus]] <= len(margin)
            known[np.bincount(copies["lineage"], is_typed) == 0, locus] = UNKNOWN
        return known

    def sweep(self, tally: Tally, part: float) -> Fits:
        """``part`` is this sweep's share of the tally."""
        urn, seed = self._urn, int(self._rng.integers(1 << 32))
        state = self.strands, self.novelty, self.copies
        count = _sweep(self._kinds, urn, len(self._haplotypes), *state, tally, part, seed)
        fits = urn.fits[: urn.lineages["end"][count - 1] if part else 0]
        fits = fits[fits["chance"] > _LEAST_CHANCE * part]
        tallied = Fits(fits["strand"], urn.haplotypes[fits["lineage"]], fits["chance"])

        lineages = self.copies["lineage"]  # renumbered, without those that died out
        sizes = np.bincount(lineages + 1)[1:]
        order = _commonest_first(sizes)
        numbers = np.full(len(sizes) + 1, NONE, np.int32)
        numbers[order] = np.arange(len(order))
        lineages[:], haplotypes = numbers[lineages], urn.haplotypes[order]
        del urn, self._urn  # before the next takes as much memory
        _redraw(haplotypes, int(np.count_nonzero(sizes > 1)), *state)
        self._refill(haplotypes, sizes[order])
        return tallied

    def _refill(self, haplotypes: Array, sizes: Array) -> None:
        self._haplotypes, self._sizes, genes = haplotypes, sizes, len(self.copies)
        lone = np.ones(max(genes - sizes.sum(), 0), np.int64)
        weights = draw_weights(np.r_[sizes, lone], self._rng)
        self._urn = fill_urn(self.strands, haplotypes, sizes, genes, weights)


def _commonest_first(sizes: Array) -> Array:
    """The lineages that have copies, in the order that makes searches short."""
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)]


def _lineage_margins(haplotypes: Array, candidates: Candidates, width: int) -> Array:
    """[loci, width]: each allele's share of the lineages, and last that of all the unseen ones.

    By Good and Turing's rule, the unseen have about the share of the alleles that are seen once.
    """
    counts = np.zeros((len(candidates.loci), width))
    for at, (locus, margin) in enumerate(zip(candidates.loci, candidates.margins, strict=True)):
        typed, unseen = locus.is_typed[locus.typing], len(margin)
        counts[at] = np.bincount(haplotypes[:, at] + 1, minlength=width + 1)[1:]  # less UNKNOWN
        counts[at, :unseen] += margin * unseen  # one more for each allele, on average
        counts[at, unseen] = np.count_nonzero(margin * 2 * typed.sum() < 1.5) + 1e-9
    margins: Array = counts / counts.sum(axis=1, keepdims=True)
    return margins


@kernel
def _weigh_strands(phases: Lists, strands: Strands, novelty: _Novelty) -> None:
    for kind in range(len(phases.first) - 1):
        half, pattern = kind % HALVES, novelty.pattern
        tree = novelty.trees[half]
        for phase in range(phases.first[kind], phases.first[kind + 1]):
            for side in range(2):
                strand = phases.items[phase, side]
                if novelty.chances[strand, half] > 0:
                    continue
                start_pattern(pattern, strands, strand)
                novelty.chances[strand, half] = (
                    weigh(pattern, tree)
                    if strands.is_vague[strand]
                    else chance_of(pattern.alleles[:, 0], tree)
                )


@kernel
def _sweep(
    kinds: _Kinds,
    urn: Urn,
    lineages: int,
    strands: Strands,
    novelty: _Novelty,
    copies: Array,
    tally: Tally,
    part: float,
    seed: int,
) -> int:
    """A kind's people leave together, so that a duplicated row does not confirm its own phase."""
    np.random.seed(seed)
    chances, end = np.empty(len(kinds.phases.items)), 0
    for kind in range(len(kinds.people)):
        start, end, half = end, end + 2 * kinds.people[kind], kind % HALVES
        pairs = items_of(kinds.phases, kind)
        for at in range(start, end):
            if copies[at].lineage != NONE:
                urn.lineages[copies[at].lineage].copies -= 1
                post(urn, copies[at].lineage)
                copies[at].lineage = NONE
        _weigh_phases(kinds, kind, urn, novelty.chances, strands.is_vague, chances, tally, part)
        for person in range(start, end, 2):
            left, phase = np.random.random(), 0
            while phase < len(pairs) and left >= chances[phase]:
                left, phase = left - chances[phase], phase + 1
            if phase == len(pairs):
                continue
            for side in range(2):
                copy = copies[person + side]
                copy.strand = strand = pairs[phase, side]
                founding = urn.weights.new * novelty.chances[strand, half]
                copy.lineage = draw_lineage(urn, urn.strands[strand], founding)
                if copy.lineage == NONE:
                    start_pattern(novelty.pattern, strands, strand)
                    if strands.is_vague[strand]:
                        weigh(novelty.pattern, novelty.trees[half])
                    draw(novelty.pattern, novelty.trees[half], urn.haplotypes[lineages])
                    enter(urn, strands, lineages)
                    copy.lineage, lineages = lineages, lineages + 1
                urn.lineages[copy.lineage].copies += 1
                post(urn, copy.lineage)
    return lineages


@helper
def _weigh_phases(
    kinds: _Kinds,
    kind: int,
    urn: Urn,
    novel: Array,
    is_vague: Array,
    chances: Array,
    tally: Tally,
    part: float,
) -> None:
    """Write the probability of each of a kind's phases, and tally it."""
    pairs, half = items_of(kinds.phases, kind), kind % HALVES
    total = kinds.dropped[kind] * urn.weights.new**2
    for at in range(len(pairs)):
        one, other = pairs[at, 0], pairs[at, 1]
        left = weight_of(urn, urn.strands[one]) + urn.weights.new * novel[one, half]
        right = weight_of(urn, urn.strands[other]) + urn.weights.new * novel[other, half]
        chances[at] = (1 + (one != other)) * left * right
        total += chances[at]
    for at in range(len(pairs)):
        chances[at] /= total
    if not part:
        return
    for at in range(len(pairs)):
        tally.phases[kinds.phases.first[kind] + at] += part * chances[at]
        for side in range(2):
            strand = pairs[at, side]
            if is_vague[strand] and chances[at] > _LEAST_CHANCE:
                whole = weight_of(urn, urn.strands[strand]) + urn.weights.new * novel[strand, half]
                tally.used[strand, half] += part * chances[at]
                tally_lineages(urn, urn.strands[strand], part * chances[at] / whole)


@kernel
def _redraw(
    haplotypes: Array, shared: int, strands: Strands, novelty: _Novelty, copies: Array
) -> None:
    """Give each of the first ``shared`` lineages a haplotype that fits all its carriers."""
    latest, earlier = np.full(len(haplotypes), NONE), np.empty(len(copies), np.int32)
    for at in range(len(copies)):
        if copies[at].lineage != NONE:
            earlier[at], latest[copies[at].lineage] = latest[copies[at].lineage], at
    for lineage, at in enumerate(latest[:shared]):
        tree = novelty.trees[copies[at].half]
        start_pattern(novelty.pattern, strands, copies[at].strand)
        while at != NONE and narrow(novelty.pattern, strands, copies[at].strand):
            at = earlier[at]
        if at == NONE:
            weigh(novelty.pattern, tree)
            draw(novelty.pattern, tree, haplotypes[lineage])
