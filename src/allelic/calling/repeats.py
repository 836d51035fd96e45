"""Tandem repeats, where polymerases and basecallers stutter and where true indels gather."""

import numpy as np

from allelic.jit.compiled import Array, helper
from allelic.reads.records import Codes, N

PERIODS = 6  # the longest unit of a microsatellite, by the usual definition
SHORTEST_RUN = 4  # of equal bases, that counts as a repeat
COPIES = 40  # longer repeats share the last class
# A repeat's mutability rises as this power of its size, in which a unit counts as its length to the
# second power here. Both were tuned.
_STEEPNESS, _UNIT_POWER = 4.5, 0.6
SIZES = np.outer(np.arange(1, PERIODS + 1) ** _UNIT_POWER, np.arange(COPIES)).clip(1)


def rising_with_length(*, ceiling: float, midpoint: float) -> Array:
    """(PERIODS, COPIES) a logistic curve, half way up at a homopolymer of ``midpoint`` bases."""
    rates: Array = ceiling / (1 + (midpoint / SIZES) ** _STEEPNESS)
    return rates


@helper
def stutters(period: int, length: int) -> bool:
    """Whether a repeat is long enough to have error rates of its own."""
    return length >= (SHORTEST_RUN if period == 1 else 2 * period + 2)


@helper
def copies_class(period: int, length: int) -> int:
    return min(length // period, COPIES - 1)


@helper
def shortest_period(sequence: Codes, start: int, length: int) -> int:
    """The length of the shortest unit of which ``sequence[start : start + length]`` is copies."""
    for period in range(1, min(PERIODS, length // 2) + 1):
        same = length % period == 0
        for at in range(start + period, start + length):
            same = same and sequence[at] == sequence[at - period]
        if same:
            return period
    return length


@helper
def find_repeats(sequence: Codes, repeats: Array) -> int:
    """Write the start, period and length of each repeat that stutters, and count them."""
    count, size = 0, len(sequence)
    for period in range(1, PERIODS + 1):
        run = 0
        for at in range(period, size + 1):
            same = (at < size) & (sequence[min(at, size - 1)] == sequence[at - period])
            if stutters(period, run + period) and not same and count < len(repeats):
                start = at - run - period
                if sequence[start] != N and shortest_period(sequence, start, period) == period:
                    repeats[count, 0], repeats[count, 1] = start, period
                    repeats[count, 2] = run + period
                    count += 1
            run = (run + 1) * same
    return count


@helper
def add_short_runs(sequence: Codes, margin: int, repeats: Array, count: int) -> int:
    """Add to the repeats each run too short to stutter, but for those within a margin of an end."""
    start = 0
    for end in range(1, len(sequence)):
        if sequence[end] != sequence[start]:
            is_inside = margin < end and start < len(sequence) - margin
            if is_inside and not stutters(1, end - start) and count < len(repeats):
                repeats[count, 0], repeats[count, 1], repeats[count, 2] = start, 1, end - start
                count += 1
            start = end
    return count
