"""Many short lists in two arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, helper, view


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


@view
def items_of(lists: Lists, number: int) -> Array:
    return lists.items[lists.first[number] : lists.first[number + 1]]


@helper
def in_common(one: Array, other: Array, places: Array) -> int:
    """Count the values that two rising lists share, and write their ``places`` [values, 2]."""
    is_shorter, count = len(one) < len(other), 0
    for index in range(min(len(one), len(other))):
        at = find(other, one[index]) if is_shorter else find(one, other[index])
        if at >= 0:
            places[count, 0], places[count, 1] = (index, at) if is_shorter else (at, index)
            count += 1
    return count


@helper
def find(rising: Array, value: int) -> int:
    """The place of a value, or -1."""
    if value < len(rising) and rising[value] == value:  # as in the alleles of an untyped locus
        return int(value)
    low, size = 0, len(rising)
    while size > 1:
        low, size = low + size // 2 * (rising[low + size // 2] <= value), size - size // 2
    return low if size and rising[low] == value else -1
