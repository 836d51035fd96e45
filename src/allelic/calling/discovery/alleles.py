"""Alleles: single substitutions, insertions and deletions, each in its one leftmost form."""

import numpy as np

from allelic.calling.model import GAINS_CPG, LOSES_CPG, TRANSITION, TRANSVERSION
from allelic.calling.repeats import PERIODS, copies_class, is_slippery, shortest_period
from allelic.jit.compiled import Array, Row, helper, row_type
from allelic.reads.records import DELETE, INSERT, is_acgt, mixed
from allelic.reads.scan import SUBSTITUTE

LONGEST_INDEL = 150
LONGEST_REPEAT = 150
LONGEST_SPAN = LONGEST_INDEL + LONGEST_REPEAT + 2  # of an allele, from its position
_SLIDING_PERIODS, _LOOSE_BASES, _ANCHORING_BASES = 4, 2, 9
_A, _C, _G, _T = 1, 2, 4, 8
_MISMATCH_PENALTY, _GIVE_UP = 4, 9
_NOVEL_SHARE = 0.25
# Indels of n bases or units are rarer by a power of n: outside repeats, in homopolymers, and in
# other repeats. Half of each size are insertions.
_SIZE_SHARES = np.arange(LONGEST_INDEL + 1).clip(1) ** -np.array([[1.35], [2.4], [1.6]])
_SIZE_SHARES /= 2 * _SIZE_SHARES[:, 1:].sum(axis=1, keepdims=True)

ALLELE = row_type(
    key="i8",  # equal for equal alleles, and sorts by position
    position="i4",  # as in a VCF: an indel comes after this base
    start="i4",  # a read must span from start to end to tell the allele from the reference
    end="i4",
    inserted="i4",  # where an insertion's bases are kept
    length="i2",
    kind="u1",
    base="u1",  # of a substitution
    context="u1",  # a substitution's class, or the period of the repeat that an indel slips in
    copies="u1",
    novel="?",  # an insertion that does not copy the bases beside it
    score="f4",  # the log odds that it is real
    reads="i4",  # the most that show it in any sample
)


@helper
def normalise(allele: Row, reference: Array, pool: Array) -> bool:
    """Move an indel as far left as it goes, and set the key. False if the allele is not ACGT."""
    payload, length = int(allele.base), allele.length
    if allele.kind == DELETE:
        for _ in range(LONGEST_REPEAT):
            if reference[allele.position] != reference[allele.position + length]:
                break
            if not is_acgt(reference[allele.position - 1]):
                break
            allele.position -= 1
        for at in range(length):
            if not is_acgt(reference[allele.position + 1 + at]):
                return False
        payload = length
    elif allele.kind == INSERT:
        first = allele.inserted
        for _ in range(LONGEST_REPEAT):
            if reference[allele.position] != pool[first + length - 1]:
                break
            if not is_acgt(reference[allele.position - 1]):
                break
            for at in range(first + length - 1, first, -1):
                pool[at] = pool[at - 1]
            pool[first] = reference[allele.position]
            allele.position -= 1
        payload = length
        for at in range(first, first + length):
            if not is_acgt(pool[at]):
                return False
            payload = mixed(payload, pool[at])
    allele.key = int(allele.position) << 32 | int(allele.kind) << 30 | payload & (1 << 30) - 1
    return is_acgt(reference[allele.position]) == 1


@helper
def describe(allele: Row, reference: Array, pool: Array) -> None:
    """Set a normalised allele's span and context."""
    position, length = allele.position, allele.length
    allele.start, allele.end, allele.context, allele.copies = position, position + 1, 0, 0
    if allele.kind == SUBSTITUTE:
        allele.context = _substitution_class(reference, position, allele.base)
        return
    bases, first = (pool, allele.inserted) if allele.kind == INSERT else (reference, position + 1)
    period = shortest_period(bases, first, length)
    run = 0
    while run < LONGEST_REPEAT and reference[position + 1 + run] == bases[first + run % period]:
        run += 1
    if period <= PERIODS and is_slippery(period, run):
        allele.context, allele.copies = period, copies_class(period, run)
    # An imperfect repeat leaves the indel's place, and the reads around it, in doubt for longer.
    if allele.kind == DELETE or run >= length:
        allele.end += length + _similar_run(reference, position + 1, length, 1) + 1
        allele.start -= _similar_run(reference, position, length, -1)
    else:
        allele.end += run + 1
    allele.novel = allele.kind == INSERT and run < length
    # A repeat next door would let realigned reads slide, so their anchors must lie beyond it.
    allele.end += _adjoining_repeat(reference, allele.end, 1, position + LONGEST_SPAN - allele.end)
    allele.start -= _adjoining_repeat(
        reference, allele.start - 1, -1, allele.start - position + LONGEST_REPEAT
    )


@helper
def _adjoining_repeat(reference: Array, start: int, step: int, most: int) -> int:
    """The length, at ``most``, of any short-period repeat that fills the flank from ``start``."""
    for period in range(1, _SLIDING_PERIODS + 1):
        length = _LOOSE_BASES
        while (
            length < most
            and reference[start + step * length] == reference[start + step * (length + period)]
        ):
            length += 1
        if length + period >= _ANCHORING_BASES and length >= _LOOSE_BASES + period:
            return min(length + period, most)
    return 0


@helper
def _similar_run(reference: Array, start: int, shift: int, step: int) -> int:
    """How far, in the direction of ``step``, the reference resembles itself ``shift`` bases on."""
    score = best = extent = 0
    for length in range(LONGEST_REPEAT):
        at = start + step * length
        score += 1 if reference[at] == reference[at + shift] else -_MISMATCH_PENALTY
        if score > best:
            best, extent = score, length + 1
        if score <= best - _GIVE_UP or not is_acgt(reference[at]):
            break
    return extent


@helper
def _substitution_class(reference: Array, position: int, base: int) -> int:
    before, here, after = reference[position - 1], reference[position], reference[position + 1]
    if here | base == _C | _T:
        return (LOSES_CPG if here == _C else GAINS_CPG) if after == _G else TRANSITION
    if here | base == _A | _G:
        return (LOSES_CPG if here == _G else GAINS_CPG) if before == _C else TRANSITION
    return TRANSVERSION


@helper
def allele_prior(model: Row, allele: Row) -> float:
    """The chance that a sample carries this allele."""
    if allele.kind == SUBSTITUTE:
        return float(model.snv_rate[allele.context])
    if allele.context:
        rate, unit = model.repeat_rate[allele.context - 1, allele.copies], allele.context
    else:  # a novel insertion is one of several that could be made here
        rate, unit = model.indel_rate * (_NOVEL_SHARE if allele.novel else 1.0), 1
    return float(rate * _SIZE_SHARES[min(allele.context, 2), allele.length // unit])
