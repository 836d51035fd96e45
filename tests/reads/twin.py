"""What a batch and its scan should hold, worked out slowly from pysam's view of the records."""

from itertools import groupby

import numpy as np
import pysam

from allelic.reads.records import BASES
from allelic.reads.scan import scan
from allelic.reads.spans import CONTIG_SHIFT

_DROPPED = 4 | 256 | 512 | 1024
_LAST = 2**31 - 1


def usable_reads(path, fasta, least_mapq=1):
    """Each read that a run uses, as ``described`` would give it, and the number of all records."""
    with (
        pysam.AlignmentFile(str(path), reference_filename=str(fasta)) as file,
        pysam.FastaFile(str(fasta)) as genome,
    ):
        records = list(file.fetch(until_eof=True))
        return len(records), [
            _described(read, genome)
            for read in records
            if not read.flag & _DROPPED and read.mapping_quality >= least_mapq and _fits(read, file)
        ]


def _fits(read, file):
    if not (read.query_sequence and read.get_reference_positions()):
        return False
    length = file.lengths[read.reference_id]
    return read.reference_start < length and read.reference_end <= length + read.query_length


def _described(read, genome):
    origin, differences = read.reference_id << CONTIG_SHIFT, []
    bases, position, offset = list(read.query_sequence), read.reference_start, 0
    steps = [(0 if k in (7, 8) else k, size) for k, size in read.cigartuples if size and k != 6]
    cigar = [(kind, sum(s for _, s in run)) for kind, run in groupby(steps, lambda step: step[0])]
    for kind, length in cigar:
        if kind in (1, 2, 3):
            differences.append((kind, origin + position, offset, length))
        aligned = length * (kind in (0, 7, 8))
        under = genome.fetch(
            read.reference_name, *np.minimum([position, position + aligned], _LAST)
        )
        for step, ref in enumerate(under.upper().ljust(aligned, "N")):
            if bases[offset + step] == "=":
                bases[offset + step] = ref if ref in "ACGT" else "N"
            elif ref != bases[offset + step] and {ref, bases[offset + step]} <= set("ACGT"):
                differences.append((0, origin + position + step, offset + step, 1))
        position += length * (kind in (0, 2, 3, 7, 8))
        offset += length * (kind in (0, 1, 4, 7, 8))
    return {
        "span": (origin + read.reference_start, origin + position),
        "fields": (read.query_name, read.flag, read.mapping_quality, cigar),
        "bases": "".join(bases),
        "qualities": list(read.query_qualities or [255] * len(bases)),
        "clipped": sum(length for kind, length in read.cigartuples if kind in (4, 5)),
        "differences": differences,
    }


def _on_genome(batch, position, size):
    return int(batch.keys_of(position + size) - batch.keys_of(position))


def described(batch):
    """The batch's reads after its scan, as plain values."""
    found, reads = scan(batch), []
    for index, read in enumerate(batch.reads):
        length, packed = int(read["length"]), batch.data[read["bases"] :]
        words = batch.data[read["cigar"] :][: 4 * read["operations"]].copy().view(np.uint32)
        cigar, position = [], int(read["start"])
        for kind, size in ((word & 15, word >> 4) for word in words.tolist()):
            cigar.append((kind, _on_genome(batch, position, size) if kind == 3 else size))
            position += size * (kind in (0, 2, 3))
        name = batch.data[read["name"] :][: read["name_length"] - 1].tobytes().decode()
        rows = found.rows[found.first[index] : found.first[index + 1]]
        differences = rows[["kind", "position", "offset", "length"]].tolist()
        reads.append(
            {
                "span": (batch.keys_of(read["start"]), batch.keys_of(read["end"])),
                "fields": (name, read["flag"], read["mapq"], cigar),
                "bases": "".join(
                    BASES[packed[i // 2] >> 4 - i % 2 * 4 & 15] for i in range(length)
                ),
                "qualities": packed[(length + 1) // 2 :][:length].tolist(),
                "clipped": found.clipped[index],
                "differences": [
                    (
                        kind,
                        batch.keys_of(at),
                        offset,
                        _on_genome(batch, at, size) if kind == 3 else size,
                    )
                    for kind, at, offset, size in differences
                ],
            }
        )
    return reads
