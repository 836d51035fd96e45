"""Where mates overlap, each position is left to one of them, by the rule of ``samtools mpileup``.

The other mate's base gets quality 0. The kept one gets the sum of both qualities if the two agree,
and four fifths of its own if they do not.
"""

import numpy as np

from allelic.jit.compiled import Array, helper, kernel
from allelic.jit.native import load_u8
from allelic.reads.records import (
    DELETE,
    MATE_UNMAPPED,
    PROPER_PAIR,
    Data,
    Read,
    Reads,
    base_at,
    is_aligned,
    name_hash,
    on_read,
    on_reference,
    operation,
    qualities_start,
)

_TOP_SUM = 200  # htslib's cap on the sum of two qualities
_EMPTY = -1
_WORD = 0xFFFFFFFF


def merge_mates(data: Data, reads: Reads) -> Array:
    """Rewrite in place the qualities of one sample's reads, which are in order of start.

    Returns which reads are still waiting for their mate.
    """
    slots, waits = (
        np.full(2 << len(reads).bit_length(), _EMPTY, np.int32),
        np.zeros(len(reads), np.bool_),
    )
    _merge_mates(data, reads, slots, np.empty(len(reads), np.int64), waits)
    return waits


@kernel
def _merge_mates(data: Data, reads: Reads, slots: Array, names: Array, waits: Array) -> None:
    """``slots`` is a hash table, by name, of the reads that wait for a mate."""
    waited_until = 0
    for index in range(len(reads)):
        read = reads[index]
        if read.flag & (PROPER_PAIR | MATE_UNMAPPED) != PROPER_PAIR:
            continue
        if read.start + read.to_mate >= read.end:
            continue
        if read.to_mate < 0 and read.start >= waited_until:
            continue
        names[index] = name = name_hash(read)
        slot = name & len(slots) - 1
        while slots[slot] != _EMPTY and names[slots[slot]] != name:
            slot = slot + 1 & len(slots) - 1
        waiting = slots[slot]
        if waiting != _EMPTY and reads[waiting].end > read.start:
            _merge_pair(data, reads[waiting], read)
            names[waiting] = ~name  # a third alignment of the fragment must not find it
            waits[waiting] = False
        elif read.to_mate >= 0:
            slots[slot], waited_until = index, max(waited_until, read.end)
            waits[index] = True


@helper
def _first_wins_ties(data: Data, read: Read) -> bool:
    """htslib's coin: the last bit of Wang's hash of the X31 hash of the name."""
    key = 0
    for at in range(read.name, read.name + read.name_length - 1):
        key = key * 31 + load_u8(data, at) & _WORD
    key = key + ~(key << 15) & _WORD
    key = (key ^ key >> 10) * 9 & _WORD
    key ^= key >> 6
    key = key + ~(key << 11) & _WORD
    return bool((key ^ key >> 16) & 1)


@helper
def _merge_pair(data: Data, first: Read, second: Read) -> None:
    """Walk both CIGARs, over the stretches in which neither changes its operation."""
    first_wins = _first_wins_ties(data, first)
    first_step = second_step = first_offset = second_offset = 0
    first_at, second_at = first.start, second.start
    while first_step < first.operations and second_step < second.operations:
        first_kind, first_length = operation(data, first, first_step)
        second_kind, second_length = operation(data, second, second_step)
        first_end = first_at + first_length * on_reference(first_kind)
        second_end = second_at + second_length * on_reference(second_kind)
        start, end = max(first_at, second_at), min(first_end, second_end)
        in_first, in_second = first_offset + start - first_at, second_offset + start - second_at
        if is_aligned(first_kind) and is_aligned(second_kind):
            for along in range(end - start):
                _merge_bases(data, first, in_first + along, second, in_second + along, first_wins)
        elif is_aligned(first_kind) and second_kind == DELETE:
            _face_deletion(data, qualities_start(first) + in_first, end - start, first_wins)
        elif is_aligned(second_kind) and first_kind == DELETE:
            _face_deletion(data, qualities_start(second) + in_second, end - start, not first_wins)
        if first_end <= second_end:
            first_step, first_at = first_step + 1, first_end
            first_offset += first_length * on_read(first_kind)
        else:
            second_step, second_at = second_step + 1, second_end
            second_offset += second_length * on_read(second_kind)


@helper
def _merge_bases(
    data: Data, first: Read, in_first: int, second: Read, in_second: int, first_wins: bool
) -> None:
    here, there = qualities_start(first) + in_first, qualities_start(second) + in_second
    mine, theirs = load_u8(data, here), load_u8(data, there)
    quality = min(mine + theirs, _TOP_SUM)
    if base_at(data, first, in_first) != base_at(data, second, in_second):
        quality = _doubted(max(mine, theirs))
        first_wins = first_wins if mine == theirs else mine > theirs
    data[here], data[there] = (quality, 0) if first_wins else (0, quality)


@helper
def _face_deletion(data: Data, start: int, length: int, wins: bool) -> None:
    for at in range(start, start + length):
        data[at] = _doubted(load_u8(data, at)) if wins else 0


@helper
def _doubted(quality: int) -> int:
    return quality * 4 // 5
