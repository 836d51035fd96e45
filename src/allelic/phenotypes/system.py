"""A dominance system: its loci, their alleles, and the phenotype that each genotype shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

MAX_ALLELES = 64  # a haplotype counts as an allele
MAX_GENOTYPES = 5000

# What is known of a person: for each of a system's traits, the phenotypes that it may be.
Typing = tuple[frozenset[int], ...]


@dataclass(frozen=True, eq=False)
class Locus:
    name: str
    alleles: tuple[str, ...]
    phenotypes: tuple[str, ...]
    shows: tuple[tuple[int, ...], ...]  # the phenotype of each pair of alleles
    labels: Mapping[str, frozenset[int]]  # every name for a phenotype, or for several

    def label(self, phenotypes: frozenset[int]) -> str:
        if len(phenotypes) == len(self.phenotypes):
            return ""
        known = (label for label, meant in self.labels.items() if meant == phenotypes)
        return next(known, " or ".join(self.phenotypes[index] for index in sorted(phenotypes)))

    @cached_property
    def antigens(self) -> dict[str, frozenset[int]]:
        """The alleles that show in everyone who has one, with the phenotypes that show them."""
        found = {}
        for allele, name in enumerate(self.alleles):
            others = (row[:allele] + row[allele + 1 :] for row in self.shows)
            without = (row for index, row in enumerate(others) if index != allele)
            if (positive := frozenset(self.shows[allele])).isdisjoint(chain(*without)):
                found[name] = positive
        return found


FEMALE, MALE = frozenset([0]), frozenset([1])
SEX = Locus(
    name="sex",
    alleles=(),
    phenotypes=("female", "male"),
    shows=(),
    labels=dict.fromkeys(["female", "females", "f", "woman", "women"], FEMALE)
    | dict.fromkeys(["male", "males", "m", "man", "men"], MALE),
)


@dataclass(frozen=True, eq=False)
class System:
    """Linked loci are inherited together, as haplotypes. Others are independent."""

    name: str
    loci: tuple[Locus, ...]
    linked: bool = False
    x_linked: bool = False
    simpler: "System | None" = None  # for data that name none of the phenotypes that it lacks
    apart: bool = False  # linked loci, fitted one by one since nobody was typed for two
    wider: "System | None" = None  # of which this is one locus, and in whose words tables may be

    @cached_property
    def traits(self) -> tuple[Locus, ...]:
        """The loci, and then sex if that matters."""
        return (*self.loci, SEX) if self.x_linked else self.loci

    @cached_property
    def blocks(self) -> list[list[int]]:
        """The loci that are inherited as one. Each block's frequencies add up to 1."""
        indices = list(range(len(self.loci)))
        return [indices] if self.linked else [[index] for index in indices]

    @cached_property
    def alleles(self) -> tuple[str, ...]:
        """The alleles or haplotypes, block after block."""
        names: list[str] = []
        for block in self.blocks:
            haplotypes = list(product(*(self.loci[index].alleles for index in block)))
            letters = all(len(part) == 1 and part.isalpha() for h in haplotypes for part in h)
            names += map(("" if letters else "-").join, haplotypes)
        return tuple(names)

    @cached_property
    def untyped(self) -> Typing:
        return tuple(frozenset(range(len(trait.phenotypes))) for trait in self.traits)

    def typed(self, typing: Typing) -> frozenset[int]:
        """The traits of which the typing says something."""
        return frozenset(at for at, part in enumerate(typing) if part != self.untyped[at])

    def is_male(self, typing: Typing) -> bool:
        return self.x_linked and typing[-1] == MALE

    def can_show(self, typing: Typing) -> bool:
        """Whether any genotype fits. A male has one X, so he shows what a homozygote would."""
        if not self.is_male(typing):
            return all(typing)
        return all(
            any(row[allele] in phenotypes for allele, row in enumerate(locus.shows))
            for locus, phenotypes in zip(self.loci, typing, strict=False)
        )

    @cached_property
    def phenotypes(self) -> tuple[Typing, ...]:
        """Every way that a fully typed person can be."""
        choices = [[frozenset([index]) for index in sorted(trait)] for trait in self.untyped]
        return tuple(sorted(filter(self.can_show, product(*choices)), key=self.is_male))

    def label(self, typing: Typing) -> str:
        parts = [trait.label(part) for trait, part in zip(self.traits, typing, strict=True)]
        sex = f"{parts.pop()} " if self.x_linked else ""
        short = all(len(part) <= 2 and not part.isdigit() for part in parts)
        return sex + ("" if short else " ").join(filter(None, parts))


def within(part: Typing, whole: Typing) -> bool:
    return all(map(frozenset.issubset, part, whole))


def intersection(first: Typing, second: Typing) -> Typing:
    return tuple(one & other for one, other in zip(first, second, strict=True))
