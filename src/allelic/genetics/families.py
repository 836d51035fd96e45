"""A pedigree as arrays for kernels: couples with their children, and the ploidy of each person."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.genetics.pedigree import Pedigree, read_pedigree
from allelic.genetics.ploidy import Ploidy, resolve_ploidy
from allelic.genetics.ploidy_builds import MITOCHONDRION, build_of, is_autosome
from allelic.genetics.ploidy_rules import PloidyChoice
from allelic.genetics.ploidy_sexes import SexChoice, read_sexes
from allelic.jit.compiled import Array, Row, row_type
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, Keys, contig_of

FATHER, MOTHER, FIRST_CHILD = 0, 1, 2  # places among a couple's members

Couple = Row
COUPLE = row_type(
    first="i8",  # of its members
    last="i8",
    founders=("u1", 2),  # whether each parent enters the pedigree here
)


class Tree(NamedTuple):
    """A family is all who are linked by descent or by a child."""

    couples: Array  # COUPLE rows, by family. Each shares a person with an earlier one of its family
    members: Array  # of each couple: the father, the mother, then their children
    first_couple: Array  # (families + 1,)


class Families(NamedTuple):
    pedigree: Pedigree
    tree: Tree
    kin: Array  # by sample, the first sample of its family
    ploidy: Ploidy  # by person
    mendelian: Array  # by contig, whether its inheritance is known
    mutability: float = 1.0  # the children's rate of new mutations, against the human germline's

    def inherited_at(self, keys: Keys) -> Array:
        inherited: Array = self.mendelian[contig_of(keys)] & ~self.ploidy.pooled_at(keys).any(1)
        return inherited


def resolve_samples(
    ploidy: PloidyChoice,
    sex: SexChoice | None,
    pedigree: StrPath | None,
    reference: Reference,
    samples: Sequence[str],
    seen: Mapping[str, str] | None = None,
) -> tuple[Ploidy, Families | None, dict[str, str]]:
    """The samples' ploidy, their families, and the given sexes, which outrank ``seen``."""
    given, family = {} if sex is None else read_sexes(sex, samples), None
    if pedigree is not None:
        family = read_pedigree(pedigree, samples)
        for number, sample in enumerate(samples):
            if (own := family.sexes.get(number)) and given.setdefault(sample, own) != own:
                raise AllelicError(f"{sample} is {own} in {pedigree}, but not in `sex`")
        # A son has no X of his father's, so inheritance cannot take it for an autosome.
        if str(ploidy) == "2" and (build := build_of(reference)):
            ploidy = build.name
    sexes = {**(seen or {}), **given}
    copies = resolve_ploidy(ploidy, None, reference, samples, sexes)
    return copies, _arrange(family, ploidy, sexes, reference) if family else None, given


def _arrange(
    pedigree: Pedigree, ploidy: PloidyChoice, sexes: Mapping[str, str], reference: Reference
) -> Families:
    absent = {f" {at}": pedigree.sexes[at] for at in range(pedigree.samples, len(pedigree.people))}
    people = [*pedigree.people[: pedigree.samples], *absent]
    copies = resolve_ploidy(ploidy, None, reference, people, {**sexes, **absent})
    tree, kin = _tree(pedigree), np.arange(pedigree.samples)
    if copies.copies[:, tree.members].max() > 2:
        raise UsageError("`pedigree` needs a `ploidy` of 1 or 2")
    for members in np.split(tree.members, tree.couples["first"][tree.first_couple[1:-1]]):
        kin[members[members < pedigree.samples]] = members.min()
    return Families(pedigree, tree, kin, copies, _mendelian(reference, copies))


def _tree(pedigree: Pedigree) -> Tree:
    children: dict[tuple[int, int], list[int]] = defaultdict(list)
    couples_of: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for child, couple in pedigree.parents.items():
        for person in (child,) if children[couple] else (*couple, child):
            couples_of[person].append(couple)
        children[couple].append(child)
    rows, members, first_couple = [], list[int](), [0]
    queued, entered = set[tuple[int, int]](), set(pedigree.parents)
    for eldest in (couple for couple in children if couple not in queued):
        queue = [eldest]
        queued.add(eldest)
        for couple in queue:
            own = [*couple, *children[couple]]
            founders = [parent not in entered for parent in couple]
            rows.append((len(members), len(members) + len(own), founders))
            members += own
            entered.update(couple)
            linked = dict.fromkeys(each for person in own for each in couples_of.pop(person, ()))
            queue += [each for each in linked if each not in queued]
            queued.update(linked)
        first_couple.append(len(rows))
    return Tree(np.array(rows, COUPLE), np.array(members), np.array(first_couple))


def _mendelian(reference: Reference, ploidy: Ploidy) -> Array:
    """All but the mitochondrion, and any sex chromosome that the ploidy treats as an autosome."""
    mendelian = np.array([is_autosome(name) for name in reference.contigs])
    for number in np.flatnonzero(~mendelian).tolist():
        if not MITOCHONDRION.fullmatch(reference.contigs[number]):
            first, last = ploidy.steps_at((np.array([number, number + 1]) << CONTIG_SHIFT) - [0, 1])
            mendelian[number] = (ploidy.copies[first : last + 1] != 2).any()
    return mendelian
