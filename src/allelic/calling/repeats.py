"""Tandem repeats, where polymerases and basecallers slip and where true indels gather."""

from allelic.jit.compiled import Array, helper
from allelic.reads.records import N

PERIODS = 6
COPIES = 40  # longer repeats share the last class


@helper
def is_slippery(period: int, length: int) -> bool:
    """Whether a repeat is long enough to have error rates of its own."""
    return length >= (4 if period == 1 else 2 * period + 2)


@helper
def copies_class(period: int, length: int) -> int:
    return min(length // period, COPIES - 1)


@helper
def shortest_period(sequence: Array, start: int, length: int) -> int:
    """The length of the shortest unit of which ``sequence[start : start + length]`` is copies."""
    for period in range(1, min(PERIODS, length // 2) + 1):
        same = length % period == 0
        for at in range(start + period, start + length):
            same = same and sequence[at] == sequence[at - period]
        if same:
            return period
    return length


@helper
def find_repeats(sequence: Array, repeats: Array) -> int:
    """Write the start, period and length of each slippery repeat, and return how many there are."""
    count, size = 0, len(sequence)
    for period in range(1, PERIODS + 1):
        run = 0
        for at in range(period, size + 1):
            same = (at < size) & (sequence[min(at, size - 1)] == sequence[at - period])
            if is_slippery(period, run + period) and not same and count < len(repeats):
                start = at - run - period
                if sequence[start] != N and shortest_period(sequence, start, period) == period:
                    repeats[count, 0], repeats[count, 1] = start, period
                    repeats[count, 2] = run + period
                    count += 1
            run = (run + 1) * same
    return count
