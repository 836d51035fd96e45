"""Made-up count tables with known genotypes."""

import csv
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples" / "counts.tsv"
HEADER = "chr\tposition\trefBase\trefCount\tNRefBase\tNrefCount\tdepth\n"


def simulate(loci, depth, pi, mu=(0.99, 0.5, 0.01), rho=None, seed=1):
    """Reference counts, depths and true genotypes."""
    random = np.random.default_rng(seed)
    truth = random.choice(3, loci, p=pi)
    depths = random.poisson(depth * random.lognormal(0, 0.2, loci))
    chance = np.take(mu, truth)
    if rho:
        chance = random.beta(chance * (1 / rho - 1), (1 - chance) * (1 / rho - 1))
    return random.binomial(depths, chance), depths, np.take(["AA", "AB", "BB"], truth)


def table_text(ref_count, depth):
    pairs = enumerate(zip(ref_count, depth, strict=True), 1)
    return HEADER + "".join(f"1\t{10 * i}\tA\t{x}\tG\t{n - x}\t{n}\n" for i, (x, n) in pairs)


def read_rows(path, separator="\t"):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=separator))
