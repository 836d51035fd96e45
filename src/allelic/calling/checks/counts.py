"""The likelihood of a marker's read counts, in a sample that may hold another individual's DNA."""

import numpy as np

from allelic.jit.compiled import Array

# Where one person is homozygous for an allele, another has none, one or two copies of the other
# with these chances, under the neutral spectrum.
STRANGER = np.array([1 / 2, 1 / 3, 1 / 6])
_COPIES = np.array([0, 0.5, 1])
_USUAL_ERROR = 1e-3


def read_logs(shares: Array, error: float) -> Array:
    """(…, 2) the log chances that a read is REF and that it is ALT, at each share of ALT."""
    return np.asarray(np.log(error + (1 - 2 * error) * np.stack([1 - shares, shares], axis=-1)))


def mixed(own: Array | float, other: Array, contamination: Array | float) -> Array:
    """The share of ALT, from its shares in the sample and in the contaminant."""
    return np.asarray(own + contamination * (other - own))


def genotype_likelihoods(reads: Array, contamination: float) -> Array:
    """(sites, 3) at sites that are known to vary, where a contaminant often has either allele."""
    logs = read_logs(mixed(_COPIES[:, None], _COPIES, contamination), _USUAL_ERROR) @ reads.T
    of_other = np.array([STRANGER, np.full(3, 1 / 3), STRANGER[::-1]])
    return np.asarray(np.einsum("ij,ijk->ki", of_other, np.exp(logs - logs.max(axis=(0, 1)))))
