"""Made-to-order reads, and ways to look at the caller's output."""

import itertools
import random
from typing import NamedTuple

import pysam

import allelic
from benchmarks.score import score


class Record(NamedTuple):
    contig: str
    position: int
    ref: str
    alts: list[str]
    quality: str
    filter: str
    info: dict
    samples: list[dict]

    def __getitem__(self, field):
        return self.samples[0][field]

    @property
    def genotype(self):
        """The first sample's alleles, spelled out and sorted."""
        indexes = self["GT"].replace("|", "/").split("/")
        return sorted([self.ref, *self.alts][int(index)] for index in indexes)


def body(path):
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


def parse(path):
    records = []
    for line in body(path):
        contig, position, _, ref, alts, quality, verdict, info, keys, *samples = line.split("\t")
        fields = [dict(zip(keys.split(":"), s.split(":"), strict=True)) for s in samples]
        info = dict(item.split("=") for item in info.split(";"))
        records.append(
            Record(contig, int(position), ref, alts.split(","), quality, verdict, info, fields)
        )
    return records


def passing(records):
    return [record for record in records if record.filter == "PASS"]


def call_case(case, output, **options):
    summary = allelic.call(case.bams, reference=case.reference, output=output, **options)
    return summary, parse(output)


def errors(case, vcf):
    """Misses plus false calls, and true variants, of both kinds together."""
    result = score(case, vcf)
    snvs, indels = result.totals("snv"), result.totals("indel")
    return snvs["errors"] + indels["errors"], snvs["truth"] + indels["truth"]


def random_bases(length, seed):
    """A sequence without runs or short repeats, so that each indel in it has one place."""
    rng, bases = random.Random(seed), "AC"
    while len(bases) < length:
        bases += rng.choice([base for base in "ACGT" if base not in bases[-2:]])
    return bases


def other_base(base):
    return {"A": "C", "C": "A", "G": "T", "T": "G"}[base]


class Bench:
    """One contig, and error-free reads laid on it."""

    def __init__(self, folder, reference=None):
        self.folder, self.reference, self.reads = folder, reference or random_bases(3000, 1), []

    def add(self, start, cigar, bases, *, flag=0, mapq=60, quality="I", name=None):
        qualities = "*" if quality == "*" else quality * len(bases)
        name = name or f"read{len(self.reads)}"
        fields = name, flag, "c", start + 1, mapq, cigar, "*", 0, 0, bases, qualities
        self.reads.append((start, "\t".join(map(str, fields))))

    def cover(self, edits=(), *, step=10, length=100, clip=False, flag=None, span=None, **fields):
        """Reads of a haplotype: ``edits`` are (position, bases removed, bases put in).

        With ``clip``, an aligner's habit: the shorter side of any gap is soft-clipped.
        """
        columns = [(at, base) for at, base in enumerate(self.reference)]
        for at, removed, added in sorted(edits, reverse=True):
            paired = removed == len(added)
            columns[at : at + removed] = [
                (at + i if paired else None, b) for i, b in enumerate(added)
            ]
        first, last = span or (len(self.reads) % step, len(columns) - length)
        for number, start in enumerate(range(first, last, step)):
            part = columns[start : start + length]
            places, bases = [at for at, _ in part], "".join(base for _, base in part)
            strand = 16 * (number % 2) if flag is None else flag
            self.add(*_alignment(places, clip), bases, flag=strand, **fields)

    def write(self, name="reads", header=""):
        (self.folder / "ref.fa").write_text(f">c\n{self.reference}\n")
        lines = [f"{line}\n" for _, line in sorted(self.reads, key=lambda read: read[0])]
        sam, bam = self.folder / f"{name}.sam", self.folder / f"{name}.bam"
        sam.write_text(f"@SQ\tSN:c\tLN:{len(self.reference)}\n{header}" + "".join(lines))
        pysam.view("-b", "--no-PG", "-o", str(bam), str(sam), catch_stdout=False)
        return bam

    def call(self, **options):
        output = self.folder / "calls.vcf"
        allelic.call(self.write(), reference=self.folder / "ref.fa", output=output, **options)
        return parse(output)


def _alignment(places, clip):
    """The start and CIGAR of a read whose bases lie at these places; None is an inserted base."""
    blocks = []
    for offset, at in enumerate(places):
        if (
            at is not None
            and blocks
            and (offset - blocks[-1][0], at - blocks[-1][1]) == (blocks[-1][2],) * 2
        ):
            blocks[-1][2] += 1
        elif at is not None:
            blocks.append([offset, at, 1])
    blocks = [max(blocks, key=lambda block: block[2])] if clip else blocks
    operations = [(blocks[0][0], "S"), (blocks[0][2], "M")]
    for (offset, at, size), (next_offset, next_at, next_size) in itertools.pairwise(blocks):
        operations += [
            (next_offset - offset - size, "I"),
            (next_at - at - size, "D"),
            (next_size, "M"),
        ]
    operations.append((len(places) - blocks[-1][0] - blocks[-1][2], "S"))
    return blocks[0][1], "".join(f"{size}{kind}" for size, kind in operations if size)
