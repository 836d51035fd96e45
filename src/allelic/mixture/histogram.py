"""Loci grouped by their counts. The likelihood sees nothing else, and the groups are few."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]

_DENSE_CELLS = 1 << 19  # up to here, counting into a grid beats sorting
_KEPT_BITS = 6  # counts to 64 stay exact, and the rest move by 1.6% at most


@dataclass(frozen=True, repr=False)
class Histogram:
    """The distinct pairs of reference count and depth, and how many loci have each."""

    ref_count: Ints
    depth: Ints
    loci: Ints

    @classmethod
    def of(cls, ref_count: ArrayLike, depth: ArrayLike) -> "Histogram":
        return cls.indexed(ref_count, depth)[0]

    @classmethod
    def indexed(cls, ref_count: ArrayLike, depth: ArrayLike) -> tuple["Histogram", Ints]:
        """The histogram, and the index in it of each locus."""
        depth = np.asarray(depth, np.int64)
        width = int(depth.max(initial=0)) + 1
        keys = depth * width
        keys += np.asarray(ref_count, np.int64)
        if width * width <= _DENSE_CELLS:
            grid = np.bincount(keys)
            pairs = np.flatnonzero(grid)
            loci = grid[pairs]
            grid[pairs] = np.arange(len(pairs))
            index = grid.take(keys)
        else:
            pairs, loci = np.unique(keys, return_counts=True)
            index = pairs.searchsorted(keys)
        return cls(pairs % width, pairs // width, loci), index

    @classmethod
    def merged(cls, parts: list["Histogram"]) -> "Histogram":
        return cls._summed(*np.hstack([(part.ref_count, part.depth, part.loci) for part in parts]))

    @classmethod
    def _summed(cls, ref_count: Ints, depth: Ints, loci: Ints) -> "Histogram":
        pairs, index = cls.indexed(ref_count, depth)
        return cls(pairs.ref_count, pairs.depth, np.bincount(index, loci).astype(np.int64))

    def __repr__(self) -> str:
        return f"<Histogram of {self.size:,} loci in {len(self):,} pairs of counts>"

    def __len__(self) -> int:
        return len(self.loci)

    @property
    def size(self) -> int:
        """The number of loci."""
        return int(self.loci.sum())

    def covered(self) -> "Histogram":
        """Without the loci that have no reads."""
        keep = self.depth > 0
        return Histogram(self.ref_count[keep], self.depth[keep], self.loci[keep])

    def depth_quantiles(self, number: int) -> Ints:
        """Evenly spaced quantiles of the covered loci's depth. One gives the median."""
        counts = self.covered()  # sorted by depth
        ranks = (np.arange(number) + 0.5) / number * counts.size
        return np.append(counts.depth, 0)[counts.loci.cumsum().searchsorted(ranks)]

    def rounded(self) -> "Histogram":
        """With few pairs at any depth: the depth and the rarer count lose their last bits."""
        non_ref = self.depth - self.ref_count
        depth, rarer = _rounded(self.depth), _rounded(np.minimum(non_ref, self.ref_count))
        ref_count = np.where(non_ref < self.ref_count, depth - rarer, rarer)
        return self._summed(ref_count, depth, self.loci)


class Total:
    """The sum of a stream of histograms, in memory that follows the sum's own size."""

    def __init__(self) -> None:
        self._pending = [Histogram.of([], [])]

    def add(self, part: Histogram) -> None:
        self._pending.append(part)
        if sum(map(len, self._pending)) > 2 * len(self._pending[0]):
            self._pending = [self.histogram()]

    def histogram(self) -> Histogram:
        return Histogram.merged(self._pending)


def _rounded(counts: Ints) -> Ints:
    unit = 2.0 ** np.maximum(np.frexp(counts)[1] - _KEPT_BITS, 0)
    return np.asarray(np.rint(counts / unit) * unit, np.int64)
