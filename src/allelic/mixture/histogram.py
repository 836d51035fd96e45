"""Loci grouped by their counts. The likelihood sees nothing else, and the groups are few."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]

_DENSE_CELLS = 1 << 19  # up to here, counting into a grid beats sorting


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
    def total(cls, parts: Iterable["Histogram"]) -> "Histogram":
        """The sum of a stream of histograms, in memory that follows the sum's own size."""
        pending = [cls.of([], [])]
        for part in parts:
            pending.append(part)
            if sum(map(len, pending)) > 2 * len(pending[0]):
                pending = [cls._merged(pending)]
        return cls._merged(pending)

    @classmethod
    def _merged(cls, parts: list["Histogram"]) -> "Histogram":
        stacked = np.hstack([(part.ref_count, part.depth, part.loci) for part in parts])
        pairs, index = cls.indexed(stacked[0], stacked[1])
        return cls(pairs.ref_count, pairs.depth, np.bincount(index, stacked[2]).astype(np.int64))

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
