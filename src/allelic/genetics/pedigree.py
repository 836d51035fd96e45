"""Who is whose child, among a run's samples and the relatives without reads who link them."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

from allelic.errors import AllelicError, AllelicWarning
from allelic.files.output import StrPath
from allelic.genetics.ploidy_sexes import sex_of

if TYPE_CHECKING:
    from allelic.genetics.people import Person

_UNKNOWN = {
    "",
    "0",
    "0.0",
    ".",
    "-",
    "-9",
    "-1",
    "?",
    "na",
    "n/a",
    "nan",
    "none",
    "null",
    "unknown",
}
_ROLES = {"M": "father", "F": "mother"}

# A family and a name. Families may repeat each other's names, but a sample has only its name.
_Key = tuple[str, str]


class Pedigree(NamedTuple):
    source: str
    people: tuple[str, ...]  # the samples, then those without reads
    samples: int
    parents: dict[int, tuple[int, int]]  # each child's father and mother
    sexes: dict[int, str]  # where they are known

    def sampled_trios(self) -> list[tuple[int, int, int]]:
        """Each child, father and mother who all have reads."""
        trios = ((child, *couple) for child, couple in self.parents.items())
        return [trio for trio in trios if max(trio) < self.samples]

    def sampled_pairs(self) -> Iterator[tuple[int, str, int]]:
        """Each sample that is another's father, mother or full sibling: who, what, and whose."""
        eldest: dict[tuple[int, int], int] = {}
        for child, couple in self.parents.items():
            if child >= self.samples:
                continue
            for parent, role in zip(couple, _ROLES.values(), strict=True):
                if parent < self.samples:
                    yield parent, role, child
            if eldest.setdefault(couple, child) != child:
                yield eldest[couple], "sibling", child


def read_pedigree(path: StrPath, samples: Sequence[str]) -> Pedigree:
    """Rows that bear on no sample are ignored. A sample without a row is nobody's child."""
    from allelic.genetics.people import read_people

    rows = read_people(path, samples)
    parents, sexes = _links(path, rows, set(samples))
    people = [("", sample) for sample in samples]
    kept = _linking(path, parents, people)
    named = {name for row in rows for name in (row.name, row.father, row.mother)}
    unnamed = ", ".join([sample for sample in samples if sample not in named][:5])
    if not kept:
        raise AllelicError(
            f"{path} makes no two samples relatives{f', and lacks {unnamed}' if unnamed else ''}; "
            "its columns must be family, sample, father, mother and sex"
        )
    if unnamed:
        message = f"{path} lacks samples that then count as unrelated, such as {unnamed}"
        warnings.warn(message, AllelicWarning, stacklevel=2)
    people += sorted({parent for couple in kept.values() for parent in couple} - set(people))
    number = {person: index for index, person in enumerate(people)}
    return Pedigree(
        str(path),
        tuple(name for _, name in people),
        len(samples),
        {number[child]: (number[one], number[other]) for child, (one, other) in kept.items()},
        {number[person]: sex for person, sex in sexes.items() if person in number},
    )


def _links(
    path: StrPath, rows: "list[Person]", samples: set[str]
) -> tuple[dict[_Key, tuple[_Key, _Key]], dict[_Key, str]]:
    """Each child's parents, of whom one may have no name, and everyone's sex."""
    listed: dict[_Key, tuple[_Key | None, ...]] = {}
    sexes: dict[_Key, str] = {}

    def person(row: "Person", name: str) -> _Key | None:
        if name in samples and (name != "0" or name is row.name):
            return "", name
        return None if name.lower() in _UNKNOWN else (row.family, name)

    for row in rows:
        where, child = f"{path}, line {row.line}", person(row, row.name)
        couple = person(row, row.father), person(row, row.mother)
        if child is None:
            if any(couple):
                raise AllelicError(f"{where}: the row has parents, but no sample")
            continue
        if listed.setdefault(child, couple) != couple:
            raise AllelicError(f"{where}: {row.name} is listed again, with other parents")
        for who, sex in ((child, sex_of(row.sex)), *zip(couple, _ROLES, strict=True)):
            if who and sex and sexes.setdefault(who, sex) != sex:
                raise AllelicError(
                    f"{where}: {who[1]} is both male and female; the father's column comes before "
                    "the mother's, and sex is 1 for male and 2 for female"
                )
    parents = {}
    for child, (father, mother) in listed.items():
        if father or mother:
            one, other = father or (str(child), ""), mother or (str(child), "")
            parents[child], sexes[one], sexes[other] = (one, other), *_ROLES
    return parents, sexes


def _linking(
    path: StrPath, parents: dict[_Key, tuple[_Key, _Key]], samples: list[_Key]
) -> dict[_Key, tuple[_Key, _Key]]:
    """The children whose parents join one sample to another, eldest generation first."""
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise AllelicError(f"{path} makes {error.args[1][0][1]} their own ancestor") from error
    sampled, ancestry = set(samples), set(samples)
    for person in reversed(order):
        ancestry.update(parents.get(person, ()) if person in ancestry else ())
    children = [person for person in order if person in ancestry and person in parents]
    offspring = Counter(parent for child in children for parent in parents[child])
    kept = {}
    for child in children:
        if any(each in sampled or each in kept or offspring[each] > 1 for each in parents[child]):
            kept[child] = parents[child]
    return kept
