"""Soft clips that hide an allele. Aligners clip a read rather than open a long gap near its end.

If the far end of a clip matches the reference nearby, the read gets the CIGAR with that one gap.
Bases between may differ: they are then a complex allele.
"""

import numpy as np

from allelic.calling.discovery.loci import WIDEST_LOCUS
from allelic.jit.compiled import Array, helper, kernel
from allelic.jit.native import load_i64, prefetch, unsigned
from allelic.reads.batch import Batch
from allelic.reads.buffer import SPARE_BYTES
from allelic.reads.records import (
    DELETE,
    INSERT,
    MATCH,
    SOFT_CLIP,
    Codes,
    Data,
    Read,
    Reads,
    base_at,
    is_aligned,
    operation,
    qualities_start,
)
from allelic.reads.scan import NEARBY, count_poor

LONGEST_GAP = 100
_SEED = 12  # bases: in 200 places, a chance match comes once in 80,000 clips
_SEARCHED = 256  # more than twice the longest gap, and a multiple of any vector's width
_LONGEST_CLIP = 200  # with the search around its end, this stays inside a batch's padding
_MOST_OPERATIONS = 32  # a read with more is long, and its aligner opens long gaps itself
_MOST_POOR = 3  # of the NEARBY bases at the seed's end; a worse tail is trimmed first
_MOST_TRIES = 6  # a seed with more matches lies in a repeat
_AHEAD = 24  # reads fetched early
_BASES_PER_MISMATCH = 25  # a clip may have one mismatch, and one more for each so many bases
# Or it may begin with a stretch of up to so many good bases that match nothing, if so many match
# exactly after them: a chance of one in a billion.
_LONGEST_REPLACEMENT, _AFTER_REPLACEMENT = 50, 18
_NO_SHIFT = 1 << 30


def align_clips(batch: Batch) -> None:
    """Rewrite the CIGARs of the batch's reads in place."""
    first = -(-batch.free // 4)
    words = batch.data[: (len(batch.data) - SPARE_BYTES) // 4 * 4].view(np.uint32)
    _align_clips(batch.data, batch.reads, batch.reference, words, first)


@helper
def _mismatch(data: Data, read: Read, reference: Codes, offset: int, position: int) -> int:
    return int(base_at(data, read, offset) != reference[position])


@helper
def _best_break(
    data: Data, read: Read, reference: Codes, end: tuple[int, ...], shift: int
) -> tuple[int, int]:
    """Where to open a gap that moves the rest of the read by ``shift``, and the mismatches added.

    Steps count outward from the first clipped base, so that both ends of a read look alike.
    """
    offset, position, step, anchor, clip = end
    inserted = max(0, -shift)
    best_at, best, cost = 0, _LONGEST_CLIP, 0
    for at in range(clip - 1, -anchor, -1):  # first as if the gap came at once, then ever later
        if at >= 1 - anchor + inserted:
            cost += _mismatch(
                data, read, reference, offset + step * at, position + step * (at + shift)
            )
        if at < 0:
            cost -= _mismatch(data, read, reference, offset + step * at, position + step * at)
    for at in range(1 - anchor, clip - _SEED - inserted + 1):
        if cost < best:
            best_at, best = at, cost
        moved = at + inserted
        cost += _mismatch(data, read, reference, offset + step * at, position + step * at)
        cost -= _mismatch(
            data, read, reference, offset + step * moved, position + step * (moved + shift)
        )
    return best_at, best


@helper
def _might_hold(reference: Codes, head: int, tail: int) -> bool:
    """A first look for six of a seed's bases, in a form that compiles to vector instructions."""
    found = False
    for at in range(_SEARCHED):
        same = True
        for index in range(0, 6, 2):
            same &= reference[unsigned(at + index)] == np.uint8(head >> 8 * index)
            same &= reference[unsigned(at + index + 7)] == np.uint8(tail >> 8 * (index + 3))
        found |= same
    return found


@helper
def _is_replacement(
    data: Data, read: Read, reference: Codes, end: tuple[int, ...], shift: int
) -> bool:
    offset, position, step, _, clip = end
    at = clip - 1
    while at >= 0 and not _mismatch(
        data, read, reference, offset + step * at, position + step * (at + shift)
    ):
        at -= 1
    is_good = count_poor(data, read, offset if step > 0 else offset + 1 - NEARBY) <= 1
    fits = at + shift < WIDEST_LOCUS - _SEED  # or its pieces would part, and assembly does better
    return (
        is_good
        and fits
        and at < min(clip - _AFTER_REPLACEMENT, _LONGEST_REPLACEMENT + max(-shift, 0))
    )


@helper
def _find_gap(data: Data, read: Read, reference: Codes, end: tuple[int, ...]) -> tuple[int, int]:
    """The shift, or _NO_SHIFT, and place of the gap that best aligns a clip."""
    offset, position, step, _, clip = end
    # The seed is the clip's far end, as two overlapping words of a byte for each base.
    first = clip - _SEED if step > 0 else 1 - clip
    head = tail = 0
    for at in range(8):
        head |= base_at(data, read, offset + first + at) << 8 * at
        tail |= base_at(data, read, offset + first + at + _SEED - 8) << 8 * at
    here, tries, best_shift, best_at = position + first, 0, _NO_SHIFT, 0
    if load_i64(reference, here) == head:  # it needs no gap
        return 0 if _is_replacement(data, read, reference, end, 0) else _NO_SHIFT, 0
    if not _might_hold(reference[here - LONGEST_GAP :], head, tail):
        return _NO_SHIFT, 0
    best = _NO_SHIFT
    for at in range(here - LONGEST_GAP, here + LONGEST_GAP + 1):
        if load_i64(reference, at) == head and load_i64(reference, at + _SEED - 8) == tail:
            shift, tries = (at - here) * step, tries + 1
            if tries > _MOST_TRIES:  # the seed is a repeat
                return _NO_SHIFT, 0
            place, mismatches = _best_break(data, read, reference, end, shift)
            cost = mismatches * (LONGEST_GAP + 1) + abs(shift)
            is_close = mismatches <= 1 + clip // _BASES_PER_MISMATCH
            fits = clip - place + min(shift, 0) >= _SEED
            if (
                cost < best
                and fits
                and (is_close or _is_replacement(data, read, reference, end, shift))
            ):
                best, best_shift, best_at = cost, shift, place
    return best_shift, best_at


@helper
def _align_end(data: Data, read: Read, reference: Codes, step: int, cigar: Array) -> bool:
    """Try the right (step 1) or left (step -1) end, and write any new CIGAR into ``cigar``."""
    outer = read.operations - 1 if step > 0 else 0
    kind, clipped = operation(data, read, outer)
    inner_kind, anchor = operation(data, read, outer - step)
    if kind != SOFT_CLIP or not is_aligned(inner_kind) or not 0 < anchor <= 2 * _LONGEST_CLIP:
        return False
    offset, position = (
        (read.length - clipped, read.end) if step > 0 else (clipped - 1, read.start - 1)
    )
    clip = min(clipped, _LONGEST_CLIP)
    while (
        clip > 0
        and count_poor(data, read, offset + (clip - NEARBY if step > 0 else 1 - clip)) > _MOST_POOR
    ):
        clip -= NEARBY // 2
    if clip < _SEED // 2 or clip + anchor <= _SEED:
        return False
    shift, at = _find_gap(data, read, reference, (offset, position, step, anchor, clip))
    if shift == _NO_SHIFT:
        return False

    kept = read.operations - 2
    for index in range(kept):
        kind, length = operation(data, read, index + 1 - step)
        cigar[index + 2 - 2 * step] = length << 4 | kind
    first = kept if step > 0 else 3
    cigar[first] = anchor + at << 4 | MATCH
    cigar[first + step] = abs(shift) << 4 | (DELETE if shift > 0 else INSERT)
    cigar[first + 2 * step] = clip - at - max(0, -shift) << 4 | MATCH
    cigar[first + 3 * step] = clipped - clip << 4 | SOFT_CLIP
    read.operations += 2
    if step > 0:
        read.end += clip + shift
    else:
        read.start -= clip + shift
    return True


@kernel
def _align_clips(data: Data, reads: Reads, reference: Codes, words: Array, free: int) -> None:
    for index in range(len(reads)):
        read, soon = reads[index], reads[min(index + _AHEAD, len(reads) - 1)]
        if soon.operations > 1:
            prefetch(data, soon.cigar)
            prefetch(data, qualities_start(soon))
            prefetch(data, qualities_start(soon) + soon.length)
        for step in range(-1, 2, 2):
            has_room = 2 <= read.operations <= min(_MOST_OPERATIONS, len(words) - free - 2)
            if has_room and _align_end(data, read, reference, step, words[free:]):
                read.cigar = 4 * free
                free += read.operations
