"""The account of a run's reads: how many were used, and why the others were dropped."""

from allelic.errors import AllelicError
from allelic.reads.records import Fate, Fates

_DROPPED_FOR = {
    Fate.UNMAPPED: "unmapped",
    Fate.SECONDARY: "secondary",
    Fate.FAILED_QC: "failed QC",
    Fate.DUPLICATE: "duplicate",
    Fate.LOW_MAPQ: "MAPQ below -q",
    Fate.NO_ALIGNED_BASES: "no aligned bases",
    Fate.OFF_THE_CONTIG: "past the contig's end",
    Fate.NO_READ_GROUP: "no known read group",
    Fate.THINNED: "thinned from piles",
}


def dropped_reads(fates: Fates) -> dict[str, int]:
    return {reason: int(fates[fate]) for fate, reason in _DROPPED_FOR.items() if fates[fate]}


def describe_reads(fates: Fates) -> str:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in dropped_reads(fates).items())
    return f"{fates[Fate.USED]:,} used; dropped: {dropped or 'none'}"


def describe_in_keywords(fates: Fates) -> str:
    """The account as the library words it, for errors and printed results."""
    return describe_reads(fates).replace("-q", "`min_mapq`")


def check_some_read_was_used(fates: Fates) -> None:
    if fates.any() and not fates[Fate.USED]:
        raise AllelicError(f"every read was filtered out ({describe_in_keywords(fates)})")
