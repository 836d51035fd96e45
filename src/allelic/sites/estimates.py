"""Frequencies, standard errors, inbreeding and a Hardy-Weinberg test for many sites at once.

A cell is one group of samples at one site. A pattern is what one or more of its samples show:
the same likelihoods, or the same called genotype.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.genetics.gene_counting import expected_copies, fit
from allelic.genetics.genotypes import Floats, Ints, genotype_count, genotype_index
from allelic.genetics.site_workspace import PLOIDY, Workspace, load, new_workspace
from allelic.jit.compiled import Array, Row, helper, kernel, row_type

GT, PL, GL = 1, 2, 4  # the sources of a pattern
PATTERN = row_type(
    repeats=np.int32,
    ploidy=np.int32,  # 0 if it says nothing
    source=np.int32,
    first_value=np.int32,
)
# Below this p-value, frequencies that assume equilibrium would be biased, so F is allowed for.
INBRED_BELOW = 1e-4
NUDGE = 1e-6
WORST_PHRED = 2000
_FROM_PHRED = 10 ** (-np.arange(WORST_PHRED + 1) / 10)


class Patterns(NamedTuple):
    alleles: Ints  # [cells]
    first_pattern: Ints  # [cells + 1]
    patterns: Array  # of PATTERN
    values: (
        Array  # float32: phred values from 0 to WORST_PHRED, or a called genotype's sorted alleles
    )


class Estimates(NamedTuple):
    """NaN stands for what the data cannot tell."""

    samples: Ints  # [cells]: those that carry information
    sources: Ints  # [cells]: GT, PL and GL, or-ed together
    inbreeding: Floats  # [cells]
    hwe_p: Floats  # [cells]
    frequencies: Floats  # each cell's alleles in turn
    standard_errors: Floats


class _Scratch(NamedTuple):
    likelihoods: Floats  # [patterns, genotypes]
    ploidy: Ints  # [patterns]
    fits: Floats  # [2, alleles]: without inbreeding and with it
    copies: Floats  # [2, alleles]
    information: Floats  # [alleles, alleles]
    free: Ints  # [alleles]


def estimate_sites(data: Patterns, most_genotypes: int) -> Estimates:
    cells, alleles = len(data.alleles), int(data.alleles.max(initial=1))
    rows = int(np.diff(data.first_pattern).max(initial=0))
    out = Estimates(
        np.zeros(cells, np.int64),
        np.zeros(cells, np.int64),
        *(np.full(size, np.nan) for size in (cells, cells, *[data.alleles.sum()] * 2)),
    )
    scratch = _Scratch(
        np.empty((rows, most_genotypes)),
        np.empty(rows, np.int64),
        np.empty((2, alleles)),
        np.empty((2, alleles)),
        np.empty((alleles, alleles)),
        np.empty(alleles, np.int64),
    )
    _estimate(data, scratch, new_workspace(rows, most_genotypes, alleles), out)
    return out


@kernel
def _estimate(data: Patterns, scratch: _Scratch, work: Workspace, out: Estimates) -> None:
    end = 0
    for cell in range(len(data.alleles)):
        alleles = data.alleles[cell]
        start, end = end, end + alleles
        patterns = data.patterns[data.first_pattern[cell] : data.first_pattern[cell + 1]]
        for row in range(len(patterns)):
            pattern = patterns[row]
            _unpack(pattern, data.values, alleles, scratch.likelihoods[row], work.genotype)
            scratch.ploidy[row], work.repeats[row] = pattern.ploidy, pattern.repeats
            out.sources[cell] |= pattern.source if pattern.ploidy else 0
        load(scratch.likelihoods, scratch.ploidy[: len(patterns)], alleles, work)
        inbreeding, p_value = _fit_both_models(alleles, scratch.fits, work)
        for block in range(work.block_count[0]):
            out.samples[cell] += round(work.sizes[block])
        if out.samples[cell]:
            out.inbreeding[cell], out.hwe_p[cell] = inbreeding, p_value
            inbred = inbreeding > 0 and p_value < INBRED_BELOW
            frequencies, errors = scratch.fits[int(inbred)], out.standard_errors[start:end]
            for allele in range(alleles):
                out.frequencies[start + allele] = frequencies[allele]
            _standard_errors(frequencies, inbreeding if inbred else 0.0, scratch, work, errors)


@helper
def _unpack(pattern: Row, values: Array, alleles: int, out: Floats, genotype: Ints) -> None:
    """Write a pattern's linear likelihoods."""
    first, genotypes = pattern.first_value, genotype_count(alleles, pattern.ploidy)
    if pattern.ploidy == 0:
        return
    if pattern.source == GT:
        for index in range(genotypes):
            out[index] = 0.0
        for copy in range(pattern.ploidy):
            genotype[copy] = values[first + copy]
        out[genotype_index(genotype, pattern.ploidy)] = 1.0
        return
    for index in range(genotypes):
        phred = values[first + index]
        whole = int(phred)
        out[index] = _FROM_PHRED[whole] if whole == phred else math.exp(phred * -math.log(10) / 10)


@helper
def _fit_both_models(alleles: int, fits: Floats, work: Workspace) -> tuple[float, float]:
    """Fit with F = 0 and with F free. Returns F and the likelihood-ratio test's p-value."""
    inbreeding = gain = 0.0
    for bound in range(2):
        frequencies = fits[bound]
        for allele in range(alleles):
            frequencies[allele] = fits[0, allele] if bound else 1 / alleles
        inbreeding, log_likelihood = fit(alleles, -float(bound), float(bound), frequencies, work)
        gain = log_likelihood - gain
        blocks, present = work.block_count[0], 0
        for allele in range(alleles):
            present += frequencies[allele] > 0
        if present < 2 or blocks == 0 or work.blocks[blocks - 1, PLOIDY] == 1:
            return math.nan, math.nan
    return inbreeding, math.erfc(math.sqrt(max(gain, 0.0)))


@helper
def _standard_errors(
    frequencies: Floats, inbreeding: float, scratch: _Scratch, work: Workspace, out: Floats
) -> None:
    """From the observed information, found by nudging each frequency and repeating the E-step.

    The free alleles are those present, but for the commonest, which takes up the slack.
    """
    alleles, free, information = len(out), scratch.free, scratch.information
    commonest = size = 0
    for allele in range(alleles):
        out[allele] = 0.0
        commonest = allele if frequencies[allele] > frequencies[commonest] else commonest
    for allele in range(alleles):
        if frequencies[allele] > 0 and allele != commonest:
            free[size] = allele
            size += 1
    point, copies = scratch.copies[0], scratch.copies[1]
    for nudged in range(-1, size if size else -1):  # first not at all
        for allele in range(alleles):
            point[allele] = frequencies[allele]
        step = NUDGE * frequencies[free[nudged]] if nudged >= 0 else 0.0
        point[free[max(nudged, 0)]] += step
        point[commonest] -= step
        expected_copies(point, alleles, inbreeding, inbreeding > 0, copies, work)
        for row in range(size):
            score = copies[free[row]] / point[free[row]] - copies[commonest] / point[commonest]
            # The last column, which is never a free allele's, keeps the score before any nudge.
            information[row, nudged] = (information[row, -1] - score) / step if step else score
    identified, total = _invert(information, size), 0.0
    for row in range(size):
        out[free[row]] = math.sqrt(information[row, row]) if identified else math.nan
        for column in range(size):
            total += information[row, column]
    out[commonest] = math.sqrt(total) if identified else math.nan


@helper
def _invert(matrix: Floats, size: int) -> bool:
    """Gauss-Jordan inversion in place. False if the matrix is not positive definite."""
    for pivot in range(size):
        divisor = matrix[pivot, pivot]
        if not divisor > 1e-4:
            return False
        matrix[pivot, pivot] = 1.0
        for column in range(size):
            matrix[pivot, column] /= divisor
        for row in range(size):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return True
