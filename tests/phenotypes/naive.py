"""Short, slow and obvious twins of the engine, which share no code with it."""

from itertools import product

import numpy as np
from scipy.optimize import minimize

ABO = {"A": ["AA", "AO"], "B": ["BB", "BO"], "AB": ["AB"], "O": ["OO"]}
MN = {"M": ["MM"], "MN": ["MN"], "N": ["NN"]}
CLASSIC = {"A": 1920, "B": 1627, "AB": 607, "O": 1846}
CLARKE = {"A": 186, "B": 38, "AB": 13, "O": 284}
ZEROS = {"A": 30, "B": 0, "AB": 0, "O": 70}


def frequency(genotypes, p):
    return sum(p[i] * p[j] * (1 if i == j else 2) for i, j in genotypes)


def log_likelihood(system, counts, p):
    with np.errstate(divide="ignore"):
        return sum(n * np.log(frequency(system[name], p)) for name, n in counts.items() if n)


def abo_regions(counts, steps=1200):
    """For any fall, the points of a fine grid whose log-likelihood is within it of the highest."""
    a, b = np.meshgrid(*[np.linspace(0, 1, steps + 1) ** 2] * 2)
    inside = a + b <= 1
    p = {"A": a[inside], "B": b[inside], "O": np.maximum(1 - a - b, 0)[inside]}
    values = log_likelihood(ABO, counts, p)
    return lambda fall: {allele: p[allele][values >= values.max() - fall] for allele in p}


def mnss():
    system = {}
    for first, second in product(["MS", "Ms", "NS", "Ns"], repeat=2):
        if first <= second:
            name = "".join("".join(sorted({first[i], second[i]})) for i in (0, 1))
            system.setdefault(name, []).append((first, second))
    return system


def highest(system, counts, alleles, starts=12):
    def loss(roots):
        p = dict(zip(alleles, roots**2 / (roots**2).sum(), strict=True))
        return -log_likelihood(system, counts, p)

    points = np.random.default_rng(0).random((starts, len(alleles)))
    return -min(minimize(loss, point).fun for point in points)
