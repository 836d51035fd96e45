"""Pieces of text that know their place on the genome, so that they can be chosen and sorted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, kernel
from allelic.jit.native import address, copy_memory


class Lines(NamedTuple):
    keys: Array
    ends: Array  # of each line in the text
    text: Array

    @classmethod
    def with_room(cls, lines: int, size: int) -> "Lines":
        return cls(np.empty(lines, np.int64), np.empty(lines, np.int64), np.empty(size, np.uint8))

    @classmethod
    def joined(cls, parts: Sequence["Lines"]) -> "Lines":
        sizes = np.hstack([np.diff(part.ends, prepend=0) for part in parts])
        keys, _, texts = zip(*parts, strict=True)
        return cls(np.hstack(keys), sizes.cumsum(), np.hstack(texts))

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
