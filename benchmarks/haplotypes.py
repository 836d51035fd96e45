"""``allelic freq haplotypes``, beside ``haplo.em`` of R's haplo.stats."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from allelic import haplotypes
from benchmarks.harness import Bench, Figure, Peer, Row, allelic, library, shell

ALLELES = {"A": 200, "C": 120, "B": 350, "DRB1": 150, "DQB1": 50}
FOUNDERS = 20_000
RECOMBINANTS = 0.05
# With its default batch of six loci, haplo.em crashes on the last of these.
DEMO_LOCI = {"DQB,DRB,B": 6, "DMA,DMB,DQB,DRB,B": 6, "TAP2,DQB,DQA,DRB,B": 6, "DQB,DQA,DRB,B,A": 3}
HAPLO_EM = """
suppressMessages(library(haplo.stats)); set.seed(1)
fit <- haplo.em({genotypes}, control = haplo.em.control(insert.batch.size = {batch}))
cat(sprintf("%.2f", fit$lnlike), file = "{result}")
"""


def draw_haplotypes(rng: np.random.Generator, count: int) -> np.ndarray:
    """[count, loci], skewed as HLA is: the commonest has 6%, and most are rare recombinants."""

    def skewed(kinds: int, power: float, size: int) -> np.ndarray:
        weights = (np.arange(kinds) + 2.0) ** -power
        return rng.choice(kinds, size, p=weights / weights.sum())

    founders = np.column_stack([skewed(kinds, 1.5, FOUNDERS) for kinds in ALLELES.values()])
    drawn, other = (founders[skewed(FOUNDERS, 1.05, count)] for _ in range(2))
    crossover = np.where(rng.random(count) < RECOMBINANTS, rng.integers(1, 5, count), len(ALLELES))
    return np.where(np.arange(len(ALLELES)) < crossover[:, None], drawn, other)


def allele_names(locus: str) -> pl.Series:
    """A null follows the last, for untyped."""
    names = [f"{locus}*{n // 10 + 1:02}:{n % 10 + 1:02}" for n in range(ALLELES[locus])]
    return pl.Series([*names, None])


def write_donors(path: Path, people: int, untyped: float = 0.0, seed: int = 1) -> np.ndarray:
    """Returns the true haplotypes, [people, 2, loci]. Each locus is untyped by that chance."""
    rng = np.random.default_rng(seed)
    true = draw_haplotypes(rng, 2 * people).reshape(people, 2, -1)
    table = {"id": pl.Series(np.arange(people))}
    for at, (locus, kinds) in enumerate(ALLELES.items()):
        names = allele_names(locus)
        alleles = np.where(rng.random((people, 1)) < untyped, kinds, np.sort(true[:, :, at]))
        table |= {f"{locus}_{copy + 1}": names.gather(alleles[:, copy]) for copy in range(2)}
    pl.DataFrame(table).write_csv(path)
    return true


def write_demo(path: Path) -> None:
    code = f'data(hla.demo, package = "haplo.stats"); write.csv(hla.demo, "{path}")'
    subprocess.run(["Rscript", "-e", code], check=True)


def accuracy(path: Path, people: int) -> Iterator[Figure]:
    """How the estimates compare with the haplotypes that were drawn, and with their source."""
    name, true = f"{people:,} people", write_donors(path, people)
    (found,) = haplotypes(path)

    def named(drawn: np.ndarray) -> pl.Series:
        loci = (allele_names(locus).gather(drawn[:, at]) for at, locus in enumerate(ALLELES))
        return pl.select(haplotype=pl.concat_str(map(pl.lit, loci), separator="~")).to_series()

    one, other = named(true[:, 0]), named(true[:, 1])
    best = found.pairs.unique("id", keep="first", maintain_order=True)
    left, right = best["haplotype_1"], best["haplotype_2"]
    is_right = ((left == one) & (right == other)) | ((left == other) & (right == one))
    stated = f"{is_right.mean():.1%}, for {best['probability'].mean():.1%} stated"
    yield Figure("freq haplotypes", name, "best pair is the true one", stated)
    source = named(draw_haplotypes(np.random.default_rng(1), 100 * people)).value_counts(
        normalize=True
    )
    common = found.table.filter(pl.col("copies") >= 10).join(source, "haplotype", how="left")
    miss = (common["frequency"] - common["proportion"].fill_null(0)).abs()
    covered = f"{(miss < 1.96 * common['standard_error']).mean():.1%} of {len(common):,}"
    yield Figure("freq haplotypes", name, "within 1.96 errors, from 10 copies", covered)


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
        make = partial(write_donors, people=people, untyped=untyped)
        return bench.generated(f"donors-{people}-{untyped}.csv", make)

    demo = bench.generated("hla.demo.csv", write_demo)
    for loci, batch in list(DEMO_LOCI.items())[: bench.size(len(DEMO_LOCI), quick=1)]:
        columns = ", ".join(f'"{locus}.a{copy}"' for locus in loci.split(",") for copy in (1, 2))
        yield from beside_peer(
            f"hla.demo, {loci}", demo, loci, f'read.csv("{demo}")[c({columns})]', batch
        )
    people = bench.size(20_000, quick=1000)
    path = donors(people)
    yield from beside_peer(f"{people:,} people", path, ",".join(ALLELES), f'read.csv("{path}")[-1]')
    for size in sorted({1000, people}):
        yield from accuracy(bench.scratch / "donors.csv", size)
    people = bench.size(1_000_000, quick=2000)
    for untyped in (0.0, 0.05):
        outputs = "-o", out, "--json", fit, "--pairs", bench.scratch / "pairs.csv"
        command = allelic("freq", "haplotypes", donors(people, untyped), *outputs)
        yield bench.row(feature, f"{people:,} people, {untyped:.0%} of loci untyped", command)
