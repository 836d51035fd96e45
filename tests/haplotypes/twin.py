"""A slow, obvious version of the haplotype model. A person is a GL string for each locus."""

from collections import Counter
from itertools import product

import numpy as np


def genotypes(typing, alleles):
    """Every ordered pair of alleles that a typing allows. A blank is any allele."""
    pairs = set()
    for genotype in (typing or "+").split("|"):
        one, other = (copy.split("/") if copy else alleles for copy in genotype.split("+"))
        pairs |= {*product(one, other), *product(other, one)}
    return pairs


def ordered_pairs(people):
    """For each person, every ordered pair of haplotypes that they could carry."""
    split = str.maketrans("/+|", "   ")
    alleles = [set(" ".join(locus).translate(split).split()) for locus in zip(*people, strict=True)]
    return [
        [
            tuple(map("~".join, zip(*way, strict=True)))
            for way in product(*map(genotypes, person, alleles))
        ]
        for person in people
    ]


def posteriors(pairs, frequencies):
    """One person's probability, and that of each unordered pair given their typings."""
    joint = Counter()
    for one, other in pairs:
        joint[min(one, other), max(one, other)] += frequencies.get(one, 0) * frequencies.get(
            other, 0
        )
    return joint.total(), {pair: chance / joint.total() for pair, chance in joint.items()}


def log_likelihood(everyone, frequencies):
    return sum(np.log(posteriors(pairs, frequencies)[0]) for pairs in everyone)


def step(everyone, frequencies):
    copies = Counter()
    for pairs in everyone:
        for pair, chance in posteriors(pairs, frequencies)[1].items():
            for haplotype in pair:
                copies[haplotype] += chance
    return {haplotype: count / copies.total() for haplotype, count in copies.items()}


def maximise(everyone, steps=200):
    frequencies = {haplotype: 1.0 for pairs in everyone for haplotype, _ in pairs}
    for _ in range(steps):
        frequencies = step(everyone, frequencies)
    return frequencies


def simulate(rng, people, alleles, *, vague=0.0, evenness=0.3):
    """Typings, of which that share is blurred in one of four ways, and the true frequencies."""
    haplotypes = list(product(*(range(count) for count in alleles)))
    frequencies = rng.dirichlet([evenness] * len(haplotypes))

    def name(locus, allele):
        return f"{'ABCDEFGH'[locus]}*{allele + 1:02}"

    def typing(locus, *true):
        one, other = (name(locus, allele) for allele in true)
        x, y = (name(locus, allele) for allele in rng.integers(alleles[locus], size=2))
        blurred = [f"{one}/{x}+{other}/{y}", f"{one}+{other}|{x}+{y}/{one}", f"{one}+", ""]
        return rng.choice(blurred) if rng.random() < vague else f"{one}+{other}"

    drawn = rng.choice(haplotypes, (people, 2), p=frequencies)
    names = ["~".join(map(name, range(len(alleles)), haplotype)) for haplotype in haplotypes]
    typed = [list(map(typing, range(len(alleles)), *pair)) for pair in drawn]
    return [person for person in typed if any(person)], dict(zip(names, frequencies, strict=True))
