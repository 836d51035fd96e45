"""How two samples are related, from their genotype likelihoods alone.

EM fits the table of their genotypes against each other (Waples, Albrechtsen and Moltke 2019).
KING's robust kinship (Manichaikul and others 2010) follows from it, with no allele frequencies.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from allelic.calling.checks.markers import Markers
from allelic.errors import AllelicError
from allelic.genetics.pedigree import Pedigree
from allelic.jit.compiled import Array

# KING's bounds, which lie between the kinships 1/2, 1/4, 1/8 and 1/16.
DUPLICATE, _FIRST_DEGREE, _SECOND_DEGREE, _THIRD_DEGREE = 2 ** -np.arange(1.5, 5)
# Opposite homozygotes for each heterozygote. The neutral spectrum gives strangers 1/6, siblings
# 1/24, and a parent and child only their errors.
_OPPOSITE_IN_CHILD, _TOO_OPPOSITE = 0.003, 0.025
_BEYOND_CHANCE, _STANDARD_ERRORS = 12.0, 3.0  # a log-likelihood ratio, and its like
# Strangers share haplotypes over tens of kilobases, and siblings may share none over megabases. So
# each verdict needs markers in several places, of so many bits.
_PLACE_BITS, _PLACES_FOR_DUPLICATES, _PLACES_FOR_RELATIVES = 14, 8, 24
_SEGMENT_BITS, _SEGMENTS_FOR_SIBLINGS = 24, 10
_DELETION_BITS = 22  # few deletions are longer
_JACKKNIFE_GROUPS, _MOST_STEPS, _SETTLED = 12, 200, 1e-4
_SURELY_VARIANT = 3e-4  # the likelihood of REF, at about two good reads; one may be an error
_MOST_SITES = 3000  # for one pair; its kinship is then good to 0.01
_FEW_SAMPLES = 12  # in more, frequencies are good enough to pick the pairs that are worth fitting
_WORTH_FITTING, _PAIRS_PER_SAMPLE, _ROWS_AT_ONCE = 0.12, 4, 500  # the first is a correlation
_OPPOSITE, _BOTH_HETEROZYGOUS = [2, 6], 4  # in a table of nine
_HETEROZYGOTES = np.array([0, 1, 0, 1, 2, 1, 0, 1, 0])


class Relatives(NamedTuple):
    one: str
    other: str
    kinship: float  # 1/2 in duplicates, 1/4 in a parent and child or siblings, 0 in strangers
    relation: str  # duplicates, first-degree relatives or second-degree relatives


class _Pair(NamedTuple):
    keys: Array
    joint: Array  # (sites, 9) the likelihood of each pair of genotypes
    table: Array  # (9,) the share of each

    @property
    def kinship(self) -> float:
        return float(_kinship(self.table))

    @property
    def opposite(self) -> float:
        return float(2 * self.table[_OPPOSITE].sum() / (self.table @ _HETEROZYGOTES + 1e-9))

    def places(self, bits: int) -> Array:
        return np.unique(self.keys >> bits, return_inverse=True)[1]

    def margin(self, bits: int, least_places: int) -> float:
        """How far off the kinship may be, by leaving out each run of places in turn."""
        places = self.places(bits)
        if (count := places.max(initial=0) + 1) < least_places:
            return np.inf
        groups = min(count, _JACKKNIFE_GROUPS)
        kept = places * groups // count != np.arange(groups)[:, None]
        kinships = _kinship(_fit(self.joint, kept))
        return float(_STANDARD_ERRORS * kinships.std() * np.sqrt(groups - 1))

    def excludes_descent(self) -> bool:
        """A deletion may lie where the second has no heterozygote, so one such run is left out."""
        if self.opposite < _TOO_OPPOSITE:
            return False
        most = np.ones(9)
        most[_OPPOSITE] = _OPPOSITE_IN_CHILD * (self.table @ _HETEROZYGOTES) / 4
        in_child = _fit(self.joint, np.ones((1, len(self.keys))), most)[0]
        ratios = np.log((self.joint @ self.table) / (self.joint @ in_child))
        order = self.keys.argsort()
        second = (self.joint * self.table)[order].reshape(-1, 3, 3).sum(axis=1)
        runs = (second.argmax(axis=1) == 1).cumsum() + self.places(_DELETION_BITS)[order]
        by_run = np.bincount(runs, ratios[order])
        return bool(by_run.sum() - by_run.max() > _BEYOND_CHANCE)

    def is_one_person(self) -> bool:
        return bool(
            self.kinship > DUPLICATE
            and self.kinship - self.margin(_PLACE_BITS, _PLACES_FOR_DUPLICATES) > DUPLICATE
        )


def _kinship(tables: Array) -> Array:
    shared = tables[..., _BOTH_HETEROZYGOUS] - 2 * tables[..., _OPPOSITE].sum(axis=-1)
    kinships: Array = shared / (tables @ _HETEROZYGOTES + 1e-9)
    return kinships


def _fit(joint: Array, weights: Array, most: Array | float = 1.0) -> Array:
    """A table for each row of ``weights`` on the sites, with no share above ``most``."""
    tables, weights = np.full((len(weights), 9), 1 / 9), weights / weights.sum(axis=1)[:, None]
    for _ in range(_MOST_STEPS):
        before, tables = tables, np.minimum(tables * (weights / (tables @ joint.T) @ joint), most)
        if np.abs(tables - before).max() < _SETTLED:
            break
    return tables


def _carriers(markers: Markers) -> Array:
    """By marker, the samples that surely have its ALT allele."""
    carriers: Array = (markers.likelihoods[..., 0].astype(np.float32) < _SURELY_VARIANT).sum(axis=1)
    return carriers


def _pair(markers: Markers, carriers: Array, one: int, other: int) -> _Pair:
    first, second = (markers.likelihoods[:, each].astype(float) for each in (one, other))
    # Where both are surely REF, or either has no reads, there is nothing to learn.
    telling = (np.maximum(first, second)[:, 1] > 0.01) | (np.minimum(first, second)[:, 0] < 1)
    telling &= (first.prod(axis=1) < 1) & (second.prod(axis=1) < 1)
    # A site that only their own few reads reveal would make them seem homozygous, and apart.
    own = (first[:, 0] < _SURELY_VARIANT) * 1 + (second[:, 0] < _SURELY_VARIANT)
    telling &= carriers > np.where(markers.is_deep[:, one] & markers.is_deep[:, other], 0, own)
    sites = np.flatnonzero(telling)[:_MOST_SITES]
    joint = (first[sites, :, None] * second[sites, None, :]).reshape(-1, 9) + 1e-9
    return _Pair(markers.keys[sites], joint, _fit(joint, np.ones((1, len(sites))))[0])


def find_relatives(markers: Markers, samples: tuple[str, ...]) -> list[Relatives]:
    """The pairs that are surely duplicates or close relatives, closest first."""
    found = []
    if len(np.unique(markers.keys >> _PLACE_BITS)) >= _PLACES_FOR_DUPLICATES:
        carriers = _carriers(markers)
        for one, other in _likely_pairs(markers):
            if relation := _relation(pair := _pair(markers, carriers, one, other)):
                found.append(Relatives(samples[one], samples[other], pair.kinship, relation))
    return sorted(found, key=lambda each: -each.kinship)


def _relation(pair: _Pair) -> str | None:
    if pair.is_one_person():
        return "duplicates"
    if pair.kinship < _SECOND_DEGREE:
        return None
    if pair.kinship - pair.margin(_PLACE_BITS, _PLACES_FOR_RELATIVES) < _THIRD_DEGREE:
        return None
    return f"{'second' if pair.kinship < _FIRST_DEGREE else 'first'}-degree relatives"


def _likely_pairs(markers: Markers) -> Iterator[tuple[int, int]]:
    """In a large cohort, those whose expected genotypes are the most alike."""
    samples = markers.likelihoods.shape[1]
    if samples <= _FEW_SAMPLES:
        yield from combinations(range(samples), 2)
        return
    none, one, two = np.moveaxis(markers.likelihoods, 2, 0).astype(np.float32, order="C")
    odds = np.full((len(none), 1), 0.25, np.float32)  # of the ALT allele, by gene counting
    for _ in range(3):
        dosages = 2 * odds * (one + odds * two) / (none + odds * (2 * one + odds * two))
        mean = dosages.mean(axis=1, keepdims=True).clip(1e-3, 2 - 1e-3)
        odds = mean / (2 - mean)
    dosages -= mean
    dosages /= np.linalg.norm(dosages, axis=0) + 1e-9
    for start in range(0, samples, _ROWS_AT_ONCE):
        alike = np.triu(dosages[:, start : start + _ROWS_AT_ONCE].T @ dosages, start + 1)
        pairs = np.argwhere(alike > _WORTH_FITTING)
        best = np.argsort(-alike[*pairs.T], kind="stable")[: _PAIRS_PER_SAMPLE * len(alike)]
        yield from ((start + row, column) for row, column in pairs[best].tolist())


def check_pedigree(markers: Markers, pedigree: Pedigree) -> None:
    """Refuse a pedigree that the markers contradict. Too few markers contradict nothing."""
    problems, carriers = [], _carriers(markers)
    for one, role, other in pedigree.sampled_pairs():
        if problem := _contradiction(_pair(markers, carriers, one, other), role):
            first, second = pedigree.people[one], pedigree.people[other]
            problems.append(f"{first} is not the {role} of {second} ({problem})")
    if problems:
        more = f"; and {len(problems) - 5:,} more" if len(problems) > 5 else ""
        raise AllelicError(
            f"the genotypes contradict {pedigree.source}: {'; '.join(problems[:5])}{more}. "
            "Correct the pedigree, or look for swapped samples in a run without `pedigree`"
        )


def _contradiction(pair: _Pair, role: str) -> str | None:
    if role == "sibling":
        margin = pair.margin(_SEGMENT_BITS, _SEGMENTS_FOR_SIBLINGS)
        is_distant = pair.kinship + margin < _FIRST_DEGREE
        return f"their kinship is {pair.kinship:.2f}, not 0.25" if is_distant else None
    if pair.excludes_descent():
        share = pair.table[_OPPOSITE].sum() / pair.table[1:].sum()
        return f"they share no allele at {share:.1%} of their SNVs"
    return "they are one person" if pair.is_one_person() else None
