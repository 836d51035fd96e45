"""Simulated HLA typings, and how often the pairs of haplotypes listed for them are right."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from allelic import haplotypes

ALLELES = {"A": 200, "C": 120, "B": 350, "DRB1": 150, "DQB1": 50}
FOUNDERS = 20_000
RECOMBINANTS = 0.05
GROUP = 4  # the alleles between the slashes of an ambiguous typing

Source = Callable[[np.random.Generator, int], np.ndarray]  # draws [count, loci] alleles


def skewed(rng: np.random.Generator, kinds: int, power: float, size: int) -> np.ndarray:
    weights = (np.arange(kinds) + 2.0) ** -power
    return rng.choice(kinds, size, p=weights / weights.sum())


def unlinked(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.column_stack([skewed(rng, kinds, 1.5, count) for kinds in ALLELES.values()])


def founded(rng: np.random.Generator, count: int) -> np.ndarray:
    """Skewed as HLA is: the commonest haplotype has 6%, and most are rare or recombinant."""
    founders = unlinked(rng, FOUNDERS)
    drawn, other = (founders[skewed(rng, FOUNDERS, 1.05, count)] for _ in range(2))
    crossover = np.where(rng.random(count) < RECOMBINANTS, rng.integers(1, 5, count), len(ALLELES))
    return np.where(np.arange(len(ALLELES)) < crossover[:, None], drawn, other)


def in_blocks(rng: np.random.Generator, count: int) -> np.ndarray:
    """C~B and DRB1~DQB1 are tightly linked. 40% of the haplotypes combine them and A freely."""
    c_b = np.c_[skewed(rng, 120, 1.3, 600), rng.permutation(350)[np.arange(600) % 350]]
    dr_dq = np.c_[np.arange(250) % 150, skewed(rng, 50, 1.2, 250)]

    def combined(size: int) -> np.ndarray:
        a = skewed(rng, 200, 1.6, size)
        return np.c_[a, c_b[skewed(rng, 600, 1.4, size)], dr_dq[skewed(rng, 250, 1.4, size)]]

    founders, is_free = combined(3000), rng.random((count, 1)) < 0.4
    return np.where(is_free, combined(count), founders[skewed(rng, 3000, 1.1, count)])


def allele_names(locus: str) -> list[str]:
    return [f"{locus}*{n // 10 + 1:02}:{n % 10 + 1:02}" for n in range(ALLELES[locus])]


def named(drawn: np.ndarray) -> pl.Series:
    loci = (pl.Series(allele_names(locus))[drawn[:, at]] for at, locus in enumerate(ALLELES))
    return pl.select(haplotype=pl.concat_str(map(pl.lit, loci), separator="~")).to_series()


def draw_donors(
    people: int, untyped: float = 0, ambiguous: float = 0, source: Source = founded, seed: int = 1
) -> tuple[pl.DataFrame, np.ndarray]:
    """The typings, and the true haplotypes as [people, 2, loci].

    Each locus of each person is untyped, or else given as groups of alleles, by those chances.
    """
    rng = np.random.default_rng(seed)
    true = source(rng, 2 * people).reshape(people, 2, -1)
    table = {"id": pl.Series(np.arange(people))}
    for at, (locus, kinds) in enumerate(ALLELES.items()):
        names, chance, alleles = (
            allele_names(locus),
            rng.random((people, 1)),
            np.sort(true[..., at]),
        )
        groups = ["/".join(names[first : first + GROUP]) for first in range(0, kinds, GROUP)]
        alleles = np.where(chance < untyped + ambiguous, kinds + alleles // GROUP, alleles)
        typings, alleles = (
            pl.Series([*names, *groups, None]),
            np.where(chance < untyped, -1, alleles),
        )
        table |= {f"{locus}_{copy + 1}": typings.gather(alleles[:, copy]) for copy in range(2)}
    return pl.DataFrame(table), true


def judged_pairs(typings: pl.DataFrame, true: np.ndarray) -> pl.DataFrame:
    """Each listed pair's probability, whether it is right, and whether it is a person's best."""
    pairs = haplotypes(typings, starts=2).pairs
    one, other = (named(true[pairs["id"].cast(int), copy]) for copy in range(2))
    left, right = pairs["haplotype_1"], pairs["haplotype_2"]
    is_right = ((left == one) & (right == other)) | ((left == other) & (right == one))
    return pairs.select("probability", right=is_right, best=pl.col("id").is_first_distinct())


def judged_by_masking(demo: Path, loci: Sequence[str], share: float, seed: int) -> pl.DataFrame:
    """The same for genotypes of hla.demo that were hidden, each summed over its listed pairs."""
    rng, table = np.random.default_rng(seed), pl.read_csv(demo, infer_schema=False)
    typings, hidden = {"id": np.arange(len(table))}, {}
    for locus in loci:
        alleles = table[f"{locus}.a1", f"{locus}.a2"].to_numpy()
        is_hidden = (rng.random(len(table)) < share) & ~np.isin(alleles, ["0", "NA"]).any(axis=1)
        for copy in range(2):
            typings[f"{locus}_{copy + 1}"] = np.where(is_hidden, "", alleles[:, copy])
        for person in np.flatnonzero(is_hidden):
            hidden[str(person), locus] = {f"{locus}*{allele}" for allele in alleles[person]}
    rows = [
        (person, locus, *sorted(genotype), chance, set(genotype) == hidden[person, locus])
        for _, person, one, other, chance in haplotypes(typings, starts=2).pairs.rows()
        for locus, *genotype in zip(loci, one.split("~"), other.split("~"), strict=True)
        if (person, locus) in hidden
    ]
    frame = pl.DataFrame(rows, ["id", "locus", "one", "other", "chance", "right"], orient="row")
    summed = frame.group_by(pl.exclude("chance")).agg(probability=pl.sum("chance"))
    best = pl.struct("id", "locus").is_first_distinct()
    return summed.sort("probability", descending=True).select("probability", "right", best=best)
