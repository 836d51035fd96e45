"""Pieces of text that know their place on the genome, so that they can be chosen and sorted."""

from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, kernel
from allelic.jit.native import address, copy_memory


class Lines(NamedTuple):
    keys: Array
    ends: Array  # of each line in the text
    text: Array

    def take(self, chosen: Array) -> "Lines":
        """The lines with these numbers, in that order."""
        if np.array_equal(chosen, np.arange(len(self.keys))):
            return self
        starts = np.r_[0, self.ends][chosen]
        ends = np.cumsum(self.ends[chosen] - starts)
        text = np.empty(ends[-1] if len(ends) else 0, np.uint8)
        _gather(self.text, starts, ends, text)
        return Lines(self.keys[chosen], ends, text)


@kernel
def _gather(text: Array, starts: Array, ends: Array, out: Array) -> None:
    at = 0
    for line in range(len(starts)):
        copy_memory(address(out) + at, address(text) + starts[line], ends[line] - at)
        at = ends[line]
