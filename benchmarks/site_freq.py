"""``allelic freq`` on a cohort's VCF and BCF, beside ``bcftools +fill-tags``."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pysam.bcftools

from benchmarks.harness import Bench, Figure, Row, allelic, library, shell

HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Genotype likelihoods">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""
DISTINCT_SITES = 2000
QUALITIES = np.arange(15, 41)


def site_line(rng: np.random.Generator, samples: int, depth: float, likelihoods: bool) -> str:
    """A site's columns from ID on. Its reads have mixed qualities, so the PLs are varied."""
    doses = rng.binomial(2, (1 / samples) ** rng.random(), samples)
    errors = 10 ** (-QUALITIES / 10)
    alt_chance = np.outer([0, 0.5, 1], 1 - 2 * errors) + errors  # [genotypes, qualities]
    reads = rng.poisson(depth / len(QUALITIES), (samples, len(QUALITIES)))
    alts = rng.binomial(reads, alt_chance[doses])
    phred = -10 * (alts @ np.log10(alt_chance).T + (reads - alts) @ np.log10(1 - alt_chance).T)
    phred = (phred - phred.min(axis=1, keepdims=True)).round().astype(int)
    calls = np.array(["0/0", "0/1", "1/1", "./."])[np.where(phred.any(1), phred.argmin(1), 3)]
    if not likelihoods:
        return ".\tA\tG\t.\tPASS\t.\tGT\t" + "\t".join(calls)
    fields = (f"{gt}:{a},{b},{c}" for gt, (a, b, c) in zip(calls, phred.tolist(), strict=True))
    return ".\tA\tG\t.\tPASS\t.\tGT:PL\t" + "\t".join(fields)


def write_cohort(path: Path, sites: int, samples: int, depth: float, likelihoods: bool) -> None:
    """Sites recur after ``DISTINCT_SITES``. Neither program carries anything between sites."""
    rng, text = np.random.default_rng(1), path.with_suffix(".txt")
    lines = [site_line(rng, samples, depth, likelihoods) for _ in range(min(sites, DISTINCT_SITES))]
    with text.open("w") as file:
        file.write(HEADER + "\t".join(f"s{number}" for number in range(samples)) + "\n")
        file.writelines(f"1\t{site + 1}\t{lines[site % len(lines)]}\n" for site in range(sites))
    kind = "-Ob1" if path.suffix == ".bcf" else "-Oz1"
    pysam.bcftools.view(kind, "-o", str(path), str(text), catch_stdout=False)
    text.unlink()


def rows(bench: Bench) -> Iterator[Row | Figure]:
    many, out = bench.size(100_000, quick=200), bench.scratch / "frequencies.tsv"
    for sites, samples, depth, likelihoods, suffix in (
        (100, 20, 4, True, "vcf.gz"),
        (many, 1000, 4, True, "vcf.gz"),
        (many, 1000, 4, True, "bcf"),
        (many, 1000, 30, False, "bcf"),
    ):
        fields = "GT:PL" if likelihoods else "GT"
        make = partial(
            write_cohort, sites=sites, samples=samples, depth=depth, likelihoods=likelihoods
        )
        path = bench.generated(f"{sites}x{samples}-{depth}x.{suffix}", make)
        # Uncompressed BCF is the peer's cheapest output. The plugin is not bundled in pysam.
        tags = shell("bcftools", "+fill-tags", "-Ou", path, "--", "-t", "AF,HWE")
        peer = bench.peer("bcftools +fill-tags", tags)
        name = f"{sites:,} sites, {samples:,} samples, {fields} at {depth}x, {suffix}"
        command = allelic("freq", path, "-o", out, "--threads", 1)
        yield bench.warm_row("freq on VCF", name, command, peer)
        yield bench.row("freq on VCF", name, library("freq", path, threads=1), peer)
