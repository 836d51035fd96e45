"""``allelic genotype``, beside a bare copy of its input and beside the same EM row by row."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Bench, Figure, Peer, Python, Row, allelic, library, shell

CHUNK = 2_000_000


def write_counts(path: Path, rows: int, depth: int = 40) -> None:
    """A tumour-like table, whose fit takes about ten iterations."""
    random, bases = np.random.default_rng(1), pl.Series(list("ACGT"))
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK):
            size = min(CHUNK, rows - start)
            depths = random.negative_binomial(20, 20 / (20 + depth), size)
            mu = random.choice([0.97, 0.78, 0.26], size, p=[0.75, 0.2, 0.05])
            ref_count, base = random.binomial(depths, mu), random.integers(4, size=size)
            table = {
                "chr": np.full(size, start // CHUNK + 1),
                "position": np.arange(size) * 50 + 1,
                "refBase": bases.gather(base),
                "refCount": ref_count,
                "NRefBase": bases.gather((base + 1) % 4),
                "NrefCount": depths - ref_count,
                "depth": depths,
            }
            pl.DataFrame(table).write_csv(file, separator="\t", include_header=start == 0)


def row_by_row(path: str, output: str) -> None:
    """The same EM as it is usually written: SciPy's pmf on every row, at every step."""
    from scipy import stats

    table = pl.read_csv(path, separator="\t")
    x, n = (table[name].to_numpy()[:, np.newaxis] for name in ("refCount", "depth"))
    alpha, beta, delta = np.array([[10, 5, 1], [1, 5, 10], [8, 2, 2]])
    pi, mu = np.array([0.8, 0.15, 0.05]), np.array([0.99, 0.5, 0.01])
    joint, before, after = pi * stats.binom.pmf(x, n, mu), -np.inf, 0.0
    while abs(after - before) >= 0.01:
        gamma = joint / joint.sum(axis=1, keepdims=True)
        pi = (gamma.sum(axis=0) + delta - 1) / (len(x) + delta.sum() - 3)
        mu = ((gamma * x).sum(axis=0) + alpha - 1) / ((gamma * n).sum(axis=0) + alpha + beta - 2)
        joint = pi * stats.binom.pmf(x, n, mu)
        prior = stats.dirichlet.logpdf(pi, delta) + stats.beta.logpdf(mu, alpha, beta).sum()
        before, after = after, np.log(joint.sum(axis=1)).sum() + prior
    status = pl.Series(["NotSNV", "SNV"]).gather((gamma[:, 0] <= 0.1).astype(int))
    table.with_columns(mutationStatus=status).write_csv(output, separator="\t")


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out = bench.scratch / "calls.tsv"

    def table(size: int, depth: int = 40) -> Path:
        make = partial(write_counts, rows=size, depth=depth)
        return bench.generated(f"counts-{size}-{depth}x.tsv", make)

    def copies(path: Path, repeats: int) -> tuple[Peer, Peer]:
        """The floor for a command, with its start-up, and for a library call, without."""
        setup = "import polars as pl"
        copy = f"pl.scan_csv('{path}', separator='\\t').sink_csv('{out}', separator='\\t')"
        whole = shell(sys.executable, "-c", f"{setup}; {copy}")
        jobs = (whole, Python(copy, setup))
        return tuple(bench.peer("Polars copy", job, repeats=repeats) for job in jobs)

    large = bench.size(10_000_000, quick=20_000)
    for size in (1000, large):
        path, name = table(size), f"{size:,} rows"
        jobs = allelic("genotype", path, "-o", out), library("genotype", path, output=out)
        for job, copy in zip(jobs, copies(path, 3), strict=True):
            yield bench.row("genotype", name, job, copy, repeats=3)

    path, name = table(large), f"{large:,} rows"
    command, copy = allelic("genotype", path, "-o", out), copies(path, 3)[0]
    naive = Python(f"row_by_row('{path}', '{out}')", "from benchmarks.genotype import row_by_row")
    yield bench.row("genotype", name, command, bench.peer("row-by-row EM", naive), repeats=3)
    for feature, options in {
        "--posteriors": ["-o", out, "--posteriors"],
        "--report": ["-o", out, "--report", bench.scratch / "report.html"],
        "to .vcf.gz": ["-o", bench.scratch / "calls.vcf.gz"],
    }.items():
        yield bench.row(f"genotype {feature}", name, allelic("genotype", path, *options), copy)

    for size, depth in [(large // 100, 10_000), (large * 10, 40)]:
        path = table(size, depth)
        command = allelic("genotype", path, "-o", out)
        yield bench.row("genotype", f"{size:,} rows at {depth:,}x", command, copies(path, 1)[0])
