"""The likelihood of a cell's fragments, given the fraction of each haplotype in the sample.

A haplotype that reads show and the sample lacks is an intruder. Each in turn is explained by a
mixture over artefacts, whose chance is paid once for the locus, however many reads it explains.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES
from allelic.calling.discovery.loci import SNV
from allelic.calling.likelihood.survey import (
    EXPLANATION_COUNT,
    Cell,
    Survey,
    log_depth_likelihood,
    new_survey,
)
from allelic.calling.model.artefacts import (
    ANY_READS,
    CLEAN,
    FORWARD_READS,
    PARALOGOUS_READS,
    REVERSE_READS,
    SPECTRA,
    TO_KNOWN,
    TOUCHED,
    Library,
)
from allelic.calling.model.variation import haplotype_rate
from allelic.jit.compiled import Array, helper
from allelic.jit.lanes import LANES, load, spread, store

LEAST_LOG_LIKELIHOOD = -600.0  # its exponential is still a normal double
LEAST_SUPPORT = 4  # fragments; fewer are too often a chance
MOST_INTRUDERS = 8  # which bounds the work; errors must explain the reads of any more
ARTEFACT_CLUSTERING = 40.0  # artefacts bring neighbouring alleles more readily; tuned
LIKELIEST_ARTEFACT = 0.3  # so that none is likelier than its absence
SAFE_PRODUCT = 32  # fragments whose likelihoods can be multiplied without leaving a double's range
_OF_A_STRAND = np.isin(TOUCHED, (FORWARD_READS, REVERSE_READS))


class Scratch(NamedTuple):
    survey: Survey
    fractions: Array  # (haplotypes,) the argument of the likelihood
    own: Array  # (fragments,) each one's likelihood under the artefacts allowed for so far
    products: Array  # (explanations,) as are the next three
    reach: Array  # the share of the sample's genomes that it can turn into the intruder
    terms: Array
    shares: Array  # each one's share in explaining the first intruder


def new_scratch(fragments: int) -> Scratch:
    return Scratch(
        survey=new_survey(fragments),
        fractions=np.empty(MOST_HAPLOTYPES + 1),
        own=np.empty(fragments),
        products=np.empty(LANES),
        reach=np.zeros(LANES),
        terms=np.empty(EXPLANATION_COUNT),
        shares=np.empty(EXPLANATION_COUNT),
    )


@helper
def _without_artefacts(cell: Cell, scratch: Scratch) -> float:
    """Set each fragment's likelihood, and return the log of their product."""
    haplotypes, count, own, total = len(cell.masks), len(cell.fragments), scratch.own, 0.0
    for haplotype in range(haplotypes):
        total += scratch.fractions[haplotype] * scratch.survey.balance[haplotype]
    for index in range(count):
        own[index] = 0.0
    for haplotype in range(haplotypes):
        weight = scratch.fractions[haplotype] * scratch.survey.balance[haplotype] / total
        if weight:
            for index in range(count):
                own[index] += weight * cell.likelihoods[index * haplotypes + haplotype]
    log_product = 0.0
    for first in range(0, count, SAFE_PRODUCT):
        product = 1.0
        for index in range(first, min(first + SAFE_PRODUCT, count)):
            product *= own[index]
        log_product += math.log(product)
    return log_product


@helper
def _next_intruder(haplotypes: int, taken: int, scratch: Scratch) -> int:
    """The best supported that is not ``taken``, or -1. Each after the first needs two fragments."""
    best, most = -1, int(taken != 0)
    for haplotype in range(haplotypes):
        is_lacking = scratch.fractions[haplotype] == 0 and not taken >> haplotype & 1
        if is_lacking and scratch.survey.support[haplotype] > most:
            best, most = haplotype, scratch.survey.support[haplotype]
    return best


@helper
def _positions(cell: Cell, mask: int) -> int:
    count, last = 0, -1
    for bit in range(len(cell.alleles)):
        if mask >> bit & 1 and cell.alleles[bit].position != last:
            count, last = count + 1, cell.alleles[bit].position
    return count


@helper
def _set_reach(cell: Cell, intruder: int, scratch: Scratch) -> bool:
    """A strand misreads some bases and keeps the rest, so only the nearest genomes can become it.

    Returns whether it must also misread one of their alleles as the reference.
    """
    mask, nearest, reach, reverts = cell.masks[intruder], len(cell.alleles) + 1, 1.0, False
    if cell.kind == SNV and len(cell.alleles) > 1:
        for haplotype in range(len(cell.masks)):
            if scratch.fractions[haplotype]:
                distance = _positions(cell, mask ^ cell.masks[haplotype])
                if distance < nearest:
                    nearest, reach = distance, 0.0
                    reverts = distance > _positions(cell, mask & ~cell.masks[haplotype])
                reach += scratch.fractions[haplotype] * (distance == nearest)
    for each in range(EXPLANATION_COUNT):
        scratch.reach[each] = reach if _OF_A_STRAND[each] else 1.0
    return reverts


@helper
def _log_gains(cell: Cell, intruder: int, scratch: Scratch) -> None:
    """Set the terms to how much likelier each artefact would make the fragments."""
    products, count = scratch.products, len(cell.fragments)
    for each in range(EXPLANATION_COUNT):
        scratch.terms[each] = 0.0
    for first in range(0, count, SAFE_PRODUCT):
        product = spread(1.0)
        for index in range(first, min(first + SAFE_PRODUCT, count)):
            ratio = cell.likelihoods[index * len(cell.masks) + intruder] / scratch.own[index]
            excess = load(scratch.reach, 0) * spread(ratio) + spread(-1.0)
            product = product * (spread(1.0) + load(scratch.survey.shares, index) * excess)
        store(products, 0, product)
        for each in range(CLEAN + 1, EXPLANATION_COUNT):
            if scratch.survey.possible[each]:
                scratch.terms[each] += math.log(products[each])


@helper
def _explain(cell: Cell, intruder: int, known: int, power: float, scratch: Scratch) -> float:
    """The log gain from allowing for one intruder. The terms become the explanations' shares."""
    survey, terms, mask = scratch.survey, scratch.terms, cell.masks[intruder]
    own_support = own_alleles = 0
    for haplotype in range(len(cell.masks)):
        if scratch.fractions[haplotype]:
            own_support += survey.support[haplotype]
            own_alleles |= cell.masks[haplotype]
    # A haploid's genotype is what most of its genomes have, so only errors can outnumber it.
    outnumbers = cell.ploidy == 1 and survey.support[intruder] > max(own_support, LEAST_SUPPORT - 1)
    as_error = haplotype_rate(SPECTRA[0], cell.alleles, mask, known, ARTEFACT_CLUSTERING)
    as_paralog = haplotype_rate(SPECTRA[1], cell.alleles, mask, known, ARTEFACT_CLUSTERING)
    # Part of what an earlier artefact brought comes as readily as a neighbouring allele.
    part = ARTEFACT_CLUSTERING if mask & known & ~own_alleles else 1.0

    reverts = _set_reach(cell, intruder, scratch)
    _log_gains(cell, intruder, scratch)
    peak = total = 0.0
    for each in range(CLEAN + 1, EXPLANATION_COUNT):
        allele_rate = as_paralog if TOUCHED[each] == PARALOGOUS_READS else as_error
        allele_rate *= TO_KNOWN[each] if reverts and _OF_A_STRAND[each] else 1.0
        allele_rate = allele_rate if mask & ~known else TO_KNOWN[each] * part
        chance = min(survey.rates[intruder, each] * allele_rate, LIKELIEST_ARTEFACT)
        if outnumbers and (TOUCHED[each] == ANY_READS or TOUCHED[each] == PARALOGOUS_READS):
            chance = 0.0
        terms[each] = power * terms[each] + math.log(chance) if chance else -math.inf
        peak = max(peak, terms[each])
    for each in range(EXPLANATION_COUNT):
        terms[each] = math.exp(max(terms[each] - peak, LEAST_LOG_LIKELIHOOD))
        total += terms[each]
    for each in range(EXPLANATION_COUNT):
        terms[each] /= total
    return peak + math.log(total)


@helper
def _admit(cell: Cell, intruder: int, scratch: Scratch) -> None:
    """Give the intruder just explained its expected share of each fragment."""
    for index in range(len(cell.fragments)):
        taken, given, shares = 0.0, 0.0, scratch.survey.shares[index]
        for each in range(EXPLANATION_COUNT):
            taken += scratch.terms[each] * shares[each]
            given += scratch.terms[each] * shares[each] * scratch.reach[each]
        shown = cell.likelihoods[index * len(cell.masks) + intruder]
        scratch.own[index] += given * shown - taken * scratch.own[index]


@helper
def log_likelihood(library: Library, cell: Cell, scratch: Scratch) -> float:
    """Of ``scratch.fractions``, in a cell that has been surveyed. It sets ``scratch.shares``."""
    power, haplotypes, known, taken = scratch.survey.power[0], len(cell.masks), 0, 0
    total = power * _without_artefacts(cell, scratch)
    total += log_depth_likelihood(cell, scratch.survey, scratch.fractions)
    for haplotype in range(haplotypes):
        known |= cell.masks[haplotype] if scratch.fractions[haplotype] else 0
    for each in range(EXPLANATION_COUNT):
        scratch.shares[each] = each == CLEAN
    last = -1
    for rank in range(MOST_INTRUDERS):
        intruder = _next_intruder(haplotypes, taken, scratch)
        if intruder < 0:
            break
        if rank:
            _admit(cell, last, scratch)
            known |= cell.masks[last] if scratch.terms[CLEAN] < 0.5 else 0
        total += _explain(cell, intruder, known, power, scratch)
        last, taken = intruder, taken | 1 << intruder
        if rank == 0:
            for each in range(EXPLANATION_COUNT):
                scratch.shares[each] = scratch.terms[each]
    return float(total)
