"""What ``allelic.haplotypes`` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np
import polars as pl

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.equilibrium import HardyWeinberg, Linkage
from allelic.phenotypes.haplotypes.pairs import likely_pairs
from allelic.phenotypes.haplotypes.search import Candidates

_PEOPLE_AT_ONCE = 50_000


def spelled(alleles: Sequence[Sequence[str]], haplotypes: Array) -> pl.Expr:
    """The names of [haplotypes, loci], given those of each locus's alleles."""
    columns = (pl.Series(names).gather(at) for names, at in zip(alleles, haplotypes.T, strict=True))
    return pl.concat_str(map(pl.lit, columns), separator="~")


@dataclass(frozen=True, repr=False, eq=False)
class Haplotypes:
    """One population's haplotypes."""

    population: str
    loci: tuple[str, ...]
    people: int
    table: pl.DataFrame  # haplotype, frequency, standard_error and copies, the commonest first
    log_likelihood: float
    converged: bool
    starts: list[float]  # the best log-likelihood after each
    hardy_weinberg: dict[str, HardyWeinberg]
    linkage: list[Linkage]
    _names: pl.Series
    _alleles: list[list[str]]  # of each locus
    _candidates: Candidates
    _seed: int

    @cached_property
    def frequencies(self) -> dict[str, float]:
        return dict(zip(self.table["haplotype"], self.table["frequency"], strict=True))

    @cached_property
    def standard_errors(self) -> dict[str, float | None]:
        """None where the data cannot tell a haplotype from others."""
        return dict(zip(self.table["haplotype"], self.table["standard_error"], strict=True))

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Each person's likely pairs of haplotypes, with their probabilities."""
        return pl.concat(self.pairs_in_parts())

    def pairs_in_parts(self) -> Iterator[pl.DataFrame]:
        listed, chances, haplotypes = likely_pairs(self._candidates, self._seed)
        sizes, names = listed.sizes(), ("haplotype_1", "haplotype_2")
        for start in range(0, self.people, _PEOPLE_AT_ONCE):
            kinds = self._candidates.stage.kind[start : start + _PEOPLE_AT_ONCE]
            person = np.arange(len(kinds)).repeat(sizes[kinds])
            at = np.arange(len(person)) + (listed.first[kinds + 1] - sizes[kinds].cumsum())[person]
            one, other = (spelled(self._alleles, haplotypes[ends]) for ends in listed.items[at].T)
            yield pl.select(
                population=pl.lit(self.population),
                id=self._names.gather(start + person),
                haplotype_1=one,
                haplotype_2=other,
                probability=chances[at],
            ).with_columns(
                haplotype_1=pl.min_horizontal(names), haplotype_2=pl.max_horizontal(names)
            )

    def __repr__(self) -> str:
        sizes = f"{len(self.table):,} of {'~'.join(self.loci)} in {self.people:,} people"
        return f"<Haplotypes of {self.population}: {sizes}>"


@dataclass(frozen=True, repr=False, eq=False)
class HaplotypeStudy(Sequence[Haplotypes]):
    """Each population's haplotypes, by position or by name."""

    source: str
    populations: tuple[Haplotypes, ...]
    remarks: list[str]  # on how the table was read

    @overload
    def __getitem__(self, which: int | str) -> Haplotypes: ...
    @overload
    def __getitem__(self, which: slice) -> Sequence[Haplotypes]: ...
    def __getitem__(self, which: int | str | slice) -> Haplotypes | Sequence[Haplotypes]:
        if isinstance(which, str):
            return {found.population: found for found in self.populations}[which]
        return self.populations[which]

    def __len__(self) -> int:
        return len(self.populations)

    @property
    def table(self) -> pl.DataFrame:
        """Every population's frequencies, as ``output`` has them."""
        return pl.concat(
            found.table.select(pl.lit(found.population).alias("population"), pl.all())
            for found in self
        )

    @property
    def pairs(self) -> pl.DataFrame:
        return pl.concat(found.pairs for found in self)

    def __repr__(self) -> str:
        people = sum(found.people for found in self)
        return f"<HaplotypeStudy of {self.source}: {people:,} people in {len(self):,} populations>"
