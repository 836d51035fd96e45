"""Looking up many substitutions at once in a profile's table of damage."""

import numpy as np

from allelic.calling.model.errors import complement, trinucleotide
from allelic.jit.compiled import Array, in_numpy
from allelic.reads.records import Codes, base_index


def damage_cells(
    reference: Codes, positions: Array, bases: Codes, flip: Array | bool
) -> tuple[Array, Array]:
    """Each one's row and column. With ``flip``, its molecule is of the opposite strand."""
    codes = *(reference[positions + step] for step in (-1, 0, 1)), bases
    before, here, after, shown = (in_numpy(base_index)(each.astype(np.int64)) for each in codes)
    contexts = in_numpy(trinucleotide)(before, here, after, flip)
    return contexts, np.where(flip, in_numpy(complement)(shown), shown)
