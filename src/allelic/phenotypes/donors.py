"""The chance that a donor lacks some antigens, and how many units to screen for them.

Within a system the chance comes from the fitted alleles or haplotypes. Systems are inherited
independently, so their likelihoods are joined, and the chance in them all is a product of terms.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.fitting.batch import Floats, Ints
from allelic.phenotypes.fit_tests import Bootstrap, expected_counts, hardy_weinberg
from allelic.phenotypes.intervals import product_intervals
from allelic.phenotypes.labels import Vocabulary
from allelic.phenotypes.likelihood import Likelihood, Terms
from allelic.phenotypes.maximum import agreed, find_maxima
from allelic.phenotypes.model import Model
from allelic.phenotypes.request import MAX_PEOPLE, Reading, check_level, listed
from allelic.phenotypes.results import Interval
from allelic.phenotypes.study import Study
from allelic.phenotypes.survey import Survey
from allelic.phenotypes.system import FEMALE, MALE, System
from allelic.phenotypes.system_file import load_system
from allelic.phenotypes.tables.reader import Counts, Populations, read_survey

_POOR_FIT = 0.01  # a p-value


@dataclass(frozen=True)
class Negative:
    """The donors who lack one system's antigens."""

    antigens: list[str]
    sample_size: float | None
    chance: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Compatibility:
    """``None`` stands where the data give no number, or no number of units would be enough."""

    population: str
    systems: dict[str, Negative]
    chance: float | None
    interval: Interval | None
    level: float
    find: int
    units: int | None  # to screen, to find that many with the confidence ``level``
    units_interval: tuple[int | None, int | None] | None  # at the ends of the chance's interval
    notes: list[str]

    def __repr__(self) -> str:
        chance = "?" if self.chance is None else f"{self.chance:.3g}"
        where = f" in {self.population}" if self.population else ""
        return f"<Compatibility{where}: chance {chance}; screen {self.units} to find {self.find}>"


class _Part(NamedTuple):
    survey: Survey
    antigens: list[str]
    lacking: Terms  # a factor of the chance for each block of loci
    columns: list[int]  # of the survey, in the order of the populations


def compatible_donors(
    donors: Mapping[StrPath | System, Study | Counts | Iterable[str] | Populations],
    *,
    avoid: str | Sequence[str],
    find: int = 1,
    level: float = 0.95,
    sample_size: float | None = None,
) -> list[Compatibility]:
    """For each population of donors, the chance that one lacks all the antigens in ``avoid``.

    ``donors`` gives each system's data, in any form that ``freq`` takes, or the ``Study`` that
    ``freq`` has made of them: ``{"rh": "donors.csv", "kell": {"K+": 90, "K-": 910}}``.
    """
    check_level(level)
    if not 1 <= find <= MAX_PEOPLE or find % 1:
        raise UsageError("`find` must be a whole number of units, from 1")
    reading = Reading(sample_size=sample_size)
    surveys = [
        data.survey if isinstance(data, Study) else read_survey(load_system(system), data, reading)
        for system, data in donors.items()
    ]
    names, parts = _parts(surveys, listed(avoid))
    likelihood, terms, factors = _joined(parts)
    people = np.array([part.survey.people[part.columns] for part in parts])
    sized = np.array([part.survey.sized[part.columns] for part in parts])
    people, sized = np.vstack([people, people.min(axis=0)]), np.vstack([sized, sized.all(axis=0)])
    maxima = find_maxima(likelihood)
    bounds = product_intervals(likelihood, maxima, terms, factors, people, level)
    misfits = [_misfits(part) for part in parts]

    results = []
    for at, name in enumerate(names):
        chances = agreed(terms.values(maxima.equals(at))[factors].prod(axis=0)).clip(0, 1).tolist()
        found = [
            (None if math.isnan(chance) else chance, (low, high) if known else None)
            for chance, (low, high), known in zip(
                chances, bounds[..., at].T.tolist(), sized[:, at], strict=True
            )
        ]
        chance, interval = found[-1]
        notes = [note for own in misfits for note in own.get(at, ())]
        notes += ["These data cannot identify the chance: see its interval."] * (chance is None)
        notes += ["Percentages without a sample size give no interval."] * (interval is None)
        systems = {
            part.survey.model.system.name: Negative(part.antigens, size if own[1] else None, *own)
            for part, size, own in zip(parts, people[:, at].round(6).tolist(), found, strict=False)
        }
        fewest, most = (units_to_screen(end, find, level) for end in reversed(interval or (0, 0)))
        units = units_to_screen(chance or 0, find, level)
        span = interval and (fewest, most)
        results.append(
            Compatibility(name, systems, chance, interval, level, find, units, span, notes)
        )
    return results


def units_to_screen(chance: float, find: int, level: float) -> int | None:
    """The fewest units among which, with this confidence, ``find`` or more are compatible."""

    def enough(others: int) -> bool:
        return bool(betainc(find, others + 1, chance) >= level)  # the binomial's upper tail

    others = bisect_left(range(MAX_PEOPLE), True, key=enough)
    return None if others == MAX_PEOPLE else int(find) + others


def _parts(surveys: list[Survey], avoid: list[str]) -> tuple[list[str], list[_Part]]:
    """The populations, and the systems that have some of the antigens."""
    left, parts = list(dict.fromkeys(avoid)), []
    if not (left and surveys):
        raise UsageError("give a system's donors, and the antigens to `avoid`")
    names = max((survey.names for survey in surveys), key=lambda own: (len(own), any(own)))
    # D is linked to C and E, so Rh takes it before RhD does.
    for survey in sorted(surveys, key=lambda survey: not survey.model.system.linked):
        vocabulary = Vocabulary(survey.model.system)
        stems = {name: stem for name in left if (stem := vocabulary.antigen(name))}
        stems = {
            n: s
            for n, s in stems.items()
            if vocabulary.system.typed(vocabulary.read(f"{s}-")) - vocabulary.passed_over
        }
        if stems:
            lacking = _lacking(vocabulary, stems)
            parts.append(_Part(survey, list(stems), lacking, _matched(survey, names)))
            left = [name for name in left if name not in stems]
    if left:
        loci = (locus for survey in surveys for locus in survey.model.system.loci)
        known = ", ".join(dict.fromkeys(name for locus in loci for name in locus.antigens))
        raise AllelicError(f"{left[0]!r} is not an antigen of the systems as given ({known})")
    return names, parts


def _lacking(vocabulary: Vocabulary, stems: dict[str, str]) -> Terms:
    system, antigens = vocabulary.asked, " and ".join(stems)
    try:
        read = vocabulary.read(*(f"{stem}-" for stem in stems.values()))
    except AllelicError:
        raise AllelicError(f"no phenotype of {system.name} lacks {antigens}") from None
    typing = tuple(part for at, part in enumerate(read) if at not in vocabulary.passed_over)
    if len(system.typed(typing)) > 1 and (system.apart or (system.x_linked and not system.linked)):
        raise AllelicError(
            f"{antigens} are not inherited independently, and these data do not show how they go "
            "together; give whole phenotypes, or a row per donor"
        )
    typings = [(*typing[:-1], sex) for sex in (FEMALE, MALE)] if system.x_linked else [typing]
    model = Model(system, typings)
    factors = model.factors[:, list(map(model.classes.index, typings))]
    return Terms(
        model.terms.quadratic[factors].mean(axis=1), model.terms.linear[factors].mean(axis=1)
    )


def _matched(survey: Survey, names: list[str]) -> list[int]:
    """Where each population is in the survey. Counts with no name serve them all."""
    if survey.names == names:
        return list(range(len(names)))
    if len(survey.names) == 1 and (len(names) == 1 or not survey.names[0]):
        return [0] * len(names)
    places = {name.casefold(): at for at, name in enumerate(survey.names)}
    for name in names:
        if name.casefold() not in places or len(places) < len(survey.names):
            system = survey.model.system.name
            raise AllelicError(f"the data of {system} need one population named {name!r}")
    return [places[name.casefold()] for name in names]


def _joined(parts: list[_Part]) -> tuple[Likelihood, Terms, Ints]:
    """One likelihood for all the systems, and the factors of each one's chance and of the whole."""
    own = [part.survey.model.likelihood(part.survey.counts[:, part.columns]) for part in parts]
    blocks = _side_by_side([Terms(each.together[None], each.together[:1]) for each in own])
    counts = np.vstack([each.counts for each in own])
    joint = Likelihood(
        _side_by_side([each.terms for each in own]), counts, blocks.quadratic.sum(axis=0)
    )
    certain = Terms(0 * blocks.quadratic[:1], blocks.linear[:1])  # a locus's alleles add up to 1
    terms = _side_by_side([part.lacking for part in parts]).join(certain)
    owner = np.repeat(np.arange(len(parts)), [len(part.lacking.linear) for part in parts])
    taken = np.column_stack([owner[:, None] == np.arange(len(parts)), np.ones(len(owner), bool)])
    return joint, terms, np.where(taken, np.arange(len(owner))[:, None], len(owner))


def _side_by_side(parts: list[Terms]) -> Terms:
    """The terms of several systems, as functions of all their alleles."""
    edges = np.cumsum([0, *(part.linear.shape[1] for part in parts)])
    pads = [(start, edges[-1] - end) for start, end in pairwise(edges)]
    padded = list(zip(parts, pads, strict=True))
    quadratic: Floats = np.vstack(
        [np.pad(part.quadratic, [(0, 0), pad, pad]) for part, pad in padded]
    )
    return Terms(quadratic, np.vstack([np.pad(part.linear, [(0, 0), pad]) for part, pad in padded]))


def _misfits(part: _Part) -> dict[int, list[str]]:
    survey = part.survey
    model, counts = survey.model, survey.counts[:, part.columns]
    p = find_maxima(model.likelihood(counts)).p
    tests = hardy_weinberg(model, counts, p, expected_counts(model, counts, p), Bootstrap(0, 0))
    note = "{} is far from Hardy-Weinberg proportions (p = {:.2g}), which the chance assumes."
    poor = np.flatnonzero((tests.p_value < _POOR_FIT) & survey.sized[part.columns]).tolist()
    return {at: [note.format(model.system.name, tests.p_value[at])] for at in poor}
