"""Standard errors of the frequencies."""

import numpy as np
from scipy.sparse import csr_array

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.phases import Phases

MOST_INVERTED = 500  # haplotypes whose covariances are all worked out; the time grows as the cube
_FLAT = 1e-6  # a direction with less than this share of the phased information is unidentified


def standard_errors(phases: Phases, frequencies: Array) -> Array:
    """From the observed information, or NaN where the data cannot tell haplotypes apart.

    With Lagrange's term for their sum, the frequencies f are free, and their covariance is the
    inverse information less f f' / 2n. Outside the commonest, only its diagonal is inverted.
    """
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
    scores.sum_duplicates()
    bend = csr_array((slope * phases.people[kind], (one, other)), (strands, strands))
    # In these units, the information would be the identity if all phases and alleles were known.
    scale = np.sqrt(frequencies / genes)
    first, members = phases.strands
    holds = csr_array((scale[members], members, first), (strands, len(frequencies)))

    # No haplotype is in two strands of one kind, so its own information is a sum over strands.
    diagonal = (scores.power(2).sum(axis=0) - 2 * bend.diagonal()) @ holds.power(2)
    inflation = 1 / np.where(diagonal > _FLAT, diagonal, np.nan)
    commonest = np.argsort(-frequencies, kind="stable")[:MOST_INVERTED]
    holds = holds[:, commonest]
    scores, bend = scores @ holds, (holds.T @ (bend @ holds)).toarray()
    information, axes = np.linalg.eigh((scores.T @ scores).toarray() - bend - bend.T)
    is_flat = information < _FLAT
    inverted = axes[:, ~is_flat] ** 2 @ (1 / information[~is_flat])
    inflation[commonest] = np.where((axes[:, is_flat] ** 2).sum(axis=1) < 1e-3, inverted, np.nan)
    errors: Array = np.sqrt(np.maximum(inflation - frequencies, 0) * frequencies / genes)
    return errors
