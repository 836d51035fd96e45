"""Small alignment files made to order, and ways to run both commands on them."""

import gzip
import random
import re
from pathlib import Path

import pysam

from allelic.cli import main
from allelic.files.vcf import bgzip
from allelic.reads.bgzf import EOF_BLOCK

OTHER_BASE = dict(zip("ACGT", "CATG", strict=True))


def random_bases(length, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def write_fasta(path, contigs, *, index=True):
    lines = (f">{name}\n" + re.sub("(.{1,60})", r"\1\n", bases) for name, bases in contigs.items())
    path.write_text("".join(lines))
    if index:
        pysam.faidx(str(path))
    return path


def header_of(contigs, *more):
    lines = [f"@SQ\tSN:{name}\tLN:{len(bases)}" for name, bases in contigs.items()]
    return "".join(f"{line}\n" for line in ["@HD\tVN:1.6\tSO:coordinate", *lines, *more])


def record(name, contig, start, bases, **fields):
    """A SAM record's fields. ``start`` is 0-based."""
    usual = {"name": name, "flag": 0, "contig": contig, "position": start + 1, "mapq": 60}
    usual |= {"cigar": f"{len(bases)}M", "mate_contig": "*", "mate_position": 0, "insert": 0}
    return usual | {"bases": bases, "qualities": "I" * len(bases)} | fields


def reads_with_snv(contig, bases, position, *, depth=20, origin=0, prefix="", **fields):
    """Reads of 100 bases on both strands. Every other one has an SNV at the 1-based position."""
    at = position - 1 - origin
    mutant = bases[:at] + OTHER_BASE[bases[at]] + bases[at + 1 :]
    starts = [at - 80 + 60 * number // depth for number in range(depth)]
    return [
        record(
            f"{prefix}{contig}.{position}.{number}",
            contig,
            origin + start,
            (mutant if number % 2 else bases)[start : start + 100],
            **{"flag": 16 * (number // 2 % 2)} | fields,
        )
        for number, start in enumerate(starts)
    ]


def sam_text(header, records):
    return header + "".join("\t".join(map(str, fields.values())) + "\n" for fields in records)


def write_reads(path, header, records, *, index=True, reference=None, options=()):
    """BAM or CRAM, by the suffix."""
    sam = Path(f"{path}.source")
    sam.write_bytes(sam_text(header, records).encode(errors="surrogateescape"))
    form = ["-C", "-T", str(reference)] if path.suffix == ".cram" else ["-b"]
    pysam.view(*form, *options, "--no-PG", "-o", str(path), str(sam), catch_stdout=False)
    sam.unlink()
    if index:
        pysam.index(*["-c"] * (index == "csi"), str(path))
    return path


def inflated(path):
    return gzip.decompress(path.read_bytes())


def in_blocks(raw, size=60_000):
    """A whole BGZF file, cut into blocks with no regard for the records."""
    return b"".join(bgzip(raw[at : at + size]) for at in range(0, len(raw), size)) + EOF_BLOCK


def first_record_at(raw):
    """Where the header of an inflated BAM ends."""
    at = 12 + number_at(raw, 4)
    for _ in range(number_at(raw, at - 4)):
        at += 8 + number_at(raw, at)
    return at


def number_at(raw, at):
    return int.from_bytes(raw[at : at + 4], "little")


def run(command, folder, *words):
    """The exit code, and the output's lines without the ## ones, each split into its cells."""
    output = folder / "output.txt"
    output.unlink(missing_ok=True)
    if code := main([command, *map(str, words), "-o", str(output)]):
        assert not output.exists()
        return code, None
    return code, [line.split("\t") for line in output.read_text().splitlines() if line[:2] != "##"]


def rows(command, folder, *words):
    code, lines = run(command, folder, *words)
    assert code == 0
    return lines[1:]


def places(lines):
    return [(cells[0], int(cells[1])) for cells in lines]
