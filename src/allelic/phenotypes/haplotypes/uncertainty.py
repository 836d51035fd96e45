"""Standard errors of the frequencies."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.sparse import csr_array

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.phases import Phases

MOST_INVERTED = 800  # haplotypes for an exact inverse, whose time grows as their cube
# Information is a share of what known phases and alleles would give. A direction counts as having
# at least the first, and a haplotype with less than the second cannot be told from others.
_FLAT, _UNKNOWN = 1 / 500, 1 / 50
_PROBES, _PROBES_AT_ONCE = 32, 8
_DEGREE = 64  # enough to follow the inverse down to _FLAT
_SPECTRUM = -0.002, 1.01  # from 0 to 1 at the maximum, which EM stops just short of

Information = Callable[[Array], Array]  # multiplies [haplotypes, columns] by the matrix


def standard_errors(phases: Phases, frequencies: Array) -> Array:
    """From the observed information, or NaN where the data cannot tell haplotypes apart.

    With Lagrange's term for their sum, the frequencies f are free, and their covariance is the
    inverse information less f f' / 2n.
    """
    invert = _inverted if len(frequencies) <= MOST_INVERTED else _probed
    inflation = invert(_information(phases, frequencies), len(frequencies))
    variances = np.maximum(inflation - frequencies, 0) * frequencies / (2 * phases.people.sum())
    return np.where(inflation * _UNKNOWN < 1, np.sqrt(variances), np.nan)


def _information(phases: Phases, frequencies: Array) -> Information:
    """In units that make it the identity if all phases and alleles are known."""
    genes, strands = 2 * phases.people.sum(), len(phases.strands.first) - 1
    shares, (one, other) = phases.strand_frequencies(frequencies), phases.pairs.items.T
    kind, orders = phases.pairs.owners(), 1.0 + (one != other)
    slope = orders / phases.pairs.sums(orders * shares[one] * shares[other])[kind]
    # By the strands' frequencies, the information is scores' scores - bend - bend'.
    weighted = (slope * np.sqrt(phases.people)[kind])[:, None] * shares[phases.pairs.items[:, ::-1]]
    scores = csr_array(
        (weighted.ravel(), phases.pairs.items.flatten(), 2 * phases.pairs.first),
        (len(phases.people), strands),
    )
    bend = csr_array((slope * phases.people[kind], (one, other)), (strands, strands))
    scores, bend = scores.astype(np.float32), (bend + bend.T).astype(np.float32)
    first, members = phases.strands
    scale = np.sqrt(frequencies / genes).astype(np.float32)
    holds = csr_array((scale[members], members, first), (strands, len(frequencies)))

    def times(columns: Array) -> Array:
        by_strand = holds @ columns
        product: Array = holds.T @ (scores.T @ (scores @ by_strand) - bend @ by_strand)
        return product

    return times


def _inverted(information: Information, size: int) -> Array:
    """The diagonal of the inverse."""
    blocks = np.array_split(np.eye(size), size // _PROBES_AT_ONCE + 1, axis=1)
    spectrum, axes = np.linalg.eigh(np.hstack(list(map(information, blocks))))
    diagonal: Array = axes**2 @ (1 / np.maximum(spectrum, _FLAT))
    return diagonal


def _probed(information: Information, size: int) -> Array:
    """The diagonal of the inverse, as the mean square of its root times random signs.

    The root is a Chebyshev series, so the matrix is only ever multiplied by.
    """
    root = Chebyshev.interpolate(lambda x: np.maximum(x, _FLAT) ** -0.5, _DEGREE, _SPECTRUM)
    shift, stretch = map(float, root.mapparms())
    rng, squares = np.random.default_rng(0), np.zeros(size)
    for _ in range(_PROBES // _PROBES_AT_ONCE):
        signs = rng.choice(np.array([-1, 1], np.float32), (size, _PROBES_AT_ONCE))
        before, term = signs, shift * signs + stretch * information(signs)
        total = root.coef[0] * before + root.coef[1] * term
        for coefficient in root.coef[2:]:
            before, term = term, 2 * (shift * term + stretch * information(term)) - before
            total += coefficient * term
        squares += (total**2).sum(axis=1)
    return np.maximum(squares / _PROBES, 1)
