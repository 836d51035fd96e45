"""The lineages that people's copies belong to, and those that fit each strand.

A lineage is the copies of a haplotype that go back to one time that it arose. They follow a
Pitman-Yor process: a copy joins a lineage in proportion to its copies less a discount, or else it
founds one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, Row, helper, kernel, row_type, subroutine
from allelic.phenotypes.haplotypes.strands import Strands, find_strands

NONE = -1
MOST_FITS = 60_000_000  # which take 1 GB
_TOO_MANY_FITS = (
    f"for `pairs`, the typings are past the limit of {MOST_FITS:,} haplotypes in ambiguous phases; "
    "use fewer `loci` or `fields`, or split the people with `by`"
)
# A common lineage fits many strands, so they learn of its copies only when those change by 1/64.
_STALE_BITS = 6
_MOST_TALLIED = 128  # lineages of a strand, the commonest; no other can have 1% of it
_DISCOUNTS = np.linspace(0.01, 0.99, 50)[:, None]
# Shares of all copies. With no upper bound, lineages that are all lone would never merge again.
_CONCENTRATIONS = 2 ** np.arange(-18, 3.5, 0.5)

_LINEAGE = row_type(
    copies="i4",
    posted="i4",  # the copies that its strands know of
    start="i4",  # of its fits
    end="i4",
)
_STRAND = row_type(
    copies="i4",
    lineages="i4",
    first="i4",  # of its chain of fits
    last="i4",
)
_FIT = row_type(strand="i4", lineage="i4", next="i4", chance="f4")


class Weights(NamedTuple):
    discount: float  # the copies that a lineage gives up
    new: float  # of founding one


class Urn(NamedTuple):
    lineages: Array  # _LINEAGE rows
    haplotypes: Array  # [lineages, loci]
    strands: Array  # _STRAND rows
    fits: Array  # _FIT rows, for each lineage and each strand that it fits
    weights: Weights


def fill_urn(
    strands: Strands, haplotypes: Array, copies: Array, room: int, weights: Weights
) -> Urn:
    """An urn with these lineages, and room for so many more."""
    size, count = len(copies) + room, len(strands.sets)  # only what is filled takes memory
    rows = np.zeros(size, _LINEAGE), np.empty((size, haplotypes.shape[1]), np.int16)
    fits = np.empty(min(size * count, MOST_FITS), _FIT)
    urn = Urn(*rows, np.zeros(count, _STRAND), fits, weights)
    urn.haplotypes[: len(copies)], urn.lineages["copies"][: len(copies)] = haplotypes, copies
    urn.strands["first"] = NONE
    _fill(urn, strands, len(copies))
    return urn


def draw_weights(copies: Array, rng: np.random.Generator) -> Weights:
    """From the posterior of the process's parameters, on a grid, given the lineages' copies."""
    sizes, counts = np.unique(copies, return_counts=True)
    d, theta, lineages = _DISCOUNTS, _CONCENTRATIONS * copies.sum(), len(copies)
    founding = (lineages - 1) * np.log(d) + gammaln(theta / d + lineages) - gammaln(theta / d + 1)
    joining = (gammaln(sizes - d) - gammaln(1 - d)) @ counts
    logs = founding + joining[:, None] - gammaln(theta + copies.sum()) + gammaln(theta + 1)
    row, column = np.unravel_index((logs + rng.gumbel(size=logs.shape)).argmax(), logs.shape)
    return Weights(float(d[row, 0]), float(theta[column] + lineages * d[row, 0]))


@kernel
def _fill(urn: Urn, strands: Strands, count: int) -> None:
    for number in range(count):
        enter(urn, strands, number)
        post(urn, number)


@subroutine
def enter(urn: Urn, strands: Strands, number: int) -> None:
    """Add the next lineage to the strands that it fits."""
    lineage, fits = urn.lineages[number], urn.fits
    lineage.start = urn.lineages[number - 1].end if number else 0
    lineage.end = lineage.start + find_strands(strands, urn.haplotypes[number])
    if lineage.end > len(fits):
        raise AllelicError(_TOO_MANY_FITS)
    for at in range(lineage.start, lineage.end):
        fit = fits[at]
        fit.strand, fit.lineage, fit.next = strands.nodes[at - lineage.start], number, NONE
        fit.chance = 0
        strand = urn.strands[fit.strand]
        if strand.first == NONE:
            strand.first = at
        else:
            fits[strand.last].next = at
        strand.last = at


@helper
def post(urn: Urn, number: int) -> None:
    """Tell a lineage's strands of its copies."""
    lineage = urn.lineages[number]
    change = lineage.copies - lineage.posted
    if abs(change) > lineage.posted >> _STALE_BITS:
        born = int(lineage.posted == 0) - int(lineage.copies == 0)
        for at in range(lineage.start, lineage.end):
            strand = urn.strands[urn.fits[at].strand]
            strand.copies += change
            strand.lineages += born
        lineage.posted = lineage.copies


@helper
def weight_of(urn: Urn, strand: Row) -> float:
    """Of joining any lineage that fits."""
    return float(strand.copies - urn.weights.discount * strand.lineages)


@helper
def _lineage_weight(urn: Urn, fit: Row) -> float:
    return float(max(urn.lineages[fit.lineage].posted - urn.weights.discount, 0))


@helper
def tally_lineages(urn: Urn, strand: Row, scale: float) -> None:
    """Add each lineage's weight, times ``scale``, to the chance of its fit to the strand."""
    at, count = strand.first, 0
    while at != NONE and count < _MOST_TALLIED:
        urn.fits[at].chance += scale * _lineage_weight(urn, urn.fits[at])
        at, count = urn.fits[at].next, count + 1


@helper
def draw_lineage(urn: Urn, strand: Row, founding: float) -> int:
    """One that fits the strand, or NONE with the weight of ``founding`` one."""
    left = np.random.random() * (weight_of(urn, strand) + founding) - founding
    at = strand.first if left >= 0 else NONE
    while at != NONE:
        left -= _lineage_weight(urn, urn.fits[at])
        if left < 0:
            return int(urn.fits[at].lineage)
        at = urn.fits[at].next
    return NONE
