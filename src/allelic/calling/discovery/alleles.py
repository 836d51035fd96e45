"""Alleles: single substitutions, insertions and deletions, each in its one leftmost form."""

from allelic.calling.repeats import PERIODS, copies_class, shortest_period, stutters
from allelic.jit.compiled import Array, Row, helper, row_type
from allelic.reads.records import DELETE, INSERT, Codes, is_acgt, mixed
from allelic.reads.scan import SUBSTITUTE

LONGEST_INDEL = 500  # from about here, callers of structural variants work well
LONGEST_REPEAT = 150  # that an indel is followed through; no short read spans a longer one
LONGEST_SPAN = LONGEST_INDEL + LONGEST_REPEAT + 2  # of an allele, from its position
TRANSVERSION, TRANSITION, LOSES_CPG, GAINS_CPG = range(4)
_A, _C, _G, _T = 1, 2, 4, 8
# A repeat of up to this period, which starts within so many bases of a flank's start and is at
# least so long, leaves too little of the flank to hold a read in place.
_SLIDING_PERIODS, _LOOSE_BASES, _ANCHORING_BASES = 6, 2, 9
# An imperfect repeat is followed with bwa's scores, 1 for a match and -4 for a mismatch, until the
# score has fallen by more than two mismatches.
_MISMATCH_PENALTY, _GIVE_UP = 4, 9

Allele = Row
Alleles = Array
ALLELE = row_type(
    key="i8",  # equal for equal alleles, and sorts by position
    position="i4",  # as in a VCF: an indel comes after this base
    start="i4",  # a read must span from start to end to tell the allele from the reference
    end="i4",
    inserted="i4",  # where an insertion's bases are kept
    length="i2",
    kind="u1",
    base="u1",  # of a substitution
    context="u1",  # a substitution's class, or the period of the repeat that an indel lies in
    copies="u1",
    proposal="i4",  # shared by the parts of a proposed haplotype; 0 if only alignments show it
    novel="?",  # an insertion that does not copy the bases beside it
    score="f4",  # the log odds that it is real
    reads="i4",  # the most that show it in any sample
    weight="f4",  # minus the log chance of those reads, were they all errors
)


@helper
def normalise(allele: Allele, reference: Codes, pool: Codes, leftmost: int) -> bool:
    """Move an indel as far left as it goes, and set the key. False if it brings a base not ACGT.

    It stops at ``leftmost``, since past another allele of its haplotype it would spell another one.
    """
    payload, length = int(allele.base), allele.length
    if allele.kind == DELETE:
        for _ in range(min(LONGEST_REPEAT, allele.position - leftmost)):
            if reference[allele.position] != reference[allele.position + length]:
                break
            if not is_acgt(reference[allele.position - 1]):
                break
            allele.position -= 1
        payload = length
    elif allele.kind == INSERT:
        first = allele.inserted
        for _ in range(min(LONGEST_REPEAT, allele.position - leftmost)):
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
def last_touched(allele: Allele) -> int:
    """The last position of its REF."""
    return int(allele.position + (allele.length if allele.kind == DELETE else 0))


@helper
def describe(allele: Allele, reference: Codes, pool: Codes) -> None:
    """Set a normalised allele's span and context."""
    position, length = allele.position, allele.length
    allele.start, allele.end, allele.context, allele.copies = position, position + 1, 0, 0
    if allele.kind == SUBSTITUTE:
        allele.context = _substitution_class(reference, position, allele.base)
        return
    bases, first = (pool, allele.inserted) if allele.kind == INSERT else (reference, position + 1)
    period = shortest_period(bases, first, length)
    run = 0
    while (
        run < max(LONGEST_REPEAT, length)
        and reference[position + 1 + run] == bases[first + run % period]
    ):
        run += 1
    if period <= PERIODS and stutters(period, run):
        allele.context, allele.copies = period, copies_class(period, run)
    # An imperfect repeat leaves the indel's place, and the reads around it, in doubt for longer.
    if allele.kind == DELETE or run >= length:
        allele.end += length + _similar_run(reference, position + 1, length, 1) + 1
        allele.start -= _similar_run(reference, position, length, -1)
    else:
        allele.end += run + 1
    allele.novel = allele.kind == INSERT and run < length
    # A repeat next door would let realigned reads slide, so their anchors must lie beyond it.
    farthest = position + max(length, LONGEST_REPEAT) + LONGEST_REPEAT + 2
    allele.end += _adjoining_repeat(reference, allele.end, 1, farthest - allele.end)
    allele.start -= _adjoining_repeat(
        reference, allele.start - 1, -1, allele.start - position + LONGEST_REPEAT
    )


@helper
def _adjoining_repeat(reference: Codes, start: int, step: int, most: int) -> int:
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
def _similar_run(reference: Codes, start: int, shift: int, step: int) -> int:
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
def _substitution_class(reference: Codes, position: int, base: int) -> int:
    before, here, after = reference[position - 1], reference[position], reference[position + 1]
    if here | base == _C | _T:
        return (LOSES_CPG if here == _C else GAINS_CPG) if after == _G else TRANSITION
    if here | base == _A | _G:
        return (LOSES_CPG if here == _G else GAINS_CPG) if before == _C else TRANSITION
    return TRANSVERSION
