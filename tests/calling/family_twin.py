"""The family prior by brute force: every way in which the haplotypes could have been passed on."""

from collections import defaultdict
from itertools import product

import numpy as np


def genotypes(ploidy, haplotypes):
    """In VCF order."""
    every = {tuple(sorted(each)) for each in product(range(haplotypes), repeat=ploidy)}
    return sorted(every, key=lambda genotype: genotype[::-1])


def founder_chance(genotype, urn, partner):
    """Pólya's urn, which already holds the partner's copies."""
    total = 0.0
    for order in {genotype, genotype[::-1]}:
        balls, chance = urn + np.bincount(np.array(partner, int), minlength=len(urn)), 1.0
        for haplotype in order:
            chance *= balls[haplotype] / balls.sum()
            balls[haplotype] += 1
        total += chance
    return total


def offspring(father, mother, ploidy, mutation, lost):
    """For each genotype: its chance, and the part of that in which nothing is new."""
    chances = defaultdict(lambda: np.zeros(2))
    givers = [father, mother] if ploidy == 2 else [max(father, mother, key=len)] * ploidy
    for passed in product(*givers):
        for received in product(range(len(mutation)), repeat=ploidy):
            steps = zip(givers, passed, received, strict=True)
            chance = np.prod([mutation[old, new] / len(giver) for giver, old, new in steps])
            chance = chance * np.array([1, passed == received])
            chances[tuple(sorted(received))] += chance * (1 - 2 * lost * (ploidy == 2))
            for alone in received if ploidy == 2 else ():
                chances[alone, alone] += chance * lost
    return chances


def posteriors(parents, ploidies, likelihoods, urn, mutation, lost):
    """Each person's posteriors, and each child's probability of having nothing new.

    A founder is drawn after their first partner, and of two founders the father comes first.
    """
    after = {}
    for father, mother in parents.values():
        if father not in parents:
            after.setdefault(father, mother if mother in parents or mother in after else None)
        if mother not in parents:
            after.setdefault(mother, father)
    options = [genotypes(ploidy, len(urn)) for ploidy in ploidies]
    totals, inherited, tables = [np.zeros(len(each)) for each in options], defaultdict(float), {}
    for indexes in product(*(range(len(each)) for each in options)):
        has = [each[index] for each, index in zip(options, indexes, strict=True)]
        chance = np.prod([each[index] for each, index in zip(likelihoods, indexes, strict=True)])
        for founder, partner in after.items():
            chance *= founder_chance(has[founder], urn, () if partner is None else has[partner])
        unchanged = {}
        for child, (father, mother) in parents.items():
            if (key := (has[father], has[mother], ploidies[child])) not in tables:
                tables[key] = offspring(*key, mutation, lost)
            whole, part = tables[key][has[child]]
            chance, unchanged[child] = chance * whole, part / whole if whole else 0
        for total, index in zip(totals, indexes, strict=True):
            total[index] += chance
        for child, share in unchanged.items():
            inherited[child] += chance * share
    scale = totals[0].sum()
    return [total / scale for total in totals], {c: p / scale for c, p in inherited.items()}
