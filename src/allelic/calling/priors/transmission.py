"""From two gametes to a child's genotype, with room for new mutations.

A square here is a table by the paternal haplotype, then the maternal one.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Masks
from allelic.calling.model.variation import CLUSTERING, TYPICAL, UNSEEN, haplotype_rate
from allelic.jit.compiled import Array, Row, helper, row_type, subroutine

# A gamete's chance of a new allele, against a typical genome's chance of having it. That is the
# germline's 1.2e-8 a base (Kong and others 2012). Long repeats mutate more, but are held to a CpG's
# rate, as stutter mimics them; tuned.
NEW_PER_STANDING, _LIKELIEST_MUTATION = 9e-6, 9e-8
IN_CELL_LINE = 25.0  # times as many are new, most of them from its time in culture
# The chance that one parent's copy is missing, as under an inherited deletion, so that the child
# seems homozygous. Without it, such a site would pass for a new mutation.
UNSEEN_COPY = 1e-4

Descent = Row
DESCENT = row_type(
    inherited="f8",  # the probability that no mutation is new; -1 in a sample that is no child
    changed="i8",  # the alleles in which the likeliest new mutation lies
    paternal="f4",  # the probability that the father gave the called genotype's first haplotype
    # That each parent passed on the first haplotype of their phased genotype: before this locus's
    # reads, and after them.
    leaning=("f4", 2),
    gave_first=("f4", 2),
)


class Meiosis(NamedTuple):
    """Squares of scratch."""

    mutation: Array  # by the parent's haplotype, then the gamete's
    reads: Array  # a child's likelihood, given what it has
    given: Array  # and given what its parents passed on
    passed: Array  # the chance of what they passed on
    received: Array  # and of what the child then has
    half: Array


def new_meiosis() -> Meiosis:
    return Meiosis(*np.empty((len(Meiosis._fields), MOST_HAPLOTYPES + 1, MOST_HAPLOTYPES + 1)))


@helper
def pair_index(one: int, other: int) -> int:
    high = max(one, other)
    return high * (high + 1) // 2 + min(one, other)


@helper
def set_mutation(alleles: Alleles, masks: Masks, mutability: float, meiosis: Meiosis) -> None:
    for old in range(len(masks)):
        meiosis.mutation[old, old] = 1.0
        for new in range(old):
            changed = UNSEEN if masks[old] == UNSEEN else masks[old] ^ masks[new]
            rate = haplotype_rate(TYPICAL[0], alleles, changed, 0, CLUSTERING) * NEW_PER_STANDING
            rate = min(rate, _LIKELIEST_MUTATION) * mutability
            meiosis.mutation[old, new] = meiosis.mutation[new, old] = rate


@subroutine
def _mutate(square: Array, haplotypes: int, meiosis: Meiosis, out: Array) -> None:
    """Mutation is as likely in either direction, so this takes a square forward or back."""
    for source, target in ((square, meiosis.half), (meiosis.half, out)):
        for row in range(haplotypes):
            for column in range(haplotypes):
                total = 0.0
                for old in range(haplotypes):
                    total += source[row, old] * meiosis.mutation[old, column]
                target[column, row] = total


@subroutine
def weigh_gametes(
    likelihood: Array, ploidy: int, from_father: float, haplotypes: int, meiosis: Meiosis
) -> None:
    """Set ``reads`` and ``given``. A haploid's one copy has that chance of being its father's."""
    for paternal in range(haplotypes):
        for maternal in range(haplotypes):
            value = 1.0
            if ploidy == 1:
                value = (
                    from_father * likelihood[paternal] + (1 - from_father) * likelihood[maternal]
                )
            elif ploidy == 2:
                value = (1 - 2 * UNSEEN_COPY) * likelihood[pair_index(paternal, maternal)]
                for alone in (paternal, maternal):
                    value += UNSEEN_COPY * likelihood[pair_index(alone, alone)]
            meiosis.reads[paternal, maternal] = value
    _mutate(meiosis.reads, haplotypes, meiosis, meiosis.given)


@helper
def inherit(ploidy: int, from_father: float, haplotypes: int, meiosis: Meiosis, out: Array) -> None:
    """Set ``received`` from ``passed``, and add the chance of each of the child's genotypes."""
    _mutate(meiosis.passed, haplotypes, meiosis, meiosis.received)
    for paternal in range(haplotypes):
        for maternal in range(haplotypes):
            chance = meiosis.received[paternal, maternal]
            if ploidy == 1:
                out[paternal] += from_father * chance
                out[maternal] += (1 - from_father) * chance
            elif ploidy == 2:
                out[pair_index(paternal, maternal)] += (1 - 2 * UNSEEN_COPY) * chance
                for alone in (paternal, maternal):
                    out[pair_index(alone, alone)] += UNSEEN_COPY * chance


@helper
def gave_first(role: int, copies: Array, haplotypes: int, meiosis: Meiosis) -> float:
    """The probability that a parent passed on the first of two haplotypes, and not the second."""
    first = second = 1e-300
    for other in range(haplotypes):
        one, two = (
            ((other, copies[0]), (other, copies[1]))
            if role
            else ((copies[0], other), (copies[1], other))
        )
        first += meiosis.passed[one] * meiosis.given[one]
        second += meiosis.passed[two] * meiosis.given[two]
    return first / (first + second)


@helper
def describe_descent(masks: Masks, meiosis: Meiosis, descent: Descent) -> None:
    """After ``inherit``: whether the child has anything new, and whence its likeliest pair."""
    reads, passed, mutation = meiosis.reads, meiosis.passed, meiosis.mutation
    unchanged, total, likeliest_change, likeliest_pair = 0.0, 1e-300, 0.0, 0.0
    for first in range(len(masks)):
        for second in range(len(masks)):
            unchanged += passed[first, second] * reads[first, second]
            straight = meiosis.received[first, second] * reads[first, second]
            either = straight + meiosis.received[second, first] * reads[second, first]
            total += straight
            if first < second and either > likeliest_pair:
                likeliest_pair, descent.paternal = either, straight / either
            change = 0.0
            for other in range(len(masks) if first != second else 0):
                change += passed[first, other] * reads[second, other]
                change += passed[other, first] * reads[other, second]
            if change * mutation[first, second] > likeliest_change:
                likeliest_change = change * mutation[first, second]
                descent.changed = masks[first] ^ masks[second]
    descent.inherited = unchanged / total
