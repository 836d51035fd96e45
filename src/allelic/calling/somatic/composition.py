"""Whose cells a tumour sample holds: another person's, and the share that is tumour."""

from typing import NamedTuple

import numpy as np

from allelic.calling.checks.counts import STRANGER, read_logs
from allelic.jit.compiled import Array

_MOST_SITES = 5000  # an even sample of so many settles either share to well within its grid

_CONTAMINATIONS = np.r_[0, np.geomspace(0.002, 1, 80)]
_ODD_SITES = 0.01  # the share that is at any fraction, as where the normal's genotype is wrong
_ERROR_FACTORS = np.array([1, 2, 4])  # errors may make the reference oftener than any other base
_AGAINST_CONTAMINATION = 3.0  # in nats, since most samples have none
_MOSTLY_ANOTHER, _BEYOND_DOUBT = 0.7, 10.0  # a share, and nats against any less

_PURITIES = np.arange(0.02, 1.001, 0.01)
_CLONAL_SHARES = np.arange(0.1, 1.001, 0.1)
_ODD_MUTATIONS = 0.01  # the share above the clonal fraction
_LEAST_MUTATIONS, _WIDEST_INTERVAL = 10, 0.25  # or the data cannot say
_INTERVAL = 1.92  # nats below the peak, at the ends of a 95% interval


class Contamination(NamedTuple):
    share: float
    is_another_person: bool


def _binomial(reads: Array, fractions: Array, error: float = 1e-9) -> Array:
    """(sites, …) the likelihood of each fraction, over its mean for any fraction."""
    others, own = reads.T
    log_factorials = np.r_[0, np.log(np.arange(1, reads.sum(axis=1).max(initial=0) + 2)).cumsum()]
    mean = log_factorials[own] + log_factorials[others] - log_factorials[own + others + 1]
    logs = read_logs(fractions, error) @ reads.T
    return np.asarray(np.moveaxis(np.exp(logs - mean), -1, 0))


def _evenly(reads: Array) -> Array:
    return reads[:: -(-len(reads) // _MOST_SITES) or 1]


def fit_contamination(markers: Array, error_rate: float) -> Contamination:
    """From the tumour's REF reads where the normal is homozygous, which no copy number moves."""
    reads = _evenly(markers["reads"][markers["copies"] == 2])[:, ::-1]
    shares = np.outer(_CONTAMINATIONS, [0, 0.5, 1])
    by_error = (_binomial(reads, shares, error) for error in error_rate * _ERROR_FACTORS)
    logs = np.max([np.log(each @ STRANGER + _ODD_SITES).sum(axis=0) for each in by_error], axis=0)
    logs[0] += _AGAINST_CONTAMINATION
    is_another = logs.max() > logs[_CONTAMINATIONS < _MOSTLY_ANOTHER].max() + _BEYOND_DOUBT
    return Contamination(float(_CONTAMINATIONS[logs.argmax()]), bool(is_another))


def fit_purity(reads: Array, allele_balance: float) -> float | None:
    """Twice the clonal fraction, from the reads of mutations where the chromosomes are in balance.

    Some share of them is clonal, and the rest lie evenly below.
    """
    if len(reads) < _LEAST_MUTATIONS:
        return None
    shown = _PURITIES / 2 * allele_balance
    clonal = _binomial(_evenly(reads), shown / (shown + 1 - _PURITIES / 2))
    below = clonal.cumsum(axis=1) / np.arange(1, len(_PURITIES) + 1)
    logs = np.max(
        [
            np.log(share * clonal + (1 - share) * below + _ODD_MUTATIONS).sum(axis=0)
            for share in _CLONAL_SHARES
        ],
        axis=0,
    )
    is_settled = np.ptp(_PURITIES[logs > logs.max() - _INTERVAL]) <= _WIDEST_INTERVAL
    return float(_PURITIES[logs.argmax()]) if is_settled else None
