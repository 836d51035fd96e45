"""The middle of a long insertion, which only unmapped mates cover: a walk on their k-mers."""

from collections import Counter
from collections.abc import Sequence

from allelic.calling.discovery.alleles import LONGEST_INDEL

_WORD = 31  # bases; a shorter repeat within the insertion does not fork the walk
_FLANKS = 100  # that a walk may take beyond the longest insertion
_FORK = 0.3  # a second way with such a share of the reads, and more than one, is no error
_ACGT = [bytes([code]) for code in (1, 2, 4, 8)]
_COMPLEMENT = bytes.maketrans(b"".join(_ACGT), b"".join(_ACGT)[::-1])


def bridged(left: bytes, right: bytes, mates: Sequence[bytes]) -> bytes:
    """The bases from the start of one contig to the end of the other, if there is just one way."""
    reads = [left, right, *mates, *(mate[::-1].translate(_COMPLEMENT) for mate in mates)]
    seen = Counter(read[at : at + _WORD + 1] for read in reads for at in range(len(read) - _WORD))
    walk = left[:_WORD]
    while not walk.endswith(right[-_WORD:]):
        *_, (second, _), (most, base) = sorted((seen[walk[-_WORD:] + b], b) for b in _ACGT)
        is_fork = second == most or second > max(1, _FORK * (most + second))
        if is_fork or len(walk) > LONGEST_INDEL + _FLANKS:
            return b""
        walk += base
    return walk
