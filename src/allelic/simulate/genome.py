"""A random reference with homopolymers and tandem repeats."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]

BASES = np.frombuffer(b"ACGT", np.uint8)
BASE_SHARES = (0.295, 0.205, 0.205, 0.295)
BASES_PER_REPEAT = 700
PERIOD_SHARES = (0.55, 0.25, 0.07, 0.09, 0.02, 0.02)


class Genome(NamedTuple):
    """All contigs end to end. Contig ``i`` is named ``chr{i + 1}``."""

    bases: Bytes  # ASCII
    bounds: Ints  # [contigs + 1]
    period: Bytes  # of the repeat that starts at each base, or 0
    tract: Bytes  # its length in bases

    def contig_of(self, positions: Ints) -> Ints:
        return np.searchsorted(self.bounds, positions, side="right") - 1


def random_bases(rng: np.random.Generator, size: int) -> Bytes:
    return rng.choice(BASES, size, p=BASE_SHARES)


def random_genome(rng: np.random.Generator, length: int, contigs: int) -> Genome:
    bases = random_bases(rng, length)
    starts = rng.integers(0, length, length // BASES_PER_REPEAT)
    periods = rng.choice(len(PERIOD_SHARES), len(starts), p=PERIOD_SHARES) + 1
    tracts = np.minimum(5 + 2 * periods + rng.geometric(1 / (3 + 2 * periods)), 60)
    for start, period, tract in zip(starts, periods, tracts, strict=True):
        repeat = bases[start : start + tract]
        repeat[:] = np.resize(repeat[:period], len(repeat))
    return Genome(bases, np.linspace(0, length, contigs + 1).astype(np.int64), *_repeats(bases))


def _repeats(bases: Bytes) -> tuple[Bytes, Bytes]:
    """Find the runs of three or more units, planted or not. The shortest period wins."""
    periods, tracts = np.zeros_like(bases), np.zeros_like(bases)
    for period in range(len(PERIOD_SHARES), 0, -1):
        repeating = bases[period:] == bases[:-period]
        edges = np.flatnonzero(np.diff(repeating, prepend=False, append=False))
        starts, lengths = edges[::2], edges[1::2] - edges[::2] + period
        long = lengths >= 3 * period
        periods[starts[long]], tracts[starts[long]] = period, np.minimum(lengths[long], 255)
    return periods, tracts
