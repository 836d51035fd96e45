"""``allelic freq haplotypes``, beside ``haplo.em`` of R's haplo.stats."""

import json
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from allelic import haplotypes
from benchmarks.donors import (
    ALLELES,
    draw_donors,
    founded,
    in_blocks,
    judged_by_masking,
    judged_pairs,
    named,
    unlinked,
)
from benchmarks.harness import Bench, Figure, Peer, Row, allelic, library, shell

BANDS = 0.1, 0.3, 0.5, 0.7, 0.9, 0.99
SOURCES = {"founders": founded, "blocks": in_blocks, "no linkage": unlinked}
# The shares of untyped and of ambiguous loci.
TYPINGS = {
    "full": (0, 0),
    "10% untyped": (0.1, 0),
    "40% untyped": (0.4, 0),
    "40% ambiguous": (0, 0.4),
}
POPULATIONS = {100: 10, 1000: 2, 20_000: 1}  # how many of each size
MASKINGS = 20
# With its default batch of six loci, haplo.em crashes on the last of these.
DEMO_LOCI = {"DQB,DRB,B": 6, "DMA,DMB,DQB,DRB,B": 6, "TAP2,DQB,DQA,DRB,B": 6, "DQB,DQA,DRB,B,A": 3}
HAPLO_EM = """
suppressMessages(library(haplo.stats)); set.seed(1)
fit <- haplo.em({genotypes}, control = haplo.em.control(insert.batch.size = {batch}))
cat(sprintf("%.2f", fit$lnlike), file = "{result}")
"""


def write_demo(path: Path) -> None:
    code = f'data(hla.demo, package = "haplo.stats"); write.csv(hla.demo, "{path}")'
    subprocess.run(["Rscript", "-e", code], check=True)


def stated_and_right(name: str, judged: pl.DataFrame) -> Figure:
    """For the best pairs, and then for all by bands of probability."""
    bands = judged.with_columns(band=np.digitize(judged["probability"], BANDS)).sort("band")
    parts = (
        f"{part['probability'].mean():.1%} / {part['right'].mean():.1%} of {len(part):,}"
        for part in (judged.filter("best"), *bands.partition_by("band"))
    )
    return Figure("freq haplotypes", name, "stated / right: best; by bands", "; ".join(parts))


def calibration(populations: dict[int, int]) -> Iterator[Figure]:
    """The populations are pooled in three ways."""
    parts = [
        judged_pairs(*draw_donors(people, *TYPINGS[typings], SOURCES[source], seed)).with_columns(
            typings=pl.lit(typings), source=pl.lit(source), size=pl.lit(f"{people:,} people")
        )
        for typings, source, people in product(TYPINGS, SOURCES, populations)
        for seed in range(populations[people])
    ]
    for column in ("typings", "source", "size"):
        for part in pl.concat(parts).partition_by(column):
            yield stated_and_right(f"pairs, {part[column][0]}", part)


def coverage(people: int, untyped: float) -> Figure:
    """How the estimates compare with the frequencies in their source."""
    (found,) = haplotypes(draw_donors(people, untyped)[0])
    source = named(founded(np.random.default_rng(1), 100 * people)).value_counts(normalize=True)
    common = found.table.filter(pl.col("copies") >= 10).join(source, "haplotype", how="left")
    miss = (common["frequency"] - common["proportion"].fill_null(0)).abs()
    covered = f"{(miss < 1.96 * common['standard_error']).mean():.1%} of {len(common):,}"
    name = f"{people:,} people, {untyped:.0%} of loci untyped"
    return Figure("freq haplotypes", name, "within 1.96 errors, from 10 copies", covered)


def rows(bench: Bench) -> Iterator[Row | Figure]:
    feature, result = "freq haplotypes", bench.scratch / "log-likelihood"
    out, fit = bench.scratch / "haplotypes.csv", bench.scratch / "fit.json"

    def beside_peer(
        name: str, path: Path, loci: str, genotypes: str, batch: int = 6
    ) -> Iterator[Row | Figure]:
        code = HAPLO_EM.format(genotypes=genotypes, batch=batch, result=result)
        peer = Peer(
            "haplo.em", bench.measure(shell("Rscript", "-e", "; ".join(code.strip().splitlines())))
        )
        command = allelic("freq", "haplotypes", path, "--loci", loci, "-o", out, "--json", fit)
        yield bench.warm_row(feature, name, command, peer)
        yield bench.row(feature, name, library("haplotypes", path, loci=loci), peer)
        ours = f"{json.loads(fit.read_text())[0]['log_likelihood']:.2f}"
        yield Figure(
            feature, name, "log-likelihood", ours, result.read_text(), "at least the peer's"
        )

    def donors(people: int, untyped: float = 0.0) -> Path:
        name = f"donors-{people}-{untyped}.csv"
        return bench.generated(name, lambda path: draw_donors(people, untyped)[0].write_csv(path))

    demo = bench.generated("hla.demo.csv", write_demo)
    for loci, batch in list(DEMO_LOCI.items())[: bench.size(len(DEMO_LOCI), quick=1)]:
        columns = ", ".join(f'"{locus}.a{copy}"' for locus in loci.split(",") for copy in (1, 2))
        yield from beside_peer(
            f"hla.demo, {loci}", demo, loci, f'read.csv("{demo}")[c({columns})]', batch
        )
    people = bench.size(20_000, quick=1000)
    path = donors(people)
    yield from beside_peer(f"{people:,} people", path, ",".join(ALLELES), f'read.csv("{path}")[-1]')
    for untyped in (0.0, 0.1, 0.4):
        yield coverage(people, untyped)
    yield from calibration({100: 1} if bench.quick else POPULATIONS)
    seeds, loci = range(bench.size(MASKINGS, quick=1)), ["DQB", "DQA", "DRB", "B", "A"]
    masked = pl.concat(judged_by_masking(demo, loci, 0.1, seed) for seed in seeds)
    yield stated_and_right("hla.demo, 10% of loci hidden", masked)
    people = bench.size(1_000_000, quick=2000)
    outputs = "-o", out, "--json", fit, "--pairs", bench.scratch / "pairs.csv"
    bench.measure(allelic("freq", "haplotypes", donors(100), *outputs))  # compiles the sampler
    for untyped in (0.0, 0.05):
        command = allelic("freq", "haplotypes", donors(people, untyped), *outputs)
        yield bench.row(feature, f"{people:,} people, {untyped:.0%} of loci untyped", command)
