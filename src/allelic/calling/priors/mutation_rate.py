"""How often a run's children have new mutations, as a multiple of the germline's rate.

The yardstick is the children's own SNVs, which are found under the same conditions as new ones.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.loci import SNV
from allelic.calling.inference import Inference
from allelic.calling.model.variation import TYPICAL, Variations
from allelic.calling.priors.transmission import IN_CELL_LINE, NEW_PER_STANDING
from allelic.genetics.families import Families
from allelic.jit.compiled import Array

LEAST_DEPTH = 8  # in all of a trio; with fewer reads, an allele that a parent hides passes for new
_CLUSTER_BITS = 12  # a child's extra copy of some sequence brings many new alleles, and counts once
# Four runs in five have the germline's rate. Of the rest, one in n has over n times that.
_MULTIPLES = np.geomspace(1, 1e4, 201)
_PRIOR = np.r_[0.8, -0.2 * np.diff(1 / _MULTIPLES)]
_ENOUGH_FOUND = 20  # mutations, which give the rate to a quarter
_ENOUGH_MISSED = 4  # that a cell line would have had; it has none of them once in 50 runs


class Tally(NamedTuple):
    expected: float  # new mutations, at the germline's rate
    odds: Array  # that each candidate is one, at that rate


def tally_mutations(
    inference: Inference, depths: Array, variation: Variations, families: Families
) -> Tally:
    """At the plain SNVs that a whole trio covers well. ``depths`` are (loci, samples)."""
    assert inference.descent is not None
    hypotheses, loci = inference.likelihoods.of, inference.likelihoods.of.loci
    is_plain = (loci["kind"] == SNV) & (loci["alleles"] == 1)
    is_clear = (depths >= LEAST_DEPTH) & (hypotheses.ploidy == 2) & is_plain[:, None]
    expected, odds = 0.0, [np.empty(0)]
    for child, father, mother in families.pedigree.sampled_trios():
        inherited = inference.descent["inherited"][:, child]
        chosen = np.flatnonzero(is_clear[:, [child, father, mother]].all(axis=1) & (inherited >= 0))
        classes = hypotheses.alleles["context"][loci["first_allele"][chosen]]
        as_typical = (TYPICAL[0]["snv_rate"] / variation["snv_rate"][child])[classes]
        standing = as_typical @ inference.posteriors.calls["variant"][chosen, child]
        expected += 2 * NEW_PER_STANDING * float(standing)
        firsts = np.unique(loci["key"][chosen] >> _CLUSTER_BITS, return_index=True)[1]
        least = np.minimum.reduceat(inherited[chosen], firsts).clip(1e-100, 1)
        odds.append((1 / least - 1) / families.mutability)
    return Tally(expected, np.concatenate(odds))


def fit_mutability(tallies: Iterable[Tally]) -> float:
    """It takes no more tallies than it needs.

    The posterior's harmonic mean is the rate that the other mutations imply for any sure one, so
    none vouches for itself.
    """
    logs, expected, found = np.log(_PRIOR), 0.0, 0.0
    for tally in tallies:
        logs += np.log1p(np.outer(_MULTIPLES, tally.odds)).sum(axis=1) - _MULTIPLES * tally.expected
        expected += tally.expected
        found += np.count_nonzero(tally.odds * IN_CELL_LINE > 1)
        if found >= _ENOUGH_FOUND or (found == 0 and expected * IN_CELL_LINE >= _ENOUGH_MISSED):
            break
    weights = np.exp(logs - logs.max())
    return float(f"{weights.sum() / (weights / _MULTIPLES).sum():.2g}")
