"""Many short lists in two arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array


class Lists(NamedTuple):
    first: Array  # [lists + 1]
    items: Array

    @classmethod
    def of_sizes(cls, sizes: Array | Sequence[int], items: Array) -> "Lists":
        return cls(np.r_[0, np.cumsum(sizes, dtype=np.int64)], items)

    def sizes(self) -> Array:
        return np.diff(self.first)

    def owners(self) -> Array:
        """The list that each item is in."""
        return np.arange(len(self.first) - 1, dtype=np.int32).repeat(self.sizes())

    def filter(self, kept: Array) -> "Lists":
        before = np.zeros(len(kept) + 1, np.int32)
        kept.cumsum(out=before[1:], dtype=np.int32)
        return Lists(before[self.first].astype(np.int64), self.items.compress(kept, axis=0))

    def largest(self, values: Array) -> Array:
        """The index of each list's largest value; of equals, the first. No list may be empty."""
        starts = self.first[:-1]
        at = np.flatnonzero(values == np.maximum.reduceat(values, starts).repeat(self.sizes()))
        return at[at.searchsorted(starts)]

    def likeliest_first(self, frequencies: Array) -> "Lists":
        """Each list in order of falling ``frequencies[item]``."""
        order = np.argsort(-frequencies, kind="stable").astype(np.int32)
        keys = self.owners() * np.int64(len(order)) + order.argsort()[self.items]
        keys.sort()
        return Lists(self.first, order[keys % len(order)])

    def sums(self, values: Array) -> Array:
        """The sum of each list's values, given one for each item."""
        return np.bincount(self.owners(), values, len(self.first) - 1)
