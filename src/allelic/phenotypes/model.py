"""A system as arrays, for the classes of people that a study has.

The classes are the system's phenotypes, then any sets of them that partly typed people fall in.
A class's frequency is a product with one term for each independent block of loci.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from allelic.fitting.batch import Bools, Floats, Ints, centre, directions
from allelic.phenotypes.likelihood import Likelihood, Terms, share
from allelic.phenotypes.system import System, Typing, within


class Genotypes(NamedTuple):
    names: tuple[str, ...]
    alleles: Ints  # (genotypes, 2 × blocks), with -1 for the allele that a male lacks
    ways: Floats  # 2 for each heterozygous block
    phenotype: Ints


class Model:
    def __init__(self, system: System, typings: Iterable[Typing] = ()) -> None:
        self.system, self.alleles = system, system.alleles
        self.classes = tuple(dict.fromkeys([*system.phenotypes, *typings]))
        self.labels = tuple(map(system.label, self.classes))
        self.full = len(system.phenotypes)  # so many classes are single phenotypes

        shown = [_shown(system, block) for block in system.blocks]
        block_of = np.repeat(np.arange(len(shown)), [loci.shape[1] for loci in shown])
        self.together: Floats = np.equal.outer(block_of, block_of).astype(float)
        self.centre, self.directions = centre(self.together), directions(self.together)
        self.terms, self.factors = _terms(system, self.classes, shown, block_of)

        male = np.array([system.is_male(typing) for typing in self.classes])
        # (sexes, classes): each sex is a sample of its own at an X-linked locus.
        self.strata: Floats = np.array([~male, male] if system.x_linked else [~male], float)

    @cached_property
    def cover(self) -> Floats:
        """(partial classes, phenotypes): 1 where the class holds the phenotype."""
        phenotypes = self.system.phenotypes
        rows = [[within(one, typing) for one in phenotypes] for typing in self.classes[self.full :]]
        return np.array(rows, float).reshape(-1, self.full)

    def normalised(self, weights: Floats) -> Floats:
        return weights / (self.together @ weights)

    def likelihood(self, counts: Floats) -> Likelihood:
        """The likelihood of ``counts``, which is (classes, populations)."""
        tally = np.zeros((len(self.terms.linear), counts.shape[1]))
        for index in np.flatnonzero(counts.any(axis=1)):
            tally[self.factors[:, index]] += counts[index]
        seen = np.flatnonzero(tally.any(axis=1))
        return Likelihood(self.terms.take(seen), tally[seen], self.together)

    def frequencies(self, p: Floats) -> Floats:
        """Each class's frequency within its sex, as (classes, populations)."""
        frequencies: Floats = self.terms.values(p)[self.factors].prod(axis=0)
        return frequencies

    def sample_sizes(self, counts: Floats) -> Floats:
        """For each class, the number of people of its sex."""
        return self.strata.T @ (self.strata @ counts)

    @cached_property
    def genotypes(self) -> Genotypes:
        names, alleles, phenotype = [], [], []
        for index, factors in enumerate(self.factors.T[: self.full]):
            for pairs in product(*map(self._pairs, factors)):
                written = ("/".join(self.alleles[i] if i >= 0 else "Y" for i in x) for x in pairs)
                names.append(" ".join(written))
                alleles.append(np.concatenate(pairs))
                phenotype.append(index)
        table = np.array(alleles)
        unlike = (table[:, ::2] != table[:, 1::2]) & (table[:, 1::2] >= 0)
        return Genotypes(tuple(names), table, 2.0 ** unlike.sum(axis=1), np.array(phenotype))

    def genotype_frequencies(self, p: Floats) -> Floats:
        padded = np.vstack([p, np.ones_like(p[:1])])
        products: Floats = padded[self.genotypes.alleles].prod(axis=1)
        return self.genotypes.ways[:, None] * products

    def genotypes_of(self, index: int) -> Ints:
        """The genotypes that a class holds."""
        if index < self.full:
            return np.flatnonzero(self.genotypes.phenotype == index)
        return np.flatnonzero(self.cover[index - self.full, self.genotypes.phenotype])

    def expected_genotypes(self, counts: Floats, p: Floats) -> Floats:
        """The E-step: each class's count, shared among its genotypes by their frequencies."""
        weights = share(counts, self.frequencies(p))
        per_phenotype = weights[: self.full] + self.cover.T @ weights[self.full :]
        return self.genotype_frequencies(p) * per_phenotype[self.genotypes.phenotype]

    def parameters(self, present: Bools, classes: Bools, *, inbreeding: bool = False) -> int:
        """How many parameters these classes can tell apart, given the alleles that are present."""
        # The rank of the Jacobian is the same at almost every point, so any irregular one serves.
        p = self.normalised((present * np.sqrt(np.arange(len(present)) + np.pi))[:, None])
        factors = self.factors[:, classes & (self.frequencies(p)[:, 0] > 0)]
        values = self.terms.values(p)
        on_face = np.diag(present * 1.0) - self.together * present * p
        slopes = self.terms.slopes(p)[:, :, 0] @ on_face
        if inbreeding:
            slopes = np.hstack([slopes, self.terms.autozygous().values(p) - values])
        jacobian = (slopes[factors] / values[factors]).sum(axis=0)
        return int(np.linalg.matrix_rank(jacobian, tol=1e-8)) if jacobian.size else 0

    def _pairs(self, term: int) -> list[Ints]:
        hemizygous = [np.array([allele, -1]) for allele in np.flatnonzero(self.terms.linear[term])]
        return hemizygous or list(np.argwhere(np.triu(self.terms.quadratic[term])))


def _shown(system: System, block: list[int]) -> Ints:
    """(loci, haplotypes, haplotypes): what each pair of haplotypes shows at each locus."""
    loci = [system.loci[index] for index in block]
    carried = np.indices([len(locus.alleles) for locus in loci]).reshape(len(loci), -1)
    return np.array(
        [np.array(locus.shows)[np.ix_(at, at)] for locus, at in zip(loci, carried, strict=True)]
    )


def _terms(
    system: System, classes: tuple[Typing, ...], shown: list[Ints], block_of: Ints
) -> tuple[Terms, Ints]:
    """The distinct terms, and each class's term for each block, as (blocks, classes)."""
    keys = [
        [(number, system.is_male(typing), tuple(typing[i] for i in block)) for typing in classes]
        for number, block in enumerate(system.blocks)
    ]
    places = {key: place for place, key in enumerate(dict.fromkeys(k for row in keys for k in row))}
    size = len(block_of)
    terms = Terms(np.zeros((len(places), size, size)), np.zeros((len(places), size)))
    for (number, male, parts), place in places.items():
        members = np.flatnonzero(block_of == number)
        loci = zip(shown[number], parts, strict=True)
        fits = np.all([np.equal.outer(list(part), at).any(axis=0) for at, part in loci], axis=0)
        if male:
            terms.linear[place, members] = fits.diagonal()
        else:
            terms.quadratic[place][np.ix_(members, members)] = fits
    return terms, np.array([[places[key] for key in row] for row in keys])
