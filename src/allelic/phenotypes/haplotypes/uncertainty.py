"""Standard errors of the frequencies, and each kind of person's likely pairs of haplotypes."""

import numpy as np
from scipy.sparse import csr_array

from allelic.jit.compiled import Array, kernel
from allelic.phenotypes.haplotypes.lists import Lists
from allelic.phenotypes.haplotypes.phases import Phases

MOST_INVERTED = 500  # haplotypes whose covariances are all worked out; the time grows as the cube
LIKELY = 0.01  # the least probability of a listed pair, unless it is a person's best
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


def likely_pairs(phases: Phases, frequencies: Array) -> tuple[Lists, Array]:
    """For each kind, [pairs, 2] haplotypes, and their probabilities, by falling probability."""
    strands = phases.strands.likeliest_first(frequencies)
    shares = frequencies[strands.items] / phases.strand_frequencies(frequencies)[strands.owners()]
    first = np.zeros(len(phases.people) + 1, np.int64)
    room = len(phases.people) * round(1 / LIKELY)  # only what is filled takes memory
    pairs, chances = Lists(first, np.empty((room, 2), np.int32)), np.empty(room)
    _list_pairs(phases.pairs, phases.posteriors(frequencies), strands, shares, pairs, chances)
    pairs, chances = Lists(first, pairs.items[: first[-1]]), chances[: first[-1]]
    order = np.lexsort((-chances, pairs.owners()))
    return Lists(first, pairs.items[order]), chances[order]


@kernel
def _list_pairs(
    phases: Lists, posteriors: Array, strands: Lists, shares: Array, out: Lists, chances: Array
) -> None:
    """``shares`` are the members' parts of their strands, which list the likeliest first."""
    for kind in range(len(phases.first) - 1):
        count, best = out.first[kind], -1.0
        for phase in range(phases.first[kind], phases.first[kind + 1]):
            one, other = phases.items[phase, 0], phases.items[phase, 1]
            for left in range(strands.first[one], strands.first[one + 1]):
                start = left if one == other else strands.first[other]
                for right in range(start, strands.first[other + 1]):
                    product = posteriors[phase] * shares[left] * shares[right]
                    chance = product * (1 + (one == other and left != right))
                    if 2 * product < min(LIKELY, best):
                        break
                    # An unlikely best waits in the next place, until a likely pair takes it.
                    if chance >= LIKELY or chance > best:
                        out.items[count, 0] = min(strands.items[left], strands.items[right])
                        out.items[count, 1] = max(strands.items[left], strands.items[right])
                        chances[count], best = chance, max(best, chance)
                        count += chance >= LIKELY
        out.first[kind + 1] = max(count, out.first[kind] + 1)
