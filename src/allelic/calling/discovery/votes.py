"""Votes for haplotypes: the combinations of a locus's alleles that one sample's reads show."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.observations import Observation
from allelic.jit.compiled import Array, helper

_MOST_PROPOSALS = 256
# The reads that are asked what lies beyond another's ends, and the weight of one that overlaps it.
MOST_WITNESSES, _LINKED = 128, 8
_LEAST_SHARE, _ENOUGH_READS = 0.12, 2.0  # a haplotype needs either, in some sample
_PARTIAL_READ = 0.6  # the vote of a read that does not span the locus; a whole read's is 1


class Votes(NamedTuple):
    masks: Array
    weights: Array
    size: Array


def new_votes() -> Votes:
    weights = np.empty(_MOST_PROPOSALS)
    return Votes(np.empty(_MOST_PROPOSALS, np.int64), weights, np.zeros(1, np.int64))


@helper
def vote(votes: Votes, mask: int, weight: float) -> None:
    index = 0
    while index < votes.size[0] and votes.masks[index] != mask:
        index += 1
    if index < votes.size[0]:
        votes.weights[index] += weight
    elif index < len(votes.masks):
        votes.masks[index], votes.weights[index] = mask, weight
        votes.size[0] += 1


@helper
def take_best(votes: Votes) -> tuple[int, float]:
    """Remove and return the heaviest mask and its weight, or 0 twice if none is left."""
    best = 0
    for index in range(votes.size[0]):
        if votes.weights[index] > votes.weights[best]:
            best = index
    weight = votes.weights[best] if votes.size[0] else 0.0
    votes.weights[best] = 0.0
    return votes.masks[best] if weight else 0, weight


@helper
def _known(alleles: Alleles, row: Observation) -> int:
    """The alleles that a read shows, or that it spans and so lacks."""
    mask: int = row.shown
    for bit in range(len(alleles)):
        mask |= int(row.start <= alleles[bit].start and alleles[bit].end <= row.end) << bit
    return mask


@helper
def _completed(mask: int, known: int, alleles: int, witnesses: Array) -> int:
    """Go outward from what a read knows, and take each allele that the reads like it have."""
    first = 0
    while not known >> first & 1:
        first += 1
    for step in range(alleles):
        bit = first + step if first + step < alleles else alleles - 1 - step
        if known >> bit & 1:
            continue
        balance = 0
        for index in range(len(witnesses)):
            shown, its_known = witnesses[index, 0], witnesses[index, 1]
            if its_known >> bit & 1 and not (shown ^ mask) & known & its_known:
                weight = _LINKED if known & its_known else 1
                balance += weight if shown >> bit & 1 else -weight
        mask, known = mask | int(balance > 0) << bit, known | 1 << bit
    return mask


@helper
def _sample_votes(alleles: Alleles, rows: Array, witnesses: Array, votes: Votes) -> float:
    """Count one sample's reads by the alleles that they show, and return their total weight."""
    heard = min(len(rows), len(witnesses))
    for index in range(heard):
        row = rows[index * len(rows) // heard]
        witnesses[index, 0], witnesses[index, 1] = row.shown, _known(alleles, row)
    votes.size[0], total = 0, 0.0
    for index in range(len(rows)):
        shown, known = rows[index].shown, _known(alleles, rows[index])
        if known == (1 << len(alleles)) - 1:
            vote(votes, shown, 1.0)
            total += 1.0
        elif shown:
            vote(votes, shown, _PARTIAL_READ)
            whole = _completed(shown, known, len(alleles), witnesses[:heard])
            if whole != shown:
                vote(votes, whole, _PARTIAL_READ)
            total += _PARTIAL_READ
    return total


@helper
def _plain_alleles(alleles: Alleles, rows: Array) -> int:
    """The mask of those that are likelier real than not, and that enough of these reads show."""
    plain = 0
    for bit in range(len(alleles)):
        reads = 0
        for index in range(len(rows)):
            reads += rows[index].shown >> bit & 1
        plain |= int(reads >= _ENOUGH_READS and alleles[bit].score > 0) << bit
    return plain


@helper
def nominate(
    alleles: Alleles, rows: Array, most: int, witnesses: Array, of_sample: Votes, of_all: Votes
) -> None:
    """Pass on a sample's heaviest masks, and then two for each plain allele that they lack.

    In a wide locus an allele's reads are split between the parts of its haplotype that they reach.
    """
    least = min(_ENOUGH_READS, _LEAST_SHARE * _sample_votes(alleles, rows, witnesses, of_sample))
    plain, once = _plain_alleles(alleles, rows), 0
    for rank in range(_MOST_PROPOSALS):
        mask, weight = take_best(of_sample)
        is_heavy = rank < most and weight >= least
        if weight <= 0 or not (is_heavy or plain):
            break
        if is_heavy or mask & plain:
            vote(of_all, mask, weight)
            plain, once = plain & ~(mask if is_heavy else mask & once), once | mask
