"""Gibbs sampling of everyone's haplotypes, each kind's from what all the others carry.

The others' copies are discounted, to leave a share for new haplotypes, as in a Pitman-Yor process.
Each sweep fits that share again. All kinds draw at once, from the copies of the sweep before.
"""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.novelty import novel_frequencies
from allelic.phenotypes.haplotypes.phases import Phases
from allelic.phenotypes.haplotypes.search import Candidates

_UNLISTED = -1  # a haplotype, or a strand, that is no candidate
_ROUNDING = 1e-4  # of breadths, whose logarithms are in single precision
_MOST_DISCOUNT = 0.95  # so that a haplotype which another person has is never worth nothing
# For each distinct haplotype. Where a few are all there is, their copies then outweigh the tree.
_MOST_NEW_COPIES = 30
_DOUBTED_COPIES = 2  # of each haplotype at the maximum, which a chain starts without
_HALVES = 2  # of the kinds. Each learns linkage from the other, so that nobody's phase backs itself

_STRAND = row_type(
    copies="i4",
    distinct="i4",  # its haplotypes that have copies
    novel=("f8", _HALVES),  # its share of the new haplotypes
)
_DRAW = row_type(strand="i4", haplotype="i4")


class _Urn(NamedTuple):
    copies: Array  # of each haplotype
    novel: Array  # [halves, haplotypes]: each one's share of the new ones
    strands: Array  # _STRAND rows
    dropped: Array  # [kinds]: the chance that two new haplotypes give a phase that is not listed
    discount: float  # the copies that each distinct haplotype gives up
    new_copies: float  # the weight of all new haplotypes together


class Tally(NamedTuple):
    """Means over sweeps."""

    phases: Array  # each one's probability, given its kind
    haplotypes: Array  # each one's weight in the urn
    unlisted: Array  # [strands]: the weight of its haplotypes that are no candidates


class Sampler:
    def __init__(self, candidates: Candidates, rng: np.random.Generator) -> None:
        self._candidates, self._rng = candidates, rng
        phases = candidates.stage.phases
        # A draw goes through a strand's members until it has found one.
        self._phases = phases._replace(
            strands=phases.strands.likeliest_first(candidates.frequencies)
        )
        people = phases.people.astype(np.int64)
        self._half = (np.arange(len(people)) % _HALVES).astype(np.int8).repeat(2 * people)
        self._draws = np.empty(len(self._half), _DRAW)

        # What the candidates leave out can only be new, and is taken to have no linkage.
        self._novel = np.ones((_HALVES, len(candidates.haplotypes)))
        for margin, alleles in zip(candidates.margins, candidates.haplotypes.T, strict=True):
            self._novel *= margin[alleles]
        breadths = np.exp(phases.log_breadths, dtype=float)
        self._unlisted = _rest(breadths, phases.strand_frequencies(self._novel[0]))
        listed = phases.pairs.sums(phases.joint(breadths))
        self._dropped = _rest(np.exp(candidates.log_chances), listed)
        self._strands = np.zeros(len(breadths), _STRAND)
        self._strands["novel"] = breadths[:, None]
        # By Good and Turing's rule, new haplotypes have about the share of those seen once.
        is_lone = candidates.frequencies * len(self._draws) < 1.5
        self._share = candidates.frequencies[is_lone].sum().clip(1 / len(self._draws), 0.9)
        self._new_copies = 1.0
        self.restart()

    def restart(self) -> None:
        copies = self._candidates.frequencies * len(self._draws)
        self._copies = (copies - _DOUBTED_COPIES).clip(0).round().astype(np.int32)
        self._draws[:] = _UNLISTED

    def learn_linkage(self) -> None:
        haplotypes, drawn = self._candidates.haplotypes, self._draws["haplotype"]
        for half, novel in enumerate(self._novel):
            others = drawn[(self._half != half) & (drawn != _UNLISTED)]
            seen, copies = np.unique(others, return_counts=True)
            # How often each has arisen anew: the expected tables of a Chinese restaurant process.
            weights = self._new_copies / _HALVES * novel[seen]
            arisen = 1 + weights * np.log((weights + copies) / (weights + 1))
            novel[:] = novel_frequencies(haplotypes, seen, arisen, self._candidates.margins)
            self._strands["novel"][:, half] = (
                self._phases.strand_frequencies(novel) + self._unlisted
            )

    def sweep(self, tally: Tally, part: float) -> None:
        """``part`` is this sweep's share of the tally."""
        genes, listed = len(self._draws), int(self._copies.sum())
        distinct = int(np.count_nonzero(self._copies))
        discount = min(self._share * genes / max(distinct + genes - listed, 1), _MOST_DISCOUNT)
        new_copies = self._share / (1 - self._share) * max(listed - discount * distinct, 1)
        self._new_copies = min(new_copies, _MOST_NEW_COPIES * (distinct + genes - listed + 1))
        urn = _Urn(
            self._copies, self._novel, self._strands, self._dropped, discount, self._new_copies
        )
        _fill(self._phases.strands, urn, self._unlisted, tally, part)
        uniforms = self._rng.random((genes // 2, 3))
        new = _sweep(self._phases, urn, uniforms, self._draws, tally, part)
        self._share = (new + 1) / (genes + 2)
        drawn = self._draws["haplotype"]
        self._copies[:] = np.bincount(drawn[drawn != _UNLISTED], minlength=len(self._copies))


def _rest(whole: Array, part: Array) -> Array:
    return np.where(whole - part > _ROUNDING * whole, whole - part, 0)


@helper
def _haplotype_weight(urn: _Urn, haplotype: int, half: int) -> float:
    seen = max(urn.copies[haplotype] - urn.discount, 0)
    return float(seen + urn.new_copies * urn.novel[half, haplotype])


@helper
def _strand_weight(urn: _Urn, strand: Row, half: int) -> float:
    seen = strand.copies - urn.discount * strand.distinct
    return float(seen + urn.new_copies * strand.novel[half])


@kernel
def _fill(strands: Lists, urn: _Urn, unlisted: Array, tally: Tally, part: float) -> None:
    for number in range(len(urn.strands)):
        copies = distinct = 0
        for member in range(strands.first[number], strands.first[number + 1]):
            copies += urn.copies[strands.items[member]]
            distinct += urn.copies[strands.items[member]] > 0
        urn.strands[number].copies, urn.strands[number].distinct = copies, distinct
        tally.unlisted[number] += part * urn.new_copies * unlisted[number]
    for haplotype in range(len(urn.copies)):
        for half in range(_HALVES):
            tally.haplotypes[haplotype] += part * _haplotype_weight(urn, haplotype, half) / _HALVES


@helper
def _add(draws: Array, change: int, urn: _Urn) -> None:
    """No haplotype is in two strands of one kind, so this keeps that kind's strands right."""
    for draw in draws:
        if draw.haplotype != _UNLISTED:
            before, strand = urn.copies[draw.haplotype], urn.strands[draw.strand]
            urn.copies[draw.haplotype] += change
            strand.copies += change
            strand.distinct += change * (before == 0 or before + change == 0)


@helper
def _draw_member(strands: Lists, urn: _Urn, strand: int, half: int, uniform: float) -> int:
    left = uniform * _strand_weight(urn, urn.strands[strand], half)
    for member in strands.items[strands.first[strand] : strands.first[strand + 1]]:
        left -= _haplotype_weight(urn, member, half)
        if left < 0:
            return int(member)
    return _UNLISTED


@helper
def _weigh_phases(pairs: Array, urn: _Urn, kind: int, chances: Array) -> float:
    """Write each phase's probability, and return how many new haplotypes a person would have."""
    half, total = kind % _HALVES, urn.dropped[kind] * urn.new_copies**2
    new = 2 * total
    for at in range(len(pairs)):
        one, other = urn.strands[pairs[at, 0]], urn.strands[pairs[at, 1]]
        left, right = _strand_weight(urn, one, half), _strand_weight(urn, other, half)
        orders = 1 + (pairs[at, 0] != pairs[at, 1])
        chances[at] = orders * left * right
        total += chances[at]
        new += orders * urn.new_copies * (one.novel[half] * right + left * other.novel[half])
    for at in range(len(pairs)):
        chances[at] /= total
    return float(new / total)


@kernel
def _sweep(
    phases: Phases, urn: _Urn, uniforms: Array, draws: Array, tally: Tally, part: float
) -> float:
    """Replace ``draws``, and return how many of them are expected to be new haplotypes."""
    first, before = phases.pairs.first, draws.copy()
    chances, new, start = np.empty(len(phases.pairs.items)), 0.0, 0
    for kind in range(len(phases.people)):
        end, pairs = (
            start + int(phases.people[kind]),
            phases.pairs.items[first[kind] : first[kind + 1]],
        )
        _add(before[2 * start : 2 * end], -1, urn)
        new += phases.people[kind] * _weigh_phases(pairs, urn, kind, chances)
        for at in range(len(pairs)):
            tally.phases[first[kind] + at] += part * chances[at]
        for person in range(start, end):
            left, at = uniforms[person, 2], 0
            while at < len(pairs) and left >= chances[at]:
                left, at = left - chances[at], at + 1
            for side in range(2):
                draw, uniform = draws[2 * person + side], uniforms[person, side]
                draw.haplotype = _UNLISTED
                if at < len(pairs):
                    draw.strand = strand = pairs[at, side]
                    draw.haplotype = _draw_member(
                        phases.strands, urn, strand, kind % _HALVES, uniform
                    )
                    if draw.haplotype == _UNLISTED:  # it weighs as any lone copy does
                        tally.unlisted[strand] += part * (1 - urn.discount)
        _add(before[2 * start : 2 * end], 1, urn)
        start = end
    return new
