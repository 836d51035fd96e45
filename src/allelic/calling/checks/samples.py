"""What the checks found, for each sample of a run and for its pairs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from allelic.calling.checks.contamination import FEWEST_HOMOZYGOTES, estimate_contamination
from allelic.calling.checks.kinship import Relatives, find_relatives
from allelic.calling.checks.markers import Markers
from allelic.calling.checks.sex import SexEstimate
from allelic.calling.inference import Design
from allelic.calling.model.artefacts import LEAST_CONTAMINATION
from allelic.calling.model.whole import Model
from allelic.genetics.families import Families

_WORTH_A_NOTE = 0.01  # of contamination
_LIKE_A_TETRAPLOID = 0.4  # whose four copies are those of two diploids, mixed evenly
_MUTABLE = 5  # times the germline's rate, which no father's age explains
SEXES = {"M": "male", "F": "female"}


class SampleCheck(NamedTuple):
    name: str
    contamination: float | None  # 0 where none shows; None in a sample that is not diploid
    contamination_sites: int  # the homozygous SNVs that could have shown it
    sex: str | None  # M or F, as the reads show it
    given_sex: str | None
    x_copies: float | None
    y_copies: float | None

    @property
    def is_contaminated(self) -> bool:
        return (self.contamination or 0) >= _WORTH_A_NOTE

    @property
    def tested_contamination(self) -> float | None:
        """None too where there were too few SNVs for any to show."""
        return self.contamination if self.contamination_sites >= FEWEST_HOMOZYGOTES else None


class Checks(NamedTuple):
    samples: tuple[SampleCheck, ...]
    relatives: tuple[Relatives, ...]
    notes: tuple[str, ...]  # a sentence on each finding that matters


def check_samples(
    names: tuple[str, ...],
    markers: Markers,
    model: Model,
    design: Design,
    sexes: Sequence[SexEstimate],
    given_sexes: Mapping[str, str],
) -> Checks:
    diploid, samples = (design.ploidy.copies == 2).any(axis=0), []
    for number, (share, sites) in enumerate(estimate_contamination(markers, model)):
        name, seen = names[number], sexes[number]
        contamination = share if diploid[number] else None
        samples.append(
            SampleCheck(name, contamination, sites, seen.sex, given_sexes.get(name), seen.x, seen.y)
        )
    allowed = model.libraries["contamination"] >= LEAST_CONTAMINATION
    notes = [note for each in zip(samples, allowed, strict=True) for note in _sample_notes(*each)]
    shares = np.array([each.contamination or 0 for each in samples])
    relatives = tuple(find_relatives(markers, names, shares))
    notes += family_notes(relatives, names, design.families)
    return Checks(tuple(samples), relatives, tuple(notes))


def _sample_notes(sample: SampleCheck, is_allowed_for: bool) -> Iterator[str]:
    if sample.is_contaminated:
        yield (
            f"{sample.name} is contaminated: {sample.contamination:.1%} of its reads are another "
            "individual's, which its genotypes "
            + ("allow for" if is_allowed_for else "do not allow for")
            + "; or else it is a tetraploid, and needs a ploidy of 4"
            * ((sample.contamination or 0) >= _LIKE_A_TETRAPLOID)
        )
    if sample.sex and sample.given_sex not in (None, sample.sex):
        yield (
            f"{sample.name} is given as {SEXES[str(sample.given_sex)]}, but its reads are "
            f"{SEXES[sample.sex]}, with {sample.x_copies:.1f} copies of X and "
            f"{sample.y_copies:.1f} of Y; it was called as given"
        )


def family_notes(
    relatives: Sequence[Relatives], samples: Sequence[str], families: Families | None
) -> Iterator[str]:
    """A sentence on duplicates, on relatives whom no pedigree links, and on many new mutations."""
    if families and families.mutability >= _MUTABLE:
        yield (
            f"New mutations are about {families.mutability:,.0f} times as common as in the human "
            "germline, as they are in cell lines; DNQ allows for that"
        )
    family = dict(zip(samples, families.kin if families else range(len(samples)), strict=True))
    for one, other, kinship, relation in relatives:
        if relation == "duplicates" or family[one] != family[other]:
            yield f"{one} and {other} look like {relation}, with a kinship of {kinship:.2f}"
