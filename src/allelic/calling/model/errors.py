"""How reads err. One profile of these rates serves the read groups of a sample that are alike.

The priors are round figures for Illumina reads. Any read group outweighs them within a few
thousand reads.
"""

from typing import Any

import numpy as np

from allelic.calling.model.parameters import Parameter, Parameters
from allelic.calling.repeats import COPIES, PERIODS, rising_with_length
from allelic.jit.compiled import Array, Row, helper
from allelic.jit.native import unsigned
from allelic.reads.records import NO_QUALITY, QUALITIES, REVERSE, SECOND_MATE, Codes, base_index
from allelic.reads.scan import GOOD_QUALITY

Profile = Row
Profiles = Array

CONTEXTS = 64  # a base and the two that were sequenced before it
INSERTION, DELETION = 0, 1
# A run of equal bases errs by its length, up to this one, and by two overlapping words: its base,
# its neighbours, and the next base out on either side. On nanopore reads that predicts unseen
# sequence as well as a table of all five bases does, with half the numbers.
RUN_CLASSES, RUN_WORDS = 4, 4 * 3 * 3 * 4
# The units of one stutter; longer ones are as rare as ordinary gaps. A basecaller's are longer.
USUAL_UNITS, MOST_UNITS = 3, 8
LIKELIEST_STUTTER = 0.85  # factors multiply, and this keeps their product a chance
_GAP_PRONE = 6e-4  # gaps per base: HiFi reads have more, and even chimeric Illumina reads fewer
_GARBLED = 0.3  # the chance that a wholly poor stretch of a read means nothing; tuned
_LIBRARY_ERROR = 1e-4  # of PCR and damage, which no base quality knows of
_UNDAMAGED = 1e-9  # stands for none, since parameters are positive
_UNRATED_ERROR = 0.005  # of a base without a quality: about an Illumina run's mean


def _base_errors() -> Array:
    rates: Array = np.minimum(10 ** (-np.arange(QUALITIES) / 10) + _LIBRARY_ERROR, 0.75)
    rates[NO_QUALITY] = _UNRATED_ERROR
    return rates


def _stutter() -> Array:
    """Up to 15% of reads, half that at 21 bases, and less for longer units. Most are losses."""
    by_period = np.sqrt(np.arange(1, PERIODS + 1))[:, None]
    either = rising_with_length(ceiling=0.15, midpoint=21.4) / by_period + 3e-5
    return np.multiply.outer([0.4, 0.6], either)


ERRORS = Parameters(
    poor_bases=Parameter(0.05, 1e-6, 1),  # the share below GOOD_QUALITY
    mismatches=Parameter(0.2, 1e-6, 100),  # confident differences per 100 bases
    base_error=Parameter(_base_errors(), 1e-6, 0.75),  # by reported quality
    # Its factor by poor or good quality, by context, and by the base that is read.
    substitution=Parameter(np.full((2, CONTEXTS, 4), 1 / 3), 1e-3, 100),
    # The chance that a base of a molecule was damaged before it was copied: by its trinucleotide on
    # that strand and by what it is then read as; and on average.
    damage=Parameter(np.full((CONTEXTS, 4), _UNDAMAGED), _UNDAMAGED, 0.5),
    damaged=Parameter(_UNDAMAGED, _UNDAMAGED, 0.5),
    gap_error=Parameter((1e-5, 2e-5), 1e-7, 0.2),  # insertions and deletions per base
    gap_extension=Parameter(0.3, 0.01, 0.9),
    stutter=Parameter(_stutter(), 1e-6, 0.8),  # gains and losses per read, by period and copies
    stutter_extension=Parameter(0.15, 0.01, 0.9),
    # Factors for runs of equal bases: on gains and losses, by side, length and word as the read
    # meets it; and on the extension of each, by length.
    run_context=Parameter(np.ones((2, 2, RUN_CLASSES, RUN_WORDS)), 1e-3, 1e3),
    run_extension=Parameter(np.ones((2, COPIES)), 1e-2, 1e2),
    # By a run's length, the correlation between the gaps of two reads at one site, which has a rate
    # of its own. The prior is about what R9 nanopore reads show.
    run_scatter=Parameter(0.015 + 0.15 / (1 + (8 / np.arange(COPIES).clip(1)) ** 4), 1e-5, 0.5),
)


@helper
def is_gap_prone(profile: Profile) -> bool:
    """Whether the reads gain and lose bases so often that this is fitted by context and strand."""
    return bool(profile["gap_error"][INSERTION] + profile["gap_error"][DELETION] > _GAP_PRONE)


@helper
def run_word(base: Any, before: Any, after: Any, outer: Any) -> Any:
    """From the indexes of a run's base and of those beside it, whether numbers or arrays."""
    return ((base * 3 + (before - base - 1) % 4 % 3) * 3 + (after - base - 1) % 4 % 3) * 4 + outer


@helper
def by_ordinary_gaps(profile: Profile, loss: int, length: Any) -> Any:
    """The chance that gaps which know no context take a base from a run, or add one."""
    places = length * 1.0 if loss else (length + 1) / 4
    return places * profile["gap_error"][loss] * (1 - profile["gap_extension"])


@helper
def complement(index: Any) -> Any:
    return 3 - index


@helper
def context_at(reference: Codes, position: int, base: int, reverse: int) -> int:
    """A base at a position and the two before it, as a read on that strand meets them."""
    context = 0
    for back in range(2, -1, -1):
        index = base_index(reference[position + (back if reverse else -back)] if back else base)
        context = context << 2 | (complement(index) if reverse else index)
    return context


@helper
def trinucleotide(before: Any, here: Any, after: Any, flip: Any) -> Any:
    """The number of three bases' indexes or, with ``flip``, of their reverse complement."""
    forward, backward = before << 4 | here << 2 | after, after << 4 | here << 2 | before
    return forward + flip * (CONTEXTS - 1 - backward - forward)


@helper
def is_damaged(profile: Profile) -> bool:
    return bool(profile.damaged > 2 * _UNDAMAGED)


@helper
def damage_between(
    profile: Profile, before: int, true: int, after: int, shown: int, flip: bool
) -> float:
    """From four indexes, which ``flip`` says are of the strand opposite to the molecule's own."""
    context = trinucleotide(before, true, after, flip)
    return float(profile.damage[unsigned(context), unsigned(complement(shown) if flip else shown)])


@helper
def damage_at(
    profile: Profile, flag: int, reference: Codes, position: int, true: int, base: int
) -> float:
    """The chance that damage makes a read with that flag show ``base`` for ``true``, both codes."""
    if not is_damaged(profile):
        return 0.0
    before, after = base_index(reference[position - 1]), base_index(reference[position + 1])
    flip = (flag & REVERSE != 0) != (flag & SECOND_MATE != 0)
    return damage_between(profile, before, base_index(true), after, base_index(base), flip)


@helper
def substitution_error(
    profile: Profile, flag: int, quality: int, reference: Codes, position: int, true: int, base: int
) -> float:
    """The chance of showing ``base`` for ``true``, both codes, by a misreading or by damage."""
    reverse = flag & REVERSE
    context = context_at(reference, position, true, reverse)
    index = complement(base_index(base)) if reverse else base_index(base)
    factor = profile.substitution[int(quality >= GOOD_QUALITY), context, index]
    damage = damage_at(profile, flag, reference, position, true, base)
    return float(min(profile.base_error[quality] * factor + damage, 0.5))


@helper
def poorness(profile: Profile, share: float) -> float:
    """How far a stretch's share of poor bases exceeds the usual one."""
    return float(max(share - profile.poor_bases, 0.0))


@helper
def garbled(poor: float) -> float:
    """The chance that a stretch of that poorness says nothing, since its errors go together."""
    return _GARBLED * poor * poor * poor
