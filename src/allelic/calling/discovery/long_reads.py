"""Long alleles in long reads, which cross them but seldom spell them alike.

An aligner breaks a deletion-insertion into pieces wherever bases match by chance, and no noisy read
has all of a long insertion right. So the reads that change the length of a stretch alike are cut
out there, and their consensus takes the place of their pieces.
"""

from collections.abc import Iterator

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Alleles
from allelic.calling.discovery.consensus import consensus
from allelic.calling.discovery.loci import MARGIN, REACH
from allelic.calling.discovery.proposals import Proposal, trimmed
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.records import (
    DELETE,
    INSERT,
    SKIP,
    Codes,
    Data,
    Read,
    Reads,
    base_at,
    on_read,
    on_reference,
    operation,
)
from allelic.reads.scan import SUBSTITUTE, Differences

_LONG_READ = 500  # bases; shorter reads are clipped at long alleles, and assembled
_LEAST_GROWTH = 20  # bases gained or lost; some reads spell a shorter indel exactly
_ANCHOR = 24  # bases on each side of the reads' breaks, from which their consensus starts
_WIDEST = 2 * LONGEST_INDEL  # of a pile's breaks: a duplication's may lie anywhere along it
_LEAST_READS, _LEAST_SHARE, _LEAST_MAPQ = 3, 0.1, 20  # of one allele; the share is of the depth
_MOST_READS, _MOST_ALLELES = 24, 4  # the bound on work: of a consensus, and of a pile
_LEAST_STEP, _STEP_SHARE = 6, 0.04  # a greater difference between growths parts two alleles
_OWN_SHARE = 2 / 3  # of an allele's reads; half would be a neighbour that both chromosomes have
# A difference scores 1 and its length. Each matching base costs the first of these, and the second
# times the read's differences per base. A break ends when its score has fallen by the third.
_MATCH_COST, _NOISE_COST, _GIVE_UP = 0.1, 3.0, 8.0

assert REACH + _WIDEST + 2 * _ANCHOR + LONGEST_INDEL <= MARGIN  # so every shard sees a whole pile

_BREAK = row_type(
    read="i4",
    start="i4",
    end="i4",
    growth="i4",
)


def long_read_alleles(
    batch: Batch, found: Differences, alleles: Alleles, coverage: Array
) -> Iterator[Proposal]:
    if batch.reads["length"].max(initial=0) < _LONG_READ:
        return
    breaks = np.empty(len(found.rows), _BREAK)  # only what is filled takes memory
    breaks = breaks[: _find_breaks(batch.reads, found, breaks)]
    breaks = breaks[np.lexsort((batch.reads["fragment"][breaks["read"]], breaks["start"]))]
    reached = np.maximum.accumulate(breaks["end"] + breaks["growth"].clip(0) + _ANCHOR)
    for pile in np.split(breaks, np.flatnonzero(breaks["start"][1:] > reached[:-1]) + 1):
        if len(pile) >= _LEAST_READS and pile["end"].max() - pile["start"][0] <= _WIDEST:
            depth = coverage[:, pile["start"][0] // GRAIN].max() / GRAIN
            for alike in _by_growth(pile, max(_LEAST_READS, _LEAST_SHARE * depth)):
                yield from _proposal(batch, found, alleles, alike)


def _by_growth(pile: Array, least: float) -> list[Array]:
    """The breaks of each set of reads that gain or lose about as much."""
    reads, read = np.unique(pile["read"], return_inverse=True)
    growths = np.bincount(read, pile["growth"])
    order = growths.argsort(kind="stable")
    steps = np.maximum(_LEAST_STEP, _STEP_SHARE * abs(growths[order][1:]))
    sets = np.split(reads[order], np.flatnonzero(np.diff(growths[order]) > steps) + 1)
    largest = sorted(sets, key=len, reverse=True)[:_MOST_ALLELES]
    return [pile[np.isin(pile["read"], some)] for some in largest if len(some) >= least]


def _proposal(
    batch: Batch, found: Differences, alleles: Alleles, breaks: Array
) -> Iterator[Proposal]:
    start, end = int(breaks["start"].min()) - _ANCHOR, int(breaks["end"].max()) + _ANCHOR
    numbers = np.unique(breaks["read"])
    reads = batch.reads[numbers]
    reads = reads[(reads["start"] <= start) & (end <= reads["end"])]
    if len(reads) < _LEAST_READS:
        return
    taken = reads[reads["fragment"].argsort(kind="stable")[:_MOST_READS]]
    bases = consensus([_cut_out(batch.data, taken, at, start, end) for at in range(len(taken))])
    if spelled := trimmed(start, end, bases.tobytes(), batch.reference):
        nearby = alleles[slice(*alleles["position"].searchsorted([start, end]))]
        rows = np.concatenate([_between(found, number, start, end) for number in numbers.tolist()])
        yield Proposal(*spelled, len(reads), _pieces(nearby, rows, *spelled[:2]))


def _between(found: Differences, read: int, start: int, end: int) -> Array:
    rows = found.rows[found.first[read] : found.first[read + 1]]
    return rows[slice(*rows["position"].searchsorted([start, end]))]


def _pieces(alleles: Alleles, rows: Array, start: int, end: int) -> tuple[int, ...]:
    """The alleles that these differences mostly account for, and that a consensus replaces.

    It leaves the SNVs beside it, and long gaps at its start compete with it at one locus.
    """
    each, is_snv = alleles[:, None], alleles["kind"] == SUBSTITUTE
    is_same = (each["kind"] == rows["kind"]) & (each["length"] == rows["length"])
    is_same &= (each["start"] <= rows["position"]) & (rows["position"] < each["end"])
    is_own = (is_same & (each["base"] == rows["base"])).sum(axis=1) > _OWN_SHARE * alleles["reads"]
    is_beside = (alleles["position"] < start) | (alleles["position"] >= end)
    is_rival = (alleles["length"] >= _LEAST_GROWTH) & (abs(alleles["position"] - start) < _ANCHOR)
    return tuple(alleles["key"][is_own & ~np.where(is_snv, is_beside, is_rival)].tolist())


@kernel
def _find_breaks(reads: Reads, found: Differences, breaks: Array) -> int:
    """The stretches in which a read differs far more than elsewhere, and changes the length."""
    count = 0
    for index in range(len(reads)):
        read, first, last = reads[index], found.first[index], found.first[index + 1]
        if read.length < _LONG_READ or read.mapq < _LEAST_MAPQ:
            continue
        cost = _MATCH_COST + _NOISE_COST * (last - first) / read.length
        while first < last:
            out = breaks[count]
            first = _extend(found.rows, first, last, cost, out)
            out.read = index
            count += _LEAST_GROWTH <= abs(out.growth) <= LONGEST_INDEL + _LEAST_GROWTH
    return count


@helper
def _extend(rows: Array, first: int, last: int, cost: float, out: Row) -> int:
    """Write the best-scoring run of differences from ``first``, and return the one after it."""
    score, best, growth, end, after = 0.0, 0.0, 0, rows[first].position, first + 1
    out.start, out.growth = end, 0
    for index in range(first, last):
        row = rows[index]
        score -= cost * (row.position - end)
        if row.kind == SKIP or score < max(best - _GIVE_UP, 0):
            break
        score += 1 + row.length
        end = row.position + row.length * (row.kind != INSERT)
        growth += row.length * (int(row.kind == INSERT) - int(row.kind == DELETE))
        if score > best:
            best, after, out.end, out.growth = score, index + 1, end, growth
    return after


@helper
def _offset_at(data: Data, read: Read, target: int) -> int:
    """How many of a read's bases come before a position."""
    position, offset = read.start, 0
    for step in range(read.operations):
        kind, length = operation(data, read, step)
        if on_reference(kind) and position + length >= target:
            return int(offset + (target - position) * on_read(kind))
        position += length * on_reference(kind)
        offset += length * on_read(kind)
    return offset


@kernel
def _cut_out(data: Data, reads: Reads, number: int, start: int, end: int) -> Codes:
    read = reads[number]
    first = _offset_at(data, read, start)
    bases = np.empty(_offset_at(data, read, end) - first, np.uint8)
    for at in range(len(bases)):
        bases[at] = base_at(data, read, first + at)
    return bases
