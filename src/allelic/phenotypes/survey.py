"""Phenotype counts of one or more populations, ready to be fitted."""

from dataclasses import dataclass
from typing import NamedTuple

from allelic.fitting.batch import Bools, Floats
from allelic.phenotypes.model import Model


class Rejected(NamedTuple):
    """A population whose row could not be used."""

    position: int  # among all the table's populations
    name: str
    labels: dict[str, str]
    problem: str


@dataclass(frozen=True)
class Survey:
    model: Model
    counts: Floats  # (classes, populations)
    people: Floats  # fewer than the counts add up to, where each antigen was counted apart
    sized: Bools  # False where the counts are percentages of an unknown number of people
    names: list[str]
    labels: dict[str, list[str]]  # the table's other columns
    notes: dict[int, list[str]]  # on how a population's row was read
    remarks: list[str]  # on how the whole input was read
    rejected: list[Rejected]
    problems: list[str]  # every row that was left out, of a population or of a person
