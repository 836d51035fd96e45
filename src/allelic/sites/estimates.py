"""Frequencies, standard errors, inbreeding and a Hardy-Weinberg test for many sites at once.

A cell is one group of samples at one site.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.files.variant_batches import Fields, RecordError
from allelic.genetics.gene_counting import expected_copies, fit
from allelic.genetics.genotypes import MAX_PLOIDY, Floats, Ints
from allelic.genetics.site_workspace import PLOIDY, Workspace, load, new_workspace
from allelic.jit.compiled import Array, helper, kernel
from allelic.sites.evidence import (
    CELL,
    FINE,
    GT,
    LPL,
    MAX_ALLELES,
    MAX_GENOTYPES,
    MAX_LIKELIHOODS,
    TOO_COMPLEX,
    Evidence,
    gather,
    new_evidence,
)

# Below this p-value, frequencies that assume equilibrium would be biased, so F is allowed for.
INBRED_BELOW = 1e-4
NUDGE = 1e-6  # of a frequency, to find the likelihood's curvature
_DIPLOID_GENOTYPES = 3  # what a dosage alone stands for
_FEW_GENOTYPES = 32  # sites with more get scratch of their own, so that the usual one stays small


class Members(NamedTuple):
    """The samples of each group."""

    samples: Ints  # group by group
    bounds: Ints  # [groups + 1]


class Estimates(NamedTuple):
    """NaN stands for what the data cannot tell."""

    alleles: Ints  # [sites]: without <NON_REF>, which is no allele of its own
    first_allele: Ints  # [sites]: its row in the last two arrays
    samples: Floats  # [sites, groups]: those that carry information
    sources: Ints  # [sites, groups]: a bit for each field that was used
    inbreeding: Floats  # [sites, groups]
    hwe_p: Floats  # [sites, groups]
    frequencies: Floats  # [each site's alleles in turn, groups]
    standard_errors: Floats


class _Scratch(NamedTuple):
    cell: Array  # one CELL
    fits: Floats  # [2, alleles]: without inbreeding and with it
    copies: Floats  # [2, alleles]
    information: Floats  # [alleles, alleles]
    free: Ints  # [alleles]


def estimate_sites(sites: Array, fields: Fields, members: Members) -> Estimates:
    """Raises a ``RecordError`` of one of the ``PROBLEMS``, the site's number and the sample."""
    alleles, groups = sites["alleles"] - (sites["unspecified"] > 0), len(members.bounds) - 1
    out = Estimates(
        alleles,
        alleles.cumsum() - alleles,
        np.zeros((len(sites), groups)),
        np.zeros((len(sites), groups), np.int64),
        *np.full((2, len(sites), groups), np.nan),
        *np.full((2, alleles.sum(), groups), np.nan),
    )
    ploidy = np.maximum(fields.widths[:, GT], 2 * (fields.widths[:, LPL] > 0))
    genotypes = np.maximum(_most_genotypes(alleles, ploidy), fields.widths.max(axis=1))
    samples = int(np.diff(members.bounds).max())
    size_class = np.log2(genotypes.clip(_FEW_GENOTYPES)).round(1)
    for chosen in (np.flatnonzero(size_class == size) for size in np.unique(size_class)):
        widest = int(min(genotypes[chosen].max(initial=_DIPLOID_GENOTYPES), MAX_GENOTYPES))
        most = int(min(alleles[chosen].max(), MAX_ALLELES))
        # A GP adds to a row for each genotype, in each of a few ploidies.
        rows = samples + 4 * widest
        work = new_workspace(min(rows, MAX_LIKELIHOODS // widest), widest, most)
        evidence, cell = new_evidence(samples, widest, work.repeats), np.zeros(1, CELL)
        fits, copies = np.empty((2, 2, most))
        scratch = _Scratch(cell, fits, copies, np.empty((most, most)), np.empty(most, np.int64))
        if problem := _estimate(sites, chosen, fields, members, evidence, scratch, work, out):
            raise RecordError(problem, sites["number"][cell["site"][0]], cell["sample"][0])
    return out


def _most_genotypes(alleles: Ints, ploidy: Ints) -> Floats:
    count = np.ones(len(alleles))
    for copy in range(min(ploidy.max(initial=0), MAX_PLOIDY)):
        count = np.where(copy < ploidy, count * (alleles + copy) / (copy + 1), count)
    return count


@kernel
def _estimate(
    sites: Array,
    chosen: Ints,
    fields: Fields,
    members: Members,
    evidence: Evidence,
    scratch: _Scratch,
    work: Workspace,
    out: Estimates,
) -> int:
    cell = scratch.cell[0]
    for site in chosen:
        cell.site, cell.alleles, cell.unspecified = site, out.alleles[site], sites[site].unspecified
        for group in range(len(members.bounds) - 1):
            samples = members.samples[members.bounds[group] : members.bounds[group + 1]]
            if cell.alleles > MAX_ALLELES:
                return TOO_COMPLEX
            problem = gather(fields, samples, cell, evidence)
            if problem:
                return problem
            load(evidence.likelihoods, evidence.ploidy[: cell.rows], cell.alleles, work)
            if work.block_count[0]:
                out.sources[site, group] = cell.sources
                _estimate_cell(site, group, scratch, work, out)
    return FINE


@helper
def _estimate_cell(
    site: int, group: int, scratch: _Scratch, work: Workspace, out: Estimates
) -> None:
    alleles, first = out.alleles[site], out.first_allele[site]
    inbreeding, p_value = _fit_both_models(alleles, scratch.fits, work)
    out.inbreeding[site, group], out.hwe_p[site, group] = inbreeding, p_value
    for block in range(work.block_count[0]):
        out.samples[site, group] += work.sizes[block]
    inbred = inbreeding > 0 and p_value < INBRED_BELOW
    frequencies, errors = (
        scratch.fits[int(inbred)],
        out.standard_errors[first : first + alleles, group],
    )
    for allele in range(alleles):
        out.frequencies[first + allele, group] = frequencies[allele]
    _standard_errors(frequencies, inbreeding if inbred else 0.0, scratch, work, errors)


@helper
def _fit_both_models(alleles: int, fits: Floats, work: Workspace) -> tuple[float, float]:
    """Fit with F = 0 and with F free. Returns F and the likelihood-ratio test's p-value."""
    inbreeding = gain = 0.0
    for bound in range(2):  # on either side of F. A loop, so that ``fit`` is compiled in only once
        frequencies = fits[bound]
        for allele in range(alleles):
            frequencies[allele] = fits[0, allele] if bound else 1 / alleles
        inbreeding, log_likelihood = fit(alleles, -float(bound), float(bound), frequencies, work)
        gain = log_likelihood - gain  # at the end, the second fit's less the first's
        blocks, present = work.block_count[0], 0
        for allele in range(alleles):
            present += frequencies[allele] > 0
        if present < 2 or blocks == 0 or work.blocks[blocks - 1, PLOIDY] == 1:
            return math.nan, math.nan
    return inbreeding, math.erfc(math.sqrt(max(gain, 0.0)))  # chi-square, one degree of freedom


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
