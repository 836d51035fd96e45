"""Whether the genotypes contradict a pedigree."""

import numpy as np

from allelic.calling.checks.kinship import FIRST_DEGREE, is_one_person
from allelic.calling.checks.markers import Markers
from allelic.calling.checks.pairs import HETEROZYGOTES, OPPOSITE, Pair, carriers_of, fit_pair
from allelic.errors import AllelicError
from allelic.genetics.pedigree import Pedigree

# Opposite homozygotes for each heterozygote. The neutral spectrum gives strangers 1/6, siblings
# 1/24, and a parent and child only their errors.
_OPPOSITE_IN_CHILD, _TOO_OPPOSITE = 0.003, 0.025
_BEYOND_CHANCE = 12.0  # a log-likelihood ratio
_SEGMENT_BITS, _SEGMENTS_FOR_SIBLINGS = 24, 10  # siblings may share no haplotype over megabases
_DELETION_BITS = 22  # few deletions are longer
# A parent who is taken for the child has an allele that the other two lack at a third of their
# heterozygotes. Mismapped reads give a true child some, but in few places, here of a kilobase.
_TOO_NEW, _NEW_BITS, _PLACES_FOR_NEW = 0.25, 10, 10
_SURE_GENOTYPE = 1e-4  # the likelihood of any other
_MOST_PROBLEMS = 5


def check_pedigree(markers: Markers, pedigree: Pedigree) -> None:
    """Refuse a pedigree that the markers contradict. Too few markers contradict nothing."""
    problems, carriers, names = [], carriers_of(markers), pedigree.people
    for one, role, other in pedigree.sampled_pairs():
        if problem := _of_pair(fit_pair(markers, carriers, one, other), role):
            problems.append(f"{names[one]} is not the {role} of {names[other]} ({problem})")
    for trio in [] if problems else pedigree.sampled_trios():
        if problem := _of_trio(markers, trio):
            child, father, mother = (names[each] for each in trio)
            problems.append(f"{child} is not the child of {father} and {mother} ({problem})")
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        listed = "; ".join([*problems[:_MOST_PROBLEMS], *[f"and {more:,} more"] * (more > 0)])
        raise AllelicError(
            f"the genotypes contradict {pedigree.source}: {listed}. "
            "Correct the pedigree, or look for swapped samples in a run without `pedigree`"
        )


def _of_pair(pair: Pair, role: str) -> str | None:
    if role == "sibling":
        margin = pair.margin(_SEGMENT_BITS, _SEGMENTS_FOR_SIBLINGS)
        is_distant = pair.kinship + margin < FIRST_DEGREE
        return f"their kinship is {pair.kinship:.2f}, not 0.25" if is_distant else None
    if _excludes_descent(pair):
        share = pair.table[OPPOSITE].sum() / pair.table[1:].sum()
        return f"they share no allele at {share:.1%} of their SNVs"
    return "they are one person" if is_one_person(pair) else None


def _excludes_descent(pair: Pair) -> bool:
    """A deletion may lie where the second has no heterozygote, so one such run is left out."""
    if 2 * pair.table[OPPOSITE].sum() <= _TOO_OPPOSITE * (pair.table @ HETEROZYGOTES):
        return False
    in_child = pair.fitted(np.ones((1, len(pair.keys))), _OPPOSITE_IN_CHILD)[:, 0]
    ratios = pair.log_likelihoods(pair.tables) - pair.log_likelihoods(in_child)
    order = pair.keys.argsort()
    second = (pair.joint * pair.table)[order].reshape(-1, 3, 3).sum(axis=1)
    runs = (second.argmax(axis=1) == 1).cumsum() + pair.places(_DELETION_BITS)[order]
    by_run = np.bincount(runs, ratios[order])
    return bool(by_run.sum() - by_run.max() > _BEYOND_CHANCE)


def _of_trio(markers: Markers, trio: tuple[int, int, int]) -> str | None:
    """Where the parents share a haplotype, each fits the child alone, whoever the child is."""
    likelihoods = markers.likelihoods[:, trio].astype(float)
    child, father, mother = likelihoods.argmax(axis=2).T
    is_sure = np.sort(likelihoods, axis=2)[..., 1] < _SURE_GENOTYPE
    is_heterozygous = (child == 1) & is_sure[:, 0]
    is_new = is_heterozygous & is_sure.all(axis=1) & (father == mother) & (father != 1)
    if len(np.unique(markers.keys[is_new] >> _NEW_BITS)) < _PLACES_FOR_NEW:
        return None
    share = is_new.sum() / is_heterozygous.sum()
    if share < _TOO_NEW:
        return None
    return f"neither has one of its alleles at {share:.0%} of its heterozygous SNVs"
