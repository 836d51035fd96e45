"""The likelihood in a contaminated sample, whose fractions are shifted towards a stranger's."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES
from allelic.calling.likelihood.fractions import Scratch, log_likelihood
from allelic.calling.likelihood.survey import EXPLANATION_COUNT, Cell
from allelic.calling.model.artefacts import LEAST_CONTAMINATION, TRACE, Library
from allelic.calling.model.variation import CLUSTERING, TYPICAL, haplotype_rate
from allelic.jit.compiled import Array, helper

# Under the neutral spectrum, the chance that a stranger has one or two copies of REF where a sample
# has none. For a new allele these scale its rate, and two copies are three times rarer again.
_ONE_COPY, _TWO_COPIES, _RARER_IF_NEW = 1 / 3, 1 / 6, 3
_OTHER_BALANCE = 1 / 3  # that the stranger is homozygous for a given one of a heterozygote's two
_LEAST_UNSHIFTED = 0.1


class Mixing(NamedTuple):
    pure: Array  # (haplotypes,) the fractions, before contamination shifts them
    shares: Array  # (explanations,) their mean over what the contaminant may have


def new_mixing() -> Mixing:
    return Mixing(np.empty(MOST_HAPLOTYPES + 1), np.empty(EXPLANATION_COUNT))


@helper
def _chance(cell: Cell, haplotype: int, copies: int, scratch: Scratch, mixing: Mixing) -> float:
    """That the stranger has so many copies of a haplotype, and otherwise the sample's."""
    if scratch.survey.support[haplotype] == 0 or mixing.pure[haplotype] == 1:
        return 0.0
    if mixing.pure[haplotype]:
        return _OTHER_BALANCE * (copies == 2)
    known, mask = 0, cell.masks[haplotype]
    for other in range(len(cell.masks)):
        known |= cell.masks[other] if mixing.pure[other] else 0
    rate = haplotype_rate(TYPICAL[0], cell.alleles, mask, known, CLUSTERING)
    two_copies = _TWO_COPIES / _RARER_IF_NEW if mask & ~known else _TWO_COPIES
    return rate * (_ONE_COPY if copies == 1 else two_copies)


@helper
def with_contaminant(
    library: Library, cell: Cell, scratch: Scratch, mixing: Mixing
) -> tuple[float, float]:
    """``log_likelihood``, summed over what the contaminant may have.

    Also the chance that it has brought a haplotype which the sample lacks.
    """
    haplotypes, total, foreign, unshifted = len(cell.masks), -math.inf, 0.0, 1.0
    is_clean = library.contamination < LEAST_CONTAMINATION or cell.ploidy != 2
    for index in range(0 if is_clean else haplotypes):
        mixing.pure[index] = scratch.fractions[index]
    for each in range(0 if is_clean else EXPLANATION_COUNT):
        mixing.shares[each] = 0.0
    # Option 0 shifts nothing. One call of the likelihood serves all, and compiles once.
    for option in range(0 if is_clean else 2 * haplotypes, -1, -1):
        haplotype, copies = (option - 1) >> 1, 2 - (option & 1)
        chance = _chance(cell, haplotype, copies, scratch, mixing) if option else unshifted
        if chance == 0:
            continue
        shift = library.contamination * copies / 2 if option else 0.0
        for index in range(0 if is_clean else haplotypes):
            scratch.fractions[index] = mixing.pure[index] * (1 - shift) + shift * (
                index == haplotype
            )
        value = log_likelihood(library, cell, scratch)
        if is_clean:
            return value, 0.0
        unshifted, value = max(unshifted - chance, _LEAST_UNSHIFTED), value + math.log(chance)
        total = max(total, value) + math.log1p(math.exp(-abs(total - value)))
        share, is_foreign = math.exp(value - total), option > 0 and mixing.pure[haplotype] == 0
        foreign += share * (is_foreign - foreign)
        for each in range(EXPLANATION_COUNT):
            own = 1.0 * (each == TRACE) if is_foreign else scratch.shares[each]
            mixing.shares[each] += share * (own - mixing.shares[each])
    for each in range(EXPLANATION_COUNT):
        scratch.shares[each] = mixing.shares[each]
    return total, foreign
