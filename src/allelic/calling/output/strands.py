"""Errors on one strand that no sample of a cohort has reads enough to show, but all of them do.

The sequence causes them, so they recur as a true allele would, and persuade the population prior.
"""

import numpy as np

from allelic.jit.compiled import Array

_ARTEFACT_ODDS = 0.01  # against a true variant; about the share of sites in real Illumina cohorts
_LEAK = 0.02  # the share of an artefact's reads that lie on the other strand
_MOST_LEAK = 0.1  # among thousands of reads, a true allele's slight bias is beyond chance too


def is_one_sided(views: Array, depths: Array, alleles: Array, counted: Array) -> Array:
    """By site, whether one strand's errors are the likelier source of the carriers' ALT reads.

    A true allele's reads are a random draw from those of both strands. ``counted`` is by view.
    """
    counted = counted & views["carrier"]
    site, sample = np.nonzero(counted & (counted.sum(axis=1, keepdims=True) > 1))
    one_sided = np.zeros(len(views), np.bool_)
    if len(site) == 0:
        return one_sided
    first, reads = views["first_allele"][site, sample], np.zeros((len(views), 2, 2), np.int64)
    for allele in range(alleles[site].max()):
        has = allele < alleles[site]
        np.add.at(reads[:, min(allele, 1)], site[has], depths[first[has] + allele])
    alt, both = reads[:, 1], reads.sum(axis=1)
    log_factorials = np.r_[0, np.log(np.arange(1, both.sum(axis=1).max() + 1)).cumsum()]

    def log_ways(of: Array, chosen: Array) -> Array:
        return np.asarray(log_factorials[of] - log_factorials[chosen] - log_factorials[of - chosen])

    total, fewer = alt.sum(axis=1), alt.min(axis=1)
    as_true = log_ways(both, alt).sum(axis=1) - log_ways(both.sum(axis=1), total)
    as_errors = log_ways(total, fewer) + fewer * np.log(_LEAK) + (total - fewer) * np.log1p(-_LEAK)
    is_likelier = as_errors + np.log(_ARTEFACT_ODDS / 2) > as_true
    return np.asarray(is_likelier & (fewer <= _MOST_LEAK * total))
