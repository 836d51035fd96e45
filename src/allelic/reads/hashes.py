"""An open-addressed table of hashes, by which kernels find mates and other equal things."""

import numpy as np

from allelic.jit.compiled import Array, helper


def name_table(names: int) -> Array:
    """An empty table for ``slot_of``, with room for that many names."""
    return np.zeros(1 << int(names * 3 // 2).bit_length(), np.int64)


@helper
def first_slot(names: Array, name: int) -> int:
    return name >> 8 & len(names) - 1


@helper
def find_slot(names: Array, name: int) -> int:
    """The slot that has a name, or else the empty one that it would take."""
    name |= 1  # 0 marks an empty slot
    slot = first_slot(names, name)
    while names[slot] and names[slot] != name:
        slot = slot + 1 & len(names) - 1
    return slot


@helper
def slot_of(names: Array, name: int) -> int:
    """The slot of a name, which it takes if it is new."""
    slot = find_slot(names, name)
    names[slot] = name | 1
    return slot
