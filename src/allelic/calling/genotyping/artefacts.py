"""What makes an artefact plausible at a locus: which reads it could touch, and their traits."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES
from allelic.calling.evidence.fragments import BACKWARD, FORWARD, TELLING, TOP_MAPQ
from allelic.calling.model import (
    EXCESS_DEPTH,
    EXPLANATIONS,
    FEW_FOREIGN,
    FOREIGN_COPY,
    FOREIGN_TRAITS,
    FORWARD_BURST,
    LOW_MAPQ,
    MINORITY,
    MISMATCHES,
    ODDNESS,
    READ_ENDS,
    REVERSE_BURST,
    TRACE,
    TRAIT_EDGES,
    TRAITS,
)
from allelic.jit.compiled import Array, Row, helper
from allelic.reads.batch import GRAIN

# The share of a diploid's reads that each artefact takes.
_TRACE, _MINORITY, _FEW_FOREIGN, _FOREIGN_COPY, _AT_ENDS = 0.06, 0.16, 0.22, 0.5, 0.5
_BURST, _BURST_IF_POOR, _OTHER_STRAND_IF_POOR = 0.2, 0.6, 0.2
_READ_END = 8
_NEAR_GRAINS, _FAR_GRAINS = 6, 16  # the stretch on each side of a locus that gives its usual depth
_TRAITS, _EXPLANATIONS = len(TRAITS), len(EXPLANATIONS)


class Survey(NamedTuple):
    """Of one cell. Tables by haplotype have a last row for all the fragments."""

    shares: Array  # (fragments, explanations) the chance that the artefact made each fragment
    poor: Array  # (fragments,) the square of each one's share of poor bases
    reads: Array  # (explanations,) the sum of the shares
    support: Array  # (haplotypes,) the fragments that favour only this one
    sums: Array  # (haplotypes, traits)
    bins: Array  # (haplotypes, traits)
    foreignness: Array  # (haplotypes, explanations) how much the traits favour each


def new_survey(fragments: int) -> Survey:
    most = MOST_HAPLOTYPES + 2
    return Survey(
        np.zeros((fragments, _EXPLANATIONS)),
        np.empty(fragments),
        np.empty(_EXPLANATIONS),
        np.empty(most, np.int64),
        np.empty((most, _TRAITS)),
        np.empty((most, _TRAITS), np.int64),
        np.ones((most, _EXPLANATIONS)),
    )


@helper
def set_shares(fragments: Array, ploidy: int, survey: Survey) -> None:
    scale, at_ends = min(1.0, 2 / ploidy), 0
    for index in range(len(fragments)):
        at_ends += fragments[index].to_end < _READ_END
    # Where every read ends at the same place, as in amplicons, that is no cause for doubt.
    end_share = _AT_ENDS * (1 - at_ends / len(fragments))
    for explanation in range(_EXPLANATIONS):
        survey.reads[explanation] = 0.0
    for index in range(len(fragments)):
        fragment, shares = fragments[index], survey.shares[index]
        survey.poor[index] = fragment.poor * fragment.poor
        hit = (_BURST + _BURST_IF_POOR * fragment.poor) * scale
        spared = _OTHER_STRAND_IF_POOR * fragment.poor * scale
        shares[TRACE], shares[MINORITY] = _TRACE * scale, _MINORITY * scale
        shares[FORWARD_BURST] = hit if fragment.strands == FORWARD else spared
        shares[REVERSE_BURST] = hit if fragment.strands == BACKWARD else spared
        shares[READ_ENDS] = end_share * (fragment.to_end < _READ_END)
        shares[FEW_FOREIGN], shares[FOREIGN_COPY] = _FEW_FOREIGN * scale, _FOREIGN_COPY * scale
        for explanation in range(_EXPLANATIONS):
            survey.reads[explanation] += shares[explanation]


@helper
def sum_traits(fragments: Array, likelihoods: Array, haplotypes: int, survey: Survey) -> None:
    for haplotype in range(haplotypes + 1):
        survey.support[haplotype] = 0
        for trait in range(_TRAITS):
            survey.sums[haplotype, trait] = 0.0
    for index in range(len(fragments)):
        fragment, favourite, rivals = fragments[index], 0, 0
        for haplotype in range(haplotypes):
            is_rival = likelihoods[index * haplotypes + haplotype] > TELLING
            favourite, rivals = favourite + haplotype * is_rival, rivals + is_rival
        for row in (haplotypes, favourite):
            survey.support[row] += 1
            survey.sums[row, MISMATCHES] += fragment.mismatches
            survey.sums[row, ODDNESS] += fragment.odd
            survey.sums[row, LOW_MAPQ] += TOP_MAPQ - fragment.mapq
            if rivals > 1:
                break


@helper
def depth_ratio(coverage: Array, locus: Row) -> float:
    """The depth at a locus over that of its better-covered side."""
    here, left, right = locus.start // GRAIN, 0.0, 0.0
    for distance in range(_NEAR_GRAINS, _FAR_GRAINS):
        left += coverage[max(here - distance, 0)]
        right += coverage[min(here + distance, len(coverage) - 1)]
    return float(coverage[here] * (_FAR_GRAINS - _NEAR_GRAINS) / max(left, right, 1.0))


@helper
def _discounted(ratio: float) -> float:
    """The traits go together, so their evidence counts only to the power of three quarters."""
    return math.sqrt(ratio * math.sqrt(ratio))


@helper
def judge_traits(true_traits: Array, depth: float, haplotypes: int, survey: Survey) -> None:
    """Bin each haplotype's traits, and weigh them as a foreign allele's against a true one's."""
    for haplotype in range(haplotypes):
        own, ratio = survey.support[haplotype], 1.0
        others = survey.support[haplotypes] - own
        if own == 0 and haplotype != 1:  # it is neither an intruder nor the main haplotype
            continue
        for trait in range(_TRAITS):
            value = survey.sums[haplotype, trait] / max(own, 1)
            if trait == EXCESS_DEPTH:  # the last trait, and one that a few reads would not show
                survey.foreignness[haplotype, FEW_FOREIGN], value = _discounted(ratio), depth
            elif trait != LOW_MAPQ:
                rest = survey.sums[haplotypes, trait] - survey.sums[haplotype, trait]
                value = value - rest / others if others else 0.0
            level = 0
            for edge in range(TRAIT_EDGES.shape[1]):
                level += value >= TRAIT_EDGES[trait, edge]
            survey.bins[haplotype, trait] = level
            ratio *= FOREIGN_TRAITS[trait, level] / true_traits[trait, level]
        survey.foreignness[haplotype, FOREIGN_COPY] = _discounted(ratio)
