"""The prior of a tumour and its normal: the causes that could have put an allele in their reads."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from allelic.calling.model.artefacts import ANY_READS, PARALOGOUS_READS, TOUCHED
from allelic.calling.model.mutations import CLASSES
from allelic.calling.model.spectrum import FRACTIONS, LOG_STEP, STEPS_PER_OCTAVE, hot_spot_chances
from allelic.jit.compiled import Array

TUMOUR, NORMAL = 0, 1


class Cause(IntEnum):
    SOMATIC = 0
    SHARED = 1  # an artefact, or a mosaic allele, at about the same fraction in both samples
    OF_TUMOUR_LIBRARY = 2  # an artefact that nothing gives away; the normal shows their rate
    OF_NORMAL_LIBRARY = 3
    INHERITED = 4
    CONTAMINANT = 5
    ARTEFACT = 6  # one of the likelihood's
    ERRORS = 7


class Rates(NamedTuple):
    """Alleles for each that a typical genome has: the product of two factors."""

    by_fraction: Array
    by_class: Array


class Tumour(NamedTuple):
    """What EM fits to a pair."""

    mutations: Rates
    shared: Rates
    of_library: Rates
    leak: float  # a mutation's fraction in the normal, over that in the tumour
    unlisted: float  # the share of a person's alleles that the population's list lacks


class Pair(NamedTuple):
    """What is known of a pair before that."""

    has_normal: bool
    homozygous: float  # the share of the person's variants
    contamination: float
    error_spread: Array  # (2, kinds of locus)


class Terms(NamedTuple):
    """(alleles, …) likelihoods, with as much of the prior as EM leaves alone."""

    tumour: Array  # by fraction, as are the next two
    normal: Array
    both: Array  # with about the same fraction in each sample
    tumour_quiet: Array  # that its reads are errors or artefacts
    normal_quiet: Array
    normal_noisy: Array  # the part of that beyond plain errors
    heterozygous: Array
    homozygous: Array
    contaminant: Array
    artefacts: Array  # that the reads give away
    errors: Array


# Three mutations a megabase, about the median of human cancers, spread evenly over the octaves.
_MUTATIONS = np.where(FRACTIONS > 0.5, 1.5e-4, 5e-4) / STEPS_PER_OCTAVE
# Artefacts are commoner at low fractions. Those that both samples share start at the rate of the
# likelihood's minorities, and those of one library at a tenth of the mutations'.
_ARTEFACTS = np.minimum(0.05 / FRACTIONS, 1) / STEPS_PER_OCTAVE
_SHARED, _OF_LIBRARY = 0.02, 5e-5
MOST_LEAK = 0.5  # beyond it, a normal is too like its tumour to tell them apart
_PLAIN_ODDS = 20.0  # for the germline in the normal's reads, which no somatic prior would overturn
# Of a stranger's alleles that a person lacks, under the neutral spectrum: their number against that
# person's own variants, and the share that is homozygous.
_STRANGERS, _STRANGERS_HOMOZYGOUS = 7 / 18, 1 / 7
# Standard deviations of the log of a fraction: of an artefact between two samples, and of a
# contaminant's allele, which the tumour's copy number moves.
_BETWEEN_SAMPLES, _OF_CONTAMINANTS = 0.5, 0.2
_HETEROZYGOTE_SPREAD = 0.2  # of the log odds of its fraction, by biases of alignment and capture
_ODD_INHERITED = 0.03  # the share that is at any fraction in the tumour, as in a short deletion
# The chance that the normal has an artefact too. A paralog or a hot spot comes of the sequence, and
# only another chemistry or length of read hides it.
_OF_THE_GENOME = 0.9
_RECURS = np.select([TOUCHED == PARALOGOUS_READS, TOUCHED != ANY_READS], [_OF_THE_GENOME, 0.5])
_LIKELIEST = 0.3  # of any one cause, so that an allele's absence stays likelier
_CHUNK = 2000  # alleles, whose working tables then stay in the processor's cache
EDGES = np.exp(-LOG_STEP * np.arange(len(FRACTIONS) + 1))


def prior_tumour(has_normal: bool, has_population: bool) -> Tumour:
    shapes = _MUTATIONS, _SHARED * _ARTEFACTS * has_normal, _OF_LIBRARY * _ARTEFACTS
    mutations, shared, of_library = (Rates(shape, np.ones(CLASSES)) for shape in shapes)
    return Tumour(mutations, shared, of_library, 0.0, 0.05 if has_population else 1.0)


def _near(fraction: Array | float, spread: float) -> Array:
    """(…, FRACTIONS) a log-normal distribution."""
    distances = np.log(np.divide.outer(np.clip(fraction, FRACTIONS[-1], 1), FRACTIONS)) / spread
    weights = np.exp(-distances * distances / 2)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True), np.float32)


def heterozygote_fractions(minor: Array | float) -> Array:
    """(…, FRACTIONS) where an allele lies, on either of two chromosomes with that split."""
    odds = np.log(EDGES[1:] / (1 - EDGES[1:]))
    middle = np.log(np.divide(minor, np.subtract(1, minor)))[..., None]
    steepness = 1.7 / _HETEROZYGOTE_SPREAD / 2  # which makes tanh much like the normal integral
    above = sum(1 - np.tanh(steepness * (odds - each)) for each in (middle, -middle)) / 4
    return np.asarray(np.diff(above, prepend=0), np.float32)


_HETEROZYGOUS, _HOMOZYGOUS = heterozygote_fractions(0.5), _near(1.0, LOG_STEP / 2)
_SIMILAR = _near(FRACTIONS, _BETWEEN_SAMPLES)
_ANYWHERE = -np.diff(EDGES)


def is_plainly_inherited(rows: Array) -> Array:
    normal = np.exp(rows["by_fraction"][:, NORMAL].astype(np.float32))
    leaked = MOST_LEAK * rows["fraction"][:, TUMOUR, None] >= FRACTIONS
    as_somatic = (normal * leaked).max(axis=1)
    as_inherited = normal @ (_HETEROZYGOUS + _HOMOZYGOUS)
    is_plain: Array = (rows["normal_copies"] > 0) & (as_inherited > _PLAIN_ODDS * as_somatic)
    return is_plain


def terms_of(rows: Array, minor: Array, pair: Pair) -> Terms:
    """``minor`` is the share of the tumour's reads that the rarer chromosome has near each row."""
    tumour, normal = np.exp(rows["by_fraction"].astype(float)).transpose(1, 0, 2)
    absent = np.exp(rows["absent"].astype(float)).T
    spreads = pair.error_spread[:, rows["locus_kind"]]
    error_rates = rows["error_rate"].T.clip(1e-8)
    hot_spots = hot_spot_chances(error_rates, spreads)
    hot = hot_spots[TUMOUR] * tumour, hot_spots[NORMAL] * normal * pair.has_normal
    tumour_quiet, normal_quiet = (absent[each] + hot[each].sum(axis=1) for each in (TUMOUR, NORMAL))
    similar = normal @ _SIMILAR.T

    anywhere = _ODD_INHERITED * (tumour @ _ANYWHERE + tumour_quiet / 2)
    heterozygous = (tumour * heterozygote_fractions(minor)).sum(axis=1) + anywhere
    homozygous = tumour @ _HOMOZYGOUS + anywhere
    by_copies = _near(np.array([0.5, 1]) * pair.contamination, _OF_CONTAMINANTS)
    contaminant = [1 - _STRANGERS_HOMOZYGOUS, _STRANGERS_HOMOZYGOUS] @ by_copies
    # A hot spot that recurs multiplies each sample's own rate, which damage may set far apart.
    steps = np.rint(np.log(error_rates[TUMOUR] / error_rates[NORMAL]) / LOG_STEP).astype(int)
    in_normal = (np.arange(len(FRACTIONS)) + steps.clip(0)[:, None]).clip(max=len(FRACTIONS) - 1)
    in_both = (hot[TUMOUR] * np.take_along_axis(similar, in_normal, axis=1)).sum(axis=1)
    noise = (1 - _OF_THE_GENOME) * hot[TUMOUR].sum(axis=1) * normal_quiet + _OF_THE_GENOME * in_both
    recurs = _RECURS[rows["winner"][:, TUMOUR]]
    alike = (normal * _near(rows["fraction"][:, TUMOUR], _BETWEEN_SAMPLES)).sum(axis=1)
    return Terms(
        tumour,
        normal,
        tumour * similar,
        tumour_quiet,
        normal_quiet,
        (normal_quiet - normal[:, -1]).clip(0),
        heterozygous * (normal @ _HETEROZYGOUS),
        homozygous * (normal @ _HOMOZYGOUS),
        tumour @ contaminant * normal_quiet * (pair.contamination > 0),
        absent[TUMOUR] * (recurs > 0) * ((1 - recurs) * normal_quiet + recurs * alike),
        absent[TUMOUR] * (recurs == 0) * normal_quiet + noise,
    )


def as_somatic(terms: Terms, leak: float) -> Array:
    """(alleles, FRACTIONS) the likelihood of a mutation at each fraction in the tumour."""
    steps = round(-np.log(leak) / LOG_STEP) if leak else len(FRACTIONS)
    in_normal = np.minimum(np.arange(len(FRACTIONS)) + steps, len(FRACTIONS) - 1)
    return np.asarray(terms.tumour * (terms.normal[:, in_normal] + terms.normal_noisy[:, None]))


def chances(rows: Array, rates: Rates) -> Array:
    """What multiplies ``rates.by_fraction`` to give each row's prior."""
    factors = rows["typical_rate"] * rates.by_class[rows["mutation"]]
    return np.asarray(np.minimum(factors, _LIKELIEST / (rates.by_fraction.sum() + 1e-30)))


def weigh_causes(rows: Array, terms: Terms, somatic: Array, pair: Pair, fit: Tumour) -> Array:
    """(causes, alleles) prior times likelihood. ``somatic`` is ``as_somatic``'s at that leak."""
    out, frequency = np.empty((len(Cause), len(rows))), rows["frequency"].astype(float)
    for cause, rates, likelihoods, elsewhere in (
        (Cause.SOMATIC, fit.mutations, somatic, 1),
        (Cause.SHARED, fit.shared, terms.both, 1),
        (Cause.OF_TUMOUR_LIBRARY, fit.of_library, terms.tumour, terms.normal_quiet),
        (
            Cause.OF_NORMAL_LIBRARY,
            fit.of_library,
            terms.normal,
            terms.tumour_quiet * pair.has_normal,
        ),
    ):
        out[cause] = chances(rows, rates) * (likelihoods @ rates.by_fraction) * elsewhere

    unlisted = fit.unlisted * rows["inherited_rate"]
    homozygous = pair.homozygous
    carried = 2 * frequency * (1 - frequency), frequency * frequency
    out[Cause.INHERITED] = (unlisted * (1 - homozygous) + carried[0]) * terms.heterozygous
    out[Cause.INHERITED] += (unlisted * homozygous + carried[1]) * terms.homozygous
    strangers = _STRANGERS * fit.unlisted * rows["typical_rate"] + sum(carried)
    out[Cause.CONTAMINANT] = strangers * terms.contaminant
    out[Cause.ARTEFACT] = terms.artefacts
    out[Cause.ERRORS] = terms.errors + 1e-300
    return out


def chunks_of(rows: Array) -> list[slice]:
    return [np.s_[start : start + _CHUNK] for start in range(0, len(rows) or 1, _CHUNK)]


def posteriors_of(rows: Array, minor: Array, pair: Pair, fit: Tumour) -> Array:
    """(causes, alleles)"""
    posteriors = np.empty((len(Cause), len(rows)))
    for chunk in chunks_of(rows):
        terms = terms_of(rows[chunk], minor[chunk], pair)
        weights = weigh_causes(rows[chunk], terms, as_somatic(terms, fit.leak), pair, fit)
        posteriors[:, chunk] = weights / weights.sum(axis=0)
    return posteriors
