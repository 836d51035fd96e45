"""Which sample of a pair looks like the tumour."""

import numpy as np

from allelic.calling.priors.tumour import NORMAL, TUMOUR
from allelic.jit.compiled import Array

_GENOTYPES = np.array([0.005, 0.5, 0.995])  # a diploid's fractions, with room for errors
_ABSENT, _HETEROZYGOUS, _HOMOZYGOUS = range(3)
_DIFFERS, _FITS = 6.0, 3.0  # nats below the peak: a chance of 1 in 2,000, and of 1 in 70
_LEAST_FRACTION = 0.15  # a library's own artefacts seldom reach it
_LEAST_ODD, _TIMES_THE_TUMOURS = 10, 2


def _misfit(reads: Array, fractions: Array) -> Array:
    """Binomial, of (…, 2) reads of REF and ALT, against their own fraction."""
    shares = np.stack([1 - fractions, fractions], axis=-1) * reads.sum(axis=-1, keepdims=True)
    return np.asarray((reads * np.log(reads.clip(1e-9) / shares.clip(1e-9))).sum(axis=-1))


def count_odd_ones(reads: Array) -> Array:
    """By sample, the SNVs at which the two differ and it is this one that a tumour would be.

    ``reads`` is (SNVs, samples, 2). A pure tumour that loses a chromosome loses as many alleles
    as it makes homozygous, so those count once for each side.
    """
    depths = reads.sum(axis=2)
    pooled = reads[..., 1].sum(axis=1) / depths.sum(axis=1).clip(1)
    differs = _misfit(reads, pooled[:, None]).sum(axis=1) > _DIFFERS
    differs &= (reads[..., 1] > _LEAST_FRACTION * depths).any(axis=1)
    own = _misfit(reads[differs, :, None], _GENOTYPES) < _FITS
    other = own[:, ::-1]
    is_odd = ~own.any(axis=2) | other[..., _ABSENT]
    is_odd |= other[..., _HETEROZYGOUS] & own[..., _HOMOZYGOUS]
    return np.asarray((is_odd & other.any(axis=2)).sum(axis=0))


def looks_swapped(odd_ones: Array) -> bool:
    return bool(odd_ones[NORMAL] >= max(_LEAST_ODD, _TIMES_THE_TUMOURS * odd_ones[TUMOUR]))
