"""Linkage: a parent passes on a whole chromosome, and not each locus apart.

Where reads phase a parent's heterozygotes, what a child got at some tells what it got at the rest.
"""

import numpy as np

from allelic.calling.likelihood.phase import UNPHASED, Phases
from allelic.genetics.pedigree import Pedigree
from allelic.jit.compiled import Array

_WRONG_PHASE = 0.02  # of a locus against the others of its set: a link needs odds of 30
_LEAST_DOUBT = 1e-3  # of one locus, so that a wrong genotype cannot turn a whole set


def lean_on_neighbours(descent: Array, phases: Phases, pedigree: Pedigree) -> Array:
    """Set each ``leaning`` from the other loci's ``gave_first``. Returns the loci that have any."""
    for child, parents in pedigree.parents.items():
        for role, parent in enumerate(parents):
            if max(child, parent) < pedigree.samples:
                cells = phases.cells[:, parent]
                loci = np.flatnonzero(cells["linked"] & (cells["set"] != UNPHASED))
                gave_first = descent["gave_first"][loci, child, role]
                descent["leaning"][loci, child, role] = _from_others(gave_first, cells[loci])
    return np.asarray((descent["leaning"] != 0.5).any(axis=(1, 2)))


def _from_others(gave_first: Array, cells: Array) -> Array:
    chances, sign = gave_first.clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT), 1 - 2 * cells["swapped"]
    own = np.log(chances / (1 - chances))
    others = np.bincount(cells["set"], own * sign)[cells["set"]] * sign - own
    return np.asarray(0.5 + (0.5 - _WRONG_PHASE) * np.tanh(others / 2))
