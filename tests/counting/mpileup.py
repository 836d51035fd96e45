"""The count table that ``samtools mpileup`` implies, by the release that pysam bundles."""

import re

import pysam

_MARKS = re.compile(r"\^.|\$")
_INDEL = re.compile(r"[-+](\d+)")


def _bases(column):
    first, *rest = _INDEL.split(_MARKS.sub("", column))
    return (
        first + "".join(t[int(n) :] for n, t in zip(rest[::2], rest[1::2], strict=True))
    ).upper()


def mpileup_rows(reads, reference, *, mapq=1, quality=13):
    """A row for every covered base, as a tuple in the order of the table's columns."""
    options = f"-A -B -d 0 -q {mapq} -Q {quality}".split()
    rows = []
    for line in pysam.mpileup(*options, "-f", str(reference), str(reads)).splitlines():
        contig, position, ref, _, column, _ = line.split("\t")
        ref, bases = ref.upper(), _bases(column)
        same = bases.count(".") + bases.count(",")
        others = {base: bases.count(base) for base in "ACGT" if base != ref}
        alt, depth = max(others, key=others.get), same + sum(others.values())
        if depth and ref in "ACGT":
            letter = alt if others[alt] else "N"
            rows.append((contig, int(position), ref, same, letter, others[alt], depth))
    return rows
