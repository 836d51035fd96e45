"""Proposals: alleles that no alignment needs to show, and how they join the candidates."""

from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import ALLELE, LONGEST_INDEL, Alleles, describe, normalise
from allelic.calling.discovery.loci import WIDEST_LOCUS
from allelic.jit.compiled import Array, kernel
from allelic.reads.records import DELETE, INSERT, Codes
from allelic.reads.scan import SUBSTITUTE

_PART = "position", "kind", "length", "inserted", "reads", "proposal"
_OVERRUN = 12  # bases that an aligner may carry past a breakpoint, with mismatches, before it clips
# A mismatch is taken for an SNV beside the allele, and not a part of it, if more bases than this
# match beyond it: by chance, once in 260,000.
_MISMATCH_PENALTY = 8


class Proposal(NamedTuple):
    """One haplotype, which is tried whole."""

    start: int  # of the reference's bases that it replaces, which may be none
    end: int
    bases: bytes  # as codes
    reads: int  # that speak for it
    pieces: tuple[int, ...] = ()  # the keys of alleles that are only its reads' misaligned parts


def trimmed(start: int, end: int, bases: bytes, reference: Codes) -> tuple[int, int, bytes] | None:
    """What is left of bases that run from ``start`` to ``end``, less their matching ends.

    It is nothing unless it changes the length, within the limit.
    """
    trail = _matching(bases[::-1], reference[:end][::-1])
    lead = _matching(bases[: len(bases) - trail], reference[start:])
    start, end, bases = start + lead, end - trail, bases[lead : len(bases) - trail]
    if end < start:  # it went back, to repeat the bases between
        start, bases = end, reference[end:start].tobytes() + bases
    is_indel = len(bases) != end - start
    return (
        (start, end, bases) if is_indel and max(len(bases), end - start) <= LONGEST_INDEL else None
    )


def _matching(bases: bytes, reference: Codes) -> int:
    """How many of the first bases follow the reference, but for SNVs."""
    same = np.frombuffer(bases, np.uint8) == reference[: len(bases)]
    return int(np.r_[0, np.where(same, 1, -_MISMATCH_PENALTY).cumsum()].argmax())


def with_proposals(
    alleles: Alleles, pool: Codes, proposals: list[Proposal], reference: Codes
) -> tuple[Alleles, Codes]:
    """Each becomes an insertion, a deletion, or both at one position."""
    parts, added = [], bytearray()
    for number, (start, end, bases, reads, _) in enumerate(proposals, 1):
        for kind, length in ((INSERT, len(bases)), (DELETE, end - start)):
            if length:
                parts.append((start - 1, kind, length, len(added), reads, number))
        added += bases
    new, codes = np.zeros(len(parts), ALLELE), np.frombuffer(added, np.uint8)
    for name, column in zip(_PART, zip(*parts, strict=True), strict=True):
        new[name] = column
    is_pair = np.bincount(new["proposal"])[new["proposal"]] > 1  # whose parts must not slide apart
    usable = complete(new, reference, codes, new["position"] * is_pair)
    new = new[~np.isin(new["proposal"], new["proposal"][~usable])]
    is_piece = np.isin(alleles["key"], [key for each in proposals for key in each.pieces])
    shown = alleles[~(is_piece | _overruns(alleles, proposals, reference))]
    return merged(shown, pool, new, codes)


def complete(alleles: Alleles, reference: Codes, pool: Codes, leftmost: Array) -> Array:
    """Normalise and describe alleles in place, and return which of them can be genotyped."""
    usable = np.empty(len(alleles), np.bool_)
    _complete(alleles, reference, pool, leftmost.astype(np.int64), usable)
    return usable


def merged(
    alleles: Alleles, pool: Codes, added: Alleles, added_pool: Codes
) -> tuple[Alleles, Codes]:
    """In order of key. An allele that is in both keeps the best of each."""
    both = np.concatenate([added, alleles], dtype=ALLELE)
    both["inserted"][: len(added)] += len(pool)
    _, first, place = np.unique(both["key"], return_index=True, return_inverse=True)
    each = both.take(first)
    for name in ("score", "reads", "proposal"):
        np.maximum.at(each[name], place, both[name])
    return each, np.r_[pool, added_pool]


def _overruns(alleles: Alleles, proposals: list[Proposal], reference: Codes) -> Array:
    """The alleles that a long allele's own reads show, where they run past its far breakpoint.

    At its near one they share its locus, and so compete with it.
    """
    overruns = np.zeros(len(alleles), np.bool_)
    for start, end, bases, reads, _ in proposals:
        if end - start > WIDEST_LOCUS:
            junction, far = end, end - _OVERRUN
            overrun = (reference[start - _OVERRUN : start].tobytes() + bases)[-_OVERRUN:]
        elif (copied := shared_prefix(bases, reference[start:].data)) > WIDEST_LOCUS:
            junction = far = start + copied
            overrun = (bases[copied:] + bases)[:_OVERRUN]
        else:
            continue
        is_across = (alleles["start"] <= junction) & (junction <= alleles["end"])
        overruns |= (
            is_across
            & (alleles["kind"] != SUBSTITUTE)
            & (alleles["reads"] < reads)
            & (alleles["position"] > start + WIDEST_LOCUS)
        )
        for index in range(*alleles["position"].searchsorted([far, far + _OVERRUN])):
            allele = alleles[index]
            is_shown = allele["base"] == overrun[allele["position"] - far]
            overruns[index] |= allele["kind"] == SUBSTITUTE and is_shown
    return overruns


def shared_prefix(one: Iterable[int], other: Iterable[int]) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


@kernel
def _complete(
    alleles: Alleles, reference: Codes, pool: Codes, leftmost: Array, usable: Array
) -> None:
    for index in range(len(alleles)):
        usable[index] = normalise(alleles[index], reference, pool, leftmost[index])
        describe(alleles[index], reference, pool)
