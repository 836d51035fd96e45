"""Each locus's haplotypes: the combinations of its alleles that reads show.

A haplotype is a mask with a bit for each allele. The first is always 0, the reference.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, LONGEST_REPEAT, LONGEST_SPAN, Alleles
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.loci import WIDEST_LOCUS, Loci, Locus, alleles_of
from allelic.calling.discovery.observations import Observations
from allelic.calling.discovery.votes import (
    MOST_WITNESSES,
    Votes,
    new_votes,
    nominate,
    take_best,
    vote,
)
from allelic.calling.model.variation import UNSEEN
from allelic.jit.compiled import Array, helper, kernel, view
from allelic.reads.records import DELETE, INSERT, Codes, mixed
from allelic.reads.scan import SUBSTITUTE

MOST_HAPLOTYPES = 24  # which give a diploid 300 genotypes
MOST_INSERTED = LONGEST_INDEL + WIDEST_LOCUS  # bases, in one haplotype
LONGEST_SPELLING = LONGEST_REPEAT + WIDEST_LOCUS + LONGEST_SPAN + MOST_INSERTED

_SPARE_HAPLOTYPES = 4  # beyond the ploidy, for each sample
_LEADING_ALLELES = 3  # that are also proposed alone
# The first few haplotypes are also tried joined, a few times, where their alleles lie so far apart.
_JOINED_FROM, _MOST_JOINS, _APART = 5, 3, 20
_JOINED, _ALONE, _FORCED = 0.001, 0.01, 1e9  # votes; a whole read's is 1
_PROPOSED = 1e6  # so that it is one event, where alignments spell the same bases in pieces

Masks = Array


class Haplotypes(NamedTuple):
    masks: Masks
    first: Array  # (loci + 1,)


def choose_haplotypes(
    reference: Codes,
    candidates: Candidates,
    loci: Loci,
    observations: Observations,
    *,
    ploidy: int,
    most: int,
    forced: Haplotypes | None = None,
    unseen: bool = False,
) -> Haplotypes:
    """Up to ``most`` haplotypes a locus, those ``forced`` first; and with ``unseen``, one more."""
    first = np.zeros(len(loci) + 1, np.int64)
    chosen = Haplotypes(np.empty(len(loci) * (most + 1), np.int64), first)
    forced = forced or Haplotypes(np.empty(0, np.int64), first.copy())
    limits = ploidy + _SPARE_HAPLOTYPES, most, int(unseen)
    _choose(
        reference, candidates, loci, observations, forced, limits, new_votes(), new_votes(), chosen
    )
    return chosen._replace(masks=chosen.masks[: chosen.first[-1]])


@view
def masks_of(haplotypes: Haplotypes, locus: int) -> Array:
    return haplotypes.masks[haplotypes.first[locus] : haplotypes.first[locus + 1]]


@helper
def spell(
    reference: Codes, alleles: Alleles, pool: Codes, mask: int, span: tuple[int, int], out: Array
) -> int:
    """Write a haplotype's bases over a span and return their number, or -1 if alleles overlap."""
    at, size, inserted = span[0], 0, 0
    for bit in range(len(alleles)):
        if not mask >> bit & 1:
            continue
        allele = alleles[bit]
        until = allele.position + (allele.kind != SUBSTITUTE)
        inserted += allele.length * (allele.kind == INSERT)
        if until < at or inserted > MOST_INSERTED:
            return -1
        for position in range(at, until):
            out[size] = reference[position]
            size += 1
        at = until if allele.kind == INSERT else until + allele.length
        if allele.kind != DELETE:
            for index in range(allele.length):
                out[size] = pool[allele.inserted + index] if allele.kind == INSERT else allele.base
                size += 1
    for position in range(at, span[1]):
        out[size] = reference[position]
        size += 1
    return size if at <= span[1] else -1


@helper
def _vote_for_leading_alleles(alleles: Alleles, votes: Votes) -> None:
    """Propose the commonest alleles alone, since noisy reads may never show them so."""
    for bit in range(len(alleles)):
        commoner = 0
        for other in range(len(alleles)):
            commoner += (alleles[other].reads, -other) > (alleles[bit].reads, -bit)
        if commoner < _LEADING_ALLELES:
            vote(votes, 1 << bit, _ALONE)


@helper
def _vote_for_proposals(alleles: Alleles, votes: Votes) -> None:
    for bit in range(len(alleles)):
        if alleles[bit].proposal:
            mask = 0
            for other in range(len(alleles)):
                mask |= int(alleles[other].proposal == alleles[bit].proposal) << other
            vote(votes, mask, _PROPOSED + alleles[bit].reads)


@helper
def _lie_apart(alleles: Alleles, mask: int, other: int) -> bool:
    apart = True
    for bit in range(len(alleles)):
        if mask >> bit & 1:
            for other_bit in range(len(alleles)):
                near = abs(alleles[bit].position - alleles[other_bit].position) < _APART
                apart &= not (near and other >> other_bit & 1)
    return apart


@helper
def _digest(size: int, bases: Array) -> int:
    digest = size
    for index in range(size):
        digest = mixed(digest, bases[index])
    return digest


@helper
def _propose_joins(alleles: Alleles, mask: int, others: Array, votes: Votes) -> int:
    """Two haplotypes that lie well apart may be halves of one, which no read shows whole."""
    joins = 0
    for index in range(1, len(others)):
        if _lie_apart(alleles, mask, others[index]):
            vote(votes, mask | others[index], _JOINED)
            joins += 1
    return joins


@helper
def _elect(
    reference: Codes,
    candidates: Candidates,
    locus: Locus,
    votes: Votes,
    bases: Array,
    digests: Array,
    out: Array,
) -> int:
    """Write the heaviest masks that spell different sequences, and return how many there are."""
    alleles, count, joins = alleles_of(candidates.alleles, locus), 0, 0
    while count < len(digests):
        mask, weight = take_best(votes)
        if weight <= 0:
            break
        size = spell(reference, alleles, candidates.pool, mask, (locus.start, locus.end), bases)
        digest, is_new = _digest(size, bases), size >= 0
        for index in range(count):
            is_new &= digests[index] != digest or weight >= _FORCED
        if is_new:
            if weight > _JOINED and count <= _JOINED_FROM and joins < _MOST_JOINS:
                joins += _propose_joins(alleles, mask, out[:count], votes)
            out[count], digests[count] = mask, digest
            count += 1
    return count


@kernel
def _choose(
    reference: Codes,
    candidates: Candidates,
    loci: Loci,
    observations: Observations,
    forced: Haplotypes,
    limits: tuple[int, int, int],
    of_sample: Votes,
    of_all: Votes,
    chosen: Haplotypes,
) -> None:
    per_sample, most, unseen = limits
    samples = (len(observations.first) - 1) // max(len(loci), 1)
    witnesses, digests = np.empty((MOST_WITNESSES, 2), np.int64), np.empty(most, np.int64)
    bases = np.empty(LONGEST_SPELLING, np.uint8)
    for number in range(len(loci)):
        locus = loci[number]
        alleles = alleles_of(candidates.alleles, locus)
        of_all.size[0] = 0
        vote(of_all, 0, math.inf)
        for index in range(forced.first[number], forced.first[number + 1]):
            vote(of_all, forced.masks[index], _FORCED)
        _vote_for_leading_alleles(alleles, of_all)
        _vote_for_proposals(alleles, of_all)
        for cell in range(number * samples, (number + 1) * samples):
            if locus.alleles == 1:  # which has had its vote
                break
            rows = observations.rows[observations.first[cell] : observations.first[cell + 1]]
            nominate(alleles, rows, per_sample, witnesses, of_sample, of_all)
        out = chosen.masks[chosen.first[number] :]
        count = _elect(reference, candidates, locus, of_all, bases, digests, out)
        out[count] = UNSEEN
        chosen.first[number + 1] = chosen.first[number] + count + unseen
