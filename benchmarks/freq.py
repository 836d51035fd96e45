"""``allelic freq`` on phenotypes, beside a loop over ``scipy.optimize``."""

import csv
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Figure, Peer, Python, Row, allelic, library, shell

GROUPS = ("A", "B", "AB", "O")
PEER_ROWS = 2000  # the loop takes time in proportion to its rows, so it runs on these few
ONE = {"A": 1920, "B": 1627, "AB": 607, "O": 1846}
RH = {
    **{"ccdee": 1236, "ccDee": 123, "ccdEe": 18, "ccDEe": 1037, "ccDEE": 256, "Ccdee": 34},
    **{"CcDee": 2835, "CcDEe": 1255, "CCDee": 1495, "CcDEE": 4, "CCDEe": 4},
}


def write_populations(path: Path, size: int) -> None:
    """Samples of 50 to 50,000 people, so some have empty classes and absent alleles."""
    generator = np.random.default_rng(1)
    a, b, o = generator.dirichlet([5, 2.5, 13], size).T
    chances = np.column_stack([a * (a + 2 * o), b * (b + 2 * o), 2 * a * b, o * o])
    counts = generator.multinomial((50 * 1000 ** generator.random(size)).astype(int), chances)
    with path.open("w", newline="") as file:
        rows = ([f"town {number}", *row] for number, row in enumerate(counts.tolist()))
        csv.writer(file).writerows([["population", *GROUPS], *rows])


def write_people(path: Path, size: int) -> None:
    generator = np.random.default_rng(2)
    columns = (
        range(size),
        generator.choice([f"centre {number}" for number in range(20)], size),
        generator.choice(GROUPS, size, p=[0.42, 0.1, 0.04, 0.44]),
        generator.choice(["pos", "neg"], size, p=[0.85, 0.15]),
    )
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["id", "site", "ABO", "RhD"], *zip(*columns, strict=True)])


def scipy_loop(table: str, output: str, limit: int) -> None:
    """What a careful user writes: Nelder-Mead from Bernstein's estimate, then a Hessian."""
    from math import inf, log, sqrt

    from scipy.optimize import minimize

    def loss(point: np.ndarray, counts: list[int]) -> float:
        a, b = point.tolist()
        o = 1 - a - b
        if min(a, b, o) <= 0:
            return inf
        chances = (a * (a + 2 * o), b * (b + 2 * o), 2 * a * b, o * o)
        return -sum(count * log(chance) for count, chance in zip(counts, chances, strict=True))

    with Path(table).open() as source, Path(output).open("w") as target:
        for _, row in zip(range(limit), csv.DictReader(source), strict=False):
            n_a, n_b, n_ab, n_o = counts = [int(row[group]) for group in GROUPS]
            start = [1.0001 - sqrt((n + n_o) / sum(counts)) for n in (n_b, n_a)]
            options = {"xatol": 1e-6}
            a, b = minimize(loss, start, (counts,), method="Nelder-Mead", options=options).x
            o = 1 - a - b
            # Each frequency is a product of linear factors, with these values and slopes.
            factors = np.array([a, b, o, a + 2 * o, b + 2 * o])
            slopes = np.array([[1, 0], [0, 1], [-1, -1], [-1, -2], [-2, -1]])
            weights = np.array([n_a + n_ab, n_b + n_ab, 2 * n_o, n_a, n_b]) / factors**2
            errors = np.sqrt(np.diag(np.linalg.pinv(slopes.T * weights @ slopes)))
            print(row["population"], a, b, o, *errors, sep=",", file=target)


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out = bench.scratch / "frequencies.csv"
    floor = bench.peer("import NumPy", shell(sys.executable, "-c", "import numpy"))
    for name, system, counts in (("one ABO sample", "abo", ONE), ("one Rh sample", "rh", RH)):
        words = [f"{phenotype}={count}" for phenotype, count in counts.items()]
        yield bench.row("freq", name, allelic("freq", system, *words), floor, repeats=3)
        yield bench.row("freq", name, library("freq", system, counts), repeats=3)
    report = library("freq", "abo", ONE, report=bench.scratch / "report.html")
    yield bench.row("freq --report", "one ABO sample", report)

    for size, note in (
        (bench.size(1000, quick=20), ", with intervals"),
        (bench.size(100_000, quick=1500), ""),
    ):
        table = bench.generated(f"abo-{size}.csv", partial(write_populations, size=size))
        looped, limit = (
            bench.scratch / f"scipy-{size}.csv",
            min(size, bench.size(PEER_ROWS, quick=20)),
        )
        setup = "import scipy.optimize\nfrom benchmarks.freq import scipy_loop"
        cost = bench.measure(Python(f"scipy_loop({str(table)!r}, {str(looped)!r}, {limit})", setup))
        peer = Peer(f"SciPy loop, timed on {limit:,} rows", cost.times(size / limit))
        name = f"{size:,} ABO populations{note}"
        yield bench.row("freq", name, allelic("freq", "abo", table, "-o", out), peer, repeats=2)
        yield bench.row("freq", name, library("freq", "abo", table, output=out), peer, repeats=2)
        ours = np.loadtxt(out, delimiter=",", skiprows=1, usecols=(2, 3), max_rows=limit)
        theirs = np.loadtxt(looped, delimiter=",", usecols=(1, 2))
        gap = float(np.median(np.abs(ours - theirs).max(axis=1)))
        yield Figure("freq", name, "median distance from the SciPy loop", gap, target="under 1e-6")

    size = bench.size(1_000_000, quick=2000)
    people = bench.generated(f"donors-{size}.csv", partial(write_people, size=size))
    read = Python(f"list(csv.reader(open({str(people)!r})))", setup="import csv")
    floor, name = bench.peer("csv.reader", read), f"{size:,} donors in 20 centres"
    yield bench.row("freq", name, allelic("freq", "abo-rhd", people, "-o", out), floor)
    yield bench.row("freq", name, library("freq", "abo-rhd", people, output=out), floor)
