"""People's typings, from a table or a data frame with a row for each."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from allelic.errors import AllelicError, AllelicWarning, UsageError
from allelic.files.tables import Table
from allelic.genetics.groups import UNGROUPED, folded
from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.cells import Texts, distinct_rows, read_cells, written_loci
from allelic.phenotypes.haplotypes.typings import Nomenclature, Typing, is_blank, locus_key, refined

MOST_LOCI, MOST_ALLELES = 30, 10_000
LONE_ALLELES = ("untyped", "homozygous")
_SUSPECT_LONE = 3  # so many lone alleles, and no homozygote, look like a way to write homozygotes


@dataclass(frozen=True)
class Reading:
    """How to read a table."""

    loci: Sequence[str] = ()
    by: str | None = None
    fields: int | None = None
    lone_allele: str | None = None

    def __post_init__(self) -> None:
        if self.lone_allele not in (None, *LONE_ALLELES):
            raise UsageError(f"`lone_allele` is {' or '.join(LONE_ALLELES)}")
        if self.fields is not None and self.fields < 1:
            raise UsageError("`fields` must be 1 or more")


class Typed(NamedTuple):
    """One locus's distinct typings, and which each person has."""

    typings: list[Typing]
    of_person: Array
    phase_bits: dict[int, int]  # the first of each phased typing's bits; see ``Phasing``


class People(NamedTuple):
    source: str
    names: pl.Series
    populations: dict[str, Array]  # the rows of each
    loci: dict[str, Typed]
    phase_bits: int  # in all
    unused: list[str]  # columns


def read_people(data: Any, reading: Reading) -> People:
    """``data`` is a path, a pandas or Polars data frame, or a mapping of names to columns."""
    table, columns, cells = read_cells(data, reading.by)
    if cells.is_empty():
        raise AllelicError(f"{table.name} has no people")
    written: dict[str, tuple[str, Texts]] = {}
    for name, texts in written_loci(table, columns, cells):
        if written.setdefault(locus_key(name), (name, texts))[1] is not texts:
            raise table.error(table.header_line, texts.column, f"{name} is given twice")
    chosen = list(dict.fromkeys(map(locus_key, reading.loci))) or list(written)
    names = ", ".join(name for name, _ in written.values())[:300]
    if absent := [name for name in chosen if name not in written]:
        raise AllelicError(f"{table.name} has no locus {absent[0]} for `loci`; it has {names}")
    if len(chosen) > MOST_LOCI:
        raise AllelicError(
            f"{len(chosen):,} loci is past the limit of {MOST_LOCI}; choose some with `loci`"
        )
    first_bits, bits = _share_bits([written[name][1] for name in chosen])
    loci = {
        name: Typed(
            _parse(table, cells["line"], name, texts, set(written), reading),
            texts.of_person,
            {at: first_bits[group] for at, group in texts.phased_with.items()},
        )
        for name, texts in (written[name] for name in chosen)
    }
    used = columns.used()
    return People(
        table.name,
        cells["line" if columns.name is None else str(columns.name)].cast(pl.String),
        _populations(cells, columns.population),
        loci,
        bits,
        [name for at, name in enumerate(table.header) if name and at not in used],
    )


def _share_bits(loci: list[Texts]) -> tuple[dict[str, int], int]:
    """The first bit of each group of phased loci, which has two for a genotype, and their sum."""
    sizes: dict[str, int] = {}
    for texts in loci:
        for at, group in texts.phased_with.items():
            sizes[group] = max(sizes.get(group, 0), 2 * len(texts.texts[at].split("|")))
    *firsts, total = accumulate(sizes.values(), initial=0)
    return dict(zip(sizes, firsts, strict=True)), total


def _parse(
    table: Table, lines: pl.Series, name: str, written: Texts, loci: set[str], reading: Reading
) -> list[Typing]:
    def error_at(typing: int, problem: str) -> AllelicError:
        line = lines[int(np.argmax(written.of_person == typing))]
        return table.error(line, written.column, problem)

    cells = {cell for text in written.texts for cell in text.split("+")}
    is_binary = {cell for cell in cells if cell == "0" or not is_blank(cell)} == {"0", "1"}
    nomenclature = Nomenclature(name, loci, reading.fields, zero_is_allele=is_binary)
    typings = []
    for number, text in enumerate(written.texts):
        try:
            typings.append(nomenclature.typing(text))
        except ValueError as error:
            raise error_at(number, str(error)) from None
    if len(nomenclature) > MOST_ALLELES:
        raise AllelicError(
            f"{name} has {len(nomenclature):,} alleles, past the limit of {MOST_ALLELES:,}; "
            "use fewer `fields`, or leave it out with `loci`"
        )
    if word := nomenclature.stray_word():
        number = next(at for at, text in enumerate(written.texts) if word in text)
        raise error_at(
            number, f"{word!r} is unlike the other alleles; if it is none, leave it blank"
        )
    people = np.bincount(written.of_person, minlength=len(typings))
    lone = people @ [any(bool(one) != bool(other) for one, other in t) for t in typings]
    has_homozygote = any(one & other for typing in typings for one, other in typing)
    if reading.lone_allele is None and lone >= _SUSPECT_LONE and not has_homozygote:
        raise AllelicError(
            f"{table.name} has {lone:,} people with one allele of {name} and none with the same "
            "twice; say with `lone_allele` whether they are homozygous, or the other is untyped"
        )
    if reading.lone_allele == "homozygous":
        typings = [tuple((one or other, other or one) for one, other in t) for t in typings]
    if finer := nomenclature.finer_alleles():
        example = min(finer)
        message = (
            f"{name} is typed to different numbers of fields, so {example} counts as any of "
            f"{'/'.join(sorted(finer[example]))[:80]}; `fields` cuts all names to one length"
        )
        warnings.warn(message, AllelicWarning, stacklevel=2)
        typings = [refined(typing, finer) for typing in typings]
    return typings


def _populations(cells: pl.DataFrame, column: int | None) -> dict[str, Array]:
    """Names that differ only in case or spacing are one population."""
    if column is None:
        return {"all": np.arange(len(cells))}
    rows, of_person = distinct_rows(cells.select(str(column)))
    spellings: dict[str, tuple[int, str]] = {}
    names = [" ".join(name.split()) or UNGROUPED for (name,) in rows]
    numbers = [spellings.setdefault(folded(name), (len(spellings), name))[0] for name in names]
    population = np.take(numbers, of_person)
    members = np.split(population.argsort(kind="stable"), np.bincount(population).cumsum()[:-1])
    return {name: members[number] for number, name in spellings.values()}
