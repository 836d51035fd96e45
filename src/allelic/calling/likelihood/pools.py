"""The likelihood in a pool, where each haplotype may have any fraction.

A haplotype at fraction f is one copy of a genome of ploidy 1 / f, so the artefacts that could mimic
it are the usual ones at that scale. Evidence is not tempered: hot spots of error take that place.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import Masks
from allelic.calling.evidence.fragments import TELLING, Evidence
from allelic.calling.genotypes import Hypotheses
from allelic.calling.likelihood.cells import cell_at, likeliest
from allelic.calling.likelihood.fractions import (
    LEAST_LOG_LIKELIHOOD,
    SAFE_PRODUCT,
    Scratch,
    log_likelihood,
    new_scratch,
)
from allelic.calling.likelihood.survey import Cell, survey_cell
from allelic.calling.model.artefacts import CLEAN, Libraries, Library
from allelic.calling.model.spectrum import FRACTIONS, LOG_STEP, STEPS_PER_OCTAVE
from allelic.jit.compiled import Array, Row, helper, kernel, row_type

_MOST_ROUNDS, _SETTLED = 50, 0.02  # EM stops once no haplotype moves by so many fragments
_LEAST_FRAGMENTS = 0.5  # a haplotype that is expected to have fewer is absent

Share = Row
SHARE = row_type(
    known="i8",  # the alleles of the commoner haplotypes
    locus="i4",
    sample="i4",
    haplotype="i4",
    fraction="f4",  # by maximum likelihood
    fragments="f4",  # expected at that fraction
    error_rate="f4",  # the usual chance that another haplotype's fragment looks like this one
    # Against the likelihood at that fraction: at 0, with artefacts allowed for, and on the grid.
    absent="f8",
    by_fraction=("f8", len(FRACTIONS)),
    winner="u1",  # the likeliest explanation of its reads, if it is absent
)


class _Work(NamedTuple):
    shares: Array  # (haplotypes,) of the reads, as is the next
    sums: Array
    ratios: Array  # (fragments,) a haplotype's likelihood over that of the others together


def weigh_pools(
    hypotheses: Hypotheses, evidence: Evidence, libraries: Libraries, pooled: Array
) -> Array:
    """A SHARE row for each haplotype that reads show in the ``pooled`` cells, by cell."""
    return _shares(hypotheses, evidence, libraries, pooled, every=False)


def weigh_haplotypes(hypotheses: Hypotheses, evidence: Evidence, libraries: Libraries) -> Array:
    """(haplotypes, samples) SHARE rows. With no reads, all fractions are as likely."""
    first = hypotheses.haplotypes.first
    rows = _shares(hypotheses, evidence, libraries, evidence.sizes > 0, every=True)
    table = np.zeros((first[-1], len(libraries)), SHARE)
    table["absent"] = table["by_fraction"] = 1
    table[first[rows["locus"]] + rows["haplotype"], rows["sample"]] = rows
    return table


def _shares(
    hypotheses: Hypotheses, evidence: Evidence, libraries: Libraries, pooled: Array, *, every: bool
) -> Array:
    counts = np.diff(hypotheses.haplotypes.first)
    out = np.zeros((pooled * counts[:, None]).sum(), SHARE)
    untempered = libraries.copy()
    untempered["overdispersion"] = 0
    scratch = new_scratch(evidence.sizes.max(initial=0))
    work = _Work._make(map(np.empty_like, (scratch.fractions, scratch.fractions, scratch.own)))
    return out[: _weigh_pools(hypotheses, evidence, untempered, pooled, every, scratch, work, out)]


@helper
def _fit_shares(cell: Cell, support: Array, work: _Work) -> None:
    """EM for the weights of a mixture whose components are known."""
    haplotypes, count, shares, sums = len(cell.masks), len(cell.fragments), work.shares, work.sums
    for haplotype in range(haplotypes):
        shares[haplotype] = (support[haplotype] + 0.01) / count
    for _ in range(_MOST_ROUNDS):
        for haplotype in range(haplotypes):
            sums[haplotype] = 0.0
        for index in range(count):
            row, total = cell.likelihoods[index * haplotypes :], 0.0
            for haplotype in range(haplotypes):
                total += shares[haplotype] * row[haplotype]
            scale = 1 / total
            for haplotype in range(haplotypes):
                sums[haplotype] += row[haplotype] * scale
        moved = 0.0
        for haplotype in range(haplotypes):
            moved = max(moved, abs(sums[haplotype] - count) * shares[haplotype])
            shares[haplotype] *= sums[haplotype] / count
        if moved < _SETTLED:
            break
    for haplotype in range(haplotypes):
        if shares[haplotype] * count < min(_LEAST_FRAGMENTS, count / (2 * haplotypes)):
            shares[haplotype] = 0.0


@helper
def _set_fractions(masks: Masks, without: int, work: _Work, scratch: Scratch) -> None:
    """The fitted fractions, less those of one haplotype and of the rarer ones that arose on it.

    If none is left, the reference has all.
    """
    haplotypes, total = len(masks), 0.0
    for haplotype in range(haplotypes):
        fraction = work.shares[haplotype] / scratch.survey.balance[haplotype]
        is_gone = (
            without >= 0
            and masks[haplotype] & masks[without] == masks[without]
            and work.shares[haplotype] <= work.shares[without]
        )
        scratch.fractions[haplotype] = 0.0 if is_gone else fraction
        total += scratch.fractions[haplotype]
    for haplotype in range(haplotypes):
        scratch.fractions[haplotype] = (
            scratch.fractions[haplotype] / total if total else haplotype == 0
        )


@helper
def _log_ratio(ratios: Array, share: float) -> float:
    total = 0.0
    for first in range(0, len(ratios), SAFE_PRODUCT):
        product = 1.0
        for index in range(first, min(first + SAFE_PRODUCT, len(ratios))):
            product *= 1 + share * (ratios[index] - 1)
        total += math.log(product)
    return total


@helper
def _profile(cell: Cell, work: _Work, others: Array, out: Share) -> None:
    """The likelihood along the grid, with the ``others`` in their fitted proportions."""
    haplotypes, count, fitted = len(cell.masks), len(cell.fragments), work.shares[out.haplotype]
    log_errors, against = 0.0, 0
    for index in range(count):
        row, rest = cell.likelihoods[index * haplotypes :], 0.0
        for haplotype in range(haplotypes):
            rest += others[haplotype] * row[haplotype]
        work.ratios[index] = row[out.haplotype] / rest
        if work.ratios[index] < TELLING:
            log_errors, against = log_errors + math.log(work.ratios[index]), against + 1
    out.error_rate = math.exp(log_errors / against) if against else 0.0
    peak = _log_ratio(work.ratios[:count], min(fitted, FRACTIONS[0]))
    for step in range(len(FRACTIONS)):
        gap = _log_ratio(work.ratios[:count], FRACTIONS[step]) - peak
        out.by_fraction[step] = math.exp(min(gap, 0.0))
    if fitted == 0:
        return
    # At great depth the peak is narrower than the grid, so Laplace's method gives its area.
    nearest = min(int(-math.log(fitted) / LOG_STEP), len(FRACTIONS) - 1)
    area = min(math.sqrt(2 * math.pi / (fitted * count)) / LOG_STEP, 1.0)
    out.by_fraction[nearest] = max(out.by_fraction[nearest], area)
    # An artefact was tried at the fitted fraction, but its rate is for anywhere in an octave.
    width = 0.0
    for step in range(len(FRACTIONS)):
        width += out.by_fraction[step] / STEPS_PER_OCTAVE
    out.absent *= 1.0 if out.winner == CLEAN else min(width, 1.0)


@helper
def _weigh_absence(library: Library, cell: Cell, work: _Work, scratch: Scratch, out: Share) -> None:
    ploidy = max(int(1 / work.shares[out.haplotype] + 0.5), 2)
    scaled = Cell(
        cell.alleles,
        cell.masks,
        cell.fragments,
        cell.likelihoods,
        cell.kind,
        ploidy,
        cell.excess_depth,
    )
    survey_cell(library, scaled, scratch.survey)
    gap = 0.0
    for is_present in (True, False):
        _set_fractions(cell.masks, -1 if is_present else out.haplotype, work, scratch)
        gap = log_likelihood(library, scaled, scratch) - gap
    out.absent = math.exp(min(max(gap, LEAST_LOG_LIKELIHOOD), -LEAST_LOG_LIKELIHOOD))
    out.winner = likeliest(scratch.shares)


@kernel
def _weigh_pools(
    hypotheses: Hypotheses,
    evidence: Evidence,
    libraries: Libraries,
    pooled: Array,
    every: bool,
    scratch: Scratch,
    work: _Work,
    out: Array,
) -> int:
    count = 0
    for number in range(len(hypotheses.loci)):
        for sample in range(len(libraries)):
            if not pooled[number, sample] or evidence.sizes[number, sample] == 0:
                continue
            cell = cell_at(hypotheses, evidence, number, sample)
            survey_cell(libraries[sample], cell, scratch.survey)
            _fit_shares(cell, scratch.survey.support, work)
            for haplotype in range(len(cell.masks)):
                if work.shares[haplotype] == 0 and not every:
                    continue
                share, count = out[count], count + 1
                _set_fractions(cell.masks, -1, work, scratch)
                share.locus, share.sample, share.haplotype = number, sample, haplotype
                share.fraction = scratch.fractions[haplotype]
                share.fragments = work.shares[haplotype] * len(cell.fragments)
                for other in range(len(cell.masks)):
                    share.known |= (
                        cell.masks[other] if work.shares[other] > work.shares[haplotype] else 0
                    )
                share.absent = share.fragments == 0
                if haplotype and share.fragments:
                    _weigh_absence(libraries[sample], cell, work, scratch, share)
                if haplotype:
                    _profile(cell, work, scratch.fractions, share)
    return count
