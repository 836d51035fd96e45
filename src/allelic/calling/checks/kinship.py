"""The duplicates and close relatives among a run's samples."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from allelic.calling.checks.markers import Markers
from allelic.calling.checks.pairs import Pair, carriers_of, fit_pair
from allelic.jit.compiled import Array

# KING's bounds, which lie between the kinships 1/2, 1/4, 1/8 and 1/16.
_DUPLICATE, FIRST_DEGREE, _SECOND_DEGREE, _THIRD_DEGREE = 2 ** -np.arange(1.5, 5)
# Strangers share haplotypes over tens of kilobases. So each verdict needs markers in several
# places, of so many bits.
_PLACE_BITS, _PLACES_FOR_DUPLICATES, _PLACES_FOR_RELATIVES = 14, 8, 24
_FEW_SAMPLES = 12  # in more, frequencies are good enough to pick the pairs that are worth fitting
_WORTH_FITTING, _PAIRS_PER_SAMPLE, _ROWS_AT_ONCE = 0.12, 4, 500  # the first is a correlation


class Relatives(NamedTuple):
    one: str
    other: str
    kinship: float  # 1/2 in duplicates, 1/4 in a parent and child or siblings, 0 in strangers
    relation: str  # duplicates, first-degree relatives or second-degree relatives


def find_relatives(
    markers: Markers, samples: tuple[str, ...], contaminations: Array | None = None
) -> list[Relatives]:
    """The pairs that are surely duplicates or close relatives, closest first."""
    found = []
    if len(np.unique(markers.keys >> _PLACE_BITS)) >= _PLACES_FOR_DUPLICATES:
        carriers = carriers_of(markers)
        for one, other in _likely_pairs(markers):
            if relation := _relation(
                pair := fit_pair(markers, carriers, one, other, contaminations)
            ):
                found.append(Relatives(samples[one], samples[other], pair.kinship, relation))
    return sorted(found, key=lambda each: -each.kinship)


def is_one_person(pair: Pair) -> bool:
    return bool(
        pair.kinship > _DUPLICATE
        and pair.kinship - pair.margin(_PLACE_BITS, _PLACES_FOR_DUPLICATES) > _DUPLICATE
    )


def _relation(pair: Pair) -> str | None:
    if is_one_person(pair):
        return "duplicates"
    if pair.kinship < _SECOND_DEGREE:
        return None
    if pair.kinship - pair.margin(_PLACE_BITS, _PLACES_FOR_RELATIVES) < _THIRD_DEGREE:
        return None
    return f"{'second' if pair.kinship < FIRST_DEGREE else 'first'}-degree relatives"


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
