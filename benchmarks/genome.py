"""``call`` and ``count`` on what a whole genome holds: lone reads, introns and piles."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pysam

from benchmarks.genome_case import Stretch, human_contigs, write_reads, write_reference
from benchmarks.harness import Bench, Figure, Row, Shell, allelic, shell

MITOCHONDRION = Stretch(0, 0, 16_569, 5000, copies=1)
SATELLITE = {"mapq": 0, "copies": 40, "divergence": 0.02}
SAMPLES = 20


def rows(bench: Bench) -> Iterator[Row | Figure]:
    contigs = human_contigs(0.02 if bench.quick else 1)
    name, shrink = ("quick-genome", 50) if bench.quick else ("genome", 1)
    fasta = bench.generated(name, partial(write_reference, contigs=contigs)) / "ref.fa"

    def bam(label: str, stretches: list[Stretch], length: int = 150) -> Path:
        stretches = [s._replace(depth=s.depth / shrink) if s.depth > 100 else s for s in stretches]
        make = partial(write_reads, contigs=contigs, stretches=stretches, length=length)
        return bench.generated(f"{name}-{label}.bam", make)

    genes = [
        Stretch(1 + n % 24, 10_000 + n * 500, 12_000 + n * 500, 10, intron=10**6 // shrink)
        for n in range(48)
    ]
    ordinary = bam("30x", [Stretch(1, 0, 20_000_000 // shrink, 30)])
    inputs = {
        "20 Mb at 30x": (ordinary, None),
        "genome at 0.005x": (bam("0.005x", _genome(contigs, 0.005), length=50), 500),
        "genome at 0.1x": (bam("0.1x", _genome(contigs, 0.1)), 500),
        "genome at 1x": (bam("1x", _genome(contigs, 1)), 500),
        "RNA, 1 Mb introns": (bam("rna", sorted(genes), length=100), 500),
        "25 kb at 50,000x": (
            bam("pile", [Stretch(1, 10**6, 10**6 + 25_000, 50_000, **SATELLITE)]),
            1000,
        ),
    }
    for command in ("call", "count"):
        bench.measure(_run(bench, command, fasta, inputs["genome at 0.005x"][0]))  # compiles
        usual = None
        for label, (reads, most_memory) in inputs.items():
            floor = bench.peer("samtools view -c", shell("samtools", "view", "-c", reads))
            row = bench.row(command, label, _run(bench, command, fasta, reads), floor)
            yield row
            with pysam.AlignmentFile(reads) as file:
                per_read = row.cost.cpu / file.mapped
            usual = usual or per_read
            if most_memory:
                yield Figure(
                    command,
                    label,
                    "peak MB",
                    round(row.cost.memory),
                    target=f"under {most_memory:,}",
                )
                target = "at most 2" if "50,000x" in label else ""
                yield Figure(
                    command,
                    label,
                    "CPU per read, over that at 30x",
                    per_read / usual,
                    target=target,
                )
    yield _cohort(bench, shrink)


def _run(bench: Bench, command: str, fasta: Path, *reads: Path) -> Shell:
    return allelic(
        command, *reads, "-f", fasta, "-o", bench.scratch / "output", "--threads", 1, "-q", 0
    )


def _genome(contigs: dict[str, int], depth: float) -> list[Stretch]:
    """chrM comes first; chr1 has a centromeric pile, and four collapsed copies of 100 kb."""
    whole = [Stretch(number, 0, length, depth) for number, length in enumerate(contigs.values())]
    middle, later = whole[1].end // 2, whole[1].end * 3 // 4
    chr1 = [
        Stretch(1, 0, middle, depth),
        Stretch(1, middle, middle + 5000, 20_000, **SATELLITE),
        Stretch(1, middle + 5000, later, depth),
        Stretch(1, later, later + 100_000, 4 * depth, mapq=10, copies=8, divergence=0.01),
        Stretch(1, later + 100_000, whole[1].end, depth),
    ]
    return [MITOCHONDRION, *chr1, *whole[2:]]


def _cohort(bench: Bench, shrink: int) -> Figure:
    contigs = {"first": 5000, "second": 1_000_000 // shrink}
    pile = Stretch(0, 0, 5000, 1500 / shrink, **SATELLITE | {"mapq": 30})

    def make(folder: Path) -> None:
        write_reference(folder, contigs)
        for label, first in (("plain", []), ("piled", [pile])):
            (folder / label).mkdir()
            for sample in range(SAMPLES):
                stretches = [*first, Stretch(1, 0, contigs["second"], 6)]
                write_reads(folder / label / f"{sample}.bam", contigs, stretches, 150, seed=sample)

    folder, genotypes = bench.generated(f"genome-cohort-{shrink}", make), []
    for label in ("plain", "piled"):
        bench.measure(
            _run(bench, "call", folder / "ref.fa", *sorted(folder.glob(f"{label}/*.bam")))
        )
        with pysam.VariantFile(bench.scratch / "output") as calls:
            genotypes.append(
                {
                    (record.pos, name): sorted(map(str, sample.alleles))
                    for record in calls
                    for name, sample in record.samples.items()
                    if record.chrom == "second"
                }
            )
    plain, piled = genotypes
    cells = plain.keys() | piled.keys()
    differ = sum(plain.get(cell) != piled.get(cell) for cell in cells)
    measure = "genotypes elsewhere that a pile on the first contig changes"
    value = f"{differ:,} of {len(cells):,} ({differ / len(cells):.2%})"
    return Figure("call", f"{SAMPLES} samples at 6x", measure, value, target="within 1%")
