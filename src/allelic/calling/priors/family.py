"""The family prior: what their relatives' likelihoods say about each person's genotype.

Each couple passes messages to its members, up the pedigree and down again (Elston and Stewart
1971). That is exact, unless relatives have children together.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import Masks, masks_of
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Likelihoods, genotype_counts, genotypes_of
from allelic.calling.likelihood.phase import UNPHASED, Phases
from allelic.calling.priors.founders import COPIES, Urn, draw, fill_urn, new_urn
from allelic.calling.priors.linkage import lean_on_neighbours
from allelic.calling.priors.posteriors import Posteriors, posteriors_under
from allelic.calling.priors.transmission import (
    DESCENT,
    IN_CELL_LINE,
    Meiosis,
    describe_descent,
    gave_first,
    inherit,
    new_meiosis,
    set_mutation,
    weigh_gametes,
)
from allelic.genetics.families import FATHER, FIRST_CHILD, MOTHER, Couple, Families, Tree
from allelic.genetics.genotypes import genotype_count
from allelic.jit.compiled import Array, helper, kernel, subroutine

NO_CHILD = -1
_WORTH_A_SECOND_LOOK = 0.1  # the odds on a new mutation, at a cell line's rate
_FAINTEST = 1e-60  # of any weight against the largest, so that products stay in a double's range


class _Work(NamedTuple):
    """Rows run over genotypes."""

    own: Array  # (people, genotypes) likelihoods
    told: Array  # (people, genotypes) the product of the messages to each
    messages: Array  # (members, genotypes) from each couple to each of its members
    replies: Array  # (members, genotypes) all else that is known of them
    couple: Array  # (father's genotypes, mother's genotypes)
    fresh: Array  # (genotypes,)
    meiosis: Meiosis
    urn: Urn
    phased: Array  # (loci, people) the genotype whose haplotypes the reads have phased, or UNPHASED


class _Locus(NamedTuple):
    likelihoods: Likelihoods
    priors: Array
    number: int
    masks: Masks
    ploidy: Array  # by person
    stand_in: int  # the sample whose priors serve for those without reads


def in_families(
    likelihoods: Likelihoods,
    priors: Array,
    families: Families,
    gains: Array | None = None,
    phases: Phases | None = None,
) -> tuple[Posteriors, Array]:
    """Posteriors, and (loci, samples) DESCENT rows.

    Founders keep their ``priors``, which must owe nothing to their own family's reads. ``gains``
    are further factors of the likelihoods.

    To lose a new mutation is worse than to list a doubtful one, so the calls are made at a cell
    line's rate or more. Their probabilities are those of the families' own rate.
    """
    hypotheses, tree = likelihoods.of, families.tree
    gains = np.ones(hypotheses.size) if gains is None else gains
    ploidy = families.ploidy.at(hypotheses.loci["key"])
    ploidy[:, : len(families.kin)] = hypotheses.ploidy
    width = int(genotype_counts(np.diff(hypotheses.haplotypes.first), np.array(2)).max(initial=1))
    rows = ploidy.shape[1], ploidy.shape[1], len(tree.members), len(tree.members), width
    own, told, messages, replies, couple = (np.empty((count, width)) for count in rows)
    phased = np.full(ploidy.shape, UNPHASED)
    phased[:, : len(families.kin)] = phases.genotypes if phases else UNPHASED
    work = _Work(
        own, told, messages, replies, couple, np.empty(width), new_meiosis(), new_urn(), phased
    )
    descent, after = np.zeros(hypotheses.ploidy.shape, DESCENT), priors.copy()
    descent["inherited"] = NO_CHILD
    descent["paternal"] = descent["leaning"] = descent["gave_first"] = 0.5

    def at_rate(mutability: float, loci: Array, out: Array) -> Posteriors:
        chosen = np.flatnonzero(loci)
        _set_priors(likelihoods, priors, gains, tree, mutability, ploidy, chosen, work, after, out)
        return posteriors_under(after * gains, likelihoods)

    is_mendelian = families.inherited_at(hypotheses.loci["key"])
    posteriors = at_rate(families.mutability, is_mendelian, descent)
    if phases:
        is_linked = lean_on_neighbours(descent, phases, families.pedigree)
        posteriors = at_rate(families.mutability, is_linked & is_mendelian, descent)
    least_new = _WORTH_A_SECOND_LOOK * families.mutability / IN_CELL_LINE
    inherited: Array = descent["inherited"]
    may_be_new = np.asarray(((inherited >= 0) & (inherited < 1 - least_new)).any(axis=1))
    if families.mutability < IN_CELL_LINE and may_be_new.any():
        posteriors = posteriors._replace(
            calls=at_rate(IN_CELL_LINE, may_be_new, descent.copy()).calls
        )
    return posteriors, descent


@subroutine
def _rescale(weights: Array, count: int) -> None:
    peak = 1e-300
    for index in range(count):
        peak = max(peak, weights[index])
    for index in range(count):
        weights[index] = max(weights[index] / peak, _FAINTEST)


@subroutine
def _send(member: int, person: int, count: int, work: _Work) -> None:
    """Make ``work.fresh`` the couple's message to one of its members."""
    _rescale(work.fresh, count)
    for index in range(count):
        work.told[person, index] *= work.fresh[index] / work.messages[member, index]
        work.messages[member, index], work.fresh[index] = work.fresh[index], 0.0
    _rescale(work.told[person], count)


@helper
def _draw_founders(couple: Couple, people: Array, locus: _Locus, work: _Work) -> None:
    """Start the couple's table with the prior of those who enter the pedigree in it."""
    hypotheses, haplotypes, table = locus.likelihoods.of, len(locus.masks), work.couple
    for role in range(FIRST_CHILD):
        if not couple.founders[role]:
            continue
        person, ploidy = people[role], locus.ploidy[people[role]]
        sample = person if person < hypotheses.ploidy.shape[1] and ploidy else locus.stand_in
        priors = locus.priors[genotypes_of(hypotheses, locus.number, sample)]
        alike = fill_urn(priors, locus.ploidy[sample], haplotypes, work.urn)
        partner = locus.ploidy[people[1 - role]]
        drawn = 0 if role == FATHER and couple.founders[MOTHER] else partner
        for other in range(genotype_count(haplotypes, partner)):
            draw(ploidy, (drawn, other), haplotypes, alike, work.urn, work.fresh)
            for index in range(genotype_count(haplotypes, ploidy)):
                father, mother = (index, other) if role == FATHER else (other, index)
                table[father, mother] *= work.fresh[index]
                work.fresh[index] = 0.0


@helper
def _leanings(
    phased: tuple[int, int], genotypes: tuple[int, int], child: int, descent: Array
) -> tuple[float, float]:
    """The chance that each parent passes on the first haplotype of a genotype."""
    if child >= len(descent):
        return 0.5, 0.5
    his = float(descent[child].leaning[FATHER]) if genotypes[FATHER] == phased[FATHER] else 0.5
    hers = float(descent[child].leaning[MOTHER]) if genotypes[MOTHER] == phased[MOTHER] else 0.5
    return his, hers


@helper
def _chance_of(copies: int, leanings: tuple[float, float]) -> float:
    """Of one of the four pairs of the parents' copies, which has a bit for each."""
    return abs((copies >> 1) - leanings[FATHER]) * abs((copies & 1) - leanings[MOTHER])


@helper
def _given_parents(
    fathers: Array, mothers: Array, leanings: tuple[float, float], meiosis: Meiosis
) -> float:
    """A child's likelihood, given the haplotypes of its parents."""
    total = 0.0
    for copies in range(4):
        given = meiosis.given[fathers[copies >> 1], mothers[copies & 1]]
        total += _chance_of(copies, leanings) * given
    return total


@helper
def _visit(couple: Couple, members: Array, locus: _Locus, work: _Work, descent: Array) -> None:
    """Renew a couple's messages."""
    people, haplotypes = members[couple.first : couple.last], len(locus.masks)
    table, meiosis, replies = work.couple, work.meiosis, work.replies[couple.first :]
    his, hers = locus.ploidy[people[FATHER]], locus.ploidy[people[MOTHER]]
    fathers, mothers = genotype_count(haplotypes, his), genotype_count(haplotypes, hers)
    from_father = 0.5 if his == hers else 1.0 * (his > hers)  # a man's X is his mother's
    phased = work.phased[locus.number, people[FATHER]], work.phased[locus.number, people[MOTHER]]
    for place, person in enumerate(people):
        count = genotype_count(haplotypes, locus.ploidy[person])
        for index in range(count):
            elsewhere = work.told[person, index] / work.messages[couple.first + place, index]
            replies[place, index] = work.own[person, index] * elsewhere
        _rescale(replies[place], count)
    for father in range(fathers):
        for mother in range(mothers):
            table[father, mother] = 1.0
    _draw_founders(couple, people, locus, work)

    peak = 1.0
    for place in range(FIRST_CHILD, len(people)):
        weigh_gametes(replies[place], locus.ploidy[people[place]], from_father, haplotypes, meiosis)
        scale, peak = 1 / peak, 1e-300
        for father in range(fathers):
            for mother in range(mothers):
                leanings = _leanings(phased, (father, mother), people[place], descent)
                given = _given_parents(COPIES[his, father], COPIES[hers, mother], leanings, meiosis)
                table[father, mother] *= given * scale
                peak = max(peak, table[father, mother])

    for role in range(FIRST_CHILD):
        for father in range(fathers):
            for mother in range(mothers):
                own, other = (father, mother) if role == FATHER else (mother, father)
                work.fresh[own] += table[father, mother] * replies[1 - role, other]
        _send(couple.first + role, people[role], fathers if role == FATHER else mothers, work)

    for place in range(FIRST_CHILD, len(people)):
        child, ploidy = people[place], locus.ploidy[people[place]]
        weigh_gametes(replies[place], ploidy, from_father, haplotypes, meiosis)
        for paternal in range(haplotypes):
            for maternal in range(haplotypes):
                meiosis.passed[paternal, maternal] = 0.0
        for father in range(fathers):
            for mother in range(mothers):
                one, other = COPIES[his, father], COPIES[hers, mother]
                leanings = _leanings(phased, (father, mother), child, descent)
                weight = (
                    table[father, mother] / peak / _given_parents(one, other, leanings, meiosis)
                )
                weight *= replies[FATHER, father] * replies[MOTHER, mother]
                for copies in range(4):
                    chance = _chance_of(copies, leanings)
                    meiosis.passed[one[copies >> 1], other[copies & 1]] += weight * chance
        inherit(ploidy, from_father, haplotypes, meiosis, work.fresh)
        _send(couple.first + place, child, genotype_count(haplotypes, ploidy), work)
        if child < len(descent) and ploidy:
            describe_descent(locus.masks, meiosis, descent[child])
            for role in range(FIRST_CHILD):
                pair = COPIES[locus.ploidy[people[role]], max(phased[role], 0)]
                descent[child].gave_first[role] = gave_first(role, pair, haplotypes, meiosis)


@helper
def _stand_in(couples: Array, members: Array, ploidy: Array, samples: int) -> int:
    """A family's sample with the most copies; or -1, if some child's copies can have no source."""
    best = -1
    for couple in couples:
        givers = (ploidy[members[couple.first]] > 0) + int(ploidy[members[couple.first + 1]] > 0)
        for member in range(couple.first, couple.last):
            person = members[member]
            if member >= couple.first + FIRST_CHILD and ploidy[person] > givers:
                return -1
            if person < samples and ploidy[person] > (ploidy[best] if best >= 0 else 0):
                best = person
    return best


@helper
def _start(member: int, person: int, locus: _Locus, gains: Array, work: _Work) -> None:
    hypotheses = locus.likelihoods.of
    for index in range(genotype_count(len(locus.masks), locus.ploidy[person])):
        work.messages[member, index] = work.told[person, index] = work.own[person, index] = 1.0
        if person < hypotheses.ploidy.shape[1]:
            at = hypotheses.first[locus.number, person] + index
            work.own[person, index] = math.exp(locus.likelihoods.logs[at]) * gains[at]


@helper
def _finish(sample: int, locus: _Locus, work: _Work, priors: Array) -> None:
    """A paralog's alleles run in families as true ones do, so they grow likelier with them."""
    part = genotypes_of(locus.likelihoods.of, locus.number, sample)
    before, after, variant_before, variant_after = locus.priors[part], priors[part], 0.0, 0.0
    for index in range(len(after)):
        after[index] = work.told[sample, index]
        variant_before += before[index] * (index > 0)
        variant_after += after[index] * (index > 0)
    if variant_before:
        gain = variant_after / (variant_after + after[0]) * (1 + before[0] / variant_before)
        after[0] *= 1 + locus.likelihoods.paralogous[locus.number, sample] * max(gain - 1, 0.0)


@kernel
def _set_priors(
    likelihoods: Likelihoods,
    priors: Array,
    gains: Array,
    tree: Tree,
    mutability: float,
    ploidy: Array,
    chosen: Array,
    work: _Work,
    out: Array,
    descent: Array,
) -> None:
    hypotheses, samples = likelihoods.of, descent.shape[1]
    for index in range(len(work.fresh)):
        work.fresh[index] = 0.0
    for number in chosen:
        masks = masks_of(hypotheses.haplotypes, number)
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
        set_mutation(alleles, masks, mutability, work.meiosis)
        for family in range(len(tree.first_couple) - 1):
            couples = tree.couples[tree.first_couple[family] : tree.first_couple[family + 1]]
            stand_in = _stand_in(couples, tree.members, ploidy[number], samples)
            if stand_in < 0:
                continue
            locus = _Locus(likelihoods, priors, number, masks, ploidy[number], stand_in)
            for member in range(couples[0].first, couples[-1].last):
                _start(member, tree.members[member], locus, gains, work)
            for step in range(1 - len(couples), len(couples)):
                _visit(couples[abs(step)], tree.members, locus, work, descent[number])
            for member in range(couples[0].first, couples[-1].last):
                if tree.members[member] < samples:
                    _finish(tree.members[member], locus, work, out)
