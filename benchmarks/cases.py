"""The read sets that the benchmarks share, and the two callers' runs on them."""

import hashlib
import subprocess
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pysam
import pysam.version

from allelic.simulate import Case, simulate
from benchmarks.harness import Bench, Peer, Shell, allelic, pipe, shell

BCFTOOLS = f"bcftools {pysam.version.__bcftools_version__}"
PRESETS = {"short": (), "hifi": ("-X", "pacbio-ccs"), "ont": ("-X", "ont-sup")}
PANEL_SPACING = 100
TRANSITIONS = dict(zip("ACGT", "GTAC", strict=True))


def simulated(bench: Bench, name: str, **options: object) -> Case:
    """A simulated case. A quick run's is a fiftieth of the size."""
    for size in ("length", "contigs", "amplicons") if bench.quick else ():
        if size in options:
            options[size] = max(options[size] // 50, 1)
    folder = f"simulated-{name}{'-quick' if bench.quick else ''}"
    return Case(bench.generated(folder, partial(simulate, **options)))


def small(bench: Bench) -> Case:
    return simulated(bench, "100kb", length=100_000)


def given(bench: Bench) -> list[Case]:
    """The single samples among the cases on the command line, less the pools."""
    return [case for case in map(Case, bench.cases) if case.reads.exists() and not is_pool(case)]


def is_pool(case: Case) -> bool:
    """Whether its truth gives each allele's fraction, in place of a genotype."""
    if not case.truth.exists():
        return False
    with pysam.VariantFile(case.truth) as truth:
        return "VAF" in truth.header.info


def main_case(bench: Bench) -> Case:
    """The first short-read case on the command line, or else a simulated one."""
    short = [case for case in given(bench) if instrument(case) == "short"]
    return short[0] if short else simulated(bench, "10Mb", length=10_000_000, seed=2)


def long_reads(bench: Bench) -> list[Case]:
    return [
        simulated(bench, name, length=2_000_000, instrument=name, seed=3)
        for name in ("hifi", "ont")
    ]


def instrument(case: Case) -> str:
    """Which preset suits the reads, told from their length and quality."""
    with pysam.AlignmentFile(case.bams[0]) as bam:
        qualities = [read.query_qualities for read in islice(bam, 200) if read.query_qualities]
    if not qualities or np.median([len(read) for read in qualities]) < 1000:
        return "short"
    return "ont" if np.mean(10 ** (np.concatenate(qualities) / -10)) > 0.007 else "hifi"


def label(case: Case) -> str:
    megabytes = sum(path.stat().st_size for path in case.bams) / 1e6
    return f"{case.folder.name} ({megabytes:.{0 if megabytes >= 10 else 1}f} MB)"


def stored_name(case: Case, suffix: str) -> str:
    """A name for something made from a case, which no other case's shares."""
    identity = f"{case.folder} {case.bams[0].stat().st_mtime}".encode()
    return f"{case.folder.name}-{hashlib.sha256(identity).hexdigest()[:6]}-{suffix}"


def covered(case: Case) -> list[tuple[str, int, int]]:
    """The confident regions, or else the reference's contigs."""
    if case.confident.exists():
        rows = map(str.split, case.confident.read_text().splitlines())
        return [(row[0], int(row[1]), int(row[2])) for row in rows]
    with pysam.FastaFile(str(case.reference)) as fasta:
        return [(name, 0, fasta.get_reference_length(name)) for name in fasta.references]


def first_part(bench: Bench, case: Case, parts: int) -> Case:
    """The first of this many equal parts of a case's reads."""

    def make(folder: Path) -> None:
        folder.mkdir()
        for path in (*case.folder.glob("ref.fa*"), *case.folder.glob("truth.vcf.gz*")):
            (folder / path.name).symlink_to(path)
        with (
            pysam.AlignmentFile(case.reads) as bam,
            pysam.AlignmentFile(folder / "reads.bam", "wb", template=bam, threads=2) as part,
        ):
            for read in islice(bam, bam.mapped // parts):
                part.write(read)
        pysam.index(str(folder / "reads.bam"))

    return Case(bench.generated(stored_name(case, f"1-in-{parts}"), make))


def run(command: Shell) -> None:
    subprocess.run(command.line, shell=True, check=True)


def bcftools(*words: object) -> Shell:
    return shell(sys.executable, "-m", "benchmarks.bcftools", *words)


def our_call(case: Case, output: Path, *options: object, threads: int = 1) -> Shell:
    reference = ("-f", case.reference)
    return allelic("call", *case.bams, *reference, "-o", output, "--threads", threads, *options)


def peer_call(
    bench: Bench, case: Case, name: str = "calls", pileup: tuple = (), call: tuple = ("-v",)
) -> tuple[Peer, Path]:
    """``mpileup`` piped into ``call -m``: what it cost, and its calls."""
    preset, output = PRESETS[instrument(case)], bench.work / stored_name(case, f"{name}.vcf.gz")
    options = (*preset, *pileup, "-f", case.reference, "-Ou", "-o", "/dev/stdout")
    job = pipe(
        bcftools("mpileup", *options, *case.bams),
        bcftools("call", "-m", *call, "-Oz", "-o", output, "/dev/stdin"),
    )
    return bench.peer(" ".join([BCFTOOLS, *preset]), job), output


def panel(bench: Bench, case: Case) -> Path:
    """A folder of evenly spaced SNVs under the reads, in the form that each program takes."""

    def make(folder: Path) -> None:
        folder.mkdir()
        sites, header = [], ["##fileformat=VCFv4.2\n"]
        with pysam.AlignmentFile(case.reads) as bam, pysam.FastaFile(str(case.reference)) as fasta:
            spans: dict[str, list[int]] = {}
            for read in islice(bam.fetch(), 0, None, 20):
                spans.setdefault(read.reference_name, [read.reference_start] * 2)[1] = (
                    read.reference_start
                )
            for contig, (start, end) in spans.items():
                bases = fasta.fetch(contig).upper()
                header.append(f"##contig=<ID={contig},length={len(bases)}>\n")
                sites += [(contig, at + 1, bases[at]) for at in range(start, end, PANEL_SPACING)]
        header.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        snvs = [(*site, TRANSITIONS[site[2]]) for site in sites if site[2] in TRANSITIONS]
        records = ["{}\t{}\t.\t{}\t{}\t.\t.\t.\n".format(*snv) for snv in snvs]
        (folder / "sites.vcf").write_text("".join(header + records))
        pysam.tabix_index(str(folder / "sites.vcf"), preset="vcf")
        (folder / "positions.tsv").write_text("".join(f"{snv[0]}\t{snv[1]}\n" for snv in snvs))
        (folder / "alleles.tsv").write_text("".join("{}\t{}\t{},{}\n".format(*snv) for snv in snvs))
        pysam.tabix_index(str(folder / "alleles.tsv"), seq_col=0, start_col=1, end_col=1)

    return bench.generated(stored_name(case, "panel"), make)


def floor(bench: Bench, case: Case) -> Peer:
    """The cost of only reading the file."""
    return bench.peer("samtools view -c", shell("samtools", "view", "-c", case.reads), repeats=2)


def write_cram(reads: Path, reference: Path, path: Path) -> None:
    run(shell("samtools", "view", "-@2", "-CT", reference, "-o", path, reads))
    pysam.index(str(path))
