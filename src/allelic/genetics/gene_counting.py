"""Allele frequencies at one site, by gene-counting EM over genotype likelihoods.

Make one ``Workspace`` per thread with ``new_workspace``, then call ``count_genes`` from a kernel.
The genotypes' number, order and priors are in ``genotypes``.
"""

import math

from allelic.fitting.squarem import best_stride, leap_from
from allelic.genetics.genotypes import (
    Floats,
    Ints,
    first_genotype,
    genotype_priors,
    next_genotype,
)
from allelic.genetics.site_workspace import (
    END,
    GENOTYPES,
    PLOIDY,
    START,
    Workspace,
    load,
    new_workspace,
)
from allelic.jit.compiled import helper
from allelic.jit.sums import dot

__all__ = ["Workspace", "count_genes", "expected_copies", "fit", "new_workspace"]

TOLERANCE = 1e-7
MOST_STEPS = 600
FEWEST_COPIES = 1e-4  # an allele with fewer expected copies than this is absent
TINY = 1e-300

# Rows of Workspace.points. A point is the allele frequencies, then the share of heterozygotes.
CURRENT, ONCE, TWICE, LEAP = range(4)


@helper
def count_genes(
    likelihoods: Floats,
    ploidy: Ints,
    alleles: int,
    lowest_f: float,
    highest_f: float,
    frequencies: Floats,
    work: Workspace,
) -> tuple[float, float]:
    """Write the estimates to ``frequencies[:alleles]``; return F and the log-likelihood.

    ``likelihoods`` is [samples, genotypes], linear and in VCF order. ``ploidy`` is [samples], 0
    for a sample to leave out. Samples whose likelihoods are all equal are left out too. The
    inbreeding coefficient F is estimated between the two bounds; equal bounds fix it.
    """
    load(likelihoods, ploidy, alleles, work)
    for allele in range(alleles):
        frequencies[allele] = 1 / alleles
    return fit(alleles, lowest_f, highest_f, frequencies, work)


@helper
def fit(
    alleles: int, lowest_f: float, highest_f: float, frequencies: Floats, work: Workspace
) -> tuple[float, float]:
    """``count_genes`` on the loaded samples, starting from ``frequencies``.

    Each round takes three EM steps and leaps along the last two, which is the SQUAREM scheme.
    """
    once, leap = work.points[ONCE], work.points[LEAP]
    size, merged = alleles + (lowest_f < highest_f), lowest_f == highest_f > 0
    for allele in range(alleles):
        leap[allele] = frequencies[allele]
    if work.block_count[0] == 0:
        return min(max(0.0, lowest_f), highest_f), 0.0
    leap[alleles] = _heterozygosity(leap, alleles, work)
    longest, genes = 4.0, 0.0
    for step in range(MOST_STEPS):
        reached = step % LEAP
        point, out = work.points[reached - 1], work.points[reached]  # CURRENT follows LEAP
        inbreeding = _inbreeding(point, point[alleles], alleles, lowest_f, highest_f, work)
        out[alleles] = expected_copies(point, alleles, inbreeding, merged, out, work)
        genes = _normalise(out, alleles)
        if reached == ONCE and _distance(point, out, size) * longest < TOLERANCE:
            break
        if reached == TWICE:
            longest = max(4.0, min(4 * _leap(alleles, size, longest, work), 1e4))
    for allele in range(alleles):
        frequencies[allele] = once[allele] if once[allele] * genes > FEWEST_COPIES else 0.0
    _normalise(frequencies, alleles)
    inbreeding = _inbreeding(frequencies, once[alleles], alleles, lowest_f, highest_f, work)
    return inbreeding, _log_likelihood(frequencies, alleles, inbreeding, work)


@helper
def expected_copies(
    frequencies: Floats, alleles: int, inbreeding: float, merged: bool, out: Floats, work: Workspace
) -> float:
    """The E-step: write each allele's expected copies to ``out``; return the heterozygotes' share.

    If ``merged``, copies that are identical by descent count once.
    """
    for allele in range(alleles):
        out[allele] = 0.0
    heterozygotes, homozygotes, genotype = 0.0, TINY, work.genotype
    for block in range(work.block_count[0]):
        ploidy = work.blocks[block, PLOIDY]
        start, end = work.blocks[block, START], work.blocks[block, END]
        _marginalise(frequencies, alleles, inbreeding, block, work)
        shares, weights = work.marginals[start:end], work.weights[start:end]
        for sample in range(len(shares)):
            shares[sample] = weights[sample] / shares[sample]
        first_genotype(genotype, ploidy)
        for index in range(work.blocks[block, GENOTYPES]):
            support = dot(work.likelihoods[index, start:end], shares)
            carriers = support * work.priors[index]
            for copy in range(ploidy):
                out[genotype[copy]] += carriers
            if genotype[0] != genotype[ploidy - 1]:
                heterozygotes += carriers
            elif ploidy > 1:
                homozygotes += carriers
                if merged:
                    by_descent = support * inbreeding * frequencies[genotype[0]]
                    out[genotype[0]] -= (ploidy - 1) * by_descent
            next_genotype(genotype, ploidy)
    return heterozygotes / (heterozygotes + homozygotes)


@helper
def _leap(alleles: int, size: int, longest: float, work: Workspace) -> float:
    """Extrapolate two steps as far as stays possible, and return the stride. Stride 1 is TWICE."""
    points, speed, bend = work.points, 0.0, 0.0
    for axis in range(size):
        speed += (points[ONCE, axis] - points[CURRENT, axis]) ** 2
        bend += (points[TWICE, axis] - 2 * points[ONCE, axis] + points[CURRENT, axis]) ** 2
    stride = best_stride(speed, bend, longest)
    most_copies = work.blocks[work.block_count[0] - 1, PLOIDY]
    while True:
        possible, commonest = True, 0.0
        for axis in range(alleles + 1):
            start, once, twice = points[CURRENT, axis], points[ONCE, axis], points[TWICE, axis]
            points[LEAP, axis] = leap_from(start, once, twice, stride)
            if points[TWICE, axis] < TOLERANCE**2:
                points[LEAP, axis] = points[TWICE, axis]
            elif axis < size:
                possible &= 0 < points[LEAP, axis] <= 1
            if axis < alleles:
                commonest = max(commonest, points[LEAP, axis])
        if size > alleles:  # every heterozygote holds a copy of a rarer allele
            possible &= points[LEAP, alleles] <= most_copies * (1 - commonest)
        if possible or stride == 1:
            return stride
        stride = stride / 2 + 0.5 if stride > 1.2 else 1.0


@helper
def _marginalise(
    frequencies: Floats, alleles: int, inbreeding: float, block: int, work: Workspace
) -> None:
    """Set the block's genotype priors, and the probability of each of its samples' data."""
    start, end = work.blocks[block, START], work.blocks[block, END]
    ploidy, marginals = work.blocks[block, PLOIDY], work.marginals[start:end]
    genotype_priors(frequencies, alleles, ploidy, inbreeding, work.genotype, work.priors)
    for sample in range(len(marginals)):
        marginals[sample] = TINY
    for index in range(work.blocks[block, GENOTYPES]):
        prior, likelihoods = work.priors[index], work.likelihoods[index, start:end]
        for sample in range(len(marginals)):
            marginals[sample] += prior * likelihoods[sample]


@helper
def _log_likelihood(frequencies: Floats, alleles: int, inbreeding: float, work: Workspace) -> float:
    total = 0.0
    for block in range(work.block_count[0]):
        _marginalise(frequencies, alleles, inbreeding, block, work)
        start, end = work.blocks[block, START], work.blocks[block, END]
        for sample in range(start, end):
            total += work.weights[sample] * math.log(work.marginals[sample])
    return total


@helper
def _inbreeding(
    frequencies: Floats,
    observed: float,
    alleles: int,
    lowest: float,
    highest: float,
    work: Workspace,
) -> float:
    """F as one minus observed over expected heterozygosity, within its bounds."""
    expected = _heterozygosity(frequencies, alleles, work) if lowest < highest else 0.0
    return min(max(1 - observed / expected if expected > 0 else 0.0, lowest), highest)


@helper
def _heterozygosity(frequencies: Floats, alleles: int, work: Workspace) -> float:
    """The share of heterozygotes at F = 0, among the samples that could be one."""
    heterozygotes, samples = 0.0, TINY
    for block in range(work.block_count[0]):
        ploidy = work.blocks[block, PLOIDY]
        if ploidy > 1:
            size = work.sizes[block]
            samples += size
            for allele in range(alleles):
                heterozygotes += size * (frequencies[allele] - frequencies[allele] ** ploidy)
    return heterozygotes / samples


@helper
def _normalise(values: Floats, size: int) -> float:
    total = 0.0
    for index in range(size):
        total += values[index]
    for index in range(size):
        values[index] /= total
    return total


@helper
def _distance(left: Floats, right: Floats, size: int) -> float:
    distance = 0.0
    for index in range(size):
        distance = max(distance, abs(left[index] - right[index]))
    return distance
