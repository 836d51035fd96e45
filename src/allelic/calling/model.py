"""A sample's model: how its reads err, and how its genome varies.

A run's models are one structured array with a row per sample, so that kernels index it and the
M-step updates every sample at once. ``docs/model-caller.md`` gives the equations.
"""

import numpy as np

from allelic.calling.repeats import COPIES, PERIODS
from allelic.jit.compiled import Array, Row, helper, row_type
from allelic.reads.records import NO_QUALITY, QUALITIES, base_index
from allelic.reads.scan import GOOD_QUALITY

CONTEXTS = 64  # a base and the two that were sequenced before it
_GARBLED = 0.3  # the chance that a wholly poor stretch of a read means nothing
_FEW_FRAGMENTS = 10
DETECTION = 0.45  # a variant under d reads is missed with chance exp(-d times this)
INSERTION, DELETION = 0, 1
KINDS = SNV, INDEL, SLIP = range(3)  # of locus. A slip is an indel of whole units in a repeat
TRANSVERSION, TRANSITION, LOSES_CPG, GAINS_CPG = range(4)

# What may explain the reads at a locus besides the genotype.
EXPLANATIONS = (
    "genotype alone",
    "a trace in any reads",
    "a minority of any reads",
    "errors on the forward strand",
    "errors on the reverse strand",
    "errors near read ends",
    "a few foreign reads",
    "a foreign copy",
)
CLEAN, TRACE, MINORITY, FORWARD_BURST, REVERSE_BURST, READ_ENDS, FEW_FOREIGN, FOREIGN_COPY = range(
    8
)

# What tells an allele's reads from foreign ones, each measured in bins.
TRAITS = ("extra mismatches", "extra odd alignments", "lower MAPQ", "excess depth")
MISMATCHES, ODDNESS, LOW_MAPQ, EXCESS_DEPTH = range(4)
TRAIT_EDGES = np.array(
    [
        [0.5, 1.2, 2.0, 3.0, 4.5],  # per 100 bases, above the other reads
        [0.1, 0.2, 0.35, 0.5, 0.7],  # share of reads, above the other reads
        [3.0, 10.0, 20.0, 30.0, 42.0],  # below 60
        [1.1, 1.25, 1.4, 1.6, 1.85],  # times the depth on either side
    ]
)
FOREIGN_TRAITS = np.array(
    [
        [0.12, 0.12, 0.16, 0.20, 0.20, 0.20],
        [0.25, 0.10, 0.15, 0.15, 0.15, 0.20],
        [0.35, 0.13, 0.13, 0.13, 0.13, 0.13],
        [0.06, 0.10, 0.15, 0.20, 0.22, 0.27],
    ]
)

MODEL = row_type(
    depth="f8",
    read_length="f8",
    poor_bases="f8",  # the share below GOOD_QUALITY
    base_error=("f8", QUALITIES),  # by reported quality
    substitution=("f8", (2, CONTEXTS, 4)),  # its factor by poor or good quality, context and base
    gap_error=("f8", 2),  # insertions and deletions per base, outside repeats
    gap_extension="f8",
    slip_error=("f8", (2, PERIODS, COPIES)),  # units gained and lost, per read of a repeat
    slip_extension="f8",
    snv_rate=("f8", 4),  # per base and alternative base, by class of substitution
    indel_rate="f8",  # per base, outside repeats
    repeat_rate=("f8", (PERIODS, COPIES)),  # per repeat
    homozygous="f8",  # the share of variants
    inbreeding="f8",  # against the cohort's allele frequencies; unused for one sample
    allele_balance=("f8", len(KINDS)),  # ALT reads per REF read in a heterozygote
    overdispersion="f8",  # the correlation between two reads of a locus
    artefact_odds=("f8", (len(KINDS), len(EXPLANATIONS))),  # against a true variant
    traits=("f8", (len(KINDS), *FOREIGN_TRAITS.shape)),  # of true variants
)


def prior_models(samples: int) -> Array:
    """What is assumed before any read is seen: an outbred human on a short-read sequencer."""
    model = np.zeros((), MODEL)
    model["depth"], model["read_length"], model["poor_bases"] = 30, 150, 0.05
    model["base_error"] = np.minimum(10 ** (-np.arange(QUALITIES) / 10) + 1e-4, 0.75)
    model["base_error"][NO_QUALITY] = 0.005
    model["substitution"] = 1 / 3
    model["gap_error"], model["gap_extension"] = (1e-5, 2e-5), 0.3
    period, copies = np.ogrid[1 : PERIODS + 1, :COPIES]
    size = np.maximum(copies * period**0.6, 1)
    slips = 1 / (1 / 0.15 + (25 / size) ** 4.5 / 0.3)
    model["slip_error"] = np.multiply.outer([0.4, 0.6], slips / period**0.5 + 3e-5)
    model["slip_extension"], model["inbreeding"] = 0.15, 0.01
    model["snv_rate"] = 2.2e-4, 6e-4, 8e-3, 1.6e-3
    model["indel_rate"] = 6e-5
    model["repeat_rate"] = 1 / (1 / 0.6 + (20 / size) ** 4.5 / 0.6) + 2e-4
    model["homozygous"] = 0.38
    model["allele_balance"] = (0.97, 0.9, 0.9)
    model["overdispersion"] = 0.002
    model["artefact_odds"] = (
        (1, 0.1, 0.02, 0.02, 0.02, 0.01, 0.02, 0.01),
        (1, 0.1, 0.02, 0.005, 0.005, 0.01, 0.02, 0.005),
        (1, 0.3, 0.1, 0.005, 0.005, 0.01, 0.02, 0.005),
    )
    model["traits"] = (
        (0.72, 0.17, 0.07, 0.028, 0.009, 0.003),
        (0.82, 0.10, 0.055, 0.016, 0.006, 0.003),
        (0.85, 0.08, 0.04, 0.018, 0.008, 0.004),
        (0.78, 0.14, 0.05, 0.02, 0.007, 0.003),
    )
    return np.repeat(model, samples)


def model_bounds() -> tuple[Array, Array]:
    """The lowest and the highest value of every parameter."""
    bounds = np.zeros(2, MODEL)
    for name, limits in {
        "depth": (0.001, 1e9),
        "read_length": (20, 1e9),
        "poor_bases": (1e-6, 1),
        "base_error": (1e-6, 0.75),
        "substitution": (1e-3, 100),
        "gap_error": (1e-7, 0.2),
        "gap_extension": (0.01, 0.9),
        "slip_error": (1e-6, 0.4),
        "slip_extension": (0.01, 0.9),
        "snv_rate": (1e-9, 0.1),
        "indel_rate": (1e-9, 0.05),
        "repeat_rate": (1e-9, 0.9),
        "homozygous": (0.02, 0.98),
        "inbreeding": (0.01, 0.98),
        "allele_balance": (0.5, 1.05),
        "overdispersion": (1e-3, 0.05),
        "artefact_odds": (1e-3, 10),
        "traits": (1e-3, 1),
    }.items():
        bounds[name][0], bounds[name][1] = limits
    return bounds[0, ...], bounds[1, ...]


@helper
def complement(index: int) -> int:
    return 3 - index


@helper
def context_at(reference: Array, position: int, base: int, reverse: int) -> int:
    """A base at a position and the two before it, as a read on that strand meets them."""
    context = 0
    for back in range(2, -1, -1):
        index = base_index(reference[position + (back if reverse else -back)] if back else base)
        context = context << 2 | (complement(index) if reverse else index)
    return context


@helper
def substitution_error(model: Row, quality: int, context: int, base: int, reverse: int) -> float:
    """The chance of reading ``base``, a code, in place of the last base of the context."""
    index = complement(base_index(base)) if reverse else base_index(base)
    factor = model.substitution[int(quality >= GOOD_QUALITY), context, index]
    return float(min(model.base_error[quality] * factor, 0.5))


@helper
def temper(model: Row, fragments: int) -> float:
    """Reads of one locus are correlated, so their evidence saturates with depth."""
    return float(1 / (1 + model.overdispersion * max(fragments - _FEW_FRAGMENTS, 0)))


@helper
def poorness(model: Row, share: float) -> float:
    """How far a stretch's share of poor bases exceeds the usual one."""
    return float(max(share - model.poor_bases, 0.0))


@helper
def garbled(poor: float) -> float:
    """The chance that a stretch of that poorness says nothing, since its errors go together."""
    return _GARBLED * poor * poor * poor
