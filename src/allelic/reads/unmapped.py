"""Unmapped reads that are filed beside their mapped mates. They may lie inside a long insertion."""

import numpy as np

from allelic.jit.compiled import Array, helper, row_type
from allelic.jit.native import address, copy_memory
from allelic.reads.records import DUPLICATE, FAILED_QC, PAIRED, SECONDARY, Data, Read

MOST_MATES = 1 << 18  # in a batch: a hundred times what a shard of a human genome has
_LONGEST = 300  # bases, which is the longest short read
_PATCH_SHIFT, _MOST_IN_PATCH = 6, 32  # in 64 bases; more are of a pile, and would add nothing

Mates = Array
MATE = row_type(key="i8", length="i8", bases=("u1", _LONGEST // 2))


@helper
def add_mate(data: Data, read: Read, key: int, mates: Mates, count: int) -> int:
    """Copy a read's bases into the next row, if they are wanted, and return the new count."""
    is_sound = read.flag & (PAIRED | SECONDARY | FAILED_QC | DUPLICATE) == PAIRED
    earlier = mates[count - _MOST_IN_PATCH].key if count >= _MOST_IN_PATCH else -1
    if not is_sound or count == len(mates) or earlier >> _PATCH_SHIFT == key >> _PATCH_SHIFT:
        return count
    mate = mates[count]
    mate.key, mate.length = key, min(read.length, _LONGEST)
    copy_memory(address(mate.bases), address(data) + read.bases, mate.length + 1 >> 1)
    return count + 1


def bases_of(mates: Mates) -> list[bytes]:
    """Each one's codes, in whichever direction the aligner left them."""
    codes = np.stack([mates["bases"] >> 4, mates["bases"] & 15], axis=2).reshape(-1, _LONGEST)
    return [row[:length].tobytes() for row, length in zip(codes, mates["length"], strict=True)]
