"""Tallies that count the same people again: once for ABO and once for RhD, or for each antigen."""

from collections import defaultdict

import numpy as np

from allelic.fitting.batch import Floats
from allelic.phenotypes.system import System, Typing, within

Counts = dict[Typing, Floats]


def find_margins(system: System, classes: dict[int, tuple[Typing, str]]) -> list[list[int]]:
    """The classes, each a typing and any antigen, in sets that each divide all the people up."""
    sets: dict[object, list[int]] = defaultdict(list)
    typings = {at: typing for at, (typing, _) in classes.items()}
    if any(antigen for _, antigen in classes.values()):
        for at, (_, antigen) in classes.items():
            sets[antigen].append(at)
        return list(sets.values())
    given = set(typings.values())
    covered: dict[tuple[int, object], set[int]] = defaultdict(set)
    for at, typing in typings.items():
        if len(typed := system.typed(typing)) != 1:
            return [list(typings)]
        (locus,) = typed
        other = opposite(system, typing)
        halves = frozenset([typing, other]) if other in given else None
        sets[locus, halves].append(at)
        covered[locus, halves] |= typing[locus]
    whole = all(covered[locus, halves] == system.untyped[locus] for locus, halves in covered)
    return list(sets.values()) if whole else [list(typings)]


def opposite(system: System, typing: Typing) -> Typing:
    """Everybody else, for a typing at one locus."""
    return tuple(whole - part or whole for whole, part in zip(system.untyped, typing, strict=True))


def combined(system: System, margins: list[Counts]) -> tuple[Counts, Floats, bool]:
    """The margins as one set of counts, how many people are overdrawn, and whether it is exact.

    Of 1,000 people, if 910 lack K and 2 lack k, then 88 have both. Where the margins of a locus
    settle its phenotypes so, these replace them. Otherwise they stand as partly typed people.
    """
    loci: dict[frozenset[int], list[Counts]] = defaultdict(list)
    for margin in margins:
        loci[system.typed(next(iter(margin)))].append(margin)
    size = len(next(iter(margins[0].values())))
    counts: Counts = defaultdict(lambda: np.zeros(size))
    overdrawn, exact = np.zeros(size), True
    for typed, own in loci.items():
        typings = [typing for margin in own for typing in margin]
        values = np.array([value for margin in own for value in margin.values()])
        if len(own) > 1:
            locus, untyped = min(typed), system.untyped
            singles = [
                (*untyped[:locus], frozenset([at]), *untyped[locus + 1 :])
                for at in sorted(untyped[locus])
            ]
            cover = np.array(
                [[within(one, typing) for one in singles] for typing in typings], float
            )
            solved, _, rank, _ = np.linalg.lstsq(cover, values)
            settled = (np.abs(cover @ solved - values).max(axis=0) < 1e-6) & (rank == len(singles))
            overdrawn = np.maximum(overdrawn, -solved.min(axis=0) * settled)
            exact = exact and bool(settled.all())
            typings += singles
            values = np.vstack([values * ~settled, solved.round(9).clip(0) * settled])
        for typing, value in zip(typings, values, strict=True):
            if len(own) == 1 or value.any():
                counts[typing] += value
    return dict(counts), overdrawn, exact
