"""The consensus of noisy sequences: each is aligned to a draft, and votes on every base of it."""

from collections.abc import Sequence

import numpy as np

from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.records import Codes

_ROUNDS = 4  # each can add one base at each place, and most drafts are settled after two
_BAND = 32  # diagonals on each side of those between a table's corners
_GAP, _CODES = 0, 16  # no read has the code 0 after the scan
_MISMATCH, _INDEL, _FAR = 3, 2, 1 << 20  # costs; long reads gain and lose bases more than they swap


def consensus(sequences: Sequence[Codes]) -> Codes:
    """The first draft is the sequence of middling length."""
    draft = sorted(sequences, key=len)[len(sequences) // 2]
    for _ in range(_ROUNDS):
        # Even rows are for what is inserted before a base of the draft, and odd ones for the base.
        votes = np.zeros((2 * len(draft) + 1, _CODES), np.int32)
        for sequence in sequences:
            _vote(draft, sequence, votes)
        is_base = 2 * votes[:, _GAP] < len(sequences)
        votes[:, _GAP] = 0
        before, draft = draft, votes[is_base].argmax(axis=1).astype(np.uint8)
        if np.array_equal(before, draft):
            break
    return draft


@helper
def _fill(draft: Codes, sequence: Codes, lowest: int, costs: Array) -> None:
    """Cell k of row r is for r bases of the draft and r + k + ``lowest`` of the sequence."""
    for row in range(len(draft) + 1):
        for cell in range(costs.shape[1]):
            column, cost = row + cell + lowest, _FAR
            if 0 < cell < costs.shape[1] - 1 and 0 <= column <= len(sequence):
                cost = costs[row, cell - 1] + _INDEL if row or column else 0
                if row:
                    cost = min(cost, costs[row - 1, cell + 1] + _INDEL)
                if row and column:
                    differs = draft[row - 1] != sequence[column - 1]
                    cost = min(cost, costs[row - 1, cell] + _MISMATCH * differs)
            costs[row, cell] = cost


@kernel
def _vote(draft: Codes, sequence: Codes, votes: Array) -> None:
    """Gaps go as far left as they can, so that the sequences agree on where they are."""
    growth = len(sequence) - len(draft)
    lowest = min(growth, 0) - _BAND
    costs = np.empty((len(draft) + 1, abs(growth) + 2 * _BAND + 1), np.int32)
    _fill(draft, sequence, lowest, costs)
    row, column, inserted = len(draft), len(sequence), _GAP
    while row or column:
        cell = column - row - lowest
        is_aligned = row > 0 and column > 0
        if is_aligned:
            differs = draft[row - 1] != sequence[column - 1]
            is_aligned = costs[row, cell] == costs[row - 1, cell] + _MISMATCH * differs
        if is_aligned or (row > 0 and costs[row, cell] == costs[row - 1, cell + 1] + _INDEL):
            votes[2 * row, inserted] += 1
            votes[2 * row - 1, sequence[column - 1] if is_aligned else _GAP] += 1
            row, column, inserted = row - 1, column - is_aligned, _GAP
        else:
            column, inserted = column - 1, int(sequence[column - 1])
    votes[0, inserted] += 1
