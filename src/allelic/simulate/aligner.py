"""Makes a read's true alignment look like an aligner's.

An alignment is the reference position of each base, or ``UNPLACED`` for an inserted or clipped
one. Near a read's ends an aligner prefers mismatches or a clip to a gap, and so does this.
"""

from allelic.jit.compiled import helper
from allelic.simulate.genome import Bytes, Ints

UNPLACED = -1
MATCH, MISMATCH, GAP_OPEN, GAP_EXTEND, CLIP = 1, -4, -6, -1, -5  # the scores of bwa mem
REACH = 100  # no gap or clip is reconsidered further than this from the end


@helper
def realign_end(
    read: Bytes, places: Ints, reference: Bytes, first: int, last: int, step: int
) -> None:
    """Realign the end that ``step`` (1 or -1) points to, within ``reference[first:last]``.

    The alignment is kept as far as the base from which going on without a gap scores best.
    """
    size, reach = len(read), min(REACH, len(read) // 2)
    end = size if step > 0 else -1
    score, previous, inserted, best, best_from, best_length = 0, UNPLACED, 0, -(1 << 30), end, 0
    for index in range(end - step * reach, end, step):
        place = places[index]
        if place == UNPLACED:
            inserted += 1
            continue
        gap = 0 if previous == UNPLACED else inserted + abs(place - previous) - 1
        score += GAP_OPEN + GAP_EXTEND * gap if gap else 0
        if gap or previous == UNPLACED:
            running = score
            for length in range(1, abs(end - index) + 1):
                base, position = index + step * (length - 1), place + step * (length - 1)
                if not first <= position < last:
                    break
                running += MATCH if read[base] == reference[position] else MISMATCH
                total = running + (0 if base + step == end else CLIP)
                if total > best:
                    best, best_from, best_length = total, index, length
        score += MATCH if read[index] == reference[place] else MISMATCH
        previous, inserted = place, 0
    for length in range(1, abs(end - best_from)):
        aligned = places[best_from] + step * length
        places[best_from + step * length] = aligned if length < best_length else UNPLACED


@helper
def span(places: Ints) -> tuple[int, int]:
    """The reference positions that an alignment covers, half open. Empty if there are none."""
    start, end = 1 << 62, 0
    for place in places:
        if place != UNPLACED:
            start, end = min(start, place), place + 1
    return start, end
