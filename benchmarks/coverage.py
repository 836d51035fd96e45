"""How often the 95% intervals of ``allelic freq`` hold the truth, down to the rarest alleles."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import binom

from allelic.phenotypes import compatible_donors, load_system
from allelic.phenotypes.intervals import allele_intervals, product_intervals
from allelic.phenotypes.maximum import find_maxima
from allelic.phenotypes.model import Model
from benchmarks.harness import Bench, Figure

SIZES = (10, 20, 50, 100, 500, 2000, 10_000)
COPIES = (0.3, 1, 2, 3, 4, 5, 6.5, 10, 20, 50)
TARGET = "93% or more"
# CDE, CDe, CdE, Cde, cDE, cDe, cdE and cde, about as in Europe.
RH = np.array([0.002, 0.41, 0.0, 0.01, 0.14, 0.03, 0.012, 0.396])


def covers(model: Model, counts: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each allele and then each phenotype, the share of the samples whose interval holds it."""
    distinct, copies = np.unique(counts, axis=1, return_counts=True)
    likelihood = model.likelihood(distinct * 1.0)
    maxima = find_maxima(likelihood)
    classes = (model.terms, model.factors, distinct.sum(axis=0) * 1.0, 0.95)
    low, high = np.hstack(
        [
            allele_intervals(likelihood, maxima, 0.95),
            product_intervals(likelihood, maxima, *classes),
        ]
    )
    true = np.vstack([truth, model.frequencies(truth)])
    return ((low <= true + 1e-12) & (true <= high + 1e-12)) @ copies / copies.sum()


def two_alleles(system: str, size: int) -> np.ndarray:
    """The exact coverage of the second allele's frequency, from when 0.01 people show it."""
    model = Model(load_system(system))
    truths = np.geomspace(0.01 / size, 0.5, 400)
    if system == "rhd":
        negatives = np.arange(int(binom.isf(1e-9, size, 0.5)) + 1)
        counts, chances = [size - negatives, negatives], binom.pmf(negatives[:, None], size, truths)
        truths = np.sqrt(truths)
    else:  # the likelihood depends on the copies alone, which are split as they most likely are
        copies = np.arange(int(binom.isf(1e-9, 2 * size, 0.5)) + 1)
        double = np.maximum(np.round(copies**2 / (4 * size)), copies - size)
        counts = [size - copies + double, copies - 2 * double, double]
        chances = binom.pmf(copies[:, None], 2 * size, truths)
    likelihood = model.likelihood(np.array(counts, float))
    low, high = allele_intervals(likelihood, find_maxima(likelihood), 0.95)[:, 1, :, None]
    return (chances * ((low <= truths) & (truths <= high))).sum(axis=0)


def simulated(system: str, size: int, truth: np.ndarray, samples: int) -> np.ndarray:
    model = Model(load_system(system))
    chances = model.frequencies(truth[:, None])[:, 0]
    counts = np.random.default_rng(size).multinomial(size, chances, samples).T
    return covers(model, counts, truth[:, None])


def donors(size: int, samples: int) -> float:
    """The coverage of the chance that a donor lacks e, K and Fya."""
    truths = {"rh": RH, "kell": np.array([0.045, 0.955]), "duffy": np.array([0.42, 0.56, 0.02])}
    generator, data = np.random.default_rng(size), {}
    for system, truth in truths.items():
        model = Model(load_system(system))
        counts = generator.multinomial(size, model.frequencies(truth[:, None])[:, 0], samples)
        rows = (dict(zip(model.labels, row, strict=True), n=size) for row in counts.tolist())
        data[system] = {f"sample {at}": row for at, row in enumerate(rows)}
    chance = RH[::2].sum() ** 2 * 0.955**2 * 0.58**2
    found = compatible_donors(data, avoid=["e", "K", "Fya"])
    return float(np.mean([each.interval[0] <= chance <= each.interval[1] for each in found]))


def rows(bench: Bench) -> Iterator[Figure]:
    def figure(name: str, shares: np.ndarray) -> Figure:
        value = f"{np.min(shares):.1%} lowest, {np.mean(shares):.1%} on average"
        return Figure("freq", name, "coverage of 95% intervals", value, target=TARGET)

    sizes = SIZES[: bench.size(len(SIZES), quick=1)]
    for system, name in (("mn", "a codominant allele"), ("rhd", "a recessive allele")):
        yield figure(f"{name}, exactly", np.array([two_alleles(system, size) for size in sizes]))
    grid = [
        (size, copies / (2 * size)) for size in sizes[::2] for copies in COPIES if copies < size
    ]
    truths = [(size, np.array([0.25, b, 0.75 - b])) for size, b in grid]
    abo = np.array([simulated("abo", *own, bench.size(4000, quick=20)) for own in truths])
    yield figure("ABO alleles with B rare", abo[:, :3])
    yield figure("ABO phenotypes with B rare", abo[:, 3:])
    samples, sizes = bench.size(600, quick=3), (100, 1000)[: bench.size(2, quick=1)]
    yield figure("Rh haplotypes", np.array([simulated("rh", n, RH, samples)[:8] for n in sizes]))
    yield figure("donors who lack e, K and Fya", np.array([donors(n, samples) for n in sizes]))
